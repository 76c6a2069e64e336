"""What the routes of the diffusion family have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from aftertaste.recommenders.ranking.batches import Batch, Layout, Scores
from aftertaste.runtime.arrays import Float32s, Int32s


@dataclass(frozen=True, eq=False)
class Walk:
    """A method's weights on the first and the last item. Its weights on users are the route's."""

    source: Float32s
    target: Float32s  # one for each of the route's columns
    shares: Float32s | None  # a further factor on each training link's initial resource

    def resource(self, batch: Batch) -> Float32s:
        """What each of the batch's own links starts with."""
        resource = self.source[batch.own.items]
        return resource if self.shares is None else resource * self.shares[batch.own_places]


class Route(Protocol):
    """A way to take the three steps. It is built once, for any number of walks."""

    @property
    def layout(self) -> Layout: ...

    @property
    def task_bytes(self) -> float: ...

    def blocks(self, users: Int32s) -> list[slice]:
        """How to share out these users among tasks."""

    def scores(self, batch: Batch, walk: Walk, fill: "Fill") -> Iterator[Scores]:
        """Everybody's scores, some at a time, in arrays that the next step may reuse."""


@dataclass(frozen=True, eq=False)
class Fill:
    """A list of k may need items that score zero. They enter in this order."""

    k: int
    items: Int32s
