"""Cosines between items' terms, by an inverted index, so that nothing is items × items.

One `SparseOperator` holds both directions. Its first rows are the items, which lead to their terms,
and its later rows the terms, which lead back to items. A term of one item alone is left out.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from aftertaste.log.grouping import count, expand
from aftertaste.recommenders.checks import require
from aftertaste.recommenders.operators.precision import narrow, widened
from aftertaste.recommenders.operators.rows import Profiles, SignalRows, unmark
from aftertaste.recommenders.operators.sparse import SparseOperator
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Grid,
    Int32s,
    Int64s,
    Out,
    UInt16s,
    opens,
    starts_of,
)
from aftertaste.runtime.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_READS = 30_000  # entries, for one profile
_SEARCHED = 64  # a profile's strongest terms, which alone are followed back to items
_LONGEST = 4096  # items of one term


@dataclass(frozen=True, eq=False)
class TermIndex:
    graph: SparseOperator
    n_items: int

    @classmethod
    def of(cls, vectors: "csr_array", degrees: Int64s, lots: Float32s) -> "TermIndex":
        """A term lists first the items that it describes best and that most users chose.

        Items without users take turns with the others. `lots`, one an item, settle ties.
        """
        n_items, item = len(degrees), expand(vectors.indptr.astype(np.int64))
        shared = np.bincount(vectors.indices, minlength=vectors.shape[1]) > 1
        kept = shared[vectors.indices]
        item, weight = item[kept], vectors.data[kept]
        term = (np.cumsum(shared, dtype=np.int32) - 1)[vectors.indices[kept]]

        forward = _sorted_by(item, 1 - weight)
        kind = 2 * term.astype(np.int64) + (degrees[item] == 0)
        worth = weight * ((1 + degrees + lots) ** 0.25).astype(np.float32)[item]
        back = _sorted_by(kind, 1 / worth)
        places = np.arange(len(back))
        places -= np.maximum.accumulate(places * opens(kind[back]))
        back, places = back[places < _LONGEST], places[places < _LONGEST]
        back = back[_sorted_by(term[back], places)]

        lengths = np.append(count(item, n_items), count(term[back], int(shared.sum())))
        columns = np.append(term[forward] + np.int32(n_items), item[back])
        values = narrow(np.append(weight[forward], weight[back])[:, None])
        return cls(SparseOperator(starts_of(lengths), columns, values, np.array([_READS])), n_items)

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_items: int) -> "TermIndex":
        return cls(SparseOperator.from_arrays(arrays), n_items)

    def check(self) -> None:
        graph = self.graph
        require(len(graph.indptr) > self.n_items, "terms for each item")
        graph.check(len(graph.indptr) - 1, 1)
        terms, items = np.split(graph.items, [graph.indptr[self.n_items]])
        require((terms >= self.n_items).all() and (items < self.n_items).all(), "terms and items")
        require(np.diff(graph.indptr[self.n_items :]).all(), "items for each term")

    def rows(self, profiles: Profiles) -> SignalRows:
        """The weighted sums of cosines with a profile's items, as far as the index is read."""
        terms = self.graph.rows(profiles, 0, _READS, kept=_SEARCHED)
        return self.graph.rows(Profiles(terms.indptr, terms.items, terms.values), 0, _READS)

    def cosines(self, items: Int32s, candidates: Int32s) -> Float32s:
        """Requests × `candidates` × `items`, exactly. An item of -1 is none."""
        graph, found = self.graph, np.zeros((*candidates.shape, items.shape[1]), np.float32)
        slots, flat = np.zeros(len(graph.indptr), np.int32), found.reshape(-1, items.shape[1])
        _cosines(graph.indptr, graph.items, graph.values, items, candidates, slots, flat)
        return found


def _sorted_by(first: Int32s | Int64s, then: Float32s | Int64s) -> Int64s:
    """The order by two keys that are not negative. Such floats rise with their bits."""
    bits = np.abs(then).astype(np.float32).view(np.int32)
    return np.argsort(first.astype(np.int64) << 31 | bits, kind="stable")


@kernel
def _cosines(
    indptr: Int64s,
    terms: Int32s,
    values: Grid[UInt16s],
    items: Grid[Int32s],
    candidates: Grid[Int32s],
    slots: Out[Int32s],
    found: Out[Grid[Float32s]],
) -> None:
    """`TermIndex.cosines`.

    Args:
        indptr, terms, values: The graph.
        slots: Zeros, one a term, which hold its row in a table of the request's terms × items.
        found: Zeros that get the result, with a row for each request and candidate.
    """
    for request in range(len(items)):
        own, room, size = items[request], 1, 0
        for item in own:
            room += indptr[item + 1] - indptr[item] if item >= 0 else 0
        table, touched = np.zeros((room, len(own)), np.float32), np.empty(room, np.int32)
        for column, item in enumerate(own):
            for entry in range(indptr[item], indptr[item + 1] if item >= 0 else 0):
                if not slots[terms[entry]]:
                    touched[size] = terms[entry]
                    size += 1
                    slots[terms[entry]] = size
                table[slots[terms[entry]], column] = widened(values[entry, 0])
        for place, item in enumerate(candidates[request]):
            out = found[request * candidates.shape[1] + place]
            for entry in range(indptr[item], indptr[item + 1]):
                if slots[terms[entry]]:
                    weight, row = widened(values[entry, 0]), table[slots[terms[entry]]]
                    for column in range(len(out)):
                        out[column] += weight * row[column]
        unmark(touched[:size], slots)
