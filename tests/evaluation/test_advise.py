import re
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t

import aftertaste as at
from aftertaste.evaluation.advice.decision import decide_advice
from aftertaste.evaluation.advice.experiments import experiments_of
from aftertaste.evaluation.advice.models import STEPS
from aftertaste.inference.decision import decided
from aftertaste.reporting.findings.advise import STEP_NAMES, gain_label
from benchmarks.calibration.ladder import advised_steps
from benchmarks.mechanisms import MECHANISMS
from benchmarks.mechanisms.mixtures import Mixture
from tests.evaluation.placed import place_targets
from tests.released import advised_model


@pytest.mark.parametrize(
    ("name", "steps"),
    [("using-up-hits", set()), ("news", {"trends"}), ("anonymous-chain", {"order"})],
)
def test_the_planted_steps_pay_and_no_other(name, steps):
    assert advised_steps(at.advise(MECHANISMS[name].log(events=6000, seed=7), seed=7)) == steps


@pytest.mark.parametrize("mixture", [Mixture(taste=20), Mixture(order=0.1, onboarding=True)])
def test_look_alikes_get_no_credit(mixture):
    """Taste makes repeats, a chain makes visits alike, and onboarding makes histories so."""
    result = at.advise(mixture.simulate(15_000, 7)[0])
    assert advised_steps(result) == mixture.planted


@pytest.fixture(scope="module")
def events():
    return MECHANISMS["baskets"].frame(events=8000, seed=1)


def test_tasks_follow_what_the_log_has(events):
    def names(source):
        return [task.task for task in experiments_of(source, repeats=False, ties="random", seed=0)]

    assert names(at.read(events)) == ["next-visit", "within-visit"]
    assert names(at.read(events.select("user", "item"), file_order=True)) == ["next-item"]
    assert names(at.read(at.read(events).matrix())) == ["held-out"]
    with pytest.raises(at.Unsupported, match="30 users"):
        at.advise(events.head(100))
    with pytest.raises(at.Unsupported, match="No event makes a link"):
        at.advise(events.with_columns(rating=3), min_rating=4)


def test_a_timed_log_with_too_few_later_events_is_split_at_random():
    random = np.random.default_rng(0)
    items = random.integers(30, size=800)
    lone = pl.DataFrame({"user": range(800), "item": items, "time": 10**9 + np.arange(800) * 9999})
    assert at.advise(lone).summary["task"].unique().to_list() == ["held-out"]


@pytest.mark.parametrize("repeats", [False, True])
def test_targets_come_after_the_cut_and_what_is_learnt_before_it(events, repeats):
    log = at.read(events)
    cut = np.sort(log.time)[int(0.8 * len(log))]
    for task in experiments_of(log, repeats=repeats, ties="random", seed=0):
        test, requests = task.test, task.test.targets.users()
        assert task.validation.requests.histories.time.max() < cut
        assert test.training.time.max() < cut <= test.requests.time.min()
        assert np.array_equal(log.item[task.test.rows], test.targets.items)
        assert np.array_equal(log.user[task.test.rows], test.users[requests])
        assert np.all(log.time[task.test.rows] >= test.requests.time[requests])


def test_only_targets_are_scored(events):
    log = at.read(events.with_columns(kind=pl.int_range(pl.len()) % 3))
    for task in experiments_of(log, repeats=True, ties="random", seed=0, target="kind=1"):
        requests = task.test.requests[task.test.targets.users()]
        rows = np.argsort(requests.histories.rows)[task.test.rows]
        assert set(task.test.rows % 3) == {1}
        assert np.array_equal(
            requests.histories.visit[rows], requests.histories.visit[requests.stop]
        )


def test_a_gain_is_paired_by_user(events, monkeypatch):
    tests = place_targets(monkeypatch, popularity=lambda u: u % 10 < 4, taste=lambda u: u % 10 < 8)
    rows = at.advise(events).summary.filter(task="within-visit")
    assert rows["verdict"].to_list() == ["baseline", "present"]
    users = tests[1].users
    gain = ((users % 10 >= 4) & (users % 10 < 8)).astype(float)
    residuals = np.array([(gain - gain.mean())[users == user].sum() for user in set(users)])
    error = np.sqrt(np.sum(residuals**2) * len(residuals) / (len(residuals) - 1)) / len(users)
    taste = rows.row(1, named=True)
    assert taste["value"] == pytest.approx(np.mean(users % 10 < 8)) == taste["hit_rate"]
    assert taste["gain"] == pytest.approx(gain.mean())
    assert taste["gain_low"] == pytest.approx(
        gain.mean() - t.ppf(0.975, len(residuals) - 1) * error
    )
    assert taste["band"] == pytest.approx(0.05 * np.mean(users % 10 < 8))


def test_a_gain_in_one_segment_is_placed_there(events, monkeypatch):
    log = at.read(events)
    stores = pl.DataFrame({"user": log.users_of(), "store": np.arange(log.n_users) % 3})
    plain, better = (lambda u: u % 2 == 0), (lambda u: (u % 2 == 0) | (u % 3 == 1))
    place_targets(monkeypatch, popularity=plain, taste=better)
    result = at.advise(events.join(stores, on="user", maintain_order="left"), by="store")
    paying = result.summary.filter(verdict="present")
    assert set(paying["segment", "step"].rows()) == {("all", "taste"), ("1", "taste")}
    assert set(result.tables["segments"].filter(verdict="present")["segment"]) == {"1"}
    assert "The gain from personal picks is shown in “1”." in " ".join(repr(result).split())


def test_items_are_ranked_within_their_segment():
    """With ten items to a department, any list of ten holds every target."""
    events = MECHANISMS["anonymous-baskets"].frame(events=3000, seed=1)
    events = events.with_columns(item=pl.col("item") % 40, department=pl.col("item") % 4)
    summary = at.advise(events, by="department").summary
    assert summary.filter(pl.col("segment") != "all")["hit_rate"].min() == pytest.approx(1)
    assert summary.filter(segment="all")["hit_rate"].max() < 0.9
    assert at.advise(events, target="department=1").summary["hit_rate"].min() == pytest.approx(1)


@st.composite
def advice(draw):
    rows = []
    for task in draw(
        st.sampled_from([["next-visit", "within-visit"], ["next-item"], ["held-out"]])
    ):
        for step in STEPS:
            verdict = draw(st.sampled_from(["present", "negligible", "undecided"]))
            value, hit_rate = draw(st.floats(0.01, 0.9)), draw(st.floats(0, 1))
            gain = value * draw(st.floats(0.05, 1) if verdict == "present" else st.floats(-1, 0.5))
            if step == "popularity":
                verdict, gain = "baseline", None
            rows.append((task, step, value, gain, verdict, hit_rate))
    summary = pl.DataFrame(
        rows, ["task", "step", "value", "gain", "verdict", "hit_rate"], orient="row"
    )
    options = {"k": 10, "repeats": False, "min_rating": None, "ties": "random", "source": ["a.csv"]}
    options |= {"seed": 0, "target": None, "one_visit_each": False}
    result = at.Result("advise", summary, {"items": pl.DataFrame()}, options)
    paying = [step for step in STEPS if step in summary.filter(verdict="present")["step"]]
    return decided(result, partial(decide_advice, advised=["popularity", *paying]))


@settings(max_examples=60)
@given(advice())
def test_the_decision_follows_from_the_gains(result):
    build = result.answers.row(0, named=True)
    decision = build["answer"].partition(". ")[0]
    paying = set(result.summary.filter(verdict="present")["step"])
    assert {step for step in STEPS[1:] if STEP_NAMES[step] in decision} == paying
    assert (build["verdict"] == "present") == bool(paying)
    assert ("Keep to" in decision) == set(result.summary["verdict"]).issubset(
        {"baseline", "negligible"}
    )
    assert set(advised_model(build["advice"])[0]) == {"popularity", *paying}
    odds = re.findall(r"([\d,]+)(?: \w+)? in ([\d,]+)", build["answer"].rpartition("list of")[2])
    shares = [int(a.replace(",", "")) / int(b.replace(",", "")) for a, b in odds]
    assert shares == sorted(set(shares), reverse=True)
    for share in shares:
        assert (result.summary["hit_rate"] - share).abs().min() <= 0.06 * share + 0.005


@pytest.mark.parametrize(
    ("value", "gain", "text"), [(0.3, 0.1, "+50%"), (0.1, -0.1, "−50%"), (0.4, 0.3, "×4.0")]
)
def test_a_gain_of_the_first_format_is_worded_over_the_model_without_it(value, gain, text):
    assert gain_label({"value": value, "gain": gain, "verdict": "present"}) == text
