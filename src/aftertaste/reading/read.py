"""Reading a log from whatever form it is in."""

from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.log.names import listed
from aftertaste.reading.assembly import assemble
from aftertaste.reading.columns.roles import NAME_THE_COLUMNS, looks_like_ratings
from aftertaste.reading.options import Column, Moment, ReadOptions, Where
from aftertaste.reading.plan import Plan, plan_reading
from aftertaste.reading.row_order import sorted_by
from aftertaste.reading.sources.opening import explained, name_of, open_source
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.errors import InputError, check_count
from aftertaste.runtime.forks import refuse_broken_fork
from aftertaste.runtime.options import RunOptions, running

LogLike: TypeAlias = Any  # a `Log`, or anything that `read` takes


def as_log(source: LogLike) -> Log:
    """What every analysis does first with its argument."""
    refuse_broken_fork()
    return source if isinstance(source, Log) else read(source)


def read(
    source: Any,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    time: Column | None = None,
    session: Column | None = None,
    where: Where | None = (),
    since: Moment | None = None,
    until: Moment | None = None,
    k_core: int | None = None,
    max_events: int | None = None,
    drop_repeats: bool = False,
    attributes: Any = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    file_order: bool = False,
    **run: Unpack[RunOptions],
) -> Log:
    """Read a log, or refuse with a message that names the option it needs.

    `source` is a file, a folder, a data set's name (`ml-100k`, `ml-1m`, `ml-20m`, `ml-25m`), a
    pandas, Polars or Arrow table, or a SciPy sparse matrix.

    - `user`, `item`, `rating`, `time`, `session`: a column's name, or its position from 1.
      `"none"` turns one of the last three off.
    - `where`: keep rows with `"COLUMN=VALUE"` or `"COLUMN!=VALUE"`; one, a list, or a mapping.
    - `since`, `until`: keep events from `since` on, and before `until`.
    - `max_events`: leave out the users who have more events than this.
    - `drop_repeats`: keep only the earliest event of each user-item pair.
    - `k_core`: keep the largest part in which every user and item has this many links.
    - `attributes`: a second file or table, with a row for each item.
    - `encoding`, `delimiter`, `header`, `sheet`: how the file was saved.
    - `time_format`: the form of dates, such as `"%d/%m/%Y"`.
    - `time_unit`: what numbers count: `s`, `ms`, `us`, `ns`, `days`, `spreadsheet` or `counter`.
    - `file_order`: without times, trust the order of rows even though they look sorted.
    """
    given = locals()
    options: ReadOptions = {name: given[name] for name in ReadOptions.__annotations__}  # type: ignore
    for option, value in ("--k-core", k_core), ("--max-events", max_events):
        if value is not None:
            check_count(option, value)
    with running(**run), explained(source):
        opened = open_source(source, options)
        plan = plan_reading(opened.table, options)
        log = _check_ratings(assemble(opened.table, plan), plan)
        log = judge_order(log, opened.table, file_order)
        if len(log) and (max_events or drop_repeats or k_core):
            from aftertaste.reading.filters import filtered  # only these need the compiler

            log = filtered(log, max_events, drop_repeats, k_core)
        if not len(log):
            raise InputError(_why_empty(log, opened.table, plan))
        return _join_attributes(_with_origin(log, name=name_of(source), files=opened.files), plan)


def judge_order(log: Log, table: Table, trusted: bool) -> Log:
    """Take the order away from a log without times whose rows cannot be trusted to give it."""
    if log.order != "file" or trusted:
        return log
    reason = table.no_order
    if reason is None and (key := sorted_by(log)):
        reason = (
            f"The log has no times, and its histories are sorted by {key}, which says nothing of "
            "the order of events. Name a time column with --time, or give --file-order if the "
            "rows really are in order."
        )
    return log if reason is None else _with_origin(replace(log, order="none"), no_order=reason)


def _with_origin(log: Log, *notes: str, **changes: Any) -> Log:
    return replace(log, origin=replace(log.origin, notes=log.origin.notes + notes, **changes))


def _check_ratings(log: Log, plan: Plan) -> Log:
    if log.rating is None or not len(log):
        return log
    column = plan.roles.columns["rating"]
    extremes = [np.fmin.reduce(log.rating), np.fmax.reduce(log.rating)]
    if np.isnan(extremes[0]):
        roles = {role: name for role, name in log.origin.roles.items() if role != "rating"}
        note = f"Column {column!r} is empty, so the log has no ratings."
        return _with_origin(replace(log, rating=None), note, roles=roles)
    if plan.roles.guessed_rating and not looks_like_ratings(pl.Series(extremes)):
        raise InputError(
            f"It has no header, and {column} runs from {extremes[0]:g} to {extremes[1]:g}, so it "
            f"may be a count rather than a rating. {NAME_THE_COLUMNS}"
        )
    return log


def _why_empty(log: Log, table: Table, plan: Plan) -> str:
    counts = "; ".join(f"{reason}: {rows:,}" for reason, rows in log.origin.left_out.items())
    message = f"No event is left. Rows left out for {counts}. Check the columns and filters."
    for condition in plan.conditions:
        if condition.label in table.sample:
            values = table.sample[condition.label].cast(pl.String).drop_nulls()
            examples = listed(values.unique(maintain_order=True).to_list(), 6)
            message += f" Column {condition.label!r} holds {examples or 'nothing'}."
    return message


def _join_attributes(log: Log, plan: Plan) -> Log:
    if plan.attributes is None:
        return log
    values, lacking = plan.attributes.of(log.item_ids), plan.attributes.count_lacking(log.item_ids)
    notes = [f"Items that the table of attributes lacks: {lacking:,}."] * bool(lacking)
    files = log.origin.files + plan.attributes.files
    return _with_origin(replace(log, item_attributes=values), *notes, files=files)
