"""Recommenders that look at nobody's taste. One sorted catalogue serves every user."""

import numpy as np

from aftertaste.log.grouping import count, expand
from aftertaste.log.log import Log
from aftertaste.recommenders.ranking.batches import Batch, ranges
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.ranking.tally import Request, Tally
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, blocks_of, starts_of

_TASK_LINKS = 250_000
_USER_LINKS = 16  # what a user costs, and the reason why a task's sorting keys cannot overflow


class Popularity(BuiltIn):
    """An item's score is its number of training links.

    Scores are worked with as whole numbers, or levels, which `unit` divides.
    """

    task_bytes = 0.0
    unit = 1

    def fit(self, log: Log) -> None:
        self.links = log.links

    def score(self, users: Int32s) -> Float64s:
        batch = Batch.of(users, self.links)
        levels = np.tile(self.links.item_degrees, (len(users), 1))
        levels[batch.own.users(), batch.own.items] = self.own_levels(batch)
        return levels / self.unit

    def scorer(self, users: Int32s) -> "Popularity":
        return self

    def own_levels(self, batch: Batch) -> Int64s:
        return self.links.item_degrees[batch.own.items]

    def blocks(self, users: Int32s) -> list[slice]:
        costs = starts_of(self.links.user_degrees[users] + _USER_LINKS)
        return [slice(*bounds) for bounds in blocks_of(costs, _TASK_LINKS)]

    def fill(self, tally: Tally, batch: Batch) -> None:
        request, degrees = tally.request, self.links.item_degrees
        if len(batch.probe):
            tally.greater[:], tally.tied[:] = self._ranks(batch, request.repeats)
        if request.k:
            rows, places, items, levels = self._lists(batch, request)
            tally.top_items[rows, places] = items
            tally.top_scores[rows, places] = levels / self.unit
        if request.totals:
            tally.total_scores[:] = (len(batch) - batch.own.item_degrees) * degrees / self.unit

    def _ranks(self, batch: Batch, repeats: bool) -> tuple[Int64s, Int64s]:
        """Count in the whole catalogue, take own items out, and perhaps put them back."""
        own, probe, degrees = batch.own, batch.probe, self.links.item_degrees
        rows, wanted = probe.users(), degrees[probe.items]
        if repeats:
            levels, found = self.own_levels(batch), own.find(rows, probe.items)
            wanted[found >= 0] = levels[found[found >= 0]]
        counts = _counts(np.array([0, len(degrees)]), degrees, np.zeros_like(rows), wanted)
        counts -= _counts(own.starts, degrees[own.items], rows, wanted)
        if repeats:
            counts += _counts(own.starts, levels, rows, wanted)
        return counts[0], counts[1]

    def _lists(self, batch: Batch, request: Request) -> tuple[Int32s, Int64s, Int32s, Int64s]:
        """The row, place, item and level of every entry."""
        own, degrees, ties = batch.own, self.links.item_degrees, request.ties
        best = ties.order[np.argsort(-degrees[ties.order], kind="stable")]
        lengths = np.minimum(own.user_degrees + request.k, len(best))
        rows, items = expand(starts_of(lengths)), best[ranges(np.zeros_like(lengths), lengths)]
        new = own.find(rows, items) < 0
        rows, items = rows[new], items[new]
        levels = degrees[items]
        if request.repeats:
            rows, items = np.append(rows, own.users()), np.append(items, own.items)
            levels = np.append(levels, self.own_levels(batch))
            ranked = np.lexsort((ties.column[items], -levels, rows))
            rows, items, levels = rows[ranked], items[ranked], levels[ranked]
        places = np.arange(len(rows)) - starts_of(count(rows, len(batch)))[rows]
        kept = places < request.k
        return rows[kept], places[kept], items[kept], levels[kept]


class BuyAgain(Popularity):
    """How often the user has chosen the item, plus a fraction that rises with its popularity."""

    def fit(self, log: Log) -> None:
        super().fit(log)
        self.unit = log.n_users + 1
        self.times = count(self.links.find(log.user, log.item), len(self.links))

    def own_levels(self, batch: Batch) -> Int64s:
        return self.times[batch.own_places] * self.unit + super().own_levels(batch)


def _counts(starts: Int64s, levels: Int64s, rows: Int32s, wanted: Int64s) -> Int64s:
    """How many of its row's levels lie above each wanted one, and how many equal it."""
    span = np.int64(max(levels.max(initial=0), wanted.max()) + 1)
    keys = np.sort(expand(starts) * span + levels)
    below, upto = (np.searchsorted(keys, rows * span + wanted + step) for step in (0, 1))
    return np.array([starts[rows + 1] - upto, upto - below])
