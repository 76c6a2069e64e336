"""Passes over a log's occasions. All that `pairs` counts adds over parts of whole users."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from aftertaste.log.histories import Ties
from aftertaste.log.log import Log
from aftertaste.log.source import Source
from aftertaste.log.summaries import merge
from aftertaste.patterns.pairs.occasions import Occasions, Relation, occasions_of
from aftertaste.runtime.arrays import Arrays, Bools
from aftertaste.runtime.options import hold_memory, require_memory

# From a part's events that make links, and their occasions, to a summary.
OccasionStep: TypeAlias = Callable[[Log, Occasions], Arrays]

EVENT_BYTES = 120  # at a step's peak


@dataclass(frozen=True, eq=False)
class Selection:
    """How some users' events become the occasions that are counted."""

    relation: Relation
    threshold: float | None  # the lowest rating that makes a link
    ties: Ties
    seed: int
    sparse_bins: Bools | None = None  # see `Occasions.without_outliers`
    nodes: Bools | None = None  # those to keep

    def apply(self, log: Log) -> tuple[Log, Occasions]:
        linked = log.rated_at_least(self.threshold)
        return linked, self.narrow(occasions_of(linked, self.relation, self.ties, self.seed))

    def narrow(self, occasions: Occasions) -> Occasions:
        if self.sparse_bins is not None:
            occasions = occasions.without_outliers(self.sparse_bins)
        return occasions if self.nodes is None else occasions.among(self.nodes)


@dataclass(frozen=True, eq=False)
class Passes:
    """Each pass finds every part's occasions again. Those of an only part are kept instead."""

    source: Source
    selection: Selection
    kept: tuple[Log, Occasions] | None

    @classmethod
    def of(cls, source: Source, selection: Selection) -> "Passes":
        if source.n_parts > 1:
            hold_memory(source.nbytes, "The log")
            return cls(source, selection, None)
        require_memory(EVENT_BYTES * len(source), "Counting pairs")
        return cls(source, selection, selection.apply(source.first_part()))

    def narrowed(self, selection: Selection) -> "Passes":
        """`selection` differs from its own only in leaving out more."""
        kept = None if self.kept is None else (self.kept[0], selection.narrow(self.kept[1]))
        return replace(self, selection=selection, kept=kept)

    def total(self, step: OccasionStep, label: str, result_bytes: float = 0) -> Arrays:
        """The step's summaries of all parts, merged."""
        if self.kept is not None:
            return step(*self.kept)
        on_part = partial(_on_part, self.selection, step)
        summaries = self.source.map(
            on_part, label, event_bytes=EVENT_BYTES, result_bytes=result_bytes
        )
        return merge(summaries)


def _on_part(selection: Selection, step: OccasionStep, log: Log) -> Arrays:
    return step(*selection.apply(log))
