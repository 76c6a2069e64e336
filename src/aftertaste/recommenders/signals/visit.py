"""Visit: what goes with the items of the current session or basket, in any order."""

from aftertaste.log.links import Links
from aftertaste.recommenders.signals.shared import closeness, network
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.family import Features, Training, part, prefixed
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import Arrays, Int32s


def fit(training: Training) -> Arrays:
    events = training.events
    if not training.within_visits or events.visit is None:
        return {}
    links = Links.from_pairs(events.visit, events.item, int(events.visit[-1]) + 1, events.n_items)
    return network.fit(links, training) | prefixed("levels", closeness.levels(events))


def rows(fitted: Arrays, context: Context) -> dict[str, Rows]:
    return network.rows(fitted, context.current)


def features(fitted: Arrays, context: Context, candidates: Int32s) -> Features:
    near = closeness.features(part("levels", fitted), network.alike(context.current), candidates)
    return network.features(fitted, context.current, candidates) | near


def sources(fitted: Arrays, context: Context, candidates: Int32s) -> Int32s:
    return network.sources(fitted, context.current, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    network.check(fitted, n_items)
    closeness.check(part("levels", fitted), n_items)
