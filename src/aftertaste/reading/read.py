"""Reading a log from whatever form it is in."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias, Unpack

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.log.names import listed
from aftertaste.reading.columns.choices import IsChoice
from aftertaste.reading.columns.roles import NAME_THE_COLUMNS, fuller_user, looks_like_ratings
from aftertaste.reading.columns.values import tidy
from aftertaste.reading.events import read_events, with_origin
from aftertaste.reading.options import Column, Moment, ReadOptions, Scan, Where, reusable
from aftertaste.reading.plan import ReadingPlan, plan_reading
from aftertaste.reading.recipes import paths_of
from aftertaste.reading.row_order import judge_order
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.opening import explained, locate, name_of
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.arrays import Float64s
from aftertaste.runtime.errors import InputError, check_count
from aftertaste.runtime.forks import refuse_broken_fork
from aftertaste.runtime.options import RunOptions, running

LogLike: TypeAlias = Any  # a `Log`, a `Scan`, or anything that `read` takes


def as_log(source: LogLike) -> Log:
    """What every analysis does first with its argument."""
    refuse_broken_fork()
    if isinstance(source, Scan):
        return read(source.source, **source.options) if source.options else as_log(source.source)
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
    user_attributes: Any = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    layout: str | None = None,
    unrated: str | float | Iterable[str | float] | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
    file_order: bool = False,
    **run: Unpack[RunOptions],
) -> Log:
    """Read a log, or refuse with a message that names the option it needs.

    Args:
        source: A file, a folder, a data set's name (`ml-100k`, `ml-1m`, `ml-20m`, `ml-25m`), a
            pandas, Polars or Arrow table, or a SciPy sparse matrix.
        user, item, rating, time, session: A column's name, or its position from 1. `"none"` turns
            one of the last three off.
        where: Keep the rows with `"COLUMN=VALUE"`, or `!=`, `>`, `>=`, `<`, `<=`. One condition,
            a list of them, or a mapping from columns to values.
        since, until: Keep events from `since` on, and before `until`.
        k_core: Keep the largest part in which every user and item has this many links.
        max_events: Leave out the users who have more events than this.
        drop_repeats: Keep only the earliest event of each user-item pair.
        attributes: A second file or table that describes the items.
        user_attributes: One that describes the users. Its columns join those of the events.
        encoding, delimiter, header, sheet: How the file was saved.
        layout: What a row holds: one of the `events`, one of the users' `lists` of items, one of
            the `baskets`, which have no user, or a row of a `matrix` of users and items.
        unrated: The ratings that stand for "not rated", or `"none"`.
        time_format: The form of dates, such as `"%d/%m/%Y"`.
        time_unit: What numbers count: `s`, `ms`, `us`, `ns`, `days`, `spreadsheet` or `counter`.
        file_order: Without times, trust the order of rows even though they look sorted.

    Returns:
        The log. Its `origin` says how it was read, and counts whatever was left out.

    Raises:
        InputError: If the source is unreadable, malformed or ambiguous, or no event is left.

    Example:
        >>> events = {"customer": [1, 1, 2], "product": ["tea", "jam", "tea"], "units": [2, 0, 1]}
        >>> log = at.read(events, where="units>0")
        >>> log
        <Log 'table': 2 events, 2 users, 1 items>
        >>> log.origin.left_out
        {'--where units': 1}
    """
    given = locals()
    options: ReadOptions = {name: given[name] for name in ReadOptions.__annotations__}  # type: ignore
    options = reusable(options)
    check_filters(options)
    with running(**run), explained(source):
        located = locate(source, options)
        table = as_events(located.open(), options)
        plan = plan_reading(table, options)
        log = read_events(located, table, plan, options)
        log = check_ratings(log, log.rating, plan) if len(log) else log
        log = judge_order(log, table, plan, file_order)
        if len(log) and (max_events or drop_repeats or k_core):
            from aftertaste.reading.filters import filtered  # only these need the compiler

            log = filtered(log, max_events, drop_repeats, k_core)
        if not len(log):
            raise InputError(why_empty(log, table, plan))
        named = {"name": name_of(source), "paths": paths_of(source, options)}
        log = with_origin(log, files=located.files, checksum=log.checksum(), **named)
        return join_attributes(log, plan)


def check_filters(options: ReadOptions) -> None:
    counts = {"--k-core": options.get("k_core"), "--max-events": options.get("max_events")}
    for option, value in counts.items():
        if value is not None:
            check_count(option, value)


def check_ratings(log: Log, ratings: Float64s | None, plan: ReadingPlan) -> Log:
    """`ratings` are the log's, or at least its lowest and highest."""
    if log.rating is None or ratings is None:
        return log
    column = plan.roles.columns["rating"]
    extremes = [np.fmin.reduce(ratings, initial=np.nan), np.fmax.reduce(ratings, initial=np.nan)]
    if np.isnan(extremes[0]):
        roles = {role: name for role, name in log.origin.roles.items() if role != "rating"}
        note = f"Column {column!r} is empty, so the log has no ratings."
        return with_origin(replace(log, rating=None), note, roles=roles)
    if plan.roles.guessed_rating and not looks_like_ratings(pl.Series(extremes)):
        raise InputError(
            f"It has no header, and {column} runs from {extremes[0]:g} to {extremes[1]:g}, so it "
            f"may be a count rather than a rating. {NAME_THE_COLUMNS}"
        )
    return log


def why_empty(log: Log, table: Table, plan: ReadingPlan) -> str:
    counts = "; ".join(f"{reason}: {rows:,}" for reason, rows in log.origin.left_out.items())
    message = f"No event is left. Rows left out for {counts}. Check the columns and filters."
    for role in "user", "item":
        column = plan.roles.columns[role]
        if log.origin.left_out.keys() == {f"no {role}"}:
            message += f" Column {column!r} is empty."
            other = fuller_user(table.sample, plan.roles.columns) if role == "user" else None
            message += f" Give --user {other!r}." if other else f" Name another with --{role}."
    for condition in plan.conditions:
        if condition.label in table.sample and plan.conditions[condition] in log.origin.left_out:
            values = tidy(table.sample[condition.label]).drop_nulls()
            examples = listed(values.unique(maintain_order=True).to_list(), 6)
            message += f" Column {condition.label!r} holds {examples or 'nothing'}."
            if isinstance(condition, IsChoice) and examples:
                message += f" To keep such rows, give --where {condition.keeping(values)!r}."
    return message


def join_attributes(log: Log, plan: ReadingPlan) -> Log:
    for table in plan.attributes:
        lacking = table.count_lacking(log)
        note = f"{table.role.capitalize()}s that the table of attributes lacks: {lacking:,}."
        files = log.origin.files + table.files
        log = with_origin(table.joined(log), *[note] * bool(lacking), files=files)
        field = "attributes" if table.role == "item" else "user_attributes"
        log = with_origin(log, **{field: table.ids.to_frame().hstack(table.values)})
    return log
