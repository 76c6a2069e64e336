"""The k best of each row of scores, by a heap whose root is the worst so far.

An item is known here by its turn: its place in the order in which tied items enter a list.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.recommenders.ranking.batches import Layout, Scores
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel

_STRETCH = 128


def keep_best(scores: Scores, k: int, ties: Layout, slack: float) -> tuple[Int32s, Float64s]:
    """Items and their scores, best first, padded with -1 and NaN."""
    shape, nobody = (len(scores.batch), k), len(ties.order)  # an empty place loses every tie
    turns, best = np.full(shape, nobody, np.int32), np.full(shape, -np.inf)
    columns = scores.order[:0] if scores.columns is None else scores.columns
    select = _select_singles if scores.values.dtype == np.float32 else _select_doubles
    select(scores.values, scores.starts, columns, scores.order, ties.column, 1 - slack, turns, best)
    empty = turns == nobody
    items = np.where(empty, -1, ties.order.take(turns, mode="clip"))
    # Rounding can leave a tied score a hair above the one before it.
    return items, np.minimum.accumulate(np.where(empty, np.nan, best), axis=1)


@helper
def _beats(score: float, turn: int, other: float, other_turn: int, nearly: float) -> bool:
    return (score * nearly > other) | ((score >= other * nearly) & (turn < other_turn))


@helper
def _sift(turns: Int32s, best: Float64s, size: int, turn: int, score: float, nearly: float) -> None:
    """Put an item in place of the root, and let it sink below everything that it beats."""
    place, child = 0, 1
    while child < size:
        other = child + (child + 1 < size)
        child += _beats(best[child], turns[child], best[other], turns[other], nearly)
        if not _beats(score, turn, best[child], turns[child], nearly):
            break
        turns[place], best[place] = turns[child], best[child]
        place, child = child, 2 * child + 1
    turns[place], best[place] = turn, score


@helper
def _reaches(values: NDArray[Any], first: int, last: int, floor: float) -> bool:
    """A loop without a branch is vectorised, and most stretches hold nothing for the heap."""
    count = np.int32(0)
    for position in range(np.uint64(first), np.uint64(last)):
        count = np.int32(count + np.int32(values[position] >= floor))
    return bool(count > 0)


@helper
def _select(
    values: NDArray[Any],
    starts: Int64s,
    columns: Int32s,
    order: Int32s,
    turn_of: Int32s,
    nearly: float,
    all_turns: Int32s,
    all_best: Float64s,
) -> None:
    for row in range(len(starts) - 1):
        turns, best = all_turns[row], all_best[row]
        floor = -np.inf
        start, end = starts[row], starts[row + 1]
        for first in range(start, end, _STRETCH):
            last = first + _STRETCH if first + _STRETCH < end else end
            for position in range(first, last if _reaches(values, first, last, floor) else first):
                score = np.float64(values[np.uint64(position)])
                if score >= floor:
                    turn = turn_of[order[columns[position] if len(columns) else position - start]]
                    if _beats(score, turn, best[0], turns[0], nearly):
                        _sift(turns, best, len(best), turn, score, nearly)
                        floor = best[0] * nearly
        for size in range(len(best) - 1, 0, -1):
            turn, score = turns[size], best[size]
            turns[size], best[size] = turns[0], best[0]
            _sift(turns, best, size, turn, score, nearly)


@kernel
def _select_singles(
    values: Float32s,
    starts: Int64s,
    columns: Int32s,
    order: Int32s,
    turn_of: Int32s,
    nearly: float,
    turns: Out[Grid[Int32s]],
    best: Out[Grid[Float64s]],
) -> None:
    _select(values, starts, columns, order, turn_of, nearly, turns, best)


@kernel
def _select_doubles(
    values: Float64s,
    starts: Int64s,
    columns: Int32s,
    order: Int32s,
    turn_of: Int32s,
    nearly: float,
    turns: Out[Grid[Int32s]],
    best: Out[Grid[Float64s]],
) -> None:
    _select(values, starts, columns, order, turn_of, nearly, turns, best)
