"""Counting every pair's occasions, a node at a time, and keeping the promising ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, ndtri, pdtrc

from aftertaste.log.links import Links
from aftertaste.runtime.arrays import (
    Arrays,
    Float32s,
    Float64s,
    Int32s,
    Int64s,
    Out,
    bin_sums,
    blocks_of,
    starts_of,
)
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import map_tasks
from aftertaste.statistics.pairs.expectation import Rows, Trend, activity_factors
from aftertaste.statistics.pairs.occasions import Occasions

FEWEST_OCCASIONS = 2  # one is an anecdote
_SLIGHT_TREND = 1.25
_BLOCK_PAIRS = 2_000_000


@dataclass(frozen=True, eq=False)
class _Network:
    by_node: Links  # each node's occasions, on their left side
    by_occasion: Links  # each occasion's nodes, on its right side
    degrees: tuple[Int64s, Int64s]  # each node's occasions, on each side
    factors: tuple[Rows, Rows]
    trends: list[Trend]
    directed: bool
    fdr: float


def candidate_pairs(occasions: Occasions, trends: list[Trend], fdr: float) -> Arrays:
    """`first second observed expected most p_value` of the pairs that may be significant.

    `most` is the count that a pair would have if its rarer node never came without the other.
    """
    left, right = occasions.left.links, occasions.right.links
    degrees, factors = (left.item_degrees, right.item_degrees), activity_factors(occasions)
    network = _Network(left.transposed, right, degrees, factors, trends, occasions.directed, fdr)
    paths = bin_sums(left.items, right.user_degrees[left.users()], left.n_items)
    room = starts_of(np.minimum(paths // FEWEST_OCCASIONS, right.n_items).astype(np.int64))
    blocks = [
        (low, high, int(room[high] - room[low])) for low, high in blocks_of(room, _BLOCK_PAIRS)
    ]
    parts = list(
        map_tasks(
            _test_block, network, blocks, label="Counting pairs", task_bytes=60 * _BLOCK_PAIRS
        )
    )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _test_block(network: _Network, block: tuple[int, int, int]) -> Arrays:
    low, high, room = block
    first, second, observed = (np.empty(room, np.int32) for _ in range(3))
    expected, nodes = np.empty(room), network.by_occasion.n_items
    bins = max(int(rows.indices.max(initial=0)) for rows in network.factors) + 1
    # Most pairs fail this quick screen. It can only lose a pair of two nearly universal nodes.
    least_z = max(0.0, float(ndtri(1 - network.fdr)))
    kept = _count_pairs(
        low, high, network.by_node.starts, network.by_node.items, network.by_occasion.starts,
        network.by_occasion.items, *network.factors[0].arrays, *network.factors[1].arrays,
        network.directed, least_z, np.zeros(nodes, np.int32), np.empty(nodes + 1, np.int32),
        np.zeros(bins), first, second, observed, expected,
    )  # fmt: skip
    first, second, observed = first[:kept], second[:kept], observed[:kept]
    expected = expected[:kept]
    without_trends = expected.copy()
    for trend in network.trends:
        expected *= trend.factor(first, second)
    most = np.minimum(network.degrees[0][first], network.degrees[1][second])
    # Each of the rarer node's occasions has its own chance to hold the other node. Equal chances
    # give the heaviest tail (Hoeffding 1956).
    p_value = bdtrc(observed - 1, most, np.minimum(expected / most, 1))
    # What trends add is itself an estimate. The heavier Poisson tail allows for its error.
    trending = expected > _SLIGHT_TREND * without_trends
    p_value[trending] = pdtrc(observed[trending] - 1, expected[trending])
    found: Arrays = {"first": first, "second": second, "observed": observed, "expected": expected}
    found |= {"most": most, "p_value": p_value}
    return {name: values[p_value <= network.fdr] for name, values in found.items()}


@kernel
def _count_pairs(
    low: int,
    high: int,
    node_indptr: Int64s,
    node_occasions: Int32s,
    occasion_indptr: Int64s,
    occasion_nodes: Int32s,
    left_indptr: Int64s,
    left_bins: Int32s,
    left_factors: Float32s,
    right_indptr: Int64s,
    right_bins: Int32s,
    right_factors: Float32s,
    directed: bool,
    least_z: float,
    counts: Out[Int32s],
    touched: Out[Int32s],
    factors: Out[Float64s],
    first: Out[Int32s],
    second: Out[Int32s],
    observed: Out[Int32s],
    expected: Out[Float64s],
) -> int:
    """For the nodes from `low` to `high`, write out the pairs that lie `least_z` standard
    deviations above their expectation, and return their number.

    The first four arrays are the network, by node and by occasion; the next six are the two
    matrices of `activity_factors`. `counts`, `touched` and `factors` are scratch space.
    """
    kept = 0
    for node in range(low, high):
        if node_indptr[node + 1] - node_indptr[node] < FEWEST_OCCASIONS:
            continue
        met, lowest = 0, 0 if directed else node + 1
        for link in range(node_indptr[node], node_indptr[node + 1]):
            occasion = node_occasions[link]
            for place in range(
                occasion_indptr[occasion + 1] - 1, occasion_indptr[occasion] - 1, -1
            ):
                other = np.uint32(occasion_nodes[place])
                if other < lowest:
                    break
                touched[met] = other
                met += counts[other] == 0
                counts[other] += 1
        factors[:] = 0
        for a in range(left_indptr[node], left_indptr[node + 1]):
            factors[left_bins[a]] = left_factors[a]
        for partner in touched[:met]:
            times, counts[partner] = counts[partner], 0
            if times < FEWEST_OCCASIONS:
                continue
            mean = 0.0
            for b in range(right_indptr[partner], right_indptr[partner + 1]):
                mean += factors[right_bins[b]] * right_factors[b]
            if times - mean > least_z * np.sqrt(mean):
                first[kept], second[kept] = node, partner
                observed[kept], expected[kept] = times, mean
                kept += 1
    return kept
