from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import chisquare

import aftertaste as at
from aftertaste.log.histories import Histories
from aftertaste.nulls.shuffle import session_starts
from tests.logs import make_log, small_logs

NULLS = ("user", "session", "session-order")


def sessions(log):
    """Each session's user, and its items and ratings with their times since it opened."""
    histories = Histories.of(log, ties="file")
    found = []
    for start, stop in pairwise(session_starts(histories.opens_visit)):
        events = histories.rows[start:stop]
        since = log.time[events] - log.time[events[0]]
        content = sorted(zip(since, log.item[events], log.rating[events], strict=True))
        found.append((log.user[events[0]], content))
    return found


@given(small_logs())
def test_user_null_keeps_times_in_place_and_each_users_events(log):
    null = at.shuffle(log)
    assert np.array_equal(null.user, log.user) and np.array_equal(null.time, log.time)
    before, after = (Counter(zip(x.user, x.item, x.rating, strict=True)) for x in (log, null))
    assert before == after


@given(small_logs())
def test_session_null_keeps_what_each_sitting_holds(log):
    def holdings(each):
        return [(user, sorted(event[1:] for event in held)) for user, held in sessions(each)]

    assert holdings(at.shuffle(log, within="session")) == holdings(log)


@given(small_logs())
def test_session_order_null_keeps_each_sitting_intact_and_each_users_span(log):
    null = at.shuffle(log, within="session-order")
    assert sorted(sessions(null)) == sorted(sessions(log))
    for user in range(log.n_users):
        before, after = log.time[log.user == user], null.time[null.user == user]
        assert (before.min(), before.max()) == (after.min(), after.max())


@pytest.mark.parametrize(("within", "orders"), [("user", 24), ("session", 2), ("session-order", 6)])
def test_every_order_is_equally_likely(within, orders):
    users = 6000
    log = make_log(np.repeat(range(users), 4), "abcd" * users, None, [0, 5, 10_000, 20_000] * users)
    counts = Counter(map(tuple, at.shuffle(log, within=within).item.reshape(users, 4)))
    assert len(counts) == orders
    assert chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("within", ["user", "session"])
def test_events_stay_in_their_stratum(within):
    store = np.arange(60) % 3
    log = make_log([0] * 30 + [1] * 30, range(60), None, range(60), store=store)
    null = at.shuffle(log, within=within, strata="store")
    assert np.array_equal(null.item % 3, store) and not np.array_equal(null.item, log.item)
    assert np.array_equal(null.item, at.shuffle(log, within=within, strata=store).item)


def test_whole_sessions_change_places_within_a_stratum():
    store = np.arange(40) // 2 % 2
    log = make_log([0] * 40, range(40), None, np.arange(40) // 2 * 9000, store=store)
    null = at.shuffle(log, within="session-order", strata="store")
    assert np.array_equal(null.item // 2 % 2, store) and not np.array_equal(null.item, log.item)


def test_session_ids_stay_with_the_times_and_other_columns_follow_the_item():
    log = make_log([0] * 20, range(20), session=[0] * 10 + [1] * 10, price=range(20))
    null = at.shuffle(log)
    assert null.columns["session"].equals(log.columns["session"])
    assert null.columns["price"].to_list() == null.item.tolist() != log.item.tolist()


@pytest.mark.parametrize("within", NULLS)
def test_a_users_shuffle_depends_on_the_seed_and_on_nobody_else(within):
    log = at.planted(users=20, items=100, events=800)
    some = log.user >= 10
    whole = at.shuffle(log, within=within, seed=3)
    assert np.array_equal(whole.item[some], at.shuffle(log.take(some), within=within, seed=3).item)
    assert not np.array_equal(whole.item, at.shuffle(log, within=within, seed=4).item)


def test_events_without_a_time_stay():
    log = make_log([0] * 9, range(9), None, [None, *range(8)])
    assert at.shuffle(log).item[0] == 0


@pytest.mark.parametrize("within", NULLS)
def test_an_empty_log_stays_empty(within):
    assert len(at.shuffle(make_log([], [], None, []), within=within)) == 0


def test_bad_calls_name_their_cure():
    log = make_log([0, 0], [1, 2])
    with pytest.raises(at.Unsupported, match="`session"):
        at.shuffle(log, within="session")
    with pytest.raises(at.Unsupported, match="order"):
        at.shuffle(replace(log, order="none"))
    with pytest.raises(at.InputError, match="`within"):
        at.shuffle(log, within="item")
    with pytest.raises(at.InputError, match="`strata"):
        at.shuffle(log, strata=np.zeros(3, int))
