"""Users' histories as flat arrays, and requests for recommendations at points in them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories, Ties
from aftertaste.log.links import Links
from aftertaste.log.log import NO_TIME, Log
from aftertaste.recommenders.clock import time_span
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, ranges, starts_of

LONGEST = 2000  # events of one history that the signals read, so a giant one costs no more


@dataclass(frozen=True, eq=False)
class Events:
    """User u's events, earliest first, lie at the positions `indptr[u]` to `indptr[u + 1]`."""

    indptr: Int64s
    user: Int32s
    item: Int32s
    row: Int32s  # in the log
    time: Int64s | None  # None without a clock
    visit: Int32s | None  # a number that rises with every session; None if none are shown
    rating: Float64s | None
    n_items: int
    ordered: bool  # if not, each user's events are shuffled

    @classmethod
    def of(cls, log: Log, ties: Ties = "file", seed: int = 0) -> "Events":
        """Events without a time come first. Those of a log without order are shuffled, from the
        order of their items, so that the file's order leaves no trace."""
        ordered = log.order != "none"
        if not ordered:
            times, ties = np.zeros(len(log), np.int64), "random"
            log = replace(log, time=times, order="counter", session_column=None)
        elif log.time is not None and (untimed := log.time == NO_TIME).any():
            earliest, _ = time_span(log.time)
            log = replace(log, time=np.where(untimed, earliest - 1, log.time))
        histories = Histories.of(log, ties=ties, seed=seed)
        rows, opens = histories.rows, histories.opens_visit
        return cls(
            histories.starts,
            expand(histories.starts),
            log.item[rows],
            rows,
            _some(log.time if log.order == "time" else None, rows),
            None if opens is None else np.cumsum(opens, dtype=np.int32),
            _some(log.rating, rows),
            log.n_items,
            ordered,
        )

    def __len__(self) -> int:
        return len(self.item)

    @property
    def n_users(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def links(self) -> Links:
        return Links.from_pairs(self.user, self.item, self.n_users, self.n_items)

    def take(self, kept: Bools) -> "Events":
        """Some of the events. Users and items keep their numbers."""
        names = "user", "item", "row", "time", "visit", "rating"
        columns: dict[str, Any] = {name: _some(getattr(self, name), kept) for name in names}
        return replace(self, indptr=starts_of(count(columns["user"], self.n_users)), **columns)

    def visit_starts(self, positions: Int64s) -> Int64s:
        """Where the visit of each of these events starts. Without visits, each is its own."""
        if self.visit is None:
            return positions
        return np.searchsorted(self.visit, self.visit[positions])


@dataclass(frozen=True, eq=False)
class Requests:
    """Each asks what `user` will choose, given that user's events before the position `stop`."""

    events: Events
    user: Int32s
    stop: Int64s
    opened: Int64s  # where the current visit starts; `stop` if the request starts a new one
    time: Int64s | None

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: slice | Int64s | Bools) -> "Requests":
        columns = self.user[rows], self.stop[rows], self.opened[rows], _some(self.time, rows)
        return Requests(self.events, *columns)

    @property
    def lengths(self) -> Int64s:
        return self.stop - self.events.indptr[self.user]

    def own(self) -> Links:
        """A row a request, with the items of its whole history."""
        items = self.events.item[ranges(self.stop - self.lengths, self.lengths)]
        rows = expand(starts_of(self.lengths))
        return Links.from_pairs(rows, items, len(self), self.events.n_items)


@dataclass(frozen=True, eq=False)
class Bag:
    """Some events of each request without their order: the distinct items, by rising number."""

    indptr: Int64s
    request: Int32s
    item: Int32s
    place: Int64s  # where in the bag each of those events went
    rating: Float64s  # the mean of the item's events; NaN if one has none


class Context:
    """All that signals may read of some requests: their latest events, laid end to end."""

    def __init__(self, requests: Requests) -> None:
        events, lengths = requests.events, np.minimum(requests.lengths, LONGEST)
        positions = ranges(requests.stop - lengths, lengths)
        self.n_items, self.now = events.n_items, requests.time
        self.indptr = starts_of(lengths)
        self.request = expand(self.indptr)
        self.item = events.item[positions]
        self.time, self.rating = _some(events.time, positions), _some(events.rating, positions)
        last = requests.stop[self.request] - 1
        self.steps_ago = last - positions  # 0 for the latest event
        self.visits_ago = self.steps_ago
        if events.visit is not None:
            self.visits_ago = (events.visit[last] - events.visit[positions]).astype(np.int64)
        self.in_visit = positions >= requests.opened[self.request]

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def everything(self) -> Bag:
        return self._bag(np.ones(len(self.item), bool))

    @cached_property
    def earlier(self) -> Bag:
        """The events before the current visit."""
        return self._bag(~self.in_visit) if self.in_visit.any() else self.everything

    @cached_property
    def current(self) -> Bag:
        """The events of the current visit."""
        return self._bag(self.in_visit)

    def _bag(self, kept: Bools) -> Bag:
        keys = self.request[kept].astype(np.int64) * self.n_items + self.item[kept]
        distinct, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
        request, item = (part.astype(np.int32) for part in np.divmod(distinct, self.n_items))
        rating = np.full(len(item), np.nan)
        if self.rating is not None:
            rating = np.bincount(place, self.rating[kept], len(item)) / counts
        return Bag(starts_of(count(request, len(self))), request, item, place, rating)


def _some(column: NDArray[Any] | None, rows: slice | NDArray[Any]) -> Any:
    return None if column is None else column[rows]
