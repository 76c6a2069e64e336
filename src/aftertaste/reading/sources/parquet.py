"""Parquet files, and folders of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from aftertaste.reading.sources.frames import allow_any_time_zone, simplified, slices
from aftertaste.reading.sources.table import (
    SAMPLE_ROWS,
    Batch,
    Source,
    Table,
    column_names,
    is_small,
    numbered,
)

SUFFIXES = (".parquet", ".parq", ".pq")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Spans = dict[Path, range]  # some rows of each of some files


def parquet_parts(folder: str | Path) -> list[Path]:
    """The Parquet files in and under a folder, with part-9 before part-10.

    Names that start with a dot or an underscore are a writer's own records, and are left out.
    """
    root = Path(folder).expanduser()
    parts = [
        path
        for path in root.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(name.startswith((".", "_")) for name in path.relative_to(root).parts)
    ]
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def row_count(part: Source) -> int:
    """From the file's metadata."""
    allow_any_time_zone()
    return _scan(part, None).select(pl.len()).collect().item()


def cut_into_runs(lengths: Mapping[Path, int], rows: int) -> list[Spans]:
    """The files' rows, in order, in runs of this many. A run may start and end inside a file."""
    runs: list[Spans] = [{} for _ in range(0, sum(lengths.values()), rows)]
    before = 0
    for path, length in lengths.items():
        for run in range(before // rows, -(-(before + length) // rows)) if length else ():
            start = run * rows - before
            runs[run][path] = range(max(start, 0), min(start + rows, length))
        before += length
    return runs


def parquet_table(
    parts: Sequence[Source],
    folder: Path | None = None,
    expected: Mapping[str, pl.DataType] | None = None,
    spans: Sequence[range] | None = None,
) -> Table:
    """Each part keeps its own types, and may lack columns that others have.

    `expected` names further columns, and `spans` the rows to take of each part.
    """
    allow_any_time_zone()
    # A query keeps its file's metadata, which for thousands of files would take gigabytes.
    columns, schema = [], dict(expected or {})
    for part in parts:
        own = _scan(part, folder).collect_schema()
        columns.append(column_names(own.names()))
        for name, dtype in zip(columns[-1], own.dtypes(), strict=True):
            if schema.get(name, pl.Null) == pl.Null:
                schema[name] = simplified(pl.Series(dtype=dtype)).dtype
    taken = [range(row_count(part)) for part in parts] if spans is None else spans
    lengths = [len(span) for span in taken]

    def frames(part: int, names: Sequence[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        own = [name for name in names if name in columns[part]] or columns[part][:1]
        query = _scan(parts[part], folder).slice(taken[part].start, lengths[part])
        return slices(query, {name: columns[part].index(name) for name in own}, most)

    def complete(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        absent = [name for name in names if frame.schema.get(name, pl.Null) == pl.Null]
        return frame.with_columns(pl.lit(None, schema[x]).alias(x) for x in absent)[list(names)]

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        for index, part in enumerate(parts):
            file = f" of {part.name!r}" if folder and isinstance(part, Path) else ""
            completed = (complete(frame, names) for frame in frames(index, names))
            yield from numbered(completed, file, first=taken[index].start + 1)

    first = next((index for index, length in enumerate(lengths) if length), 0)
    sample = complete(next(frames(first, list(schema), SAMPLE_ROWS)), list(schema))
    total = sum(lengths)
    return Table("Parquet", sample, batches, is_small(total, len(schema)), rows=total)


def _scan(part: Source, folder: Path | None) -> pl.LazyFrame:
    query = pl.scan_parquet(part, glob=False, hive_partitioning=False)
    if folder is None or not isinstance(part, Path):
        return query
    # Polars would read the folder `store=007` as the number 7.
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name)
    return query.with_columns(
        pl.lit(None if value == _HIVE_NULL else unquote(value), pl.String).alias(key)
        for key, value in pairs
        if key not in query.collect_schema()
    )
