"""Limits on `auto`'s work. They follow the log, not the machine, so it gives one model anywhere."""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.histories import Histories

_COVERED = 0.75  # the share of the links that a dense operator's items must have
_ALWAYS_DENSE, _LINKS_A_DENSE_ITEM = 2048, 100  # a dense operator's room is its items, squared
_LONGER = 4  # times `entries_an_event`, where long rows pay
_FEWEST_USERS = 3  # of an embedded item: with fewer, its vector would only repeat their histories
_ALWAYS_EMBEDDED = 16_384  # the most chosen items, however few users they have


@dataclass(frozen=True)
class Budget:
    # Sparse operators
    pairs: float = 1e8  # of one user's items, counted for one operator
    entries: float = 4e6  # kept in one operator
    sparse_items: int = 1_000_000  # the most chosen items, which alone get a row
    neighbours: int = 1024  # entries of one row
    # A row has at most so many entries for each occurrence of its item. A rare item's further
    # neighbours are mostly chance, and few requests read its row.
    entries_an_event: int = 4
    few_entries: float = 250_000  # which take so little room that a small log's rows share them
    reads: int = 20_000  # entries that one history reads, however long it is
    # Dense operators
    dense_items: int = 4096  # the most chosen items, which are in the ridge regressions
    embedded_items: int = 65_536  # the most chosen items, which get an embedding
    dimensions: int = 256  # of an embedding
    grouped_events: int = 250_000  # up to which a log has few enough pairs to need `taste`'s groups
    trending: int = 192  # items that lead by one half-life, and whose counts generate candidates
    # Learning and ranking
    validation_requests: int = 24_000
    generator_examples: int = 3000  # validation requests that candidate generation learns from
    ranker_examples: int = 7000  # those, with a target on their shortlist, that the ranker does
    shortlist: int = 192  # candidates of one request

    def adapted_to(self, histories: Histories) -> "Budget":
        """Taste gets more where order cannot help, and the rarest items get no embedding.

        The ridge regressions grow with the log, and are left out if so few items would not stand
        for the catalogue. Where they would, items are chosen often, and long rows pay.
        """
        budget = self
        if not histories.ordered:
            budget = replace(
                self, pairs=3 * self.pairs, entries=2 * self.entries, reads=8 * self.reads
            )
        degrees = np.sort(histories.links.item_degrees)[::-1]
        links = int(degrees.sum())
        covering = int(np.searchsorted(np.cumsum(degrees), _COVERED * links)) + 1
        concentrated = covering <= self.dense_items
        dense = max(covering, _ALWAYS_DENSE, links // _LINKS_A_DENSE_ITEM)
        embedded = max(int(np.count_nonzero(degrees >= _FEWEST_USERS)), _ALWAYS_EMBEDDED)
        longer = _LONGER if concentrated or not histories.ordered else 1
        return replace(
            budget,
            entries_an_event=longer * self.entries_an_event,
            dense_items=min(self.dense_items, dense) if concentrated else 0,
            embedded_items=min(self.embedded_items, embedded),
        )


# For `advise`, which fits many subsets of the families.
QUICK = Budget(
    pairs=3e7,
    entries=1.5e6,
    sparse_items=65_536,
    neighbours=128,
    entries_an_event=128,  # no limit, since its models are not kept
    reads=1500,
    dense_items=1536,
    embedded_items=16_384,
    dimensions=64,
    generator_examples=1024,
    shortlist=64,
)
