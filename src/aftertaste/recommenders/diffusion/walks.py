"""What the routes of the diffusion family have in common, and the scorer that takes one.

A *walk* is one method's pass through the formula in `model.py`, and a *route* a way to compute it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import Collector, RankSpec
from aftertaste.runtime.arrays import Float32s, Int32s

# Sums that are equal in exact arithmetic, such as 1/2 and 1/3 + 1/6, round a few bits apart.
TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Walk:
    """A method's weights on the first and the last item. Its weights on users are the route's."""

    source: Float32s  # k**-source, one an item
    target: Float32s  # k**-target, one for each of the route's columns
    shares: Float32s | None  # a further factor on the initial resource of each link of a history

    def resource(self, batch: UserBatch) -> Float32s:
        """What each of the batch's own links starts with."""
        resource = self.source[batch.own.items]
        return resource if self.shares is None else resource * self.shares[batch.own_places]


class Route(Protocol):
    """A way to take the three steps. It is built once, for any number of walks."""

    @property
    def layout(self) -> ItemOrder: ...

    @property
    def task_bytes(self) -> float: ...

    def blocks(self, history_links: Links, users: Int32s) -> list[slice]:
        """How to share out these users among tasks."""

    def scores(self, batch: UserBatch, walk: Walk, spec: RankSpec) -> Iterator[ScoreRows]:
        """Everybody's scores, some at a time, in arrays that the next step may reuse."""


@dataclass(frozen=True, eq=False)
class DiffusionScorer:
    """The scorer of a diffusion."""

    route: Route
    walk: Walk
    history_links: Links

    @property
    def task_bytes(self) -> float:
        return self.route.task_bytes

    def blocks(self, users: Int32s) -> list[slice]:
        return self.route.blocks(self.history_links, users)

    def fill(self, collector: Collector, batch: UserBatch) -> None:
        for scores in self.route.scores(batch, self.walk, collector.spec):
            collector.add(scores, TOLERANCE)

    def grid(self, batch: UserBatch) -> Float32s:
        """Users × items, for a batch that has not been cut from another."""
        grid = np.zeros((len(batch), batch.own.n_items), np.float32)
        for scores in self.route.scores(batch, self.walk, RankSpec()):
            rows = scores.batch.places
            if scores.columns is None:
                grid[rows] = scores.grid().take(self.route.layout.column, axis=1)
            else:
                grid[np.repeat(rows, np.diff(scores.indptr)), scores.items()] = scores.values
        return grid
