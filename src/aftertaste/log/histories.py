"""Each user's events in order, cut into sessions."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from aftertaste.log.grouping import count, group
from aftertaste.log.log import NO_TIME, SECOND, Log
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, Out, UInt64s, blocks_of
from aftertaste.runtime.errors import Unsupported, check_choice
from aftertaste.runtime.jit import helper, kernel
from aftertaste.runtime.streams import branch, hash_ids, shuffle_range, stream_key
from aftertaste.runtime.tasks import for_each

SESSION_GAP = 30 * 60 * SECOND
_BLOCK_EVENTS = 250_000

# Ordering ties by item id invents sequences. It is here so that the damage can be shown.
Ties = Literal["random", "file", "id"]


@dataclass(frozen=True, eq=False)
class Histories:
    """User u's events, earliest first, are `events[starts[u]:starts[u + 1]]`.

    Events without a time have no place in a history, and are left out.
    """

    starts: Int64s
    events: Int32s
    opens_session: Bools | None  # beside `events`; None if the log does not show sessions
    user_hashes: UInt64s  # each user's name in random streams


def order_histories(log: Log, *, ties: Ties = "random", seed: int = 0) -> Histories:
    check_choice("--ties", ties, get_args(Ties))
    if log.order == "none":
        raise Unsupported(log.origin.no_order or "The log does not record the order of events.")
    starts, events = _events_by_user(log)
    user_hashes = hash_ids(log.user_ids)
    sessions = _session_hashes(log)
    times = np.empty(0, np.int64) if log.time is None else log.time
    key = stream_key(seed, "ties")
    has_sessions = log.order == "time" or log.session_column is not None
    opens_session = np.zeros(len(events), bool)
    # Dates lie further apart than the gap, so with whole days a session is a day.
    gap = SESSION_GAP if log.order == "time" else -1

    def arrange(block: tuple[int, int]) -> None:
        first, last = block
        bounds = starts[first : last + 1]
        if len(times):
            longest = int(np.diff(bounds).max())
            _sort_histories(
                bounds, user_hashes[first:last], times, log.item, sessions, ties != "file",
                ties == "random", key, np.empty(longest, np.int64), np.empty(longest, np.int64),
                np.empty(longest, np.int32), np.empty(longest, np.int32), events,
            )  # fmt: skip
        _mark_sessions(bounds, events, times, sessions, gap, opens_session)

    for_each(arrange, blocks_of(starts, _BLOCK_EVENTS))
    return Histories(starts, events, opens_session if has_sessions else None, user_hashes)


def history_lengths(log: Log) -> Int64s:
    """Events without a time have no place in a history."""
    lengths = count(log.user, log.n_users)
    if log.time is not None and log.time.min(initial=0) == NO_TIME:
        lengths -= count(log.user[log.time == NO_TIME], log.n_users)
    return lengths


def _events_by_user(log: Log) -> tuple[Int64s, Int32s]:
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
    moments: Out[Int64s],
    tie_breaks: Out[Int64s],
    ranked: Out[Int32s],
    spare: Out[Int32s],
    events: Out[Int32s],
) -> None:
    """Ties are shuffled from item order, so the file's order leaves no trace in the result."""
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
def _mark_sessions(
    starts: Int64s, events: Int32s, times: Int64s, sessions: UInt64s, gap: int, opens: Out[Bools]
) -> None:
    """A session ends where the column changes or, if it says nothing, after a long gap."""
    for user in range(len(starts) - 1):
        for position in range(starts[user], starts[user + 1]):
            event, before = events[position], events[position - 1]
            if position == starts[user]:
                opens[position] = True
            elif len(sessions) and (sessions[event] or sessions[before]):
                opens[position] = sessions[event] != sessions[before]
            else:
                opens[position] = gap >= 0 and times[event] - times[before] > gap
