"""Stray dates set no model's clock."""

from dataclasses import replace

import numpy as np
import pytest

import aftertaste as at
from aftertaste.evaluation.given_test import GivenTest
from aftertaste.holdout.requests import Requests
from aftertaste.holdout.tasks import Task
from aftertaste.log.clock import time_span
from aftertaste.log.histories import Histories
from aftertaste.log.log import DAY, HOUR, NO_TIME, SECOND
from aftertaste.recommenders.auto import validation
from aftertaste.recommenders.auto.families import FittingPlan, Signals, fit_families
from aftertaste.recommenders.auto.model import Auto
from aftertaste.recommenders.budget import Budget
from aftertaste.serving.askers import Askers
from tests.logs import make_log, with_values
from tests.naive import signals as naive

START = 1_600_000_000
STRAYS = {  # days from the log's start, which lasts 20
    "a month late": [50],
    "13 years late": [4750],
    "scattered": np.geomspace(22, 4750, 12),
    "a batch": [50] * 12,
    "early and late": [-4750, -30, 50],
}


def news(strays=()):
    """Simulated: each item is read for a day or so. Strays are one more user's, on an old item."""
    random = np.random.default_rng(0)
    days = np.sort(random.uniform(0, 20, 1500))
    items = (3 * (days - random.exponential(1, 1500))).clip(0).astype(int)
    users = [*random.integers(150, size=1500), *[999] * len(strays)]
    seconds = START + 86400 * np.append(days, strays)
    return make_log(users, [*items, *[0] * len(strays)], seconds=seconds)


def ordinary_times():
    random = np.random.default_rng(0)
    even = random.integers(0, 200 * DAY, 5000)
    return {
        "even": even,
        "growing": (200 * DAY * random.random(5000) ** 0.3).astype(np.int64),
        "whole days": even // DAY * DAY,
        "office hours": even[(even // DAY % 7 < 5) & (even % DAY < 8 * HOUR)],
        "two seasons": np.where(even < 100 * DAY, even, even + 600 * DAY),
        "tiny": np.array([0, 1, 3, 4, 7]) * HOUR,
        "one moment": np.full(9, DAY),
        "counter": np.arange(300),
    }


@pytest.mark.parametrize("name", ordinary_times())
def test_the_span_is_that_of_the_ordinary_times(name):
    times = ordinary_times()[name]
    first, last = times.min(), times.max()
    assert time_span(times)[1] == last
    assert time_span(times)[0] == first or name == "growing"  # whose first events are far apart
    for extra in ([last + 30 * DAY], [last + 4750 * DAY], [first - 30 * DAY], [NO_TIME]):
        assert time_span(np.append(times, extra)) == time_span(times)


def test_the_span_of_next_to_nothing():
    assert time_span(np.array([NO_TIME])) == (0, 0)
    assert time_span(np.array([7, 5])) == (5, 7)
    assert time_span(np.array([-(2**63) + 1, 0, 1, 2, 3, 2**63 - 1])) == (0, 3)


def test_a_log_that_goes_on_after_a_pause_ends_where_it_ends():
    times = np.append(np.arange(950), 10**6 + np.arange(50))
    assert time_span(times) == (0, times[-1])


def trained(log, split):
    model = Auto(signals="popularity+trends")
    model.set_task(Task(split=split))
    model.fit(log)
    return model.trained


@pytest.mark.parametrize("split", [None, "global-time", "leave-last-out", "leave-last-session-out"])
@pytest.mark.parametrize("strays", STRAYS.values(), ids=STRAYS)
def test_strays_move_neither_the_clock_nor_the_trends(strays, split):
    clean, found = (trained(log, split) for log in (news(), news(strays)))
    assert found.clock == clean.clock
    clean, found = clean.families["trends"], found.families["trends"]
    assert found["end"] == clean["end"]
    assert np.array_equal(found["rates"], clean["rates"])
    assert np.array_equal(found["times"], clean["times"])
    np.testing.assert_allclose(found["counts"], clean["counts"], atol=1e-2)


@pytest.mark.parametrize("method", ["auto", "recency", "buy-again"])
def test_lists_are_those_of_the_log_without_the_strays(method):
    def listed(log):
        model = at.train(log, method, repeats=False)
        lists = [model.recommend(3, users=list(range(100))), model.recommend(3, histories=[55])]
        return {row for each in lists for row in each.select("user", "item").rows()}

    expected, found = listed(news()), listed(news(STRAYS["scattered"]))
    assert len(expected & found) > 0.9 * len(expected)


def test_validation_cuts_at_the_same_moment():
    clean, found = (
        validation.validation_holdouts(
            Histories.of(log),
            "next-period",
            500,
            wanted=None,
            repeats=False,
            sessions=False,
            seed=0,
        )["next-period"].requests.time[0]
        for log in (news(), news(STRAYS["a batch"]))
    )
    assert found == clean


def test_a_stray_in_training_does_not_hide_that_a_test_comes_later():
    log = news([4750])
    later = (log.time > (START + 18 * 86400) * SECOND) & (log.item != 0)
    assert GivenTest.read(log.take(later), log.take(~later)).resembled_split == "global-time"


def test_undated_new_events_come_at_the_clock_or_after_their_users_own():
    log = news([4750])
    records = at.train(log, "recency")._contents.records
    clock = news().time.max() // HOUR * HOUR
    visitor, user = (Askers.with_events(records, None, x, None, None) for x in ([3], {999: [3]}))
    assert visitor.histories.time.tolist() == [clock + 1 + SECOND]
    assert user.histories.time[-1] == log.time[-1] + (86_400 + 1) * SECOND


def test_undated_new_events_follow_a_counter():
    log = make_log("aab", "xyz", seconds=[5, 9, 20])
    log = replace(log, order="counter")
    records = at.train(log, "recency")._contents.records
    askers = Askers.with_events(records, None, {"a": ["z"]}, None, None)
    assert askers.histories.item.tolist() == [0, 1, 2]


def test_folded_trends_count_other_users_events_by_the_hour():
    events, users = Histories.of_every_event(news()), np.arange(20, dtype=np.int32)
    last = int(events.time.max())
    requests = Requests.after_all(events, users, "live", last + 1, False)
    families = fit_families(FittingPlan(["trends"], True, False, Budget(), 0), events, requests)
    items = np.tile(np.arange(events.n_items, dtype=np.int32), (len(users), 1))
    found = Signals(families, requests, True).features(["trends"], items).scores
    hourly = with_values(events, time=events.time // HOUR * HOUR)
    clock = last // HOUR * HOUR
    assert not np.isin(users, events.user[events.time >= clock]).any()
    for life, rate in enumerate(families["trends"]["rates"]):
        expected = [naive.trend(hourly, user, clock + 1, rate) for user in users]
        np.testing.assert_allclose(found["trends.at.counts"][:, life], expected, 1e-3, 1e-3)
