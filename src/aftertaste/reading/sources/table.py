"""Rows and columns, before any column has a meaning."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from aftertaste.log.names import untyped
from aftertaste.reading.columns.values import PADDING
from aftertaste.runtime.errors import InputError

SAMPLE_ROWS = 10_000
BATCH_ROWS = 250_000
MOST_COLUMNS = 10_000
_FEW_CELLS = 1_000_000

FileOrBytes = Path | bytes


class NoRows(InputError):
    """The source is empty: a fault in a log, but not in a day's new events."""

    def __init__(self, message: str = "It holds no events.") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Batch:
    cells: pl.DataFrame
    place: Callable[[int], str]  # where a row is in the source, such as "line 12"
    skipped: Mapping[str, int] = field(default_factory=dict)  # lines that are no rows, by kind
    padding: str = PADDING  # the kinds of white space that its cells may hold


Batches = Callable[[Sequence[str]], Iterator[Batch]]


@dataclass(frozen=True)
class Table:
    """Rows come in batches, as often as asked, so that a source need not fit in memory."""

    format: str
    sample: pl.DataFrame  # the first rows, with all columns
    batches: Batches  # takes the names of the columns to read
    small: bool  # whether reading every column costs next to nothing
    named: bool = True  # False if the columns have only positions
    rows_are_users: bool = False  # whether the column `user` only numbers the baskets
    rows: int | None = None  # if known without reading them
    padded: bool = False  # whether spaces round a value are layout, and not part of it
    skipped: Mapping[str, int] = field(default_factory=dict)  # lines above the first batch
    rounded: Mapping[str, str] = field(default_factory=dict)  # column -> where it has lost digits
    field_types: Mapping[str, str] = field(default_factory=dict)  # as RecBole's headers declare
    no_order: str | None = None  # why the order of rows means nothing
    notes: tuple[str, ...] = ()  # for the log's origin, such as the files that were not read
    # Takes a column and its role, and refuses one that the files of a folder disagree on.
    check_column: Callable[[str, str], None] = lambda column, role: None

    def check_ids(self, column: str) -> None:
        self.check_column(column, "id")
        if column in self.rounded:
            raise InputError(
                f"At {self.rounded[column]}, column {column!r} holds a number of over 15 digits, "
                "which a spreadsheet rounds, so ids may have merged. Export the ids as text."
            )


def is_small(rows: int, columns: int) -> bool:
    return rows * columns <= _FEW_CELLS


def numbered(frames: Iterable[pl.DataFrame], first: int = 1) -> Iterator[Batch]:
    """Batches whose rows are known by their number."""
    for frame in frames:
        yield Batch(frame, lambda row, first=first: f"row {first + row:,}")  # type: ignore[misc]
        first += len(frame)


def first_rows(batches: Iterable[Batch], names: Sequence[str]) -> pl.DataFrame:
    """The sample of a table of text."""
    filled = (batch.cells.head(SAMPLE_ROWS) for batch in batches if len(batch.cells))
    return next(filled, pl.DataFrame(schema=dict.fromkeys(names, pl.String)))


def column_names(header: Sequence[str | None]) -> list[str]:
    """Distinct names, with the position standing in for one that is missing."""
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"It has more columns than the limit of {MOST_COLUMNS:,}. Save the ones that you "
            "need. If a line holds a user and then many items, give --layout lists."
        )
    names: dict[str, None] = {}
    for position, title in enumerate(header, start=1):
        name = untyped((title or "").strip()) or f"column {position}"
        # Polars would take `*` and `^a.*$` for patterns.
        while name in names or name == "*" or (name[0], name[-1]) == ("^", "$"):
            name = f"{name} ({position})"
        names[name] = None
    return list(names)
