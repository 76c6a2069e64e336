"""The scorer for models that give every user the same scores, apart from their own items.

One sorted catalogue then serves everybody, and no user needs a row of scores.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.grouping import count, expand
from aftertaste.log.links import Links
from aftertaste.recommenders.ranking.batches import Batch, ranges
from aftertaste.recommenders.ranking.tally import Request, Tally
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, blocks_of, starts_of

_TASK_LINKS = 250_000
_USER_LINKS = 16  # what a user costs, and the reason why a task's sorting keys cannot overflow


@dataclass(frozen=True, eq=False)
class SharedRow:
    """A score is a whole number, its level, divided by `unit`."""

    histories: Links
    levels: Int64s  # one an item, none negative
    bonus: Int64s | None = None  # one a link of the histories, added for that user alone
    unit: int = 1
    task_bytes = 0.0

    def blocks(self, users: Int32s) -> list[slice]:
        costs = starts_of(self.histories.user_degrees[users] + _USER_LINKS)
        return [slice(*bounds) for bounds in blocks_of(costs, _TASK_LINKS)]

    def grid(self, batch: Batch) -> Float64s:
        levels = np.tile(self.levels, (len(batch), 1))
        levels[batch.own.users(), batch.own.items] = self._own_levels(batch)
        return levels / self.unit

    def fill(self, tally: Tally, batch: Batch) -> None:
        request = tally.request
        if len(batch.probe):
            tally.greater[:], tally.tied[:] = self._ranks(batch, request)
        if request.k:
            rows, places, items, levels = self._lists(batch, request)
            tally.top_items[rows, places] = items
            tally.top_scores[rows, places] = levels / self.unit
        if request.totals:
            tally.total_scores[:] = (len(batch) - batch.own.item_degrees) * self.levels / self.unit

    def _own_levels(self, batch: Batch) -> Int64s:
        levels = self.levels[batch.own.items]
        return levels if self.bonus is None else levels + self.bonus[batch.own_places]

    def _ranks(self, batch: Batch, request: Request) -> tuple[Int64s, Int64s]:
        """Count in the whole catalogue, take own items out, and perhaps put them back."""
        own, probe, own_levels = batch.own, batch.probe, self._own_levels(batch)
        rows, wanted = probe.users(), self.levels[probe.items]
        if request.repeats:
            found = own.find(rows, probe.items)
            wanted[found >= 0] = own_levels[found[found >= 0]]
        catalogue = self.levels if request.among is None else self.levels[request.among]
        counts = _counts(np.array([0, len(catalogue)]), catalogue, np.zeros_like(rows), wanted)
        offered = _offered(own, request)
        indptr = starts_of(offered)[own.starts]
        counts -= _counts(indptr, self.levels[own.items[offered]], rows, wanted)
        if request.repeats:
            counts += _counts(indptr, own_levels[offered], rows, wanted)
        return counts[0], counts[1]

    def _lists(self, batch: Batch, request: Request) -> tuple[Int32s, Int64s, Int32s, Int64s]:
        """The row, place, item and level of every entry."""
        own = batch.own
        best = self._best(request.tie_order, int(own.user_degrees.max(initial=0)) + request.k)
        lengths = np.minimum(own.user_degrees + request.k, len(best))
        rows, items = expand(starts_of(lengths)), best[ranges(np.zeros_like(lengths), lengths)]
        new = own.find(rows, items) < 0
        rows, items = rows[new], items[new]
        levels = self.levels[items]
        if request.repeats:
            offered = _offered(own, request)
            rows = np.append(rows, own.users()[offered])
            items = np.append(items, own.items[offered])
            levels = np.append(levels, self._own_levels(batch)[offered])
            ranked = np.lexsort((request.ties.column[items], -levels, rows))
            rows, items, levels = rows[ranked], items[ranked], levels[ranked]
        places = np.arange(len(rows)) - starts_of(count(rows, len(batch)))[rows]
        kept = places < request.k
        return rows[kept], places[kept], items[kept], levels[kept]

    def _best(self, items: Int32s, needed: int) -> Int32s:
        """At least the first `needed` of these items, best first. Tied ones keep their order."""
        levels = self.levels[items]
        if needed < len(items):
            high = levels >= np.partition(levels, -needed)[-needed]
            items, levels = items[high], levels[high]
        return items[np.argsort(-levels, kind="stable")]


def _offered(own: Links, request: Request) -> Bools:
    return np.ones(len(own), bool) if request.among is None else request.among[own.items]


def _counts(indptr: Int64s, levels: Int64s, rows: Int32s, wanted: Int64s) -> Int64s:
    """How many of its row's levels lie above each wanted one, and how many equal it."""
    span = np.int64(max(levels.max(initial=0), wanted.max()) + 1)
    keys = np.sort(expand(indptr) * span + levels)
    below, upto = (np.searchsorted(keys, rows * span + wanted + step) for step in (0, 1))
    return np.array([indptr[rows + 1] - upto, upto - below])
