"""Grouping events by a small integer, in linear time."""

import numpy as np

from aftertaste.runtime.arrays import Int32s, Int64s, Out, lengths_of, starts_of
from aftertaste.runtime.jit import kernel


def count(codes: Int32s, groups: int) -> Int64s:
    """`np.bincount`, without its 64-bit copy of the codes."""
    counts = np.zeros(groups, np.int64)
    _count(codes, counts)
    return counts


def group(codes: Int32s, groups: int, values: Int32s | None = None) -> tuple[Int64s, Int32s]:
    """Where each group starts, and the values (by default, positions) sorted stably by code."""
    starts = starts_of(count(codes, groups))
    grouped = np.empty(len(codes), np.int32)
    _scatter(codes, codes[:0] if values is None else values, starts[:-1].copy(), grouped)
    return starts, grouped


def expand(starts: Int64s) -> Int32s:
    """The group of each position."""
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(lengths_of(starts))


@kernel
def _count(codes: Int32s, counts: Out[Int64s]) -> None:
    for position in range(len(codes)):
        counts[codes[position]] += 1


@kernel
def _scatter(codes: Int32s, values: Int32s, cursors: Out[Int64s], grouped: Out[Int32s]) -> None:
    for position in range(len(codes)):
        code = codes[position]
        grouped[cursors[code]] = values[position] if len(values) else position
        cursors[code] += 1
