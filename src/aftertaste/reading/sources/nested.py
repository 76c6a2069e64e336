"""Records inside a row. Each field becomes a column, such as `properties.product_id`.

A record is a struct, or text that holds a JSON object. Structs are opened at every depth, and lists
are left whole. A *role* is what a column is read as: the user, the item, the time and so on.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from aftertaste.log.names import ROLES, find, rank
from aftertaste.reading.clauses import clauses
from aftertaste.reading.columns.choices import meaning_of
from aftertaste.reading.columns.values import PADDING
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.frames import simplified
from aftertaste.reading.sources.records import as_records, record_type
from aftertaste.reading.sources.table import Batch, Table, column_names
from aftertaste.runtime.errors import InputError

FieldPath = tuple[str, ...]  # a column, and then a field at each depth


def flattened(table: Table, options: ReadOptions) -> Table:
    """The table with a column for each field, or unchanged if `_needs_any_field` finds no need."""
    sample = table.sample
    json_types = {x.name: dtype for x in sample if (dtype := record_type(x)) is not None}
    types = dict(sample.schema) | json_types
    record_columns = [name for name in types if name in json_types or types[name] == pl.Struct]
    fields = [each for name in record_columns for each in field_names(name, types[name])]
    plain = [name for name in types if name not in record_columns]
    if not _needs_any_field(fields, plain, options):
        return table
    paths = [path for name, dtype in types.items() for path in _paths((name,), dtype)]
    columns = dict(zip(column_names([".".join(path) for path in paths]), paths, strict=True))

    def decoded(cells: pl.DataFrame, place: Callable[[int], str] | None) -> pl.DataFrame:
        texts = (values for values in cells if values.name in json_types)
        return cells.with_columns(as_records(x, json_types[x.name], place) for x in texts)

    records = decoded(sample, None)
    first = pl.DataFrame({name: _at(records, path) for name, path in columns.items()})

    def column(batch: Batch, name: str) -> pl.Series:
        try:
            return _at(batch.cells, columns[name]).alias(name)
        except pl.exceptions.ColumnNotFoundError:  # the files of a folder may differ
            if len(batch.cells) and _is_required(name, _named_columns(first.schema, options)):
                raise InputError(
                    f"At {batch.place(0)}, the records have no field {name!r}, which those of "
                    "another file have. If they are parts of one table, save them alike."
                ) from None
            return first[name].clear(len(batch.cells))

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        for batch in table.batches(list(dict.fromkeys(columns[name][0] for name in names))):
            whole = replace(batch, cells=decoded(batch.cells, batch.place), padding=PADDING)
            yield replace(whole, cells=pl.DataFrame([column(whole, name) for name in names]))

    def check_column(name: str, role: str) -> None:
        table.check_column(columns.get(name, (name,))[0], role)

    return replace(table, sample=first, batches=batches, check_column=check_column)


def _is_required(name: str, named: set[str]) -> bool:
    """Whether rows without this field might be misread, so that it cannot be filled with nulls.

    That is so if an option has `named` it, or its name suggests an id or a label such as `clicked`.
    """
    is_id = any(rank(name, role) is not None for role in ("user", "item", "session"))
    return name in named or is_id or meaning_of(name) == "label"


def _named_columns(schema: pl.Schema, options: ReadOptions) -> set[str]:
    """The columns that the options give a role or test in `where`, or that hold such a field."""
    roles = (str(x) for role in ROLES if (x := options.get(role)) is not None)
    given = [name for name in roles if name.lower() != "none"]
    given += [name for name, *_ in clauses(options.get("where") or ())]
    column_of = {x: name for name, dtype in schema.items() for x in field_names(name, dtype)}
    found = (
        find(name, list(schema))
        or find(name, list(column_of))  # inside a list of records
        or find(name.rpartition(".")[2], list(schema))  # new events may nest a log's field anew
        for name in given
    )
    return {column_of.get(name, name) for name in found if name}


def field_names(name: str, dtype: pl.DataType) -> list[str]:
    """The full names of the single values in a column, through records and lists."""
    if isinstance(dtype, pl.List | pl.Array):
        return field_names(name, dtype.inner)  # type: ignore[arg-type]
    if isinstance(dtype, pl.Struct):
        return [x for key, each in dtype for x in field_names(f"{name}.{key}", each)]  # type: ignore[arg-type]
    return [name]


def _needs_any_field(fields: list[str], plain: list[str], options: ReadOptions) -> bool:
    """Whether the records must be opened, given their fields' names and the `plain` columns'.

    They must if an option gives a role to a column that is not plain; if no plain column suits a
    role, and either a field does or the role is the item; if `where` mentions a field; or if a
    field's name says whether a row is a choice, as an event type or a quantity does.
    """
    if not fields:
        return False
    for role in ROLES:
        if (given := options.get(role)) is not None:
            wanted = str(given).lower() != "none" and find(str(given), plain) is None
        else:
            # Without an item, the refusal should list the fields to choose from.
            may_be_field = role == "item" or any(rank(name, role) is not None for name in fields)
            wanted = may_be_field and all(rank(name, role) is None for name in plain)
        if wanted:
            return True
    where = str(options.get("where") or "")
    tested = (re.search(rf"\b{re.escape(name.rpartition('.')[2])}\b", where) for name in fields)
    return any(tested) or any(map(meaning_of, fields))


def _paths(path: FieldPath, dtype: pl.DataType) -> Iterator[FieldPath]:
    """The path to each value under `path` that is not itself a struct."""
    if isinstance(dtype, pl.Struct):
        for key, each in dtype:
            yield from _paths((*path, key), each)  # type: ignore[arg-type]
    else:
        yield path


def _at(cells: pl.DataFrame, path: FieldPath) -> pl.Series:
    values = cells[path[0]]
    for key in path[1:]:
        values = values.struct.unnest().get_column(key)
    return simplified(values)
