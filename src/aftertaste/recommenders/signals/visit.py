"""Visit: what goes with the items of the current session or basket, in any order.

These are the signals of `cooccurrence.py`, with each visit as one basket.
"""

from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals import closeness, cooccurrence
from aftertaste.recommenders.signals.family import Features, Training, prefixed, unprefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Int32s


def fit(training: Training) -> Arrays:
    histories = training.histories
    if not training.within_visits or histories.visit is None:
        return {}
    levels = prefixed("levels", training.once(closeness.levels))
    return cooccurrence.fit(_baskets(histories), training) | levels


def update(fitted: Arrays, training: Training) -> Arrays:
    levels = prefixed("levels", training.once(closeness.levels))
    return cooccurrence.update(fitted, _baskets(training.histories), training) | levels


def _baskets(histories: Histories) -> Links:
    assert histories.visit is not None
    n_visits = int(histories.visit[-1]) + 1
    return Links.from_pairs(histories.visit, histories.item, n_visits, histories.n_items)


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    return cooccurrence.rows(fitted, recent.current)


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    near = closeness.features(unprefixed("levels", fitted), recent.current.profiles(), candidates)
    return cooccurrence.features(fitted, recent.current, candidates) | near


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s:
    return cooccurrence.sources(fitted, recent.current, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    cooccurrence.check(fitted, n_items)
    closeness.check(unprefixed("levels", fitted), n_items)
