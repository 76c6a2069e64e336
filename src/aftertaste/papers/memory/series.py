"""Users' series of numbers, laid end to end, and the two things that Hou et al. (2014) measure.

For one user's values x_1 … x_L:

    memory M    the Pearson correlation of the pairs (x_t, x_t+1)
    a duration  the length of a run of values on one side of the user's mean

Every measure takes an `order`, which gives the event that stands at each place. The log's own is
`in_place`, and a null's comes from a `Shuffler`, so both go through the same code.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.runtime.arrays import Bools, Float64s, Grid, Int32s, Int64s, Out, UInt32s
from aftertaste.runtime.jit import helper, kernel

_TALLIES = 4  # see `_count_durations`; a power of two
_ROUNDING = 1e-11  # a relative difference that is taken for none
_ONE = np.uint64(1)  # unsigned indices spare the hot loops Numba's test for negative ones


def first_places(starts: Int64s, items: Int32s) -> Int32s:
    """For each event, where its user first has its item."""
    firsts = np.empty(len(items), np.int32)
    _first_places(starts, items, np.full(items.max(initial=0) + 1, -1, np.int32), firsts)
    return firsts


def in_place(length: int) -> UInt32s:
    """The order that moves nothing."""
    return np.arange(length, dtype=np.uint32)


def count_durations(ends: UInt32s, longest: int) -> Int64s:
    """How many of the runs that `Series.scan` found have each length, from 0 up."""
    tallies = np.zeros((longest + 1, _TALLIES), np.int64)
    return tallies[: _count_durations(ends, tallies) + 1].sum(axis=1)


@dataclass(frozen=True, eq=False)
class Repeats:
    """What shows that two neighbouring values are one item twice running."""

    first_items: Int32s  # each value's item or, if it stands for a session, that session's first
    last_items: Int32s  # the same, or the session's last
    possible: Bools  # for each user, whether any item comes twice

    @classmethod
    def of(cls, starts: Int64s, items: Int32s) -> "Repeats":
        again = np.flatnonzero(first_places(starts, items) != np.arange(len(items)))
        return cls(items, items, np.diff(np.searchsorted(again, starts)) > 0)

    @classmethod
    def ignored(cls, users: int) -> "Repeats":
        """Under these, no pair is left out."""
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.zeros(users, bool))


class Series:
    """User u's values are `values[starts[u]:starts[u + 1]]`. A NaN is left out of its series.

    With `repeats`, pairs that are one item twice running are left out of M and the other Pearson
    correlations. The partial autocorrelation counts them.
    """

    def __init__(self, starts: Int64s, values: Float64s, repeats: Repeats | None = None) -> None:
        users = len(starts) - 1
        self.starts = starts
        self.values = np.ascontiguousarray(values, np.float64)
        self.repeats = repeats or Repeats.ignored(users)
        self.means = np.empty(users)
        self.lengths = np.empty(users, np.int64)  # values that count; 0 for a constant series
        self.scores = np.empty(len(values))  # standardised for each user; NaN if constant
        _standardise(starts, self.values, self.means, self.lengths, self.scores)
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
        runs = _scan(
            self.starts, self.scores, in_place(len(self.scores)) if order is None else order,
            repeats.first_items, repeats.last_items, repeats.possible, found[0], found[1], ends,
        )  # fmt: skip
        return found, ends[:runs]

    def memory_by_step(self, order: UInt32s) -> Float64s:
        """Two rows, whose sums over a user's events are their M and 1; zeros if M is undefined."""
        previous, sums = np.full(len(self.scores), np.nan), np.zeros((2, len(self.scores)))
        items, possible = self.repeats.first_items, self.repeats.possible
        _memory_by_step(self.starts, self.scores, order, items, possible, previous, sums)
        return sums

    def autocorrelations(self, lags: int) -> Float64s:
        """Each user's M at each step from 1 to `lags`, one row a step."""
        kept = np.flatnonzero(~np.isnan(self.scores))
        starts, scores = np.searchsorted(kept, self.starts), self.scores[kept]
        items = self.repeats.first_items
        items = items[kept] if self.repeats.possible.any() else items
        found = np.empty((lags, len(self.lengths)))
        for lag, row in enumerate(found, start=1):
            _correlate_at(starts, scores, items, self.repeats.possible, lag, row)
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
        differs = self.repeats.last_items[earlier] != self.repeats.first_items[later]
        return earlier[differs], later[differs]


@kernel
def _first_places(starts: Int64s, items: Int32s, seen: Out[Int32s], firsts: Out[Int32s]) -> None:
    """Fill `firsts` as `first_places` describes. `seen` is scratch space: -1 for each item."""
    for user in range(len(starts) - 1):
        for place in range(starts[user], starts[user + 1]):
            if seen[items[place]] < starts[user]:
                seen[items[place]] = place
            firsts[place] = seen[items[place]]


@kernel
def _standardise(
    starts: Int64s,
    values: Float64s,
    means: Out[Float64s],
    lengths: Out[Int64s],
    scores: Out[Float64s],
) -> None:
    """Give each user's values a mean of 0 and a variance of 1.

    Args:
        starts: Where each user's series starts.
        values: NaN where missing.
        means: Gets each user's mean.
        lengths: Gets their number of values that are not missing, or 0 if all are equal.
        scores: Gets the standardised values. One that is the mean but for rounding is exactly 0.
    """
    for user in range(len(starts) - 1):
        start, stop = np.uint64(starts[user]), np.uint64(starts[user + 1])
        length, total, size, squares = 0, 0.0, 0.0, 0.0
        for place in range(start, stop):
            if not np.isnan(values[place]):
                length += 1
                total += values[place]
                size += abs(values[place])
        mean, rounding = total / length, _ROUNDING * size / length
        for place in range(start, stop):
            centred = values[place] - mean
            scores[place] = 0.0 if abs(centred) <= rounding else centred
            if abs(centred) > rounding:
                squares += centred * centred
        scale = np.sqrt(length / squares) if squares > 0 else np.nan
        for place in range(start, stop):
            scores[place] *= scale
        means[user] = mean
        lengths[user] = length if squares > 0 else 0


@kernel
def _scan(
    starts: Int64s,
    scores: Float64s,
    order: UInt32s,
    first_items: Int32s,
    last_items: Int32s,
    may_repeat: Bools,
    memory: Out[Float64s],
    partial: Out[Float64s],
    ends: Out[UInt32s],
) -> int:
    """One pass gives M, the partial autocorrelation and where runs end. Returns how many do.

    Scores add up to 0 and their squares to the length, in any order. So the sums over each side
    of the pairs follow from what is not on it: one end of the series, and the repeats.

    Args:
        starts: Where each user's series starts.
        scores: The values, standardised for each user; NaN where missing.
        order: For each place, the event that stands there.
        first_items: See `Repeats`.
        last_items: A step from one of these to an equal one of `first_items` is a repeat.
        may_repeat: Whether each user has any item twice.
        memory: Each user's M (Hou et al. 2014).
        partial: Each user's partial autocorrelation two steps on.
        ends: Where each run on one side of the mean ends, counting only the values given.
    """
    passed = runs = np.uint64(0)
    for user in range(len(memory)):
        start, stop = np.uint64(starts[user]), np.uint64(starts[user + 1])
        while start < stop and np.isnan(scores[order[start]]):
            start += _ONE
        if start == stop:
            memory[user] = partial[user] = np.nan
            continue
        # `last` and `before` are the two latest scores, and `side` the latest that is not 0.
        # `lag_k` sums the products of scores k apart. A score of 0 extends the current run.
        opening, last, before, side, lag_1, lag_2 = passed, 0.0, 0.0, 0.0, 0.0, 0.0
        for place in range(start, stop):
            score = scores[order[place]]
            if abs(score) > 0:
                lag_1 += score * last
                lag_2 += score * before
                ends[runs] = passed  # whether a run ends is a coin toss, so no branch decides it
                runs += np.uint64(score * side < 0)
                side = score
            elif score != 0:
                continue
            before, last = last, score
            passed += _ONE
        ends[runs] = passed
        runs += _ONE

        length, first = float(passed - opening), scores[order[start]]
        unexplained = length * length - lag_1 * lag_1
        partial[user] = (lag_2 * length - lag_1 * lag_1) / unexplained if length > 2 else np.nan
        # The sums for `_pearson`: x is the earlier score of a pair, and y the later.
        pairs, x, y, xx, yy = length - 1, -last, -first, length - last**2, length - first**2
        earlier = order[start]
        for place in range(start + _ONE, stop if may_repeat[user] else start):
            event = order[place]
            if not np.isnan(scores[event]):
                if last_items[earlier] == first_items[event]:
                    a, b = scores[earlier], scores[event]
                    pairs, x, y, lag_1 = pairs - 1, x - a, y - b, lag_1 - a * b
                    xx, yy = xx - a * a, yy - b * b
                earlier = event
        memory[user] = _pearson(pairs, x, y, xx, yy, lag_1, length)
    return int(runs)


@kernel
def _memory_by_step(
    starts: Int64s,
    scores: Float64s,
    order: UInt32s,
    items: Int32s,
    may_repeat: Bools,
    previous: Out[Float64s],
    sums: Out[Grid[Float64s]],
) -> None:
    """Each step's part of its user's M, and its share of their steps, at the step's later event.

    Args:
        starts: Where each user's series starts.
        scores: The values, standardised for each user; NaN where missing.
        order: For each place, the event that stands there.
        items: Each event's item. A step between equal ones is left out.
        may_repeat: Whether each user has any item twice.
        previous: Starts as NaN, and gets the score before each event.
        sums: Starts as zeros. Row 0 gets the parts of M, and row 1 the shares.
    """
    for user in range(len(starts) - 1):
        pairs = x = y = xx = yy = xy = 0.0
        earlier = np.int64(-1)
        for place in range(starts[user], starts[user + 1]):
            event = np.int64(order[place])
            if not np.isnan(scores[event]):
                if earlier >= 0 and not (may_repeat[user] and items[earlier] == items[event]):
                    a, b = scores[earlier], scores[event]
                    pairs, x, y, previous[event] = pairs + 1, x + a, y + b, a
                    xx, yy, xy = xx + a * a, yy + b * b, xy + a * b
                earlier = event
        if np.isnan(_pearson(pairs, x, y, xx, yy, xy, float(starts[user + 1] - starts[user]))):
            continue
        scale = np.sqrt((xx - x * x / pairs) * (yy - y * y / pairs))
        for later in range(starts[user], starts[user + 1]):
            if not np.isnan(previous[later]):
                sums[0, later] = (previous[later] - x / pairs) * (scores[later] - y / pairs) / scale
                sums[1, later] = 1 / pairs


@kernel
def _correlate_at(
    starts: Int64s,
    scores: Float64s,
    items: Int32s,
    may_repeat: Bools,
    lag: int,
    found: Out[Float64s],
) -> None:
    """Each user's correlation between the values that lie `lag` places apart.

    Args:
        starts: Where each user's series starts.
        scores: The values, standardised for each user, with none missing.
        items: Each value's item. A pair with equal ones is left out.
        may_repeat: Whether each user has any item twice.
        lag: In places.
        found: Gets the correlations; NaN where undefined.
    """
    for user in range(len(found)):
        pairs = x = y = xx = yy = xy = 0.0
        for place in range(starts[user] + lag, starts[user + 1]):
            earlier, later = np.uint64(place - lag), np.uint64(place)
            if not (may_repeat[user] and items[earlier] == items[later]):
                a, b = scores[earlier], scores[later]
                pairs, x, y = pairs + 1, x + a, y + b
                xx, yy, xy = xx + a * a, yy + b * b, xy + a * b
        found[user] = _pearson(pairs, x, y, xx, yy, xy, float(starts[user + 1] - starts[user]))


@helper
def _pearson(
    pairs: float, x: float, y: float, xx: float, yy: float, xy: float, length: float
) -> float:
    """The correlation of pairs (x, y), from their number and the sums of x, y, x², y² and xy.

    The series' `length` sets the size of rounding.
    """
    left, right, rounding = pairs * xx - x * x, pairs * yy - y * y, _ROUNDING * length * pairs
    if pairs < 2 or left <= rounding or right <= rounding:
        return np.nan
    return (pairs * xy - x * y) / np.sqrt(left * right)


@kernel
def _count_durations(ends: UInt32s, counts: Out[Grid[Int64s]]) -> int:
    """Tally the runs by length, and return the longest.

    Args:
        ends: Where each run ends, as `_scan` gives them.
        counts: Lengths × `_TALLIES`, starting as zeros. Half of all runs have one length, so they
            take turns among the columns, and no addition has to wait for the one before.
    """
    last = longest = np.uint32(0)
    for run in range(len(ends)):
        length = np.uint32(ends[run] - last)
        counts[length, run & (_TALLIES - 1)] += 1
        last, longest = ends[run], max(longest, length)
    return int(longest)
