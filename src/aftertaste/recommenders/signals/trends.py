"""Trends: what other users chose just before the request, and at its hour and weekday.

With t the time of the model's last update before a request, and h each of four half-lives:

    count(item) = Σ 2^(-(t - tₑ) / h), over other users' events e with the item, where tₑ < t

An item's counts are stored as *entries*, each a time and the four counts at that time. The first
folds all events before the earliest request, and each later event adds one. A request decays the
item's last entry before t. The fitted arrays are:

    rates                        ln 2 / h
    indptr, times, counts        each item's entries, as compressed rows
    end, grain                   the time at which decay stops, and the unit of the folded times
    prior count                  what is added to a count before its logarithm is taken
    leaders                      the items with the highest folded counts
    stream times, stream items   the later events, in order
    lags                         how many events back from a request that stream is sampled
    hour, weekday                slots × items: the logarithm of each item's lift
    sure hour, sure weekday      those of the lifts that are beyond chance, as `Lifts`
"""

import numpy as np

from aftertaste.log.clock import CYCLES, GRAIN, coarse, time_span
from aftertaste.log.grouping import count, group
from aftertaste.log.histories import Histories
from aftertaste.log.log import DAY, HOUR
from aftertaste.recommenders.checks import check_array, check_starts, require
from aftertaste.recommenders.operators.lifts import Lifts
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals.family import Features, Totals, Training, prefixed, unprefixed
from aftertaste.recommenders.signals.recent_events import RecentEvents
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
_PRIOR_COUNT = np.array([0.1], np.float32)
_PRIOR_EVENTS = 20  # spread evenly over a cycle, and added to both sides of a lift


def fit(training: Training) -> Arrays:
    if training.histories.time is None:
        return {}
    rates = np.log(2) / (_duration(training.histories.time) * _HALF_LIVES)
    return _entries(training, rates) | _cycles(training) | {"prior count": _PRIOR_COUNT}


def update(fitted: Arrays, training: Training) -> Arrays:
    """The half-lives stay, since the weights were learnt for them, and so do the lifts."""
    added = training.histories.n_items - fitted["hour"].shape[1]
    lifts = {name: np.pad(fitted[name], [(0, 0), (0, added)]) for name in CYCLES}
    return fitted | _entries(training, fitted["rates"]) | lifts


def tally(fitted: Arrays, training: Training, rarity: Float32s) -> Arrays:
    """A model with a stream of single events keeps the sample's."""
    if len(fitted["stream items"]) or (times := training.histories.time) is None:
        return {}
    dated, end = coarse(times, fitted["grain"].item()), fitted["times"][0] + 1
    return {"counts": _folded(training.histories, dated, end, fitted["rates"])}


def totalled(fitted: Arrays, totals: Totals) -> Arrays:
    if (counts := totals.sums.get("counts")) is None:
        return {}
    return {
        "counts": counts.astype(np.float32),
        "leaders": _leaders(counts, totals.budget.trending),
    }


def _folded(events: Histories, dated: Int64s, end: int, rates: Float64s) -> Float64s:
    """Items × half-lives: the counts just before `end`."""
    ages, chosen = end - 1.0 - dated[dated < end], events.item[dated < end]
    return np.stack([np.bincount(chosen, np.exp(-x * ages), events.n_items) for x in rates], axis=1)


def _leaders(folded: Float64s, most: int) -> Int32s:
    return np.unique(np.argsort(-folded[:, 1:3], axis=0, kind="stable")[:most]).astype(np.int32)


def _entries(training: Training, rates: Float64s) -> Arrays:
    """Without later events, as in a model that can be saved anonymously, times are first rounded
    down to the `GRAIN`: a rare item's counts would give its events' times away.
    """
    timeline, since = training.timeline, training.since
    assert timeline.time is not None
    last = time_span(timeline.time)[1]
    grain = GRAIN if since > last else 1
    end = coarse(last, grain) + 1
    since = min(since, end)
    dated = coarse(timeline.time, grain)
    past = dated < since
    folded = _folded(timeline, dated, since, rates)

    later = np.flatnonzero(~past & (dated < end))
    later = later[np.argsort(timeline.time[later], kind="stable")]
    times = np.append(np.full(timeline.n_items, since - 1), timeline.time[later])
    items = np.append(np.arange(timeline.n_items, dtype=np.int32), timeline.item[later])
    indptr, by_item = group(items, timeline.n_items)
    counts = np.vstack([folded, np.ones((len(later), len(rates)))], dtype=np.float32)[by_item]
    _accumulate(indptr, times[by_item], rates, counts)

    searched = training.budget.trending
    lags = np.arange(searched) + np.geomspace(1, len(later) / 4 + 1, searched).astype(np.int64)
    return {
        "rates": rates,
        "end": np.array([end]),
        "grain": np.array([grain]),
        "indptr": indptr,
        "times": times[by_item],
        "counts": counts,
        "leaders": _leaders(folded, searched),
        "lags": lags,
        "stream times": timeline.time[later],
        "stream items": timeline.item[later],
    }


def rows(fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
    """Log counts for the leaders, and for a sample of the stream that thins out into the past."""
    assert recent.counted_until is not None and recent.now is not None
    items = np.tile(fitted["leaders"], (len(recent), 1))
    if len(fitted["stream items"]):
        places = np.searchsorted(fitted["stream times"], recent.counted_until)
        places = places[:, None] - fitted["lags"]
        sample = np.where(places >= 0, fitted["stream items"][places.clip(0)], items[:, :1])
        items = np.sort(np.hstack([items, sample]))
    distinct = np.diff(items, prepend=-1) > 0
    indptr, items = starts_of(distinct.sum(axis=1)), items[distinct]
    counts = _counts(fitted, recent, indptr, items)
    if logs := "prior count" in fitted:  # the first format has none
        counts = np.log1p(counts / fitted["prior count"])
    found = {
        f"recent {life}": SignalRows(indptr, items, counts[:, life].copy(), log_odds=logs)
        for life in (1, 2, 3)
    }
    for name, (unit, length) in CYCLES.items():
        if lifts := unprefixed(f"sure {name}", fitted):
            found[name] = Lifts.from_arrays(lifts).rows(recent.now // unit % length)
    return found


def features(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
    assert recent.now is not None
    indptr = np.arange(len(candidates) + 1) * candidates.shape[1]
    counts = _counts(fitted, recent, indptr, candidates.reshape(-1))
    lifts = {
        name: fitted[name][(recent.now // unit % length)[:, None], candidates]
        for name, (unit, length) in CYCLES.items()
    }
    by_half_life = counts.reshape(*candidates.shape, len(_HALF_LIVES)).transpose(0, 2, 1)
    return Features({"counts": by_half_life}, lifts)


def sources(fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> None:
    return None


def check(fitted: Arrays, n_items: int) -> None:
    lives, entries = len(_HALF_LIVES), n_items + len(fitted["stream items"])
    check_array(fitted["rates"], np.float64, lives, least=0)
    check_array(fitted.get("prior count", _PRIOR_COUNT), np.float32, 1, least=1e-6)
    check_array(fitted["end"], np.int64, 1)
    check_array(fitted["grain"], np.int64, 1, least=1)
    check_starts(fitted["indptr"], n_items, entries)
    require(np.diff(fitted["indptr"]).all(), "a folded count for every item")
    check_array(fitted["times"], np.int64, entries, below=fitted["end"].item())
    check_array(fitted["counts"], np.float32, entries, lives, least=0)
    check_array(fitted["lags"], np.int64, None, least=1)
    check_array(fitted["stream times"], np.int64, len(fitted["stream items"]))
    for name in ("leaders", "stream items"):
        check_array(fitted[name], np.int32, None, least=0, below=n_items)
    for name, (_, length) in CYCLES.items():
        check_array(fitted[name], np.float16, length, n_items)
        if lifts := unprefixed(f"sure {name}", fitted):
            Lifts.from_arrays(lifts).check(length, n_items)


def without_exact_times(fitted: Arrays) -> Arrays:
    """What an anonymous file may hold. There must be no stream.

    The first format folded exact times, which cannot be rounded afterwards. So each of its counts
    is rounded down to what one event would leave after whole days, which blurs far more.
    """
    if fitted["grain"] >= GRAIN:
        return fitted
    last, rates = fitted["end"].item() - 1, fitted["rates"]
    counts, clock = fitted["counts"].astype(np.float64), coarse(last)
    with np.errstate(divide="ignore"):  # a count of zero is infinitely old
        ages = -np.log(counts) / rates - (last - clock)
    rounded = np.exp(-rates * (np.floor(ages / DAY) + 1) * DAY)
    return fitted | {
        "end": np.array([clock + 1]),
        "grain": np.array([GRAIN]),
        "times": np.full_like(fitted["times"], clock),
        "counts": rounded.astype(np.float32),
    }


def _duration(times: Int64s) -> float:
    """The time that the middle nine tenths of the events take, strays aside; at least an hour."""
    first, last = time_span(times)
    within = coarse(times[(times >= first) & (times <= last)])
    return float(max(np.ptp(np.quantile(within.astype(np.float64), [0.05, 0.95])), HOUR))


def _cycles(training: Training) -> Arrays:
    """The logarithm of how much more often an item is chosen at each hour, and on each weekday."""
    histories, times = training.histories, training.histories.time
    assert times is not None
    found: Arrays = {}
    totals = count(histories.item, histories.n_items)
    for name, (unit, length) in CYCLES.items():
        slot = times // unit % length
        sure = Lifts.counted(slot, histories.item, length, histories.n_items)
        found |= prefixed(f"sure {name}", sure.arrays())
        cells = slot * histories.n_items + histories.item
        counts = np.bincount(cells, minlength=length * histories.n_items).reshape(length, -1)
        shares = (counts.sum(axis=1, keepdims=True) + 1) / (len(histories) + length)
        found[name], prior = np.empty(counts.shape, np.float16), _PRIOR_EVENTS / length
        for lifts, row, share in zip(found[name], counts, shares, strict=True):
            lifts[:] = np.log((row + prior) / (totals * share + prior))
    return found


def _counts(fitted: Arrays, recent: RecentEvents, indptr: Int64s, items: Int32s) -> Float32s:
    """Items × half-lives. `indptr` cuts `items` into a row for each request."""
    until = recent.counted_until
    assert until is not None
    found = np.zeros((len(items), len(fitted["rates"])), np.float32)
    _count_before(
        fitted["indptr"], fitted["times"], fitted["counts"], fitted["rates"],
        fitted["grain"].item(), np.minimum(until, fitted["end"]), recent.indptr,
        recent.item, until[:0] if recent.time is None else recent.time, indptr, items,
        np.zeros((recent.n_items, found.shape[1])), found,
    )  # fmt: skip
    return found


@kernel
def _accumulate(
    indptr: Int64s, times: Int64s, rates: Float64s, counts: Out[Grid[Float32s]]
) -> None:
    """To each of an item's entries, add what is left of the one before.

    The arguments are the fitted arrays. Before this, only each item's first `counts` are right.
    """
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
    grain: int,
    now: Int64s,
    history_indptr: Int64s,
    history: Int32s,
    history_times: Int64s,
    indptr: Int64s,
    items: Int32s,
    own: Out[Grid[Float64s]],
    found: Out[Grid[Float32s]],
) -> None:
    """The decayed counts of each request's items, over other users' events before its time.

    Args:
        item_indptr, times, counts, rates, grain: The fitted arrays.
        now: Each request's time.
        history_indptr, history, history_times: Each request's own events, which are taken out, as
            they are repeats. Their times are rounded to the `grain`, as they were for the counts,
            and are empty if the histories have none.
        indptr, items: The items to count for each request, as compressed rows.
        own: Zeros, catalogue × half-lives, in which own events are summed. They are left as zeros.
        found: The result, `items` × half-lives.
    """
    for request in range(len(now)):
        first, last = history_indptr[request], history_indptr[request + 1]
        for step in range(first, last if len(history_times) else first):
            if history_times[step] < now[request]:
                age = now[request] - history_times[step] // grain * grain
                for life in range(len(rates)):
                    own[history[step], life] += np.exp(-min(rates[life] * age, 50.0))
        for place in range(indptr[request], indptr[request + 1]):
            item = items[place]
            entry, size = item_indptr[item], item_indptr[item + 1] - item_indptr[item]
            while size > 1:  # a binary search without a branch
                entry += (size >> 1) * (times[entry + (size >> 1)] < now[request])
                size -= size >> 1
            age = max(now[request] - times[entry], 0)
            for life in range(len(rates)):
                total = counts[entry, life] * np.exp(np.float32(-min(rates[life] * age, 50.0)))
                others = total - own[item, life]
                found[place, life] = others if others > 1e-4 * total + 1e-9 else 0.0
        for step in range(first, last):
            own[history[step]] = 0
