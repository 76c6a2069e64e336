"""Popularity: what everybody chooses. It is always on, since other signals are weighed by it.

Its signal is the item's lift at the request's *stage*: how long the history is, in steps of √2, and
whether it has an earlier visit. So what everybody does first, as on an onboarding screen, is not
taken for taste.

Its covariates are the item's log degree and mean rating, as standard scores; whether it has no
training event; with repeats, the logarithm of its events a user; and the user's activity.
"""

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.lifts import Lifts
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals import closeness
from aftertaste.recommenders.signals.family import Features, Totals, Training, prefixed, unprefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    lengths_of,
    starts_of,
)

_LENGTHS = np.unique(np.round(2 ** (np.arange(17) / 2)))  # at which a stage ends, from 1 to 256
_STAGES = len(_LENGTHS) + 1  # of a first visit; later visits have as many again
_COVARIATES = "events a user", "quality", "unseen"


def fit(training: Training) -> Arrays:
    histories = training.histories
    if not histories.ordered:
        return _counts(training)
    first = histories.starts[histories.user]
    stage, stages = np.searchsorted(_LENGTHS, np.arange(len(histories)) - first, "right"), _STAGES
    if histories.visit is not None:
        stage, stages = stage + _STAGES * (histories.visit > histories.visit[first]), 2 * _STAGES
    lifts = Lifts.counted(stage, histories.item, stages, histories.n_items)
    return _counts(training) | prefixed("stage", lifts.arrays())


def update(fitted: Arrays, training: Training) -> Arrays:
    """The lifts stay as they are."""
    return fitted | _counts(training)


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    return totals.levels | _of_counts(totals.degrees, totals.events, "events a user" in fitted)


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    """Popularity itself is no row, since the first stage starts from it."""
    if not (arrays := unprefixed("stage", fitted)):
        return {}
    lifts, stage = (
        Lifts.from_arrays(arrays),
        _LENGTHS.searchsorted(lengths_of(recent.indptr), "right"),
    )
    if len(lifts) > _STAGES:
        stage += _STAGES * (lengths_of(starts_of(~recent.in_visit)[recent.indptr]) > 0)
    return {"stage": lifts.rows(stage)}


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    """The ranker relies on the first two being popularity and activity."""
    covariates = {
        "popularity": fitted["popularity"][candidates],
        "activity": activity(recent)[:, None],
    }
    others = [name for name in _COVARIATES if name in fitted]
    return Features(covariates=covariates | {name: fitted[name][candidates] for name in others})


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> None:
    return None


def check(fitted: Arrays, n_items: int) -> None:
    closeness.check(fitted, n_items)
    check_array(fitted["unseen"], np.bool_, n_items)
    if "events a user" in fitted:
        check_array(fitted["events a user"], np.float64, n_items)
    if arrays := unprefixed("stage", fitted):
        lifts = Lifts.from_arrays(arrays)
        lifts.check(2 * _STAGES if len(lifts) > _STAGES else _STAGES, n_items)


def activity(recent: RecentEvents) -> Float32s:
    """The logarithm of each history's length, roughly centred and scaled.

    Heavy users choose less popular items, and that is not yet taste.
    """
    return (np.log1p(lengths_of(recent.indptr)) / 2 - 1.5).astype(np.float32)


def _counts(training: Training) -> Arrays:
    histories = training.histories
    counts = histories.links.item_degrees, count(histories.item, histories.n_items)
    return training.once(closeness.levels) | _of_counts(*counts, training.repeats)


def _of_counts(degrees: Int64s | Float64s, events: Int64s | Float64s, repeats: bool) -> Arrays:
    again: Arrays = {"events a user": np.log((events + 1) / (degrees + 1))} if repeats else {}
    return again | {"unseen": degrees == 0}
