"""Sparse item-to-item operators: counting them, and multiplying profiles by them.

An operator is items × items × channels, where the channels are several weightings of the same
pairs. From sequences of items, `count_pairs` sums, over each place i of β and j of α in one
sequence s:

    W[β, α, c] = Σ by_offset[j - i, c] · by_sequence[s, c]

A row keeps its strongest entries only, strongest first, so a long history can read just the start
of each of its rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import expand, group
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.checks import check_array, check_starts
from aftertaste.recommenders.operators.precision import check_narrow, widened
from aftertaste.recommenders.operators.rows import Profiles, SignalRows, mark, unmark
from aftertaste.runtime.arrays import (
    Arrays,
    Bools,
    Float32s,
    Grid,
    Int32s,
    Int64s,
    Out,
    UInt16s,
    aligned_zeros,
    blocks_of,
    lengths_of,
    starts_of,
)
from aftertaste.runtime.intrinsics import OCTET, add_products
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.tasks import map_threads

_TASK_PAIRS = 2e7
_GRADES = 256  # of size in `largest_first`, 16 to each halving
_NEAREST = 40  # the fewest entries to which a row is cut, and the items between two hops


@dataclass(frozen=True, eq=False)
class SparseOperator:
    """Compressed rows, one an item."""

    indptr: Int64s
    items: Int32s
    values: NDArray[Any]  # entries × channels: float32s as counted, and narrow to score or save
    reads: Int64s  # one number: about how many entries one request reads, over all its rows

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SparseOperator":
        return cls(arrays["indptr"], arrays["items"], arrays["values"], arrays["steps"])

    def arrays(self) -> Arrays:
        """Under the names that model files use."""
        return {
            "indptr": self.indptr,
            "items": self.items,
            "values": self.values,
            "steps": self.reads,
        }

    def check(self, n_items: int, channels: int) -> None:
        check_starts(self.indptr, n_items, len(self.items))
        check_array(self.items, np.int32, None, least=0, below=n_items)
        check_narrow(self.values, len(self.items), channels, signed=False)
        check_array(self.reads, np.int64, 1, least=1, below=2**31)

    def depths(self, profiles: Profiles, times: int = 1) -> Int64s:
        """How many entries of a row each request reads, with so many `times` the usual reads."""
        return np.maximum(
            times * self.reads // np.maximum(lengths_of(profiles.indptr), 1), _NEAREST
        )

    def rows(self, profiles: Profiles, channel: int, nearest: int, kept: int = 0) -> SignalRows:
        """The profiles times one channel of the first `nearest` entries of each row.

        If `kept` is set, only so many of a request's highest values are returned.
        """
        n_items = len(self.indptr) - 1
        depths = np.minimum(self.depths(profiles), nearest)
        room = int(np.minimum(depths * lengths_of(profiles.indptr), kept or n_items).sum())
        indptr = np.zeros(len(profiles.indptr), np.int64)
        items, values = np.empty(room, np.int32), np.empty(room, np.float32)
        _multiply(
            self.indptr, self.items, self.values, channel, depths, profiles.indptr, profiles.items,
            profiles.weights, kept, np.zeros(n_items, np.float32), indptr, items, values,
        )  # fmt: skip
        return SignalRows(indptr, items[: indptr[-1]], values[: indptr[-1]])

    def two_hops(self, profiles: Profiles, channel: int) -> SignalRows:
        """The product with W twice, through the items that score highest after the first."""
        near = self.rows(profiles, channel, _NEAREST, kept=_NEAREST)
        return self.rows(Profiles(near.indptr, near.items, near.values), channel, 2 * _NEAREST)

    def at(self, profiles: Profiles, candidates: Int32s) -> Float32s:
        """The products at the candidates alone, which must be distinct within a request.

        Returns requests × (weightings · channels) × candidates.
        """
        requests, width = candidates.shape
        columns = profiles.weights.shape[1] * self.values.shape[1]
        found = np.zeros((requests, width, columns), np.float32)
        _multiply_at(
            self.indptr, self.items, self.values, self.depths(profiles, 2), profiles.indptr,
            profiles.items, profiles.weights, candidates, np.zeros(len(self.indptr) - 1, np.int32),
            found.reshape(-1),
        )  # fmt: skip
        return found.transpose(0, 2, 1)

    def sources(self, profiles: Profiles, channel: int, candidates: Int32s) -> Int32s:
        """For each candidate, the profile's item that adds most to its product, or -1."""
        found = np.full(candidates.shape, -1, np.int32)
        _largest_sources(
            self.indptr, self.items, self.values, channel, profiles.indptr, profiles.items,
            profiles.weights, candidates, np.zeros(len(self.indptr) - 1, np.int32), found,
        )  # fmt: skip
        return found


def count_pairs(
    indptr: Int64s,
    items: Int32s,
    by_offset: Float32s,
    by_sequence: Float32s,
    priority: Float32s,
    budget: Budget,
    apart: Int32s | None = None,
    sources: Bools | None = None,
) -> SparseOperator:
    """Sum over the pairs of different items that lie near each other in some sequences.

    Args:
        indptr: Where each sequence starts among `items`.
        items: The sequences, end to end.
        by_offset: A weight in each of up to eight channels, for the offsets of a window, -w to w.
        by_sequence: A factor in each channel for each sequence.
        priority: A factor for each item. A row keeps the items for which it, times the first
            channel, is highest. That channel's weights must be positive.
        budget: Limits the rows, the entries of a row, and those of all rows.
        apart: Beside `items`, such as their visits. Two with the same value make no pair.
        sources: The only items whose rows are counted.
    """
    n_items, channels = len(priority), by_offset.shape[1]
    item_indptr, places = group(items, n_items)
    sequence = expand(indptr)
    partners = np.minimum(np.diff(indptr), len(by_offset))[sequence] - 1
    pairs = np.bincount(items, partners, n_items).astype(np.int64)
    if n_items > budget.sparse_items:
        pairs[np.argsort(-np.diff(item_indptr), kind="stable")[budget.sparse_items :]] = 0
    weights = [np.pad(each, [(0, 0), (0, OCTET - channels)]) for each in (by_offset, by_sequence)]
    longest = longest_rows(np.diff(item_indptr), budget)
    widths = row_widths(np.minimum(pairs, longest), budget.entries)
    if sources is not None:
        pairs, widths = pairs * sources, widths * sources

    def count(block: tuple[int, int]) -> tuple[Int64s, Int32s, Float32s]:
        first, last = block
        room = int(widths[first:last].sum())
        ends = np.zeros(last - first + 1, np.int64)
        columns, values = np.empty(room, np.int32), np.empty((room, channels), np.float32)
        sums = aligned_zeros(OCTET * (min(n_items, pairs[first:last].max()) + 1)).reshape(-1, OCTET)
        _count_rows(
            first, item_indptr, places, sequence, indptr, items,
            items[:0] if apart is None else apart, weights[0], weights[1], priority, widths, sums,
            np.zeros(n_items, np.int32), ends, columns, values,
        )  # fmt: skip
        return np.diff(ends), columns[: ends[-1]], values[: ends[-1]]

    blocks = map_threads(count, blocks_of(starts_of(pairs), _TASK_PAIRS))
    lengths, columns, values = map(np.concatenate, zip(*blocks, strict=True))
    return SparseOperator(starts_of(lengths), columns, values, np.array([budget.reads]))


def longest_rows(occurrences: Int64s, budget: Budget) -> Int64s:
    """The most entries of each item's row, from how often the item occurs."""
    an_event = max(budget.entries_an_event, int(budget.few_entries / max(occurrences.sum(), 1)))
    return np.minimum(
        an_event * occurrences.astype(np.int64), min(budget.neighbours, len(occurrences))
    )


def row_widths(wanted: Int64s, entries: float) -> Int64s:
    """Cut the longest rows to one length, so that all have about `entries` together."""
    rows_longer = len(wanted) - np.cumsum(np.bincount(wanted))
    width = int(np.searchsorted(np.cumsum(rows_longer), entries)) + 1
    return np.minimum(wanted, max(_NEAREST, width))


@helper
def largest_first(totals: Float32s, ranked: Int32s) -> None:
    """Rank positive numbers to within about 4%, in linear time: their bits rise with them, so
    the top bits are grades for a counting sort."""
    bits, top = totals.view(np.int32), 0
    for each in bits:
        top = max(top, each)
    cursors = np.zeros(_GRADES + 1, np.int32)
    for each in bits:
        cursors[min((top - each) >> 19, _GRADES - 1) + 1] += 1
    for grade in range(_GRADES):
        cursors[grade + 1] += cursors[grade]
    for place in range(len(bits)):
        grade = min((top - bits[place]) >> 19, _GRADES - 1)
        ranked[cursors[grade]] = place
        cursors[grade] += 1


@kernel
def _count_rows(
    first: int,
    item_indptr: Int64s,
    places: Int32s,
    sequence: Int32s,
    indptr: Int64s,
    items: Int32s,
    apart: Int32s,
    by_offset: Grid[Float32s],
    by_sequence: Grid[Float32s],
    priority: Float32s,
    widths: Int64s,
    sums: Out[Grid[Float32s]],
    slots: Out[Int32s],
    ends: Out[Int64s],
    columns: Out[Int32s],
    values: Out[Grid[Float32s]],
) -> None:
    """Some consecutive rows of `count_pairs`.

    Args:
        first: The item of the first row.
        item_indptr, places: Where each item occurs in `items`, as compressed rows.
        sequence: Beside `items`, the number of each one's sequence.
        indptr, items, apart, priority: As in `count_pairs`. `apart` is empty if it is not given.
        by_offset, by_sequence: As there, padded to eight channels.
        widths: The most entries that each item's row may keep.
        sums: Zeros, partners × 8, in which one row is added up. They are left as zeros.
        slots: Zeros, one an item, which hold each partner's row of `sums`, from 1 up.
        ends, columns, values: The result, as compressed rows.
    """
    window = len(by_offset) // 2
    touched, ranked = np.empty(len(sums), np.int32), np.empty(len(sums), np.int32)
    totals = np.empty(len(sums), np.float32)
    for row in range(len(ends) - 1):
        source, size = first + row, np.int32(0)
        occurrences = places[item_indptr[source] : item_indptr[source + 1]]
        for place in occurrences if widths[source] else occurrences[:0]:
            own = np.uint32(sequence[place])
            low, high = max(indptr[own], place - window), min(indptr[own + 1], place + window + 1)
            for other in range(np.uint64(low), np.uint64(high)):
                item = np.uint32(items[other])
                if item == source or (len(apart) and apart[other] == apart[place]):
                    continue
                touched[np.uint32(size)], slot = item, slots[item]
                size = np.int32(size + (slot == 0))
                slots[item] = slot = np.int32(slot + size * (slot == 0))
                add_products(
                    sums, slot, by_offset, np.int64(other) - place + window, by_sequence, own
                )
        for index in range(size):
            totals[index] = sums[index + 1, 0] * priority[touched[index]]
            slots[touched[index]] = 0
        largest_first(totals[:size], ranked)
        ends[row + 1] = ends[row] + min(size, widths[source])
        for entry in range(ends[row], ends[row + 1]):
            index = ranked[entry - ends[row]]
            columns[entry] = touched[index]
            for channel in range(values.shape[1]):
                values[entry, channel] = sums[index + 1, channel]
        sums.reshape(-1)[: OCTET * (size + 1)] = 0


@kernel
def _multiply(
    indptr: Int64s,
    columns: Int32s,
    values: Grid[UInt16s],
    channel: int,
    depths: Int64s,
    profile_indptr: Int64s,
    profile_items: Int32s,
    weights: Float32s,
    kept: int,
    sums: Out[Float32s],
    ends: Out[Int64s],
    items: Out[Int32s],
    out: Out[Float32s],
) -> None:
    """`SparseOperator.rows`. Only positive amounts are added, so an item whose sum is 0 is new.

    Args:
        indptr, columns, values, channel: The operator, and which of its channels to use.
        depths: How many entries of a row each request reads.
        profile_indptr, profile_items, weights: The fields of `Profiles`.
        kept: How many of a request's highest values to return; 0 for all.
        sums: Zeros, one an item, which are left as zeros.
        ends, items, out: The result, as compressed rows.
    """
    touched, ranked = np.empty(len(sums) + 1, np.int32), np.empty(len(sums), np.int32)
    totals = np.empty(len(sums), np.float32)
    for request in range(len(ends) - 1):
        size = 0
        for step in range(profile_indptr[request], profile_indptr[request + 1]):
            weight, first = weights[step], indptr[profile_items[step]]
            last = min(indptr[profile_items[step] + 1], first + depths[request] * (weight > 0))
            for entry in range(np.uint64(first), np.uint64(last)):
                item = np.uint32(columns[entry])
                amount = weight * widened(values[entry, np.uint64(channel)])
                touched[size] = item
                size += (sums[item] == 0) & (amount > 0)
                sums[item] += amount
        for index in range(size):
            totals[index] = sums[np.uint32(touched[index])]
            sums[np.uint32(touched[index])] = 0
        if kept:
            largest_first(totals[:size], ranked)
            size = min(size, kept)
        for index in range(size):
            place = ranked[index] if kept else index
            items[ends[request] + index] = touched[place]
            out[ends[request] + index] = totals[place]
        ends[request + 1] = ends[request] + size


@kernel
def _multiply_at(
    indptr: Int64s,
    columns: Int32s,
    values: Grid[UInt16s],
    depths: Int64s,
    profile_indptr: Int64s,
    profile_items: Int32s,
    weights: Grid[Float32s],
    candidates: Grid[Int32s],
    slots: Out[Int32s],
    found: Out[Float32s],
) -> None:
    """`SparseOperator.at`.

    Args:
        indptr, columns, values: The operator.
        depths: How many entries of a row each request reads.
        profile_indptr, profile_items, weights: The fields of `Profiles`.
        slots: Zeros, one an item, for `mark`.
        found: Zeros that get the result: requests × candidates × weightings × channels, flattened.
    """
    weightings, channels = weights.shape[1], values.shape[1]
    hits = np.empty(candidates.shape[1] + 1, np.int64)
    for request in range(len(candidates)):
        mark(candidates[request], slots)
        for step in range(profile_indptr[request], profile_indptr[request + 1]):
            size, start = 0, indptr[profile_items[step]]
            end = min(indptr[profile_items[step] + 1], start + depths[request])
            for entry in range(np.uint64(start), np.uint64(end)):
                hits[size] = entry  # no branch, since hits cannot be foreseen
                size += slots[np.uint32(columns[entry])] > 0
            for weighting in range(weightings):
                weight = weights[step, weighting]
                for hit in hits[: size if weight else 0]:
                    place = request * candidates.shape[1] + slots[columns[hit]] - 1
                    first = np.uint64((place * weightings + weighting) * channels)
                    for channel in range(np.uint64(channels)):
                        found[first + channel] += weight * widened(values[np.uint64(hit), channel])
        unmark(candidates[request], slots)


@kernel
def _largest_sources(
    indptr: Int64s,
    columns: Int32s,
    values: Grid[UInt16s],
    channel: int,
    profile_indptr: Int64s,
    profile_items: Int32s,
    weights: Float32s,
    candidates: Grid[Int32s],
    slots: Out[Int32s],
    found: Out[Grid[Int32s]],
) -> None:
    """`SparseOperator.sources`.

    Args:
        indptr, columns, values, channel: The operator, and which of its channels to use.
        profile_indptr, profile_items, weights: The fields of `Profiles`.
        slots: Zeros, one an item, for `mark`.
        found: The result, beside `candidates`.
    """
    for request in range(len(candidates)):
        mark(candidates[request], slots)
        most = np.zeros(candidates.shape[1] + 1, np.float32)
        best = np.full(len(most), -1, np.int32)
        for step in range(profile_indptr[request], profile_indptr[request + 1]):
            for entry in range(indptr[profile_items[step]], indptr[profile_items[step] + 1]):
                slot = slots[columns[entry]]
                amount = weights[step] * widened(values[entry, channel])
                if amount > most[slot]:
                    most[slot], best[slot] = amount, profile_items[step]
        for place in range(candidates.shape[1]):
            found[request, place] = best[slots[candidates[request, place]]]
        unmark(candidates[request], slots)
