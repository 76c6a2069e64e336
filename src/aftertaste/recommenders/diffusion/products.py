"""Products of the network with dense vectors, which the routes are made of."""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.vectors import LANES, add, add_scaled, load, store, zero
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.intrinsics import LINE, prefetch
from aftertaste.runtime.jit import kernel

UNWEIGHTED = np.ones(1, np.float32)


def sum_rows(links: Links, of_item: Float64s | Int64s) -> Float64s:
    """For each user, the sum of a value over their items."""
    sums = np.zeros(links.n_users)
    _sum_rows(links.starts, links.items, of_item.astype(np.float64, copy=False), sums)
    return sums


@kernel
def gather(
    starts: Int64s,
    columns: Int32s,
    weights: Float32s,
    tiles: Grid[Float32s],
    adding: bool,
    out: Out[Float32s],
) -> None:
    """Sparse rows times a dense matrix, which is cut into tiles of 32 columns to stay in cache.

    `weights` lies beside `columns`, or is `UNWEIGHTED`. A row is always summed in one order, so
    equal rows, and equal columns, give equal bits.
    """
    one, step = np.uint64(1), np.uint64(len(weights) > 1)
    for tile in range(len(tiles)):
        dense = tiles[tile]
        for row in range(len(starts) - 1):
            place = (row * len(tiles) + tile) * LANES
            for line in range(place, place + LANES, LINE):
                prefetch(out, line)  # rows lie far apart, and the sum hides the wait
            link, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
            # Two running sums, since an addition takes longer to finish than to start.
            even = odd = zero()
            while link + one < end:
                even = add_scaled(even, load(dense, columns[link] * LANES), weights[link * step])
                link += one
                odd = add_scaled(odd, load(dense, columns[link] * LANES), weights[link * step])
                link += one
            if link < end:
                even = add_scaled(even, load(dense, columns[link] * LANES), weights[link * step])
            total = add(even, odd)
            store(out, place, add(total, load(out, place)) if adding else total)


@kernel
def _sum_rows(starts: Int64s, items: Int32s, of_item: Float64s, sums: Out[Float64s]) -> None:
    for user in range(len(sums)):
        total = 0.0
        for link in range(starts[user], starts[user + 1]):
            total += of_item[items[link]]
        sums[user] = total
