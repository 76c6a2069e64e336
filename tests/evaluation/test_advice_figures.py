"""The figures of `advise`, on logs whose held-out events are known by construction."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

import aftertaste as at
from tests.evaluation.placed import place_targets, serve
from tests.released import advised_model

USERS = 200


def histories(last):
    """Untimed histories, too long to be single visits, whose last item is held out.

    All users start with the items 0 to 9, in their own order, and go on to 30 that nobody shares.
    """
    random = np.random.default_rng(0)
    rows = [
        (user, item)
        for user in range(USERS)
        for item in [*random.permutation(10), *own_items(user), last(user)]
    ]
    return at.read(pl.DataFrame(rows, ["user", "item"], orient="row"), file_order=True)


def own_items(user):
    return range(1000 + 30 * user, 1030 + 30 * user)


@pytest.fixture(scope="module")
def log():
    """Users 0 to 49 end on a repeat of a hot item, the next 70 on a neighbour's niche item, and the
    last 80 on an item that nobody had before."""
    return histories(lambda user: 0 if user < 50 else own_items(user + 1)[0] if user < 120 else 99)


def test_kinds_of_item_have_their_own_shares_and_recalls(log, monkeypatch):
    place_targets(monkeypatch, popularity=lambda u: u < 10, repeats=lambda u: u < 65)
    items = at.advise(log, repeats=True).tables["items"]
    expected = {  # share, the best-sellers' recall, and the recall with repeats
        "repeated": (50 / 200, 10 / 50, 1),
        "new": (150 / 200, 0, 15 / 150),
        "niche": (70 / 200, 0, 15 / 70),
        "hot": (50 / 200, 10 / 50, 1),
    }
    assert set(items["items"]) == set(expected)
    for kind, (share, first, second) in expected.items():
        rows = items.filter(items=kind)
        assert rows["share"].to_list() == pytest.approx([share, share])
        assert rows["recall"].to_list() == pytest.approx([first, second])
        assert rows["gain"].to_list() == [None, pytest.approx(second - first)]


@pytest.mark.parametrize(
    ("won", "lost", "verdict"),
    [
        (20, 0, "present"),  # 0.1 ± 0.04, where 0.03 matters
        (12, 10, "undecided"),  # 0.01 ± 0.046, where 0.0255 matters
        (10, 12, "undecided"),  # −0.01 ± 0.046, where 0.0245 matters
        (1, 0, "negligible"),  # 0.005 ± 0.01, where 0.025 matters
        (0, 30, "undecided"),  # a sure loss, but 70 hits could hide a gain from the learner
        (0, 0, "negligible"),
    ],
)
def test_a_gain_is_negligible_only_if_it_is_surely_small(log, monkeypatch, won, lost, verdict):
    """Best-sellers serve half of the users. Taste wins some more, and loses some of those."""
    place_targets(
        monkeypatch, popularity=lambda u: u < 100, taste=lambda u: (lost <= u) & (u < 100 + won)
    )
    result = at.advise(log, repeats=True)
    base, taste = result.summary.to_dicts()
    assert (base["step"], base["verdict"], base["value"]) == ("popularity", "baseline", 0.5)
    assert (taste["step"], taste["verdict"]) == ("taste", verdict)
    assert taste["gain"] == pytest.approx((won - lost) / USERS)
    assert taste["band"] == pytest.approx(0.05 * (100 + won - lost) / USERS)
    assert result.answers["verdict"].item() == verdict


def test_a_gain_is_held_to_the_given_alpha(log, monkeypatch):
    """Eight more users of 200 give t = 2.88, and p = 0.004."""
    place_targets(monkeypatch, popularity=lambda u: u < 100, taste=lambda u: u < 108)
    for alpha, verdict in {0.01: "present", 0.001: "undecided"}.items():
        assert at.advise(log, repeats=True, alpha=alpha).summary["verdict"][1] == verdict


@pytest.mark.parametrize(("repeats", "requests"), [(None, 150), (False, 150), (True, 200)])
def test_the_command_offers_repeats_if_they_were_scored(log, monkeypatch, repeats, requests):
    place_targets(monkeypatch, popularity=lambda u: u < 100, taste=lambda u: u < 150)
    result = at.advise(log, repeats=repeats)
    assert result.summary["requests"].to_list() == [requests] * 2
    assert ("repeated" in result.tables["items"]["items"]) == bool(repeats)
    signals, offers_repeats = advised_model(result.answers["advice"].item())
    assert (signals[-1], offers_repeats) == ("taste", bool(repeats))


@pytest.mark.parametrize(("repeating", "offered"), [(99, False), (100, True)])
def test_repeats_are_candidates_from_one_event_in_twenty(monkeypatch, repeating, offered):
    place_targets(monkeypatch, popularity=lambda u: u < 100)
    items = np.random.default_rng(0).permuted(np.tile(np.arange(50), (USERS, 1)), axis=1)[:, :10]
    items[:repeating, 5] = items[:repeating, 0]
    log = at.read({"user": np.repeat(range(USERS), 10), "item": items.ravel()}, file_order=True)
    assert advised_model(at.advise(log).answers["advice"].item())[1] == offered


def test_requests_are_counted_apart_from_users_and_the_main_task_comes_first(monkeypatch):
    """Sixty users have a visit of three new items on each of ten days. Two days are held out."""
    place_targets(monkeypatch, popularity=lambda u: u < 30)
    user, day, step = np.indices((60, 10, 3)).reshape(3, -1)
    events = {
        "user": user,
        "item": (user + 3 * day + step) % 45,
        "time": 10**9 + 86400 * day + step,
    }
    summary = at.advise(events).summary
    assert summary["task", "requests", "users", "hit_rate"].rows() == [
        ("next-visit", 2 * 60, 60, 0.5),
        ("within-visit", 2 * 2 * 60, 60, 0.5),
    ]


def test_without_times_each_users_last_visit_is_held_out(monkeypatch):
    """Forty users have visits of 2, 3 and 5 items. Ten more have one visit, which is kept."""
    place_targets(monkeypatch, popularity=lambda u: u < 20)
    visits = [0] * 2 + [1] * 3 + [2] * 5
    rows = [
        (user, (7 * user + 3 * step) % 31, f"{user}-{visit if user < 40 else 0}")
        for user in range(50)
        for step, visit in enumerate(visits)
    ]
    log = at.read(pl.DataFrame(rows, ["user", "item", "session"], orient="row"), file_order=True)
    summary = at.advise(log).summary
    assert summary["task", "requests"].rows() == [("next-visit", 40), ("within-visit", 40 * 4)]


@pytest.mark.parametrize("repeats", [False, True])
def test_without_order_a_fifth_is_held_out(monkeypatch, repeats):
    """So of 1,000 users with three items each, 1 − 0.8³ have something to predict."""
    place_targets(monkeypatch, popularity=lambda u: u < 500)
    matrix = np.random.default_rng(0).permuted(np.tile(np.arange(40) < 3, (1000, 1)), axis=1)
    summary = at.advise(at.read(csr_array(matrix.astype(int))), repeats=repeats).summary
    assert summary["task"].item() == "held-out"
    assert summary["requests"].item() == pytest.approx(488, abs=3 * 16)  # three standard errors


def test_taste_is_no_step_where_each_history_is_one_visit(monkeypatch):
    everybody = dict.fromkeys(["taste", "visit"], lambda u: u >= 0)
    place_targets(monkeypatch, popularity=lambda u: u % 2 == 0, **everybody)
    user, step = np.indices((400, 3)).reshape(2, -1)
    events = {"user": user, "item": (user + 5 * step) % 40, "time": 10**9 + 9000 * user + step}
    assert at.advise(events).summary["task", "step", "verdict"].rows() == [
        ("within-visit", "popularity", "baseline"),
        ("within-visit", "visit", "present"),
    ]


def chosen(monkeypatch, log, **worth):
    """`worth` gives, for sets such as taste_order, how many users they serve. A set serves as many
    as the best of those that it holds, and best-sellers serve 100."""

    def served(steps, users, _):
        return users < max([100] + [n for x, n in worth.items() if set(x.split("_")) <= steps])

    serve(monkeypatch, {step for name in worth for step in name.split("_")}, served)
    return at.advise(log, repeats=True)


@pytest.mark.parametrize(
    ("worth", "advised"),
    [
        ({"trends": 150, "taste": 190}, ["taste"]),  # an early step takes no later one's credit
        ({"trends": 185, "taste": 190}, ["trends"]),  # the cheaper one is within 5%
        ({"taste": 190, "order": 190}, ["taste"]),  # neither gains when it is added last
        ({"trends": 130, "taste": 130, "trends_taste": 190, "order": 150}, ["trends", "taste"]),
        ({"trends_order": 190}, ["trends", "order"]),  # neither gains alone
        # Each of two steps gains under 5%, but both together more.
        ({"trends": 176, "trends_taste": 185, "trends_taste_order": 193}, ["trends", "taste"]),
        ({"taste": 104}, []),
    ],
)
def test_the_cheapest_set_within_five_per_cent_is_advised(log, monkeypatch, worth, advised):
    result = chosen(monkeypatch, log, **worth)
    assert result.summary.filter(verdict="present")["step"].to_list() == advised
    assert result.summary["step"].to_list()[: 1 + len(advised)] == ["popularity", *advised]
    assert advised_model(result.answers["advice"].item())[0] == ["popularity", *advised]


def test_each_gain_alone_and_last_on_one_base(log, monkeypatch):
    result = chosen(monkeypatch, log, trends=150, taste=160, trends_taste=200, order=140)
    gains = result.summary[1:].select("step", pl.col("gain", "gain_alone", "gain_last") * USERS)
    assert gains.with_columns(pl.exclude("step").round()).rows() == [
        ("trends", 50, 50, 40), ("taste", 50, 60, 50), ("order", 0, 40, 0),
    ]  # fmt: skip
    text = " ".join(str(result).split())
    assert "add a trending-now list (+25) and personal picks (+25); it is not worth adding" in text
    assert "Alone, “what comes next” suggestions would gain too, but other steps collect" in text
    assert (
        "That scores 100 for accuracy, against 50 for best-sellers and 100 with everything built. "
        "The gain is 43 to 57 points, with 95% confidence, measured on 200 of 200 users."
    ) in text
    assert result.decisions["build"].estimate == pytest.approx(0.5)
    assert "close-call" not in result.decisions


@pytest.mark.parametrize(("served", "verdict"), [(183, "undecided"), (178, "present")])
def test_a_set_near_the_five_per_cent_is_a_close_call(log, monkeypatch, served, verdict):
    result = chosen(monkeypatch, log, taste=served, taste_order=190)
    assert result.summary.filter(step="order")["verdict"].item() == verdict
    assert "a close call whether to include “what comes next”" in result.answers["answer"].item()


def test_a_plain_rule_is_named_if_it_comes_as_close():
    """Every user keeps to five items of their own."""
    user, day = np.indices((150, 20)).reshape(2, -1)
    item = (7 * user + np.random.default_rng(0).integers(5, size=len(user))) % 400
    result = at.advise({"user": user, "item": item, "time": 10**9 + 86400 * day + user})
    assert result.decisions["build"].about == ("popularity", "repeats")
    assert result.decisions["rule"].about == ("decayed-buy-again",)
    assert "No model is needed before a visit: a count of" in result.answers["answer"].item()


def test_where_repeats_dominate_new_items_get_their_own_advice(monkeypatch):
    log = histories(lambda user: 0 if user < 120 else own_items((user + 1) % USERS)[0])
    serve(
        monkeypatch,
        ["trends", "repeats", "taste"],
        lambda steps, u, _: np.where(u < 120, "repeats" in steps, ("taste" in steps) & (u < 160)),
    )
    result = at.advise(log, repeats=True)
    assert result.tables["new_items"]["step", "value", "verdict"].rows() == [
        ("trends", 0, "negligible"), ("taste", 0.5, "present"),
    ]  # fmt: skip
    assert "it pays to add personal picks (+100): each alone" in " ".join(str(result).split())
