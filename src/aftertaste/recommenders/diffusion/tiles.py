"""Rows of the item-item matrix S, worked out in advance for the most popular items."""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.vectors import LANES, add, load, store, zero
from aftertaste.recommenders.ranking.batches import slices
from aftertaste.runtime.arrays import Float32s, Int32s, Int64s, Out, aligned_zeros
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import for_each

_TILES_A_TASK = 8


def padded(n_items: int) -> int:
    """Rounded up to whole tiles."""
    return -(-n_items // LANES) * LANES


def build_operator(links: Links, user_weights: Float32s, hubs: int) -> Float32s:
    """Tile t holds S(β, α) for the first `hubs` items β and for α from 32t to 32t + 31.

    S is symmetric, so each tile is worked out from its own items onwards, and mirrored. That is
    cheapest with the most popular items first.
    """
    width = padded(links.n_items)
    operator = aligned_zeros(width * hubs).reshape(width // LANES, hubs, LANES)

    def fill(tiles: slice) -> None:
        cursors = links.starts[:-1].copy()
        column, marks = aligned_zeros(width * LANES), aligned_zeros(LANES)
        for tile in range(tiles.start, tiles.stop):
            first = tile * LANES
            _add_tile(links.starts, links.items, user_weights, first, cursors, marks, column)
            onwards = column.reshape(width, LANES)[first:]
            operator[tile, first:] = onwards[: hubs - first]
            later = onwards.reshape(-1, LANES, LANES)[1:]
            operator[tile + 1 :, first : first + LANES] = later.transpose(0, 2, 1)
            onwards[:] = 0

    for_each(fill, slices(hubs // LANES, _TILES_A_TASK), "Relating items")
    return operator.reshape(len(operator), -1)


@kernel
def _add_tile(
    starts: Int64s,
    items: Int32s,
    user_weights: Float32s,
    first: int,
    cursors: Out[Int64s],
    marks: Out[Float32s],
    column: Out[Float32s],
) -> None:
    """Each user's cursor moves on past the tile's items, and marks those that the user has."""
    for user in range(len(cursors)):
        link, end = cursors[user], starts[user + 1]
        while link < end and items[link] < first:
            link += 1
        start = link
        while link < end and items[link] < first + LANES:
            marks[items[link] - first] = user_weights[user]
            link += 1
        cursors[user] = link
        if link > start:
            vector = load(marks, 0)
            store(marks, 0, zero())
            for later in range(np.uint64(start), np.uint64(end)):
                place = items[later] * LANES
                store(column, place, add(load(column, place), vector))
