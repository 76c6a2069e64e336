"""The head of the catalogue: the most popular items, which alone are in a dense operator."""

from dataclasses import dataclass

import numpy as np

from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.operators.rows import Profiles, SignalRows
from aftertaste.recommenders.operators.tiles import multiply
from aftertaste.runtime.arrays import Arrays, Float32s, Float64s, Int32s, Int64s, UInt16s, starts_of


@dataclass(frozen=True, eq=False)
class Head:
    items: Int32s  # by rising number
    column: Int32s  # one an item of the catalogue: its place among `items`, or -1

    @classmethod
    def most_popular(cls, counts: Int64s | Float64s, size: int) -> "Head":
        items = np.sort(np.argsort(-counts, kind="stable")[:size])
        column = np.full(len(counts), -1, np.int32)
        column[items] = np.arange(len(items))
        return cls(items.astype(np.int32), column)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Head":
        return cls(arrays["items"], arrays["column"])

    def arrays(self) -> Arrays:
        return {"items": self.items, "column": self.column}

    def __len__(self) -> int:
        return len(self.items)

    def check(self, n_items: int) -> None:
        items, column = self.items, self.column
        check_array(items, np.int32, None, least=0, below=n_items)
        check_array(column, np.int32, n_items, least=-1, below=len(items))
        require(np.array_equal(np.flatnonzero(column >= 0), items), "a column for each listed item")
        require(np.array_equal(column[items], np.arange(len(items))), "columns in the items' order")

    def product(self, profiles: Profiles, tiles: UInt16s) -> Float32s:
        """The profiles times a tiled matrix that has a row for each item of the head."""
        columns = self.column[profiles.items]
        kept = (columns >= 0) & (profiles.weights != 0)
        indptr = starts_of(kept)[profiles.indptr]
        return multiply(indptr, columns[kept], profiles.weights[kept], tiles)

    def rows(self, profiles: Profiles, tiles: UInt16s) -> SignalRows:
        """The head's scores under a tiled operator of head × head."""
        return SignalRows.dense(self.items, self.product(profiles, tiles)[:, : len(self)])


def with_longer_catalogue(fitted: Arrays, n_items: int) -> Arrays:
    """The same arrays, in which every nested `Head` leaves out the catalogue's new items."""
    return fitted | {
        name: np.pad(column, (0, n_items - len(column)), constant_values=-1)
        for name, column in fitted.items()
        if name.endswith(".column")
    }
