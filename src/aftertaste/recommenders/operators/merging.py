"""Adding up the pairs that parts of a log have counted, in bounded memory.

After each part, a row keeps only its strongest entries, so a weak pair's sum may lack some parts.
"""

from dataclasses import replace

import numpy as np

from aftertaste.recommenders.operators.sparse import SparseOperator, largest_first, row_widths
from aftertaste.runtime.arrays import (
    Float32s,
    Grid,
    Int32s,
    Int64s,
    Out,
    lengths_of,
    ranges,
    starts_of,
)
from aftertaste.runtime.jit import kernel


def add_pairs(
    first: SparseOperator, second: SparseOperator, priority: Float32s, entries: float
) -> SparseOperator:
    """The sum of two results of `count_pairs` with this `priority`, cut to about `entries`."""
    lengths = np.minimum(lengths_of(first.indptr) + lengths_of(second.indptr), len(priority))
    widths = row_widths(lengths, entries)
    indptr, items = np.zeros_like(first.indptr), np.empty(widths.sum(), np.int32)
    values = np.empty((len(items), first.values.shape[1]), np.float32)
    _add_rows(
        first.indptr, first.items, first.values, second.indptr, second.items, second.values,
        priority, widths, indptr, items, values,
    )  # fmt: skip
    return replace(first, indptr=indptr, items=items[: indptr[-1]], values=values[: indptr[-1]])


def shortened(pairs: SparseOperator, longest: Int64s, entries: float) -> SparseOperator:
    """With the start of each row, as `count_pairs` cuts them."""
    widths = row_widths(np.minimum(lengths_of(pairs.indptr), longest), entries)
    kept = ranges(pairs.indptr[:-1], widths)
    return SparseOperator(starts_of(widths), pairs.items[kept], pairs.values[kept], pairs.reads)


@kernel
def _add_rows(
    first_indptr: Int64s,
    first_items: Int32s,
    first_values: Grid[Float32s],
    second_indptr: Int64s,
    second_items: Int32s,
    second_values: Grid[Float32s],
    priority: Float32s,
    widths: Int64s,
    indptr: Out[Int64s],
    items: Out[Int32s],
    values: Out[Grid[Float32s]],
) -> None:
    """`add_pairs`. `widths` has the most entries of each row, and the last three get the result."""
    n_items, channels = len(priority), values.shape[1]
    slots, touched = np.zeros(n_items, np.int32), np.empty(n_items, np.int32)
    sums, ranked = np.zeros((n_items, channels), np.float32), np.empty(n_items, np.int32)
    totals = np.empty(n_items, np.float32)
    for row in range(n_items):
        size = 0
        for starts, columns, given in (
            (first_indptr, first_items, first_values), (second_indptr, second_items, second_values)
        ):  # fmt: skip
            for entry in range(starts[row], starts[row + 1]):
                item = columns[entry]
                if not slots[item]:
                    touched[size] = item
                    size += 1
                    slots[item] = size
                for channel in range(channels):
                    sums[slots[item] - 1, channel] += given[entry, channel]
        for place in range(size):
            totals[place] = sums[place, 0] * priority[touched[place]]
            slots[touched[place]] = 0
        if size:
            largest_first(totals[:size], ranked)
        indptr[row + 1] = indptr[row] + min(size, widths[row])
        for entry in range(indptr[row], indptr[row + 1]):
            items[entry] = touched[ranked[entry - indptr[row]]]
            for channel in range(channels):
                values[entry, channel] = sums[ranked[entry - indptr[row]], channel]
        sums[:size] = 0
