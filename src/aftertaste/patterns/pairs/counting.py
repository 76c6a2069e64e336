"""Counting every pair's occasions, and keeping the pairs that may be significant.

With L and R the occasions × nodes matrices of a pair's two ends, the counts are LᵀR. A whole
network is multiplied a row at a time (Gustavson's method), so nothing dense is stored. Parts of a
log each give a dense matrix for a few nodes, and these are added.

A pair with count o and expectation e, whose rarer node has n occasions, gets

    p = P(Binomial(n, e / n) ≥ o),  or  P(Poisson(e) ≥ o) where trends raise e by over a quarter.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, ndtri, pdtrc

from aftertaste.log.links import Links
from aftertaste.patterns.pairs.expectation import Chance
from aftertaste.patterns.pairs.occasions import Occasions
from aftertaste.runtime.arrays import (
    Arrays,
    Int32s,
    Int64s,
    Out,
    bin_sums,
    blocks_of,
    slices,
    starts_of,
)
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.options import require_memory
from aftertaste.runtime.tasks import map_tasks, map_threads

FEWEST_OCCASIONS = 2  # one is an anecdote
_SLIGHT_TREND = 1.25  # a factor on the expectation
_BLOCK_PAIRS = 1_000_000  # in one task
_PAIR_BYTES, _LISTED_BYTES = 60, 200  # while it is tested, and until it stands in the table


@dataclass(frozen=True, eq=False)
class _Product:
    """The two factors of LᵀR."""

    by_node: Links  # each node's occasions, on their left side
    by_occasion: Links  # each occasion's nodes, on its right side
    directed: bool
    fewest: int  # occasions of a pair that is listed

    @classmethod
    def of(cls, occasions: Occasions, fewest: int) -> "_Product":
        left, right = occasions.left.links, occasions.right.links
        return cls(left.transposed, right, occasions.directed, fewest)

    def blocks(self) -> list[tuple[int, int, int]]:
        """Ranges of nodes, and at most how many pairs each has."""
        by_node, partners = self.by_node, np.count_nonzero(self.by_occasion.item_degrees)
        sizes = self.by_occasion.user_degrees[by_node.items]
        paths = bin_sums(by_node.users(), sizes, by_node.n_users)
        room = starts_of(np.minimum(paths // self.fewest, partners).astype(np.int64))
        bounds = blocks_of(room, _BLOCK_PAIRS)
        return [(low, high, int(room[high] - room[low])) for low, high in bounds]

    def pairs(self, block: tuple[int, int, int]) -> tuple[Int32s, Int32s, Int32s]:
        """Each one's first and second node, and its count."""
        low, high, room = block
        first, second, observed = (np.empty(room, np.int32) for _ in range(3))
        nodes = self.by_occasion.n_items
        kept = _count_pairs(
            low, high, self.by_node.starts, self.by_node.items, self.by_occasion.starts,
            self.by_occasion.items, self.directed, self.fewest, np.zeros(nodes, np.int32),
            np.empty(nodes + 1, np.int32), first, second, observed,
        )  # fmt: skip
        return first[:kept], second[:kept], observed[:kept]


def candidate_pairs(occasions: Occasions, chance: Chance, fdr: float) -> Arrays:
    """`first second observed expected most p_value` of the pairs that may be significant.

    `most` is the count that a pair would have if its rarer node never came without the other.
    """
    product, needed = _Product.of(occasions, FEWEST_OCCASIONS), _PAIR_BYTES * _BLOCK_PAIRS
    shared, blocks = (product, chance, fdr), product.blocks()
    return _joined(
        map_tasks(_test_block, shared, blocks, label="Counting pairs", task_bytes=needed)
    )


def count_matrix(nodes: Int64s, occasions: Occasions) -> Int32s:
    """nodes × nodes: the counts of all pairs among these, which add over parts of the log."""
    product, counts = _Product.of(occasions, 1), np.zeros((len(nodes), len(nodes)), np.int32)
    place = np.zeros(occasions.left.links.n_items, np.int32)
    place[nodes] = np.arange(len(nodes))
    for first, second, observed in map(product.pairs, product.blocks()):
        counts[place[first], place[second]] = observed
    return counts


def candidates_in(counts: Int32s, nodes: Int64s, chance: Chance, fdr: float) -> Arrays:
    """As `candidate_pairs`, from the sum of each part's `count_matrix`."""
    node = nodes.astype(np.int32)

    def test(rows: slice) -> Arrays:
        first, second = np.nonzero(counts[rows] >= FEWEST_OCCASIONS)
        return _tested(chance, fdr, node[rows][first], node[second], counts[rows][first, second])

    blocks = slices(len(nodes), _BLOCK_PAIRS // len(nodes) + 1)
    return _joined(map_threads(test, blocks, task_bytes=_PAIR_BYTES * _BLOCK_PAIRS))


def _joined(blocks: Iterable[Arrays]) -> Arrays:
    """The blocks' pairs, end to end. A list that outgrows the memory is refused as it grows."""
    kept, found = [], 0
    for block in blocks:
        kept.append(block)
        found += len(block["first"])
        require_memory(_LISTED_BYTES * found, f"A list of {found:,} pairs or more", "lower --top")
    return {name: np.concatenate([block[name] for block in kept]) for name in kept[0]}


def _test_block(shared: tuple[_Product, Chance, float], block: tuple[int, int, int]) -> Arrays:
    product, chance, fdr = shared
    return _tested(chance, fdr, *product.pairs(block))


def _tested(chance: Chance, fdr: float, first: Int32s, second: Int32s, observed: Int32s) -> Arrays:
    """Those of these pairs whose p-value is at most `fdr`, as no other can be significant."""
    expected = chance.without_trends(first, second)
    # Most pairs fail this quick screen. It can only lose a pair of two nearly universal nodes.
    kept = np.flatnonzero(observed - expected > max(0.0, ndtri(1 - fdr)) * np.sqrt(expected))
    first, second, observed, expected = first[kept], second[kept], observed[kept], expected[kept]
    without_trends = expected.copy()
    for trend in chance.trends:
        expected *= trend.factor(first, second)
    most = np.minimum(chance.degrees[0][first], chance.degrees[1][second])
    # Each of the rarer node's occasions has its own chance to hold the other node. Equal chances
    # give the heaviest tail (Hoeffding 1956).
    p_value = bdtrc(observed - 1, most, np.minimum(expected / most, 1))
    # What trends add is itself an estimate. The heavier Poisson tail allows for its error.
    trending = expected > _SLIGHT_TREND * without_trends
    p_value[trending] = pdtrc(observed[trending] - 1, expected[trending])
    found: Arrays = {"first": first, "second": second, "observed": observed, "expected": expected}
    found |= {"most": most, "p_value": p_value}
    return {name: values[p_value <= fdr] for name, values in found.items()}


@kernel
def _count_pairs(
    low: int,
    high: int,
    node_indptr: Int64s,
    node_occasions: Int32s,
    occasion_indptr: Int64s,
    occasion_nodes: Int32s,
    directed: bool,
    fewest: int,
    counts: Out[Int32s],
    touched: Out[Int32s],
    first: Out[Int32s],
    second: Out[Int32s],
    observed: Out[Int32s],
) -> int:
    """List the pairs that share enough occasions, and return their number.

    Args:
        low: The first node whose pairs are listed.
        high: The node after the last.
        node_indptr: Where each node's occasions start in `node_occasions`.
        node_occasions: The occasions that have the node on their left side.
        occasion_indptr: Where each occasion's nodes start in `occasion_nodes`.
        occasion_nodes: The nodes on its right side, rising.
        directed: If not, a pair is listed once, with the lower node first.
        fewest: The occasions that a pair needs.
        counts: Scratch space with a zero for each node, which it leaves so.
        touched: Scratch space for the partners of one node, and one more.
        first: Gets each pair's left node.
        second: Gets its right node.
        observed: Gets its count.
    """
    kept = 0
    for node in range(low, high):
        if node_indptr[node + 1] - node_indptr[node] < fewest:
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
        for partner in touched[:met]:
            times, counts[partner] = counts[partner], 0
            if times >= fewest:
                first[kept], second[kept], observed[kept] = node, partner, times
                kept += 1
    return kept
