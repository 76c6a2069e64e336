"""Order: what follows, and what precedes, the user's latest items.

Entry [β, α] of the sparse operator sums a weight for each time that item α comes d steps after
item β, for d from -20 to 20. It is divided by c(β)^0.6 c(α)^0.4, where c counts an item's events.
Its channels have these weights:

    0 near    |d|^-0.8, and half that backwards      3    d = 2 or 3
    1 after   d^-0.8, forwards only                  4    d = -1
    2         d = 1                                  5    every d alike
    6, 7      log(1 + 3 · the undivided counts of 0 and 1), after PCTM (linked in docs/auto.md)

Beside it stand embeddings of channels 0 and 6, and the ridge regression to the next item. Each is
applied to the last 32 events, under several weightings by how many steps ago they were. The
lifts of what comes straight after the last item find a chain that few events follow.
"""

from dataclasses import replace

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators import embeddings
from aftertaste.recommenders.operators.degrees import power
from aftertaste.recommenders.operators.head import Head, with_longer_catalogue
from aftertaste.recommenders.operators.lifts import Lifts
from aftertaste.recommenders.operators.precision import narrow, widen
from aftertaste.recommenders.operators.recount import count_pairs_with, replace_pairs
from aftertaste.recommenders.operators.ridge import next_item_weights
from aftertaste.recommenders.operators.rows import Profiles, SignalRows
from aftertaste.recommenders.operators.sparse import SparseOperator, row_widths
from aftertaste.recommenders.operators.tiles import check_narrow_tiles
from aftertaste.recommenders.signals import closeness
from aftertaste.recommenders.signals.family import (
    Features,
    Totals,
    Training,
    pairs_in,
    prefixed,
    unprefixed,
)
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Float32s, Float64s, Int32s, Int64s, ranges, starts_of
from aftertaste.runtime.streams import generator

_WINDOW = 20  # the most steps between the two events of a pair
_CHANNELS = 8
_NEAR, _AFTER, _LOG_NEAR = 0, 1, 6
_AGO = np.arange(32)
# Steps ago × weightings: the last item, the one before, and a fast and a slow decay.
_WEIGHTS = np.stack([_AGO == 0, _AGO == 1, 0.6**_AGO, 0.88**_AGO], axis=1).astype(np.float32)
_LAST, _FAST, _SLOW = 0, 2, 3
_SEARCHED = 256  # entries of a row that generate candidates
_EMBEDDINGS = "vectors", "log vectors"
_EVENTS_A_DIMENSION = 2500


def fit(training: Training) -> Arrays:
    return _operators(training) if training.histories.ordered else {}


def update(fitted: Arrays, training: Training) -> Arrays:
    """The dense operators stay as they are, and so lack the new items."""
    assert training.grown is not None
    histories = training.histories
    counts = count(histories.item, histories.n_items)
    fresh = _transitions(training, counts)
    pairs = replace_pairs(pairs_in(fitted), fresh, training.grown, counts, _NEAR, training.budget)
    fitted = with_longer_catalogue(fitted, histories.n_items) | prefixed("pairs", pairs.arrays())
    if unprefixed("next", fitted):  # the first format has none
        fitted |= _next_lifts(histories)
    return fitted | prefixed("levels", training.once(closeness.levels))


def tally(fitted: Arrays, training: Training, rarity: Float32s) -> Arrays:
    return prefixed("pairs", _pair_sums(training, rarity).arrays())


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    """The ridge regression and the lifts stay the sample's."""
    pairs = _normalised(pairs_in(totals.sums), totals.events)
    found = prefixed("pairs", pairs.arrays()) | prefixed("levels", totals.levels)
    return found | _embeddings(totals.budget, totals.seed, totals.events, pairs)


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    pairs = pairs_in(fitted)
    _, last, fast, slow = _profiles(recent)
    found = {
        "after the last": pairs.rows(last, _AFTER, _SEARCHED),
        "after": pairs.rows(fast, _AFTER, _SEARCHED),
        "near": pairs.rows(slow, _NEAR, _SEARCHED),
        "two hops": pairs.two_hops(fast, _NEAR),
        "vectors": embeddings.rows(unprefixed("vectors", fitted), fast),
    }
    if ridge := unprefixed("ridge", fitted):
        head = Head.from_arrays(ridge)
        found["ridge fast"] = head.rows(fast, ridge["weights"])
        found["ridge slow"] = head.rows(slow, ridge["weights"])
    if lifts := unprefixed("next", fitted):
        latest = np.full(len(recent), -1, np.int32)
        latest[recent.request[recent.steps_ago == 0]] = recent.item[recent.steps_ago == 0]
        found["next"] = Lifts.from_arrays(lifts).rows(latest)
    return found


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    every, last, fast, slow = _profiles(recent)
    scores = {"pairs": pairs_in(fitted).at(every, candidates)}
    for name in _EMBEDDINGS:
        scores[name] = embeddings.features(unprefixed(name, fitted), [last, fast, slow], candidates)
    return Features(scores) | closeness.features(unprefixed("levels", fitted), fast, candidates)


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s:
    return pairs_in(fitted).sources(_profiles(recent)[2], _NEAR, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    pairs_in(fitted).check(n_items, _CHANNELS)
    closeness.check(unprefixed("levels", fitted), n_items)
    for name in _EMBEDDINGS:
        embeddings.check(unprefixed(name, fitted), n_items)
    if ridge := unprefixed("ridge", fitted):
        head = Head.from_arrays(ridge)
        head.check(n_items)
        check_narrow_tiles(ridge["weights"], len(head), len(head))
    if lifts := unprefixed("next", fitted):
        Lifts.from_arrays(lifts).check(n_items, n_items)


def _profiles(recent: RecentEvents) -> list[Profiles]:
    """The latest events under all the weightings at once, and then under three of them alone."""
    kept = recent.steps_ago < len(_AGO)
    indptr, items = starts_of(kept)[recent.indptr], recent.item[kept]
    weights = _WEIGHTS[recent.steps_ago[kept]]
    alone = (weights[:, each].copy() for each in (_LAST, _FAST, _SLOW))
    return [Profiles(indptr, items, each) for each in (weights, *alone)]


def _operators(training: Training) -> Arrays:
    histories = training.histories
    counts = count(histories.item, histories.n_items)
    pairs = _transitions(training, counts)
    fitted = prefixed("pairs", pairs.arrays()) | _embeddings(
        training.budget, training.seed, counts, pairs
    )
    fitted |= prefixed("levels", training.once(closeness.levels))
    fitted |= _next_lifts(histories)
    if training.budget.dense_items:
        head = Head.most_popular(counts, training.budget.dense_items)
        weights = next_item_weights(histories.starts, head.column[histories.item], len(head))
        fitted |= prefixed("ridge", head.arrays() | {"weights": narrow(weights)})
    return fitted


def _next_lifts(histories: Histories) -> Arrays:
    step, n_items = np.diff(histories.user) == 0, histories.n_items
    lifts = Lifts.counted(histories.item[:-1][step], histories.item[1:][step], n_items, n_items)
    return prefixed("next", lifts.without_diagonal().arrays())


def _transitions(training: Training, counts: Int64s) -> SparseOperator:
    return _normalised(_pair_sums(training, power(counts, -0.4).astype(np.float32)), counts)


def _pair_sums(training: Training, priority: Float32s) -> SparseOperator:
    histories, offsets = training.histories, np.arange(-_WINDOW, _WINDOW + 1)
    fading = np.abs(offsets).clip(1) ** -0.8
    channels = [
        fading * np.where(offsets > 0, 1, 0.5),
        fading * (offsets > 0),
        offsets == 1,
        (offsets == 2) | (offsets == 3),
        offsets == -1,
        np.ones(len(offsets)),
    ]
    return count_pairs_with(
        training.grown,
        histories.starts,
        histories.item,
        by_offset=np.stack(channels, axis=1).astype(np.float32),
        by_sequence=np.ones((histories.n_users, len(channels)), np.float32),
        priority=priority,
        budget=training.budget,
    )


def _normalised(sums: SparseOperator, counts: Int64s | Float64s) -> SparseOperator:
    source, target = (power(counts, exponent).astype(np.float32) for exponent in (-0.6, -0.4))
    both = np.repeat(source, np.diff(sums.indptr)) * target[sums.items]
    values = np.hstack([sums.values * both[:, None], np.log1p(3 * sums.values[:, :2])])
    return replace(sums, values=narrow(values))


def _embeddings(
    budget: Budget, seed: int, counts: Int64s | Float64s, pairs: SparseOperator
) -> Arrays:
    """There are two, so each gets half the budget's entries and dimensions."""
    from scipy.sparse import csr_array

    widths = row_widths(np.diff(pairs.indptr), budget.entries / 2)
    kept, shape = ranges(pairs.indptr[:-1], widths), (len(counts), len(counts))
    near, after, logs = (
        csr_array((widen(pairs.values[kept, channel]), pairs.items[kept], starts_of(widths)), shape)
        for channel in (_NEAR, _AFTER, _LOG_NEAR)
    )
    damping = power(logs.sum(axis=0) + logs.sum(axis=1), -0.5).astype(np.float32)
    logs.data *= np.repeat(damping, widths) * damping[logs.indices]
    head = Head.most_popular(counts, budget.embedded_items)
    dimensions = int(np.clip(counts.sum() // _EVENTS_A_DIMENSION, 32, budget.dimensions // 2))
    random = generator(seed, "vectors")
    fitted: Arrays = {}
    for name, matrix in zip(_EMBEDDINGS, (near, logs), strict=True):
        embedding = embeddings.fit(matrix, head, dimensions, random, after, searched=matrix is near)
        fitted |= prefixed(name, embedding)
    return fitted
