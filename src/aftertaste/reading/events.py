"""From a source to its events: what a log read whole and one read in parts have in common.

The rows are assembled by the plan, and *sentinels*, the ratings and times that stand for "not
known", become missing. Columns that the plan does not hold are read on first use. That is refused
if the events have changed, or any file's *stamp*: its size and time of change.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns, Unread
from aftertaste.log.log import NO_TIME, Log
from aftertaste.reading.assembly import NO_TIME_TO_COMPARE, assemble
from aftertaste.reading.columns.sentinels import placeholder_times, unrated_values
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.plan import ReadingPlan
from aftertaste.reading.recipes import recipe_of
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.opening import Located, explained
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.arrays import Bools, Int64s
from aftertaste.runtime.errors import InputError

_UNRATED = "unrated"  # the other counts of sentinels are by day


def read_events(
    source: Located,
    table: Table,
    plan: ReadingPlan,
    options: ReadOptions,
    enough: int | None = None,
) -> Log:
    """`table` is the source, opened with these options. Reading may stop at `enough` events."""
    stamps = stamps_of(source)
    log = assemble(table, plan, enough)
    held = log.columns.held
    empty = [x.name for x in held if not x.count() and x.name != log.session_column]
    names = [name for name in plan.others if name not in empty]
    unread = None
    if len(plan.held) < len(plan.others):
        again = _SecondReading(source, plan, options, stamps, log.checksum())
        unread = Unread(again, len(log))
    log = replace(log, columns=Columns(held.drop(empty), names, unread))
    if plan.unrated is None and log.rating is not None:
        plan = replace(plan, unrated=unrated_values(log.rating))
    log, found = without_sentinels(log, plan)
    return with_origin(log, *sentinel_notes(plan, found), recipe=recipe_of(table, plan, options))


def with_origin(log: Log, *notes: str, **changes: Any) -> Log:
    return replace(log, origin=replace(log.origin, notes=log.origin.notes + notes, **changes))


def keep(log: Log, kept: Bools, reason: str) -> Log:
    """These events, with the others counted as left out."""
    if kept.all():
        return log
    count = log.origin.left_out.get(reason, 0) + len(log) - int(kept.sum())
    return with_origin(log.take(kept), left_out={**log.origin.left_out, reason: count})


@dataclass(frozen=True)
class _SecondReading:
    """Reads further columns of the same rows. It travels with the log to other processes."""

    source: Located
    plan: ReadingPlan
    options: ReadOptions
    stamps: tuple[tuple[int, int] | None, ...]
    digest: int  # the log's checksum at the first reading

    def __call__(self, names: Sequence[str]) -> pl.DataFrame:
        with explained(self.source.files[-1] if self.source.files else None):
            if stamps_of(self.source) == self.stamps:
                table = as_events(self.source.open(), self.options)
                log = assemble(table, replace(self.plan, held=tuple(names)))
                if log.checksum() == self.digest:
                    return log.columns.held
            raise InputError(
                f"Column {names[0]!r} is read on first use, and the source has changed or cannot "
                f"be reached from here. Read it again, and call `log.column({names[0]!r})` at once."
            )


def stamps_of(source: Located) -> tuple[tuple[int, int] | None, ...]:
    states = (path.stat() if path.is_file() else None for path in source.files)
    return tuple(state and (state.st_size, state.st_mtime_ns) for state in states)


def without_sentinels(
    log: Log, plan: ReadingPlan, span: Int64s | None = None
) -> tuple[Log, Counter[str]]:
    """The log with its unrated values and placeholder times missing, and counts for the notes.

    For a part of a log, `span` is the whole log's `ordinary_span`.
    """
    found: Counter[str] = Counter()
    if log.rating is not None and plan.unrated:
        unrated = np.isin(log.rating, plan.unrated)
        found[_UNRATED] = int(unrated.sum())
        log = replace(log, rating=np.where(unrated, np.nan, log.rating))
    if log.time is None or log.order != "time":
        return log, found
    if (far := placeholder_times(log.time, span)) is None:
        return log, found
    if plan.since is not None or plan.until is not None:
        return keep(log, ~far, NO_TIME_TO_COMPARE).compact(), found
    days, events = np.unique(log.time[far].view("M8[ns]").astype("M8[D]"), return_counts=True)
    found.update(dict(zip(map(str, days), events.tolist(), strict=True)))
    return replace(log, time=np.where(far, NO_TIME, log.time)), found


def sentinel_notes(plan: ReadingPlan, found: Counter[str]) -> Iterator[str]:
    if unrated := found[_UNRATED]:
        shown = " or ".join(f"{value:g}" for value in plan.unrated or ())
        yield f"A rating of {shown} is taken to mean that there is none: {unrated:,} of them."
    if days := ", ".join(sorted(found.keys() - {_UNRATED})):
        events = found.total() - unrated
        yield f"Times on {days}, far from all others, are taken as unknown: {events:,} of them."
