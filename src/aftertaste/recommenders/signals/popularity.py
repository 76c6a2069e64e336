"""Popularity: what everybody chooses. It is always on, since other signals are weighed by it."""

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.signals.shared import closeness
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.family import Features, Training
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s


def fit(training: Training) -> Arrays:
    events = training.events
    degrees = events.links.item_degrees
    fitted = closeness.levels(events) | {"unseen": degrees == 0}
    if training.repeats:
        fitted["events a user"] = np.log((count(events.item, events.n_items) + 1) / (degrees + 1))
    return fitted


def rows(fitted: Arrays, context: Context) -> dict[str, Rows]:
    return {}  # the first stage starts from popularity


def features(fitted: Arrays, context: Context, candidates: Int32s) -> Features:
    """The ranker relies on the first two being popularity and activity."""
    facts = {"popularity": fitted["popularity"][candidates], "activity": activity(context)[:, None]}
    others = sorted(fitted.keys() - {"popularity"})
    return Features(facts=facts | {name: fitted[name][candidates] for name in others})


def sources(fitted: Arrays, context: Context, candidates: Int32s) -> None:
    return None


def check(fitted: Arrays, n_items: int) -> None:
    closeness.check(fitted, n_items)
    check_array(fitted["unseen"], np.bool_, n_items)
    if "events a user" in fitted:
        check_array(fitted["events a user"], np.float64, n_items)


def activity(context: Context) -> Float32s:
    """Heavy users choose less popular items, and that is not yet taste."""
    return (np.log1p(np.diff(context.indptr)) / 2 - 1.5).astype(np.float32)
