"""What `--by` means: a rule that puts each event in a segment, with the small segments pooled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aftertaste.inference.lengths import unequal
from aftertaste.log.grouping import count
from aftertaste.log.links import Links
from aftertaste.log.log import NO_TIME, Log
from aftertaste.results.wording import counted
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.errors import InputError, Unsupported

# What a segment keeps whole: all events of a user, all those of an item, or neither.
Level = Literal["user", "item", "event"]

WHOLE = "all"  # the segment of the rows that are about the whole log
NONE = -1  # the code of what is in no segment
FEWEST_USERS = 10  # a smaller segment could not be tested, and its label could name one person

_MOST_LABELS, _MOST_PERIODS = 30, 120  # more segments than this are pooled
_QUARTILES = (0.25, 0.5, 0.75)
# Each period's length in Polars, and the form of its label.
_PERIODS = {
    "week": ("1w", "%G-W%V"),
    "month": ("1mo", "%Y-%m"),
    "quarter": ("1q", "%Y-Q%q"),
    "year": ("1y", "%Y"),
}


@dataclass(frozen=True, eq=False)
class Segments:
    """A rule that is found on one log, and applies to any part or null of it.

    This class itself has one segment, which holds every user.
    """

    by: str = ""
    labels: Sequence[str] = (WHOLE,)
    level: Level = "user"
    notes: tuple[str, ...] = ()  # on what was pooled
    starts: Int64s | None = None  # the time at which each period starts
    turnover: pl.DataFrame | None = None  # of items and users, from period to period
    unequal_lengths: bool = False  # whether segments of users differ in their numbers of events

    @staticmethod
    def of(log: Log, by: "str | Segments") -> "Segments":
        """The segments of a column or attribute, of `activity`, or of a period such as `month`."""
        if isinstance(by, Segments):
            return by
        check_by(log, by)
        found = _by_name(log, by)
        if found.level != "user":
            return found
        lengths = count(log.user, log.n_users)
        groups = user_groups(found.of_users(log), lengths > 0)
        return replace(found, unequal_lengths=unequal(lengths, groups))

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, log: Log) -> Int32s:
        """Each event's segment, or `NONE`."""
        return np.zeros(len(log), np.int32)

    def of_users(self, log: Log) -> Int32s:
        """Each user's segment, where segments keep users whole; `NONE` without events."""
        return _codes_of_nodes(log.user, log.n_users, self.codes(log))

    def of_items(self, log: Log) -> Int32s:
        """The same for items."""
        return _codes_of_nodes(log.item, log.n_items, self.codes(log))

    def pinned(self, log: Log) -> tuple[Log, "Segments"]:
        """The log with each event's segment in a column, and the rule that reads that column.

        A user's `activity` then stays the same when their history is cut.
        """
        name = "_" * max(map(len, log.columns.columns), default=0) + "segment"
        codes = pl.Series(name, self.codes(log)).replace(NONE, None)
        rule = _Ranges(name, self.labels, self.level, edges=np.arange(1, len(self)))
        return replace(log, columns=log.columns.with_columns(codes)), rule


By: TypeAlias = str | Segments | None


def check_by(log: Log, by: By) -> None:
    """Refuse what cannot give segments. The log need not hold any event."""
    if by is None or isinstance(by, Segments):
        return
    named = [*log.columns.columns, *log.item_attributes.columns]
    if not isinstance(by, str) or by not in ("activity", *_PERIODS, *named):
        choices = ", ".join(dict.fromkeys(["activity", *_PERIODS, *map(repr, named)]))
        raise InputError(
            f"--by must be one of {choices}; got {by!r}. Attributes of items come from "
            "--attributes, and those of users from --user-attributes."
        )
    if by in named and log.column(by).dtype.is_nested():
        raise InputError(f"--by needs one value an event, and {by!r} holds lists or records.")
    if by in _PERIODS and by not in named and (log.time is None or log.order != "time"):
        raise Unsupported(f"--by {by} needs real times. Name their column with --time.")


def user_groups(segment: Int32s, usable: Bools) -> list[Int64s]:
    """The usable users of each segment that has enough of them. Both have one entry a user."""
    users = np.flatnonzero((segment != NONE) & usable)
    users = users[np.argsort(segment[users], kind="stable")]
    groups = np.split(users, np.flatnonzero(np.diff(segment[users])) + 1)
    return [each for each in groups if len(each) >= FEWEST_USERS]


def by_setting(segments: Segments | None) -> dict[str, str]:
    """What a result's settings record."""
    return {"by": segments.by} if segments and segments.by else {}


@dataclass(frozen=True, eq=False)
class _Labels(Segments):
    """The values of a column or attribute."""

    known: dict[str, int] = field(default_factory=dict)  # each value's segment, unless pooled
    pooled: int = NONE  # the segment of the pooled values

    def codes(self, log: Log) -> Int32s:
        codes, texts = log.categories(self.by)
        numbers = [self.known.get(text, self.pooled) for text in texts]
        return np.array(numbers, np.int32)[codes]

    def of_items(self, log: Log) -> Int32s:
        return super().of_items(_one_event_an_item(log, self.by))


@dataclass(frozen=True, eq=False)
class _Ranges(Segments):
    """Ranges of a number: a time, a user's count of events, or a column."""

    source: Literal["time", "activity", "column"] = "column"
    edges: NDArray[Any] = field(default_factory=lambda: np.empty(0))  # each opens a range

    def codes(self, log: Log) -> Int32s:
        if self.source == "time" and log.time is not None:
            values, missing = log.time, log.time == NO_TIME
        elif self.source == "activity":
            values, missing = count(log.user, log.n_users)[log.user], np.zeros(len(log), bool)
        else:
            values = _numbers(log, self.by)
            missing = np.isnan(values)
        codes = np.searchsorted(self.edges, values, side="right").astype(np.int32)
        codes[missing] = NONE
        return codes

    def of_items(self, log: Log) -> Int32s:
        return super().of_items(_one_event_an_item(log, self.by))


def _by_name(log: Log, by: str) -> Segments:
    if by in log.columns or by in log.item_attributes:
        found = _by_column(log, by)
        # A film's `year` is an attribute, but an event's `week` only repeats its time.
        if by not in _PERIODS or found.level != "event" or log.order != "time":
            return found
    return _by_activity(log) if by == "activity" else _by_period(log, by)


def _by_column(log: Log, name: str) -> Segments:
    column = log.column(name)
    codes, texts = log.categories(name)
    level = _level(log, codes) if name in log.columns else "item"
    if column.dtype.is_float() and len(texts) > _MOST_LABELS and (column % 1 > 0).any():
        return _by_quartile(log, name, level)
    users = _members(codes, len(texts), log.user, log.n_users).user_degrees
    largest = np.argsort(-users, kind="stable")[:_MOST_LABELS]
    kept = texts.gather(largest[users[largest] >= FEWEST_USERS]).to_list()
    kept.sort(key=lambda text: re.sub(r"\d+", lambda digits: digits[0].zfill(20), text))  # 9, 10
    labels = [{"": "(none)", WHOLE: f"{WHOLE} (a label)"}.get(text, text) for text in kept]
    found = _Labels(name, labels, level, known={text: code for code, text in enumerate(kept)})
    if not (small := int(np.count_nonzero(users)) - len(kept)):
        return found
    labels = [*labels, f"other ({small:,} pooled)"]
    note = (
        f"“{labels[-1]}” pools {counted(small, 'value')} of “{name}”. A value stands alone if it "
        f"has {FEWEST_USERS} users or more, and is among the {_MOST_LABELS} with most."
    )
    return replace(found, labels=labels, notes=(note,), pooled=len(kept))


def _by_quartile(log: Log, name: str, level: Level) -> Segments:
    values = _numbers(log, name)
    edges = np.unique(np.quantile(values[np.isfinite(values)], _QUARTILES))
    bounds = [f"{edge:,.4g}" for edge in edges]
    labels = [f"under {bound}" for bound in bounds[:1]]
    labels += [f"{low} to {high}" for low, high in pairwise(bounds)]
    note = f"The numbers of “{name}” were cut at their quartiles over the events."
    return _Ranges(name, [*labels, f"{bounds[-1]} or more"], level, (note,), edges=edges)


def _by_activity(log: Log) -> Segments:
    """Quartiles of users. Those with equally many events stay together."""
    events = count(log.user, log.n_users)
    events = events[events > 0]
    tops = np.unique(np.quantile(events, _QUARTILES, method="lower"))
    edges = tops[tops < events.max()] + 1
    ranges = zip([events.min(), *edges], [*(edges - 1), None], strict=True)
    labels = [
        f"{low:,}+ events" if high is None
        else counted(low, "event") if low == high else f"{low:,}–{high:,} events"
        for low, high in ranges
    ]  # fmt: skip
    return _Ranges("activity", labels, source="activity", edges=edges)


def _by_period(log: Log, period: str) -> Segments:
    length, form = _PERIODS[period]
    times = pl.Series(log.time).replace(NO_TIME, None).cast(pl.Datetime("ns"))
    calendar = times.dt.truncate(length).drop_nulls().unique().sort()
    names, starts = calendar.dt.strftime(form).to_list(), calendar.cast(pl.Int64).to_numpy()
    unpooled = _Ranges(period, names, "event", source="time", edges=starts[1:])
    firsts = _opening_periods(_members(unpooled.codes(log), len(unpooled), log.user, log.n_users))
    lasts = [first - 1 for first in (*firsts[1:], len(names))]
    labels = [
        names[first] if first == last else f"{names[first]} to {names[last]}"
        for first, last in zip(firsts, lasts, strict=True)
    ]
    note = (
        f"Neighbouring {period}s were pooled, so that each segment has {FEWEST_USERS} users or "
        f"more and there are at most {_MOST_PERIODS}."
    )
    notes = (note,) if len(labels) < len(names) else ()
    found = replace(
        unpooled, labels=labels, notes=notes, starts=starts[firsts], edges=starts[firsts[1:]]
    )
    return replace(found, turnover=_turnover(log, found))


def _opening_periods(members: Links) -> list[int]:
    """The periods that open a segment: each is closed once it has enough periods and users.

    `members` is from `_members`, so its `n_users` counts periods and its `items` are users.
    """
    fewest_periods = -(-members.n_users // _MOST_PERIODS)
    bounds = [0]
    for end in range(1, members.n_users + 1):
        users = members.items[members.starts[bounds[-1]] : members.starts[end]]
        if end - bounds[-1] >= fewest_periods and len(np.unique(users)) >= FEWEST_USERS:
            bounds.append(end)
    return bounds[:-1] or [0]  # what is left at the end joins the last


def _turnover(log: Log, periods: Segments) -> pl.DataFrame:
    """Each period's events, users and items, with two shares for users and two for items.

    `new` is the share of its events whose user, or item, is in no earlier period. `returning` is
    the share of the previous period's that are in this one too. Both are null in the first.
    """
    codes = periods.codes(log)
    events = np.bincount(codes[codes != NONE], minlength=len(periods))
    table: dict[str, Any] = {"segment": periods.labels, "start": periods.starts, "events": events}
    for side, nodes, total in (("user", log.user, log.n_users), ("item", log.item, log.n_items)):
        members = _members(codes, len(periods), nodes, total)
        first = np.full(total, len(periods), np.int32)
        np.minimum.at(first, members.items, members.users())
        new = np.bincount(codes[codes == first[nodes]], minlength=len(periods))
        matrix = members.matrix().astype(np.int64)
        stayed = matrix[1:].multiply(matrix[:-1]).sum(axis=1)
        table[f"{side}s"] = members.user_degrees
        table[f"new_{side}_share"] = np.append(np.nan, (new / events)[1:])
        table[f"returning_{side}_share"] = np.append(np.nan, stayed / members.user_degrees[:-1])
    return pl.DataFrame(table).cast({"start": pl.Datetime("ns", "UTC")}).fill_nan(None)


def _members(codes: Int32s, segments: int, nodes: Int32s, total: int) -> Links:
    """A row a segment, holding its distinct users or items."""
    inside = codes != NONE
    return Links.from_pairs(codes[inside], nodes[inside], segments, total)


def _level(log: Log, codes: Int32s) -> Level:
    if np.array_equal(_codes_of_nodes(log.user, log.n_users, codes)[log.user], codes):
        return "user"
    by_item = np.array_equal(_codes_of_nodes(log.item, log.n_items, codes)[log.item], codes)
    return "item" if by_item else "event"


def _codes_of_nodes(node: Int32s, n_nodes: int, codes: Int32s) -> Int32s:
    """For each user or item, the code of one of its events; `node` is each event's."""
    found = np.full(n_nodes, NONE, np.int32)
    found[node] = codes
    return found


def _numbers(log: Log, name: str) -> NDArray[Any]:
    values = log.column(name).cast(pl.Float64).to_numpy()
    return values if name in log.columns else values[log.item]


def _one_event_an_item(log: Log, name: str) -> Log:
    """An attribute also gives a segment to the items that have no event."""
    if name in log.columns or name not in log.item_attributes:
        return log
    items = np.arange(log.n_items, dtype=np.int32)
    return replace(log, user=np.zeros_like(items), item=items)
