"""Records inside a row. Each field becomes a column, such as `properties.product_id`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from aftertaste.log.names import ROLES, find, rank
from aftertaste.reading.columns.choices import meaning_of
from aftertaste.reading.columns.values import PADDING
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.frames import simplified
from aftertaste.reading.sources.records import as_records, record_type
from aftertaste.reading.sources.table import Batch, Table, column_names
from aftertaste.runtime.errors import InputError

Path = tuple[str, ...]  # a column, and then a field at each depth


def flattened(table: Table, options: ReadOptions) -> Table:
    """With a column for each field, if the reading needs any. Else the same table."""
    sample = table.sample
    written = {x.name: dtype for x in sample if (dtype := record_type(x)) is not None}
    types = dict(sample.schema) | written
    opened = [name for name in types if name in written or types[name] == pl.Struct]
    inner = [each for name in opened for each in field_names(name, types[name])]
    if not _needs_any(inner, [name for name in types if name not in opened], options):
        return table
    paths = [path for name, dtype in types.items() for path in _paths((name,), dtype)]
    columns = dict(zip(column_names([".".join(path) for path in paths]), paths, strict=True))

    def decoded(cells: pl.DataFrame, place: Callable[[int], str] | None) -> pl.DataFrame:
        texts = (values for values in cells if values.name in written)
        return cells.with_columns(as_records(x, written[x.name], place) for x in texts)

    records = decoded(sample, None)
    first = pl.DataFrame({name: _at(records, path) for name, path in columns.items()})

    def column(batch: Batch, name: str) -> pl.Series:
        try:
            return _at(batch.cells, columns[name]).alias(name)
        except pl.exceptions.ColumnNotFoundError:  # the files of a folder may differ
            if len(batch.cells) and _is_telling(name, options):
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


def _is_telling(name: str, options: ReadOptions) -> bool:
    """Whether rows without this field might be misread."""
    is_given = name.rpartition(".")[2] in str([options.get(x) for x in (*ROLES, "where")])
    is_id = any(rank(name, role) is not None for role in ("user", "item", "session"))
    return is_given or is_id or meaning_of(name) == "label"


def field_names(name: str, dtype: pl.DataType) -> list[str]:
    """The full names of the single values in a column, through records and lists."""
    if isinstance(dtype, pl.List | pl.Array):
        return field_names(name, dtype.inner)  # type: ignore[arg-type]
    if isinstance(dtype, pl.Struct):
        return [x for key, each in dtype for x in field_names(f"{name}.{key}", each)]  # type: ignore[arg-type]
    return [name]


def _needs_any(inner: list[str], outer: list[str], options: ReadOptions) -> bool:
    if not inner:
        return False
    for role in ROLES:
        if (given := options.get(role)) is not None:
            wanted = str(given).lower() != "none" and find(str(given), outer) is None
        else:
            # Without an item, the refusal should list the fields to choose from.
            may_be_inner = role == "item" or any(rank(name, role) is not None for name in inner)
            wanted = may_be_inner and all(rank(name, role) is None for name in outer)
        if wanted:
            return True
    where = str(options.get("where") or "")
    tested = (re.search(rf"\b{re.escape(name.rpartition('.')[2])}\b", where) for name in inner)
    return any(tested) or any(map(meaning_of, inner))


def _paths(path: Path, dtype: pl.DataType) -> Iterator[Path]:
    if isinstance(dtype, pl.Struct):
        for key, each in dtype:
            yield from _paths((*path, key), each)  # type: ignore[arg-type]
    else:
        yield path


def _at(cells: pl.DataFrame, path: Path) -> pl.Series:
    values = cells[path[0]]
    for key in path[1:]:
        values = values.struct.unnest().get_column(key)
    return simplified(values)
