"""Tables whose columns have types: Polars, pandas, Arrow and sparse matrices."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.names import is_known
from aftertaste.reading.columns.roles import looks_like_ratings
from aftertaste.reading.sources.table import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Table,
    column_names,
    is_small,
    numbered,
)
from aftertaste.runtime.errors import InputError

_FEW_COLUMNS = 20  # of a lazy query, up to which all are read at once
_LAST_NANOSECOND = 2**63 - 1
_TWO_DAYS = 2 * 86_400 * 10**9
# 0001-01-01 and 9999-12-31 in nanoseconds since 1970, wrapped round to 64 bits: 1754 and 1816.
_WRAPPED = [(x * 10**9 + 2**63) % 2**64 - 2**63 for x in (-62_135_596_800, 253_402_214_400)]


def as_frame(source: Any) -> Any:
    """A table that can be read again, and that its owner's later assignments leave alone."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.clone()
    if hasattr(source, "tocoo"):
        return source
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        levels = [name for name in source.index.names if name and is_known(str(name))]
        levels = [name for name in levels if name not in source.columns]
        return source.reset_index(levels) if levels else source.copy(deep=False)
    if hasattr(source, "__arrow_c_stream__"):
        allow_any_time_zone()
        return pl.DataFrame(source)
    if isinstance(source, Mapping):
        try:
            return pl.DataFrame({str(name): x for name, x in source.items()}, strict=False)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Each key must hold a list of values ({error}).") from error
    raise InputError(
        f"A log cannot be read from {type(source).__name__}. Give a path, a pandas, Polars or "
        "Arrow table, or a SciPy sparse matrix."
    )


def frame_table(frame: Any) -> Table:
    """`frame` comes from `as_frame`."""
    if hasattr(frame, "tocoo"):
        return _sparse_table(frame)
    lazy = isinstance(frame, pl.LazyFrame)
    titles = frame.collect_schema().names() if lazy else list(map(str, frame.columns))
    named = not all(re.fullmatch(r"(column_|f)?\d+", title) for title in titles)
    columns = column_names(titles if named else [""] * len(titles))

    def frames(names: Sequence[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        return slices(frame, {name: columns.index(name) for name in names}, most)

    return Table(
        format="Polars table" if isinstance(frame, pl.DataFrame | pl.LazyFrame) else "pandas table",
        sample=next(frames(columns, SAMPLE_ROWS)),
        batches=lambda names: numbered(frames(names)),
        # A query may give its rows in another order the next time.
        small=len(columns) <= _FEW_COLUMNS if lazy else is_small(len(frame), len(columns)),
        named=named,
        rows=None if lazy else len(frame),
    )


def slices(frame: Any, positions: Mapping[str, int], most: int | None) -> Iterator[pl.DataFrame]:
    """The columns at these positions, under these names: the first `most` rows, or all in turn."""
    if isinstance(frame, pl.LazyFrame):
        query = frame.select(pl.nth(at).alias(name) for name, at in positions.items())
        first = [query.head(most).collect()] if most else None
        parts = first or query.collect_batches(chunk_size=BATCH_ROWS)
        yield from (pl.DataFrame([simplified(values) for values in part]) for part in parts)
        return

    def column(at: int, rows: slice) -> pl.Series:
        if isinstance(frame, pl.DataFrame):
            return simplified(frame.to_series(at)[rows])
        return _from_pandas(frame.iloc[rows, at])

    for start in range(0, 1 if most else len(frame), BATCH_ROWS):
        rows = slice(start, start + (most or BATCH_ROWS))
        yield pl.DataFrame([column(at, rows).alias(name) for name, at in positions.items()])


def simplified(values: pl.Series) -> pl.Series:
    """In a type that the rest of the reading, and every writer, can work with."""
    dtype = values.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
        values = _without_overflows(values)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return values.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    if dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6  # seconds
    if dtype == pl.Object:
        return _from_objects(values.to_list()).alias(values.name)
    return values.ext.storage() if hasattr(dtype, "ext_storage") else values


def _without_overflows(times: pl.Series) -> pl.Series:
    """Spark's INT96 times hold years that nanoseconds cannot, as placeholders for "never".

    Polars 2 reads them as the last nanosecond, and Polars 1 wraps them round. A wrapped time is
    whole microseconds from its placeholder, which a true time of that day is not.
    """
    ticks = times.to_physical()
    least = ticks.min()
    if not isinstance(least, int) or (least >= 0 and ticks.max() != _LAST_NANOSECOND):
        return times
    overflows = ticks == _LAST_NANOSECOND
    for day in _WRAPPED:
        is_near = ticks.is_between(day - _TWO_DAYS, day + _TWO_DAYS)
        overflows |= is_near & (ticks % 1000 == day % 1000)
    return ticks.set(overflows.fill_null(False), None).cast(times.dtype)


def _from_pandas(values: Any) -> pl.Series:
    """A column at a time, which needs no PyArrow and lets one column mix numbers with text."""
    if values.dtype == "category":
        categories = _from_pandas(values.cat.categories.to_series())
        return categories.gather(pl.Series(values.cat.codes.to_numpy()).replace(-1, None))
    if getattr(values.dtype, "tz", None) is not None:
        values = values.dt.tz_convert("UTC").dt.tz_localize(None)
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if values.dtype == "datetime64[s]":  # a unit that Polars lacks
        values = values.astype("datetime64[ms]")
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
        return pl.Series(values.to_numpy(), nan_to_null=True)
    if values.dtype.kind in "biuf" and hasattr(values.dtype, "numpy_dtype"):  # with a mask
        numbers = pl.Series(values.to_numpy(values.dtype.numpy_dtype, na_value=0), nan_to_null=True)
        return numbers.set(pl.Series(values.isna().to_numpy()), None)
    return _from_objects(values.to_numpy(object, na_value=None).tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    """Integers, bytes or lists if all are such, and else text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {bytes} or (kinds == {int} and all(abs(each or 0) < 2**63 for each in cells)):
        return pl.Series(cells)
    if kinds and kinds <= {list, tuple, np.ndarray}:
        return pl.Series([None if each is None else list(each) for each in cells], strict=False)
    if kinds <= {str}:
        with suppress(UnicodeError):
            return pl.Series(cells, dtype=pl.String)
    return pl.Series([None if each is None else _as_text(each) for each in cells], dtype=pl.String)


def _as_text(cell: object) -> str:
    """Half an emoji becomes a question mark."""
    text = json.dumps(cell, default=str, skipkeys=True) if isinstance(cell, dict) else str(cell)
    text = text.encode(errors="replace").decode()
    return text.removesuffix(".0") if isinstance(cell, float) else text


def _sparse_table(matrix: Any, first_id: int = 0) -> Table:
    """Rows are users and columns items, named by their index. A stored zero is no event."""
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError("A matrix needs real numbers, with a row a user and a column an item.")
    entries = matrix.tocoo()
    ids = {"user": entries.row + first_id, "item": entries.col + first_id}
    frame = pl.DataFrame(ids | {"value": entries.data})[(entries.data != 0).nonzero()[0]]
    if frame["value"].n_unique() > 1 and looks_like_ratings(frame["value"]):
        frame = frame.rename({"value": "rating"})
    return replace(
        frame_table(frame),
        format="sparse matrix",
        skipped={"stored zero": entries.nnz - len(frame)},
        no_order="A sparse matrix does not record the order of events.",
    )


def matrix_market_table(content: bytes) -> Table:
    """Ids count from 1, as in the file."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    try:
        if mminfo(io.BytesIO(content))[2] > len(content):
            raise ValueError("it declares more entries than it has room for")
        matrix = coo_array(mmread(io.BytesIO(content)))
    except (ValueError, OverflowError) as error:
        raise InputError(f"It is no valid MatrixMarket file: {error}. Correct it.") from error
    return replace(_sparse_table(matrix, first_id=1), format="MatrixMarket")


def allow_any_time_zone() -> None:
    """Polars panics at a zone such as +05:30, though the stored times are in UTC anyway.

    The variable is never unset. Polars' own threads look it up at each read, also of a column that
    is read late, and changing the environment under a native thread can crash it.
    """
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
