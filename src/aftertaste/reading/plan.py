"""Everything about how a table is read, settled before its rows are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from aftertaste.log.names import EVENT_TYPE, listed, plain
from aftertaste.reading.attributes import Attributes, read_attributes
from aftertaste.reading.columns.clock import UNITS, Clock, settle_clock
from aftertaste.reading.columns.roles import NOT_CHOSEN, Roles, offset_unit, settle_roles
from aftertaste.reading.columns.sentinels import unrated_option
from aftertaste.reading.columns.values import BadValue, share_numeric, tidy
from aftertaste.reading.conditions import Condition, bound_of, conditions_of
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.table import NoRows, Table
from aftertaste.runtime.errors import InputError


@dataclass(frozen=True)
class ReadingPlan:
    roles: Roles
    clock: Clock | None
    others: tuple[str, ...]  # the columns that play no part, and the session
    held: tuple[str, ...]  # those of them that are read now; the rest, on first use
    conditions: dict[Condition, str]  # each with the reason that it gives for leaving a row out
    since: int | None
    until: int | None
    unrated: tuple[float, ...] | None  # None leaves them to be found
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
    roles = settle_roles(sample, table.named, options)
    for role in ("user", "item", "session"):
        table.check_ids(roles.columns.get(role, ""))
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
    conditions = {condition: f"--where {condition.label}" for condition in where}
    if roles.label is not None and all(each.label != roles.label for each in where):
        chosen = Condition(roles.label, roles.label, NOT_CHOSEN, "!=")
        conditions[chosen] = f"shown and not chosen, by {roles.label!r}"
    for condition in conditions:
        table.check_column(condition.column, "condition")
    users = sample[roles.columns["user"]]
    return ReadingPlan(
        roles=roles,
        clock=clock,
        others=tuple(others),
        held=tuple(name for name in others if table.small or name == session or _is_type(name)),
        conditions=conditions,
        since=bound_of("--since", options.get("since"), clock),
        until=bound_of("--until", options.get("until"), clock),
        unrated=unrated_option(options.get("unrated")),
        numbered_users=users.dtype == pl.String and share_numeric(users) == 1,
        attributes=attributes,
        notes=(*table.notes, *_notes(roles, clock, nested)),
    )


def _is_type(name: str) -> bool:
    return bool(re.fullmatch(EVENT_TYPE, plain(name)))


def _notes(roles: Roles, clock: Clock | None, nested: list[str]) -> Iterator[str]:
    if nested:
        yield f"Columns of lists or records were not kept: {listed(nested)}."
    if "time" in roles.columns and clock is None:
        yield f"Column {roles.columns['time']!r} is empty, so the log has no times."
    if offset := roles.time_parts.get("offset"):
        yield f"Column {offset!r} orders a session's events, and is counted from midnight."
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
