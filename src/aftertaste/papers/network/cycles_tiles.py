"""Four-cycles of a dense network, from the common neighbours of item pairs, a tile at a time.

A tile pairs 32 items with every less popular one. One pass over the users who have any of the 32
counts common neighbours, and a second gives each user the sum over their own pairs.

A four-cycle is two users who share two items. With c(i, j) the number of users who have both,

    cycles through item i = Σ over j ≠ i of c (c − 1) / 2
    cycles through user u = Σ over the pairs {i, j} of u's items of (c − 1)

A tile's `table` holds c, with a row for each item and a column, or *lane*, for each of the 32.
"""

from functools import partial

import numpy as np

from aftertaste.log.links import Links
from aftertaste.papers.network.cycles_wedges import by_falling_degree
from aftertaste.papers.network.lanes import LANES, add_to_rows, sum_of_rows
from aftertaste.runtime.arrays import (
    Int32s,
    Int64s,
    Out,
    UInt32s,
    UInt64s,
    aligned_zeros,
    blocks_of,
    starts_of,
)
from aftertaste.runtime.intrinsics import lowest_bit, prefetch
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.tasks import map_threads

_AHEAD = 8  # users by which memory is prefetched
_STEP_ROWS = 2e8  # the most additions to a row that a thread takes at a time
_ONE = np.uint64(1)


def seconds_by_tiles(user_degrees: Int64s, item_degrees: Int64s) -> float:
    """A rough cost, at 1.5 ns an addition to a row, 1 ns an entry scanned and 10 ns a link."""
    degrees = np.sort(item_degrees[item_degrees > 1])[::-1]
    rows = min(_rows_by_tile(degrees).sum(), np.square(user_degrees, dtype=float).sum() / 2)
    scanned = len(degrees) ** 2 / 4 + len(user_degrees) * len(degrees) / LANES
    return float(1e-9 * (1.5 * rows + scanned + 10 * degrees.sum()))


def cycles_by_tiles(links: Links) -> tuple[Int64s, Int64s]:
    """The number of four-cycles through each user, and through each item."""
    order, ranks = by_falling_degree(links.item_degrees)
    starts, items = np.zeros_like(links.starts), np.empty(len(links), np.int32)
    words = np.zeros(len(order) // 64 + 2, np.uint64)
    _rank_rows(links.starts, links.items, ranks, words, starts, items)
    costs = starts_of(_rows_by_tile(links.item_degrees[order]))
    steps = blocks_of(costs, min(_STEP_ROWS, max(costs[-1] / 4, 4e6)))
    degrees = np.diff(starts)
    of_users = -(degrees * (degrees - 1) // 2)  # a user is a common neighbour of their own pairs
    of_items = np.zeros(links.n_items, np.int64)
    for user_sums, item_sums in map_threads(partial(_count, starts, items, len(order)), steps):
        of_users += user_sums
        of_items[order] += item_sums[: len(order)]
    return of_users, of_items


def _rows_by_tile(falling_degrees: Int64s) -> Int64s:
    """The most rows that each tile can add to: the links of its own and of later items."""
    return np.cumsum(falling_degrees[::-1])[::-1][::LANES]


def _count(
    starts: Int64s, items: Int32s, n_items: int, tiles: tuple[int, int]
) -> tuple[Int64s, Int64s]:
    """One task: the `user_sums` and `item_sums` of `_count_tiles`, for a range of tiles."""
    n_users, n_rows = len(starts) - 1, n_items + LANES
    table = aligned_zeros(n_rows * LANES, np.int32)
    user_sums, item_sums = np.zeros(n_users, np.int64), np.zeros(n_rows, np.int64)
    cursors, next_items, tile_users, begins = (
        np.zeros(n_users + _AHEAD, np.int32) for _ in range(4)
    )
    _seek(starts, items, tiles[0] * LANES, cursors, next_items)
    masks = np.empty(n_users, np.uint32)
    _count_tiles(
        starts, items, n_items, *tiles, cursors, next_items, tile_users, begins, masks, table,
        user_sums, item_sums,
    )  # fmt: skip
    return user_sums, item_sums


@kernel
def _rank_rows(
    starts: Int64s,
    items: Int32s,
    ranks: Int32s,
    words: Out[UInt64s],
    new_starts: Out[Int64s],
    ranked: Out[Int32s],
) -> None:
    """Copy the rows (`starts`, `items`) to (`new_starts`, `ranked`), as `ranks` in rising order.

    A row is sorted by setting its bits in `words`, which is zero before. Word 0 takes the items of
    rank −1, which are dropped.
    """
    size = 0
    for user in range(len(starts) - 1):
        for link in range(starts[user], starts[user + 1]):
            rank = ranks[np.uint32(items[link])] + 64
            words[np.uint64(rank >> 6)] |= _ONE << np.uint64(rank & 63)
        for index in range(1, len(words)):
            word, words[index] = words[index], 0
            while word:
                ranked[size] = 64 * (index - 1) + lowest_bit(word)
                word &= word - _ONE
                size += 1
        new_starts[user + 1] = size


@kernel
def _seek(
    starts: Int64s, items: Int32s, first: int, cursors: Out[Int32s], next_items: Out[Int32s]
) -> None:
    """Find each user's first link to an item from `first` on, in the rows (`starts`, `items`).

    Its position goes to `cursors`, and its item to `next_items` (−1 if there is none).
    """
    for user in range(len(starts) - 1):
        low, high = starts[user], starts[user + 1]
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if items[middle] < first else (low, middle)
        cursors[user] = low
        next_items[user] = items[low] if low < starts[user + 1] else -1


@helper
def _collect_cycles(table: Int32s, first: int, n_items: int, item_sums: Int64s) -> None:
    """Add the cycles of the tile that starts at item `first` to `item_sums`, and clear `table`.

    Two items with c common neighbours share c(c − 1)/2 cycles.
    """
    for item in range(np.uint64(first), np.uint64(n_items)):
        total = 0
        for lane in range(np.uint64(LANES)):
            common = np.int64(table[item * np.uint64(LANES) + lane])
            table[item * np.uint64(LANES) + lane] = 0
            item_sums[np.uint64(first) + lane] += common * (common - 1) >> 1
            total += common * (common - 1) >> 1
        item_sums[item] += total


@kernel
def _count_tiles(
    starts: Int64s,
    items: Int32s,
    n_items: int,
    first_tile: int,
    last_tile: int,
    cursors: Out[Int32s],
    next_items: Out[Int32s],
    tile_users: Out[Int32s],
    begins: Out[Int32s],
    masks: Out[UInt32s],
    table: Out[Int32s],
    user_sums: Out[Int64s],
    item_sums: Out[Int64s],
) -> None:
    """Add these tiles' cycles to `user_sums` and `item_sums`.

    Args:
        starts: Where each user's row starts in `items`.
        items: Each user's items as ranks of popularity, in rising order.
        n_items: The number of ranked items.
        first_tile: The first tile to count.
        last_tile: The tile after the last.
        cursors: Each user's first link that no tile has passed, as `_seek` sets it.
        next_items: That link's item, or −1.
        tile_users: Scratch space for the users who have an item of the tile.
        begins: For each of those, their first link in the tile.
        masks: For each of those, a bit for each item of the tile that they have.
        table: Common neighbours: a row an item, and a lane for each of the tile's. Left as zeros.
        user_sums: For each user, the common neighbours over the pairs of their items.
        item_sums: For each ranked item, its cycles.
    """
    for first in range(first_tile * LANES, last_tile * LANES, LANES):
        n_tile_users = 0
        for user in range(len(starts) - 1):
            tile_users[n_tile_users] = user
            n_tile_users += np.uint32(next_items[user]) < first + LANES
        for index in range(n_tile_users):
            prefetch(items, cursors[tile_users[index + _AHEAD]])
            user = tile_users[index]
            link, stop, mask = np.int64(cursors[user]), starts[user + 1], 0
            while link < stop and items[link] < first + LANES:
                mask |= 1 << (items[link] - first)
                link += 1
            masks[index], next_items[user] = mask, items[link] if link < stop else -1
            begins[index], cursors[user] = cursors[user], link
            add_to_rows(table, items, begins[index], stop, masks[index])
        for row in range(first, first + LANES):  # pairs within the tile count once
            for lane in range(row - first, LANES):
                table[row * LANES + lane] = 0
        for index in range(n_tile_users):
            prefetch(items, begins[index + _AHEAD])
            user = tile_users[index]
            stop = starts[user + 1]
            user_sums[user] += sum_of_rows(table, items, begins[index], stop, masks[index])
        _collect_cycles(table, first, n_items, item_sums)
