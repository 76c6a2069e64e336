"""The sequences in which order is sought, on each time scale.

    scale             a sequence is    and its units are
    within-session    a visit          its moments
    across-sessions   a history        its visits
    history           a history        its moments, in a log that shows no visits

A *unit* holds one or more events. Those that share a time are in one unit, so that their order,
which the log does not record, never counts.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aftertaste.log.grouping import expand
from aftertaste.log.histories import Histories
from aftertaste.log.log import HOUR, Log
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, bin_sums, opens, starts_of

WITHIN, ACROSS, HISTORY = "within-session", "across-sessions", "history"
MAX_LAG = 4  # units from an anchor to its furthest decoy
PAIRED_ITEMS = 4  # of a unit enter its pairs of items, which bounds the cost of large baskets

# The gap between visits on the scale across them. With the usual one, a themed visit that a break
# has cut in two passes for one visit that follows from another. It covers a meal or a film.
_LONG_GAP = 2 * HOUR


@dataclass(frozen=True, eq=False)
class Covariates:
    """What is known of each event besides its item. One entry a position in the histories."""

    series: Mapping[str, Float64s] = field(default_factory=dict)  # NaN where missing
    labels: Mapping[str, Int32s] = field(default_factory=dict)  # −1 where missing
    stratum: Int32s | None = None


@dataclass(frozen=True, eq=False)
class Scale:
    """Unit i holds `events[starts[i]:starts[i + 1]]`, which have distinct items in random order."""

    name: str
    histories: Histories
    covariates: Covariates
    events: Int64s  # positions in the histories
    starts: Int64s
    sequence: Int64s  # of each unit

    @classmethod
    def of(
        cls,
        name: str,
        histories: Histories,
        covariates: Covariates,
        opens_unit: Bools,
        opens_sequence: Bools,
        rng: np.random.Generator,
    ) -> "Scale":
        """The two masks mark the positions at which a unit, and a sequence, begins."""
        unit, sequence = np.cumsum(opens_unit | opens_sequence), np.cumsum(opens_sequence) - 1
        events = np.flatnonzero(first_occurrences(unit, histories.item))
        events = events[np.argsort(unit[events] + rng.random(len(events)) / 2, kind="stable")]
        starts = run_starts(unit[events])
        return cls(name, histories, covariates, events, starts, sequence[events[starts[:-1]]])

    def without_repeats(self) -> "Scale":
        """The same, with each item only in the first unit of a sequence that holds it."""
        unit = self.unit[self.is_new]
        starts = run_starts(unit)
        sequence = self.sequence[unit[starts[:-1]]]
        return replace(self, events=self.events[self.is_new], starts=starts, sequence=sequence)

    def broken_before(self, is_beyond: Bools) -> "Scale":
        """The same, with new units and sequences where a mark, one a position, starts or ends."""
        beyond = is_beyond[self.events]
        order = np.lexsort((beyond, self.unit))
        unit, beyond = self.unit[order], beyond[order]
        starts = run_starts(2 * unit.astype(np.int64) + beyond)
        sequence = np.cumsum(opens(2 * self.sequence[unit] + beyond)) - 1
        return replace(
            self, events=self.events[order], starts=starts, sequence=sequence[starts[:-1]]
        )

    def __len__(self) -> int:
        return len(self.sequence)

    @property
    def n_items(self) -> int:
        return self.histories.n_items

    @cached_property
    def unit(self) -> Int32s:
        """Of each of `events`."""
        return expand(self.starts)

    @cached_property
    def item(self) -> Int32s:
        """Of each of `events`."""
        return self.histories.item[self.events]

    @cached_property
    def is_new(self) -> Bools:
        """Whether each of `events` is its sequence's first with that item."""
        return first_occurrences(self.sequence[self.unit], self.item)

    @cached_property
    def sizes(self) -> Int64s:
        """Of each unit."""
        return np.diff(self.starts)

    @cached_property
    def user(self) -> Int32s:
        """Of each unit."""
        return self.one_of_each(self.histories.user)

    def one_of_each(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each unit, the value of one of its events, given one value a position."""
        return values[self.events[self.starts[:-1]]]

    def means(self, values: Float64s) -> Float64s:
        """For each unit, the mean of its events' values, given one value a position."""
        return means_by(self.unit, values[self.events])

    @cached_property
    def at_lag(self) -> dict[int, Int64s]:
        """For each lag, ahead or behind: the unit that far from each in its sequence, or −1."""
        index = np.arange(len(self))
        found = {}
        for lag in range(1, MAX_LAG + 1):
            together = self.sequence[lag:] == self.sequence[:-lag]
            found[lag], found[-lag] = np.full((2, len(self)), -1)
            found[lag][:-lag] = np.where(together, index[lag:], -1)
            found[-lag][lag:] = np.where(together, index[:-lag], -1)
        return found

    @cached_property
    def shared_items(self) -> dict[int, Float64s]:
        """For each lag, ahead or behind: how many items each unit shares with the one that far."""
        key = self.sequence[self.unit].astype(np.int64) * self.n_items + self.item
        rising = np.argsort(key, kind="stable")
        key, unit = key[rising], self.unit[rising]
        counts = np.zeros((MAX_LAG + 1, len(self)))
        for back in range(1, MAX_LAG + 1):
            lag = unit[back:] - unit[:-back]
            near = (key[back:] == key[:-back]) & (lag <= MAX_LAG)
            np.add.at(counts, (lag[near], unit[:-back][near]), 1)
        lags = range(1, MAX_LAG + 1)
        return {k: counts[k] for k in lags} | {-k: np.roll(counts[k], k) for k in lags}

    def item_pairs(self, lag: int) -> tuple[Int64s, Int64s]:
        """Each pair of different items that lie `lag` units apart, and the earlier one's unit.

        A pair is coded as `earlier * n_items + later`.
        """
        earlier = np.flatnonzero(self.at_lag[lag] >= 0)
        sizes = np.minimum(self.sizes, PAIRED_ITEMS)
        counts = sizes[earlier] * sizes[earlier + lag]
        unit = np.repeat(earlier, counts)
        nth = np.arange(len(unit)) - np.repeat(starts_of(counts)[:-1], counts)
        left, right = np.divmod(nth, sizes[unit + lag])
        first = self.item[self.starts[unit] + left].astype(np.int64)
        second = self.item[self.starts[unit + lag] + right]
        return (first * self.n_items + second)[first != second], unit[first != second]


def scales_of(
    log: Log, covariates: Covariates, ties_are_ordered: bool, rng: np.random.Generator
) -> Iterator[Scale]:
    """Within visits and across them, or whole histories if the log shows no visits.

    Events that share a time are taken as the log's rows have them. They are units of their own
    only if `ties_are_ordered`.
    """
    histories = Histories.of(log, ties="file")
    opens_history = opens(histories.user)
    opens_moment = np.ones(len(histories), bool)
    if histories.moment is not None and not ties_are_ordered:
        opens_moment = opens(histories.moment)
    if histories.opens_visit is None:
        yield Scale.of(HISTORY, histories, covariates, opens_moment, opens_history, rng)
        return
    yield Scale.of(WITHIN, histories, covariates, opens_moment, histories.opens_visit, rng)
    opens_long_visit = Histories.of(log, ties="file", gap=_LONG_GAP).opens_visit
    assert opens_long_visit is not None
    opens_unit = opens_long_visit & opens_moment
    yield Scale.of(ACROSS, histories, covariates, opens_unit, opens_history, rng)


def run_starts(values: NDArray[Any]) -> Int64s:
    """Where each run of equal values begins, and then their total length."""
    return np.append(np.flatnonzero(opens(values)), len(values))


def first_occurrences(owner: NDArray[Any], item: NDArray[Any]) -> Bools:
    """Whether each entry is its owner's first with that item."""
    key = owner.astype(np.int64) * (int(item.max(initial=0)) + 1) + item
    return pl.Series(key).is_first_distinct().to_numpy()


def means_by(owner: NDArray[Any], values: Float64s) -> Float64s:
    """Each owner's mean of the values that are given; NaN for an owner without any."""
    given = ~np.isnan(values)
    counts = bin_sums(owner, given)
    return bin_sums(owner, np.where(given, values, 0)) / np.where(counts > 0, counts, np.nan)
