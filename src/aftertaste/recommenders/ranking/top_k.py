"""The k best of each row of scores, by a heap whose root is the worst so far.

The heap holds scores and tie-breaks. An item's tie-break is its place in the order in which tied
items enter a list, so it also identifies the item.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel

_STRETCH = 128  # scores that are skipped at once if none can enter the heap


def keep_best(
    scores: ScoreRows, k: int, tie_order: ItemOrder, tolerance: float
) -> tuple[Int32s, Float64s]:
    """Items and their scores, best first, padded with -1 and NaN."""
    shape, nobody = (len(scores.batch), k), len(tie_order.order)  # an empty place loses every tie
    ties, best = np.full(shape, nobody, np.int32), np.full(shape, -np.inf)
    columns = scores.order[:0] if scores.columns is None else scores.columns
    select = _select_singles if scores.values.dtype == np.float32 else _select_doubles
    select(
        scores.values,
        scores.indptr,
        columns,
        scores.order,
        tie_order.column,
        1 - tolerance,
        ties,
        best,
    )
    empty = ties == nobody
    items = np.where(empty, -1, tie_order.order.take(ties, mode="clip"))
    # Rounding can leave a tied score a hair above the one before it.
    return items, np.minimum.accumulate(np.where(empty, np.nan, best), axis=1)


@helper
def _beats(score: float, tie: int, other: float, other_tie: int, nearly: float) -> bool:
    return (score * nearly > other) | ((score >= other * nearly) & (tie < other_tie))


@helper
def _sift(ties: Int32s, best: Float64s, size: int, tie: int, score: float, nearly: float) -> None:
    """Put an item in place of the root, and let it sink below everything that it beats.

    The heap is the first `size` of `ties` and `best`. The item has this `tie` and `score`.
    """
    place, child = 0, 1
    while child < size:
        other = child + (child + 1 < size)
        child += _beats(best[child], ties[child], best[other], ties[other], nearly)
        if not _beats(score, tie, best[child], ties[child], nearly):
            break
        ties[place], best[place] = ties[child], best[child]
        place, child = child, 2 * child + 1
    ties[place], best[place] = tie, score


@helper
def _any_at_least(values: NDArray[Any], first: int, last: int, floor: float) -> bool:
    """A loop without a branch is vectorised, and most stretches hold nothing for the heap."""
    count = np.int32(0)
    for position in range(np.uint64(first), np.uint64(last)):
        count = np.int32(count + np.int32(values[position] >= floor))
    return bool(count > 0)


@helper
def _select(
    values: NDArray[Any],
    indptr: Int64s,
    columns: Int32s,
    order: Int32s,
    tie_of: Int32s,
    nearly: float,
    all_ties: Int32s,
    all_best: Float64s,
) -> None:
    """Fill each row's heap, and sort it.

    Args:
        values, indptr, columns, order: As in `ScoreRows`; `columns` is empty for whole rows.
        tie_of: Each item's tie-break.
        nearly: A score ties with another that is at least this share of it.
        all_ties, all_best: Rows × k, the results.
    """
    for row in range(len(indptr) - 1):
        ties, best = all_ties[row], all_best[row]
        floor = -np.inf
        start, end = indptr[row], indptr[row + 1]
        for first in range(start, end, _STRETCH):
            last = first + _STRETCH if first + _STRETCH < end else end
            if not _any_at_least(values, first, last, floor):
                continue
            for position in range(first, last):
                score = np.float64(values[np.uint64(position)])
                if score >= floor:
                    tie = tie_of[order[columns[position] if len(columns) else position - start]]
                    if _beats(score, tie, best[0], ties[0], nearly):
                        _sift(ties, best, len(best), tie, score, nearly)
                        floor = best[0] * nearly
        for size in range(len(best) - 1, 0, -1):
            tie, score = ties[size], best[size]
            ties[size], best[size] = ties[0], best[0]
            _sift(ties, best, size, tie, score, nearly)


@kernel
def _select_singles(
    values: Float32s,
    indptr: Int64s,
    columns: Int32s,
    order: Int32s,
    tie_of: Int32s,
    nearly: float,
    ties: Out[Grid[Int32s]],
    best: Out[Grid[Float64s]],
) -> None:
    """`_select`, compiled for single precision."""
    _select(values, indptr, columns, order, tie_of, nearly, ties, best)


@kernel
def _select_doubles(
    values: Float64s,
    indptr: Int64s,
    columns: Int32s,
    order: Int32s,
    tie_of: Int32s,
    nearly: float,
    ties: Out[Grid[Int32s]],
    best: Out[Grid[Float64s]],
) -> None:
    """`_select`, compiled for double precision."""
    _select(values, indptr, columns, order, tie_of, nearly, ties, best)
