"""Dense matrices in tiles, and the product of sparse rows with one.

A *tiled* matrix is cut into strips of 32 columns, so that the strip being read stays in cache, and
one of its rows is one SIMD vector. Its shape is tiles × (rows · 32), with zeros after the last
column: entry [row, column] lies at [column // 32, 32 · row + column % 32].
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.links import Links
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.precision import check_narrow
from aftertaste.recommenders.operators.simd import LANES, add, add_scaled, load, padded, store, zero
from aftertaste.runtime.arrays import (
    Float32s,
    Grid,
    Int32s,
    Int64s,
    Out,
    UInt16s,
    aligned_zeros,
    slices,
)
from aftertaste.runtime.intrinsics import LINE, prefetch
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.tasks import for_each

Tiles: TypeAlias = NDArray[Any]  # of float32s, or of narrow numbers

UNWEIGHTED = np.ones(1, np.float32)
_TILES_A_TASK = 8


def tiled(matrix: Float32s) -> Float32s:
    rows, columns = matrix.shape
    tiles = aligned_zeros(rows * padded(columns)).reshape(-1, rows, LANES)
    for tile, first in zip(tiles, range(0, columns, LANES), strict=True):
        tile[:, : columns - first] = matrix[:, first : first + LANES]
    return tiles.reshape(len(tiles), -1)


def untiled(tiles: Float32s, rows: int, columns: int) -> Float32s:
    """The first rows and columns of a tiled matrix, as a plain one."""
    matrix = np.empty((rows, columns), np.float32)
    for tile, first in zip(tiles, range(0, columns, LANES), strict=True):
        matrix[:, first : first + LANES] = tile.reshape(-1, LANES)[:rows, : columns - first]
    return matrix


def entries_at(tiles: Float32s, rows: Int32s, columns: Int32s) -> Float32s:
    return tiles[columns // LANES, rows * LANES + columns % LANES]


def check_tiles(tiles: NDArray[Any], rows: int, columns: int) -> None:
    check_array(tiles, np.float32, padded(columns) // LANES, rows * LANES)


def check_narrow_tiles(tiles: NDArray[Any], rows: int, columns: int) -> None:
    check_narrow(tiles, padded(columns) // LANES, rows * LANES, signed=True)


def multiply(indptr: Int64s, columns: Int32s, weights: Float32s, tiles: Tiles) -> Float32s:
    """Compressed sparse rows times a tiled matrix. The result keeps the tiles' spare columns."""
    width = len(tiles) * LANES
    out = np.empty((len(indptr) - 1) * width, np.float32)
    if tiles.dtype == np.uint16:
        _gather_narrow(indptr, columns, weights, tiles, out)
    else:
        gather(indptr, columns, weights, tiles, False, out)
    return out.reshape(-1, width)


def cooccurrence_tiles(links: Links, user_weights: Float32s, rows: int) -> Float32s:
    """The first `rows` rows, a multiple of 32, of S = Aᵀ diag(user weights) A, with A the links.

    S is symmetric, so each tile is worked out from its own items onwards, and mirrored. That is
    cheapest with the most popular items first.
    """
    width = padded(links.n_items)
    operator = aligned_zeros(width * rows).reshape(width // LANES, rows, LANES)

    def fill(tiles: slice) -> None:
        cursors = links.starts[:-1].copy()
        column, marks = aligned_zeros(width * LANES), aligned_zeros(LANES)
        for tile in range(tiles.start, tiles.stop):
            first = tile * LANES
            _add_tile(links.starts, links.items, user_weights, first, cursors, marks, column)
            onwards = column.reshape(width, LANES)[first:]
            operator[tile, first:] = onwards[: rows - first]
            later = onwards.reshape(-1, LANES, LANES)[1:]
            operator[tile + 1 :, first : first + LANES] = later.transpose(0, 2, 1)
            onwards[:] = 0

    for_each(fill, slices(rows // LANES, _TILES_A_TASK), "Relating items")
    return operator.reshape(len(operator), -1)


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
    """Sparse rows times a tiled matrix.

    A row is always summed in one order, so equal rows, and equal columns, give equal bits.

    Args:
        indptr, columns, weights: The compressed sparse rows. `weights` may be `UNWEIGHTED`.
        adding: Whether to add to `out`, and not overwrite it.
        out: Sparse rows × (tiles · 32), flattened.
    """
    _gather(indptr, columns, weights, tiles, adding, out)


@kernel
def _gather_narrow(
    indptr: Int64s, columns: Int32s, weights: Float32s, tiles: Grid[UInt16s], out: Out[Float32s]
) -> None:
    """`gather` from a matrix in half precision, which overwrites `out`."""
    _gather(indptr, columns, weights, tiles, False, out)


@helper
def _gather(
    indptr: Int64s, columns: Int32s, weights: Float32s, tiles: Tiles, adding: bool, out: Float32s
) -> None:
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

    Each tile is weighted once. An entry is then two bytes to read in place of eight, which leaves
    more of the cache to the tile.

    Args:
        indptr, columns, tiles, out: As in `gather`.
        weights: One for each row of the tiled matrix.
        scaled: Room for one tile.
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
def _add_tile(
    indptr: Int64s,
    items: Int32s,
    user_weights: Float32s,
    first: int,
    cursors: Out[Int64s],
    marks: Out[Float32s],
    column: Out[Float32s],
) -> None:
    """Add up the tile of S whose columns start at item `first`, from that item's row down.

    Args:
        indptr, items, user_weights: The links as compressed rows, and a weight for each row.
        cursors: Each user's first link that no earlier tile has passed. They move on past this one.
        marks: 32 zeros, which are left as zeros. They hold a user's weight at the user's items.
        column: The tile, items × 32 and flattened, which is added to.
    """
    for user in range(len(cursors)):
        link, end = cursors[user], indptr[user + 1]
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
