"""How often chance would bring a pair together, given activity, popularity and trends."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from aftertaste.log.grouping import count
from aftertaste.log.links import Links
from aftertaste.log.log import DAY, HOUR, NO_TIME, Log
from aftertaste.nulls.strata import time_windows
from aftertaste.runtime.arrays import Float32s, Float64s, Grid, Int32s, Int64s, Out, bin_sums
from aftertaste.runtime.jit import kernel
from aftertaste.statistics.pairs.occasions import Occasions

_FITTING_ROUNDS = 30
_MOST_WINDOWS = 1024
# With fewer, a window is a few users' sittings, and every pair in it looks like a trend.
_USERS_A_PERIOD = 20
_ALLOWANCE_FOR_NOISE = 2


@dataclass(frozen=True, eq=False)
class Rows:
    """A sparse matrix with one row a node, in the types that kernels take."""

    indptr: Int64s
    indices: Int32s
    data: Float32s

    @classmethod
    def of(cls, matrix: csr_array) -> "Rows":
        indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(indptr, indices, matrix.data.astype(np.float32))

    @property
    def arrays(self) -> tuple[Int64s, Int32s, Float32s]:
        return self.indptr, self.indices, self.data


def activity_factors(occasions: Occasions) -> tuple[Rows, Rows]:
    """Two nodes × bins matrices, whose rows' dot product is a pair's expected count.

    This is quasi-independence (Goodman 1968) within each bin: nobody pairs with themselves, and
    every node keeps its number of pairs. It is fitted by iterative proportional scaling.
    """
    sides = occasions.left, occasions.right
    n_bins = int(occasions.bins.max(initial=0)) + 1
    shape = occasions.left.links.n_items, n_bins
    totals = []  # each node's pairs in each bin
    for side, other in (sides, sides[::-1]):
        occasion = side.links.users()
        partners = other.links.user_degrees[occasion] - float(not occasions.directed)
        totals.append(csr_array((partners, (side.links.items, occasions.bins[occasion])), shape))
    node, cell_bin = (totals[0] + totals[1]).nonzero()
    left_total, right_total = (
        total[node, cell_bin] if len(node) else node * 0.0 for total in totals
    )

    def scaled(total: Float64s, other: Float64s) -> Float64s:
        others = np.bincount(cell_bin, other, n_bins)[cell_bin] - other
        return np.divide(total, others, out=np.zeros(len(total)), where=others > 0)

    left = right = np.sqrt(right_total)
    for _ in range(_FITTING_ROUNDS):
        left = scaled(left_total, right)
        right = scaled(right_total, left)
    return (
        Rows.of(csr_array((left, (node, cell_bin)), shape)),
        Rows.of(csr_array((right, (node, cell_bin)), shape)),
    )


@dataclass(frozen=True, eq=False)
class Trend:
    """How much likelier a pair is for when its two nodes were chosen, under one way to cut time."""

    left: Rows  # nodes × periods: the share of a node's links in each
    right: Rows
    affinity: Grid[Float32s]  # periods × periods: how often they share an occasion, over chance
    strengths: tuple[Float64s, Float64s]  # each node's lift with itself, less one, on each side

    @classmethod
    def of(cls, occasions: Occasions, left: Int32s, right: Int32s) -> "Trend":
        """`left` and `right` give the period of each link of that side."""
        periods = int(max(left.max(initial=0), right.max(initial=0))) + 1
        sides = (occasions.left, left), (occasions.right, right)
        by_occasion = [_tallied(side.links.users(), side.links.n_users, of) for side, of in sides]
        shared = np.zeros((periods, periods))
        _add_outer_products(*by_occasion[0].arrays, *by_occasion[1].arrays, shared)
        sizes = [count(of, periods).astype(np.float64) for _, of in sides]
        if not occasions.directed:
            shared -= np.diag(sizes[0])
        by_chance = np.outer(*sizes) * (shared.sum() / max(len(left) * len(right), 1))
        affinity = np.divide(shared, by_chance, out=np.zeros_like(shared), where=by_chance > 0)
        narrow = affinity.astype(np.float32)
        profiles = [
            _tallied(side.links.items, side.links.n_items, of, side.links.item_degrees)
            for side, of in sides
        ]
        strengths = [
            _strength(profile, narrow, side.links, of)
            for profile, (side, of) in zip(profiles, sides, strict=True)
        ]
        return cls(profiles[0], profiles[1], narrow, (strengths[0], strengths[1]))

    def factor(self, first: Int32s, second: Int32s) -> Float64s:
        """What a pair's expectation is multiplied by: its `lift`, as far as both nodes trend.

        A pair that is chosen in one sitting seems to share a trend for that reason alone. Each
        node's own trend is free of that, and bounds the shared one (Cauchy and Schwarz).
        """
        left, right = self.strengths
        bound = 1 + _ALLOWANCE_FOR_NOISE * np.sqrt(left[first] * right[second])
        return np.clip(self.lift(first, second), 1, bound)

    def lift(self, first: Int32s, second: Int32s) -> Float64s:
        """One factor a pair. Pairs with the same first node should lie together."""
        return _products(first, second, self.left, self.affinity, self.right)


def _strength(profile: Rows, affinity: Float32s, links: Links, period: Int32s) -> Float64s:
    """The mean affinity between two different links of each node, less one; at least zero."""
    nodes, degrees = np.arange(links.n_items, dtype=np.int32), links.item_degrees
    every_two = _products(nodes, nodes, profile, affinity, profile) * degrees**2
    with_itself = bin_sums(links.items, affinity.diagonal()[period], links.n_items)
    return np.maximum((every_two - with_itself) / np.maximum(degrees * (degrees - 1), 1) - 1, 0)


def _products(first: Int32s, second: Int32s, left: Rows, middle: Float32s, right: Rows) -> Float64s:
    products, scratch = np.empty(len(first)), np.empty(len(middle), np.float32)
    _lifts(first, second, *left.arrays, *right.arrays, middle, scratch, products)
    return products


def trends(log: Log, occasions: Occasions) -> tuple[list[Trend], int]:
    """By time window and, with clock times, by hour of the week; and the number of windows."""
    if log.time is None:
        return [], 0
    window = time_windows(log, np.arange(len(log), dtype=np.int32), _MOST_WINDOWS)
    while window.max(initial=0) > 1 and _users_a_period(log, window) < _USERS_A_PERIOD:
        window = (window + 1) // 2  # window 0 holds the events without a time
    divisions = [window]
    if log.order == "time":
        hour = ((log.time % (7 * DAY) // HOUR + 1) * (log.time != NO_TIME)).astype(np.int32)
        if _users_a_period(log, hour) >= _USERS_A_PERIOD:
            divisions.append(hour)
    sides = occasions.left, occasions.right
    found = [Trend.of(occasions, *(period[side.events] for side in sides)) for period in divisions]
    return found, _periods(window)


def _users_a_period(log: Log, period: Int32s) -> float:
    present = Links.from_pairs(log.user, period, log.n_users, int(period.max(initial=0)) + 1)
    return len(present) / max(_periods(period), 1)


def _periods(period: Int32s) -> int:
    return int(np.count_nonzero(np.bincount(period)))


def _tallied(row: Int32s, rows: int, period: Int32s, out_of: Int64s | None = None) -> Rows:
    weights = np.ones(len(row)) if out_of is None else 1 / out_of[row]
    return Rows.of(csr_array((weights, (row, period)), (rows, int(period.max(initial=0)) + 1)))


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
    """`shared` += leftᵀ × right, for two sparse matrices of occasions × periods."""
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
    """left[first] × affinity × right[second]ᵀ. `product` keeps the first two factors' product."""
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
