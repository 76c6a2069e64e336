"""Limits on `auto`'s work. They are fixed, not the machine's, so a log gives one model anywhere."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.histories import Histories

_COVERED = 0.75  # the share of the links that a dense operator's items must have


@dataclass(frozen=True)
class Budget:
    # Sparse operators
    pairs: float = 1e8  # of one user's items, counted for one operator
    entries: float = 4e6  # kept in one operator
    sparse_items: int = 1_000_000  # the most chosen items, which alone get a row
    neighbours: int = 1024  # entries of one row
    reads: int = 20_000  # entries that one history reads, however long it is
    # Dense operators
    dense_items: int = 4096  # the most chosen items, which are in the ridge regressions
    embedded_items: int = 65_536  # the most chosen items, which get an embedding
    dimensions: int = 256  # of an embedding
    # Learning and ranking
    validation_requests: int = 24_000
    generator_examples: int = 3000  # validation requests that candidate generation learns from
    ranker_examples: int = 7000  # those, with a target on their shortlist, that the ranker does
    shortlist: int = 192  # candidates of one request

    def adapted_to(self, histories: Histories) -> "Budget":
        """Taste gets more where order cannot help. The ridge regressions are left out if so few
        items would not stand for the catalogue."""
        budget = self
        if not histories.ordered:
            budget = replace(
                self, pairs=3 * self.pairs, entries=2 * self.entries, reads=8 * self.reads
            )
        degrees = np.sort(histories.links.item_degrees)
        covered = degrees[len(degrees) - min(self.dense_items, len(degrees)) :].sum()
        return budget if covered >= _COVERED * degrees.sum() else replace(budget, dense_items=0)


# For `advise`, which fits many subsets of the families.
QUICK = Budget(
    pairs=3e7,
    entries=1.5e6,
    sparse_items=65_536,
    neighbours=128,
    reads=1500,
    dense_items=1536,
    embedded_items=16_384,
    dimensions=64,
    generator_examples=512,
    shortlist=64,
)
