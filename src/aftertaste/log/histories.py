"""Each user's events in order, cut into visits.

A *visit* is a run of one user's events with the same value in the session column or, where that
says nothing, with no pause longer than a gap. With whole days for times, a visit is a day.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from aftertaste.log.clock import time_span
from aftertaste.log.grouping import count, expand, group
from aftertaste.log.links import Links
from aftertaste.log.log import NO_TIME, SECOND, Log
from aftertaste.runtime.arrays import (
    Bools,
    Float64s,
    Int32s,
    Int64s,
    Out,
    UInt64s,
    blocks_of,
    lengths_of,
    opens,
    starts_of,
)
from aftertaste.runtime.errors import Unsupported, check_choice
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import branch, hash_ids, shuffle_range, stream_key
from aftertaste.runtime.tasks import for_each

VISIT_GAP = 30 * 60 * SECOND  # the convention of web analytics
_BLOCK_EVENTS = 250_000
_NO_SESSIONS = np.empty(0, np.uint64)

# Ordering ties by item id invents sequences. It is here so that the damage can be shown.
Ties = Literal["random", "file", "id"]


@dataclass(frozen=True, eq=False)
class Histories:
    """A log's events, user after user and earliest first.

    User u's events lie at the *positions* `starts[u]` to `starts[u + 1]`. Every other array has one
    entry a position, and is gathered from `log` on first use. Users and items have the log's
    numbers, so `log.item_attributes[item]` describes the items.
    """

    log: Log
    starts: Int64s
    rows: Int32s  # in the log
    visit: Int32s | None  # a number that rises with every visit; None if the log shows none

    @classmethod
    def of(
        cls, log: Log, *, ties: Ties = "random", seed: int = 0, gap: int = VISIT_GAP
    ) -> "Histories":
        """The order that the log records. Events without a time have no place in it.

        Args:
            ties: The order of events that share a time. "random" depends on the seed and the
                user's id alone, and keeps each session's events together.
            gap: The longest pause within a visit, in nanoseconds.
        """
        check_choice("--ties", ties, get_args(Ties))
        if log.order == "none":
            raise Unsupported(log.origin.no_order or "The log does not record the order of events.")
        starts, rows = _rows_by_user(log)
        user_hashes, sessions = hash_ids(log.user_ids), session_hashes(log)
        key = stream_key(seed, "ties")

        def sort(block: tuple[int, int]) -> None:
            assert log.time is not None
            first, last = block
            _sort_histories(
                starts[first : last + 1], user_hashes[first:last], log.time, log.item,
                _NO_SESSIONS if sessions is None else sessions, ties != "file", ties == "random",
                key, rows,
            )  # fmt: skip

        if log.time is not None:
            for_each(sort, blocks_of(starts, _BLOCK_EVENTS))
        histories = cls(log, starts, rows, _visits(log, starts, rows, sessions, gap))
        vars(histories)["user_hashes"] = user_hashes  # or they would be worked out again
        return histories

    @classmethod
    def of_every_event(cls, log: Log, *, ties: Ties = "random", seed: int = 0) -> "Histories":
        """As a recommender takes them. Events without a time come just before all others, and a
        log without order is shuffled, so that the order of its rows leaves no trace."""
        if log.order == "none":
            at_once = np.zeros(len(log), np.int64)
            tied = replace(log, time=at_once, order="counter", session_column=None)
            return replace(cls.of(tied, seed=seed), log=log, visit=None)
        return cls.of(_with_every_time(log), ties=ties, seed=seed)

    @classmethod
    def as_they_lie(cls, log: Log) -> "Histories":
        """Of a log whose rows are user after user and earliest first, as a trained model's are."""
        timed, rows = _with_every_time(log), np.arange(len(log), dtype=np.int32)
        starts = starts_of(count(log.user, log.n_users))
        histories = cls(timed, starts, rows, _visits(timed, starts, rows, session_hashes(log)))
        vars(histories).update(user=log.user, item=log.item, links=log.links)
        return histories

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_users(self) -> int:
        return len(self.starts) - 1

    @property
    def n_items(self) -> int:
        return self.log.n_items

    @property
    def ordered(self) -> bool:
        """False if the log has no order, and each user's events are shuffled."""
        return self.log.order != "none"

    @cached_property
    def lengths(self) -> Int64s:
        """One a user."""
        return lengths_of(self.starts)

    @cached_property
    def user_hashes(self) -> UInt64s:
        """Each user's name in random streams."""
        return hash_ids(self.log.user_ids)

    @cached_property
    def user(self) -> Int32s:
        return expand(self.starts)

    @cached_property
    def item(self) -> Int32s:
        return self.log.item[self.rows]

    @cached_property
    def rating(self) -> Float64s | None:
        return None if self.log.rating is None else self.log.rating[self.rows]

    @cached_property
    def kind(self) -> UInt64s | None:
        return None if self.log.kind_hashes is None else self.log.kind_hashes[self.rows]

    @cached_property
    def moment(self) -> Int64s | None:
        """What orders the events: a time or a counter. None where only the file's rows do."""
        return None if self.log.time is None or not self.ordered else self.log.time[self.rows]

    @property
    def time(self) -> Int64s | None:
        """The moments, if they are real times."""
        return self.moment if self.log.order == "time" else None

    @cached_property
    def opens_visit(self) -> Bools | None:
        return None if self.visit is None else opens(self.visit)

    @cached_property
    def links(self) -> Links:
        return Links.from_pairs(self.user, self.item, self.n_users, self.n_items)

    def take(self, kept: Bools) -> "Histories":
        """Some of the events. Users, items and visits keep their numbers."""
        visit = None if self.visit is None else self.visit[kept]
        return Histories(self.log, starts_of(kept)[self.starts], self.rows[kept], visit)

    def visit_starts(self, positions: Int64s) -> Int64s:
        """Where the visit of each of these events starts. Without visits, each is its own."""
        if self.visit is None:
            return positions
        return np.searchsorted(self.visit, self.visit[positions])

    def visit_ends(self, positions: Int64s) -> Int64s:
        """The position after the last event of each one's visit."""
        if self.visit is None:
            return positions + 1
        return np.searchsorted(self.visit, self.visit[positions], "right")


def history_lengths(log: Log) -> Int64s:
    """Events without a time have no place in a history."""
    lengths = count(log.user, log.n_users)
    if log.time is not None and log.time.min(initial=0) == NO_TIME:
        lengths -= count(log.user[log.time == NO_TIME], log.n_users)
    return lengths


def _rows_by_user(log: Log) -> tuple[Int64s, Int32s]:
    if log.time is None or log.time.min(initial=0) != NO_TIME:
        return group(log.user, log.n_users)
    timed = np.flatnonzero(log.time != NO_TIME).astype(np.int32)
    return group(log.user[timed], log.n_users, timed)


def session_hashes(log: Log) -> UInt64s | None:
    """One an event, and zero where its session is not given. None if the log has no sessions."""
    if log.session_column is None:
        return log.session_hashes
    return column_hashes(log, log.session_column)


def column_hashes(log: Log, column: str) -> UInt64s:
    """A hash of each event's text in a column, and zero where that is empty."""
    codes, names = log.categories(column)
    return (hash_ids(names) * (names != "").to_numpy())[codes]


def _with_every_time(log: Log) -> Log:
    """Events without a time get one just before all others."""
    if log.time is None or log.time.min(initial=0) != NO_TIME:
        return log
    earliest, _ = time_span(log.time)
    return replace(log, time=np.where(log.time == NO_TIME, earliest - 1, log.time))


def _visits(
    log: Log, starts: Int64s, rows: Int32s, sessions: UInt64s | None, gap: int = VISIT_GAP
) -> Int32s | None:
    """The field `visit`, for rows that are in order."""
    clock = log.time if log.order == "time" else None
    if log.order == "none" or (clock is None and sessions is None):
        return None
    opens_visit = np.zeros(len(rows), bool)
    _mark_visits(
        starts, rows, starts[:0] if clock is None else clock,
        _NO_SESSIONS if sessions is None else sessions, -1 if clock is None else gap, opens_visit,
    )  # fmt: skip
    return opens_visit.cumsum(dtype=np.int32)


@kernel
def _sort_histories(
    starts: Int64s,
    user_hashes: UInt64s,
    times: Int64s,
    items: Int32s,
    sessions: UInt64s,
    by_item: bool,
    shuffled: bool,
    key: np.uint64,
    events: Out[Int32s],
) -> None:
    """Sort each user's `events[starts[u]:starts[u + 1]]`, which are rows of the log, by time.

    Args:
        user_hashes: Beside `starts`. With `key`, they seed each user's shuffle.
        times, items, sessions: One a row of the log. `sessions` is empty without that column.
        by_item: Order tied events by session and item, and not as the file does.
        shuffled: Then shuffle them within each session, so the file's order leaves no trace.
    """
    longest = 0
    for user in range(len(starts) - 1):
        longest = max(longest, starts[user + 1] - starts[user])
    moments, tie_breaks = np.empty(longest, np.int64), np.empty(longest, np.int64)
    ranked, spare = np.empty(longest, np.int32), np.empty(longest, np.int32)
    for user in range(len(starts) - 1):
        start, length = starts[user], starts[user + 1] - starts[user]
        state = branch(key, user_hashes[user])
        for step in range(length):
            event = events[start + step]
            ranked[step] = step
            moments[step] = times[event]
            tie_breaks[step] = items[event] if by_item else 0
            if by_item and len(sessions):  # baskets that share a time stay whole
                tie_breaks[step] |= np.int64(branch(state, sessions[event]) >> np.uint64(33)) << 32
        _merge_sort(moments, tie_breaks, ranked, spare, length)
        run = 0
        for step in range(1, length + 1 if shuffled else 0):
            if (
                step == length
                or moments[ranked[step]] != moments[ranked[run]]
                or tie_breaks[ranked[step]] >> 32 != tie_breaks[ranked[run]] >> 32
            ):
                state = shuffle_range(state, ranked, run, step)
                run = step
        for step in range(length):
            spare[step] = events[start + ranked[step]]
        for step in range(length):
            events[start + step] = spare[step]


@helper
def _precedes(major: Int64s, minor: Int64s, a: int, b: int) -> bool:
    return (major[a] < major[b]) | ((major[a] == major[b]) & (minor[a] < minor[b]))


@helper
def _merge_sort(major: Int64s, minor: Int64s, ranked: Int32s, spare: Int32s, length: int) -> None:
    """A stable sort on two keys. Numba's own takes one key, and seconds to compile."""
    width = 1
    while width < length:
        for low in range(0, length - width, 2 * width):
            middle, high = low + width, min(low + 2 * width, length)
            if not _precedes(major, minor, ranked[middle], ranked[middle - 1]):
                continue
            for position in range(low, middle):
                spare[position] = ranked[position]
            left, right, position = low, middle, low
            while left < middle and right < high:
                from_right = _precedes(major, minor, ranked[right], spare[left])
                ranked[position] = ranked[right] if from_right else spare[left]
                right += from_right
                left += not from_right
                position += 1
            for offset in range(middle - left):
                ranked[position + offset] = spare[left + offset]
        width *= 2


@kernel
def _mark_visits(
    starts: Int64s, events: Int32s, times: Int64s, sessions: UInt64s, gap: int, first: Out[Bools]
) -> None:
    """A visit ends where the session changes or, if none is given, after a pause over `gap`."""
    for user in range(len(starts) - 1):
        for position in range(starts[user], starts[user + 1]):
            event, before = events[position], events[position - 1]
            if position == starts[user]:
                first[position] = True
            elif len(sessions) and (sessions[event] or sessions[before]):
                first[position] = sessions[event] != sessions[before]
            else:
                first[position] = gap >= 0 and times[event] - times[before] > gap
