"""Strata: sets of links that exchange items only among themselves."""

import numpy as np

from aftertaste.log.links import first_events
from aftertaste.log.log import NO_TIME, Log
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import Unsupported, check_count

WINDOWS = 20  # of the `windowed` null
FIXED = -1  # the stratum of links that stay as they are, and that no other link may repeat
_BLOCK = 1 << 20


def link_strata(
    log: Log, *, windows: int | None = None, column: str | None = None
) -> Int32s | None:
    """The stratum of each of `log.links`, from its first event; None if nothing divides them."""
    if windows is None and column is None:
        return None
    first = first_events(log)
    return cross_strata(
        None if windows is None else time_windows(log, first, windows),
        None if column is None else log.categories(column)[0][first],
    )


def time_windows(log: Log, events: Int32s, windows: int) -> Int32s:
    """Each event's window, of `windows` that hold equally many of these events.

    Equal times share a window, so that row order changes nothing. Events without a time form one
    more window.
    """
    check_count("--windows", windows)
    if log.time is None:
        raise Unsupported("Time windows need times, and this log has none. Name them with --time.")
    times = log.time[events]
    times.sort()
    known = times[np.searchsorted(times, NO_TIME, side="right") :]
    count = min(windows, len(known))
    openings = np.unique(known[np.arange(count) * len(known) // max(count, 1)])
    del times, known
    window = np.empty(len(events), np.int32)
    for start in range(0, len(events), _BLOCK):
        block = slice(start, start + _BLOCK)
        window[block] = np.searchsorted(openings, log.time[events[block]], side="right")
    return window


def cross_strata(*divisions: Int32s | None) -> Int32s | None:
    """Strata whose links agree in every division. A link that any of them fixes stays fixed."""
    crossed = None
    for division in divisions:
        if division is not None:
            codes = division.astype(np.int32, copy=False)
            crossed = codes if crossed is None else _crossed(crossed, codes)
    return crossed


def _crossed(first: Int32s, second: Int32s) -> Int32s:
    width = int(second.max(initial=0)) + 1
    if (int(first.max(initial=0)) + 1) * width <= len(first):
        codes = first * np.int32(width) + second
    else:  # most combinations are empty, so number those that occur
        _, ranks = np.unique(first.astype(np.int64) * width + second, return_inverse=True)
        codes = ranks.astype(np.int32)
    codes[(first == FIXED) | (second == FIXED)] = FIXED
    return codes
