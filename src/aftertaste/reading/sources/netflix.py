"""The Netflix Prize's layout: a line with an item and a colon, then that item's ratings."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from aftertaste.reading.sources.table import SAMPLE_ROWS, Source, Table, streamed
from aftertaste.reading.sources.text import scan_lines
from aftertaste.runtime.errors import InputError

_FIELDS = ["user", "rating", "date"]


def is_netflix(lines: Sequence[str]) -> bool:
    return bool(lines and re.fullmatch(r"\d+:\s*", lines[0]))


def netflix_table(sources: Sequence[Source]) -> Table:
    def located() -> Iterator[tuple[Source, pl.DataFrame]]:
        return ((source, batch) for source in sources for batch in _events(source))

    def batches() -> Iterator[pl.DataFrame]:
        return (batch.drop("line") for _, batch in located())

    def locate(row: int) -> str:
        for source, batch in located():  # noqa: B007
            if row < len(batch):
                break
            row -= len(batch)
        return _place(source, batch["line"][row])

    sample = pl.concat(islice(batches(), 3)).head(SAMPLE_ROWS)
    return Table("Netflix Prize text", sample, batches, locate, padded=True)


def _events(source: Source) -> Iterator[pl.DataFrame]:
    text, item = pl.col("text"), None
    lines = scan_lines(source).select(text=pl.col("line").str.strip_chars())
    for batch in streamed(lines.with_row_index("line", 1).filter(text != "")):
        heading = pl.when(text.str.ends_with(":")).then(text.str.strip_suffix(":"))
        batch = batch.with_columns(item=heading.forward_fill().fill_null(pl.lit(item, pl.String)))
        item = batch["item"].last() or item
        events = batch.filter(~text.str.ends_with(":")).with_columns(text.str.split(","))
        malformed = events.filter((text.list.len() != len(_FIELDS)) | pl.col("item").is_null())
        if len(malformed):
            raise InputError(
                f"The row at {_place(source, malformed['line'][0])} is malformed: an item and a "
                "colon come first, then lines of user,rating,date. Correct or remove it."
            )
        events = events.with_columns(text.list.to_struct(fields=_FIELDS)).unnest("text")
        yield events.select("line", "user", "item", *_FIELDS[1:])


def _place(source: Source, line: int) -> str:
    return f"line {line}" + (f" of {source.name}" if isinstance(source, Path) else "")
