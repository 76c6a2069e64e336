"""Taste: what goes with the items of the user's earlier visits, in any order.

These are the signals of `cooccurrence.py`, with each user as one basket. The current visit's items
count too, but only through a second operator, of pairs that users chose on different visits. What
goes together within a visit is left to the family `visit`.

In a small log most pairs are chance. So it also gets *groups*: the denoised embedding of each
user's events with each item, divided by √(the user's events × the item's).
"""

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators import embeddings
from aftertaste.recommenders.operators.degrees import power
from aftertaste.recommenders.operators.head import Head
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.operators.sparse import SparseOperator
from aftertaste.recommenders.signals import closeness, cooccurrence
from aftertaste.recommenders.signals.family import Features, Totals, Training, prefixed, unprefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, bin_sums
from aftertaste.runtime.streams import generator

_SEARCHED = 512  # entries of a row that generate candidates
_GROUPED_ITEMS = 2048


def fit(training: Training) -> Arrays:
    histories = training.histories
    levels = prefixed("levels", training.once(closeness.levels))
    fitted = cooccurrence.fit(histories.links, training) | levels
    if histories.rating is not None:
        fitted["rated"] = np.ones(1, bool)
    if len(histories) <= training.budget.grouped_events:
        fitted |= prefixed("groups", _groups(training))
    if training.within_visits and histories.visit is not None:
        across = cooccurrence.count(_choices(histories), training, apart=histories.visit)
        fitted |= prefixed("across", across.arrays())
    return fitted


def update(fitted: Arrays, training: Training) -> Arrays:
    histories = training.histories
    fitted = cooccurrence.update(fitted, histories.links, training)
    if unprefixed("groups", fitted):
        fitted |= prefixed("groups", _groups(training))
    if across := unprefixed("across", fitted):
        pairs = SparseOperator.from_arrays(across)
        pairs = cooccurrence.recounted(pairs, _choices(histories), training, histories.visit)
        fitted |= prefixed("across", pairs.arrays())
    return fitted | prefixed("levels", training.once(closeness.levels))


def tally(fitted: Arrays, training: Training, rarity: Float32s) -> Arrays:
    histories = training.histories
    counts = cooccurrence.tally(fitted, histories.links, training, rarity)
    if unprefixed("across", fitted):
        across = cooccurrence.pair_sums(_choices(histories), training, rarity, histories.visit)
        counts |= prefixed("across pairs", across.arrays())
    return counts


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    found = cooccurrence.totalled(fitted, totals) | prefixed("levels", totals.levels)
    if across := unprefixed("across pairs", totals.sums):
        pairs = cooccurrence.normalised(SparseOperator.from_arrays(across), totals.events)
        found |= prefixed("across", pairs.arrays())
    return found


def _groups(training: Training) -> Arrays:
    histories = training.histories
    counts, matrix = count(histories.item, histories.n_items), histories.links.matrix()
    damping = power(counts, -0.5).astype(np.float32)
    weights = power(histories.lengths, -0.5)[histories.user] * damping[histories.item]
    links = histories.links.find(histories.user, histories.item)
    matrix.data[:] = bin_sums(links, weights, len(matrix.data))
    head = Head.most_popular(counts, _GROUPED_ITEMS)
    return embeddings.denoised(matrix, head, damping, generator(training.seed, "groups"))


def _choices(histories: Histories) -> Links:
    """Unlike the user's links, these keep repeats and their order, and so lie beside `visit`."""
    return Links(histories.starts, histories.item, histories.n_items)


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    found = cooccurrence.rows(fitted, recent.earlier)
    if across := unprefixed("across", fitted):
        pairs, current = SparseOperator.from_arrays(across), recent.current.profiles()
        found["across visits"] = pairs.rows(current, cooccurrence.COSINE, _SEARCHED)
    if groups := unprefixed("groups", fitted):
        events = np.bincount(recent.earlier.place, minlength=len(recent.earlier.item))
        found["groups"] = embeddings.rows(
            groups, recent.earlier.profiles(events.astype(np.float32))
        )
    return found


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    near = closeness.features(unprefixed("levels", fitted), recent.earlier.profiles(), candidates)
    return cooccurrence.features(fitted, recent.earlier, candidates) | near


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s:
    return cooccurrence.sources(fitted, recent.everything, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    cooccurrence.check(fitted, n_items)
    closeness.check(unprefixed("levels", fitted), n_items)
    if "rated" in fitted:
        check_array(fitted["rated"], np.bool_, 1)
    if across := unprefixed("across", fitted):
        SparseOperator.from_arrays(across).check(n_items, cooccurrence.CHANNELS)
    if groups := unprefixed("groups", fitted):
        embeddings.check(groups, n_items)
