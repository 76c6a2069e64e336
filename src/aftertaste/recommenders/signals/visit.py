"""Visit: what goes with the items of the current session or basket, in any order.

These are the signals of `cooccurrence.py`, with each visit as one basket. Those say nothing of the
visit's own items, which share its theme or are in the basket already. So where they are candidates,
a signal marks them. If nobody has a second visit, that is `repeats`' own, and only the ranker's.
"""

import numpy as np

from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals import closeness, cooccurrence
from aftertaste.recommenders.signals.family import Features, Totals, Training, prefixed, unprefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s


def fit(training: Training) -> Arrays:
    histories = training.histories
    if not training.within_visits or histories.visit is None:
        return {}
    levels = prefixed("levels", training.once(closeness.levels))
    baskets = _baskets(histories)
    fitted = cooccurrence.fit(baskets, training) | levels
    if training.repeats:
        fitted["users return"] = np.array([baskets.n_users > np.count_nonzero(histories.lengths)])
    return fitted


def update(fitted: Arrays, training: Training) -> Arrays:
    levels = prefixed("levels", training.once(closeness.levels))
    return cooccurrence.update(fitted, _baskets(training.histories), training) | levels


def tally(fitted: Arrays, training: Training, rarity: Float32s) -> Arrays:
    return cooccurrence.tally(fitted, _baskets(training.histories), training, rarity)


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    return cooccurrence.totalled(fitted, totals) | prefixed("levels", totals.levels)


def _baskets(histories: Histories) -> Links:
    assert histories.visit is not None
    n_visits = int(histories.visit[-1]) + 1
    return Links.from_pairs(histories.visit, histories.item, n_visits, histories.n_items)


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    found = cooccurrence.rows(fitted, recent.current)
    return found | ({"own": _own(recent)} if fitted.get("users return") else {})


def _own(recent: RecentEvents) -> SignalRows:
    own = recent.current.profiles()
    return SignalRows(own.indptr, own.items, own.weights, admits=False)


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    near = closeness.features(unprefixed("levels", fitted), recent.current.profiles(), candidates)
    found = cooccurrence.features(fitted, recent.current, candidates) | near
    if "users return" in fitted:
        found.covariates["own"] = _own(recent).at(candidates, recent.n_items)
    return found


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s:
    return cooccurrence.sources(fitted, recent.current, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    cooccurrence.check(fitted, n_items)
    if "users return" in fitted:
        check_array(fitted["users return"], np.bool_, 1)
    closeness.check(unprefixed("levels", fitted), n_items)
