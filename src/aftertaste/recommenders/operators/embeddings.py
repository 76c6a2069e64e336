"""Item embeddings: a low-rank operator from the leading singular vectors of a sparse matrix.

With V the right singular vectors, head items × dimensions, a profile h lies at the point hV, and
scores the items as hVVᵀ. That relates items which no history has had together.

A fitted embedding is these arrays, beside those of its `Head`:

    dimensions   one number: the columns of V
    lengths      the norm of each row of V
    projection   V
    search       optional: the first 64 rows of Vᵀ
    onward       optional: for each item, the unit vector towards the items that follow it

The last three are tiled, and in half precision.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.head import Head
from aftertaste.recommenders.operators.precision import narrow
from aftertaste.recommenders.operators.rows import Profiles, SignalRows
from aftertaste.recommenders.operators.simd import LANES, padded
from aftertaste.recommenders.operators.tiles import UNWEIGHTED, check_narrow_tiles, multiply, tiled
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s, Int32s, slices, starts_of
from aftertaste.runtime.blas import serial_blas
from aftertaste.runtime.linalg import singular_vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SEARCHED = 64  # dimensions that score the whole head; the rest only describe candidates
_MOST_GIVEN = 128  # dimensions
_BLOCK_ROWS = 65_536
_NEGLIGIBLE = 1e-4  # a dimension's variance, as a share of the largest, that rounding alone gives


def fit(
    matrix: "csr_array",
    head: Head,
    dimensions: int,
    random: np.random.Generator,
    transitions: "csr_array | None" = None,
    searched: bool = True,
) -> Arrays:
    """Embed the head's items.

    Args:
        matrix: Any rows × the catalogue. Dimensions beyond its rank are zero.
        dimensions: They are rounded to whole tiles, since part of one takes as much room.
        transitions: Items × items, how strongly each is followed by each. It gives `onward`.
        searched: Whether `rows` will be asked for, which needs `search`.
    """
    dimensions = round(dimensions / LANES) * LANES or dimensions
    _, found = singular_vectors(matrix[:, head.items], dimensions, random)
    vectors = np.zeros((len(head), min(dimensions, len(head))), np.float32)
    vectors[:, : found.shape[1]] = found
    fitted = _arrays(head, vectors, searched)
    if transitions is not None:
        sums = transitions[head.items][:, head.items] @ vectors
        sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12
        fitted["onward"] = narrow(tiled(sums))
    return fitted


def denoised(
    matrix: "csr_array", head: Head, scale: Float32s, random: np.random.Generator
) -> Arrays:
    """An embedding of one tile, in which each dimension counts as far as it stands above the noise.

    The last singular value s stands for the noise, so a dimension with the value σ is multiplied by
    1 - s²/σ². The first is left out, since it is popularity. Each item's vector is also multiplied
    by its `scale`.
    """
    squares, found = singular_vectors(matrix[:, head.items], LANES, random)
    vectors = np.zeros((len(head), min(LANES, len(head))), np.float32)
    shrunk = found * (1 - squares.min(initial=np.inf) / squares) * scale[head.items, None]
    vectors[:, 1 : found.shape[1]] = shrunk[:, 1:]
    return _arrays(head, vectors, searched=True)


def given(vectors: Float32s, head: Head) -> Arrays:
    """The user's own, one for each of the head's items, turned onto their principal axes."""
    with serial_blas():
        axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))[1][:, ::-1]
        turned = vectors @ axes[:, : min(_MOST_GIVEN, len(head))].astype(np.float32)
    return _arrays(head, turned, searched=True)


def folded_in(fitted: Arrays, matrix: "csr_array", head: Head, grown: Bools) -> Arrays:
    """The embedding for a later matrix X and head, with no `onward`.

    Items that have `grown`, or are new to the head, get their column's least-squares fit on the
    rows' points P = XV, which is (PᵀP)⁻¹ Pᵀx. That is a half-step of alternating least squares.
    """
    old, size = Head.from_arrays(fitted), int(fitted["dimensions"][0])
    rows_before = old.column[head.items]
    fresh = np.flatnonzero(grown[head.items] | (rows_before < 0))
    gram, moments = np.zeros((size, size)), np.zeros((len(fresh), size))
    with serial_blas():
        for part, points in _points(fitted, matrix):
            gram += points.T @ points
            moments += part[:, head.items[fresh]].T @ points
        vectors = _vectors_at(fitted, rows_before)
        vectors[fresh] = moments @ np.linalg.pinv(gram, _NEGLIGIBLE, hermitian=True)
    return _arrays(head, vectors, "search" in fitted)


def moments(fitted: Arrays, matrix: "csr_array") -> Float32s:
    """XᵀXV, for the head's items."""
    found = np.zeros((len(fitted["items"]), int(fitted["dimensions"][0])), np.float32)
    for part, points in _points(fitted, matrix):
        found += part[:, fitted["items"]].T @ points
    return found


def spanning(fitted: Arrays, moments: Float64s) -> Arrays:
    """The embedding whose vectors are the left singular vectors of these."""
    with serial_blas():
        squares, axes = (each[..., ::-1] for each in np.linalg.eigh(moments.T @ moments))
        lengths = np.sqrt(np.where(squares > _NEGLIGIBLE**2 * squares[0], squares, np.inf))
        vectors = (moments @ (axes / lengths)).astype(np.float32)
    return _arrays(Head.from_arrays(fitted), vectors, "search" in fitted)


def rows(fitted: Arrays, profiles: Profiles) -> SignalRows:
    """hVVᵀ, in the first dimensions."""
    head, size = Head.from_arrays(fitted), min(_SEARCHED, int(fitted["dimensions"][0]))
    points = head.product(profiles, fitted["projection"][: padded(size) // LANES])[:, :size]
    indptr, axes = np.arange(len(points) + 1) * size, np.arange(points.size, dtype=np.int32) % size
    scores = multiply(indptr, axes, points.flatten(), fitted["search"])
    return SignalRows.dense(head.items, scores[:, : len(head)])


def features(fitted: Arrays, weightings: list[Profiles], candidates: Int32s) -> Float32s:
    """Requests × features × candidates, and zero for a candidate outside the head.

    With v the candidate's vector, each of these comes for each of the `weightings` h in turn:
    hV · v in the first quarter of the dimensions; hV · v in all; their cosine; and, with `onward`
    vectors O, hO · v / |v|.
    """
    head, size = Head.from_arrays(fitted), int(fitted["dimensions"][0])
    columns, count = head.column[candidates], len(weightings)
    matrices = [fitted[name] for name in ("projection", "onward") if name in fitted]
    points = np.stack(
        [head.product(each, matrix)[:, :size] for matrix in matrices for each in weightings], axis=1
    )
    norms = np.linalg.norm(points[:, :count], axis=2, keepdims=True)
    truncated = points[:, :count] * (np.arange(size) < size // 4)
    points = np.concatenate([truncated, points], axis=1)
    vectors = _vectors_at(fitted, columns.reshape(-1)).reshape(*columns.shape, size)
    products = points @ vectors.transpose(0, 2, 1)
    normalised = products[:, count:] / (fitted["lengths"][columns][:, None] + 1e-12)
    normalised[:, :count] /= norms + 1e-12
    return np.concatenate([products[:, : 2 * count], normalised], axis=1)


def check(fitted: Arrays, n_items: int) -> None:
    head = Head.from_arrays(fitted)
    head.check(n_items)
    check_array(fitted["dimensions"], np.int64, 1, least=1, below=len(head) + 1)
    check_array(fitted["lengths"], np.float32, len(head), least=0)
    size = int(fitted["dimensions"][0])
    if "search" in fitted:
        check_narrow_tiles(fitted["search"], min(size, _SEARCHED), len(head))
    for name in {"projection"} | fitted.keys() & {"onward"}:
        check_narrow_tiles(fitted[name], len(head), size)


def _arrays(head: Head, vectors: Float32s, searched: bool) -> Arrays:
    fitted = head.arrays() | {
        "dimensions": np.array([vectors.shape[1]], np.int64),
        "lengths": np.linalg.norm(vectors, axis=1),
        "projection": narrow(tiled(vectors)),
    }
    return fitted | ({"search": narrow(tiled(vectors[:, :_SEARCHED].T))} if searched else {})


def _points(fitted: Arrays, matrix: "csr_array") -> Iterator[tuple["csr_array", Float32s]]:
    """Blocks of X's rows, each with its XV."""
    head, size = Head.from_arrays(fitted), int(fitted["dimensions"][0])
    for block in slices(matrix.shape[0], _BLOCK_ROWS):
        part = matrix[block]
        profiles = Profiles(part.indptr.astype(np.int64), part.indices.astype(np.int32), part.data)
        yield part, np.ascontiguousarray(head.product(profiles, fitted["projection"])[:, :size])


def _vectors_at(fitted: Arrays, rows: Int32s) -> Float32s:
    """Those rows of V, and zeros for -1."""
    inside = rows >= 0
    vectors = multiply(starts_of(inside), rows[inside], UNWEIGHTED, fitted["projection"])
    return vectors[:, : int(fitted["dimensions"][0])]
