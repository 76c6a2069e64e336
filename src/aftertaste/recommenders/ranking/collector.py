"""What is kept of scores: ranks, lists and totals.

A probe link's rank is two counts over its user's candidates, which seldom need a sort: `greater`,
of those that score higher, and `tied`, of those that score the same, itself included.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import expand, group
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.top_k import keep_best
from aftertaste.runtime.arrays import (
    Arrays,
    Bools,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    Out,
    starts_of,
)
from aftertaste.runtime.jit import helper, kernel

_STRETCH = np.uint64(4096)  # scores that stay in the first cache while each probe link meets them
_MOST_COUNTED = 150  # probe links of one user, past which sorting the row is quicker


@dataclass(frozen=True, eq=False)
class RankSpec:
    """What to keep of the scores. `RankOptions`, in `engine.py`, explains the fields."""

    k: int = 0
    repeats: bool = False
    totals: bool = False
    # The order in which tied items enter a list.
    ties: ItemOrder = field(default_factory=lambda: ItemOrder.plain(0))
    among: Bools | None = None  # one an item: which are candidates at all
    groups: Int32s | None = None  # one an item

    @cached_property
    def tie_order(self) -> Int32s:
        """The items that may enter a list, in the order in which they do so when tied."""
        order = self.ties.order
        return order if self.among is None else order[self.among[order]]


class Collector:
    """One task's results, filled in as its scores arrive."""

    def __init__(self, batch: UserBatch, spec: RankSpec) -> None:
        self.spec = spec
        self.greater = np.zeros(len(batch.probe), np.int32)
        self.tied = np.zeros(len(batch.probe), np.int32)
        self.in_group = np.zeros((0 if spec.groups is None else len(batch.probe), 2), np.int32)
        self.top_items = np.full((len(batch), spec.k), -1, np.int32)
        self.top_scores = np.full((len(batch), spec.k), np.nan)
        self.total_scores = np.zeros(batch.own.n_items * spec.totals)
        self._by_column: tuple[Int32s, Float64s] | None = None  # totals, in the scorer's order

    def add(self, scores: ScoreRows, tolerance: float = 0.0) -> None:
        """Scores tie within a relative `tolerance`. If it is set, none may be negative."""
        batch, values, spec = scores.batch, scores.values, self.spec
        starts = scores.indptr[:-1]
        own = np.repeat(starts, batch.own.user_degrees) + scores.own
        probe_scores = values[np.repeat(starts, batch.probe.user_degrees) + scores.probe]
        if spec.totals:
            self._add_totals(scores, own)
        if not spec.repeats:
            values[own] = np.nan  # which is neither greater than nor equal to anything
        if spec.among is not None:
            if scores.columns is None:
                scores.grid()[:, ~spec.among[scores.order]] = np.nan
            else:
                values[~spec.among[scores.items()]] = np.nan
        if len(probe_scores):
            self._add_ranks(scores, probe_scores, tolerance)
            if spec.groups is not None:
                self._add_group_ranks(scores, probe_scores, tolerance, spec.groups)
        if spec.k:
            best = keep_best(scores, spec.k, spec.ties, tolerance)
            self.top_items[batch.places], self.top_scores[batch.places] = best

    def arrays(self) -> Arrays:
        if self._by_column is not None:
            (order, totals), self._by_column = self._by_column, None
            self.total_scores[order] += totals
        names = "greater", "tied", "in_group", "top_items", "top_scores", "total_scores"
        return {name: getattr(self, name) for name in names}

    def _add_ranks(self, scores: ScoreRows, probe_scores: NDArray[Any], tolerance: float) -> None:
        """`probe_scores` is each probe link's score. Items that a row does not list score zero."""
        probe = scores.batch.probe
        low, high = probe_scores * (1 - tolerance), probe_scores * (1 + tolerance)
        greater, reached = count_above(scores.values, scores.indptr, probe.starts, low, high)
        if scores.columns is not None:
            among = self.spec.among
            if among is None:
                unlisted = probe.n_items - np.diff(scores.indptr)
            else:
                unlisted = among.sum() - np.diff(starts_of(among[scores.items()])[scores.indptr])
            reached += np.repeat(unlisted, probe.user_degrees) * (probe_scores == 0)
        self.greater[scores.batch.probe_places] = greater
        self.tied[scores.batch.probe_places] = reached - greater

    def _add_group_ranks(
        self, scores: ScoreRows, probe_scores: NDArray[Any], tolerance: float, groups: Int32s
    ) -> None:
        """The same count, with each user's row cut into a shorter row for each group."""
        probe, among, size = scores.batch.probe, self.spec.among, int(groups.max()) + 1
        rows = len(scores.batch) * size
        probe_indptr, links = group(probe.users() * np.int32(size) + groups[probe.items], rows)
        if scores.columns is None:
            bounds, columns = group(groups[scores.order], size)
            values = scores.grid().take(columns, axis=1).ravel()
            indptr = starts_of(np.tile(np.diff(bounds), len(scores.batch)))
            unlisted = np.zeros(rows, np.int64)
        else:
            items = scores.items()
            indptr, places = group(expand(scores.indptr) * np.int32(size) + groups[items], rows)
            values = scores.values[places]
            offered = np.ones(len(groups), bool) if among is None else among
            unlisted = np.tile(np.bincount(groups[offered], minlength=size), len(scores.batch))
            unlisted -= np.diff(starts_of(offered[items[places]])[indptr])
        probe_scores = probe_scores[links]
        low, high = probe_scores * (1 - tolerance), probe_scores * (1 + tolerance)
        greater, reached = count_above(values, indptr, probe_indptr, low, high)
        tied = reached - greater + np.repeat(unlisted, np.diff(probe_indptr)) * (probe_scores == 0)
        self.in_group[scores.batch.probe_places[links]] = np.stack([greater, tied], axis=1)

    def _add_totals(self, scores: ScoreRows, own: Int64s) -> None:
        """`own` is the own links' positions among the values. They add nothing."""
        held = scores.values[own]
        scores.values[own] = 0
        if scores.columns is None:
            if self._by_column is None:
                self._by_column = scores.order, np.zeros(len(scores.order))
            add = _add_singles if scores.values.dtype == np.float32 else _add_doubles
            add(scores.values, scores.indptr, self._by_column[1])
        else:
            self.total_scores += np.bincount(scores.items(), scores.values, len(scores.order))
        scores.values[own] = held


def count_above(
    values: NDArray[Any],
    indptr: Int64s,
    probe_indptr: Int64s,
    low: NDArray[Any],
    high: NDArray[Any],
) -> Int32s:
    """For each probe link, how many values of its row are above `high`, and at least `low`.

    `indptr` cuts the values into rows, and `probe_indptr` the links. NaN counts for nothing.
    """
    counts = np.zeros((2, len(low)), np.int32)
    count = _count_singles if values.dtype == np.float32 else _count_doubles
    count(values, indptr, probe_indptr, low, high, counts[0], counts[1])
    for row in np.flatnonzero(np.diff(probe_indptr) > _MOST_COUNTED):
        links = slice(probe_indptr[row], probe_indptr[row + 1])
        ordered = np.sort(values[indptr[row] : indptr[row + 1]])
        numbers = np.searchsorted(ordered, values.dtype.type(np.nan))
        counts[0, links] = numbers - np.searchsorted(ordered, high[links], "right")
        counts[1, links] = numbers - np.searchsorted(ordered, low[links], "left")
    return counts


@helper
def _count(
    values: NDArray[Any],
    indptr: Int64s,
    probe_indptr: Int64s,
    low: NDArray[Any],
    high: NDArray[Any],
    greater: Int32s,
    reached: Int32s,
) -> None:
    """`count_above`, which explains the arguments. `greater` and `reached` are its two results.

    Unsigned positions and 32-bit counts are what lets the inner loop be vectorised.
    """
    for row in range(len(indptr) - 1):
        if probe_indptr[row + 1] - probe_indptr[row] > _MOST_COUNTED:
            continue
        first, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        while first < end:
            last = first + _STRETCH if first + _STRETCH < end else end
            for link in range(probe_indptr[row], probe_indptr[row + 1]):
                above, within = greater[link], reached[link]
                floor, ceiling = low[link], high[link]
                for position in range(first, last):
                    above = np.int32(above + np.int32(values[position] > ceiling))
                    within = np.int32(within + np.int32(values[position] >= floor))
                greater[link], reached[link] = above, within
            first = last


@kernel
def _count_singles(
    values: Float32s,
    indptr: Int64s,
    probe_indptr: Int64s,
    low: Float32s,
    high: Float32s,
    greater: Out[Int32s],
    reached: Out[Int32s],
) -> None:
    """`_count`, compiled for single precision."""
    _count(values, indptr, probe_indptr, low, high, greater, reached)


@kernel
def _count_doubles(
    values: Float64s,
    indptr: Int64s,
    probe_indptr: Int64s,
    low: Float64s,
    high: Float64s,
    greater: Out[Int32s],
    reached: Out[Int32s],
) -> None:
    """`_count`, compiled for double precision."""
    _count(values, indptr, probe_indptr, low, high, greater, reached)


@helper
def _add_rows(values: NDArray[Any], indptr: Int64s, totals: Float64s) -> None:
    """Add rows of `values`, which start at `indptr` and hold every column, to `totals`."""
    for row in range(len(indptr) - 1):
        first = np.uint64(indptr[row])
        for column in range(np.uint64(len(totals))):
            totals[column] += values[first + column]


@kernel
def _add_singles(values: Float32s, indptr: Int64s, totals: Out[Float64s]) -> None:
    _add_rows(values, indptr, totals)


@kernel
def _add_doubles(values: Float64s, indptr: Int64s, totals: Out[Float64s]) -> None:
    _add_rows(values, indptr, totals)
