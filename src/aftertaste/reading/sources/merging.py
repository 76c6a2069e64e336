"""Several files as one table, whatever their format.

Columns are matched by name, in any order and any case. A part may lack a column, and may hold it
in another type. That does no harm until the column plays a role, so the table carries a check,
`Table.check_column`, which refuses what has no single reading and names two files that disagree.
Polars' own union is not used, as it would cast epoch numbers to dates and long ids to floats.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import permutations
from typing import NoReturn
from urllib.parse import unquote

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import ROLES, listed, named_for, plain
from aftertaste.reading.clauses import clauses
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.failures import failures_named
from aftertaste.reading.sources.table import SAMPLE_ROWS, Batch, Table, column_names, is_small
from aftertaste.runtime.errors import InputError

CHOOSE_FILES = "add a slash and a file's name to the path, or a pattern such as `part-*`"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SAMPLED_PARTS = 20  # at most, for the first rows
_GLANCE = 200
_WHOLE_FLOAT = r"^(-?\d+)\.0+$"
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, None: 86_400 * 10**9}  # None is a date's unit

Schema = Mapping[str, pl.DataType]


@dataclass(frozen=True, eq=False)
class Part:
    """One file, without its rows: there may be thousands."""

    name: str  # its path from the folder; empty for a file on its own
    schema: Schema
    # Takes the names of columns and, where `rows` is known, which rows.
    read: Callable[[Sequence[str], range | None], Iterator[Batch]]
    rows: range | None = None
    unreadable: Mapping[str, str] = field(default_factory=dict)  # column -> its type
    whole_floats: frozenset[str] = frozenset()  # columns of text such as `7.0`
    own_names: Mapping[str, str] = field(default_factory=dict)  # by the merged table's names
    partitions: Mapping[str, str | None] = field(default_factory=dict)  # columns from its path


def text_part(name: str, table: Table) -> Part:
    """A part from a table whose rows cannot be counted without reading them."""
    texts = table.sample.head(_GLANCE).select(pl.col(pl.String))
    floats = (x.name for x in texts if x.count() and x.str.contains(_WHOLE_FLOAT).all())
    batches = table.batches  # and not the table, with its sample
    return Part(name, table.sample.schema, lambda x, _: batches(x), whole_floats=frozenset(floats))


@dataclass(frozen=True, eq=False)
class Merged:
    """Parts under common names. With some of the parts alone, it reads them as the whole would."""

    parts: Sequence[Part]  # those that have rows
    schema: Schema
    mixed: frozenset[str]  # the columns whose type, or spelling of numbers, differs between parts
    notes: tuple[str, ...] = ()

    def table(self, like: Table) -> Table:
        """`like` tells the format."""
        rows = [len(part.rows) for part in self.parts if part.rows is not None]
        total = sum(rows) if len(rows) == len(self.parts) else None
        return replace(
            like,
            sample=self._sample,
            batches=self.batches,
            small=like.small if total is None else is_small(total, len(self.schema)),
            rows=total,
            notes=(*like.notes, *self.notes),
            check_column=self._check_column,
        )

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return (batch for part in self.parts for batch in self._batches(part, names))

    def in_runs(self, rows: int) -> list["Merged"]:
        """The rows, in order, in runs of this many. A run may start and end inside a file."""
        runs: list[list[Part]] = []
        room = 0
        for part in self.parts:
            rest = part.rows
            while rest:
                if not room:
                    runs.append([])
                    room = rows
                taken, rest = rest[:room], rest[room:]
                runs[-1].append(replace(part, rows=taken))
                room -= len(taken)
        return [replace(self, parts=run) for run in runs]

    def _batches(self, part: Part, names: Sequence[str]) -> Iterator[Batch]:
        own = {part.own_names[name]: name for name in names if name in part.own_names}
        asked = list(own) or list(part.own_names.values())[:1]  # any column tells how many rows
        with failures_named(part.name):
            for batch in part.read(asked, part.rows):
                cells = {own[values.name]: values for values in batch.cells if own}
                columns = (self._column(part, x, cells.get(x), len(batch.cells)) for x in names)
                place = partial(_place, batch.place, part.name)
                yield Batch(pl.DataFrame(list(columns)), place, batch.skipped)

    def _column(self, part: Part, name: str, values: pl.Series | None, rows: int) -> pl.Series:
        """Numbers keep their own type, in which they are exact."""
        dtype = self.schema[name]
        if values is None or values.dtype == pl.Null:
            value = part.partitions.get(name)
            constant = pl.Series(name, [value], dtype if value is None else pl.String)
            return constant.new_from_index(0, rows)
        if name in self.mixed:
            if isinstance(dtype, pl.Datetime):
                values = _as_datetime(values, dtype)
            elif values.name in part.whole_floats:  # as pandas writes integers that have a gap
                values = values.str.replace(_WHOLE_FLOAT, "$1")
            elif dtype == pl.String and not values.dtype.is_numeric():
                values = as_text(values)
        return values.alias(name)

    @cached_property
    def _variants(self) -> list[Part]:
        """The first part of each schema."""
        return _first_of_each_schema(self.parts)

    @cached_property
    def _sample(self) -> pl.DataFrame:
        """The first rows, and a few of each later schema and of the last part, for late columns."""
        frames, room = [pl.DataFrame(schema=self.schema)], SAMPLE_ROWS
        for index, part in enumerate(self.parts):
            is_telling = part in self._variants or part is self.parts[-1]
            if most := max(room * (index < _SAMPLED_PARTS), _GLANCE * is_telling):
                first = replace(part, rows=part.rows and part.rows[:most])
                filled = (x.cells for x in self._batches(first, list(self.schema)) if len(x.cells))
                cells = next(filled, frames[0]).head(most)
                frames.append(pl.DataFrame([_cast(x, self.schema[x.name]) for x in cells]))
                room -= len(cells)
        return pl.concat(frames, rechunk=True)

    def _check_column(self, column: str, role: str) -> None:
        """Refuse a column that is unreadable, that a part lacks, or whose kind of value differs.

        A part may lack a rating or time, unless it has another column that might be it. Numbers and
        text may mix, except as times or where some have leading zeros.
        """
        having = [part for part in self._variants if column in part.schema]
        if not having:
            return
        for part in having:
            if column in part.unreadable:
                raise InputError(
                    f"Column {column!r}{_of(part.name)} is of the type {part.unreadable[column]}, "
                    "which is not read. Export it as text, or with 38 digits or fewer."
                )
        for part in self._variants:
            is_optional = (
                role in ("rating", "time") and part.schema.keys() < having[0].schema.keys()
            )
            if column not in part.schema and not is_optional:
                _refuse(having[0], f"has a column {column!r}", part, "has not")
        kinds = _kinds(having, column)
        if len(kinds) < 2:
            return
        # 7 and "7" are one id, but 7 may have been "007".
        has_zeros = as_text(self._sample[column]).str.contains(r"^0\d+$").any()
        if role == "time" or has_zeros or kinds.keys() != {"numbers", "text"}:
            _refuse_kinds(column, kinds)


def merge(parts: Sequence[Part], options: ReadOptions, *, named: bool = True) -> Merged:
    """`named` is false if the parts' columns have only positions."""
    parts, notes = _with_partitions(parts, options, named)
    parts = _under_common_names(parts)
    filled = [part for part in parts if part.rows is None or part.rows]
    variants = _first_of_each_schema(filled or parts)
    _refuse_renamed_roles(variants, options)
    schema, mixed = {}, set()
    for name in dict.fromkeys(name for part in variants for name in part.schema):
        having = [part for part in variants if name in part.schema]
        schema[name] = _common_type(having, name)
        forms = {(x.schema[name], x.own_names.get(name) in x.whole_floats) for x in having}
        if len(forms - {(pl.Null(), False)}) > 1:
            mixed.add(name)
    if lacking := [name for name in schema if any(name not in x.schema for x in variants)]:
        notes.append(f"Columns that some files lack are empty in their rows: {listed(lacking)}.")
    if unreadable := sorted({name for part in variants for name in part.unreadable}):
        notes.append(f"Columns of numbers with over 38 digits are not read: {listed(unreadable)}.")
    return Merged(filled, schema, frozenset(mixed), tuple(notes))


def _with_partitions(
    parts: Sequence[Part], options: ReadOptions, named: bool
) -> tuple[list[Part], list[str]]:
    """A folder `store=007` is a column of text, unless the file has that column itself.

    Without a header, columns are known by their number and position, which these would upset.
    """
    given = [str(options.get(role)) for role in ROLES if options.get(role) is not None]
    naming = {
        plain(x) for x in (*given, *(name for name, *_ in clauses(options.get("where") or ())))
    }
    extended, dropped = [], set()
    for part in parts:
        pairs = [name.split("=", 1) for name in part.name.split("/")[:-1] if "=" in name]
        own, found = {_spelling(name) for name in part.schema} if pairs else set(), {}
        for key, (_, value) in zip(
            column_names([unquote(x) for x, _ in pairs]), pairs, strict=True
        ):
            if not named and plain(key) not in naming:
                dropped.add(key)
            elif _spelling(key) not in own:
                found[key] = None if value == _HIVE_NULL else unquote(value)
        schema = {**part.schema, **dict.fromkeys(found, pl.String())}
        extended.append(replace(part, schema=schema, partitions=found))
    note = f"Partitions are no columns here unless an option names them: {listed(sorted(dropped))}."
    return extended, [note] * bool(dropped)


def _spelling(name: str) -> str:
    """Warehouses change the case of names, and with it the marks between their words."""
    return re.sub(r"[ _-]", "", name.casefold())


def _under_common_names(parts: Sequence[Part]) -> list[Part]:
    """Each column takes its first spelling, unless some file has two columns that are spelt so."""
    headers = dict.fromkeys(tuple(part.schema) for part in parts)
    counts = (Counter(map(_spelling, header)) for header in headers)
    ambiguous = {spelling for each in counts for spelling, count in each.items() if count > 1}
    first: dict[str, str] = {}
    common = {
        name: name if _spelling(name) in ambiguous else first.setdefault(_spelling(name), name)
        for header in headers
        for name in header
    }
    return [
        replace(
            part,
            schema={common[name]: dtype for name, dtype in part.schema.items()},
            own_names={
                common[name]: name
                for name in part.schema
                if name not in part.partitions and name not in part.unreadable
            },
            partitions={common[name]: value for name, value in part.partitions.items()},
            unreadable={common[name]: kind for name, kind in part.unreadable.items()},
        )
        for part in parts
    ]


def _first_of_each_schema(parts: Sequence[Part]) -> list[Part]:
    first: dict[object, Part] = {}
    for part in parts:
        key = frozenset(part.schema.items()), frozenset(part.unreadable), part.whole_floats
        first.setdefault(key, part)
    return list(first.values())


def _refuse_renamed_roles(variants: Sequence[Part], options: ReadOptions) -> None:
    """Two usual names for a role may be two things, such as an account's id and a device's."""
    for role in (role for role in ROLES if options.get(role) is None):
        best: dict[str, Part] = {}
        for part in variants:
            if usual := list(named_for(part.schema, role)):
                best.setdefault(usual[0], part)
        for (name, part), (other_name, other) in permutations(best.items(), 2):
            if name not in other.schema and other_name not in part.schema:
                _refuse(part, f"calls the {role} {name!r}", other, f"calls it {other_name!r}")


def _kinds(parts: Sequence[Part], column: str) -> dict[str, Part]:
    """The first part that holds each kind of value in the column."""
    kinds: dict[str, Part] = {}
    for part in parts:
        dtype = part.schema[column]
        tests = {
            "numbers": dtype.is_numeric(),
            "text": dtype in (pl.String, pl.Categorical, pl.Enum),
            "dates": dtype in (pl.Date, pl.Datetime),
            "lists or records": dtype.is_nested(),
            f"{dtype} values": dtype != pl.Null,
        }
        if kind := next((kind for kind, holds in tests.items() if holds), None):
            kinds.setdefault(kind, part)
    return kinds


def _common_type(parts: Sequence[Part], column: str) -> pl.DataType:
    """Among numbers that are not all integers, the first; among dates, the finest; else text."""
    dtypes = [part.schema[column] for part in parts if part.schema[column] != pl.Null]
    kinds = _kinds(parts, column)
    if len(set(dtypes)) > 1 and all(dtype.is_integer() for dtype in dtypes):
        return pl.Int64()
    if len(set(dtypes)) < 2 or list(kinds) in (["numbers"], ["lists or records"]):
        return dtypes[0] if dtypes else pl.Null()
    if "lists or records" in kinds:
        _refuse_kinds(column, kinds)
    if list(kinds) != ["dates"]:
        return pl.String()
    units = (dtype.time_unit for dtype in dtypes if isinstance(dtype, pl.Datetime))
    return pl.Datetime(min(units, key=_NANOSECONDS.__getitem__), "UTC")


def _as_datetime(values: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """What the finer unit cannot hold, such as 9999-12-31, is missing."""
    factor = _NANOSECONDS[getattr(values.dtype, "time_unit", None)] // _NANOSECONDS[dtype.time_unit]
    ticks = values.to_physical().cast(pl.Int64)
    too_far = (ticks.abs() > (2**63 - 1) // factor).fill_null(False)
    return (ticks.set(too_far, None) * factor).cast(dtype)


def _cast(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """For the sample, which has one type a column and may lose what that type cannot hold."""
    if values.dtype == dtype:
        return values
    if dtype.is_nested():
        return pl.Series(values.name, [None] * len(values), dtype)
    return as_text(values) if dtype == pl.String else values.cast(dtype, strict=False)


def _place(place: Callable[[int], str], file: str, row: int) -> str:
    return place(row) + _of(file)


def _of(file: str) -> str:
    return f" of {file!r}" if file else ""


def _refuse_kinds(column: str, kinds: Mapping[str, Part]) -> NoReturn:
    (kind, part), *_, (other_kind, other) = kinds.items()
    _refuse(part, f"has {kind} in column {column!r}", other, f"has {other_kind}")


def _refuse(part: Part, claim: str, other: Part, other_claim: str) -> NoReturn:
    raise disagreement(f"{part.name!r} {claim}, and {other.name!r} {other_claim}")


def disagreement(difference: str) -> InputError:
    return InputError(
        f"Its files disagree: {difference}. If they are parts of one table, save them alike. "
        f"To read only some, {CHOOSE_FILES}."
    )
