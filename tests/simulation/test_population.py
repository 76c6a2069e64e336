"""New users against the planted log that their totals come from."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.log.log import DAY, SECOND
from aftertaste.simulation import population
from aftertaste.simulation.model import without_events
from aftertaste.simulation.population import ChoiceTotals, Timelines

pytestmark = pytest.mark.filterwarnings("error")


def drawn(log, seed=0):
    return ChoiceTotals.of(log, 0).fill(Timelines.of(log, 0).draw(without_events(log), seed), seed)


def gaps(log):
    return np.diff(log.time)[np.diff(log.user) == 0] / SECOND


@pytest.fixture(scope="module")
def log():
    return at.planted(users=600, items=150, events=24_000, taste=0.9, head=2, resolution=60)


def test_items_keep_their_popularity_and_lose_their_choosers(log):
    real, new = log.matrix(), drawn(log).matrix()
    degrees = real.sum(axis=0)
    assert np.std((new.sum(axis=0) - degrees) / np.sqrt(degrees)) < 1  # Poisson's would be 1
    assert new.sum(axis=0)[degrees.argmax()] == pytest.approx(degrees.max(), rel=0.07)
    rows = [{row.tobytes() for row in each.toarray()} for each in (real, new)]
    assert rows[0].isdisjoint(rows[1])


def test_ratings_keep_their_shares_and_the_effects_of_items_and_users(log):
    new = drawn(log)
    shares = [np.bincount(each.rating.astype(int)) / len(each) for each in (log, new)]
    assert shares[1] == pytest.approx(shares[0], abs=0.001)
    (items, users), (new_items, new_users) = (
        [np.bincount(side, each.rating) / np.bincount(side) for side in (each.item, each.user)]
        for each in (log, new)
    )
    assert np.corrcoef(items, new_items)[0, 1] > 0.95
    assert new_users.std() == pytest.approx(users.std(), rel=0.15)


def test_times_keep_the_span_the_clock_and_the_kinds_of_step(log, monkeypatch):
    monkeypatch.setattr(population, "BLOCK_EVENTS", 5000)
    new = drawn(log)
    assert log.time.min() <= new.time.min() and new.time.max() <= log.time.max()
    assert not np.any(new.time % (60 * SECOND))
    shares = [np.histogram(gaps(each), [-1e9, 0, 1, 120, 1801, 1e9])[0] for each in (log, new)]
    assert shares[1] == pytest.approx(shares[0], rel=0.1)
    assert np.ptp(new.time[new.user == 0]) < np.ptp(log.time)
    assert np.median(new.time) == pytest.approx(np.median(log.time), abs=60 * DAY)


def test_each_user_keeps_a_rhythm_of_their_own(log):
    in_one_go = np.where(log.user % 2, log.time, log.time.min())
    new = drawn(replace(log, time=in_one_go)).to_frame()
    moments = new.group_by("user").agg(pl.col("time").n_unique())["time"]
    assert (moments == 1).mean() == pytest.approx(0.5, abs=0.01)


def test_days_counters_sessions_and_bare_order_stay_what_they_are(log):
    assert drawn(replace(log, time=log.time // DAY * DAY)).whole_days
    assert drawn(replace(log, time=None, order="file")).time is None
    steps = np.arange(len(log)) - np.searchsorted(log.user, log.user) + 1
    counted = drawn(replace(log, time=steps, order="counter"))
    assert np.array_equal(np.sort(counted.time), np.sort(steps))
    visits = pl.DataFrame({"visit": (steps - 1) // 4})
    new = drawn(replace(log, columns=visits, session_column="visit")).to_frame()
    assert new["session"].n_unique() == pytest.approx(len(log) / 4, rel=0.06)


def test_a_repeat_has_the_rating_of_its_first_time():
    log = at.planted(users=50, items=100, events=2000, returns=0.4)
    new = drawn(log).to_frame()
    assert new.n_unique(["user", "item"]) == new.n_unique(["user", "item", "rating"])
    assert new.n_unique(["user", "item"]) == len(log.links) < 1500
