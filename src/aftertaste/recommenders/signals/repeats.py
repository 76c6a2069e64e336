"""Repeats: how often and how lately the user chose the candidate itself.

The scores are sums over the user's own events with the item, of decay^(visits ago), some also
divided by the size of the event's visit or by its root. The covariates compare the time since the
item's last event with its usual gap, in visits, steps and hours. An item's *return rate* is the
share of its users who chose it more than once, shrunk towards the log's.
"""

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories
from aftertaste.log.log import HOUR
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals.family import Features, Totals, Training
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    bin_sums,
    lengths_of,
    starts_of,
)

_DECAYS = (0.5, 0.8, 0.93, 0.98)  # from one visit to the one before
_PRIOR_USERS = 5  # who return as often as everybody, added to an item's own


def fit(training: Training) -> Arrays:
    if not training.repeats:
        return {}
    histories = training.histories
    return {
        "return rate": _return_rate(_returners(histories), histories.links.item_degrees),
        "ordered": np.array([histories.ordered]),
        "timed": np.array([histories.time is not None]),
        "by steps": np.array([histories.ordered]),
    }


def update(fitted: Arrays, training: Training) -> Arrays:
    return fitted | {"return rate": fit(training)["return rate"]}


def tally(fitted: Arrays, training: Training, rarity: Float32s) -> Arrays:
    return {"returners": _returners(training.histories)}


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    return {"return rate": _return_rate(totals.sums["returners"], totals.degrees)}


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    own_items = recent.everything
    found = {
        "count": _as_rows(recent, _item_sums(recent, np.ones(len(recent.item)))),
        "return rate": _as_rows(recent, fitted["return rate"][own_items.item]),
    }
    if fitted["ordered"]:
        found["lately"] = _as_rows(recent, _item_sums(recent, 0.9**recent.visits_ago))
    if fitted.get("by steps"):  # which the first format lacks
        kept = recent.steps_ago == 0
        indptr = starts_of(kept)[recent.indptr]
        found["last"] = SignalRows(indptr, recent.item[kept], np.ones(indptr[-1], np.float32))
    return found


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    own_items = recent.everything
    counts = _item_sums(recent, np.ones(len(recent.item)))
    lengths, distinct = lengths_of(recent.indptr), lengths_of(own_items.indptr)
    scores, covariates = {"count": counts}, {"own": np.ones(len(counts))}
    if fitted["ordered"]:
        scores |= _decayed_counts(recent)
        visits = recent.visits_ago[recent.indptr[own_items.request]] + 1
        scores["share of visits"] = counts / visits
        in_visit = _item_sums(recent, recent.in_visit.astype(np.float64))
        covariates["in this visit"] = in_visit.clip(0, 1)
        covariates |= _intervals(recent, "visits", recent.visits_ago + 1.0, counts)
        covariates |= _intervals(recent, "steps", recent.steps_ago + 1.0, counts)
    if fitted["timed"]:
        hours = np.ones(len(recent.item))
        if recent.time is not None and recent.now is not None:
            hours += np.maximum(recent.now[recent.request] - recent.time, 0) / HOUR
        covariates |= _intervals(recent, "hours", hours, counts)
    values = iter(
        own_items.at([*scores.values(), *covariates.values()], candidates, recent.n_items)
    )
    found = Features(*({name: next(values) for name in each} for each in (scores, covariates)))
    rates = found.covariates["return rate"] = fitted["return rate"][candidates]
    found.scores["count by return rate"] = found.scores["count"] * rates
    found.covariates["user's return rate"] = ((lengths - distinct) / (lengths + 1))[:, None]
    return found


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s:
    own = _as_rows(recent, np.ones(len(recent.everything.item))).at(candidates, recent.n_items)
    return np.where(own > 0, candidates, -1)


def check(fitted: Arrays, n_items: int) -> None:
    check_array(fitted["return rate"], np.float32, n_items)
    for flag in {"ordered", "timed"} | fitted.keys() & {"by steps"}:
        check_array(fitted[flag], np.bool_, 1)


def _returners(histories: Histories) -> Float64s:
    links = histories.links
    again = count(links.find(histories.user, histories.item), len(links)) > 1
    return bin_sums(links.items, again, links.n_items)


def _return_rate(returners: Float64s, degrees: Int64s | Float64s) -> Float32s:
    prior = _PRIOR_USERS * returners.sum() / degrees.sum()
    return ((returners + prior) / (degrees + _PRIOR_USERS)).astype(np.float32)


def _decayed_counts(recent: RecentEvents) -> dict[str, Float64s]:
    """Plain, and with more weight on small visits, of which each item is a large part."""
    visit = np.cumsum(np.diff(recent.visits_ago, prepend=0) != 0) + recent.request
    sizes, ago = np.bincount(visit)[visit], recent.visits_ago
    weights = {f"count at {decay}": decay**ago for decay in _DECAYS}
    weights |= {f"part at {decay}": decay**ago / np.sqrt(sizes) for decay in _DECAYS[1:]}
    weights["whole visits"] = _DECAYS[-1] ** ago / sizes
    return {name: _item_sums(recent, of_event) for name, of_event in weights.items()}


def _intervals(
    recent: RecentEvents, unit: str, ages: Float64s, counts: Float64s
) -> dict[str, Float64s]:
    """The log age of an item's last event, its log mean gap, and the distance between them."""
    newest, oldest = np.full(len(counts), np.inf), np.zeros(len(counts))
    np.minimum.at(newest, recent.everything.place, ages)
    np.maximum.at(oldest, recent.everything.place, ages)
    since, gap = np.log(newest), np.log1p((oldest - newest) / np.maximum(counts - 1, 1))
    distance = np.abs(since - gap) * (counts > 1)
    return {f"{unit} since": since, f"{unit} between": gap, f"{unit} from due": distance}


def _item_sums(recent: RecentEvents, of_event: Float64s) -> Float64s:
    """One for each of the requests' own items."""
    return bin_sums(recent.everything.place, of_event, len(recent.everything.item))


def _as_rows(recent: RecentEvents, values: Float64s) -> SignalRows:
    return SignalRows(recent.everything.indptr, recent.everything.item, values.astype(np.float32))
