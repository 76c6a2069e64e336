"""Parquet files, and folders of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from aftertaste.reading.sources.table import SAMPLE_ROWS, Source, Table, streamed

SUFFIXES = (".parquet", ".parq", ".pq")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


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


def parquet_table(
    parts: Sequence[Source],
    folder: Path | None = None,
    expected: Mapping[str, pl.DataType] | None = None,
) -> Table:
    """Each part keeps its own types, and may lack columns that others have."""
    queries = [_scan(part, folder) for part in parts]
    lengths = [query.select(pl.len()).collect().item() for query in queries]
    schema = dict(expected or {})
    for query in queries:
        for name, dtype in query.collect_schema().items():
            if schema.get(name, pl.Null) == pl.Null:
                schema[name] = dtype

    def complete(batch: pl.DataFrame) -> pl.DataFrame:
        absent = [name for name in schema if batch.schema.get(name, pl.Null) == pl.Null]
        return batch.with_columns(pl.lit(None, schema[name]).alias(name) for name in absent)

    def batches() -> Iterator[pl.DataFrame]:
        return (complete(batch) for query in queries for batch in streamed(query))

    def locate(row: int) -> str:
        index = 0
        while row >= lengths[index]:
            row, index = row - lengths[index], index + 1
        part = parts[index]
        return f"row {row + 1:,}" + (
            f" of {part.name}" if folder and isinstance(part, Path) else ""
        )

    first = next((query for query, rows in zip(queries, lengths, strict=True) if rows), queries[0])
    sample = complete(first.head(SAMPLE_ROWS).collect())[list(schema)]
    return Table("Parquet", sample, batches, locate, rows=sum(lengths))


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
