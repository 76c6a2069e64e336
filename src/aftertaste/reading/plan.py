"""Everything about how a table is read, settled before its rows are."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from aftertaste.log.names import listed
from aftertaste.reading.attributes import Attributes, read_attributes
from aftertaste.reading.columns.clock import Clock, settle_clock
from aftertaste.reading.columns.roles import Roles, settle_roles
from aftertaste.reading.conditions import Condition, bound_of, conditions_of
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.errors import InputError

_FREE_TEXT_BYTES = 60


@dataclass(frozen=True)
class Plan:
    roles: Roles
    clock: Clock | None
    extras: tuple[str, ...]  # other columns to keep, the session among them
    conditions: tuple[Condition, ...]
    since: int | None
    until: int | None
    attributes: Attributes | None
    notes: tuple[str, ...]

    @property
    def filters(self) -> bool:
        return bool(self.conditions) or self.since is not None or self.until is not None


def plan_reading(table: Table, options: ReadOptions) -> Plan:
    sample = table.sample
    if sample.is_empty() and not any(len(batch) for batch in table.batches()):
        raise InputError("It holds no events.")
    roles = settle_roles(sample, table.named, options)
    clock = _clock(table, roles, options)
    attributes = None
    if (source := options.get("attributes")) is not None:
        attributes = read_attributes(source, roles.columns["item"], options.get("encoding"))
    session = roles.columns.get("session")
    taken = {*roles.columns.values(), *roles.unused, roles.day} - {session}
    others = [name for name in sample.columns if name not in taken]
    bulky = [name for name in others if name != session and _is_bulky(sample[name])]
    notes = [f"Columns of long text or of lists were not kept: {listed(bulky)}."] * bool(bulky)
    if "time" in roles.columns and clock is None:
        notes.append(f"Column {roles.columns['time']!r} is empty, so the log has no times.")
    return Plan(
        roles=roles,
        clock=clock,
        extras=tuple(name for name in others if name not in bulky),
        conditions=conditions_of(options.get("where"), sample.columns, roles.columns, attributes),
        since=bound_of("--since", options.get("since"), clock),
        until=bound_of("--until", options.get("until"), clock),
        attributes=attributes,
        notes=tuple(notes),
    )


def time_cells(batch: pl.DataFrame, roles: Roles) -> pl.Series:
    times = batch[roles.columns["time"]]
    if roles.day is None:
        return times
    days = batch[roles.day].cast(pl.String).str.strip_chars().str.replace(r" 00:00:00\S*$", "")
    return (days + " " + times.cast(pl.String).str.strip_chars()).alias(times.name)


def _clock(table: Table, roles: Roles, options: ReadOptions) -> Clock | None:
    if "time" not in roles.columns:
        if options.get("time_unit") or options.get("time_format"):
            raise InputError("--time-unit and --time-format need a column: name it with --time.")
        return None

    def whole() -> Iterator[pl.Series]:
        return (time_cells(batch, roles) for batch in table.batches())

    return settle_clock(time_cells(table.sample, roles), whole, options)


def _is_bulky(values: pl.Series) -> bool:
    """Free text, such as reviews, would take more memory than the log, and groups nothing."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        return True
    if values.dtype != pl.String:
        return False
    texts = values.drop_nulls()
    long = texts.str.len_bytes().sum() > _FREE_TEXT_BYTES * len(texts)
    return long and texts.n_unique() > len(texts) / 2
