"""Pushing one user's resource along the links that it reaches, and no others.

The cost is the number of paths item → user → item from the user's items, whatever the log's size.
"""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.operators.degrees import sum_rows
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel


class Pusher:
    """The links from both sides. `sources` below has one row of items for each user to score."""

    def __init__(self, links: Links, user_weights: Float32s) -> None:
        self.links, self.by_item, self.user_weights = links, links.transposed, user_weights
        self.item_paths = sum_rows(self.by_item, links.user_degrees)

    def paths(self, sources: Links) -> Float64s:
        """At most how many links each row's last step takes."""
        return np.minimum(sum_rows(sources, self.item_paths), len(self.links))

    def push_whole(self, sources: Links, resource: Float32s, rows: Float32s) -> None:
        """Add to rows that hold the whole catalogue."""
        _push_whole(*self._arguments(sources, resource), rows)

    def push_listed(
        self, sources: Links, resource: Float32s, required: Links
    ) -> tuple[Int64s, Int32s, Float32s]:
        """Compressed rows that list their `required` items, and then what is reached."""
        room = int(self.paths(sources).sum()) + len(required)
        indptr = np.zeros(sources.n_users + 1, np.int64)
        columns, values = np.empty(room, np.int32), np.zeros(room, np.float32)
        slots = np.zeros(self.links.n_items, np.int32)
        arguments = self._arguments(sources, resource)
        _push_listed(*arguments, required.starts, required.items, slots, indptr, columns, values)
        return indptr, columns[: indptr[-1]], values[: indptr[-1]]

    def _arguments(
        self, sources: Links, resource: Float32s
    ) -> tuple[
        Int64s, Int32s, Float32s, Int64s, Int32s, Int64s, Int32s, Float32s, Float32s, Int32s
    ]:
        links, by_item = self.links, self.by_item
        return (
            sources.starts, sources.items, resource, by_item.starts, by_item.items, links.starts,
            links.items, self.user_weights, np.zeros(links.n_users, np.float32),
            np.empty(links.n_users + 1, np.int32),
        )  # fmt: skip


@helper
def _reach_users(
    first: int,
    last: int,
    sources: Int32s,
    resource: Float32s,
    item_indptr: Int64s,
    users: Int32s,
    held: Float32s,
    reached: Int32s,
) -> int:
    """The first step, from `sources[first:last]`. Returns how many users it wrote to `reached`.

    The arguments are those of `_push_whole`. Every resource is positive, so a user who holds
    nothing is new.
    """
    count = 0
    for source in range(first, last):
        item = sources[source]
        for link in range(np.uint64(item_indptr[item]), np.uint64(item_indptr[item + 1])):
            user = np.uint32(users[link])
            reached[count] = user
            count += held[user] == 0
            held[user] += resource[source]
    return count


@kernel
def _push_whole(
    source_indptr: Int64s,
    sources: Int32s,
    resource: Float32s,
    item_indptr: Int64s,
    users: Int32s,
    indptr: Int64s,
    items: Int32s,
    user_weights: Float32s,
    held: Out[Float32s],
    reached: Out[Int32s],
    rows: Out[Grid[Float32s]],
) -> None:
    """Zhou et al.'s two steps (Physical Review E 76, 046115), from each row of sources.

    Args:
        source_indptr, sources, resource: Each row's items, and what they start with.
        item_indptr, users: The training links by item. `indptr` and `items` are those by user.
        user_weights: The second step's, one a training user.
        held: Zeros, one a training user, which are left as zeros.
        reached: Room for the users whom a row reaches.
        rows: The scores, which are added to.
    """
    for row in range(len(rows)):
        first, last = source_indptr[row], source_indptr[row + 1]
        count = _reach_users(first, last, sources, resource, item_indptr, users, held, reached)
        values = rows[row]
        for index in range(count):
            user = reached[index]
            amount = held[user] * user_weights[user]
            held[user] = 0
            for link in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
                values[np.uint32(items[link])] += amount


@kernel
def _push_listed(
    source_indptr: Int64s,
    sources: Int32s,
    resource: Float32s,
    item_indptr: Int64s,
    users: Int32s,
    indptr: Int64s,
    items: Int32s,
    user_weights: Float32s,
    held: Out[Float32s],
    reached: Out[Int32s],
    required_indptr: Int64s,
    required: Int32s,
    slots: Out[Int32s],
    row_indptr: Out[Int64s],
    columns: Out[Int32s],
    values: Out[Float32s],
) -> None:
    """`_push_whole`, whose first ten arguments it shares, into rows that list their columns.

    Args:
        required_indptr, required: The items that each row lists first, reached or not.
        slots: Zeros, one an item. Each becomes one past where its item was last listed, so no row
            needs clearing.
        row_indptr, columns, values: The result, as compressed rows.
    """
    size = 0
    for row in range(len(row_indptr) - 1):
        start = size
        for entry in range(required_indptr[row], required_indptr[row + 1]):
            columns[size] = required[entry]
            size += 1
            slots[required[entry]] = size
        first, last = source_indptr[row], source_indptr[row + 1]
        count = _reach_users(first, last, sources, resource, item_indptr, users, held, reached)
        for index in range(count):
            user = reached[index]
            amount = held[user] * user_weights[user]
            held[user] = 0
            for link in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
                item = np.uint32(items[link])
                if slots[item] <= start:
                    columns[size] = item
                    size += 1
                    slots[item] = size
                values[np.uint32(slots[item] - 1)] += amount
        row_indptr[row + 1] = size
