"""A log's other columns. Those of a large source are read only when something uses them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from threading import RLock
from typing import overload

import numpy as np
import polars as pl

from aftertaste.runtime.arrays import Bools, Int32s, Int64s

Rows = Bools | Int32s | Int64s | slice

# Threads that want a column wait for the one that reads it, which may read from another log.
_READING = RLock()


@dataclass(frozen=True, eq=False)
class Unread:
    """Columns that are still in the source. All logs made from one reading share this."""

    read: Callable[[Sequence[str]], pl.DataFrame]  # a row for each event that was first read
    events: int
    kept: dict[str, pl.Series] = field(default_factory=dict)

    def get(self, names: Sequence[str]) -> pl.DataFrame:
        with _READING:
            if absent := [name for name in names if name not in self.kept]:
                self.kept.update(self.read(absent).to_dict())
        return pl.DataFrame([self.kept[name] for name in names])


@dataclass(frozen=True, eq=False)
class Columns:
    """A table with a row for each event.

    Its names, and a selection of its rows, cost no reading. A column is read when its values are
    first asked for; `select` reads several in one pass.
    """

    held: pl.DataFrame = field(default_factory=pl.DataFrame)  # those in memory
    columns: list[str] = field(default_factory=list)  # the names of all, in order
    unread: Unread | None = None
    rows: Int32s | None = None  # each event's row of `unread`, if events were dropped or moved

    @staticmethod
    def of(table: "pl.DataFrame | Columns") -> "Columns":
        return table if isinstance(table, Columns) else Columns(table, table.columns)

    @property
    def width(self) -> int:
        return len(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[pl.Series]:
        return iter(self.select(self.columns))

    @overload
    def __getitem__(self, key: str) -> pl.Series: ...
    @overload
    def __getitem__(self, key: Rows) -> "Columns": ...
    def __getitem__(self, key: str | Rows) -> "pl.Series | Columns":
        """A column by its name, or some rows of all columns."""
        if isinstance(key, str):
            return self.select(key).to_series()
        if not isinstance(key, slice) and key.dtype == bool:
            key = np.flatnonzero(key)
        held = self.held[key] if self.held.width else self.held
        if self.unread is None:
            return replace(self, held=held)
        if self.rows is not None:
            rows = self.rows[key]
        elif isinstance(key, slice):
            rows = np.arange(*key.indices(self.unread.events), dtype=np.int32)
        else:
            rows = key.astype(np.int32, copy=False)
        return replace(self, held=held, rows=rows)

    def select(self, names: str | Sequence[str]) -> pl.DataFrame:
        """These columns, as a Polars table."""
        names = [names] if isinstance(names, str) else names
        found = self.held.to_dict()
        wanted = [name for name in names if name in self.columns and name not in found]
        if wanted and self.unread is not None:
            read = self.unread.get(wanted)
            found |= (read if self.rows is None else read[self.rows]).to_dict()
        return pl.DataFrame([found[name] for name in names])

    def with_columns(self, *columns: pl.Series) -> "Columns":
        """With these columns added, or in place of those of the same names."""
        held = pl.DataFrame(self.held.to_dict() | {values.name: values for values in columns})
        return replace(self, held=held, columns=list(dict.fromkeys(self.columns + held.columns)))
