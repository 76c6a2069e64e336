"""A log's size and shape, and what about it calls for care."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.log.grouping import count
from aftertaste.log.ids import blocks
from aftertaste.log.log import DAY, NO_TIME, SECOND, Log
from aftertaste.log.names import EVENT_TYPE, plain
from aftertaste.reading.flags import flagged_ids
from aftertaste.reading.read import LogLike, as_log
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Int64s
from aftertaste.runtime.options import RunOptions, running

_LONG_HISTORY = 20
_TIME_BINS = 60
_MOST_RATING_VALUES = 25
_DEGREE_POINTS = 40
_TIE_EVENTS = 2_000_000
_BASKET_SHARE = 0.9
_MOST_EVENT_TYPES = 12

_SUMMARY = {
    **dict.fromkeys(["events", "users", "items", "links"], pl.Int64),
    "rating_mean": pl.Float64,
    **dict.fromkeys(["first_time", "last_time"], pl.String),
    **dict.fromkeys(["sparsity", "repeat_share", "median_history"], pl.Float64),
    **dict.fromkeys(["rare_item_share", "tied_share"], pl.Float64),
}
_DETAILS = {
    **dict.fromkeys(["rating_low", "rating_high"], pl.Float64),
    **dict.fromkeys(["missing_ratings", "missing_times"], pl.Int64),
    **dict.fromkeys(["long_history", "long_histories"], pl.Int64),
    **dict.fromkeys(["whole_days", "baskets"], pl.Boolean),
}


def describe(
    log: LogLike, *, min_rating: float | None = None, paper: bool = False, **run: Unpack[RunOptions]
) -> Result:
    """How a log was read, its size, and what about it calls for care.

    Args:
        log: A `Log`, or anything that `read` takes.
        min_rating: The lowest rating that makes a link.
        paper: Make that rating 3, as the papers do.

    Returns:
        A result whose summary has one row. `sparsity` is links / (users × items). `repeat_share`
        is the share of events that repeat a user-item pair, `rare_item_share` that of items with
        one or two links, and `tied_share` that of a user's consecutive events with the same time.
        Tables: `flagged` (ids that look like bots or placeholders), `degrees`, `ratings`,
        `activity`, `event_types`, `columns` (those that play no part) and `details`.

    Raises:
        InputError: If the log cannot be read, or has no ratings for `min_rating`.

    Example:
        >>> result = at.describe({"user": ["a", "a", "b"], "item": ["x", "x", "y"]})
        >>> result.summary.select("events", "users", "items", "links").row(0)
        (3, 2, 2, 2)
    """
    with running(**run):
        log = as_log(log)
        threshold = log.link_threshold(min_rating, paper)
        links = log.rated_at_least(threshold).links
        user_events = count(log.user, log.n_users)
        rare_items = np.count_nonzero((links.item_degrees == 1) | (links.item_degrees == 2))
        facts = {
            "events": len(log),
            "users": log.n_users,
            "items": log.n_items,
            "links": len(links),
            "sparsity": _share(len(links), log.n_users * log.n_items),
            "repeat_share": _share(len(log) - len(log.links), len(log)),
            "median_history": np.median(user_events[user_events > 0]) if len(log) else None,
            "rare_item_share": _share(int(rare_items), log.n_items),
            "whole_days": log.whole_days,
            "long_history": _LONG_HISTORY,
            "long_histories": np.count_nonzero(user_events >= _LONG_HISTORY),
            **_rating_facts(log),
            **_time_facts(log),
            **_tie_facts(log),
        }
        flagged = flagged_ids(log, user_events, count(log.item, log.n_items))
        tables = {
            "flagged": flagged,
            "degrees": pl.concat(
                [_degrees("user", links.user_degrees), _degrees("item", links.item_degrees)]
            ),
            "ratings": _ratings(log, facts),
            "activity": _activity(log, facts),
            "event_types": _event_types(log),
            "columns": _other_columns(log),
            "details": pl.DataFrame([facts], schema=_DETAILS),
        }
    return Result(
        kind="describe",
        summary=pl.DataFrame([facts], schema=_SUMMARY),
        tables=tables,
        settings={"min_rating": threshold, "paper": paper},
        log=log.outline(),
        notes=tuple(_notes(log, flagged)),
        inputs=log.origin.files,
    )


def _notes(log: Log, flagged: pl.DataFrame) -> Iterator[str]:
    if len(flagged):
        yield f"Ids that look like bots or placeholders: {len(flagged):,} (table `flagged`)."
    if log.time is not None and _tie_stride(log) > 1:
        yield f"The share of tied times is that of one user in {_tie_stride(log):,}."


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _known_ratings(log: Log) -> Iterator[np.ndarray]:
    if log.rating is not None:
        parts = (log.rating[block] for block in blocks(len(log)))
        yield from filter(len, (part[~np.isnan(part)] for part in parts))


def _known_times(log: Log) -> Iterator[Int64s]:
    if log.time is not None:
        parts = (log.time[block] for block in blocks(len(log)))
        yield from filter(len, (part[part != NO_TIME] for part in parts))


def _rating_facts(log: Log) -> dict[str, Any]:
    parts = [(len(part), part.sum(), part.min(), part.max()) for part in _known_ratings(log)]
    if not parts:
        return {}
    sizes, sums, lows, highs = zip(*parts, strict=True)
    return {
        "rating_mean": sum(sums) / sum(sizes),
        "rating_low": min(lows),
        "rating_high": max(highs),
        "missing_ratings": len(log) - sum(sizes),
    }


def _time_facts(log: Log) -> dict[str, Any]:
    parts = [(len(part), part.min(), part.max()) for part in _known_times(log)]
    if not parts:
        return {}
    sizes, lows, highs = zip(*parts, strict=True)
    facts: dict[str, Any] = {"missing_times": len(log) - sum(sizes)}
    if log.order == "time":
        span = int(min(lows)), int(max(highs))
        facts |= {"first_time": _iso(span[0]), "last_time": _iso(span[1]), "span": span}
    return facts


def _iso(time: int) -> str:
    return str(np.datetime64(time, "ns")).rstrip("0").rstrip(".") + "Z"


def _tie_stride(log: Log) -> int:
    return max(1, min(-(-len(log) // _TIE_EVENTS), log.n_users // 1000))


def _tie_facts(log: Log) -> dict[str, Any]:
    """Sessions are baskets if the events of one share their time."""
    if log.time is None:
        return {}
    chosen = (np.arange(log.n_users) % _tie_stride(log) == 0)[log.user] & (log.time != NO_TIME)
    events = pl.DataFrame({"user": log.user[chosen], "time": log.time[chosen]})

    def tied(events: pl.DataFrame) -> float | None:
        return _share(len(events) - events.n_unique(), len(events) - events.drop("time").n_unique())

    within = None
    if log.session_column is not None:
        sessions = log.column(log.session_column).filter(chosen)
        within = tied(events.with_columns(session=sessions).drop_nulls())
    return {"tied_share": tied(events), "baskets": (within or 0) >= _BASKET_SHARE}


def _degrees(side: str, degrees: Int64s) -> pl.DataFrame:
    """How many nodes have at least each of some evenly spread numbers of links."""
    at_least = np.cumsum(np.bincount(degrees, minlength=2)[::-1])[::-1]
    shown = np.unique(np.geomspace(1, len(at_least) - 1, _DEGREE_POINTS).round().astype(np.int64))
    table = pl.DataFrame({"side": side, "degree": shown, "nodes_at_least": at_least[shown]})
    share = pl.col("nodes_at_least") / max(len(degrees), 1)
    return table.with_columns(share_at_least=share).filter(pl.col("nodes_at_least") > 0)


def _ratings(log: Log, facts: dict[str, Any]) -> pl.DataFrame:
    """Events at each rating or, on a fine scale, in bins named by their middles."""
    events: Counter[float] = Counter()
    for part in _known_ratings(log):
        events.update(dict(pl.Series(part).value_counts().head(_MOST_RATING_VALUES + 1).rows()))
    if len(events) > _MOST_RATING_VALUES:
        edges = np.linspace(facts["rating_low"], facts["rating_high"], _MOST_RATING_VALUES + 1)
        counts = np.sum([np.histogram(part, edges)[0] for part in _known_ratings(log)], axis=0)
        events = Counter(dict(zip((edges[1:] + edges[:-1]) / 2, counts, strict=True)))
    schema = {"rating": pl.Float64, "events": pl.Int64}
    return pl.DataFrame(sorted(events.items()), schema=schema, orient="row")


def _activity(log: Log, facts: dict[str, Any]) -> pl.DataFrame:
    """Events in equal spans of time. Long spans are whole days, so that dates fall evenly."""
    first, last = (time // SECOND for time in facts.get("span", (0, 0)))
    day, width = DAY // SECOND, (last - first) // _TIME_BINS + 1
    if log.whole_days or width > day:
        width = -(-width // day) * day
    events = np.zeros((last - first) // width + 1 if "span" in facts else 0, np.int64)
    for part in _known_times(log) if len(events) else ():
        events += np.bincount((part // SECOND - first) // width, minlength=len(events))
    starts = pl.Series((first + width * np.arange(len(events))) * 1000).cast(pl.Datetime("ms"))
    return pl.DataFrame({"start": starts, "seconds": np.full(len(events), width), "events": events})


def _event_types(log: Log) -> pl.DataFrame:
    """What a shop's column of views, baskets and purchases holds."""
    rows: list[tuple[str, str, int]] = []
    for name in log.columns.columns:
        if re.fullmatch(EVENT_TYPE, plain(name)):
            codes, types = log.categories(name)
            if len(types) <= _MOST_EVENT_TYPES:
                counts = count(codes, len(types)).tolist()
                rows += [(name, *pair) for pair in zip(types, counts, strict=True)]
    schema = {"column": pl.String, "type": pl.String, "events": pl.Int64}
    table = pl.DataFrame(rows, schema=schema, orient="row")
    return table.sort("column", "events", descending=[False, True], maintain_order=True)


def _other_columns(log: Log) -> pl.DataFrame:
    rows = [(name, "event") for name in log.columns.columns if name != log.session_column]
    rows += [(name, "item") for name in log.item_attributes.columns]
    return pl.DataFrame(rows, schema={"column": pl.String, "describes": pl.String}, orient="row")
