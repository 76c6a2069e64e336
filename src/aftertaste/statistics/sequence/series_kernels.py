"""The loops behind `Series`. Unsigned indices spare the hot ones Numba's test for negative ones."""

import numpy as np

from aftertaste.runtime.arrays import Bools, Float64s, Grid, Int32s, Int64s, Out, UInt32s, UInt64s
from aftertaste.runtime.jit import helper, kernel

TALLIES = 4
_ROUNDING = 1e-11
_ONE = np.uint64(1)


@kernel
def first_places(starts: Int64s, items: Int32s, seen: Out[Int32s], firsts: Out[Int32s]) -> None:
    for user in range(len(starts) - 1):
        for place in range(starts[user], starts[user + 1]):
            if seen[items[place]] < starts[user]:
                seen[items[place]] = place
            firsts[place] = seen[items[place]]


@kernel
def standardise(
    starts: Int64s,
    values: Float64s,
    means: Out[Float64s],
    lengths: Out[Int64s],
    scores: Out[Float64s],
) -> None:
    """A value that equals its user's mean but for rounding gets a score of exactly 0."""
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
def scan(
    starts: Int64s,
    scores: Float64s,
    order: UInt32s,
    heads: Int32s,
    tails: Int32s,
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
        heads: Each event's item or, if it stands for a session, that session's first.
        tails: The same, or the session's last. A step from a tail to an equal head is a repeat.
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
        opening, last, before, side, one_on, two_on = passed, 0.0, 0.0, 0.0, 0.0, 0.0
        for place in range(start, stop):
            score = scores[order[place]]
            if abs(score) > 0:
                one_on += score * last
                two_on += score * before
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
        unexplained = length * length - one_on * one_on
        partial[user] = (two_on * length - one_on * one_on) / unexplained if length > 2 else np.nan
        pairs, x, y, xx, yy = length - 1, -last, -first, length - last**2, length - first**2
        held = order[start]
        for place in range(start + _ONE, stop if may_repeat[user] else start):
            event = order[place]
            if not np.isnan(scores[event]):
                if tails[held] == heads[event]:
                    a, b = scores[held], scores[event]
                    pairs, x, y, one_on = pairs - 1, x - a, y - b, one_on - a * b
                    xx, yy = xx - a * a, yy - b * b
                held = event
        memory[user] = _pearson(pairs, x, y, xx, yy, one_on, length)
    return int(runs)


@kernel
def memory_by_step(
    starts: Int64s,
    scores: Float64s,
    order: UInt32s,
    items: Int32s,
    may_repeat: Bools,
    previous: Out[Float64s],
    sums: Out[Grid[Float64s]],
) -> None:
    """Each step's part of its user's M, and its share of their steps, at the step's later event.

    `previous` starts as NaN and gets the score before each event. `sums` starts as zeros.
    """
    for user in range(len(starts) - 1):
        pairs = x = y = xx = yy = xy = 0.0
        held = -1
        for place in range(starts[user], starts[user + 1]):
            event = np.int64(order[place])
            if not np.isnan(scores[event]):
                if held >= 0 and not (may_repeat[user] and items[held] == items[event]):
                    a, b = scores[held], scores[event]
                    pairs, x, y, previous[event] = pairs + 1, x + a, y + b, a
                    xx, yy, xy = xx + a * a, yy + b * b, xy + a * b
                held = event
        if np.isnan(_pearson(pairs, x, y, xx, yy, xy, float(starts[user + 1] - starts[user]))):
            continue
        scale = np.sqrt((xx - x * x / pairs) * (yy - y * y / pairs))
        for event in range(starts[user], starts[user + 1]):
            if not np.isnan(previous[event]):
                sums[0, event] = (previous[event] - x / pairs) * (scores[event] - y / pairs) / scale
                sums[1, event] = 1 / pairs


@kernel
def correlate_at(
    starts: Int64s,
    scores: Float64s,
    items: Int32s,
    may_repeat: Bools,
    lag: int,
    found: Out[Float64s],
) -> None:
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
    left, right, rounding = pairs * xx - x * x, pairs * yy - y * y, _ROUNDING * length * pairs
    if pairs < 2 or left <= rounding or right <= rounding:
        return np.nan
    return (pairs * xy - x * y) / np.sqrt(left * right)


@kernel
def count_durations(ends: UInt32s, counts: Out[Grid[Int64s]]) -> int:
    """Tally the runs by length, and return the longest.

    Half of all runs have one length, so they take turns among columns and need not wait.
    """
    last = longest = np.uint32(0)
    for run in range(len(ends)):
        length = np.uint32(ends[run] - last)
        counts[length, run & (TALLIES - 1)] += 1
        last, longest = ends[run], max(longest, length)
    return int(longest)


@kernel
def count_runs(
    starts: Int64s,
    labels: UInt64s,
    order: UInt32s,
    items: Int32s,
    may_repeat: Bools,
    shares: Out[Float64s],
    counts: Out[Int64s],
    by_step: Out[Grid[Float64s]],
) -> None:
    """If `by_step` has columns, its rows mark the events whose step stays, and counts."""
    for user in range(len(shares)):
        held, run, steps, stays = -1, 0, 0, 0
        for place in range(starts[user], starts[user + 1]):
            event = np.int64(order[place])
            if labels[event]:
                if held >= 0:
                    same = labels[event] == labels[held]
                    counted = not (may_repeat[user] and items[event] == items[held])
                    steps += counted
                    stays += counted & same
                    if by_step.shape[1]:
                        by_step[0, event], by_step[1, event] = counted & same, counted
                    counts[run] += not same
                    run *= same
                run += 1
                held = event
        counts[run] += run > 0
        shares[user] = stays / steps
