"""Popularity: what everybody chooses. It is always on, since other signals are weighed by it.

Its covariates are the item's log degree and mean rating, as standard scores; whether it has no
training event; with repeats, the logarithm of its events a user; and the user's activity.
"""

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals import closeness
from aftertaste.recommenders.signals.family import Features, Training
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, lengths_of


def fit(training: Training) -> Arrays:
    histories = training.histories
    degrees = histories.links.item_degrees
    fitted = training.once(closeness.levels) | {"unseen": degrees == 0}
    if training.repeats:
        counts = count(histories.item, histories.n_items)
        fitted["events a user"] = np.log((counts + 1) / (degrees + 1))
    return fitted


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    return {}  # the first stage starts from popularity


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    """The ranker relies on the first two being popularity and activity."""
    covariates = {
        "popularity": fitted["popularity"][candidates],
        "activity": activity(recent)[:, None],
    }
    others = sorted(fitted.keys() - {"popularity"})
    return Features(covariates=covariates | {name: fitted[name][candidates] for name in others})


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> None:
    return None


def check(fitted: Arrays, n_items: int) -> None:
    closeness.check(fitted, n_items)
    check_array(fitted["unseen"], np.bool_, n_items)
    if "events a user" in fitted:
        check_array(fitted["events a user"], np.float64, n_items)


def activity(recent: RecentEvents) -> Float32s:
    """The logarithm of each history's length, roughly centred and scaled.

    Heavy users choose less popular items, and that is not yet taste.
    """
    return (np.log1p(lengths_of(recent.indptr)) / 2 - 1.5).astype(np.float32)
