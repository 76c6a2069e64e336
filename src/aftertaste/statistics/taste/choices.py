"""What the test of taste reads: each user's first-time choices, in order and cut into visits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from aftertaste.log import names
from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories
from aftertaste.log.log import DAY, HOUR, Log
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, distinct, ranges, starts_of
from aftertaste.runtime.streams import generator

LONGEST = 1000  # choices of one user that are read, so that a robot costs and weighs little
_RETURNING = 0.25  # where fewer users have a second visit, a short pause is likely inside one
_LONG_PAUSE = 12 * HOUR
_VISIT_SIZE = 5  # histories without visits that are mostly shorter may well be one visit each


@dataclass(frozen=True, eq=False)
class Choices:
    """User u's choices, earliest first, are positions `indptr[u]` to `indptr[u + 1]`.

    A repeat is no choice. Users come in random order, and each has at least two choices.
    """

    indptr: Int64s
    item: Int32s
    event: Int32s  # the row of the log
    since_return: Int64s  # events since the user went back to an item, other than the last
    opens_visit: Bools  # true throughout, if the log does not show visits
    clock: Int64s | None  # what orders the choices of different users, if anything does
    timed: bool  # whether the clock holds real times
    stratum: Int32s  # users are compared only with others in the same one
    activity: Int64s  # each user's number of choices, before the cut at `LONGEST`
    repeats: float  # the share of the log's events that are no choices

    @classmethod
    def of(cls, log: Log, seed: int) -> "Choices":
        """A log without order gets a random one, which keeps each session whole."""
        events, opens = _in_order(log, seed)
        pair = log.user[events].astype(np.int64) * log.n_items + log.item[events]
        first = pl.Series(pair).is_first_distinct().to_numpy()
        since_return = _since(~first & (np.diff(pair, prepend=-1) != 0), log.user[events])[first]
        events, visit = events[first], np.cumsum(opens)[first]
        lengths = count(log.user[events], log.n_users)
        users = generator(seed, "taste", "users").permutation(np.flatnonzero(lengths > 1))
        kept = np.minimum(lengths[users], LONGEST)
        positions = ranges(starts_of(lengths)[users], kept)
        events, clock = events[positions], _clock(log)
        return cls(
            indptr=starts_of(kept),
            item=np.unique(log.item[events], return_inverse=True)[1].astype(np.int32),
            event=events,
            since_return=since_return[positions],
            opens_visit=np.diff(visit[positions], prepend=-1) != 0,
            clock=None if clock is None else clock[events],
            timed=log.order == "time",
            stratum=np.zeros(len(events), np.int32),
            activity=lengths[users],
            repeats=np.count_nonzero(~first) / max(len(first), 1),
        )

    def __len__(self) -> int:
        return len(self.item)

    @property
    def n_users(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def n_items(self) -> int:
        return int(self.item.max(initial=-1)) + 1

    @cached_property
    def lengths(self) -> Int64s:
        return np.diff(self.indptr)

    @cached_property
    def user(self) -> Int32s:
        return expand(self.indptr)

    @cached_property
    def step(self) -> Int64s:
        """Each choice's place in its history."""
        return np.arange(len(self)) - self.indptr[self.user]

    @cached_property
    def visit_start(self) -> Int64s:
        """The position at which each choice's visit opens."""
        return np.maximum.accumulate(np.arange(len(self)) * self.opens_visit)

    @cached_property
    def returns(self) -> Bools:
        """Whether each user has a second visit."""
        return self.visit_start[self.indptr[1:] - 1] > self.indptr[:-1]

    @cached_property
    def cut(self) -> Int64s:
        """Each user's step that opens a visit and is nearest the middle, or else the middle."""
        opening = np.flatnonzero(self.opens_visit & (self.step > 0))
        owner, step = self.user[opening], self.step[opening]
        best = np.full(self.n_users, np.iinfo(np.int64).max)
        np.minimum.at(best, owner, np.abs(2 * step - self.lengths[owner]) * LONGEST + step)
        return np.where(self.returns, best % LONGEST, self.lengths // 2)

    @cached_property
    def is_later(self) -> Bools:
        """Whether each choice lies after its user's cut."""
        return self.step >= self.cut[self.user]

    @cached_property
    def quarter_hour(self) -> Int32s | None:
        """Each choice's quarter of an hour in the week."""
        if self.clock is None or not self.timed:
            return None
        return (self.clock % (7 * DAY) // (HOUR // 4)).astype(np.int32)

    @cached_property
    def home(self) -> Int32s:
        """Each user's commonest stratum."""
        return (
            commonest(self.user, self.stratum)
            if self.stratum.any()
            else self.stratum[self.indptr[:-1]]
        )

    def divided(self, label: Int32s) -> "Choices":
        """With strata whose choices also agree in this label."""
        crossed = self.stratum.astype(np.int64) * (int(label.max(initial=0)) + 1) + label
        return replace(self, stratum=np.unique(crossed, return_inverse=True)[1].astype(np.int32))

    def where(self, kept: Bools) -> "Choices":
        """Some of the choices, without the users who are left with fewer than two."""
        lengths = count(self.user[kept], self.n_users)
        kept = kept & (lengths > 1)[self.user]
        return replace(
            self,
            indptr=starts_of(lengths[lengths > 1]),
            item=self.item[kept],
            event=self.event[kept],
            since_return=self.since_return[kept],
            opens_visit=np.diff(self.visit_start[kept], prepend=-1) != 0,
            clock=None if self.clock is None else self.clock[kept],
            stratum=self.stratum[kept],
            activity=self.activity[lengths > 1],
        )


def even_runs(labels: Int64s, size: int) -> Int64s:
    """Numbers that cut each run of equal labels into even pieces of at least `size`, or one."""
    _, starts, run, lengths = np.unique(labels, True, True, True)
    pieces = np.maximum(lengths // size, 1)
    place = np.arange(len(labels)) - starts[run]
    return starts_of(pieces)[run] + place * pieces[run] // lengths[run]


def commonest(owner: Int32s, label: Int32s) -> Int32s:
    """Each owner's commonest label, the lowest of equals. Owners are numbered without gaps."""
    width = int(label.max()) + 1
    pairs, counts = np.unique(owner.astype(np.int64) * width + label, return_counts=True)
    ranked = pairs[np.lexsort((-counts, pairs // width))]
    return (ranked[np.diff(ranked // width, prepend=-1) != 0] % width).astype(np.int32)


def shows_visits(log: Log) -> bool:
    return log.order == "time" or log.session_column is not None


def look_like_visits(lengths: Int64s) -> bool:
    """Whether histories of these numbers of distinct items may well be one visit each."""
    of_each_choice = np.repeat(lengths, lengths)
    return bool(np.median(lengths) < _VISIT_SIZE and np.median(of_each_choice) < 2 * _VISIT_SIZE)


def users_are_sessions(log: Log) -> bool:
    """Whether the user's column is named as a session's or a basket's is."""
    return names.rank(log.origin.roles.get("user", ""), "session") is not None


def _in_order(log: Log, seed: int) -> tuple[Int32s, Bools]:
    """The events by user and then by time, and whether each opens a visit."""
    if log.order == "none":
        return _in_random_order(log, seed)
    histories = Histories.of(log, seed=seed)
    events, opens = histories.rows, histories.opens_visit
    new_user = np.diff(log.user[events], prepend=-1) != 0
    if log.time is None:
        return events, np.ones(len(events), bool) if opens is None else opens
    pause = np.diff(log.time[events], prepend=0)
    if opens is None:  # a counter, whose equal values make a basket
        return events, new_user | (pause != 0)
    if log.session_column is None:
        returning = len(distinct(log.user[events[opens & ~new_user]]))
        if returning < _RETURNING * np.count_nonzero(np.diff(histories.starts) > 1):
            opens = new_user | (pause > _LONG_PAUSE)
    return events, opens


def _in_random_order(log: Log, seed: int) -> tuple[Int32s, Bools]:
    random = generator(seed, "taste", "order")
    # Places are dealt to links, and not to rows, so that the order of the rows changes nothing.
    place = visit = random.permutation(len(log.links))[log.links.find(log.user, log.item)]
    if log.session_column is not None:
        session, labels = log.categories(log.session_column)
        visit = random.permutation(len(labels))[session]
    events = np.lexsort((place, visit, log.user)).astype(np.int32)
    opens = np.diff(visit[events], prepend=-1) != 0
    return events, opens | (np.diff(log.user[events], prepend=-1) != 0)


def _since(marked: Bools, user: Int32s) -> Int64s:
    """The steps since the same user's last marked event; `LONGEST` without one."""
    place = np.arange(len(user))
    last = np.maximum.accumulate(place * marked)
    return np.where(marked[last] & (user[last] == user), place - last, LONGEST)


def _clock(log: Log) -> Int64s | None:
    """Rows stand in for times where they are in order, and users take turns in them."""
    if log.order != "file":
        return log.time
    turns = np.count_nonzero(np.diff(log.user))
    return np.arange(len(log), dtype=np.int64) if turns > 2 * log.n_users else None


def rating_surprises(choices: Choices, rating: Float64s) -> tuple[Float64s, Float64s]:
    """How far each rating lies from what the item's quality and the user's leniency suggest.

    Also returns that quality: the mean of the other users' ratings, about their own means. The
    two halves of a history are centred apart, or one would have to make up for the other.
    """
    half = 2 * choices.user + choices.is_later
    relative = _centred(rating, choices.user)
    totals, raters = np.bincount(choices.item, relative), np.bincount(choices.item)
    quality = (totals[choices.item] - relative) / (raters[choices.item] + 1)
    rating, expected = _centred(rating, half), _centred(quality, half)
    slope = (rating * expected).sum() / max(np.square(expected).sum(), 1e-12)
    surprise = rating - slope * expected
    limit = 3 * surprise.std()
    return np.clip(surprise, -limit, limit), quality


def _centred(values: Float64s, group: Int32s) -> Float64s:
    return values - np.bincount(group, values)[group] / np.bincount(group)[group]
