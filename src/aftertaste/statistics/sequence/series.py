"""Users' series laid end to end, and what is measured on them: memory, durations and runs.

Every measure takes an `order` from a `Shuffler`, so log and null go through the same code.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, UInt32s, UInt64s
from aftertaste.statistics.sequence import series_kernels as kernels


def first_places(starts: Int64s, items: Int32s) -> Int32s:
    """For each event, where its user first has its item."""
    firsts = np.empty(len(items), np.int32)
    kernels.first_places(starts, items, np.full(items.max(initial=0) + 1, -1, np.int32), firsts)
    return firsts


def in_place(length: int) -> UInt32s:
    """The order that moves nothing."""
    return np.arange(length, dtype=np.uint32)


def count_durations(ends: UInt32s, longest: int) -> Int64s:
    """How many of the runs that `Series.scan` found have each length, from 0 up."""
    tallies = np.zeros((longest + 1, kernels.TALLIES), np.int64)
    return tallies[: kernels.count_durations(ends, tallies) + 1].sum(axis=1)


@dataclass(frozen=True, eq=False)
class Repeats:
    """Which neighbours are one item twice running: one's tail is then the next one's head."""

    heads: Int32s
    tails: Int32s  # differs from `heads` only where a value stands for a whole session
    possible: Bools  # for each user, whether any item comes twice

    @classmethod
    def of(cls, starts: Int64s, items: Int32s) -> "Repeats":
        again = np.flatnonzero(first_places(starts, items) != np.arange(len(items)))
        return cls(items, items, np.diff(np.searchsorted(again, starts)) > 0)

    @classmethod
    def ignored(cls, users: int) -> "Repeats":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.zeros(users, bool))


class Series:
    """User u's values are `values[starts[u]:starts[u + 1]]`. A NaN is left out of its series.

    With `repeats`, pairs that are one item twice running are left out of every correlation.
    """

    def __init__(self, starts: Int64s, values: Float64s, repeats: Repeats | None = None) -> None:
        users = len(starts) - 1
        self.starts = starts
        self.values = np.ascontiguousarray(values, np.float64)
        self.repeats = repeats or Repeats.ignored(users)
        self.means = np.empty(users)
        self.lengths = np.empty(users, np.int64)  # values that count; 0 for a constant series
        self.scores = np.empty(len(values))  # standardised for each user; NaN if constant
        kernels.standardise(starts, self.values, self.means, self.lengths, self.scores)
        self.longest = int(self.lengths.max(initial=0))

    def memory(self, order: UInt32s | None = None) -> Float64s:
        """Each user's M; NaN where it is undefined."""
        return self.scan(order)[0][0]

    def durations(self, order: UInt32s | None = None) -> Int64s:
        """How many runs on one side of the user's mean have each length, from 0 up."""
        return count_durations(self.scan(order)[1], self.longest)

    def scan(self, order: UInt32s | None = None) -> tuple[Float64s, UInt32s]:
        """Each user's M and partial autocorrelation two steps on, as rows; and where runs end."""
        found, repeats = np.empty((2, len(self.lengths))), self.repeats
        ends = np.empty(len(self.scores) + 1, np.uint32)
        runs = kernels.scan(
            self.starts, self.scores, in_place(len(self.scores)) if order is None else order,
            repeats.heads, repeats.tails, repeats.possible, found[0], found[1], ends,
        )  # fmt: skip
        return found, ends[:runs]

    def memory_by_step(self, order: UInt32s) -> Float64s:
        """Two rows, whose sums over a user's events are their M and 1; zeros if M is undefined."""
        previous, sums = np.full(len(self.scores), np.nan), np.zeros((2, len(self.scores)))
        heads, possible = self.repeats.heads, self.repeats.possible
        kernels.memory_by_step(self.starts, self.scores, order, heads, possible, previous, sums)
        return sums

    def autocorrelations(self, lags: int) -> Float64s:
        """Each user's M at each step from 1 to `lags`, one row a step."""
        kept = np.flatnonzero(~np.isnan(self.scores))
        starts, scores = np.searchsorted(kept, self.starts), self.scores[kept]
        items = self.repeats.heads[kept] if self.repeats.possible.any() else self.repeats.heads
        found = np.empty((lags, len(self.lengths)))
        for lag, row in enumerate(found, start=1):
            kernels.correlate_at(starts, scores, items, self.repeats.possible, lag, row)
        return found

    def neighbours(self, *, constant: bool = True) -> tuple[Int64s, Int64s]:
        """The earlier and the later position of all consecutive values, repeats included."""
        kept = np.flatnonzero(~np.isnan(self.values if constant else self.scores))
        follows = np.ones(len(kept) + 1, bool)
        follows[np.searchsorted(kept, self.starts)] = False
        later = np.flatnonzero(follows)
        return kept[later - 1], kept[later]

    def pairs(self, *, constant: bool = True) -> tuple[Int64s, Int64s]:
        """The neighbours that count. `constant` keeps those of users whose series is constant."""
        earlier, later = self.neighbours(constant=constant)
        if not self.repeats.possible.any():
            return earlier, later
        differs = self.repeats.tails[earlier] != self.repeats.heads[later]
        return earlier[differs], later[differs]


@dataclass(frozen=True, eq=False)
class Categories:
    """A series of labels, each a number other than 0, which marks a missing one."""

    starts: Int64s
    labels: UInt64s
    repeats: Repeats

    def runs(self, order: UInt32s) -> tuple[Float64s, Int64s]:
        """Each user's share of steps that stay in a category, and the runs of each length."""
        return self._count(order, np.empty((2, 0)))

    def shares_by_step(self, order: UInt32s) -> Float64s:
        """Two rows, whose sums over a user's events are that share and 1."""
        sums = np.zeros((2, len(self.labels)))
        self._count(order, sums)
        steps = np.diff(np.append(0, np.cumsum(sums[1]))[self.starts])
        return sums / np.repeat(steps.clip(1), np.diff(self.starts))

    def _count(self, order: UInt32s, by_step: Float64s) -> tuple[Float64s, Int64s]:
        shares = np.empty(len(self.starts) - 1)
        counts = np.zeros(np.diff(self.starts).max(initial=0) + 1, np.int64)
        kernels.count_runs(
            self.starts, self.labels, order, self.repeats.heads, self.repeats.possible,
            shares, counts, by_step,
        )  # fmt: skip
        return shares, counts
