"""A line a user: an id, then that user's items. Sequence and graph benchmarks ship in this form."""

from collections.abc import Iterator, Sequence

import polars as pl

from aftertaste.reading.sources.table import SAMPLE_ROWS, Source, Table, streamed
from aftertaste.reading.sources.text import scan_lines


def has_a_line_a_user(lines: Sequence[str]) -> bool:
    rows = [line.split() for line in lines if line.strip()]
    numbers = all(field.isdecimal() for row in rows for field in row)
    return numbers and len(set(map(len, rows))) > 2 and len({row[0] for row in rows}) == len(rows)


def sequences_table(source: Source) -> Table:
    def batches() -> Iterator[pl.DataFrame]:
        ids = pl.col("line").str.extract_all(r"\S+")
        rows = scan_lines(source).select(user=ids.list.first(), item=ids.list.slice(1))
        return (batch.drop_nulls("user").explode("item") for batch in streamed(rows))

    return Table("a line a user", next(batches()).head(SAMPLE_ROWS), batches)
