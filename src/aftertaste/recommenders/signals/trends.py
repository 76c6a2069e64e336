"""Trends: what other users chose just before the request, and at its hour and weekday."""

import numpy as np

from aftertaste.log.grouping import count, group
from aftertaste.log.log import DAY, HOUR
from aftertaste.recommenders.signals.shared.events import Context
from aftertaste.recommenders.signals.shared.family import Features, Training
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    starts_of,
)
from aftertaste.runtime.jit import kernel

_HALF_LIVES = np.array([1 / 4, 1 / 24, 1 / 144, 1 / 864])  # of the time that the log spans
_CYCLES = {"hour": (HOUR, 24), "weekday": (DAY, 7)}
_PRIOR_EVENTS = 20  # spread like everybody's, added to an item's own over a cycle


def fit(training: Training) -> Arrays:
    """Events before the first request are folded into one count for each item."""
    frozen, events, since = training.events, training.timeline, training.since
    if frozen.time is None or events.time is None:
        return {}
    span = max(np.ptp(np.quantile(frozen.time.astype(np.float64), [0.05, 0.95])), HOUR)
    rates = np.log(2) / (span * _HALF_LIVES)
    past = events.time < since
    ages = since - 1.0 - events.time[past]
    folded = np.stack(
        [np.bincount(events.item[past], np.exp(-rate * ages), events.n_items) for rate in rates], 1
    )
    later = np.flatnonzero(~past)[np.argsort(events.time[~past], kind="stable")]
    times = np.append(np.full(events.n_items, since - 1), events.time[later])
    items = np.append(np.arange(events.n_items, dtype=np.int32), events.item[later])
    indptr, by_item = group(items, events.n_items)
    counts = np.vstack([folded, np.ones((len(later), len(rates)))], dtype=np.float32)[by_item]
    _run_on(indptr, times[by_item], rates, counts)
    searched = training.effort.shortlist
    leaders = np.argsort(-folded[:, 1:3], axis=0, kind="stable")[:searched]
    lags = np.arange(searched) + np.geomspace(1, len(later) / 4 + 1, searched).astype(np.int64)
    return {
        "rates": rates,
        "end": np.array([events.time.max() + 1]),
        "indptr": indptr,
        "times": times[by_item],
        "counts": counts,
        "leaders": np.unique(leaders).astype(np.int32),
        "lags": lags,
        "stream times": events.time[later],
        "stream items": events.item[later],
        **training.once(_cycles),
    }


def rows(fitted: Arrays, context: Context) -> dict[str, Rows]:
    """Searches the leaders, and a sample of the events since, which thins out into the past."""
    assert context.now is not None
    items = np.tile(fitted["leaders"], (len(context), 1))
    if len(fitted["stream items"]):
        places = np.searchsorted(fitted["stream times"], context.now)[:, None] - fitted["lags"]
        sample = np.where(places >= 0, fitted["stream items"][places.clip(0)], items[:, :1])
        items = np.sort(np.hstack([items, sample]))
    distinct = np.diff(items, prepend=-1) > 0
    indptr, items = starts_of(distinct.sum(axis=1)), items[distinct]
    counts = _counts(fitted, context, indptr, items)
    return {f"recent {life}": Rows(indptr, items, counts[:, life].copy()) for life in (1, 2, 3)}


def features(fitted: Arrays, context: Context, candidates: Int32s) -> Features:
    assert context.now is not None
    indptr = np.arange(len(candidates) + 1) * candidates.shape[1]
    counts = _counts(fitted, context, indptr, candidates.reshape(-1))
    lifts = {
        name: fitted[name][(context.now // unit % length)[:, None], candidates]
        for name, (unit, length) in _CYCLES.items()
    }
    return Features(
        {"counts": counts.reshape(*candidates.shape, len(_HALF_LIVES)).transpose(0, 2, 1)}, lifts
    )


def sources(fitted: Arrays, context: Context, candidates: Int32s) -> None:
    return None


def _cycles(training: Training) -> Arrays:
    """The logarithm of how much more often an item is chosen at each hour, and on each weekday."""
    events, times = training.events, training.events.time
    assert times is not None
    found, totals = {}, count(events.item, events.n_items)
    for name, (unit, length) in _CYCLES.items():
        cells = times // unit % length * events.n_items + events.item
        counts = np.bincount(cells, minlength=length * events.n_items).reshape(length, -1)
        shares = (counts.sum(axis=1, keepdims=True) + 1) / (len(events) + length)
        found[name] = np.empty(counts.shape, np.float16)
        for lifts, row, share in zip(found[name], counts, shares, strict=True):
            lifts[:] = np.log((row / share + _PRIOR_EVENTS) / (totals + _PRIOR_EVENTS))
    return found


def _counts(fitted: Arrays, context: Context, indptr: Int64s, items: Int32s) -> Float32s:
    assert context.now is not None
    found = np.zeros((len(items), len(fitted["rates"])), np.float32)
    _count_before(
        fitted["indptr"], fitted["times"], fitted["counts"], fitted["rates"],
        np.minimum(context.now, fitted["end"]), context.indptr, context.item,
        context.now[:0] if context.time is None else context.time, indptr, items,
        np.zeros((context.n_items, found.shape[1])), found,
    )  # fmt: skip
    return found


@kernel
def _run_on(indptr: Int64s, times: Int64s, rates: Float64s, counts: Out[Grid[Float32s]]) -> None:
    """To each of an item's entries, add what is left of the one before."""
    for item in range(len(indptr) - 1):
        for life in range(len(rates)):
            total = np.float64(counts[indptr[item], life])
            for entry in range(indptr[item] + 1, indptr[item + 1]):
                total = total * np.exp(rates[life] * (times[entry - 1] - times[entry])) + 1
                counts[entry, life] = total


@kernel
def _count_before(
    item_indptr: Int64s,
    times: Int64s,
    counts: Grid[Float32s],
    rates: Float64s,
    now: Int64s,
    history_indptr: Int64s,
    history: Int32s,
    history_times: Int64s,
    indptr: Int64s,
    items: Int32s,
    own: Out[Grid[Float64s]],
    found: Out[Grid[Float32s]],
) -> None:
    """The decayed counts of each request's `items`, over events strictly before its `now`.

    The history's own events, which are summed in `own`, are taken out: they are repeats.
    """
    for request in range(len(now)):
        first, last = history_indptr[request], history_indptr[request + 1]
        for step in range(first, last if len(history_times) else first):
            age = now[request] - history_times[step]
            if age > 0:
                for life in range(len(rates)):
                    own[history[step], life] += np.exp(-min(rates[life] * age, 50.0))
        for place in range(indptr[request], indptr[request + 1]):
            item = items[place]
            entry, size = item_indptr[item], item_indptr[item + 1] - item_indptr[item]
            while size > 1:
                entry += (size >> 1) * (times[entry + (size >> 1)] < now[request])
                size -= size >> 1
            age = max(now[request] - times[entry], 0)
            for life in range(len(rates)):
                total = counts[entry, life] * np.exp(np.float32(-min(rates[life] * age, 50.0)))
                others = total - own[item, life]
                found[place, life] = others if others > 1e-4 * total + 1e-9 else 0.0
        for step in range(first, last):
            own[history[step]] = 0
