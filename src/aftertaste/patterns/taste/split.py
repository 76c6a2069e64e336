"""Each user's first-time choices, split into an earlier and a later part.

    earlier part | gap | later part

The gap lies near the middle of the history and holds the end of a visit, so that no visit has
choices in both parts. A repeat is no choice: returning to an item is not taste.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories
from aftertaste.log.log import HOUR, Log
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, opens, ranges, starts_of
from aftertaste.runtime.streams import generator

LONGEST = 1000  # choices of one user that are read, so that a robot costs and weighs little

# Where under this share of users have a second visit, a pause is likely a break inside one, and a
# visit ends only overnight. Conventions, against anonymous sessions that some users interrupt.
FEW_RETURN, _LONG_GAP = 0.25, 12 * HOUR


@dataclass(frozen=True, eq=False)
class SplitHistories:
    """The histories of first-time choices, with what the test adds to them.

    Their log holds nothing else, row by position. Its users have two choices or more, and are
    numbered afresh in random order, so that any range of them is a random sample.
    """

    histories: Histories  # `visit` is always given
    original_user: Int64s  # one a user: their number in the log that was given
    activity: Int64s  # one a user: their number of choices, before the cut at `LONGEST`
    since_repeat: Int64s  # one a choice: events since the user went back to an earlier item
    stratum: Int32s  # one a choice; users are compared only with others in the same one
    repeat_share: float  # of the given log's events

    @classmethod
    def of(cls, log: Log, seed: int) -> "SplitHistories":
        every = _with_visits(log, seed)
        pair = every.user.astype(np.int64) * log.n_items + every.item
        is_first = pl.Series(pair).is_first_distinct().to_numpy()
        # Playing the last item again is not going back.
        since_repeat = _steps_since(~is_first & opens(pair), every.user)[is_first]
        first = every.take(is_first)
        users = generator(seed, "taste", "users").permutation(np.flatnonzero(first.lengths > 1))
        lengths = np.minimum(first.lengths[users], LONGEST)
        positions = ranges(first.starts[users], lengths)
        return cls(
            _renumbered(first, users, lengths, positions),
            users,
            first.lengths[users],
            since_repeat[positions],
            np.zeros(len(positions), np.int32),
            np.count_nonzero(~is_first) / max(len(every), 1),
        )

    def take(self, kept: Bools) -> "SplitHistories":
        """Some of the choices, without the users who are left with fewer than two."""
        histories = self.histories
        lengths = count(histories.user[kept], histories.n_users)
        users = np.flatnonzero(lengths > 1)
        positions = np.flatnonzero(kept & (lengths > 1)[histories.user])
        return SplitHistories(
            _renumbered(histories, users, lengths[users], positions),
            self.original_user[users],
            self.activity[users],
            self.since_repeat[positions],
            self.stratum[positions],
            self.repeat_share,
        )

    def stratified(self, label: Int32s) -> "SplitHistories":
        """With strata whose choices also agree in this label."""
        crossed = self.stratum.astype(np.int64) * (int(label.max(initial=0)) + 1) + label
        return replace(self, stratum=np.unique(crossed, return_inverse=True)[1].astype(np.int32))

    @cached_property
    def user_stratum(self) -> Int32s:
        """Each user's commonest stratum."""
        if not self.stratum.any():
            return np.zeros(self.histories.n_users, np.int32)
        return commonest(self.histories.user, self.stratum)

    @cached_property
    def step(self) -> Int64s:
        """Each choice's place in its history."""
        return np.arange(len(self.histories)) - self.histories.starts[self.histories.user]

    @cached_property
    def visit_start(self) -> Int64s:
        """The position at which each choice's visit opens."""
        return self.histories.visit_starts(np.arange(len(self.histories)))

    @cached_property
    def has_second_visit(self) -> Bools:
        """One a user."""
        return self.visit_start[self.histories.starts[1:] - 1] > self.histories.starts[:-1]

    @cached_property
    def cut(self) -> Int64s:
        """Each user's step that opens a visit and is nearest the middle, or else the middle."""
        lengths, positions = self.histories.lengths, np.arange(len(self.histories))
        opens_later_visit = (self.visit_start == positions) & (self.step > 0)
        owner, step = self.histories.user[opens_later_visit], self.step[opens_later_visit]
        # One number holds the distance from the middle and then the step, and the least wins.
        best = np.full(len(lengths), np.iinfo(np.int64).max)
        np.minimum.at(best, owner, np.abs(2 * step - lengths[owner]) * LONGEST + step)
        return np.where(self.has_second_visit, best % LONGEST, lengths // 2)

    @cached_property
    def is_later(self) -> Bools:
        """Whether each choice lies after its user's cut."""
        return self.step >= self.cut[self.histories.user]

    def allows_gap(self, gap: int) -> Bools:
        """Whether each user has choices from different visits on both sides of such a gap."""
        return self.has_second_visit & (self.histories.lengths >= gap + 2)


@dataclass(frozen=True, eq=False)
class Parts:
    """The two parts of some users' histories, as ranges of positions. One entry a user."""

    user: Int64s
    earlier_start: Int64s
    earlier_stop: Int64s
    later_start: Int64s
    later_stop: Int64s

    @classmethod
    def apart(cls, split: SplitHistories, gap: int) -> "Parts":
        """All but `gap` choices, which lie as near the middle as they can with the cut."""
        user = np.flatnonzero(split.allows_gap(gap))
        start, length = split.histories.starts[user], split.histories.lengths[user]
        stop = start + np.clip((length - gap) // 2, split.cut[user] - gap, split.cut[user])
        return cls(user, start, stop, stop + gap, start + length)

    @classmethod
    def adjacent(cls, histories: Histories, most: int) -> "Parts":
        """Up to `most` choices on each side of the middle, whatever the visits."""
        start, stop = histories.starts[:-1], histories.starts[1:]
        middle = start + histories.lengths // 2
        first, last = np.maximum(middle - most, start), np.minimum(middle + most, stop)
        return cls(np.arange(histories.n_users), first, middle, middle, last)


def equal_groups(labels: Int64s, size: int) -> Int64s:
    """Numbers that cut each run of sorted labels into equal groups of at least `size`, or one."""
    _, starts, run, lengths = np.unique(labels, True, True, True)
    groups = np.maximum(lengths // size, 1)
    place = np.arange(len(labels)) - starts[run]
    return starts_of(groups)[run] + place * groups[run] // lengths[run]


def commonest(owner: Int32s, label: Int32s) -> Int32s:
    """Each owner's commonest label, the lowest of equals. Owners are numbered without gaps."""
    width = int(label.max()) + 1
    pairs, counts = np.unique(owner.astype(np.int64) * width + label, return_counts=True)
    ranked = pairs[np.lexsort((-counts, pairs // width))]
    return (ranked[opens(ranked // width)] % width).astype(np.int32)


def _with_visits(log: Log, seed: int) -> Histories:
    """Every event in order, with visits even where the log shows none."""
    # Rows in which users take turns are in order of time, and so can show a trend in the news.
    if log.order == "file" and np.count_nonzero(np.diff(log.user)) > 2 * log.n_users:
        log = replace(log, time=np.arange(len(log), dtype=np.int64), order="counter")
    if log.order == "none":  # as if all at once, which shuffles them and keeps sessions whole
        at_once = replace(log, time=np.zeros(len(log), np.int64), order="counter")
        histories = replace(Histories.of(at_once, seed=seed), log=log)
    else:
        histories = Histories.of(log, seed=seed)
    if histories.visit is None:  # each event is a visit, or each basket that a counter numbers
        moment = np.arange(len(histories)) if histories.moment is None else histories.moment
        visit = np.cumsum(opens(histories.user) | opens(moment), dtype=np.int32)
        return replace(histories, visit=visit)
    visits = count(histories.user[opens(histories.visit)], log.n_users)
    few_return = np.sum(visits > 1) < FEW_RETURN * np.sum(histories.lengths > 1)
    if few_return and log.session_column is None:
        return Histories.of(log, seed=seed, gap=_LONG_GAP)
    return histories


def _renumbered(
    histories: Histories, users: Int64s, lengths: Int64s, positions: Int64s
) -> Histories:
    """These positions, `lengths` of them for each of `users`, as a log of their own."""
    assert histories.visit is not None
    log, starts = histories.log.take(histories.rows[positions]), starts_of(lengths)
    log = replace(log, user=expand(starts), user_ids=log.user_ids.gather(users)).compact()
    visit = np.cumsum(opens(histories.visit[positions]), dtype=np.int32)
    return Histories(log, starts, np.arange(len(log), dtype=np.int32), visit)


def _steps_since(marked: Bools, user: Int32s) -> Int64s:
    """The steps since the same user's last marked event; `LONGEST` without one."""
    place = np.arange(len(user))
    last = np.maximum.accumulate(place * marked)
    return np.where(marked[last] & (user[last] == user), place - last, LONGEST)
