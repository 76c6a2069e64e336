"""From a source to its events: what a log read whole and one read in parts have in common."""

import zlib
from collections.abc import Sequence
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
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.opening import Located, explained
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError


def read_events(source: Located, table: Table, plan: ReadingPlan, options: ReadOptions) -> Log:
    """`table` is the source, opened with these options."""
    stamps = _stamps(source)
    log = assemble(table, plan)
    held = log.columns.held
    empty = [x.name for x in held if not x.count() and x.name != log.session_column]
    names = [name for name in plan.others if name not in empty]
    unread = None
    if len(plan.held) < len(plan.others):
        again = _SecondReading(source, plan, options, stamps, _digest(log))
        unread = Unread(again, len(log))
    log = replace(log, columns=Columns(held.drop(empty), names, unread))
    return _without_placeholder_times(_without_unrated(log, plan), plan)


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
    digest: int

    def __call__(self, names: Sequence[str]) -> pl.DataFrame:
        with explained(self.source.files[-1] if self.source.files else None):
            if _stamps(self.source) == self.stamps:
                table = as_events(self.source.open(), self.options)
                log = assemble(table, replace(self.plan, held=tuple(names)))
                if _digest(log) == self.digest:
                    return log.columns.held
            raise InputError(
                f"Column {names[0]!r} is read on first use, and the source has changed or cannot "
                f"be reached from here. Read it again, and call `log.column({names[0]!r})` at once."
            )


def _stamps(source: Located) -> tuple[tuple[int, int] | None, ...]:
    states = (path.stat() if path.is_file() else None for path in source.files)
    return tuple(state and (state.st_size, state.st_mtime_ns) for state in states)


def _digest(log: Log) -> int:
    return zlib.crc32(log.item.data, zlib.crc32(log.user.data))


def _without_unrated(log: Log, plan: ReadingPlan) -> Log:
    if log.rating is None:
        return log
    values = unrated_values(log.rating) if plan.unrated is None else plan.unrated
    if not values or not (unrated := np.isin(log.rating, values)).any():
        return log
    shown = " or ".join(f"{value:g}" for value in values)
    note = f"A rating of {shown} is taken to mean that there is none: {unrated.sum():,} of them."
    return with_origin(replace(log, rating=np.where(unrated, np.nan, log.rating)), note)


def _without_placeholder_times(log: Log, plan: ReadingPlan) -> Log:
    if log.time is None or log.order != "time" or (far := placeholder_times(log.time)) is None:
        return log
    if plan.since is not None or plan.until is not None:
        return keep(log, ~far, NO_TIME_TO_COMPARE).compact()
    days = ", ".join(map(str, np.unique(log.time[far].view("M8[ns]").astype("M8[D]"))))
    note = f"Times on {days}, far from all others, are taken as unknown: {far.sum():,} of them."
    return with_origin(replace(log, time=np.where(far, NO_TIME, log.time)), note)
