from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import aftertaste as at
from aftertaste.nulls.rewire import swaps as rewiring_swaps
from aftertaste.nulls.rewire.lookups import BitMatrix, HashTables
from tests.logs import make_log, small_logs
from tests.naive import networks as naive

LINKS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 3), (2, 0), (2, 1), (3, 1))


def pairs(log):
    return tuple(sorted(set(zip(log.user.tolist(), log.item.tolist(), strict=True))))


def drawn(times, **options):
    log = make_log(*zip(*LINKS, strict=True))
    return Counter(pairs(at.rewire(log, seed=seed, jobs=1, **options)) for seed in range(times))


@pytest.mark.parametrize("swaps_per_link", [None, 30])
def test_every_network_with_the_same_degrees_is_equally_likely(swaps_per_link):
    counts = drawn(2000, swaps_per_link=swaps_per_link)
    assert set(counts) == naive.networks_like(LINKS)
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_few_attempts_follow_the_literal_chain():
    chances, counts = naive.after_attempts(LINKS, 4), drawn(4000, swaps_per_link=0.5)
    assert set(counts) <= set(chances)
    expected = [4000 * chance for chance in chances.values()]
    assert chisquare([counts[network] for network in chances], expected).pvalue > 0.001


@given(small_logs(), st.sampled_from([None, 3]), st.sampled_from([None, 3]))
def test_degrees_times_and_ratings_stay(log, swaps_per_link, windows):
    rewired = at.rewire(log, swaps_per_link=swaps_per_link, windows=windows, jobs=1)
    for kept in ("user", "time", "rating"):
        assert np.array_equal(getattr(rewired, kept), getattr(log, kept))
    for side in ("user_degrees", "item_degrees"):
        assert np.array_equal(getattr(rewired.links, side), getattr(log.links, side))


@pytest.mark.parametrize("swaps_per_link", [None, 3])
def test_items_stay_in_their_stratum_and_no_pair_repeats_across_strata(swaps_per_link):
    base = at.planted(users=60, items=50, events=1200)
    stores = np.arange(len(base)) % 3
    log = make_log(base.user, base.item, store=stores)
    rewired = at.rewire(log, strata="store", swaps_per_link=swaps_per_link)
    assert len(rewired.links) == len(log)
    assert np.mean(rewired.item != log.item) > 0.5
    for store in range(3):
        assert Counter(rewired.item[stores == store]) == Counter(log.item[stores == store])


def test_threads_change_nothing_and_the_seed_does():
    log = at.planted(users=5000, items=3000, events=400_000)
    one, two, other = (at.rewire(log, jobs=j, seed=s).item for j, s in ((1, 0), (2, 0), (2, 1)))
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(("swaps_per_link", "in_place"), [(3, 0.285), (None, 0.273)])
def test_reference_overlap(ml100k, swaps_per_link, in_place):
    rewired = at.rewire(ml100k, min_rating=3, swaps_per_link=swaps_per_link)
    before, after = (
        set(log.to_frame()["user", "item"].rows()) for log in (ml100k.rated_at_least(3), rewired)
    )
    assert len(before & after) / len(before) == pytest.approx(in_place, abs=0.005)


def test_hash_tables_refuse_the_same_swaps_as_a_bit_matrix(monkeypatch):
    log, items = at.planted(users=200, items=300, events=9000, activity=1.3), []
    for lookup in (BitMatrix, HashTables):
        for name in ("BitMatrix", "HashTables"):
            monkeypatch.setattr(rewiring_swaps, name, lookup)
        items.append(at.rewire(log, swaps_per_link=10).item)
    assert np.array_equal(*items)
