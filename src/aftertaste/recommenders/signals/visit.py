"""Visit: what goes with the items of the current session or basket, in any order.

These are the signals of `cooccurrence.py`, with each visit as one basket.
"""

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
    n_visits = int(histories.visit[-1]) + 1
    links = Links.from_pairs(histories.visit, histories.item, n_visits, histories.n_items)
    return cooccurrence.fit(links, training) | prefixed("levels", closeness.levels(histories))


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
