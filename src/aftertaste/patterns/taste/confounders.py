"""What makes a user's choices alike without any taste, and how each is taken out of the vectors.

    the stratum     the mean of each is subtracted
    the calendar    the mean of each hour, weekday and hour of the week, as far as it is not noise
    trends          the mean of other users' nearest choices in time, from a `Timeline`
    activity        a least-squares fit on the user's number of choices, and the place among them

`vectors` always has a row for each choice, and is changed in place.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.histories import Histories
from aftertaste.log.log import HOUR
from aftertaste.patterns.taste.split import SplitHistories
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel

WINDOWS = (2048, 512, 128, 32, 8)  # numbers of other users' choices, of which the data choose one
_BLOCK = 4096  # rows that stay in the cache
_WEEK = 7 * 24  # hours


def subtract_strata(vectors: Float32s, stratum: Int32s) -> None:
    sizes = np.bincount(stratum)
    means = cell_sums(stratum, vectors, len(sizes)) / np.maximum(sizes, 1)[:, None]
    _subtract_rows(stratum, means, vectors)


def subtract_calendar(vectors: Float32s, histories: Histories) -> None:
    """Against menus and timetables, which users who keep their own hours would seem to prefer.

    Two halves of the users each give a mean for every cell. Their covariance over the variance of
    the whole mean is its reliability, and so much of it is subtracted: first by hour of the day,
    then by weekday, then by hour of the week.
    """
    if histories.time is None:
        return
    hour = (histories.time // HOUR % _WEEK).astype(np.int32)
    cell = 2 * hour + histories.user % 2
    sums = cell_sums(cell, vectors, 2 * _WEEK).reshape(_WEEK, 2, -1)  # by hour and half
    sizes = np.bincount(cell, minlength=2 * _WEEK).reshape(_WEEK, 2, 1)
    effects, hours = np.zeros((_WEEK, vectors.shape[1])), np.arange(_WEEK)
    for period in (hours % 24, hours // 24, hours):
        # `member` is periods × hours. It adds the hours up by period and half.
        member = (period == np.arange(period.max() + 1)[:, None]).astype(float)
        unexplained = np.tensordot(member, sums - sizes * effects[:, None], 1)
        counts = np.tensordot(member, sizes, 1)
        half_means, size = unexplained / np.maximum(counts, 1), counts.sum(axis=1)
        mean = unexplained.sum(axis=1) / np.maximum(size, 1)
        covariance = (size * half_means[:, 0] * half_means[:, 1]).sum(axis=0)
        reliability = covariance / np.maximum((size * mean**2).sum(axis=0), 1e-300)
        effects += (reliability.clip(0, 1) * mean)[period]
    _subtract_rows(hour, effects, vectors)


def activity_terms(split: SplitHistories) -> Float64s:
    """A quadratic in the logarithms of activity and of the step: hits go first, and run out.

    Each side of the cut has its own. A shared fit would set a user's two sides against each other.
    """
    activity, step = np.log(split.activity)[split.histories.user], np.log1p(split.step)
    activity, step = activity - activity.mean(), step - step.mean()
    terms = np.column_stack(
        [np.ones(len(step)), activity, step, activity**2, step**2, activity * step]
    )
    return np.hstack([terms * ~split.is_later[:, None], terms * split.is_later[:, None]])


@dataclass(frozen=True, eq=False)
class Regressors:
    """The terms of a least-squares fit, a row for each choice."""

    values: Float32s
    inverse: Float64s  # of their cross products

    @classmethod
    def of(cls, values: Float64s) -> "Regressors":
        inverse = np.asarray(np.linalg.pinv(values.T @ values, 1e-6), float)
        return cls(values.astype(np.float32), inverse)

    def subtract_fit(self, vectors: Float32s) -> None:
        """Leave in the vectors only what the terms do not explain."""
        slopes = (self.inverse @ (self.values.T @ vectors)).astype(np.float32)
        for start in range(0, len(vectors), _BLOCK):
            vectors[start : start + _BLOCK] -= self.values[start : start + _BLOCK] @ slopes


def cell_sums(cell: Int32s, vectors: Float32s, cells: int) -> Float64s:
    """The sum of the vectors in each cell."""
    sums = np.zeros((cells, vectors.shape[1]))
    _add_rows(cell, vectors, sums)
    return sums


@dataclass(frozen=True, eq=False)
class Timeline:
    """All users' choices in the order of time, stratum after stratum."""

    order: Int64s  # the positions of the choices
    rank: Int64s  # each choice's place in `order`

    @classmethod
    def of(cls, split: SplitHistories) -> "Timeline | None":
        histories = split.histories
        if histories.moment is None:
            return None
        order = np.lexsort((histories.moment, split.user_stratum[histories.user]))
        rank = np.empty(len(order), np.int64)
        rank[order] = np.arange(len(order))
        return cls(order, rank)

    def totals(self, vectors: Float32s) -> Float32s:
        """Row r is the sum of the vectors of the first r choices."""
        totals = np.zeros((len(vectors) + 1, vectors.shape[1]), np.float32)
        _running_totals(self.order, vectors, np.zeros(vectors.shape[1]), totals)
        return totals

    def window_means(
        self, starts: Int64s, vectors: Float32s, totals: Float32s, window: int
    ) -> Float32s:
        """For these users' choices, the mean over the other users' next `window` choices.

        A negative window looks back. `starts` and `vectors` begin at the first of the users.
        """
        means = np.empty_like(vectors)
        own = np.zeros((int(np.diff(starts).max()) + 1, vectors.shape[1]), np.float32)
        rank = self.rank[starts[0] : starts[-1]]
        _window_means(starts - starts[0], rank, vectors, totals, window, own, means)
        return means


@kernel
def _add_rows(cell: Int32s, vectors: Grid[Float32s], sums: Out[Grid[Float64s]]) -> None:
    """sums[cell] += vectors, row by row."""
    for row in range(len(cell)):
        for column in range(vectors.shape[1]):
            sums[cell[row], column] += vectors[row, column]


@kernel
def _subtract_rows(cell: Int32s, means: Grid[Float64s], vectors: Out[Grid[Float32s]]) -> None:
    """vectors -= means[cell], without a copy."""
    for row in range(len(cell)):
        for column in range(vectors.shape[1]):
            vectors[row, column] -= means[cell[row], column]


@kernel
def _running_totals(
    order: Int64s, vectors: Grid[Float32s], sums: Out[Float64s], totals: Out[Grid[Float32s]]
) -> None:
    """totals[1:] = cumsum(vectors[order]), added up in double precision in `sums`."""
    for rank in range(len(order)):
        for column in range(len(sums)):
            sums[column] += vectors[order[rank], column]
            totals[rank + 1, column] = sums[column]


@kernel
def _window_means(
    starts: Int64s,
    rank: Int64s,
    vectors: Grid[Float32s],
    totals: Grid[Float32s],
    window: int,
    own: Out[Grid[Float32s]],
    means: Out[Grid[Float32s]],
) -> None:
    """A window is a range of the timeline, less the user's own choices that fall inside it.

    Args:
        starts, vectors: Where each user's choices begin, and their vectors.
        rank: Each choice's place on the timeline.
        totals: The timeline's running sums.
        window: How many choices of others to average; a negative number looks back.
        own: Scratch, for one user's running sums.
    """
    for user in range(len(starts) - 1):
        start, length = starts[user], starts[user + 1] - starts[user]
        for step in range(length):
            for column in range(own.shape[1]):
                own[step + 1, column] = own[step, column] + vectors[start + step, column]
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
