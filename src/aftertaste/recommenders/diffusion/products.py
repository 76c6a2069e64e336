"""Products of the network with dense vectors, which the routes are made of."""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.vectors import LANES, add, add_scaled, load, store, zero
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out, UInt16s
from aftertaste.runtime.intrinsics import LINE, prefetch
from aftertaste.runtime.jit import helper, kernel

UNWEIGHTED = np.ones(1, np.float32)


def sum_rows(links: Links, of_item: Float64s | Int64s) -> Float64s:
    """For each user, the sum of a value over their items."""
    sums = np.zeros(links.n_users)
    _sum_rows(links.starts, links.items, of_item.astype(np.float64, copy=False), sums)
    return sums


@helper
def _prefetch(out: Float32s, place: int) -> None:
    """Rows of the result lie far apart, and the sum that follows hides the wait."""
    for line in range(place, place + LANES, LINE):
        prefetch(out, line)


@kernel
def gather(
    indptr: Int64s,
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
        for row in range(len(indptr) - 1):
            place = (row * len(tiles) + tile) * LANES
            _prefetch(out, place)
            link, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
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
def gather_scaled(
    indptr: Int64s,
    columns: UInt16s,
    weights: Float32s,
    tiles: Grid[Float32s],
    scaled: Out[Float32s],
    out: Out[Float32s],
) -> None:
    """`gather` for many rows, where a column has one weight in all of them.

    Each tile is weighted once, into `scaled`. A link is then two bytes to read in place of eight,
    which leaves more of the cache to the tile.
    """
    one = np.uint64(1)
    for tile in range(len(tiles)):
        for column in range(len(weights)):
            vector = load(tiles[tile], column * LANES)
            store(scaled, column * LANES, add_scaled(zero(), vector, weights[column]))
        for row in range(len(indptr) - 1):
            place = (row * len(tiles) + tile) * LANES
            _prefetch(out, place)
            link, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            even = odd = zero()
            while link + one < end:
                even = add(even, load(scaled, np.int64(columns[link]) * LANES))
                odd = add(odd, load(scaled, np.int64(columns[link + one]) * LANES))
                link += one + one
            if link < end:
                even = add(even, load(scaled, np.int64(columns[link]) * LANES))
            store(out, place, add(even, odd))


@kernel
def _sum_rows(indptr: Int64s, items: Int32s, of_item: Float64s, sums: Out[Float64s]) -> None:
    for user in range(len(sums)):
        total = 0.0
        for link in range(indptr[user], indptr[user + 1]):
            total += of_item[items[link]]
        sums[user] = total
