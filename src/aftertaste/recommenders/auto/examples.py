"""Requests whose answers are known, for a ranker to learn from or to be tested on.

Each function takes `held`, which marks the events to predict. It draws at most `most` requests,
and drops the targets that a request's history holds, unless `repeats` is set.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.grouping import count, expand
from aftertaste.log.links import Links
from aftertaste.recommenders.ranking.batches import rows_of
from aftertaste.recommenders.signals.shared.events import Events, Requests
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, opens, ranges, starts_of
from aftertaste.runtime.streams import generator

_MOST_OF_A_USER = 64  # requests, so that a bot neither sets the weights nor the cost


@dataclass(frozen=True, eq=False)
class Examples:
    frozen: Bools  # which of the requests' events operators may be fitted on
    requests: Requests
    targets: Links  # a row a request

    def __len__(self) -> int:
        return len(self.requests)

    def __getitem__(self, rows: slice | Int64s) -> "Examples":
        return Examples(self.frozen, self.requests[rows], rows_of(self.targets, rows)[0])

    @property
    def users(self) -> Int32s:
        return self.requests.user

    def frozen_events(self) -> Events:
        return self.requests.events.take(self.frozen)

    @property
    def within_visits(self) -> bool:
        return bool((self.requests.opened < self.requests.stop).any())


def next_items(
    events: Events, held: Bools, most: int, seed: int, *, repeats: bool = False
) -> Examples:
    """One event, from those before it. As in leave-last-out, its time and visit are not told."""
    stop = _drawn(events, held & ~opens(events.user), most, seed)
    return _answered(as_of_last(events, events.user[stop], stop, True), held, stop + 1, repeats)


def within_visits(
    events: Events, held: Bools, most: int, seed: int, *, repeats: bool = False
) -> Examples:
    """One event of a visit that has begun, at its time."""
    return _at_their_times(
        events, _drawn(events, held & ~_opens_visit(events), most, seed), held, repeats
    )


def next_visits(
    events: Events, held: Bools, most: int, seed: int, *, repeats: bool = False, timed: bool = True
) -> Examples:
    """A returning user's whole visit, from before its start. Its time is told if `timed`."""
    stop = _drawn(events, held & _opens_visit(events) & ~opens(events.user), most, seed)
    time = None if events.time is None else events.time[stop if timed else stop - 1]
    requests = Requests(events, events.user[stop], stop, stop, time)
    return _answered(requests, held, _visit_ends(events, stop), repeats)


def as_they_come(
    events: Events, held: Bools, most: int, seed: int, *, repeats: bool = False
) -> Examples:
    """What a live service meets: the visit that an event opens, or else that event alone."""
    return _at_their_times(events, _drawn(events, held, most, seed), held, repeats)


def _at_their_times(events: Events, stop: Int64s, held: Bools, repeats: bool) -> Examples:
    opened = events.visit_starts(stop)
    time = None if events.time is None else events.time[stop]
    requests = Requests(events, events.user[stop], stop, opened, time)
    ends = np.where(opened == stop, _visit_ends(events, stop), stop + 1)
    return _answered(requests, held, ends, repeats)


def next_periods(
    events: Events, held: Bools, most: int, seed: int, *, repeats: bool = False
) -> Examples:
    """All of a user's events after a moment, which `held` must mark, from that moment."""
    assert events.time is not None
    stop = _drawn(events, held & (opens(events.user) | opens(held)), most, seed)
    time = np.full(len(stop), events.time[held].min(initial=events.time.max()))
    requests = Requests(events, events.user[stop], stop, stop, time)
    return _answered(requests, held, events.indptr[requests.user + 1], repeats)


def held_out(
    events: Events, held: Bools, most: int, seed: int, *, repeats: bool = False
) -> Examples:
    """A user's held events, from all the others."""
    kept, hidden = events.take(~held), events.take(held)
    users = hidden.user[_drawn(hidden, opens(hidden.user), most, seed)]
    stop = kept.indptr[users + 1]
    requests = Requests(kept, users, stop, stop, None)
    return _new(requests, np.ones(len(kept), bool), rows_of(hidden.links, users)[0], repeats)


def as_of_last(events: Events, users: Int32s, stop: Int64s, in_visit: bool) -> Requests:
    """Requests at the time of each history's last event and, if `in_visit`, within its visit."""
    opened, time, known = stop.copy(), None, stop > events.indptr[users]
    if in_visit and events.visit is not None:
        opened[known] = events.visit_starts(stop[known] - 1)
    if events.time is not None:
        time = np.zeros(len(users), np.int64)
        time[known] = events.time[stop[known] - 1]
    return Requests(events, users, stop, opened, time)


def _opens_visit(events: Events) -> Bools:
    return np.ones(len(events), bool) if events.visit is None else opens(events.visit)


def _visit_ends(events: Events, positions: Int64s) -> Int64s:
    if events.visit is None:
        return positions + 1
    return np.searchsorted(events.visit, events.visit[positions], "right")


def _drawn(events: Events, eligible: Bools, most: int, seed: int) -> Int64s:
    """Rising positions, drawn at random."""
    random, positions = generator(seed, "requests"), np.flatnonzero(eligible)
    users = events.user[positions]
    chances = _MOST_OF_A_USER / count(users, events.n_users)[users]
    positions = positions[random.random(len(positions)) < chances]
    return np.sort(random.permutation(positions)[:most])


def _answered(requests: Requests, held: Bools, ends: Int64s, repeats: bool) -> Examples:
    """The targets are the events from each request's `stop` to its end."""
    events, lengths = requests.events, ends - requests.stop
    rows, items = expand(starts_of(lengths)), events.item[ranges(requests.stop, lengths)]
    targets = Links.from_pairs(rows, items, len(requests), events.n_items)
    return _new(requests, ~held, targets, repeats)


def _new(requests: Requests, frozen: Bools, targets: Links, repeats: bool) -> Examples:
    if not repeats:
        new = requests.own().find(targets.users(), targets.items) < 0
        targets = Links(starts_of(new)[targets.starts], targets.items[new], targets.n_items)
    return Examples(frozen, requests, targets)[np.flatnonzero(targets.user_degrees)]
