"""Inter-similarity of a sample of nodes, for null networks too costly to count in full.

Each replicate draws its own sample, so the sampling error is part of the draws' spread.

If the log's N values have the mean μ and the standard deviation σ, the sample's size is at least

    n / (1 + n / N),  where n = (1.96 σ / (μ × `PRECISION`))².
"""

from functools import partial

import numpy as np

from aftertaste.log.links import Links
from aftertaste.papers.network.similarity import exact_seconds, from_cycles
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import map_threads

PRECISION = 0.01  # of one replicate's mean, at 95% confidence
AFFORDABLE_SECONDS = 60.0  # for all null networks: up to this, every node is counted
_FEWEST_NODES = 1000  # in a sample, whatever the precision asks for
_STEP_NODES = 256  # that a thread takes at a time


def sample_sizes(
    links: Links, of_users: Float64s, of_items: Float64s, networks: int
) -> tuple[int, int] | None:
    """How many users and items to take, judging by the log's own values; None for all of them."""
    exact = exact_seconds(links)
    if exact * networks <= AFFORDABLE_SECONDS:
        return None
    users, user_paths = _size_and_paths(of_users, links.item_degrees)
    items, item_paths = _size_and_paths(of_items, links.user_degrees)
    sampled = 1e-9 * (1.5 * (user_paths + item_paths) + 15 * len(links))  # ns a path, and a link
    return (users, items) if sampled < exact / 2 else None


def sampled_similarity(
    links: Links, sizes: tuple[int, int], random: np.random.Generator
) -> tuple[Float64s, Float64s]:
    """Like `inter_similarity`, with NaN also for the nodes not drawn."""
    return (
        _of_side(links, links.transposed, sizes[0], random),
        _of_side(links.transposed, links, sizes[1], random),
    )


def _size_and_paths(values: Float64s, other_degrees: Int64s) -> tuple[int, float]:
    """The sample that gives the precision, and the paths of two links that start from it."""
    defined = values[np.isfinite(values)]
    if not len(defined):
        return 0, 0.0
    unlimited = (1.96 * defined.std() / defined.mean() / PRECISION) ** 2
    needed = int(np.ceil(unlimited / (1 + unlimited / len(defined))))  # in a finite population
    size = min(max(needed, _FEWEST_NODES), len(defined))
    return size, size / len(defined) * np.square(other_degrees, dtype=float).sum()


def _of_side(side: Links, other: Links, size: int, random: np.random.Generator) -> Float64s:
    """Inter-similarity of `size` random rows of `side`, else NaN. `other` is its transpose."""
    nodes = random.choice(np.flatnonzero(side.user_degrees > 1), size, replace=False)
    steps = np.array_split(nodes, size // _STEP_NODES + 1)
    cycles = np.concatenate(list(map_threads(partial(_cycles, side, other), steps)))
    values = np.full(side.n_users, np.nan)
    values[nodes] = from_cycles(cycles, side.user_degrees[nodes])
    return values


def _cycles(side: Links, other: Links, nodes: Int64s) -> Int64s:
    cycles, paths = np.empty(len(nodes), np.int64), np.zeros(side.n_users, np.int64)
    _count_cycles(side.starts, side.items, other.starts, other.items, nodes, paths, cycles)
    return cycles


@kernel
def _count_cycles(
    starts: Int64s,
    middle_of: Int32s,
    middle_starts: Int64s,
    end_of: Int32s,
    nodes: Int64s,
    paths: Out[Int64s],
    cycles: Out[Int64s],
) -> None:
    """Each path node → middle → end closes a cycle with every earlier path to that end.

    Args:
        starts, middle_of: The rows of the nodes' side.
        middle_starts, end_of: The rows of the other side.
        nodes: Those to count.
        paths: Scratch: the paths to each end, counted up from a base that rises with `nodes`, so
            that it needs no clearing.
        cycles: The result, for each of `nodes`.
    """
    for index in range(len(nodes)):
        node, base, total = nodes[index], index << 32, 0
        for link in range(starts[node], starts[node + 1]):
            for path in range(middle_starts[middle_of[link]], middle_starts[middle_of[link] + 1]):
                end = np.uint32(end_of[np.uint64(path)])
                earlier = max(paths[end] - base, 0)
                paths[end] = base + earlier + 1
                total += earlier * (end != node)
        cycles[index] = total
