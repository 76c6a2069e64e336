"""Paired comparisons: do a user's earlier choices pick out their later ones from a matched user's?

With p the sum of the vectors of user a's earlier part, a wins against b if

    mean of p · x over a's later choices  >  mean of p · x over b's later choices

counting only items that neither had before, since nobody can choose an item for the first time
twice. A user's rate is their share of wins against the others of their group; ½ without taste.
"""

import numpy as np
from scipy.sparse import csr_array

from aftertaste.log.histories import Histories
from aftertaste.patterns.taste.split import Parts, SplitHistories, equal_groups
from aftertaste.runtime.arrays import (
    Float32s,
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    ranges,
    starts_of,
)
from aftertaste.runtime.jit import kernel

_GROUP = 8  # users, and up to 15. The cost grows with it, and each needs a bit in an Int32
_LIKE_ACTIVITY = 4 * _GROUP  # users, among whom groups are then formed by time


def matched_groups(
    split: SplitHistories, parts: Parts, fold: Int64s, by_time: bool
) -> tuple[Int64s, Int64s]:
    """Where each group starts, and its members as rows of `parts`.

    Members share a fold and a stratum. They are alike in activity and, if asked, in time.
    """
    stratum, moment = split.user_stratum, split.histories.moment
    pool = fold[parts.user] * (int(stratum.max()) + 1) + stratum[parts.user]
    members = np.lexsort((split.activity[parts.user], pool))
    alike = equal_groups(pool[members], _LIKE_ACTIVITY)
    if by_time and moment is not None:
        members = members[np.lexsort((moment[parts.later_start[members]], alike))]
    return starts_of(np.bincount(equal_groups(alike, _GROUP))), members


def range_sums(vectors: Float32s, start: Int64s, stop: Int64s) -> Float32s:
    """The sum of the vectors in each range."""
    positions = ranges(start, stop - start)
    rows = np.ones(len(positions), np.float32), positions, starts_of(stop - start)
    return csr_array(rows, shape=(len(start), len(vectors))) @ vectors


def win_rates(
    histories: Histories,
    parts: Parts,
    groups: tuple[Int64s, Int64s],
    earlier: Float32s,
    later: Float32s,
) -> Float64s:
    """The rate of each row of `parts`; NaN where no other user could be told apart."""
    wins, comparisons = np.zeros((2, len(parts.user)))
    own, other, counts = np.zeros((3, 2 * _GROUP, 2 * _GROUP))
    _compare(
        *groups, histories.starts[parts.user], parts.later_start, parts.later_stop, histories.item,
        range_sums(earlier, parts.earlier_start, parts.earlier_stop), later,
        np.zeros(histories.n_items, np.int32), own, other, counts, wins, comparisons,
    )  # fmt: skip
    return wins / np.where(comparisons > 0, comparisons, np.nan)


@kernel
def _compare(
    group_starts: Int64s,
    members: Int64s,
    history_start: Int64s,
    later_start: Int64s,
    later_stop: Int64s,
    item: Int32s,
    profile: Grid[Float32s],
    later: Grid[Float32s],
    holders: Out[Int32s],
    own: Out[Grid[Float64s]],
    other: Out[Grid[Float64s]],
    counts: Out[Grid[Float64s]],
    wins: Out[Float64s],
    comparisons: Out[Float64s],
) -> None:
    """Compare every two members of each group. A tie is no comparison.

    Args:
        group_starts, members: From `matched_groups`.
        history_start, later_start, later_stop: Positions, for each row of the parts.
        item, later: Each position's item and vector.
        profile: For each row, the sum p over its earlier part.
        holders: Scratch, at zero: for each item, a bit for each member who had it before.
        own, other, counts: Scratch. Over b's later choices that a did not have, `own[b, a]` sums
            the products with b's profile, `other[b, a]` those with a's, and `counts` counts them.
        wins, comparisons: For each row.
    """
    for group in range(len(group_starts) - 1):
        first, size = group_starts[group], group_starts[group + 1] - group_starts[group]
        for a in range(size):
            row = members[first + a]
            for position in range(history_start[row], later_start[row]):
                holders[item[position]] |= 1 << a
            for b in range(size):
                own[a, b] = other[a, b] = counts[a, b] = 0
        for b in range(size):
            row = members[first + b]
            for position in range(later_start[row], later_stop[row]):
                own_fit = np.float32(0)
                for column in range(later.shape[1]):
                    own_fit += profile[row, column] * later[position, column]
                for a in range(size):
                    if a != b and not holders[item[position]] >> a & 1:
                        fit = np.float32(0)
                        for column in range(later.shape[1]):
                            fit += profile[members[first + a], column] * later[position, column]
                        own[b, a] += own_fit
                        other[b, a] += fit
                        counts[b, a] += 1
        for a in range(size):
            row = members[first + a]
            for position in range(history_start[row], later_start[row]):
                holders[item[position]] = 0
            for b in range(size):
                difference = own[a, b] * counts[b, a] - other[b, a] * counts[a, b]
                wins[row] += difference > 0
                comparisons[row] += difference != 0
