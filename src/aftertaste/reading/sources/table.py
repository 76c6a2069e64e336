"""Rows and columns, before any column has a meaning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from aftertaste.log.names import untyped

SAMPLE_ROWS = 10_000
BATCH_ROWS = 250_000

Source = Path | bytes  # a file, or its content


@dataclass(frozen=True)
class Table:
    """Rows come in batches, as often as asked, so that a source need not fit in memory."""

    format: str
    sample: pl.DataFrame  # the first rows
    batches: Callable[[], Iterator[pl.DataFrame]]
    locate: Callable[[int], str] = lambda row: f"row {row + 1:,}"
    named: bool = True  # False if the columns have only positions
    rows: int | None = None  # if known without reading them
    padded: bool = False  # whether spaces round a value are layout, and not part of it
    notes: tuple[str, ...] = ()
    no_order: str | None = None  # why the order of rows means nothing


def in_memory(frame: pl.DataFrame) -> Callable[[], Iterator[pl.DataFrame]]:
    return lambda: frame.iter_slices(BATCH_ROWS)


def streamed(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    return iter(query.collect_batches(chunk_size=BATCH_ROWS))


def column_names(header: Sequence[str | None]) -> list[str]:
    """Distinct names, with the position standing in for one that is missing."""
    names: list[str] = []
    for position, field in enumerate(header, start=1):
        name = untyped((field or "").strip()) or f"column {position}"
        names.append(f"{name} ({position})" if name in names else name)
    return names


def text_frame(rows: Sequence[Sequence[str | None]], names: Sequence[str]) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    named = zip(names, columns, strict=True)
    return pl.DataFrame([pl.Series(name, column, pl.String) for name, column in named])
