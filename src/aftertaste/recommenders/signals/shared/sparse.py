"""Sparse item-to-item operators: counting them, and applying them to weighted histories."""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.grouping import expand, group
from aftertaste.recommenders.checks import check_array, check_starts
from aftertaste.recommenders.signals.shared.family import Effort
from aftertaste.recommenders.signals.shared.rows import Rows, mark, unmark
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Grid,
    Int32s,
    Int64s,
    Out,
    aligned_zeros,
    blocks_of,
    starts_of,
)
from aftertaste.runtime.intrinsics import OCTET, add_products
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.tasks import map_threads

_TASK_PAIRS = 2e7
_GRADES = 256  # of strength, 16 to each halving
_NEAREST = 40  # items of a row, in a walk of two hops


@dataclass(frozen=True, eq=False)
class History:
    """Items of each request, with one weight each or, for `Operator.at`, a column of them."""

    indptr: Int64s
    items: Int32s
    weights: Float32s


@dataclass(frozen=True, eq=False)
class Operator:
    """Row β lists the items that β leads to, strongest first, with a value in each channel."""

    indptr: Int64s
    items: Int32s
    values: Float32s  # entries × channels
    steps: Int64s  # one number: a long history reads fewer entries of each row, to stay near it

    def arrays(self) -> Arrays:
        return dict(vars(self))

    def check(self, n_items: int, channels: int) -> None:
        check_starts(self.indptr, n_items, len(self.items))
        check_array(self.items, np.int32, None, least=0, below=n_items)
        check_array(self.values, np.float32, len(self.items), channels, least=0)
        check_array(self.steps, np.int64, 1, least=1, below=2**31)

    def depths(self, history: History, times: int = 1) -> Int64s:
        """How many entries of a row each request reads."""
        return np.maximum(times * self.steps // np.diff(history.indptr).clip(1), _NEAREST)

    def rows(self, history: History, channel: int, nearest: int, kept: int = 0) -> Rows:
        """The history times one channel of the `nearest` entries in each row. If `kept` is set,
        only so many of a request's strongest items are returned."""
        n_items = len(self.indptr) - 1
        depths = np.minimum(self.depths(history), nearest)
        lengths = self.indptr[history.items + 1] - self.indptr[history.items]
        lengths = np.minimum(lengths, np.repeat(depths, np.diff(history.indptr)))
        reached = np.diff(starts_of(lengths * (history.weights > 0))[history.indptr])
        room = int(np.minimum(reached, kept or n_items).sum())
        indptr = np.zeros(len(history.indptr), np.int64)
        items, values = np.empty(room, np.int32), np.empty(room, np.float32)
        _spread(
            self.indptr, self.items, self.values, channel, depths, history.indptr, history.items,
            history.weights, kept, np.zeros(n_items, np.float32), indptr, items, values,
        )  # fmt: skip
        return Rows(indptr, items[: indptr[-1]], values[: indptr[-1]])

    def two_hops(self, history: History, channel: int) -> Rows:
        """What the items nearest to the history lead to."""
        near = self.rows(history, channel, _NEAREST, kept=_NEAREST)
        return self.rows(History(near.indptr, near.items, near.values), channel, 2 * _NEAREST)

    def at(self, history: History, candidates: Int32s) -> Float32s:
        """Requests × (each weighting with each channel) × candidates, which must be distinct."""
        requests, width = candidates.shape
        columns = history.weights.shape[1] * self.values.shape[1]
        found = np.zeros((requests, width, columns), np.float32)
        _collect(
            self.indptr, self.items, self.values, self.depths(history, 2), history.indptr,
            history.items, history.weights, candidates, np.zeros(len(self.indptr) - 1, np.int32),
            found.reshape(-1),
        )  # fmt: skip
        return found.transpose(0, 2, 1)

    def sources(self, history: History, channel: int, candidates: Int32s) -> Int32s:
        """The history's item that gives each candidate most, or -1."""
        found = np.full(candidates.shape, -1, np.int32)
        _trace(
            self.indptr, self.items, self.values, channel, history.indptr, history.items,
            history.weights, candidates, np.zeros(len(self.indptr) - 1, np.int32), found,
        )  # fmt: skip
        return found


def count_pairs(
    indptr: Int64s,
    items: Int32s,
    by_offset: Float32s,
    by_sequence: Float32s,
    merit: Float32s,
    effort: Effort,
    apart: Int32s | None = None,
) -> Operator:
    """Sum over the pairs of different items that lie near each other in some sequences.

    Args:
        indptr: Where each sequence starts among `items`.
        items: The sequences, end to end.
        by_offset: A weight in each of up to eight channels, for the offsets of a window, -w to w.
        by_sequence: A factor in each channel for each sequence.
        merit: A factor for each item. A row keeps the items for which it, times the first
            channel, is highest. That channel's weights must be positive.
        effort: Limits the rows, the entries of a row, and those of all rows.
        apart: Beside `items`. Pairs with the same value here are not counted.
    """
    n_items, channels = len(merit), by_offset.shape[1]
    item_indptr, places = group(items, n_items)
    sequence = expand(indptr)
    partners = np.minimum(np.diff(indptr), len(by_offset))[sequence] - 1
    pairs = np.bincount(items, partners, n_items).astype(np.int64)
    if n_items > effort.sources:
        pairs[np.argsort(-np.diff(item_indptr), kind="stable")[effort.sources :]] = 0
    weights = [np.pad(each, [(0, 0), (0, OCTET - channels)]) for each in (by_offset, by_sequence)]
    widths = row_widths(np.minimum(pairs, min(effort.neighbours, n_items)), effort.entries)

    def count(block: tuple[int, int]) -> tuple[Int64s, Int32s, Float32s]:
        first, last = block
        room = int(widths[first:last].sum())
        ends = np.zeros(last - first + 1, np.int64)
        columns, values = np.empty(room, np.int32), np.empty((room, channels), np.float32)
        sums = aligned_zeros(OCTET * (min(n_items, pairs[first:last].max()) + 1)).reshape(-1, OCTET)
        _count_rows(
            first, item_indptr, places, sequence, indptr, items,
            items[:0] if apart is None else apart, weights[0], weights[1], merit, widths, sums,
            np.zeros(n_items, np.int32), ends, columns, values,
        )  # fmt: skip
        return np.diff(ends), columns[: ends[-1]], values[: ends[-1]]

    blocks = map_threads(count, blocks_of(starts_of(pairs), _TASK_PAIRS))
    lengths, columns, values = map(np.concatenate, zip(*blocks, strict=True))
    return Operator(starts_of(lengths), columns, values, np.array([effort.steps]))


def row_widths(wanted: Int64s, entries: float) -> Int64s:
    """Cut the longest rows to one length, until all of them fit."""
    rows_longer = len(wanted) - np.cumsum(np.bincount(wanted))
    width = int(np.searchsorted(np.cumsum(rows_longer), entries)) + 1
    return np.minimum(wanted, max(_NEAREST, width))


@helper
def _strongest_first(strengths: Float32s, ranked: Int32s) -> None:
    """Rank positive numbers to within about 4%, in linear time: their bits rise with them, so
    the top bits are grades for a counting sort."""
    bits, top = strengths.view(np.int32), 0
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
    merit: Float32s,
    widths: Int64s,
    sums: Out[Grid[Float32s]],
    slots: Out[Int32s],
    ends: Out[Int64s],
    columns: Out[Int32s],
    values: Out[Grid[Float32s]],
) -> None:
    """The rows from item `first` on. An item occurs at its `places`, each in one `sequence`.

    A partner's entry in `slots` is its row of `sums`, from 1 up; both are zero before and after
    each row. The other arguments are those of `count_pairs`.
    """
    window = len(by_offset) // 2
    touched, ranked = np.empty(len(sums), np.int32), np.empty(len(sums), np.int32)
    strengths = np.empty(len(sums), np.float32)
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
            strengths[index] = sums[index + 1, 0] * merit[touched[index]]
            slots[touched[index]] = 0
        _strongest_first(strengths[:size], ranked)
        ends[row + 1] = ends[row] + min(size, widths[source])
        for entry in range(ends[row], ends[row + 1]):
            index = ranked[entry - ends[row]]
            columns[entry] = touched[index]
            for channel in range(values.shape[1]):
                values[entry, channel] = sums[index + 1, channel]
        sums.reshape(-1)[: OCTET * (size + 1)] = 0


@kernel
def _spread(
    indptr: Int64s,
    columns: Int32s,
    values: Grid[Float32s],
    channel: int,
    depths: Int64s,
    history_indptr: Int64s,
    history: Int32s,
    weights: Float32s,
    kept: int,
    sums: Out[Float32s],
    ends: Out[Int64s],
    items: Out[Int32s],
    out: Out[Float32s],
) -> None:
    """`Operator.rows`. Only positive amounts are added, so an item whose sum is zero is new."""
    touched, ranked = np.empty(len(sums) + 1, np.int32), np.empty(len(sums), np.int32)
    strengths = np.empty(len(sums), np.float32)
    for request in range(len(ends) - 1):
        size = 0
        for step in range(history_indptr[request], history_indptr[request + 1]):
            weight, first = weights[step], indptr[history[step]]
            last = min(indptr[history[step] + 1], first + depths[request] * (weight > 0))
            for entry in range(np.uint64(first), np.uint64(last)):
                item, amount = np.uint32(columns[entry]), weight * values[entry, np.uint64(channel)]
                touched[size] = item
                size += (sums[item] == 0) & (amount > 0)
                sums[item] += amount
        for index in range(size):
            strengths[index] = sums[np.uint32(touched[index])]
            sums[np.uint32(touched[index])] = 0
        if kept:
            _strongest_first(strengths[:size], ranked)
            size = min(size, kept)
        for index in range(size):
            place = ranked[index] if kept else index
            items[ends[request] + index] = touched[place]
            out[ends[request] + index] = strengths[place]
        ends[request + 1] = ends[request] + size


@kernel
def _collect(
    indptr: Int64s,
    columns: Int32s,
    values: Grid[Float32s],
    depths: Int64s,
    history_indptr: Int64s,
    history: Int32s,
    weights: Grid[Float32s],
    candidates: Grid[Int32s],
    slots: Out[Int32s],
    found: Out[Float32s],
) -> None:
    """`Operator.at`. `found` is requests × candidates × weightings × channels, flattened."""
    weightings, channels = weights.shape[1], values.shape[1]
    hits = np.empty(candidates.shape[1] + 1, np.int64)
    for request in range(len(candidates)):
        mark(candidates[request], slots)
        for step in range(history_indptr[request], history_indptr[request + 1]):
            size, start = 0, indptr[history[step]]
            end = min(indptr[history[step] + 1], start + depths[request])
            for entry in range(np.uint64(start), np.uint64(end)):
                hits[size] = entry  # no branch, since hits cannot be foreseen
                size += slots[np.uint32(columns[entry])] > 0
            for weighting in range(weightings):
                weight = weights[step, weighting]
                for hit in hits[: size if weight else 0]:
                    place = request * candidates.shape[1] + slots[columns[hit]] - 1
                    first = np.uint64((place * weightings + weighting) * channels)
                    for channel in range(np.uint64(channels)):
                        found[first + channel] += weight * values[np.uint64(hit), channel]
        unmark(candidates[request], slots)


@kernel
def _trace(
    indptr: Int64s,
    columns: Int32s,
    values: Grid[Float32s],
    channel: int,
    history_indptr: Int64s,
    history: Int32s,
    weights: Float32s,
    candidates: Grid[Int32s],
    slots: Out[Int32s],
    found: Out[Grid[Int32s]],
) -> None:
    """`Operator.sources`."""
    for request in range(len(candidates)):
        mark(candidates[request], slots)
        most = np.zeros(candidates.shape[1] + 1, np.float32)
        best = np.full(len(most), -1, np.int32)
        for step in range(history_indptr[request], history_indptr[request + 1]):
            for entry in range(indptr[history[step]], indptr[history[step] + 1]):
                slot, amount = slots[columns[entry]], weights[step] * values[entry, channel]
                if amount > most[slot]:
                    most[slot], best[slot] = amount, history[step]
        for place in range(candidates.shape[1]):
            found[request, place] = best[slots[candidates[request, place]]]
        unmark(candidates[request], slots)
