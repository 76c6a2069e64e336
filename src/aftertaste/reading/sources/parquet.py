"""Parquet files, whose columns and rows are known from their metadata."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import polars as pl

from aftertaste.reading.sources.frames import allow_any_time_zone, simplified, slices
from aftertaste.reading.sources.merging import Merged, Part, Schema
from aftertaste.reading.sources.table import (
    BATCH_ROWS,
    Batch,
    FileOrBytes,
    Table,
    column_names,
    numbered,
)
from aftertaste.runtime.errors import InputError

_MOST_DIGITS = 38  # of a decimal in Polars. BigQuery's BIGNUMERIC has 76.

_Source = FileOrBytes | str  # text is an address in a bucket


def row_count(source: _Source) -> int:
    return _scan(source).select(pl.len()).collect().item()


def parquet_part(source: _Source, name: str = "") -> Part:
    # The query is not kept: with their metadata, those of thousands of files would take gigabytes.
    query = _scan(source)
    schema, unreadable = _columns(tuple(query.collect_schema().items()))
    rows = range(query.select(pl.len()).collect().item())
    return Part(name, schema, partial(_batches, source, list(schema)), rows, unreadable)


def parquet_table(merged: Merged, notes: Sequence[str] = ()) -> Table:
    return merged.table(Table("Parquet", pl.DataFrame(), merged.batches, False, notes=(*notes,)))


@lru_cache(maxsize=16)
def _columns(stored: tuple[tuple[str, pl.DataType], ...]) -> tuple[Schema, dict[str, str]]:
    """The types that the columns are read in, and the stored types of those that cannot be."""
    schema: dict[str, pl.DataType] = {}
    unreadable = {}
    for name, (_, dtype) in zip(column_names([x for x, _ in stored]), stored, strict=True):
        if _is_too_wide(dtype):
            schema[name], unreadable[name] = pl.Null(), "Decimal256"
        else:
            schema[name] = simplified(pl.Series(dtype=dtype)).dtype
    return schema, unreadable


def _is_too_wide(dtype: object) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_is_too_wide(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _is_too_wide(dtype.inner)
    return isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS


def _batches(
    source: _Source, columns: list[str], names: Sequence[str], rows: range | None
) -> Iterator[Batch]:
    assert rows is not None
    query = _scan(source).slice(rows.start, len(rows))
    at_once = len(rows) if len(rows) <= BATCH_ROWS else None  # which costs less than a stream
    frames = slices(query, {name: columns.index(name) for name in names}, at_once)
    return numbered(frames, first=rows.start + 1)


def _scan(source: _Source) -> pl.LazyFrame:
    allow_any_time_zone()
    query = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    if isinstance(source, str):  # whose first bytes have not been seen
        try:
            query.collect_schema()
        except pl.exceptions.ComputeError as error:
            if "out of specification" not in str(error):
                raise
            raise InputError(
                "It is not Parquet, or not whole, and only Parquet is read from a bucket. Pick "
                "the parts with a pattern such as `**/*.parquet`, or copy it to this machine."
            ) from error
    return query
