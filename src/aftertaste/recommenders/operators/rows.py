"""The two sides of a product with an operator: profiles go in, and a signal's values come out.

Both are compressed sparse rows, one a request, over the catalogue. Before signals are summed, each
is standardised, so that its weight means the same for a short history and a long one:

    z = squash(x / √(mean of x² over the catalogue))      squash(x) = ±8 ((1 + |x|)^⅛ - 1)
"""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Float32s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel


@dataclass(frozen=True, eq=False)
class Profiles:
    """Each request's history as weighted items. An item may occur more than once."""

    indptr: Int64s
    items: Int32s
    weights: Float32s  # beside `items`; for `SparseOperator.at`, with a column for each weighting


@dataclass(frozen=True, eq=False)
class SignalRows:
    """One signal's values. Items that a row does not list have zero."""

    indptr: Int64s
    items: Int32s  # beside `values` or, if `shared`, the one list that every row has
    values: Float32s
    shared: bool = False
    log_odds: bool = False  # such values have their scale already, and are not standardised
    admits: bool = True  # whether it is enough to show its family's kind of behaviour

    @classmethod
    def dense(cls, items: Int32s, values: Float32s) -> "SignalRows":
        """From a requests × `items` array."""
        indptr = np.arange(len(values) + 1) * len(items)
        return cls(indptr, items, np.ascontiguousarray(values, np.float32).reshape(-1), True)

    def times(self, of_item: Float32s) -> "SignalRows":
        """Each value times its item's factor."""
        factors = of_item[self.items]
        values = self.values.reshape(-1, len(factors)) if self.shared else self.values
        return SignalRows(self.indptr, self.items, (values * factors).reshape(-1), self.shared)

    def standardised(self, hidden: Links) -> "SignalRows":
        """By the formula above, after each row's `hidden` items are set to zero."""
        if self.log_odds:
            return self
        values, slots = np.empty_like(self.values), np.zeros(hidden.n_items, np.int32)
        _standardise(
            self.indptr, self.items, self.values, self.shared, hidden.starts, hidden.items, slots,
            values,
        )  # fmt: skip
        return replace(self, values=values)

    def at(self, candidates: Int32s, n_items: int) -> Float32s:
        """The values of a requests × candidates array of items."""
        found = np.zeros(candidates.shape, np.float32)
        slots = np.zeros(n_items, np.int32)
        _look_up(self.indptr, self.items, self.values, self.shared, candidates, slots, found)
        return found


@helper
def squash(value: np.float32) -> np.float32:
    """Linear near zero, and nearly a logarithm beyond. Unlike a logarithm, roots vectorise."""
    one = np.float32(1)
    return np.copysign(np.float32(8) * (np.sqrt(np.sqrt(np.sqrt(one + abs(value)))) - one), value)


@helper
def mark(candidates: Int32s, slots: Int32s) -> None:
    """An item's slot is one past its first place among the candidates, and 0 for other items."""
    for place in range(len(candidates) - 1, -1, -1):
        slots[candidates[place]] = place + 1


@helper
def unmark(candidates: Int32s, slots: Int32s) -> None:
    for item in candidates:
        slots[item] = 0


@helper
def _sum_of_squares(values: Float32s) -> float:
    """In four running sums, since an addition takes longer to finish than to start."""
    first = second = third = fourth = 0.0
    whole = len(values) // 4 * 4
    for entry in range(np.uint64(0), np.uint64(whole), np.uint64(4)):
        first += np.float64(values[entry]) ** 2
        second += np.float64(values[entry + np.uint64(1)]) ** 2
        third += np.float64(values[entry + np.uint64(2)]) ** 2
        fourth += np.float64(values[entry + np.uint64(3)]) ** 2
    for value in values[whole:]:
        first += np.float64(value) ** 2
    return first + second + third + fourth


@kernel
def _standardise(
    indptr: Int64s,
    items: Int32s,
    values: Float32s,
    shared: bool,
    hidden_indptr: Int64s,
    hidden: Int32s,
    slots: Out[Int32s],
    out: Out[Float32s],
) -> None:
    """`SignalRows.standardised`.

    Args:
        indptr, items, values, shared: The fields of `SignalRows`.
        hidden_indptr, hidden: Each request's hidden items, as compressed rows.
        slots: Zeros, one an item of the catalogue, for `mark`.
        out: The result, beside `values`.
    """
    mark(items[: len(items) * shared], slots)
    for row in range(len(indptr) - 1):
        first, last = indptr[row], indptr[row + 1]
        found, own = out[first:last], hidden[hidden_indptr[row] : hidden_indptr[row + 1]]
        given = values[first:last]
        for entry in range(len(found)):
            found[entry] = given[entry]
        if shared:
            for item in own:
                if slots[item]:
                    found[slots[item] - 1] = 0
        else:
            listed = items[first:last]
            mark(own, slots)
            for entry in range(len(found)):
                if slots[np.uint32(listed[entry])]:
                    found[entry] = 0
            unmark(own, slots)
        squares = _sum_of_squares(found)
        scale = np.float32(np.sqrt(len(slots) / (squares + 1e-40)))
        for entry in range(len(found)):
            found[entry] = squash(found[entry] * scale)


@kernel
def _look_up(
    indptr: Int64s,
    items: Int32s,
    values: Float32s,
    shared: bool,
    candidates: Grid[Int32s],
    slots: Out[Int32s],
    found: Out[Grid[Float32s]],
) -> None:
    """`SignalRows.at`.

    Args:
        indptr, items, values, shared: The fields of `SignalRows`.
        slots: Zeros, one an item of the catalogue, for `mark`.
        found: Zeros beside `candidates`, which get the result.
    """
    if shared:
        mark(items, slots)
    for row in range(len(candidates)):
        first, wanted, out = indptr[row], candidates[row], found[row]
        if shared:
            for place in range(len(wanted)):
                slot = slots[wanted[place]]
                out[place] = values[first + slot - 1] if slot > 0 else 0.0
            continue
        mark(wanted, slots)
        for entry in range(np.uint64(first), np.uint64(indptr[row + 1])):
            slot = slots[np.uint32(items[entry])]
            if slot > 0:
                out[slot - 1] = values[entry]
        for place in range(len(wanted)):  # for an item that is asked about twice
            out[place] = out[slots[wanted[place]] - 1]
        unmark(wanted, slots)
