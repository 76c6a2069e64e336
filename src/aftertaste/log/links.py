"""The bipartite network of a log: its distinct user-item pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import count, expand, group
from aftertaste.log.log import NO_TIME, Log
from aftertaste.runtime.arrays import (
    Bools,
    Int32s,
    Int64s,
    Out,
    frozen,
    lengths_of,
    ranges,
    starts_of,
)
from aftertaste.runtime.jit import helper, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Links:
    """Compressed rows: user u's items are `items[starts[u]:starts[u + 1]]`, in rising order."""

    starts: Int64s
    items: Int32s
    n_items: int

    @classmethod
    def from_pairs(cls, user: Int32s, item: Int32s, n_users: int, n_items: int) -> "Links":
        """Pairs may come in any order, and may repeat."""
        # Grouping by item and then by user sorts each row without a comparison.
        by_item, users = group(item, n_items, user)
        starts, items = _transpose(by_item, users, n_users)
        kept = _drop_repeats(starts, items)
        return cls(frozen(starts), frozen(items[:kept]), n_items)

    def __len__(self) -> int:
        return len(self.items)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached."""
        return {"starts": self.starts, "items": self.items, "n_items": self.n_items}

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def user_degrees(self) -> Int64s:
        return frozen(lengths_of(self.starts))

    @cached_property
    def item_degrees(self) -> Int64s:
        return frozen(count(self.items, self.n_items))

    @cached_property
    def transposed(self) -> "Links":
        """The same network with the two sides exchanged: one row an item, holding its users."""
        return Links(*_transpose(self.starts, self.items, self.n_items), self.n_users)

    def users(self) -> Int32s:
        """The user of each link."""
        return expand(self.starts)

    def rows(self, users: slice | NDArray[Any]) -> tuple["Links", Int64s]:
        """The links of these users, numbered afresh, and the positions that those had."""
        firsts = self.starts[:-1][users]
        lengths = self.starts[1:][users] - firsts
        positions = ranges(firsts, lengths)
        return Links(starts_of(lengths), self.items[positions], self.n_items), positions

    def only_users(self, chosen: Bools) -> tuple["Links", Bools]:
        """The links of these users, who keep their numbers, and which links those are."""
        kept = np.repeat(chosen, self.user_degrees)
        return Links(starts_of(self.user_degrees * chosen), self.items[kept], self.n_items), kept

    def where(self, kept: Bools) -> "Links":
        """Some of the links. Users and items keep their numbers."""
        return Links(starts_of(kept)[self.starts], self.items[kept], self.n_items)

    def holds(self, items: Int32s, users: Int32s | None = None) -> Bools:
        """Whether each of these users, or of all, has a link to each item in their row."""
        users = np.arange(len(items), dtype=np.int32) if users is None else users
        return (self.find(users.repeat(items.shape[1]), items.ravel()) >= 0).reshape(items.shape)

    def find(self, user: Int32s, item: Int32s) -> Int32s:
        """The position of each pair among the links, or -1 if it is not one."""
        positions = np.empty(len(user), np.int32)
        _find(self.starts, self.items, user, item, np.zeros(self.n_items, np.int32), positions)
        return positions

    def matrix(self) -> "csr_array":
        """A copy that the caller may change."""
        from scipy.sparse import csr_array

        rows = np.ones(len(self), np.float32), self.items.copy(), self.starts.astype(np.int32)
        return csr_array(rows, shape=(self.n_users, self.n_items))


def first_events(log: Log) -> Int32s:
    """For each of the log's links, its earliest event. An event without a time counts as last."""
    first = np.full(len(log.links), -1, np.int32)
    times = np.empty(0, np.int64) if log.time is None else log.time
    _earliest(log.links.find(log.user, log.item), times, first)
    return first


def repeat_share(log: Log) -> float:
    """The share of events that choose an item again. A row that is there twice, with one time, is
    not a second choice."""
    if log.time is None or len(log) == len(log.links):
        return 1 - len(log.links) / len(log) if len(log) else 0.0
    first_times = log.time[first_events(log)]
    return float(np.mean(log.time != first_times[log.links.find(log.user, log.item)]))


def _transpose(starts: Int64s, columns: Int32s, n_columns: int) -> tuple[Int64s, Int32s]:
    column_starts = starts_of(count(columns, n_columns))
    rows = np.empty(len(columns), np.int32)
    _scatter_rows(starts, columns, column_starts[:-1].copy(), rows)
    return column_starts, rows


@kernel
def _scatter_rows(starts: Int64s, columns: Int32s, cursors: Out[Int64s], rows: Out[Int32s]) -> None:
    for row in range(len(starts) - 1):
        for position in range(starts[row], starts[row + 1]):
            column = columns[position]
            rows[cursors[column]] = row
            cursors[column] += 1


@kernel
def _drop_repeats(starts: Out[Int64s], items: Out[Int32s]) -> int:
    kept = start = 0
    for user in range(len(starts) - 1):
        previous = -1
        for position in range(start, starts[user + 1]):
            if items[position] != previous:
                previous = items[kept] = items[position]
                kept += 1
        start = starts[user + 1]
        starts[user + 1] = kept
    return kept


@kernel
def _find(
    starts: Int64s,
    items: Int32s,
    user: Int32s,
    item: Int32s,
    latest: Out[Int32s],
    found: Out[Int32s],
) -> None:
    """A user who is asked about many times running has the row spread out over `latest`."""
    spread = -1
    for pair in range(len(user)):
        low, high = starts[user[pair]], starts[user[pair] + 1]
        ahead = pair + (high - low) // 8 + 1
        if user[pair] != spread and ahead < len(user) and user[ahead] == user[pair]:
            spread = user[pair]
            for link in range(low, high):
                latest[items[link]] = link
        if user[pair] == spread:
            link = latest[item[pair]]
            found[pair] = link if low <= link < high and items[link] == item[pair] else -1
        else:
            found[pair] = find_in_row(items, low, high, item[pair])


@helper
def find_in_row(items: Int32s, low: int, high: int, item: int) -> int:
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (items[low + half] <= item)
        size -= half
    return low if size and items[low] == item else -1


@kernel
def _earliest(link_of: Int32s, times: Int64s, first: Out[Int32s]) -> None:
    for event in range(len(link_of)):
        held = first[link_of[event]]
        if held < 0 or (
            len(times) > 0
            and times[event] != NO_TIME
            and (times[held] == NO_TIME or times[event] < times[held])
        ):
            first[link_of[event]] = event
