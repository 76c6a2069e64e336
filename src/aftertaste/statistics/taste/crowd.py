"""Taking out of each choice's vector what everybody chose under the same circumstances."""

from dataclasses import dataclass

import numpy as np

from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel
from aftertaste.statistics.taste.choices import Choices

WINDOWS = (2048, 512, 128, 32, 8)  # other users' choices that stand for a moment's fashion
_BLOCK = 4096  # rows that stay in the cache
_WEEK = 7 * 96  # quarters of an hour


def subtract_strata(features: Float32s, choices: Choices) -> None:
    """Centre the features in each stratum."""
    sizes = np.bincount(choices.stratum)
    means = cell_sums(choices.stratum, features, len(sizes)) / np.maximum(sizes, 1)[:, None]
    _subtract_rows(choices.stratum, means, features)


def subtract_calendar(features: Float32s, choices: Choices) -> None:
    """Take out what the weekday and the time of day explain, as far as it is not noise.

    Two halves of the users each give a mean for every cell. The share that they agree on is
    subtracted, first in wide cells and then in narrow ones.
    """
    if choices.quarter_hour is None:
        return
    cell = 2 * choices.quarter_hour + choices.user % 2
    sums = cell_sums(cell, features, 2 * _WEEK).reshape(_WEEK, 2, -1)
    sizes = np.bincount(cell, minlength=2 * _WEEK).reshape(_WEEK, 2, 1)
    effects, slot = np.zeros((_WEEK, features.shape[1])), np.arange(_WEEK)
    for division in (slot % 96 // 4, slot // 96, slot % 96, slot // 4):
        member = (division == np.arange(division.max() + 1)[:, None]).astype(float)
        left = np.tensordot(member, sums - sizes * effects[:, None], 1)
        counts = np.tensordot(member, sizes, 1)
        halves, size = left / np.maximum(counts, 1), counts.sum(axis=1)
        mean = left.sum(axis=1) / np.maximum(size, 1)
        agreed = (size * halves[:, 0] * halves[:, 1]).sum(axis=0)
        share = agreed / np.maximum((size * mean**2).sum(axis=0), 1e-300)
        effects += (share.clip(0, 1) * mean)[division]
    _subtract_rows(choices.quarter_hour, effects, features)


def activity_terms(choices: Choices) -> Float64s:
    """A quadratic in the logarithms of activity and of the step: hits go first, and run out.

    Each side of the cut has its own. A shared fit would set a user's two sides against each other.
    """
    activity, step = np.log(choices.activity)[choices.user], np.log1p(choices.step)
    activity, step = activity - activity.mean(), step - step.mean()
    terms = np.column_stack(
        [np.ones(len(step)), activity, step, activity**2, step**2, activity * step]
    )
    return np.hstack([terms * ~choices.is_later[:, None], terms * choices.is_later[:, None]])


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of a least-squares fit, a row for each choice."""

    values: Float32s
    inverse: Float64s  # of their cross products

    @classmethod
    def of(cls, values: Float64s) -> "Terms":
        inverse = np.asarray(np.linalg.pinv(values.T @ values, 1e-6), float)
        return cls(values.astype(np.float32), inverse)

    def subtract(self, features: Float32s) -> None:
        """Leave in the features only what the terms do not explain."""
        slopes = (self.inverse @ (self.values.T @ features)).astype(np.float32)
        for start in range(0, len(features), _BLOCK):
            features[start : start + _BLOCK] -= self.values[start : start + _BLOCK] @ slopes


def cell_sums(cell: Int32s, features: Float32s, cells: int) -> Float64s:
    """The sum of the features in each cell."""
    sums = np.zeros((cells, features.shape[1]))
    _add_rows(cell, features, sums)
    return sums


@dataclass(frozen=True, eq=False)
class Timeline:
    """All users' choices in the order of time, stratum after stratum."""

    order: Int64s  # the positions of the choices
    rank: Int64s  # each choice's place in `order`

    @classmethod
    def of(cls, choices: Choices) -> "Timeline | None":
        if choices.clock is None:
            return None
        order = np.lexsort((choices.clock, choices.home[choices.user]))
        rank = np.empty(len(order), np.int64)
        rank[order] = np.arange(len(order))
        return cls(order, rank)

    def totals(self, features: Float32s) -> Float32s:
        """Row r is the sum of the features of the first r choices."""
        totals = np.zeros((len(features) + 1, features.shape[1]), np.float32)
        _running_totals(self.order, features, np.zeros(features.shape[1]), totals)
        return totals

    def neighbours(
        self, indptr: Int64s, features: Float32s, totals: Float32s, window: int
    ) -> Float32s:
        """For these users' choices, the mean over the other users' next `window` choices.

        A negative window looks back. `indptr` and `features` begin at the first of the users.
        """
        means = np.empty_like(features)
        own = np.zeros((int(np.diff(indptr).max()) + 1, features.shape[1]), np.float32)
        rank = self.rank[indptr[0] : indptr[-1]]
        _neighbour_means(indptr - indptr[0], rank, features, totals, window, own, means)
        return means


@kernel
def _add_rows(cell: Int32s, features: Grid[Float32s], sums: Out[Grid[Float64s]]) -> None:
    for row in range(len(cell)):
        for column in range(features.shape[1]):
            sums[cell[row], column] += features[row, column]


@kernel
def _subtract_rows(cell: Int32s, means: Grid[Float64s], features: Out[Grid[Float32s]]) -> None:
    for row in range(len(cell)):
        for column in range(features.shape[1]):
            features[row, column] -= means[cell[row], column]


@kernel
def _running_totals(
    order: Int64s, features: Grid[Float32s], sums: Out[Float64s], totals: Out[Grid[Float32s]]
) -> None:
    for rank in range(len(order)):
        for column in range(len(sums)):
            sums[column] += features[order[rank], column]
            totals[rank + 1, column] = sums[column]


@kernel
def _neighbour_means(
    indptr: Int64s,
    rank: Int64s,
    features: Grid[Float32s],
    totals: Grid[Float32s],
    window: int,
    own: Out[Grid[Float32s]],
    means: Out[Grid[Float32s]],
) -> None:
    """A window is a range of the timeline, less the user's own choices that fall inside it.

    `rank` is each choice's place on the timeline, and `totals` the timeline's running sums.
    `own` is room for one user's running sums.
    """
    for user in range(len(indptr) - 1):
        start, length = indptr[user], indptr[user + 1] - indptr[user]
        for step in range(length):
            for column in range(own.shape[1]):
                own[step + 1, column] = own[step, column] + features[start + step, column]
        passed = 0  # own choices before the window's far end
        for step in range(length):
            near = rank[start + step] - step  # other users' choices before this one
            far = min(max(near + window, 0), len(totals) - 1 - length)
            while passed < length and rank[start + passed] - passed < far:
                passed += 1
            share = np.float32(1 / (far - near) if far != near else 0)
            for column in range(own.shape[1]):
                to_far = totals[far + passed, column] - own[passed, column]
                to_near = totals[near + step, column] - own[step, column]
                means[start + step, column] = (to_far - to_near) * share
