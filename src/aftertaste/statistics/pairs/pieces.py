"""A log's occasions, in pieces of whole users. All that `pairs` counts adds over such pieces."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from aftertaste.inference.sums import merge
from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.reading.parts import Regrouped, over_parts
from aftertaste.runtime.arrays import Arrays, Bools, blocks_of
from aftertaste.runtime.tasks import map_tasks
from aftertaste.statistics.pairs.occasions import Occasions, Relation, occasions_of
from aftertaste.statistics.sequence.sources import ByUser

Step: TypeAlias = Callable[[Log, Occasions], Arrays]

PIECE_EVENTS = 2_000_000
EVENT_BYTES = 120  # at a step's peak


@dataclass(frozen=True, eq=False)
class Recipe:
    """How some users' events become occasions."""

    relation: Relation
    threshold: float | None  # the lowest rating that makes a link
    ties: Ties
    seed: int
    lonely_bins: Bools | None = None  # see `Occasions.without_giants`
    nodes: Bools | None = None  # those to keep

    def made(self, log: Log) -> tuple[Log, Occasions]:
        linked = log.rated_at_least(self.threshold)
        return linked, self.narrowed(occasions_of(linked, self.relation, self.ties, self.seed))

    def narrowed(self, occasions: Occasions) -> Occasions:
        if self.lonely_bins is not None:
            occasions = occasions.without_giants(self.lonely_bins)
        return occasions if self.nodes is None else occasions.among(self.nodes)


@dataclass(frozen=True, eq=False)
class Whole:
    """One piece, which is kept from one pass to the next."""

    recipe: Recipe
    linked: Log
    occasions: Occasions

    def narrowed(self, recipe: Recipe) -> "Whole":
        """`recipe` differs from its own only in leaving out more."""
        return replace(self, recipe=recipe, occasions=recipe.narrowed(self.occasions))

    def summed(self, step: Step, label: str, result_bytes: float = 0) -> Arrays:
        return step(self.linked, self.occasions)


@dataclass(frozen=True, eq=False)
class Pieces:
    """The parts of a log that does not fit, or blocks of a large one that does."""

    recipe: Recipe
    source: Regrouped | ByUser

    def narrowed(self, recipe: Recipe) -> "Pieces":
        return replace(self, recipe=recipe)

    def summed(self, step: Step, label: str, result_bytes: float = 0) -> Arrays:
        on_log = partial(_on_log, self.recipe, step)
        if isinstance(self.source, Regrouped):
            return merge(over_parts(self.source, on_log, label, result_bytes))
        blocks = blocks_of(self.source.starts, PIECE_EVENTS)
        needed = EVENT_BYTES * PIECE_EVENTS + result_bytes
        shared = self.source, on_log
        return merge(map_tasks(_on_block, shared, blocks, label=label, task_bytes=needed))


def _on_log(recipe: Recipe, step: Step, log: Log) -> Arrays:
    return step(*recipe.made(log))


def _on_block(shared: tuple[ByUser, Callable[[Log], Arrays]], block: tuple[int, int]) -> Arrays:
    return shared[1](shared[0].take(block, 0).log)
