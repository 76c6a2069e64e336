from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import aftertaste as at
from aftertaste.evaluation.null_splits import SplitRewiring
from aftertaste.holdout.splits import Rule, split_log
from aftertaste.log.links import first_events
from tests.evaluation.cases import pairs_of

KEY = np.uint64(1)


@pytest.fixture(scope="module")
def log():
    return at.planted(users=150, items=80, events=4000, taste=0.5, trends=0.3, returns=0.1)


@pytest.mark.parametrize("name", ["random", "leave-last-out", "leave-last-session-out"])
@pytest.mark.parametrize("swaps", [None, 3])
@pytest.mark.parametrize("windows", [None, 4])
def test_each_part_keeps_its_degrees_and_no_pair_is_in_both(log, name, swaps, windows):
    split = split_log(log, Rule(name))
    null = SplitRewiring.of(log, split, at.Rewire(windows, swaps_per_link=swaps)).draw(KEY)
    assert not pairs_of(null.train.links) & pairs_of(null.probe)
    for real, rewired in ((split.train.links, null.train.links), (split.probe, null.probe)):
        assert np.array_equal(real.user_degrees, rewired.user_degrees)
        assert np.array_equal(real.item_degrees, rewired.item_degrees)
        assert len(pairs_of(rewired)) == len(real)
        assert len(pairs_of(real) & pairs_of(rewired)) < 0.6 * len(real)
    assert np.array_equal(null.train.time, split.train.time)


def test_dropping_times_does_not_change_the_network_drawn():
    log = at.planted(users=100, items=80, events=2000)
    bare, full = (SplitRewiring(split_log(log, Rule(), bare=b)).draw(KEY) for b in (True, False))
    assert pairs_of(bare.train.links) == pairs_of(full.train.links)
    assert pairs_of(replace(bare.train).links) == pairs_of(full.train.links)
    assert pairs_of(bare.probe) == pairs_of(full.probe)


def test_items_stay_in_their_window_and_stratum(log):
    log = replace(log, columns=pl.DataFrame({"store": log.user % 3}))
    split = split_log(log, Rule("leave-last-out"))
    rewiring = SplitRewiring.of(log, split, at.Rewire(4, strata="store"))
    strata, null = rewiring.strata, rewiring.draw(KEY)
    first = first_events(split.train)
    of_training = strata[: len(first)]
    assert len(set(of_training)) == 12
    for stratum in set(of_training):
        events = first[of_training == stratum]
        assert len(set(split.train.user[events] % 3)) == 1
        assert np.ptp(split.train.time[events]) < 0.5 * np.ptp(log.time)
        assert sorted(split.train.item[events]) == sorted(null.train.item[events])


def test_a_thin_probe_is_mixed_too():
    log = at.planted(users=3000, items=3000, events=15_000, popularity=0)
    split = split_log(log, Rule("leave-last-out")).of_users(np.arange(3000) % 40 == 0)
    null = SplitRewiring(split).draw(KEY)
    assert len(pairs_of(null.probe) & pairs_of(split.probe)) < 0.1 * len(split.probe)


def test_under_repeats_returning_to_an_item_is_destroyed():
    log = at.planted(users=200, items=2000, events=4000, returns=0.8, popularity=0)
    split = split_log(log, Rule("leave-last-out", repeats=True))
    null = SplitRewiring(split).draw(KEY)
    assert len(pairs_of(split.train.links) & pairs_of(split.probe)) > 130
    assert len(pairs_of(null.train.links) & pairs_of(null.probe)) < 10
    assert len(null.train) == len(split.train)
