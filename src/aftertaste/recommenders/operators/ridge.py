"""Dense operators that are ridge regressions, in closed form. Each is items × items, and tiled.

EASE (Steck 2019) predicts each item from the others. With X the users × items matrix:

    P = (XᵀX + λI)⁻¹        W[β, α] = -P[β, α] / P[α, α], and 0 where β = α

The next-item regression, after TALE (Park et al. 2025), predicts each event from those before it.
With a row of H for each event's decayed history, and a row of Y for its item:

    W = (HᵀH + Λ)⁻¹ HᵀY, with Λ diagonal
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.links import Links
from aftertaste.recommenders.operators.degrees import sum_rows
from aftertaste.recommenders.operators.simd import LANES, padded
from aftertaste.recommenders.operators.tiles import cooccurrence_tiles, tiled, untiled
from aftertaste.runtime.arrays import (
    Float32s,
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    aligned_zeros,
    slices,
)
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.jit import kernel

_BLOCK = 256  # rows and columns that stay in cache
# The condition number is at most 1 + items / ridge. Below this ridge it needs double precision.
_LEAST_SINGLE_RIDGE = 1.0
_DECAY = 0.7  # of an event's weight in H, with each later event
_LONGEST = 32  # events in a row of H


def ease_weights(links: Links, of_user: Float64s, of_item: Float64s, ridge: float) -> Float32s:
    """W, where X is the links times both weights.

    λ is `ridge` times the mean diagonal of XᵀX, over the items that have a link. With few users,
    Woodbury's identity gives P from a smaller inverse: λP = I - Xᵀ(XXᵀ + λI)⁻¹X.
    """
    n_items, few_users = links.n_items, _few_users(links)
    trace = np.sum(sum_rows(links, of_item**2) * of_user**2)
    penalty = ridge * trace / np.count_nonzero(links.item_degrees) if trace else 1.0
    dtype = np.float32 if ridge >= _LEAST_SINGLE_RIDGE else np.float64
    if few_users:
        inverse = _ridged_inverse(_gram(links.transposed, of_item, of_user, dtype), penalty)
        by_item = _weighted(links.transposed, of_item, of_user, dtype)
    else:
        inverse = _ridged_inverse(_gram(links, of_user, of_item, dtype), penalty)
    tiles = aligned_zeros(padded(n_items) * n_items).reshape(-1, n_items, LANES)
    for tile, targets in zip(tiles, slices(n_items, LANES), strict=True):
        places = np.arange(targets.stop - targets.start)
        diagonal = places + targets.start, places
        if few_users:
            columns = -(by_item @ (by_item[targets] @ inverse).T)
            columns[diagonal] += 1
        else:
            columns = inverse[:, targets]
        tile[:, : len(places)] = columns / -columns[diagonal]
        tile[diagonal] = 0
    return tiles.reshape(len(tiles), -1)


def ease_bytes(links: Links, ridge: float) -> float:
    """The most memory that `ease_weights` takes: W, the inverse, and copies of the links."""
    side = links.n_users if _few_users(links) else links.n_items
    entry = 4.0 if ridge >= _LEAST_SINGLE_RIDGE else 8.0
    return 4.0 * links.n_items**2 + entry * side**2 + 48.0 * len(links)


def next_item_weights(starts: Int64s, items: Int32s, n_items: int) -> Float32s:
    """W, from sequences that lie end to end. An item of -1 takes a step, but is left out.

    A frequent item gets a larger ridge, and its column of W is scaled down.
    """
    gram, moments = np.zeros((2, n_items, n_items), np.float32)
    _add_moments(starts, items, _DECAY, gram, moments)
    diagonal = _add_transpose(gram).diagonal().copy()
    inverse = _ridged_inverse(gram, diagonal + 3 * diagonal.mean() + 1e-3)
    with serial_blas():
        weights = inverse @ moments
    weights *= (diagonal + 1) ** -0.3
    return tiled(weights)


def _few_users(links: Links) -> bool:
    """Whether the smaller inverse pays for the two sparse products that follow it."""
    return 2 * links.n_users < links.n_items


def _weighted(links: Links, of_row: Float64s, of_column: Float64s, dtype: type) -> Any:
    matrix = links.matrix()
    matrix.data = (of_row[links.users()] * of_column[links.items]).astype(dtype)
    return matrix


def _gram(links: Links, of_row: Float64s, of_column: Float64s, dtype: type) -> NDArray[Any]:
    """XᵀX, where X is the links times both weights."""
    side = links.n_items
    if dtype is np.float32:
        tiles = cooccurrence_tiles(links, np.square(of_row).astype(np.float32), padded(side))
        gram = untiled(tiles, side, side)
        gram *= of_column.astype(np.float32)
        gram *= of_column.astype(np.float32)[:, None]
        return gram
    matrix, gram = _weighted(links, of_row, of_column, dtype), np.empty((side, side), dtype)
    transposed = matrix.T.tocsr()
    for rows in slices(side, _BLOCK):
        gram[rows] = (transposed[rows] @ matrix).toarray()
    return gram


def _ridged_inverse(gram: NDArray[Any], penalty: Float32s | float) -> NDArray[Any]:
    """(gram + diag(penalty))⁻¹, by Cholesky's factorisation. It overwrites `gram`."""
    from scipy.linalg import get_lapack_funcs

    factorise, invert = get_lapack_funcs(("potrf", "potri"), dtype=gram.dtype)
    diagonal = np.diag_indices(len(gram))
    gram[diagonal] += penalty
    with serial_blas():  # LAPACK works in place on the transpose, and fills one triangle
        factor, _ = factorise(gram.T, lower=True, overwrite_a=True)
        triangle, _ = invert(factor, lower=True, overwrite_c=True)
    triangle[diagonal] /= 2
    return _add_transpose(triangle.T)


def _add_transpose(matrix: NDArray[Any]) -> NDArray[Any]:
    """In place."""
    for rows, columns in combinations_with_replacement(slices(len(matrix), _BLOCK), 2):
        total = matrix[rows, columns] + matrix[columns, rows].T
        matrix[rows, columns], matrix[columns, rows] = total, total.T
    return matrix


@kernel
def _add_moments(
    starts: Int64s,
    items: Int32s,
    decay: float,
    gram: Out[Grid[Float32s]],
    moments: Out[Grid[Float32s]],
) -> None:
    """Sum the next-item regression's two products over pairs of events, without building H.

    Args:
        starts, items: As in `next_item_weights`.
        decay: The factor on an event's weight in H, for each later event.
        gram: Gets half of HᵀH: the whole is this plus its transpose.
        moments: Gets HᵀY.
    """
    powers = decay ** np.arange(_LONGEST + 1)
    for user in range(len(starts) - 1):
        end = starts[user + 1]
        for early in range(starts[user], end):
            source = items[early]
            for late in range(early, min(end, early + _LONGEST) if source >= 0 else early):
                if items[late] >= 0:
                    # Both are in the history of every event after the later: a geometric series.
                    fade = powers[min(end - 1 - late, _LONGEST)]
                    shared = powers[late - early] * (1 - fade * fade) / (1 - decay * decay)
                    gram[source, items[late]] += shared if late > early else shared / 2
                    if late > early:
                        moments[source, items[late]] += powers[late - early - 1]
