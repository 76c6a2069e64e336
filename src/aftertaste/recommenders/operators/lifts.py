"""Lifts: which items are chosen more or less often in a context than chance can explain.

A *context* is a number that each event has, such as its hour or the item before it. With n the
events of an item in a context, and e = (the context's events) × (the item's share of all events):

    lift = log((n + ½) / e)

It is kept where n ≥ 2 or n < e, and the Poisson tail beyond n is under 0.001. All other lifts are
zero, so a weak pattern is not drowned by the many counts that are chance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import pdtr, pdtrc

from aftertaste.log.grouping import count, expand
from aftertaste.recommenders.checks import check_array, check_starts
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Int32s,
    Int64s,
    lengths_of,
    ranges,
    starts_of,
)

_TAIL = 0.001
_LEAST_EXPECTED = -np.log(_TAIL)  # below which not even a count of zero is too low


@dataclass(frozen=True, eq=False)
class Lifts:
    """Compressed rows, one a context."""

    indptr: Int64s
    items: Int32s
    values: Float32s

    @classmethod
    def counted(
        cls, context: Int32s | Int64s, item: Int32s, n_contexts: int, n_items: int
    ) -> "Lifts":
        """From each event's context and item."""
        sizes = np.bincount(context, minlength=n_contexts)
        shares = count(item, n_items) / max(len(item), 1)
        keys, counts = np.unique(context * np.int64(n_items) + item, return_counts=True)

        # Only the commonest items of a context can be too rare in it.
        commonest = np.argsort(-shares, kind="stable")
        widths = np.searchsorted(-shares[commonest], -_LEAST_EXPECTED / sizes.clip(1))
        common = expand(starts_of(widths)) * np.int64(n_items)
        common += commonest[ranges(np.zeros_like(widths), widths)]

        cells = np.union1d(keys[counts > 1], common)
        place = np.searchsorted(keys, cells).clip(max=len(keys) - 1)
        observed = counts[place] * (keys[place] == cells)
        row, column = np.divmod(cells, n_items)
        expected = sizes[row] * shares[column]
        tails = np.where(
            observed > expected, pdtrc(observed - 1, expected), pdtr(observed, expected)
        )
        kept = tails < _TAIL
        return cls(
            starts_of(np.bincount(row[kept], minlength=n_contexts)),
            column[kept].astype(np.int32),
            np.log((observed[kept] + 0.5) / expected[kept], dtype=np.float32),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Lifts":
        return cls(arrays["indptr"], arrays["items"], arrays["values"])

    def arrays(self) -> Arrays:
        return {"indptr": self.indptr, "items": self.items, "values": self.values}

    def __len__(self) -> int:
        return self.indptr.size - 1

    def check(self, n_contexts: int, n_items: int) -> None:
        check_starts(self.indptr, n_contexts, len(self.items))
        check_array(self.items, np.int32, None, least=0, below=n_items)
        check_array(self.values, np.float32, len(self.items))

    def without_diagonal(self) -> "Lifts":
        """Where the contexts are items, an item after itself is left to `repeats`."""
        kept = np.repeat(np.arange(len(self)), lengths_of(self.indptr)) != self.items
        return Lifts(starts_of(kept)[self.indptr], self.items[kept], self.values[kept])

    def rows(self, context: Int32s | Int64s) -> SignalRows:
        """For each request's context. One that was not counted, such as -1, has no lifts."""
        first = self.indptr[context.clip(0, len(self))]
        lengths = self.indptr[(context + 1).clip(0, len(self))] - first
        entries = ranges(first, lengths)
        return SignalRows(
            starts_of(lengths), self.items[entries], self.values[entries], log_odds=True
        )
