"""How finely time must be cut for the windowed null to keep a log's trends.

Trends show as agreement: two users who choose at nearly the same time take the same item more
often than its popularity explains. Agreement grows as windows narrow, until they are shorter than
the trends. It is a count, so no model is trained to find that point. Narrow windows have a price:
one that holds few users gives them their own items back, and so passes taste off as trends.

Each candidate is a number of windows, perhaps cut by a cycle. With lift and own as in `Agreement`,

    missed    = 1 − its lift / the highest `least` of any candidate, or 0 if that is negative
    misplaced = missed + own × the share of the log that was sampled

The one with the fewest cycles, and then windows, is chosen among those that misplace within
`_WORTH_REFINING` of the best. If no candidate's lift is clearly above the default's, that stays.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from aftertaste.log.clock import CYCLES
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import NO_TIME, Log
from aftertaste.log.sampling import sample_log
from aftertaste.nulls.strata import WINDOWS, Strata, window_openings
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel

Cycle = Literal["hour", "weekday"]

_COUNTS = WINDOWS * 2 ** np.arange(11)
_MOST_EVENTS = 500_000  # that agreement is measured on
_MOST_OWN = 0.35  # past this `Agreement.own`, windows compare unlike sets of users
_WORTH_REFINING = 0.02  # a share of agreement
_STANDARD_ERRORS = 3  # between a lift and its lower bound, `least`


@dataclass(frozen=True)
class Windows:
    """Stretches of time with equally many links, each perhaps cut by the hour or the weekday."""

    count: int = WINDOWS
    cycles: tuple[Cycle, ...] = ()
    missed: float = 0.0  # the share of agreement that only still finer windows would keep

    @property
    def fine(self) -> bool:
        return self.count > WINDOWS or bool(self.cycles)

    @property
    def cycle_strata(self) -> Strata:
        return tuple(partial(_phases, cycle) for cycle in self.cycles)


class Agreement(NamedTuple):
    """What the pairs of links inside windows have in common."""

    lift: float  # different users' pairs with the same item, over what popularity alone gives
    standard_error: float
    own: float  # the chance that a link drawn from a link's window is the same user's

    @property
    def least(self) -> float:
        return self.lift - _STANDARD_ERRORS * self.standard_error


def refined_windows(log: Log) -> Windows:
    """The fewest windows that misplace least, in trends missed and in taste kept."""
    timed = TimedLinks.of(log)
    coarse = timed.agreement(Windows())
    cycles = tuple(
        cycle
        for cycle in (get_args(Cycle) if log.order == "time" else ())
        if timed.agreement(Windows(cycles=(cycle,))).least > coarse.lift * (1 + _WORTH_REFINING)
    )
    agreements = {Windows(): coarse}
    for crossed in dict.fromkeys([(), *((cycle,) for cycle in cycles), cycles]):
        for count in _COUNTS.tolist():
            found = timed.agreement(windows := Windows(count, crossed))
            if found.own > _MOST_OWN:
                break
            agreements[windows] = found
    most = max(found.least for found in agreements.values())
    if most <= coarse.lift:
        return Windows()
    missed = {each: max(0.0, 1 - found.lift / most) for each, found in agreements.items()}
    misplaced = {each: missed[each] + agreements[each].own * timed.share for each in agreements}
    enough = min(misplaced.values()) + _WORTH_REFINING
    chosen = min(
        (each for each in agreements if misplaced[each] <= enough),
        key=lambda each: (len(each.cycles), each.count),
    )
    return replace(chosen, missed=missed[chosen])


@dataclass(frozen=True, eq=False)
class TimedLinks:
    """A log's links with the times of their first events. Of a large log, a sample of users'."""

    log: Log
    share: float  # of the events that are in the sample
    events: Int32s  # each link's first
    by_time: Int64s  # the links, earliest first
    by_item: Int64s  # and in the order of `links.transposed`

    @classmethod
    def of(cls, log: Log) -> "TimedLinks":
        sample = sample_log(log, _MOST_EVENTS, seed=0)  # so windows follow from the log alone
        assert sample.time is not None
        share, timed = len(sample) / max(len(log), 1), sample.time != NO_TIME
        log = sample if timed.all() else sample.take(timed)
        assert log.time is not None
        events, links = first_events(log), log.links
        by_item = links.find(links.transposed.items, links.transposed.users()).astype(np.int64)
        return cls(log, share, events, np.argsort(log.time[events]), by_item)

    def agreement(self, windows: Windows) -> Agreement:
        links, window = self.log.links, self._window_of_each_link(windows)
        size = np.bincount(window)[window]
        same_user = _alike_in_row(links, window)
        same_item = float((_alike_in_row(links.transposed, window[self.by_item]) - 1).sum())
        popularity = (links.item_degrees[links.items] - 1) / max(len(links) - 1, 1)
        expected = float(((size - same_user) * popularity).sum())
        own = float((same_user / size).mean()) if len(links) else 1.0
        if not same_item:
            return Agreement(0.0, 0.0, own)
        # Each pair is counted from both of its ends.
        return Agreement(same_item / expected, (2 * same_item) ** 0.5 / expected, own)

    def _window_of_each_link(self, windows: Windows) -> Int32s:
        assert self.log.time is not None
        times = self.log.time[self.events[self.by_time]]
        firsts = np.searchsorted(times, window_openings(times, windows.count))
        window = np.empty(len(times), np.int32)
        window[self.by_time] = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(times)))
        for cycle in windows.cycles:
            window = window * np.int32(CYCLES[cycle][1]) + _phases(cycle, self.log)[self.events]
        return window


def _phases(cycle: Cycle, log: Log) -> Int32s:
    assert log.time is not None
    step, steps = CYCLES[cycle]
    return (log.time // step % steps).astype(np.int32)


def _alike_in_row(links: Links, window: Int32s) -> Float64s:
    alike = np.empty(len(window))
    _count_alike(links.starts, window, np.zeros(int(window.max(initial=0)) + 1, np.int32), alike)
    return alike


@kernel
def _count_alike(indptr: Int64s, window: Int32s, counts: Out[Int32s], alike: Out[Float64s]) -> None:
    """Fill `alike` with how many entries of each entry's row share its window, itself included.

    `indptr` cuts `window` into rows. `counts` is scratch space, a zero for each window.
    """
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            counts[window[entry]] += 1
        for entry in range(indptr[row], indptr[row + 1]):
            alike[entry] = counts[window[entry]]
        for entry in range(indptr[row], indptr[row + 1]):
            counts[window[entry]] = 0
