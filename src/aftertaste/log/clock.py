"""When a log starts and ends, stray dates aside, and the clock that a model takes from it.

Of n times in order, the last k are *strays* if they took over 20 times as long to come as k events
usually take there:

    t[n] - t[n - k] > 20 · k · (the mean gap just before the last m events)

At most m = max(√n, n / 100) can be, and the k with the largest excess is taken. The pace is
measured near that end, so a log may grow or fade. The start is found in the same way.
"""

from typing import TypeVar

import numpy as np

from aftertaste.log.log import DAY, HOUR, NO_TIME, Log
from aftertaste.runtime.arrays import Int32s, Int64s

_Times = TypeVar("_Times", int, Int64s)

GRAIN = HOUR  # an anonymous model shows no time more finely
NEVER = ~NO_TIME  # later than any time
CYCLES = {"hour": (HOUR, 24), "weekday": (DAY, 7)}  # the length of a phase, and their number
_SLOWER = 20  # by chance, a gap is so many times the mean once in e²⁰
_PACED_ON = 10  # times as many events as can be strays


def time_span(times: Int64s) -> tuple[int, int]:
    """The first and the last time that is no stray. Both are 0 if no time is known."""
    rising = np.sort(times[times != NO_TIME])
    if not len(rising):
        return 0, 0
    return int(rising[_strays(rising)]), int(rising[-1 - _strays(rising[::-1])])


def coarse(times: _Times, grain: int = GRAIN) -> _Times:
    """Rounded down, which keeps each time's hour and weekday."""
    return times // grain * grain


def clock_of(log: Log) -> int | None:
    """The start of the log's last hour. None without real times: a counter only orders events."""
    return coarse(time_span(log.time)[1]) if log.order == "time" and log.time is not None else None


def latest_times(group: Int32s, times: Int64s, groups: int) -> Int64s:
    """Of each group of events, and `NO_TIME` for one without any."""
    latest = np.full(groups, NO_TIME)
    # NumPy is twenty times slower without the view, if the array has been pickled.
    np.maximum.at(latest, group, times.view(np.int64))
    return latest


def earliest_times(group: Int32s, times: Int64s, groups: int) -> Int64s:
    """Likewise, and `NEVER` for one without any."""
    return ~latest_times(group, ~times, groups)


def _strays(inwards: Int64s) -> int:
    """How many strays open these times, which run from one end of the log to the other."""
    count = len(inwards)
    most = min(int(max(count**0.5, count / 100)), (count - 1) // 3)
    paced = min(_PACED_ON * most, count - 1 - 2 * most)
    if not most:
        return 0
    # In floats, since two times can lie further apart than 64 bits hold.
    distances = np.abs(inwards[: most + paced + 1] - float(inwards[0]))
    usual_gap = (distances[-1] - distances[most]) / paced
    excess = distances[: most + 1] - _SLOWER * usual_gap * np.arange(most + 1)
    return int(excess.argmax())
