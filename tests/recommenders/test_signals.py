"""The signals' kernels against their definitions, and what each family may not know."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import aftertaste as at
from aftertaste.holdout.requests import Requests
from aftertaste.log.histories import Histories
from aftertaste.recommenders.auto import candidates
from aftertaste.recommenders.auto.families import FittingPlan, Signals, fit_families
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.models.ease import Ease
from aftertaste.recommenders.operators import ridge
from aftertaste.recommenders.operators.precision import narrow, widen
from aftertaste.recommenders.operators.rows import Profiles
from aftertaste.recommenders.operators.sparse import count_pairs
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.runtime.arrays import starts_of
from tests.logs import make_log, small_logs, with_values
from tests.naive import signals as naive

few = settings(max_examples=15, deadline=None)


def sequences(events, column="item"):
    return np.split(getattr(events, column), events.starts[1:-1])


def asked(events, held=None):
    """A request before each event, or each held one, at its time."""
    stop = np.arange(len(events)) if held is None else np.flatnonzero(held)
    return Requests(events, events.user[stop], stop, events.visit_starts(stop), events.time[stop])


def signals_of(frozen, requests, repeats=True):
    plan = FittingPlan(list(FAMILIES), repeats, True, Budget(), 0)
    return Signals(fit_families(plan, frozen, requests), requests, repeats)


def catalogue(signals):
    return np.tile(np.arange(signals.n_items, dtype=np.int32), (len(signals), 1))


def everything(signals, names=None):
    names = signals.families if names is None else names
    features = signals.features(list(names), catalogue(signals))
    return features.scores | features.covariates


@pytest.fixture(scope="module")
def events():
    """Forty users, each with six visits of five events."""
    random = np.random.default_rng(0)
    starts = np.sort(random.integers(0, 10**7, (40, 6)), axis=1)
    seconds = (starts[:, :, None] + np.arange(5)).reshape(-1)
    items, ratings = random.zipf(1.3, 1200) % 60, random.integers(1, 6, 1200)
    return Histories.of_every_event(make_log(np.repeat(range(40), 30), items, ratings, seconds))


@few
@given(small_logs())
def test_pairs_and_their_products(log):
    events, random, n_items = Histories.of_every_event(log), np.random.default_rng(0), log.n_items
    by_offset, by_sequence = (random.uniform(0.5, 2, (n, 2)).astype("f4") for n in (5, log.n_users))
    arguments = events.starts, events.item, by_offset, by_sequence, np.ones(n_items, "f4"), Budget()
    for apart in (events.visit, None):
        pairs, visits = (
            count_pairs(*arguments, apart),
            apart is not None and sequences(events, "visit"),
        )
        counts = naive.pair_counts(
            sequences(events), n_items, by_offset, by_sequence, visits or None
        )
        np.testing.assert_allclose(naive.whole(pairs, n_items), counts, rtol=1e-5)

    pairs = replace(pairs, values=narrow(pairs.values))
    counts = naive.whole(replace(pairs, values=widen(pairs.values)), n_items)
    weights = random.random((len(events), 3), "f4")
    chosen = np.zeros((log.n_users, n_items, 3))
    np.add.at(chosen, (events.user, events.item), weights)
    expected = np.einsum("ubw,bac->uwca", chosen, counts)
    items = np.tile(np.arange(n_items, dtype=np.int32), (log.n_users, 1))
    found = pairs.at(Profiles(events.starts, events.item, weights), items)
    np.testing.assert_allclose(found, expected.reshape(found.shape), rtol=1e-4)
    history = Profiles(events.starts, events.item, weights[:, 0].copy())
    rows = pairs.rows(history, 1, n_items)
    np.testing.assert_allclose(naive.whole(rows, n_items), expected[:, 0, 1], rtol=1e-4)
    twice = np.hstack([items, items])
    np.testing.assert_allclose(rows.at(twice, n_items), np.tile(expected[:, 0, 1], 2), rtol=1e-4)

    for user, sources in enumerate(pairs.sources(history, 1, items)):
        own = events.user == user
        added = weights[own, :1] * counts[events.item[own], :, 1]
        assert np.array_equal(
            sources, np.where(added.any(0), events.item[own][added.argmax(0)], -1)
        )


def test_a_cut_row_keeps_its_strongest_items():
    partners = np.repeat(np.arange(1, 9), 2 ** np.array([3, 0, 7, 1, 6, 2, 5, 4]))
    items = np.stack([0 * partners, partners], axis=1).astype(np.int32).reshape(-1)
    ones = np.ones((3, 1), "f4"), np.ones((len(partners), 1), "f4"), np.ones(9, "f4")
    pairs = count_pairs(starts_of(np.full(len(partners), 2)), items, *ones, Budget(neighbours=3))
    assert pairs.items[: pairs.indptr[1]].tolist() == [3, 5, 7]


@few
@given(small_logs())
def test_the_moments_of_the_next_item_regression(log):
    events, (gram, moments) = (
        Histories.of_every_event(log),
        np.zeros((2, log.n_items, log.n_items), "f4"),
    )
    ridge._add_moments(events.starts, events.item, 0.7, gram, moments)
    expected = naive.next_item_moments(sequences(events), log.n_items, 0.7)
    np.testing.assert_allclose([ridge._add_transpose(gram), moments], expected, atol=2e-3)


def test_ease_is_the_method_of_that_name(events):
    log = replace(make_log(events.user, events.item), order="none")
    events, users = Histories.of_every_event(log), np.arange(log.n_users, dtype=np.int32)
    signals = signals_of(events, Requests.after(events, users, events.starts[1:], False))
    rows = FAMILIES["taste"].rows(signals.families["taste"], signals.recent)["ease 3"]
    model = Ease(3, 0.25, 0.25)
    model.fit(log)
    model.tiles = widen(narrow(model.tiles))
    expected = model.score(users) * log.links.user_degrees[:, None] ** 0.25
    np.testing.assert_allclose(naive.whole(rows, log.n_items), expected, atol=1e-4)


def test_trends_count_other_users_earlier_events(events):
    held = events.time > np.median(events.time)
    requests = asked(events, held)[::17]
    signals = signals_of(events.take(~held), requests)
    found = everything(signals, ["trends"])["trends.at.counts"]
    for life, rate in enumerate(signals.families["trends"]["rates"]):
        pairs = zip(requests.user, requests.time, strict=True)
        expected = [naive.trend(events, user, now, rate) for user, now in pairs]
        np.testing.assert_allclose(found[:, life], expected, rtol=1e-3, atol=1e-3)


def test_repeats_count_the_users_own_events():
    log = make_log([0] * 5, "abaca", seconds=np.array([0, 0, 2, 6, 6]) * 3600)
    events, stop = Histories.of_every_event(log), np.array([5])
    requests = Requests(events, np.zeros(1, np.int32), stop, stop, events.time[-1:] + 3600 * 10**9)
    found = {name: each[0] for name, each in everything(signals_of(events, requests)).items()}
    assert found["repeats.at.count"].tolist() == [3, 1, 1]
    assert found["repeats.at.count at 0.5"].tolist() == [1.75, 0.25, 1]
    assert found["repeats.at.share of visits"] == pytest.approx([1, 1 / 3, 1 / 3])
    assert found["repeats.at.whole visits"][0] == pytest.approx(0.98**2 / 2 + 0.98 + 1 / 2)
    assert np.exp(found["repeats.hours since"]) == pytest.approx([2, 8, 2])
    assert np.expm1(found["repeats.hours between"]) == pytest.approx([3, 0, 0])


@pytest.mark.parametrize("repeats", [False, True])
def test_the_first_stage(events, repeats):
    signals = signals_of(events, asked(events)[::23], repeats)
    names, items = list(signals.families), catalogue(signals)
    hidden = signals.hidden.matrix().toarray() > 0
    assert hidden.any() != repeats
    for key, rows in signals.rows(names).items():
        name, _, signal = key.partition(".")
        raw = FAMILIES[name].rows(signals.families[name], signals.recent)[signal]
        expected = naive.whole(raw, events.n_items)
        expected = expected if raw.log_odds else naive.standardised(expected, hidden)
        np.testing.assert_allclose(rows.at(items, events.n_items), expected, atol=1e-4)

    weights = np.random.default_rng(0).normal(size=(1 + len(signals.rows(names)), 4))
    grid = candidates.scores(signals, names, weights)
    np.testing.assert_allclose(
        candidates.by_family(signals, names, weights, items).sum(0), grid, atol=1e-3
    )
    for tied in (weights, weights * (np.arange(len(weights)) == 0)[:, None]):
        grid = candidates.scores(signals, names, tied)
        for size in (3, 20, 100):
            best, found, filled = candidates.shortlist(signals, names, tied, size)
            for row, items in enumerate(best):
                assert items[filled[row]].tolist() == naive.shortlist(grid[row], hidden[row], size)
                assert np.array_equal(found[row, filled[row]], grid[row, items[filled[row]]])


@pytest.mark.parametrize("repeats", [False, True])
def test_a_wide_catalogue_is_narrowed_without_changing_a_shortlist(repeats, monkeypatch):
    monkeypatch.setattr("aftertaste.recommenders.auto.search_space._LARGE_GROUP", 300)
    events = Histories.of_every_event(
        at.planted(users=500, items=6000, events=9000, popularity=0.7, taste=0.5)
    )
    requests = asked(events)[::200]
    budget = Budget(reads=60, neighbours=40, dense_items=0, embedded_items=100, sparse_items=900)
    budget = replace(budget, grouped_events=0)
    families = fit_families(FittingPlan(list(FAMILIES), repeats, True, budget, 0), events, requests)
    signals, names = Signals(families, requests, repeats), list(families)
    assert signals.search_space.representatives > 1
    assert signals.search_space.items.shape[1] < events.n_items / 2
    hidden, random = signals.hidden.matrix().toarray() > 0, np.random.default_rng(0)
    for _ in range(6):
        weights = random.normal(size=(1 + len(signals.rows(names)), 4))
        grid = candidates.scores(signals, names, weights)
        best, _, filled = candidates.shortlist(signals, names, weights, 40)
        for row in range(0, len(grid), 4):
            assert best[row, filled[row]].tolist() == naive.shortlist(grid[row], hidden[row], 40)


def test_no_signal_sees_the_future(events):
    cut, now = np.quantile(events.time, [0.6, 0.8], method="higher")
    requests = asked(events, (events.time >= cut) & (events.time <= now))
    later, random = events.time >= now, np.random.default_rng(0)
    changed = with_values(
        events,
        item=np.where(later, random.permutation(events.item), events.item),
        rating=np.where(later, 1.0, events.rating),
    )
    one, other = (
        everything(signals_of(each.take(each.time < cut), replace(requests, histories=each)))
        for each in (events, changed)
    )
    assert [name for name in one if not np.array_equal(one[name], other[name])] == []


def test_only_order_and_repeats_know_the_order_within_a_visit(events):
    stop = np.flatnonzero(np.arange(len(events)) % 30 == 29)
    turned = np.arange(len(events)).reshape(-1, 5)[:, [3, 2, 1, 0, 4]].reshape(-1)
    changed = with_values(events, item=events.item[turned], rating=events.rating[turned])
    one, other = (
        everything(signals_of(each, asked(each)[stop], False), ["taste", "visit", "order"])
        for each in (events, changed)
    )
    moved = {
        name.split(".")[0] for name in one if not np.allclose(one[name], other[name], atol=2e-3)
    }
    assert moved == {"order"}


def test_taste_does_not_relate_items_that_only_share_visits():
    items = "ab" * 3 + "cd" * 3
    users, days = np.tile(np.repeat(range(3), 2), 2), np.repeat([0, 1], 6)
    events = Histories.of_every_event(make_log(users, items, seconds=days * 86400 + np.arange(12)))
    signals = signals_of(events, asked(events)[1:2])  # in a first visit, after "a"
    found = everything(signals)
    assert (found["taste.across visits"][0] > 0).tolist() == [False, False, True, True]
    assert (found["visit.diffusion"][0] > 0).tolist() == [False, True, False, False]
    assert not found["taste.diffusion"].any()


def test_order_tells_what_follows_from_what_precedes():
    events = Histories.of_every_event(make_log([0] * 4, "abcd", seconds=range(4)))
    found = everything(signals_of(events, asked(events)[2:3]), ["order"])  # after "a" and "b"
    _, after, next_one, soon, previous = found["order.at.pairs"][0, :5].tolist()
    assert after == pytest.approx([0, 0, 1, naive.bfloat16(2**-0.8)])
    assert (next_one, soon, previous) == ([0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0])
