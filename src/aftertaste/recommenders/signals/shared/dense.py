"""Dense operators over the most popular items: ridge regressions, and singular vectors."""

from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.recommenders.checks import check_array, check_tiles, require
from aftertaste.recommenders.diffusion.products import gather
from aftertaste.recommenders.diffusion.vectors import LANES, padded
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.recommenders.signals.shared.sparse import History
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Int32s,
    Int64s,
    aligned_zeros,
    slices,
    starts_of,
)
from aftertaste.runtime.blas import serial_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_POWER_STEPS = 4
_SEARCHED_RANK = 64  # vectors that search the catalogue; the rest describe candidates alone


def most_popular(degrees: Int64s, most: int) -> Arrays:
    """The `items`, by rising number, and each item's `column` among them, or -1."""
    items = np.sort(np.argsort(-degrees, kind="stable")[:most])
    column = np.full(len(degrees), -1, np.int32)
    column[items] = np.arange(len(items))
    return {"items": items.astype(np.int32), "column": column}


def tiled(matrix: Float32s) -> Float32s:
    """In the layout that `gather` reads."""
    rows, columns = matrix.shape
    tiles = aligned_zeros(rows * padded(columns)).reshape(-1, rows, LANES)
    for tile, first in zip(tiles, range(0, columns, LANES), strict=True):
        tile[:, : columns - first] = matrix[:, first : first + LANES]
    return tiles.reshape(len(tiles), -1)


def inverse(gram: Float32s, ridge: Float32s | float) -> Float32s:
    """Of a Gram matrix with `ridge` added to its diagonal. Only its upper triangle is read."""
    from scipy.linalg.lapack import spotrf, spotri

    ridged = gram.copy()
    ridged[np.diag_indices(len(gram))] += ridge
    with serial_blas():
        factor, _ = spotrf(ridged.T, lower=True, overwrite_a=True)
        half, _ = spotri(factor, lower=True, overwrite_c=True)
    whole = half.T
    whole[np.diag_indices(len(gram))] /= 2
    return symmetrised(whole)


def symmetrised(matrix: Float32s) -> Float32s:
    """The matrix plus its transpose, added in place by blocks that stay in cache."""
    blocks = slices(len(matrix), 256)
    for rows, columns in combinations_with_replacement(blocks, 2):
        total = matrix[rows, columns] + matrix[columns, rows].T
        matrix[rows, columns], matrix[columns, rows] = total, total.T
    return matrix


def product(head: Arrays, tiles: Float32s, history: History) -> Float32s:
    """The history times a tiled matrix with a row for each item of `head`."""
    columns = head["column"][history.items]
    kept = (columns >= 0) & (history.weights != 0)
    return _times(starts_of(kept)[history.indptr], columns[kept], history.weights[kept], tiles)


def ridge_rows(head: Arrays, tiles: Float32s, history: History) -> Rows:
    return Rows.dense(head["items"], product(head, tiles, history)[:, : len(head["items"])])


def singular_vectors(matrix: "csr_array", rank: int, random: np.random.Generator) -> Arrays:
    """The leading right singular vectors, by randomised subspace iteration.

    `vectors` has a row for each column of the matrix; `projection` and `search` are tiled.
    """
    from scipy.linalg import eigh

    rank = min(rank, matrix.shape[1])
    basis = random.standard_normal((matrix.shape[1], rank + rank // 4), np.float32)
    transposed = matrix.T.tocsr()
    with serial_blas():
        for _ in range(_POWER_STEPS):
            basis = transposed @ (matrix @ basis)
            squares, turn = eigh((basis.T @ basis).astype(np.float64))
            # Directions that the matrix lacks are left out, not blown up.
            scales = np.where(squares > 1e-6 * squares[-1], squares, np.inf) ** -0.5
            basis = basis @ (turn * scales).astype(np.float32)
        image = matrix @ basis
        _, turn = eigh((image.T @ image).astype(np.float64))
        vectors = basis @ turn[:, : -rank - 1 : -1].astype(np.float32)
    search = tiled(vectors[:, :_SEARCHED_RANK].T)
    return {
        "lengths": np.linalg.norm(vectors, axis=1),
        "vectors": vectors,
        "projection": tiled(vectors),
        "search": search,
    }


def vector_rows(fitted: Arrays, history: History) -> Rows:
    """The history projected on the first singular vectors, and back on the items."""
    rank = min(_SEARCHED_RANK, fitted["vectors"].shape[1])
    point = product(fitted, fitted["projection"][: padded(rank) // LANES], history)[:, :rank]
    indptr = np.arange(len(point) + 1) * rank
    axes = np.tile(np.arange(rank, dtype=np.int32), len(point))
    scores = _times(indptr, axes, point.flatten(), fitted["search"])
    return Rows.dense(fitted["items"], scores[:, : len(fitted["items"])])


def onward(fitted: Arrays, leads: "csr_array") -> Arrays:
    """For each item with a vector, the direction of the items that it `leads` to."""
    sums = leads[fitted["items"]][:, fitted["items"]] @ fitted["vectors"]
    return {"onward": tiled(sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12))}


def vector_features(fitted: Arrays, histories: list[History], candidates: Int32s) -> Float32s:
    """For each history: its projection on a quarter of the vectors and on all, and the cosine.
    With `onward` directions, also how far the history leads towards the candidate."""
    vectors, columns = fitted["vectors"], fitted["column"][candidates]
    rank, count = vectors.shape[1], len(histories)
    matrices = [fitted[name] for name in ("projection", "onward") if name in fitted]
    points = np.stack(
        [product(fitted, m, each)[:, :rank] for m in matrices for each in histories], 1
    )
    norms = np.linalg.norm(points[:, :count], axis=2, keepdims=True)
    points = np.concatenate([points[:, :count] * (np.arange(rank) < rank // 4), points], axis=1)
    found = points @ vectors.take(columns, axis=0).transpose(0, 2, 1)
    along = found[:, count:] / (fitted["lengths"][columns][:, None] + 1e-12)
    along[:, :count] /= norms + 1e-12
    return np.concatenate([found[:, : 2 * count], along], axis=1) * (columns >= 0)[:, None]


def check_head(head: Arrays, n_items: int) -> int:
    """Check what `most_popular` gave, and return how many items that is."""
    items, column = head["items"], head["column"]
    check_array(items, np.int32, None, least=0, below=n_items)
    check_array(column, np.int32, n_items, least=-1, below=len(items))
    require(np.array_equal(np.flatnonzero(column >= 0), items), "a column for each listed item")
    require(np.array_equal(column[items], np.arange(len(items))), "columns in the items' order")
    return len(items)


def check_vectors(fitted: Arrays, n_items: int) -> None:
    """Check what `most_popular`, `singular_vectors` and perhaps `onward` gave."""
    side = check_head(fitted, n_items)
    check_array(fitted["vectors"], np.float32, side, None)
    check_array(fitted["lengths"], np.float32, side, least=0)
    rank = fitted["vectors"].shape[1]
    check_tiles(fitted["search"], min(rank, _SEARCHED_RANK), side)
    for name in {"projection"} | fitted.keys() & {"onward"}:
        check_tiles(fitted[name], side, rank)


def _times(indptr: Int64s, columns: Int32s, weights: Float32s, tiles: Float32s) -> Float32s:
    width = len(tiles) * LANES
    out = aligned_zeros((len(indptr) - 1) * width)
    gather(indptr, columns, weights, tiles, False, out)
    return out.reshape(-1, width)
