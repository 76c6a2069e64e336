"""Filters that judge each row by itself, and so run while the source is read.

A *clause* of `where` is a name, a relation and a value. The name is sought among the columns, then
the roles, then the tables of attributes. A clause on an attribute becomes a condition on the ids
that have it. An empty value stands for an empty cell.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

import polars as pl

from aftertaste.log.names import find, listed
from aftertaste.reading.attributes import Attributes
from aftertaste.reading.clauses import clauses
from aftertaste.reading.columns.clock import Clock, settle_clock
from aftertaste.reading.columns.values import (
    ROUNDED,
    ROUNDED_ID,
    BadValue,
    as_ids,
    try_numbers,
    unpadded,
)
from aftertaste.reading.options import Moment, ReadOptions, Where
from aftertaste.runtime.errors import InputError

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Condition:
    """A column holds one of the values (=), none of them (!=), or compares so with all of them."""

    label: str  # the column that the user named; never the values, which may be users' ids
    column: str
    values: tuple[str, ...]
    relation: str
    numeric: bool = False  # whether 5 matches 5.0
    rounded: str = ROUNDED_ID  # the pattern of the ids that the value `ROUNDED` stands for

    def holds(self, cells: pl.Series) -> pl.Series:
        wanted = pl.Series(self.values, dtype=pl.String)
        if compare := _COMPARISONS.get(self.relation):
            numbers = try_numbers(cells)
            results = (compare(numbers, bound) for bound in try_numbers(wanted))
            return reduce(operator.and_, results).fill_null(False)
        if self.numeric or cells.dtype.is_float():
            cells, wanted = try_numbers(cells), try_numbers(wanted)
        elif cells.dtype == pl.Boolean:
            cells, wanted = cells.cast(pl.String), wanted.str.to_lowercase()
        else:
            cells = as_ids(cells)
            wanted = pl.concat([wanted, wanted.str.normalize("NFC"), wanted.str.normalize("NFD")])
        found = cells.is_in(wanted.implode())
        if ROUNDED in self.values and cells.dtype == pl.String:
            found |= cells.str.contains(self.rounded)
        return found.fill_null("" in self.values) == (self.relation == "=")


def conditions_of(
    where: Where | None,
    names: list[str],
    roles: Mapping[str, str],
    attributes: Sequence[Attributes] | None = None,
) -> tuple[Condition, ...]:
    """Values that one column may equal are alternatives. All else must hold at once."""
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    tables = {name: table for table in (attributes or ())[::-1] for name in table.values.columns}
    described = list(tables)
    for name, relation, value in clauses(where or ()):
        column = find(name, names) or roles.get(name) or find(name, described)
        if column is None:
            raise InputError(f"--where names {name!r}, not one of {listed(names + described)}.")
        grouped[column, relation].append(value)
    conditions = []
    for (column, relation), values in grouped.items():
        numeric = column == roles.get("rating")
        condition = Condition(column, column, tuple(values), relation, numeric)
        if column not in names and (table := tables.get(column)):
            # An id that the table lacks differs from every value, and passes no other test.
            negated = relation == "!="
            ids = table.ids.filter(condition.holds(table.values[column]) != negated)
            spellings = (*ids, *unpadded(ids).str.strip_suffix(".0"))
            condition = Condition(column, roles[table.role], spellings, "!=" if negated else "=")
        conditions.append(condition)
    return tuple(conditions)


def without_rounded(column: str) -> str:
    """The ways to go on, for a column of ids that a spreadsheet has rounded."""
    condition = f"{column}!={ROUNDED}"
    return f"Export the ids as text, or leave out all such rows with --where {condition!r}."


def bound_of(option: str, moment: Moment | None, clock: Clock | None) -> int | None:
    """One end of a time range, on the log's own clock."""
    if moment is None:
        return None
    if clock is None:
        raise InputError(f"{option} needs times, and the log has none. Name them with --time.")
    text = moment.isoformat() if isinstance(moment, date) else str(moment).strip()
    try:
        bound = _on_clock(text, clock)
    except (BadValue, InputError):
        bound = None
    if bound is None:
        form = "a number, as the log has a counter" if clock.counts else "a date such as 2024-01-31"
        raise InputError(f"{option} must be {form}; got {moment!r}.")
    return bound


def _on_clock(text: str, clock: Clock) -> int | None:
    """A date in any form that is beyond doubt, or a number in the column's own unit."""
    if clock.counts:
        return clock.convert(pl.Series([text]))[0]
    if re.fullmatch(r"(19|20)\d\d(-\d\d)?", text):
        text = (text + "-01-01")[:10]
    value = pl.Series([text])
    own = settle_clock(value, lambda: [value], ReadOptions())
    if own is not None and own.counts:
        own = clock if clock.digits else None
    return None if own is None else own.convert(value)[0]
