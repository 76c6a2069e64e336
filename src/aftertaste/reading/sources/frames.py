"""Tables that are already in memory: Polars, pandas, Arrow and SciPy's sparse matrices."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from aftertaste.log.names import is_known
from aftertaste.reading.columns.roles import looks_like_ratings
from aftertaste.reading.sources.table import SAMPLE_ROWS, Table, column_names, in_memory, streamed
from aftertaste.runtime.errors import InputError


def frame_table(source: Any) -> Table:
    if isinstance(source, pl.LazyFrame):
        return Table("Polars table", source.head(SAMPLE_ROWS).collect(), lambda: streamed(source))
    if hasattr(source, "tocoo"):
        return _sparse_table(source)
    if isinstance(source, pl.DataFrame):
        kind, frame = "Polars table", source
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        kind, frame = "pandas table", _from_pandas(source)
    elif hasattr(source, "__arrow_c_stream__"):
        kind, frame = "Arrow table", pl.DataFrame(source)
    elif isinstance(source, Mapping):
        kind, frame = "table", pl.DataFrame(dict(source), strict=False)
    else:
        raise InputError(
            f"A log cannot be read from {type(source).__name__}. Give a path, a pandas, Polars or "
            "Arrow table, or a SciPy sparse matrix."
        )
    named = not all(re.fullmatch(r"(column_|f)?\d+", name) for name in frame.columns)
    names = column_names(frame.columns if named else [""] * frame.width)
    frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
    return Table(kind, frame.head(SAMPLE_ROWS), in_memory(frame), named=named, rows=len(frame))


def _from_pandas(table: Any) -> pl.DataFrame:
    """A column at a time, which needs no PyArrow and lets one column mix numbers with text."""
    levels = [name for name in table.index.names if name and is_known(str(name))]
    if levels := [name for name in levels if name not in table.columns]:
        table = table.reset_index(levels)
    names = column_names([str(name) for name in table.columns])
    return pl.DataFrame([_column(table.iloc[:, at]).alias(name) for at, name in enumerate(names)])


def _column(values: Any) -> pl.Series:
    if getattr(values.dtype, "tz", None) is not None:
        values = values.dt.tz_convert("UTC").dt.tz_localize(None)
    if values.dtype == "datetime64[s]":  # a unit that Polars lacks
        values = values.astype("datetime64[ms]")
    if type(values.dtype).__module__.startswith("numpy") and values.dtype.kind != "O":
        return pl.Series(values.to_numpy(), nan_to_null=True)
    texts = values.astype("string").to_numpy(object, na_value=None)
    return pl.Series(texts.tolist(), dtype=pl.String)


def _sparse_table(matrix: Any) -> Table:
    """Rows are users and columns items, named by their index. A stored zero is no event."""
    if matrix.ndim != 2:
        raise InputError("A sparse matrix needs two dimensions: a row a user, a column an item.")
    entries = matrix.tocoo()
    frame = pl.DataFrame({"user": entries.row, "item": entries.col, "value": entries.data})
    frame = frame.filter(pl.col("value").cast(pl.Float64) != 0)
    zeros = entries.nnz - len(frame)
    if frame["value"].n_unique() > 1 and looks_like_ratings(frame["value"]):
        frame = frame.rename({"value": "rating"})
    return Table(
        format="sparse matrix",
        sample=frame.head(SAMPLE_ROWS),
        batches=in_memory(frame),
        rows=len(frame),
        notes=(f"Stored zeros, which are not events: {zeros:,}.",) * bool(zeros),
        no_order="A sparse matrix does not record the order of events.",
    )
