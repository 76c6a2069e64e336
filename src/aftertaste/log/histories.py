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
    opens,
    starts_of,
)
from aftertaste.runtime.errors import Unsupported, check_choice
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import branch, hash_ids, shuffle_range, stream_key
from aftertaste.runtime.tasks import for_each

VISIT_GAP = 30 * 60 * SECOND  # the convention of web analytics
_BLOCK_EVENTS = 250_000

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
        user_hashes, sessions = hash_ids(log.user_ids), _session_hashes(log)
        times = np.empty(0, np.int64) if log.time is None else log.time
        key, opens_visit = stream_key(seed, "ties"), np.zeros(len(rows), bool)
        has_clock = log.order == "time"

        def arrange(block: tuple[int, int]) -> None:
            first, last = block
            bounds = starts[first : last + 1]
            if len(times):
                _sort_histories(
                    bounds, user_hashes[first:last], times, log.item, sessions, ties != "file",
                    ties == "random", key, rows,
                )  # fmt: skip
            _mark_visits(bounds, rows, times, sessions, gap if has_clock else -1, opens_visit)

        for_each(arrange, blocks_of(starts, _BLOCK_EVENTS))
        shows_visits = has_clock or log.session_column is not None
        visit = np.cumsum(opens_visit, dtype=np.int32) if shows_visits else None
        histories = cls(log, starts, rows, visit)
        vars(histories)["user_hashes"] = user_hashes  # or they would be worked out again
        return histories

    @classmethod
    def of_every_event(cls, log: Log, *, ties: Ties = "random", seed: int = 0) -> "Histories":
        """As a recommender takes them. Events without a time come just before all others, and a
        log without order is shuffled, so that the order of its rows leaves no trace."""
        if log.order == "none":
            at_once = np.zeros(len(log), np.int64)
            tied = replace(log, time=at_once, order="counter", session_column=None)
            return replace(cls.of(tied, seed=seed), log=log)
        if log.time is not None and (untimed := log.time == NO_TIME).any():
            earliest, _ = time_span(log.time)
            log = replace(log, time=np.where(untimed, earliest - 1, log.time))
        return cls.of(log, ties=ties, seed=seed)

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
        return np.diff(self.starts)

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


def _session_hashes(log: Log) -> UInt64s:
    """One an event, zero where the session is not given; empty without a session column."""
    if log.session_column is None:
        return np.empty(0, np.uint64)
    codes, names = log.categories(log.session_column)
    return (hash_ids(names) * (names != "").to_numpy())[codes]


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
