"""The route for few users: 32 of them cross the whole network at once.

Each takes one lane of a SIMD vector, so that following a link is one vector addition for them all.
The cost is two passes over the training links for every 32 users, with nothing to build first but
the links by item.
"""

from collections.abc import Iterator

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.diffusion.walks import Walk
from aftertaste.recommenders.operators.simd import LANES
from aftertaste.recommenders.operators.tiles import UNWEIGHTED, gather
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import RankSpec
from aftertaste.runtime.arrays import Float32s, Grid, Int32s, Out, aligned_zeros, blocks_of, slices
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.tasks import map_threads

_PART_USERS = 8192  # whose vectors fill the second cache
_TASK_LINKS = 3e7
_TURNED_ITEMS = 128  # whose lanes stay in the first cache


class Lanes:
    """The network is cut into parts of some users each, so that both steps read from cache."""

    def __init__(self, links: Links, user_weights: Float32s) -> None:
        self.links = links
        self.user_weights = user_weights
        self.layout = ItemOrder.plain(links.n_items)
        # Each part costs a pass over the catalogue, so it must hold many more links than that.
        size = max(_PART_USERS * len(links) / max(links.n_users, 1), 16 * links.n_items, 1)
        self.bounds = blocks_of(links.starts, size)
        self.parts = list(map_threads(self._by_item, self.bounds))
        widest = max((last - first for first, last in self.bounds), default=0)
        self.task_bytes = 4.0 * LANES * (3 * links.n_items + widest)

    def blocks(self, history_links: Links, users: Int32s) -> list[slice]:
        crossings = _TASK_LINKS // (len(self.links) + LANES * self.links.n_items + 1)
        return slices(len(users), LANES * int(np.clip(crossings, 1, 32)))

    def scores(self, batch: UserBatch, walk: Walk, spec: RankSpec) -> Iterator[ScoreRows]:
        for rows in slices(len(batch), LANES):
            some = batch[rows]
            values = np.empty((len(some), self.links.n_items), np.float32)
            _by_user(self._cross(some, walk.resource(some)), walk.target, values)
            yield ScoreRows.whole(some, values, self.layout)

    def _cross(self, batch: UserBatch, resource: Float32s) -> Float32s:
        """What arrives at each item after both steps: items × lanes."""
        links = self.links
        initial, arrived = aligned_zeros(2 * links.n_items * LANES).reshape(2, 1, -1)
        initial.reshape(-1, LANES)[batch.own.items, batch.own.users()] = resource
        for (first, last), part in zip(self.bounds, self.parts, strict=True):
            held = aligned_zeros((last - first) * LANES)
            gather(links.starts[first : last + 1], links.items, UNWEIGHTED, initial, False, held)
            held.reshape(-1, LANES)[:] *= self.user_weights[first:last, None]
            gather(part.starts, part.items, UNWEIGHTED, held[None], True, arrived[0])
        return arrived.reshape(-1, LANES)

    def _by_item(self, bounds: tuple[int, int]) -> Links:
        indptr = self.links.starts[bounds[0] : bounds[1] + 1]
        items = self.links.items[indptr[0] : indptr[-1]]
        return Links(indptr - indptr[0], items, self.links.n_items).transposed


@kernel
def _by_user(arrived: Grid[Float32s], weights: Float32s, values: Out[Grid[Float32s]]) -> None:
    """Transpose `arrived`, items × lanes, into `values`, users × items, times items' `weights`."""
    for first in range(0, len(weights), _TURNED_ITEMS):
        last = min(first + _TURNED_ITEMS, len(weights))
        for lane in range(len(values)):
            for item in range(np.uint64(first), np.uint64(last)):
                values[lane, item] = arrived[item, lane] * weights[item]
