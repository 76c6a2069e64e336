"""Bringing a sparse operator up to date, by counting some items' rows and columns again.

An entry is a count divided by its two items' degrees, so it settles as they grow. An item has
*grown* if its degree has passed a power of 1.25 since the last update, as every new item's has.
Counting only those costs, over all updates, at most five times what their new events would, and no
degree behind an entry is ever a quarter out of date.
"""

from dataclasses import replace

import numpy as np

from aftertaste.log.grouping import expand, group
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators.precision import widened
from aftertaste.recommenders.operators.sparse import (
    SparseOperator,
    count_pairs,
    largest_first,
    longest_rows,
    row_widths,
)
from aftertaste.runtime.arrays import Bools, Float32s, Grid, Int32s, Int64s, Out, UInt16s
from aftertaste.runtime.jit import kernel

_GROWTH = 1.25


def grown_items(before: Int64s, after: Int64s) -> Bools:
    """From each item's degrees. New items come last in `after`."""
    degrees = np.stack([np.pad(before, (0, len(after) - len(before))), after])
    powers = np.floor(np.log1p(degrees) / np.log(_GROWTH))
    return powers[0] != powers[1]


def count_pairs_with(
    grown: Bools | None,
    indptr: Int64s,
    items: Int32s,
    by_offset: Float32s,
    by_sequence: Float32s,
    priority: Float32s,
    budget: Budget,
    apart: Int32s | None = None,
) -> SparseOperator:
    """`count_pairs`, for all pairs or for those with a `grown` item. Those rows are not sorted."""
    rest = by_sequence, priority, budget, apart, grown
    rows = count_pairs(indptr, items, by_offset, *rest)
    if grown is None:
        return rows
    # An item's column is its row in the sequences read backwards.
    backwards = by_offset[::-1]
    columns = rows
    if not np.array_equal(backwards, by_offset):
        columns = count_pairs(indptr, items, backwards, *rest)
    others = np.flatnonzero(~grown[columns.items])
    sources = np.append(expand(rows.indptr), columns.items[others])
    targets = np.append(rows.items, expand(columns.indptr)[others])
    starts, by_source = group(sources, len(grown))
    values = np.vstack([rows.values, columns.values.take(others, axis=0)]).take(by_source, axis=0)
    return replace(rows, indptr=starts, items=targets[by_source], values=values)


def replace_pairs(
    old: SparseOperator,
    fresh: SparseOperator,
    grown: Bools,
    occurrences: Int64s,
    channel: int,
    budget: Budget,
) -> SparseOperator:
    """`old`, with `fresh` in place of the grown items' rows and columns.

    A row keeps the entries that are strongest in this channel, and grows only as far as its
    item's `occurrences` allow. All values are narrow.
    """
    old_indptr = np.pad(old.indptr, (0, len(fresh.indptr) - len(old.indptr)), "edge")
    lengths = np.diff(old_indptr) * ~grown + np.diff(fresh.indptr)
    longest = np.maximum(longest_rows(occurrences, budget), np.diff(old_indptr))
    widths = row_widths(np.minimum(lengths, longest), max(budget.entries, len(old.items)))
    indptr, items = np.zeros_like(old_indptr), np.empty(widths.sum(), np.int32)
    values = np.empty((len(items), old.values.shape[1]), np.uint16)
    _merge_rows(
        old_indptr, old.items, old.values, fresh.indptr, fresh.items, fresh.values, grown, channel,
        widths, indptr, items, values,
    )  # fmt: skip
    return replace(old, indptr=indptr, items=items[: indptr[-1]], values=values[: indptr[-1]])


@kernel
def _merge_rows(
    old_indptr: Int64s,
    old_items: Int32s,
    old_values: Grid[UInt16s],
    fresh_indptr: Int64s,
    fresh_items: Int32s,
    fresh_values: Grid[UInt16s],
    grown: Bools,
    channel: int,
    widths: Int64s,
    indptr: Out[Int64s],
    items: Out[Int32s],
    values: Out[Grid[UInt16s]],
) -> None:
    """`replace_pairs`. Each row's fresh entries are sorted, and merged into its old ones.

    Args:
        old_indptr, old_items, old_values: The old operator, with an empty row for each new item.
        fresh_indptr, fresh_items, fresh_values: The pairs with a grown item.
        widths: The most entries that each row may keep.
        indptr, items, values: The result.
    """
    ranked, strengths = np.empty(len(grown), np.int32), np.empty(len(grown), np.float32)
    entry = 0
    for row in range(len(grown)):
        first, count = fresh_indptr[row], fresh_indptr[row + 1] - fresh_indptr[row]
        if count:
            for place in range(count):
                strengths[place] = widened(fresh_values[first + place, channel])
            largest_first(strengths[:count], ranked)
        old, old_end = old_indptr[row + grown[row]], old_indptr[row + 1]
        taken, end = 0, entry + widths[row]
        while entry < end and (old < old_end or taken < count):
            if old < old_end and grown[old_items[old]]:
                old += 1
            elif taken == count or (
                old < old_end and widened(old_values[old, channel]) >= strengths[ranked[taken]]
            ):
                items[entry] = old_items[old]
                for each in range(values.shape[1]):
                    values[entry, each] = old_values[old, each]
                entry, old = entry + 1, old + 1
            else:
                items[entry] = fresh_items[first + ranked[taken]]
                for each in range(values.shape[1]):
                    values[entry, each] = fresh_values[first + ranked[taken], each]
                entry, taken = entry + 1, taken + 1
        indptr[row + 1] = entry
