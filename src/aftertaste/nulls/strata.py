"""Strata: sets of events, or of links, that a null mixes only among themselves."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.links import first_events
from aftertaste.log.log import NO_TIME, Log
from aftertaste.runtime.arrays import Int32s, Int64s, slices
from aftertaste.runtime.errors import InputError, Unsupported, check_count

# A column's name, a whole number for each event, a function that gives those, or several of these.
Strata: TypeAlias = str | NDArray[Any] | Callable[[Log], NDArray[Any]] | tuple["Strata", ...] | None

WINDOWS = 20  # of the `windowed` null
FIXED = -1  # the stratum of links that stay as they are, and that no other link may repeat
_BLOCK = 1 << 20  # events at a time, which bounds the temporary arrays


def event_strata(log: Log, strata: Strata) -> Int32s | None:
    """Each event's stratum, from 0 up; None if nothing divides them."""
    if strata is None:
        return None
    if isinstance(strata, str):
        return log.categories(strata)[0]
    if isinstance(strata, tuple):
        return cross_strata(*(event_strata(log, each) for each in strata))
    codes = np.asarray(strata(log) if callable(strata) else strata)
    if codes.shape != (len(log),) or codes.dtype.kind not in "biu":
        raise InputError(
            f"--strata must be a column's name, or one whole number for each of the "
            f"{len(log):,} events."
        )
    if len(log) and not 0 <= codes.min() <= codes.max() < len(log):
        codes = np.unique(codes, return_inverse=True)[1]
    return codes.astype(np.int32, copy=False)


def within_strata(strata: Strata) -> str:
    """Such as " within each store", to end a phrase with; empty without strata."""
    if strata is None:
        return ""
    return f" within each {strata}" if isinstance(strata, str) else " within strata"


def link_strata(log: Log, *, windows: int | None = None, strata: Strata = None) -> Int32s | None:
    """The stratum of each of `log.links`, from its first event; None if nothing divides them."""
    codes = event_strata(log, strata)
    if windows is None and codes is None:
        return None
    first = first_events(log)
    return cross_strata(
        None if windows is None else time_windows(log, first, windows),
        None if codes is None else codes[first],
    )


def window_openings(times: Int64s, windows: int, counts: NDArray[Any] | None = None) -> Int64s:
    """The first time of each of `windows` that hold equally many events.

    The times rise, and each stands for one event or for its count. Equal times share a window,
    so there may be fewer windows.
    """
    total = len(times) if counts is None else int(counts.sum())
    windows = min(windows, total)
    firsts = np.arange(windows, dtype=np.int64) * total // max(windows, 1)
    if counts is not None:
        firsts = np.searchsorted(np.cumsum(counts), firsts, side="right")
    return np.unique(times[firsts])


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
    openings = window_openings(times[np.searchsorted(times, NO_TIME, side="right") :], windows)
    del times
    window = np.empty(len(events), np.int32)
    for block in slices(len(events), _BLOCK):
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
