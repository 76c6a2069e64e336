"""Records inside a row. Each field becomes a column, such as `properties.product_id`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from aftertaste.log.names import ROLES, find, rank
from aftertaste.reading.columns.choices import meaning_of
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.frames import simplified
from aftertaste.reading.sources.records import as_records, record_type
from aftertaste.reading.sources.table import Batch, Table, column_names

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

    def flat(batch: Batch, names: Sequence[str]) -> Batch:
        cells = batch.cells.with_columns(
            as_records(x, written[x.name], batch.place) for x in batch.cells if x.name in written
        )
        return replace(batch, cells=pl.DataFrame([_at(cells, columns[x]).alias(x) for x in names]))

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        sources = list(dict.fromkeys(columns[name][0] for name in names))
        return (flat(batch, names) for batch in table.batches(sources))

    first = next(batch for batch in batches(list(columns)) if len(batch.cells))
    return replace(table, sample=first.cells.head(len(sample)), batches=batches)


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
