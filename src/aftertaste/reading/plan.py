"""Everything about how a table is read, settled before its rows are.

The plan follows from the options and the table's first rows. Only a time column whose unit or form
those leave in doubt is read to its end. A column's *role*, or part, is user, item, rating, time or
session.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from aftertaste.log.names import is_event_type, listed
from aftertaste.reading.attributes import Attributes, read_attributes
from aftertaste.reading.clauses import clauses
from aftertaste.reading.columns.choices import IsChoice
from aftertaste.reading.columns.clock import UNITS, Clock, settle_clock
from aftertaste.reading.columns.roles import Roles, fuller_user, offset_unit, settle_roles
from aftertaste.reading.columns.sentinels import unrated_option
from aftertaste.reading.columns.values import ROUNDED, ROUNDED_ID, BadValue, share_numeric, tidy
from aftertaste.reading.conditions import (
    Condition,
    bound_of,
    conditions_of,
    without_rounded,
)
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.table import NoRows, Table
from aftertaste.runtime.errors import InputError

_OVER_15_DIGITS = r"^-?\d{16,}$"


@dataclass(frozen=True)
class ReadingPlan:
    roles: Roles
    clock: Clock | None  # converts the time column; None without times
    others: tuple[str, ...]  # the columns that play no part, and the session
    held: tuple[str, ...]  # those of them that are read now; the rest, on first use
    conditions: dict[Condition | IsChoice, str]  # each with its reason for leaving a row out
    since: int | None  # like `until`, in the clock's converted values
    until: int | None
    unrated: tuple[float, ...] | None  # ratings that mean "not rated"; None leaves them to be found
    numbered_users: bool  # whether `NA` can only be a missing user
    attributes: tuple[Attributes, ...]
    notes: tuple[str, ...]

    @property
    def filters(self) -> bool:
        return bool(self.conditions) or self.since is not None or self.until is not None

    @property
    def columns(self) -> list[str]:
        """All that must be read."""
        roles, tested = self.roles, (condition.column for condition in self.conditions)
        names = (*roles.columns.values(), *roles.time_parts.values(), *tested, *self.held)
        return list(dict.fromkeys(names))

    def times(self, cells: pl.DataFrame) -> pl.Series:
        assert self.clock is not None
        times = self.clock.convert(_time_cells(cells, self.roles))
        if offset := self.roles.time_parts.get("offset"):
            times += UNITS[str(offset_unit(offset))].convert(cells[offset]).fill_null(0)
        return times


def plan_reading(table: Table, options: ReadOptions, usual: Clock | None = None) -> ReadingPlan:
    """`usual` is the clock of a log that these events continue, and is kept if it reads them."""
    sample = table.sample
    if sample.is_empty():
        raise NoRows
    filtered = [name for name, *_ in clauses(options.get("where") or ())]
    roles = settle_roles(sample, table.named, options, filtered)
    for role, column in [*roles.columns.items(), *roles.time_parts.items()]:
        table.check_column(column, role)
    clock = _clock(table, roles, options, usual)
    sources = {"item": options.get("attributes"), "user": options.get("user_attributes")}
    attributes = tuple(
        read_attributes(source, role, roles.columns[role], options.get("encoding"))
        for role, source in sources.items()
        if source is not None
    )
    session = roles.columns.get("session")
    taken = {*roles.columns.values(), *roles.unused, *roles.time_parts.values()} - {session}
    nested = [name for name, dtype in sample.schema.items() if dtype.is_nested()]
    others = [name for name in sample.columns if name not in {*taken, *nested}]
    where = conditions_of(options.get("where"), sample.columns, roles.columns, attributes)
    if tested := [each.column for each in where if each.column in nested]:
        raise InputError(f"--where cannot test {tested[0]!r}, which holds lists or records.")
    conditions: dict[Condition | IsChoice, str] = {
        each: f"--where {each.label}" for each in _past_rounded_cells(where, table, roles)
    }
    conditions |= {x: x.reason for x in roles.choice_tests if not _is_overridden(x, where)}
    for condition in conditions:
        # A file of a folder that has no quantities simply has no returns.
        if isinstance(condition, Condition) or condition.meaning == "label":
            table.check_column(condition.column, "condition")
    users = sample[roles.columns["user"]]
    return ReadingPlan(
        roles=roles,
        clock=clock,
        others=tuple(others),
        held=tuple(
            name for name in others if table.small or name == session or is_event_type(name)
        ),
        conditions=conditions,
        since=bound_of("--since", options.get("since"), clock),
        until=bound_of("--until", options.get("until"), clock),
        unrated=unrated_option(options.get("unrated")),
        numbered_users=users.dtype == pl.String and share_numeric(users) == 1,
        attributes=attributes,
        notes=(*table.notes, *_notes(sample, roles, clock, nested)),
    )


def _is_overridden(test: IsChoice, where: tuple[Condition, ...]) -> bool:
    """Whether `where` replaces the test, as any condition on its column does.

    On an event type only `=` does: leaving out views does not ask for refunds.
    """
    relations = {each.relation for each in where if each.label == test.column}
    return "=" in relations if test.meaning == "event type" else bool(relations)


def _past_rounded_cells(
    where: tuple[Condition, ...], table: Table, roles: Roles
) -> list[Condition]:
    """In a workbook, a rounded id is a long number. It is refused unless a condition drops it."""
    dropped = {each.column for each in where if each.relation == "!=" and ROUNDED in each.values}
    for column in (roles.columns.get(role, "") for role in ("user", "item", "session")):
        if column in table.rounded and column not in dropped:
            raise InputError(
                f"At {table.rounded[column]}, column {column!r} holds a number of over 15 digits, "
                f"which a spreadsheet rounds, so ids may have merged. {without_rounded(column)}"
            )
    long = f"{ROUNDED_ID}|{_OVER_15_DIGITS}"
    return [replace(x, rounded=long) if x.column in table.rounded else x for x in where]


def _notes(
    sample: pl.DataFrame, roles: Roles, clock: Clock | None, nested: list[str]
) -> Iterator[str]:
    if nested:
        yield f"Columns of lists or records were not kept: {listed(nested)}."
    if "time" in roles.columns and clock is None:
        yield f"Column {roles.columns['time']!r} is empty, so the log has no times."
    if offset := roles.time_parts.get("offset"):
        yield f"Column {offset!r} orders a session's events, and is counted from midnight."
    if roles.per_order:
        stated, order = listed(roles.per_order), roles.columns["session"]
        yield f"One row of each {order!r} gives these columns to all its rows: {stated}."
    elif other := fuller_user(sample, roles.columns):
        yield (
            f"Column {roles.columns['user']!r} is often empty. If {other!r} tells users apart, "
            f"give --user {other!r}."
        )
    if roles.guests:
        yield "Guests share a placeholder for an id, so each of their sessions counts as a user."


def _time_cells(cells: pl.DataFrame, roles: Roles) -> pl.Series:
    """One column that holds the time, but for any offset."""
    name = roles.columns["time"]
    if not roles.time_parts or "offset" in roles.time_parts:
        return cells[name]
    parts = {part: tidy(cells[column]) for part, column in roles.time_parts.items()}
    if "date" in parts:
        days = parts["date"].str.replace(r" 00:00:00\S*$", "")
        return (days + " " + parts["time of day"]).alias(name)
    fields = [part.str.strip_suffix(".0").str.zfill(2) for part in parts.values()]
    fields += [pl.Series(["00"])] * (6 - len(fields))
    return pl.select(pl.format("{}-{}-{} {}:{}:{}", *fields).alias(name)).to_series()


def _clock(table: Table, roles: Roles, options: ReadOptions, usual: Clock | None) -> Clock | None:
    if "time" not in roles.columns:
        if options.get("time_unit") or options.get("time_format"):
            raise InputError("--time-unit and --time-format need a column: name it with --time.")
        return None

    def whole() -> Iterator[pl.Series]:
        return (_time_cells(batch.cells, roles) for batch in table.batches(roles.time_columns))

    first = _time_cells(table.sample, roles)
    if usual is not None and not first.dtype.is_temporal():
        with suppress(BadValue):
            usual.convert(first)
            return usual
    return settle_clock(first, whole, options)
