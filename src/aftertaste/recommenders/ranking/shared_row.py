"""The scorer for models that give every user the same scores, apart from their own items.

One sorted catalogue then serves everybody, and no user needs a row of scores.
"""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.links import Links, find_in_row
from aftertaste.recommenders.ranking.batches import UserBatch
from aftertaste.recommenders.ranking.collector import Collector, RankSpec, count_above
from aftertaste.runtime.arrays import (
    Float64s,
    Grid,
    Int32s,
    Int64s,
    Out,
    blocks_of,
    starts_of,
)
from aftertaste.runtime.jit import kernel

_TASK_LINKS = 250_000
_USER_LINKS = 16  # what a user costs


@dataclass(frozen=True, eq=False)
class SharedRowScorer:
    """A score is a whole number, its *level*, divided by `unit`, so ranks come from a histogram."""

    history_links: Links
    levels: Int64s  # one an item, none negative
    bonus: Int64s | None = None  # one a link of the histories, added for that user alone
    unit: int = 1
    task_bytes = 0.0

    def blocks(self, users: Int32s) -> list[slice]:
        costs = starts_of(self.history_links.user_degrees[users] + _USER_LINKS)
        return [slice(*bounds) for bounds in blocks_of(costs, _TASK_LINKS)]

    def grid(self, batch: UserBatch) -> Float64s:
        levels = np.tile(self.levels, (len(batch), 1))
        levels[batch.own.users(), batch.own.items] = self._own_levels(batch)
        return levels / self.unit

    def fill(self, collector: Collector, batch: UserBatch) -> None:
        spec = collector.spec
        if len(batch.probe):
            collector.greater[:], collector.tied[:] = self._ranks(batch, spec)
        if spec.groups is not None:
            of_links = spec.groups[batch.probe.items]
            for group in np.unique(of_links):
                among = spec.groups == group
                if spec.among is not None:
                    among &= spec.among
                ranks = np.stack(self._ranks(batch, replace(spec, among=among)), axis=1)
                collector.in_group[of_links == group] = ranks[of_links == group]
        if spec.k:
            rows, places, items, levels = self._lists(batch, spec)
            collector.top_items[rows, places] = items
            collector.top_scores[rows, places] = levels / self.unit
        if spec.totals:
            collector.total_scores[:] = (
                (len(batch) - batch.own.item_degrees) * self.levels / self.unit
            )

    def _own_levels(self, batch: UserBatch) -> Int64s:
        levels = self.levels[batch.own.items]
        return levels if self.bonus is None else levels + self.bonus[batch.own_places]

    def _ranks(self, batch: UserBatch, spec: RankSpec) -> tuple[Int64s, Int64s]:
        """Count in the whole catalogue, take own items out, and perhaps put them back."""
        own, probe, own_levels = batch.own, batch.probe, self._own_levels(batch)
        probe_levels = self.levels[probe.items]
        if spec.repeats:
            found = own.find(probe.users(), probe.items)
            probe_levels[found >= 0] = own_levels[found[found >= 0]]
        catalogue = self.levels if spec.among is None else self.levels[spec.among]
        at_least = len(catalogue) - starts_of(np.bincount(catalogue))
        counts = at_least.take([probe_levels + 1, probe_levels], mode="clip")
        indptr, levels = own.starts, self.levels[own.items]
        if spec.among is not None:
            offered = spec.among[own.items]
            indptr = starts_of(offered)[indptr]
            levels, own_levels = levels[offered], own_levels[offered]
        counts -= _count_own(indptr, levels, probe, probe_levels)
        if spec.repeats:
            counts += _count_own(indptr, own_levels, probe, probe_levels)
        return counts[0], counts[1] - counts[0]

    def _lists(self, batch: UserBatch, spec: RankSpec) -> tuple[Int32s, Int64s, Int32s, Int64s]:
        """The row, place, item and level of every entry."""
        own = batch.own
        best = self._best(spec.tie_order, int(own.user_degrees.max(initial=0)) + spec.k)
        new = np.full((len(batch), spec.k), -1, np.int32)
        _first_new(best, own.starts, own.items, new)
        rows, items = np.nonzero(new >= 0)[0].astype(np.int32), new[new >= 0]
        levels = self.levels[items]
        if spec.repeats:
            offered = slice(None) if spec.among is None else spec.among[own.items]
            rows = np.append(rows, own.users()[offered])
            items = np.append(items, own.items[offered])
            levels = np.append(levels, self._own_levels(batch)[offered])
            ranked = np.lexsort((spec.ties.column[items], -levels, rows))
            rows, items, levels = rows[ranked], items[ranked], levels[ranked]
        places = np.arange(len(rows)) - starts_of(count(rows, len(batch)))[rows]
        kept = places < spec.k
        return rows[kept], places[kept], items[kept], levels[kept]

    def _best(self, items: Int32s, needed: int) -> Int32s:
        """At least the first `needed` of these items, best first. Tied ones keep their order."""
        levels = self.levels[items]
        if needed < len(items):
            high = levels >= np.partition(levels, -needed)[-needed]
            items, levels = items[high], levels[high]
        return items[np.argsort(-levels, kind="stable")]


def _count_own(indptr: Int64s, levels: Int64s, probe: Links, probe_levels: Int64s) -> Int32s:
    """How many of its row's levels exceed each probe link's, and how many reach it."""
    exact = np.float32 if max(levels.max(initial=0), probe_levels.max()) <= 2**24 else np.float64
    bounds = probe_levels.astype(exact)
    return count_above(levels.astype(exact), indptr, probe.starts, bounds, bounds)


@kernel
def _first_new(best: Int32s, indptr: Int64s, own: Int32s, found: Out[Grid[Int32s]]) -> None:
    """Fill each user's row of `found` with the first of the `best` items that are not their own.

    `indptr` and `own` are the users' items, as compressed rows.
    """
    for user in range(len(found)):
        place = 0
        for item in best:
            if place == found.shape[1]:
                break
            if find_in_row(own, indptr[user], indptr[user + 1], item) < 0:
                found[user, place] = item
                place += 1
