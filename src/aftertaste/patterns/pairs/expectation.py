"""How often chance would bring a pair together, given activity, popularity and trends.

    expected(i, j) = (Σ_b u_ib v_jb) × Π over divisions of time of clip(s_iᵀ A s_j, 1, bound_ij)

    u, v    nodes × bins of occasions, fitted so that each node keeps its number of pairs in each
            bin, while none pairs with itself: quasi-independence (Goodman 1968)
    s_i     the share of node i's links that lies in each period
    A       periods × periods: how often links of two periods share an occasion, over chance
    bound   1 + 2 √(t_i t_j), where t_i is how much node i trends by itself

`Chance` holds the first factor, and a `Trend` each of the others. Both have `sums`, which adds over
parts of the log, and `of`, which takes the total.

In those sums SIDE is 0 or, for the right end of a directed pair, 1, and DIVISION is a number:

    degrees SIDE            nodes: each one's occasions
    pairs SIDE              nodes × bins: the pairs that each is in
    periods DIVISION SIDE   nodes × periods: each one's links
    shared DIVISION         periods × periods: the pairs of links that share an occasion
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.log.summaries import SparseSums
from aftertaste.patterns.pairs.occasions import Incidence, Occasions
from aftertaste.patterns.pairs.periods import Periods
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    bin_sums,
)
from aftertaste.runtime.jit import kernel

_FITTING_ROUNDS = 30  # of iterative proportional scaling
_ALLOWANCE_FOR_NOISE = 2  # by which a shared trend may exceed its estimated bound


@dataclass(frozen=True, eq=False)
class Csr:
    """A matrix in compressed sparse rows, in the types that kernels take."""

    indptr: Int64s
    indices: Int32s
    data: Float32s

    @classmethod
    def of(cls, matrix: csr_array) -> "Csr":
        indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(indptr, indices, matrix.data.astype(np.float32))

    @property
    def arrays(self) -> tuple[Int64s, Int32s, Float32s]:
        return self.indptr, self.indices, self.data


@dataclass(frozen=True, eq=False)
class Chance:
    """What gives any pair's expected count."""

    degrees: tuple[Int64s, Int64s]  # each node's occasions, on each side
    factors: tuple[Csr, Csr]  # see `_activity_factors`
    trends: list["Trend"]

    @staticmethod
    def sums(n_bins: int, divisions: Sequence[Periods], log: Log, occasions: Occasions) -> Arrays:
        """All that `of` needs, in a form that adds over parts of the log."""
        sums: Arrays = {}
        for number, side in enumerate(occasions.sides):
            occasion, other = side.links.users(), occasions.sides[number - 1]
            partners = other.links.user_degrees[occasion] - (not occasions.directed)
            sums[f"degrees {number}"] = side.links.item_degrees
            sums |= _by_node(side, occasions.bins[occasion], n_bins, partners).named(
                f"pairs {number}"
            )
        for name, periods in enumerate(divisions):
            assert log.time is not None
            of_links = [periods.of(log.time[side.events]) for side in occasions.sides]
            sums |= Trend.sums(str(name), occasions, of_links, len(periods))
        return sums

    @classmethod
    def of(cls, sums: Arrays, n_bins: int, divisions: Sequence[Periods]) -> "Chance":
        sides = range(1 + ("degrees 1" in sums))
        degrees = [sums[f"degrees {side}"] for side in sides]
        pairs = [_matrix(sums, f"pairs {side}", len(degrees[0]), n_bins) for side in sides]
        trends = [Trend.of(str(name), sums, degrees) for name in range(len(divisions))]
        return cls((degrees[0], degrees[-1]), _activity_factors(pairs[0], pairs[-1]), trends)

    def without_trends(self, first: Int32s, second: Int32s) -> Float64s:
        """One count a pair. Pairs with the same first node should lie together."""
        bins = max(int(rows.indices.max(initial=0)) for rows in self.factors) + 1
        expected, (left, right) = np.empty(len(first)), self.factors
        _dot_products(first, second, *left.arrays, *right.arrays, np.zeros(bins), expected)
        return expected


def _activity_factors(*totals: csr_array) -> tuple[Csr, Csr]:
    """Two nodes × bins matrices, whose rows' dot product is a pair's expected count.

    This is quasi-independence (Goodman 1968) within each bin: nobody pairs with themselves, and
    every node keeps its `totals` of pairs. It is fitted by iterative proportional scaling.
    """
    shape = _, n_bins = totals[0].shape
    node, cell_bin = (totals[0] + totals[1]).nonzero()
    left_total, right_total = (
        total[node, cell_bin] if len(node) else node * 0.0 for total in totals
    )

    def scaled(total: Float64s, other: Float64s) -> Float64s:
        """u_ib = total_ib / Σ over j ≠ i of v_jb, where `other` is v."""
        others = np.bincount(cell_bin, other, n_bins)[cell_bin] - other
        return np.divide(total, others, out=np.zeros(len(total)), where=others > 0)

    left = right = np.sqrt(right_total)
    for _ in range(_FITTING_ROUNDS):
        left = scaled(left_total, right)
        right = scaled(right_total, left)
    return (
        Csr.of(csr_array((left, (node, cell_bin)), shape)),
        Csr.of(csr_array((right, (node, cell_bin)), shape)),
    )


@dataclass(frozen=True, eq=False)
class Trend:
    """How much likelier a pair is for when its two nodes were chosen, under one way to cut time."""

    left: Csr  # nodes × periods: the share of a node's links in each
    right: Csr
    affinity: Grid[Float32s]  # periods × periods: how often they share an occasion, over chance
    strengths: tuple[Float64s, Float64s]  # each node's lift with itself, less one, on each side

    @staticmethod
    def sums(name: str, occasions: Occasions, of_links: list[Int32s], periods: int) -> Arrays:
        """`of_links` gives the period of each link, on each of the occasions' sides."""
        sums: Arrays = {}
        by_occasion = []
        for number, (side, period) in enumerate(zip(occasions.sides, of_links, strict=True)):
            sums |= _by_node(side, period, periods).named(f"periods {name} {number}")
            cells = np.ones(len(period), np.float32), period, side.links.starts
            by_period = csr_array(cells, (side.links.n_users, periods)).tocsc()  # which sorts
            by_period.sum_duplicates()
            by_occasion.append(Csr.of(by_period.tocsr()))
        shared = sums[f"shared {name}"] = np.zeros((periods, periods))
        _add_outer_products(*by_occasion[0].arrays, *by_occasion[-1].arrays, shared)
        if not occasions.directed:
            shared -= np.diag(count(of_links[0], periods))
        return sums

    @classmethod
    def of(cls, name: str, sums: Arrays, degrees: list[Int64s]) -> "Trend":
        """`degrees` are the nodes', on each side."""
        shared = sums[f"shared {name}"]
        counts = [
            _matrix(sums, f"periods {name} {side}", len(own), len(shared))
            for side, own in enumerate(degrees)
        ]
        by_chance = np.outer(counts[0].sum(axis=0), counts[-1].sum(axis=0))
        by_chance *= shared.sum() / max(by_chance.sum(), 1)
        affinity = np.divide(shared, by_chance, out=np.zeros_like(shared), where=by_chance > 0)
        affinity32 = affinity.astype(np.float32)
        profiles, strengths = [], []
        for links, own in zip(counts, degrees, strict=True):
            with_itself = links @ affinity32.diagonal()
            links.data /= np.repeat(own, np.diff(links.indptr))
            profiles.append(Csr.of(links))
            strengths.append(_strength(profiles[-1], affinity32, own, with_itself))
        return cls(profiles[0], profiles[-1], affinity32, (strengths[0], strengths[-1]))

    def factor(self, first: Int32s, second: Int32s) -> Float64s:
        """What a pair's expectation is multiplied by: its `lift`, as far as both nodes trend.

        A pair that is chosen in one visit seems to share a trend for that reason alone. Each
        node's own trend is free of that, and bounds the shared one (Cauchy and Schwarz).
        """
        left, right = self.strengths
        bound = 1 + _ALLOWANCE_FOR_NOISE * np.sqrt(left[first] * right[second])
        return np.clip(self.lift(first, second), 1, bound)

    def lift(self, first: Int32s, second: Int32s) -> Float64s:
        """One factor a pair. Pairs with the same first node should lie together."""
        return _products(first, second, self.left, self.affinity, self.right)


def _strength(profile: Csr, affinity: Float32s, degrees: Int64s, with_itself: Float64s) -> Float64s:
    """The mean affinity between two different links of each node, less one; at least zero.

    `with_itself` is the sum of each link's affinity with itself, which is taken out.
    """
    nodes = np.arange(len(degrees), dtype=np.int32)
    every_two = _products(nodes, nodes, profile, affinity, profile) * degrees**2
    return np.maximum((every_two - with_itself) / np.maximum(degrees * (degrees - 1), 1) - 1, 0)


def _products(first: Int32s, second: Int32s, left: Csr, middle: Float32s, right: Csr) -> Float64s:
    """For each pair, left[first] × middle × right[second]ᵀ."""
    products, scratch = np.empty(len(first)), np.empty(len(middle), np.float32)
    _lifts(first, second, *left.arrays, *right.arrays, middle, scratch, products)
    return products


def _by_node(
    side: Incidence, column: Int32s, width: int, weights: Int64s | None = None
) -> SparseSums:
    """A nodes × `width` matrix of sums over the side's links, keyed by cell."""
    nodes, row = np.flatnonzero(side.links.item_degrees), np.cumsum(side.links.item_degrees > 0) - 1
    cells = row.astype(np.int64)[side.links.items] * width + column
    if len(nodes) * width <= 4 * len(cells):  # small enough to count without sorting
        sums = bin_sums(cells, weights, len(nodes) * width)
        found = SparseSums(used := np.flatnonzero(sums), sums[None, used])
    else:
        found = SparseSums.of(cells, [np.ones(len(cells)) if weights is None else weights])
    return SparseSums(
        nodes[found.keys // width] * width + found.keys % width, found.sums.astype(float)
    )


def _matrix(sums: Arrays, name: str, nodes: int, width: int) -> csr_array:
    """The nodes × `width` matrix whose cells `_by_node` gave."""
    cells = SparseSums.found_in(sums, name)
    return csr_array((cells.sums[0], np.divmod(cells.keys, width)), (nodes, width))


@kernel
def _dot_products(
    first: Int32s,
    second: Int32s,
    left_indptr: Int64s,
    left_bins: Int32s,
    left_factors: Float32s,
    right_indptr: Int64s,
    right_bins: Int32s,
    right_factors: Float32s,
    spread: Out[Float64s],
    products: Out[Float64s],
) -> None:
    """For each pair, left[first] × right[second]ᵀ, of two sparse nodes × bins matrices.

    Args:
        first: Each pair's row of the left matrix. Equal ones should lie together.
        second: Its row of the right matrix.
        left_indptr: With `left_bins` and `left_factors`, the left matrix's `Csr.arrays`.
        right_indptr: With `right_bins` and `right_factors`, the right one's.
        spread: Scratch space, with a place for each bin. It keeps the left row, with its zeros.
        products: Gets each pair's product.
    """
    for pair in range(len(first)):
        node, other = first[pair], second[pair]
        if pair == 0 or node != first[pair - 1]:
            spread[:] = 0
            for a in range(left_indptr[node], left_indptr[node + 1]):
                spread[left_bins[a]] = left_factors[a]
        total = 0.0
        for b in range(np.uint64(right_indptr[other]), np.uint64(right_indptr[other + 1])):
            total += spread[np.uint32(right_bins[b])] * right_factors[b]
        products[pair] = total


@kernel
def _add_outer_products(
    left_indptr: Int64s,
    left_periods: Int32s,
    left_counts: Float32s,
    right_indptr: Int64s,
    right_periods: Int32s,
    right_counts: Float32s,
    shared: Out[Grid[Float64s]],
) -> None:
    """`shared` += leftᵀ × right, for two sparse occasions × periods matrices of counts of links.

    Args:
        left_indptr: With `left_periods` and `left_counts`, the left matrix's `Csr.arrays`.
        right_indptr: With `right_periods` and `right_counts`, the right one's.
        shared: Periods × periods: the pairs of links that share an occasion.
    """
    for occasion in range(len(left_indptr) - 1):
        for a in range(left_indptr[occasion], left_indptr[occasion + 1]):
            row = shared[left_periods[a]]
            for b in range(right_indptr[occasion], right_indptr[occasion + 1]):
                row[right_periods[b]] += left_counts[a] * right_counts[b]


@kernel
def _lifts(
    first: Int32s,
    second: Int32s,
    left_indptr: Int64s,
    left_periods: Int32s,
    left_shares: Float32s,
    right_indptr: Int64s,
    right_periods: Int32s,
    right_shares: Float32s,
    affinity: Grid[Float32s],
    product: Out[Float32s],
    lifts: Out[Float64s],
) -> None:
    """For each pair, left[first] × affinity × right[second]ᵀ, of sparse nodes × periods matrices.

    Args:
        first: Each pair's row of the left matrix. Equal ones should lie together.
        second: Its row of the right matrix.
        left_indptr: With `left_periods` and `left_shares`, the left matrix's `Csr.arrays`.
        right_indptr: With `right_periods` and `right_shares`, the right one's.
        affinity: Periods × periods.
        product: Scratch space, with a place for each period. It keeps left[first] × affinity.
        lifts: Gets each pair's product.
    """
    for pair in range(len(first)):
        node, other = first[pair], second[pair]
        if pair == 0 or node != first[pair - 1]:
            product[:] = 0
            for a in range(left_indptr[node], left_indptr[node + 1]):
                row, share = affinity[left_periods[a]], left_shares[a]
                for period in range(len(product)):
                    product[period] += share * row[period]
        total = 0.0
        for b in range(right_indptr[other], right_indptr[other + 1]):
            total += product[right_periods[b]] * right_shares[b]
        lifts[pair] = total
