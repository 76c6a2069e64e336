"""A batch of users on its way through the engine, and the scores that a model gives it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Int32s, Int64s

SLICE_BYTES = 2**23  # scores that stay in the last cache between being made and being counted


@dataclass(frozen=True, eq=False)
class UserBatch:
    """Row r of `own` and of `probe` belongs to `users[r]`.

    A scorer may cut a batch into smaller ones. The places say where their results then belong.
    """

    users: Int32s
    own: Links
    probe: Links
    own_places: Int64s  # each own link's position among the links of the histories
    places: Int64s  # each user's position in the task's results
    probe_places: Int64s  # each probe link's

    @classmethod
    def of(cls, users: Int32s, history_links: Links, probe: Links | None = None) -> "UserBatch":
        own, own_places = history_links.rows(users)
        if probe is None:
            probe = Links(np.zeros(len(users) + 1, np.int64), own.items[:0], own.n_items)
        else:
            probe = probe.rows(users)[0]
        return cls(users, own, probe, own_places, np.arange(len(users)), np.arange(len(probe)))

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | Int64s) -> "UserBatch":
        own, own_kept = self.own.rows(rows)
        probe, probe_kept = self.probe.rows(rows)
        places = self.own_places[own_kept], self.places[rows], self.probe_places[probe_kept]
        return UserBatch(self.users[rows], own, probe, *places)


@dataclass(frozen=True, eq=False)
class ScoreRows:
    """One row for each user of a batch, laid end to end. Ranking them overwrites some.

    A row either holds the whole catalogue or lists its columns, and then the rest score zero.
    """

    batch: UserBatch
    values: NDArray[Any]
    indptr: Int64s
    order: Int32s  # the item of each column
    own: Int32s  # where in its row each of the batch's own links lies
    probe: Int32s  # and each probe link
    columns: Int32s | None = None  # beside `values`, if the rows list their columns

    @classmethod
    def whole(cls, batch: UserBatch, values: NDArray[Any], layout: "ItemOrder") -> "ScoreRows":
        """From a users × columns array, which may be padded on the right with NaN."""
        indptr = np.arange(len(batch) + 1) * values.shape[1]
        own, probe = layout.column[batch.own.items], layout.column[batch.probe.items]
        return cls(batch, values.reshape(-1), indptr, layout.order, own, probe)

    def items(self) -> Int32s:
        """The item of each value, for rows that list their columns."""
        return self.order[self.columns]

    def grid(self) -> NDArray[Any]:
        """Users × columns, for rows that hold the whole catalogue."""
        return self.values.reshape(len(self.batch), -1)[:, : len(self.order)]


@dataclass(frozen=True, eq=False)
class ItemOrder:
    """A permutation of the catalogue, such as the order of a scorer's columns."""

    order: Int32s  # the item of each column
    column: Int32s  # the column of each item

    @classmethod
    def plain(cls, n_items: int) -> "ItemOrder":
        items = np.arange(n_items, dtype=np.int32)
        return cls(items, items)

    @classmethod
    def by(cls, keys: NDArray[Any]) -> "ItemOrder":
        """Lowest key first."""
        order = np.argsort(keys, kind="stable").astype(np.int32)
        column = np.empty_like(order)
        column[order] = np.arange(len(order), dtype=np.int32)
        return cls(order, column)


def rows_within(size: int, row_bytes: int) -> int:
    """How many rows fit in `size` bytes. Blocks decide the last bits of some sums, so their size
    never depends on the memory limit."""
    return max(1, size // max(row_bytes, 1))
