"""Taste: what goes with the items of the user's earlier visits, in any order.

The current visit's items count too, but only through pairs that users chose on different visits.
What goes together within a visit is left to the family `visit`.
"""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.signals.shared import closeness, network
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.family import Features, Training, part, prefixed
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.recommenders.signals.shared.sparse import Operator
from aftertaste.runtime.arrays import Arrays, Int32s

_SEARCHED = 512  # entries of a row


def fit(training: Training) -> Arrays:
    events = training.events
    fitted = training.once(_operators)
    if events.rating is not None:
        fitted["rated"] = np.ones(1, bool)
    if training.within_visits and events.visit is not None:
        choices = Links(events.starts, events.item, events.n_items)  # with repeats, unsorted
        across = network.together(choices, training, apart=events.visit)
        fitted |= prefixed("across", across.arrays())
    return fitted


def _operators(training: Training) -> Arrays:
    events = training.events
    return network.fit(events.links, training) | prefixed("levels", closeness.levels(events))


def rows(fitted: Arrays, context: Context) -> dict[str, Rows]:
    found = network.rows(fitted, context.earlier)
    if across := part("across", fitted):
        history = network.alike(context.current)
        found["across visits"] = Operator(**across).rows(history, 1, _SEARCHED)
    return found


def features(fitted: Arrays, context: Context, candidates: Int32s) -> Features:
    near = closeness.features(part("levels", fitted), network.alike(context.earlier), candidates)
    return network.features(fitted, context.earlier, candidates) | near


def sources(fitted: Arrays, context: Context, candidates: Int32s) -> Int32s:
    return network.sources(fitted, context.everything, candidates)


def check(fitted: Arrays, n_items: int) -> None:
    network.check(fitted, n_items)
    closeness.check(part("levels", fitted), n_items)
    if "rated" in fitted:
        check_array(fitted["rated"], np.bool_, 1)
    if across := part("across", fitted):
        Operator(**across).check(n_items, network.CHANNELS)
