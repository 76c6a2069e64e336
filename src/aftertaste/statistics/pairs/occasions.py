"""What a pair is counted over: users, visits, steps from one item to the next, or items."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from aftertaste.inference.bins import doubling_bins
from aftertaste.log.grouping import expand
from aftertaste.log.histories import Histories, Ties
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.errors import Unsupported

Relation = Literal["together", "visit", "next", "users"]

# An occasion this large, with hardly any other of its size, costs much and can show nothing.
_LARGE = 5000
FEWEST_PEERS = 5
_STAGES = 32  # of a history, one to each doubling of its length


@dataclass(frozen=True, eq=False)
class Incidence:
    """The nodes that each occasion offers to one end of a pair."""

    links: Links  # one row an occasion
    events: Int32s  # the event behind each link, which gives its time

    def only(self, kept: Bools) -> "Incidence":
        """Some of the links. Occasions and nodes keep their numbers."""
        starts = np.append(0, np.cumsum(kept))[self.links.starts]
        return Incidence(
            Links(starts, self.links.items[kept], self.links.n_items), self.events[kept]
        )


@dataclass(frozen=True, eq=False)
class Occasions:
    """Each occasion counts once for every pair of a node on its left and one on its right."""

    left: Incidence
    right: Incidence  # the same object as `left`, where a pair has no direction
    bins: Int32s  # occasions in one bin are alike in activity

    @property
    def directed(self) -> bool:
        return self.left is not self.right

    def among(self, nodes: Bools) -> "Occasions":
        left = self.left.only(nodes[self.left.links.items])
        right = self.right.only(nodes[self.right.links.items]) if self.directed else left
        return Occasions(left, right, self.bins)

    @property
    def sides(self) -> tuple[Incidence, ...]:
        return (self.left, self.right) if self.directed else (self.left,)

    @property
    def large(self) -> Bools:
        return self.left.links.user_degrees > _LARGE

    def without_outliers(self, sparse_bins: Bools) -> "Occasions":
        """Leave out the likes of bots: large occasions, in bins that hold hardly any others."""
        outlier = self.large & sparse_bins[self.bins]
        if not outlier.any():
            return self
        side = self.left.only(np.repeat(~outlier, self.left.links.user_degrees))
        return Occasions(side, side, self.bins)


def occasions_of(log: Log, relation: Relation, ties: Ties, seed: int) -> Occasions:
    if relation == "together":
        return _shared(log, log.user, log.item, log.n_users, log.n_items)
    if relation == "users":
        return _shared(log, log.item, log.user, log.n_items, log.n_users)
    histories = Histories.of(log, ties=ties, seed=seed)
    if relation == "next":
        return _steps(log, histories, ties)
    if histories.opens_visit is None:
        raise Unsupported(
            "--relation visit needs sessions. Give real times with --time, or a column of session "
            "ids with --session."
        )
    visit = np.cumsum(histories.opens_visit, dtype=np.int32) - 1
    visits = int(histories.opens_visit.sum())
    found = _shared(log, visit, log.item[histories.rows], visits, log.n_items, histories.rows)
    # The hits share users' early visits, and are used up later.
    opening = np.flatnonzero(histories.opens_visit)
    stage = doubling_bins(opening - histories.starts[expand(histories.starts)[opening]])
    return replace(found, bins=(found.bins * _STAGES + stage).astype(np.int32))


def _shared(
    log: Log,
    occasion: Int32s,
    node: Int32s,
    n_occasions: int,
    n_nodes: int,
    events: Int32s | None = None,
) -> Occasions:
    time = log.time if events is None or log.time is None else log.time[events]
    numbers = (pl.int_range(size, eager=True) for size in (n_occasions, n_nodes))
    network = Log(occasion, node, next(numbers), next(numbers), time=time)
    first = first_events(network)
    side = Incidence(network.links, first if events is None else events[first])
    return Occasions(side, side, activity_bins(network.links.user_degrees))


def activity_bins(degrees: Int64s) -> Int32s:
    """Three bins to each doubling."""
    return (3 * np.log2(np.maximum(degrees, 1))).astype(np.int32)


def _steps(log: Log, histories: Histories, ties: Ties) -> Occasions:
    """Each user's distinct steps. Bins go by place in the history: early picks are the hits."""
    user = expand(histories.starts)
    events, item = histories.rows, log.item[histories.rows]
    real = (user[1:] == user[:-1]) & (item[1:] != item[:-1])
    if log.time is not None and ties != "file":
        real &= np.diff(log.time[events]) != 0
    place = np.flatnonzero(real)
    pair = item[place].astype(np.int64) * log.n_items + item[place + 1]
    order = np.lexsort((pair, user[place]))
    again = (np.diff(pair[order]) == 0) & (np.diff(user[place][order]) == 0)
    place = np.delete(place, order[1:][again])
    starts: Int64s = np.arange(len(place) + 1)
    left, right = (
        Incidence(Links(starts, item[each], log.n_items), events[each])
        for each in (place, place + 1)
    )
    return Occasions(left, right, activity_bins(place - histories.starts[user[place]] + 1))
