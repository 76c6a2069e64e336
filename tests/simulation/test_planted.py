import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aftertaste as at
from aftertaste.log.histories import Histories
from aftertaste.runtime.options import running
from aftertaste.simulation import planting
from tests.naive import planting as naive
from tests.naive.streams import uniforms

seeds, lengths = st.integers(0, 2**32), st.integers(1, 14)

# Ten items in two pools.
POOLS = [{0: 4, 2: 2, 4: 1, 6: 1, 8: 8}, {1: 1, 3: 1, 5: 2, 7: 2, 9: 2}]
TABLE = (
    np.array([0, 5, 10]),
    np.array([*POOLS[0], *POOLS[1]], np.int32),
    np.cumsum([0.0, *POOLS[0].values(), *POOLS[1].values()]),
)


@given(seeds, lengths)
def test_times_and_states_match_their_twins(seed, length):
    random, bounds = np.random.default_rng(seed), np.array([0, length])
    opens = np.append(True, random.random(length - 1) < 0.4)
    first, second = random.random((2, length)) + 0.5
    seconds, states = np.empty(length, np.int64), second.copy()
    planting.lay_out_times(bounds, opens, first, second, seconds)
    planting.carry_over(bounds, opens, first, 0.5, 0.3, 0.8, states)
    assert seconds == pytest.approx(naive.times(opens, first, second, planting.SPAN), abs=1)
    assert states == pytest.approx(naive.states(opens, first, second, 0.5, 0.3, 0.8))


@given(seeds, lengths)
def test_choices_match_their_twins(seed, length):
    random, bounds, key = np.random.default_rng(seed), np.array([0, length]), np.uint64(seed)
    pool, (marks, returns) = random.integers(2, size=length), random.random((2, length)) < 0.4
    chosen, source = np.empty(length, np.int32), np.arange(length)

    planting.choose_items(bounds, pool, *TABLE, key, np.arange(length), np.full(10, -1), chosen)
    expected = naive.choices([POOLS[each] for each in pool], 10, uniforms(seed))
    assert chosen.tolist() == expected

    clusters = np.arange(10, dtype=np.int32) % 2
    planting.follow_items(bounds, marks, clusters, *TABLE, key, np.full(10, -1), chosen)
    assert chosen.tolist() == naive.followed(expected, marks, POOLS * 5, uniforms(seed))

    planting.repeat_events(bounds, marks, returns, key, source)
    assert source.tolist() == naive.sources(marks, returns, uniforms(seed))


def test_a_log_has_the_size_asked_for_and_says_that_it_is_simulated():
    log = at.planted(users=50, items=400, events=2000, shortest=5, longest=90)
    lengths = np.bincount(log.user)
    assert (log.n_users, log.n_items, len(log), len(log.links)) == (50, 400, 2000, 2000)
    assert (lengths.min() >= 5, lengths.max() <= 90, log.origin.simulated) == (True, True, True)


def test_the_seed_alone_decides():
    def generate(seed, jobs):
        with running(jobs=jobs):
            return at.planted(seed=seed, users=6000, events=600_000, repeats=0.1).to_frame()

    assert generate(1, jobs=1).equals(generate(1, jobs=2))
    assert not generate(1, jobs=2).equals(generate(2, jobs=2))


@pytest.mark.parametrize("length", [1, 4, 20])
def test_sessions_have_their_length(length):
    log = at.planted(users=30, items=20_000, events=60_000, session_length=length)
    histories = Histories.of(log)
    opens = np.delete(histories.opens_visit, histories.starts[:-1])  # a first event always does
    assert opens.mean() == pytest.approx(1 / length, rel=0.1)


def test_popularity_can_be_turned_off():
    flat, steep = (at.planted(popularity=value).links.item_degrees for value in (0, 1))
    assert flat.var() < 1.2 * flat.mean() < 0.1 * steep.var()


@pytest.mark.parametrize("dials", [{"taste": 2}, {"users": 0}, {"users": 10, "events": 5}])
def test_impossible_designs_are_refused(dials):
    with pytest.raises(at.InputError):
        at.planted(**dials)
