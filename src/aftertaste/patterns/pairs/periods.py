"""Cutting time into the periods within which items may trend together.

Time is cut in up to two ways, or *divisions*: into windows with equally many events, and into the
168 hours of the week. The windows are the finest of 1024, 512, … that hold `_USERS_A_PERIOD` users
on average. All of it follows from counts that add over parts of the log.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import DAY, HOUR, NO_TIME, Log
from aftertaste.log.summaries import SparseSums
from aftertaste.nulls.strata import window_openings
from aftertaste.patterns.pairs.occasions import Occasions
from aftertaste.patterns.pairs.passes import Passes
from aftertaste.runtime.arrays import Arrays, Int32s, Int64s, opens

_MOST_TIMES = 2**17  # distinct ones in a summary
_HALVINGS = 10  # from the most windows to one
# With fewer, a window is a few users' visits, and every pair in it looks like a trend.
_USERS_A_PERIOD = 20
_HOURS = 7 * 24


@dataclass(frozen=True, eq=False)
class Periods:
    """Time windows or, without `openings`, hours of the week. Period 0 is for unknown times."""

    openings: Int64s | None = None

    def __len__(self) -> int:
        return 1 + (_HOURS if self.openings is None else len(self.openings))

    def of(self, times: Int64s) -> Int32s:
        if self.openings is None:
            return ((times % (7 * DAY) // HOUR + 1) * (times != NO_TIME)).astype(np.int32)
        return np.searchsorted(self.openings, times, side="right").astype(np.int32)


def events_by_time(log: Log) -> Arrays:
    """The events at each time. Too many distinct times are rounded down, by dropping bits."""
    if log.time is None:
        return {}
    times = np.sort(log.time[log.time != NO_TIME])
    counted, bits = _rounded(times, np.ones(len(times)), 0)
    return counted.named("times") | {"each.dropped_bits": np.array([bits])}


def periods_of(passes: Passes, margins: Arrays, has_clock: bool) -> tuple[list[Periods], int]:
    """Windows of equal count and, with a clock, hours of the week; and the number of windows."""
    if "keys.times" not in margins:
        return [], 0
    found = SparseSums.found_in(margins, "times")
    counted, _ = _rounded(found.keys, found.sums[0], int(margins["each.dropped_bits"].max()))
    openings = window_openings(counted.keys, 2**_HALVINGS, counted.sums[0])
    totals = passes.total(
        partial(_users_by_period, Periods(openings), has_clock), "Finding periods"
    )
    for halvings in range(_HALVINGS + 1):
        windows = Periods(openings[:: 2**halvings])
        used = len(np.unique(_halved(np.flatnonzero(totals["windows"]), halvings)))
        if len(windows) <= 2 or totals["present"][halvings] >= _USERS_A_PERIOD * used:
            break
    hours = totals.get("hours")
    hourly = hours is not None and hours.sum() >= _USERS_A_PERIOD * np.count_nonzero(hours)
    return [windows, Periods()] if hourly else [windows], used


def _rounded(rising: Int64s, events: np.ndarray, bits: int) -> tuple[SparseSums, int]:
    """The events at each of at most `_MOST_TIMES` rounded times, and the low bits dropped.

    It drops at least `bits`, and no more than it must, so parts agree with the whole.
    """
    while True:
        rising = rising >> bits << bits
        firsts = np.flatnonzero(opens(rising))
        rising, events = rising[firsts], np.add.reduceat(events, firsts)
        if len(rising) <= _MOST_TIMES:
            return SparseSums(rising, events[None]), bits
        # Times that differ by less than the nearest two's distance cannot merge.
        bits = max(bits + 1, int(np.diff(rising).view(np.uint64).min()).bit_length() - 1)


def _halved(window: np.ndarray, halvings: int) -> np.ndarray:
    """A window's number once neighbours have been joined so many times. 0 stays 0."""
    return (window + 2**halvings - 1) >> halvings


def _users_by_period(finest: Periods, has_clock: bool, log: Log, _: Occasions) -> Arrays:
    """Counts of distinct users, from which `periods_of` chooses.

    `windows` and `hours` have those of each of the finest windows, and of each hour of the week.
    `present[h]` is their sum over the windows that are left after h halvings.
    """
    assert log.time is not None
    present = Links.from_pairs(log.user, finest.of(log.time), log.n_users, len(finest))
    new_user = opens(present.users())
    counts = [
        np.count_nonzero(new_user | opens(_halved(present.items, halvings)))
        for halvings in range(_HALVINGS + 1)
    ]
    found = {"windows": present.item_degrees, "present": np.array(counts)}
    if has_clock:
        hours = Links.from_pairs(log.user, Periods().of(log.time), log.n_users, len(Periods()))
        found["hours"] = hours.item_degrees
    return found
