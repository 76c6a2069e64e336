"""A log's size and shape, and what about it calls for care.

It takes two passes over the parts of the log. The first counts all that needs no bins, and finds
the ranges of ratings and times. The second fills the histograms whose bins follow from those.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from aftertaste.log.grouping import count
from aftertaste.log.histories import Histories, Ties
from aftertaste.log.ids import blocks
from aftertaste.log.links import Links
from aftertaste.log.log import DAY, NO_TIME, SECOND, Log, Order
from aftertaste.log.names import is_event_type
from aftertaste.log.summaries import SparseSums, merge
from aftertaste.reading.flags import flagged_ids, hurried_users
from aftertaste.reading.read import LogLike
from aftertaste.reading.scanning import opened
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s
from aftertaste.runtime.options import RunOptions, running

_LONG_HISTORY = 20  # events
_TIME_BINS = 60
_MOST_RATING_VALUES = 25  # a scale with more is cut into that many bins
_DEGREE_POINTS = 40  # at which the distribution of degrees is given
_BASKET_SHARE = 0.9  # of steps inside sessions that are tied, from which those are baskets
_MOST_EVENT_TYPES = 100  # a column with more holds something else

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
        log: A `Log`, or anything that `read` takes. Parquet need not fit in memory.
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
    with running(**run), opened(log) as source:
        ids, events = source.ids, len(source)
        threshold = ids.link_threshold(min_rating, paper)
        step = partial(_summarise_part, threshold, source.whole_days)
        totals = merge(source.map(step, "Describing the log"))
        user_events, item_degrees = totals["each.user_events"], totals["item_degrees"]
        links = int(item_degrees.sum())
        rare_items = np.count_nonzero((item_degrees == 1) | (item_degrees == 2))
        facts = {
            "events": events,
            "users": ids.n_users,
            "items": ids.n_items,
            "links": links,
            "sparsity": _share(links, ids.n_users * ids.n_items),
            "repeat_share": _share(int(totals["repeats"]), events),
            "median_history": np.median(user_events[user_events > 0]) if events else None,
            "rare_item_share": _share(int(rare_items), ids.n_items),
            "whole_days": source.whole_days,
            "long_history": _LONG_HISTORY,
            "long_histories": np.count_nonzero(user_events >= _LONG_HISTORY),
            **_rating_facts(totals, events),
            **_time_facts(totals, events, ids.order),
            **_tie_facts(totals),
        }
        histograms = _Histograms.of(
            facts, fine_scale=len(totals["keys.ratings"]) > _MOST_RATING_VALUES
        )
        totals |= merge(source.map(histograms.counts, "Counting events over time"))
        flagged = flagged_ids(ids, user_events, totals["item_events"], totals["each.hurried"])
        tables = {
            "flagged": flagged,
            "degrees": pl.concat(
                [_degrees("user", totals["each.user_degrees"]), _degrees("item", item_degrees)]
            ),
            "ratings": histograms.ratings(totals),
            "activity": histograms.activity(totals),
            "event_types": _event_types(totals, ids),
            "columns": _other_columns(ids),
            "details": pl.DataFrame([facts], schema=_DETAILS),
        }
    return Result(
        kind="describe",
        summary=pl.DataFrame([facts], schema=_SUMMARY),
        tables=tables,
        settings={"min_rating": threshold, "paper": paper},
        log=source.outline(),
        notes=tuple(_notes(flagged)),
        inputs=ids.origin.files,
    )


def _summarise_part(threshold: float | None, whole_days: bool, log: Log) -> Arrays:
    """All that can be counted in one pass, in a form that adds over parts with whole users."""
    links = log.rated_at_least(threshold).links
    user_events = count(log.user, log.n_users)
    ratings = [(len(x), x.sum(), x.min(), x.max()) for x in _known_ratings(log)]
    times = [(len(x), x.min(), x.max()) for x in _known_times(log)]
    # One value too many shows that there are too many.
    values = [
        row
        for some in _known_ratings(log)
        for row in pl.Series(some).value_counts().head(_MOST_RATING_VALUES + 1).rows()
    ]
    rating, events = np.array(values).reshape(-1, 2).T
    summary = SparseSums.of(rating, [events]).named("ratings") | {
        "each.user_events": user_events,
        "each.user_degrees": links.user_degrees,
        "each.hurried": hurried_users(log, user_events, whole_days),
        "item_events": count(log.item, log.n_items),
        "item_degrees": links.item_degrees,
        "repeats": np.array(len(log) - len(log.links)),
        "each.ratings": np.array(ratings).reshape(-1, 4),  # count, sum, lowest, highest
        "each.times": np.array(times, np.int64).reshape(-1, 3),  # count, first, last
    }
    for name in _type_columns(log):
        codes, types = log.categories(name)
        shown = slice(_MOST_EVENT_TYPES + 1)
        keys, counts = np.array(types[shown].to_list(), str), count(codes, len(types))[shown]
        summary |= SparseSums.of(keys, [counts]).named(f"types.{name}")
    return summary | _tied_steps(log)


def _notes(flagged: pl.DataFrame) -> Iterator[str]:
    if len(flagged):
        yield f"Ids that look like bots or placeholders: {len(flagged):,} (table `flagged`)."


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _known_ratings(log: Log) -> Iterator[np.ndarray]:
    """A slice at a time, so that the whole column is never copied."""
    if log.rating is not None:
        slices = (log.rating[block] for block in blocks(len(log)))
        yield from filter(len, (some[~np.isnan(some)] for some in slices))


def _known_times(log: Log) -> Iterator[Int64s]:
    if log.time is not None:
        slices = (log.time[block] for block in blocks(len(log)))
        yield from filter(len, (some[some != NO_TIME] for some in slices))


def _rating_facts(totals: Arrays, events: int) -> dict[str, Any]:
    sizes, sums, lows, highs = totals["each.ratings"].T
    if not len(sizes):
        return {}
    return {
        "rating_mean": sum(sums) / sum(sizes),
        "rating_low": min(lows),
        "rating_high": max(highs),
        "missing_ratings": events - int(sum(sizes)),
    }


def _time_facts(totals: Arrays, events: int, order: Order) -> dict[str, Any]:
    sizes, lows, highs = totals["each.times"].T
    if not len(sizes):
        return {}
    facts: dict[str, Any] = {"missing_times": events - int(sum(sizes))}
    if order == "time":
        span = int(min(lows)), int(max(highs))
        facts |= {"first_time": _iso(span[0]), "last_time": _iso(span[1]), "span": span}
    return facts


def _iso(time: int) -> str:
    return str(np.datetime64(time, "ns")).rstrip("0").rstrip(".") + "Z"


def _tied_steps(log: Log) -> Arrays:
    """The tied steps and all steps, in users' histories and in their sessions."""
    if log.time is None:
        return {}
    # Events that share a time lie together by session, unless they are to keep the file's order.
    ties: Ties = "file" if log.session_column is None else "id"
    histories = Histories.of(replace(log, order="counter"), ties=ties)
    events, users = histories.rows, np.count_nonzero(np.diff(histories.starts))
    tied = np.zeros(len(events), bool)
    for block in blocks(len(events) - 1):
        earlier, later = events[:-1][block], events[1:][block]
        tied[1:][block] = (log.time[earlier] == log.time[later]) & (
            log.user[earlier] == log.user[later]
        )
    within = np.zeros(2, np.int64)
    if log.session_column is not None:
        codes, names = log.categories(log.session_column)
        session = codes[events]
        given = (names != "").to_numpy()[session]
        sessions = Links.from_pairs(
            log.user[events[given]], session[given], log.n_users, len(names)
        )
        together = tied & given & (session == np.roll(session, 1))
        within[:] = np.count_nonzero(together), np.count_nonzero(given) - len(sessions)
    steps = np.count_nonzero(tied), len(events) - users
    return {"steps": np.array(steps), "steps_in_sessions": within}


def _tie_facts(totals: Arrays) -> dict[str, Any]:
    """Sessions are baskets if the events of one share their time."""
    if "steps" not in totals:
        return {}
    tied, within = (_share(*totals[name].tolist()) for name in ("steps", "steps_in_sessions"))
    return {"tied_share": tied, "baskets": (within or 0) >= _BASKET_SHARE}


def _degrees(side: str, degrees: Int64s) -> pl.DataFrame:
    """How many nodes have at least each of some evenly spread numbers of links."""
    at_least = np.cumsum(np.bincount(degrees, minlength=2)[::-1])[::-1]
    shown = np.unique(np.geomspace(1, len(at_least) - 1, _DEGREE_POINTS).round().astype(np.int64))
    table = pl.DataFrame({"side": side, "degree": shown, "nodes_at_least": at_least[shown]})
    share = pl.col("nodes_at_least") / max(len(degrees), 1)
    return table.with_columns(share_at_least=share).filter(pl.col("nodes_at_least") > 0)


@dataclass(frozen=True, eq=False)
class _Histograms:
    """Those of ratings and of times, whose bins are known only after the first pass."""

    rating_edges: Float64s | None  # None if there are few enough values to list
    starts: Int64s  # of equal spans of time, in seconds
    width: int  # of each span, in seconds

    @classmethod
    def of(cls, facts: dict[str, Any], fine_scale: bool) -> "_Histograms":
        """Long spans are whole days, so that dates fall evenly."""
        first, last = (time // SECOND for time in facts.get("span", (0, 0)))
        day, width = DAY // SECOND, (last - first) // _TIME_BINS + 1
        if facts["whole_days"] or width > day:
            width = -(-width // day) * day
        spans = (last - first) // width + 1 if "span" in facts else 0
        edges = None
        if fine_scale:
            edges = np.linspace(facts["rating_low"], facts["rating_high"], _MOST_RATING_VALUES + 1)
        return cls(edges, first + width * np.arange(spans, dtype=np.int64), width)

    def counts(self, log: Log) -> Arrays:
        """A part's events in each span of time, and in each bin of ratings."""
        events = np.zeros(len(self.starts), np.int64)
        rated = np.zeros(_MOST_RATING_VALUES, np.int64)
        for some in _known_times(log) if len(events) else ():
            spans = (some // SECOND - self.starts[0]) // self.width
            events += np.bincount(spans, minlength=len(events))
        if self.rating_edges is not None:
            rated += sum(np.histogram(some, self.rating_edges)[0] for some in _known_ratings(log))
        return {"activity": events, "binned_ratings": rated}

    def ratings(self, totals: Arrays) -> pl.DataFrame:
        """Events at each rating or, on a fine scale, in bins named by their middles."""
        rating, events = totals["keys.ratings"], totals["sums.ratings"][0]
        if (edges := self.rating_edges) is not None:
            rating, events = (edges[1:] + edges[:-1]) / 2, totals["binned_ratings"]
        return pl.DataFrame({"rating": rating, "events": events.astype(np.int64)})

    def activity(self, totals: Arrays) -> pl.DataFrame:
        starts = pl.Series(self.starts * 1000).cast(pl.Datetime("ms"))
        seconds = np.full(len(starts), self.width, np.int64)
        return pl.DataFrame({"start": starts, "seconds": seconds, "events": totals["activity"]})


def _type_columns(log: Log) -> list[str]:
    return [name for name in log.columns.columns if is_event_type(name)]


def _event_types(totals: Arrays, log: Log) -> pl.DataFrame:
    """What a shop's column of views, baskets and purchases holds."""
    rows: list[tuple[str, str, int]] = []
    for name in _type_columns(log):
        types = SparseSums.found_in(totals, f"types.{name}")
        if len(types.keys) <= _MOST_EVENT_TYPES:
            counts = types.sums[0].astype(np.int64).tolist()
            rows += [(name, *pair) for pair in zip(types.keys.tolist(), counts, strict=True)]
    schema = {"column": pl.String, "type": pl.String, "events": pl.Int64}
    table = pl.DataFrame(rows, schema=schema, orient="row")
    return table.sort("column", "events", descending=[False, True], maintain_order=True)


def _other_columns(log: Log) -> pl.DataFrame:
    rows = [(name, "event") for name in log.columns.columns if name != log.session_column]
    rows += [(name, "item") for name in log.item_attributes.columns]
    return pl.DataFrame(rows, schema={"column": pl.String, "describes": pl.String}, orient="row")
