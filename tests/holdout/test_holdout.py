import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.holdout.holdout import Holdout, HoldoutPlan
from aftertaste.holdout.requests import Requests, next_visit_times
from aftertaste.log.clock import time_span
from aftertaste.log.histories import Histories
from aftertaste.log.log import DAY, HOUR
from tests.logs import make_log, small_logs
from tests.naive import holdout as naive

CUTS = [
    ("next-item", False), ("next-visit", False), ("within-visit", False), ("next-visit", True),
    ("within-visit", True), ("next-period", True),
]  # fmt: skip


@pytest.mark.parametrize(("task", "in_time"), CUTS)
@given(small_logs(), st.booleans(), st.integers(1, 3), st.integers(1, 4))
def test_requests_and_targets_are_as_defined(task, in_time, log, repeats, last, least_rating):
    first_time, last_time = time_span(log.time)
    log = log.take(log.time <= last_time) if in_time else log
    if in_time and time_span(log.time) != (first_time, last_time):
        return
    histories, wanted = Histories.of(log), log.rating >= least_rating
    plan = HoldoutPlan(0.3, 1000, in_time, last=last, wanted=wanted, repeats=repeats)
    found = Holdout.cut(histories, task, plan)

    times = sorted(log.time[wanted])
    moment = times[-max(1, round(0.3 * len(times)))] if times else np.inf
    columns = histories.item, histories.visit, histories.time, wanted[histories.rows]
    expected, trained_on = {}, 0
    for user in range(log.n_users):
        start, stop = histories.starts[user : user + 2]
        events = list(zip(*(column[start:stop] for column in columns), strict=True))
        held = [first_time < moment <= event[2] for event in events]
        held = held if in_time else naive.last_steps(events, task != "next-item", last)
        trained_on += held.count(False)
        expected |= {(user, n): x for n, x in naive.requests(events, held, task, repeats).items()}
    targets = np.split(found.targets.items, found.targets.starts[1:-1])
    keys = zip(found.users, found.requests.lengths, strict=True)
    assert {key: set(items) for key, items in zip(keys, targets, strict=False)} == expected
    assert len(found.training) == trained_on
    assert np.array_equal(log.item[found.rows], found.targets.items) and wanted[found.rows].all()
    if in_time and len(found):
        assert found.training.time.max() < found.requests.time.min()
        assert np.all(found.requests.time[found.targets.users()] <= log.time[found.rows])
    elif task != "within-visit":  # the time of the next event is not told
        assert np.array_equal(found.requests.time, histories.time[found.requests.stop - 1])


@given(small_logs())
def test_hidden_links_are_in_no_history(log):
    found = Holdout.cut(Histories.of(log), "held-out", HoldoutPlan(0.3, 1000))
    hidden = {
        (u, i) for u, i in zip(found.users[found.targets.users()], found.targets.items, strict=True)
    }
    kept = set(zip(found.training.user, found.training.item, strict=True))
    assert hidden == set(zip(log.user, log.item, strict=True)) - kept
    assert len(hidden) == max(1, round(0.3 * len(log.links)))


def test_a_bot_gives_few_requests():
    histories = Histories.of(make_log([0] * 5000 + [1] * 50, range(5050)))
    users = Holdout.cut(histories, "next-item", HoldoutPlan(0.1, 10_000, last=5000)).users
    assert np.count_nonzero(users == 0) < 100
    assert np.count_nonzero(users == 1) == 49


@pytest.mark.parametrize(("minutes", "goes_on"), [(29, True), (31, False)])
def test_a_visit_goes_on_for_half_an_hour(minutes, goes_on):
    histories, users = Histories.of(make_log("aa", "xy", seconds=[0, 5])), np.zeros(1, np.int32)
    requests = Requests.at(histories, users, histories.starts[1:], np.array([minutes * 60 * 10**9]))
    assert requests.in_visit.item() == goes_on


@given(small_logs())
def test_a_new_visitor_is_asked_before_each_visit_without_a_history(log):
    histories, plan = Histories.of(log), HoldoutPlan(0.3, 1000, in_time=True, repeats=True)
    found, returning = (Holdout.cut(histories, x, plan) for x in ("new-visitor", "next-visit"))
    assert not found.requests.lengths.any()
    assert set(returning.rows) <= set(found.rows)
    assert all(log.time[found.rows] >= found.requests.time[found.targets.users()])


@given(small_logs())
def test_a_replay_updates_at_the_cut_and_then_every_midnight(log):
    found = Holdout.cut(Histories.of(log), "next-visit", HoldoutPlan(0.5, 1000, in_time=True))
    expected = [max(found.since, time - time % DAY) for time in found.requests.time]
    assert not len(found) or found.requests.updated.tolist() == expected


@given(st.lists(st.lists(st.integers(0, 40 * 24), max_size=6), max_size=4), st.integers(0, 40 * 24))
def test_the_next_visit_is_expected_as_defined(hours, clock):
    times = [sorted(hour * HOUR for hour in each) for each in hours]
    starts = np.cumsum([0, *map(len, times)])
    found = next_visit_times(starts, np.array(sum(times, []), np.int64), clock * HOUR)  # noqa: RUF017
    assert found.tolist() == [naive.next_visit_time(each, clock * HOUR) for each in times]


def test_nothing_pays_where_every_item_is_chosen_once():
    user = np.random.default_rng(0).integers(100, size=3000)
    events = {"user": user, "item": range(3000), "time": 10**9 + 5000 * np.arange(3000)}
    build = at.advise(events).decisions["build"]
    assert build.about == ("popularity",)
    assert build.verdict == "undecided"  # since no list has a hit, from which to see a gain


@pytest.fixture(scope="module")
def funnel():
    """Simulated users view five popular items and a random one, which they buy the next day."""
    random, rows = np.random.default_rng(0), []
    for user in range(1500):
        for week in range(4):
            time, item = 10**9 + 604_800 * week + 120 * user, random.integers(10, 200)
            rows += [(user, each, time + each, "view") for each in random.choice(10, 5, False)]
            rows += [(user, item, time + 60, "view"), (user, item, time + 86_400, "buy")]
    return pl.DataFrame(rows, ["user", "item", "time", "kind"], orient="row")


def test_a_model_with_a_target_lists_what_is_bought(funnel, tmp_path):
    model = at.load_model(at.train(funnel, target="kind=buy").save(tmp_path / "a.model"))
    session = {"user": 9999, "item": [1, 2, 77], "time": 10**9 + 2_000_000 + np.arange(3)}
    assert model.recommend(1, histories=pl.DataFrame(session))["item"].item() == 77
    assert at.train(funnel).recommend(1, histories=pl.DataFrame(session))["item"].item() != 77
    with pytest.raises(at.InputError, match="would change nothing"):
        at.train(funnel, "hybrid", target="kind=buy")


def test_a_target_on_items_limits_the_lists(funnel, tmp_path):
    items = pl.DataFrame({"item": range(200), "aisle": np.arange(200) % 4})
    model = at.train(at.read(funnel, attributes=items), "hybrid", target="aisle=1")
    assert set(at.load_model(model.save(tmp_path / "a.model")).recommend()["aisle"]) == {1}
