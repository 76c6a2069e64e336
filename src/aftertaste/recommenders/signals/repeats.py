"""Repeats: how often and how lately the user chose the candidate itself."""

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.log import HOUR
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.family import Features, Training
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, bin_sums

_DECAYS = (0.5, 0.8, 0.93, 0.98)  # a visit
_PRIOR_USERS = 5  # who return as often as everybody, added to an item's own


def fit(training: Training) -> Arrays:
    if not training.repeats:
        return {}
    events, links = training.events, training.events.links
    again = count(links.find(events.user, events.item), len(links)) > 1
    returned = bin_sums(links.items, again, links.n_items) + _PRIOR_USERS * again.mean()
    return {
        "return rate": (returned / (links.item_degrees + _PRIOR_USERS)).astype(np.float32),
        "ordered": np.array([events.ordered]),
        "timed": np.array([events.time is not None]),
    }


def rows(fitted: Arrays, context: Context) -> dict[str, Rows]:
    bag = context.everything
    found = {
        "count": _own(context, _sums(context, np.ones(len(context.item)))),
        "return rate": _own(context, fitted["return rate"][bag.item]),
    }
    if fitted["ordered"]:
        found["lately"] = _own(context, _sums(context, 0.9**context.visits_ago))
    return found


def features(fitted: Arrays, context: Context, candidates: Int32s) -> Features:
    bag = context.everything
    counts = _sums(context, np.ones(len(context.item)))
    lengths, distinct = np.diff(context.indptr), np.diff(bag.indptr)
    strengths, facts = {"count": counts}, {"own": np.ones(len(counts))}
    if fitted["ordered"]:
        for decay in _DECAYS:
            strengths[f"count at {decay}"] = _sums(context, decay**context.visits_ago)
        # What is chosen in small visits is a large part of them.
        visit = np.cumsum(np.diff(context.visits_ago, prepend=0) != 0) + context.request
        sizes = np.bincount(visit)[visit]
        for decay in _DECAYS[1:]:
            strengths[f"part at {decay}"] = _sums(
                context, decay**context.visits_ago / np.sqrt(sizes)
            )
        strengths["whole visits"] = _sums(context, _DECAYS[-1] ** context.visits_ago / sizes)
        visits = context.visits_ago[context.indptr[bag.request]] + 1
        strengths["share of visits"] = counts / visits
        facts["in this visit"] = _sums(context, context.in_visit.astype(np.float64)).clip(0, 1)
        facts |= _rhythm(context, "visits", context.visits_ago + 1.0, counts)
        facts |= _rhythm(context, "steps", context.steps_ago + 1.0, counts)
    if fitted["timed"]:
        hours = np.ones(len(context.item))
        if context.time is not None and context.now is not None:
            hours += np.maximum(context.now[context.request] - context.time, 0) / HOUR
        facts |= _rhythm(context, "hours", hours, counts)
    found = Features()
    for own, listed in ((strengths, found.strengths), (facts, found.facts)):
        for name, values in own.items():
            listed[name] = _own(context, values).at(candidates, context.n_items)
    rates = found.facts["return rate"] = fitted["return rate"][candidates]
    found.strengths["count by return rate"] = found.strengths["count"] * rates
    found.facts["user's return rate"] = ((lengths - distinct) / (lengths + 1))[:, None]
    return found


def sources(fitted: Arrays, context: Context, candidates: Int32s) -> Int32s:
    own = _own(context, np.ones(len(context.everything.item))).at(candidates, context.n_items)
    return np.where(own > 0, candidates, -1)


def check(fitted: Arrays, n_items: int) -> None:
    check_array(fitted["return rate"], np.float32, n_items)
    for flag in ("ordered", "timed"):
        check_array(fitted[flag], np.bool_, 1)


def _rhythm(context: Context, unit: str, ages: Float64s, counts: Float64s) -> dict[str, Float64s]:
    """The age of an item's last event, its usual gap, and how far the one is from the other."""
    newest, oldest = np.full(len(counts), np.inf), np.zeros(len(counts))
    np.minimum.at(newest, context.everything.place, ages)
    np.maximum.at(oldest, context.everything.place, ages)
    since, gap = np.log(newest), np.log1p((oldest - newest) / np.maximum(counts - 1, 1))
    overdue = np.abs(since - gap) * (counts > 1)
    return {f"{unit} since": since, f"{unit} between": gap, f"{unit} off the beat": overdue}


def _sums(context: Context, of_event: Float64s) -> Float64s:
    return bin_sums(context.everything.place, of_event, len(context.everything.item))


def _own(context: Context, values: Float64s) -> Rows:
    return Rows(context.everything.indptr, context.everything.item, values.astype(np.float32))
