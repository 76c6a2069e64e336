"""What a pair is counted over.

An *occasion* holds some *nodes*, and counts once for each pair of them:

    relation   occasion                     nodes                 binned by
    together   a user                       their items           its size
    visit      a visit                      its items             its size and place in the history
    next       a step from item to item     those two, in order   its place in the history
    users      an item                      its users             its size

Chance is worked out within each bin, so that a busy user does not make pairs by being busy.
"""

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

# An occasion with over `_LARGE` nodes and fewer than `FEWEST_PEERS` in its bin is an outlier. It
# costs the square of its size, and can show nothing since there is none to compare it with.
_LARGE = 5000
FEWEST_PEERS = 5
_STAGES = 32  # of a history, one to each doubling of its length


@dataclass(frozen=True, eq=False)
class Incidence:
    """An occasions × nodes matrix: the nodes that each occasion offers to one end of a pair."""

    links: Links  # whose "users" are the occasions, and whose "items" are the nodes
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
        """With only these nodes. The bins stay as they were."""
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
    """`ties` and `seed` order the events that share a time."""
    if relation == "together":
        return _undirected(log, log.user, log.item, log.n_users, log.n_items)
    if relation == "users":
        return _undirected(log, log.item, log.user, log.n_items, log.n_users)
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
    found = _undirected(log, visit, log.item[histories.rows], visits, log.n_items, histories.rows)
    # Popular items meet in users' early visits, and later on have already been chosen.
    opening = np.flatnonzero(histories.opens_visit)
    stage = doubling_bins(opening - histories.starts[expand(histories.starts)[opening]])
    return replace(found, bins=(found.bins * _STAGES + stage).astype(np.int32))


def _undirected(
    log: Log,
    occasion: Int32s,
    node: Int32s,
    n_occasions: int,
    n_nodes: int,
    events: Int32s | None = None,
) -> Occasions:
    """Undirected occasions, from each event's occasion and node.

    `events` gives those events' rows in the log, if they are not all of them in order.
    """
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
    """Each user's distinct steps, binned by place in the history, as popular items come early."""
    user = expand(histories.starts)
    events, item = histories.rows, log.item[histories.rows]
    is_step = (user[1:] == user[:-1]) & (item[1:] != item[:-1])
    if log.time is not None and ties != "file":
        is_step &= np.diff(log.time[events]) != 0
    place = np.flatnonzero(is_step)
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
