"""Whether a user's earlier choices pick out their own later ones from a like user's."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from aftertaste.runtime.arrays import (
    Bools,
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
from aftertaste.statistics.taste.choices import Choices, even_runs

_GROUP = 8  # users who are all compared with each other
_ALIKE = 32  # users of like activity, among whom a group is found by time


@dataclass(frozen=True, eq=False)
class Parts:
    """The two parts of some users' histories, as ranges of positions."""

    user: Int64s
    earlier_start: Int64s
    earlier_stop: Int64s
    later_start: Int64s
    later_stop: Int64s

    @classmethod
    def apart(cls, choices: Choices, gap: int) -> "Parts":
        """All but `gap` choices, which lie as near the middle as they can with a visit's end."""
        user = np.flatnonzero(can_be_split(choices, gap))
        start, length, cut = choices.indptr[user], choices.lengths[user], choices.cut[user]
        stop = start + np.clip((length - gap) // 2, cut - gap, cut)
        return cls(user, start, stop, stop + gap, start + length)

    @classmethod
    def adjacent(cls, choices: Choices, most: int) -> "Parts":
        """Up to `most` choices on each side of the middle, whatever the visits."""
        start, stop = choices.indptr[:-1], choices.indptr[1:]
        middle = start + choices.lengths // 2
        first, last = np.maximum(middle - most, start), np.minimum(middle + most, stop)
        return cls(np.arange(choices.n_users), first, middle, middle, last)

    def where(self, kept: Bools) -> "Parts":
        return Parts(*(array[kept] for array in vars(self).values()))


def can_be_split(choices: Choices, gap: int) -> Bools:
    """Whether each user has choices from different visits on both sides of such a gap."""
    return choices.returns & (choices.lengths >= gap + 2)


def groups(choices: Choices, parts: Parts, fold: Int64s, by_time: bool) -> tuple[Int64s, Int64s]:
    """Where each group starts, and its members as rows of `parts`.

    Members share a fold and a stratum, and are alike in activity and, if asked, in time.
    """
    pool = fold[parts.user] * (int(choices.home.max()) + 1) + choices.home[parts.user]
    members = np.lexsort((choices.activity[parts.user], pool))
    alike = even_runs(pool[members], _ALIKE)
    if by_time and choices.clock is not None:
        members = members[np.lexsort((choices.clock[parts.later_start[members]], alike))]
    return starts_of(np.bincount(even_runs(alike, _GROUP))), members


def part_sums(features: Float32s, start: Int64s, stop: Int64s) -> Float32s:
    """The sum of the features in each range."""
    positions = ranges(start, stop - start)
    rows = np.ones(len(positions), np.float32), positions, starts_of(stop - start)
    return csr_array(rows, shape=(len(start), len(features))) @ features


def win_rates(
    choices: Choices,
    parts: Parts,
    grouping: tuple[Int64s, Int64s],
    earlier: Float32s,
    later: Float32s,
) -> Float64s:
    """Each row's share of partners whose later part fits its earlier one worse than its own does.

    NaN where no partner could be told apart.
    """
    wins, trials = np.zeros((2, len(parts.user)))
    own, other, counts = np.zeros((3, 2 * _GROUP, 2 * _GROUP))
    _compare(
        *grouping, choices.indptr[parts.user], parts.later_start, parts.later_stop, choices.item,
        part_sums(earlier, parts.earlier_start, parts.earlier_stop), later,
        np.zeros(choices.n_items, np.int32), own, other, counts, wins, trials,
    )  # fmt: skip
    return wins / np.where(trials > 0, trials, np.nan)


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
    trials: Out[Float64s],
) -> None:
    """Two users are compared on the later choices of items that neither of them had before.

    `profile` is the sum over each earlier part. `holders` has a bit for each member who had the
    item. Over b's later choices that a did not have, `own[b, a]` sums the fit to b's profile,
    `other[b, a]` the fit to a's, and `counts[b, a]` counts them.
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
                lead = own[a, b] * counts[b, a] - other[b, a] * counts[a, b]
                wins[row] += lead > 0
                trials[row] += lead != 0
