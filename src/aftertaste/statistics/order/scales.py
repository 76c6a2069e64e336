"""The sequences in which order is sought: the moments of a session, and the sessions of a user.

A *unit* is one element of such a sequence, and holds one or more events. Events that share a time
are one unit, so that their order never counts. A *group* is a whole sequence.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aftertaste.log.grouping import expand
from aftertaste.log.histories import VISIT_GAP
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, bin_sums, opens, starts_of

WITHIN, ACROSS, HISTORY = "within-session", "across-sessions", "history"
FURTHEST = 4  # units from an anchor to its last decoy
MEMBERS = 4  # of a unit's items stand for it in pairs, which bounds the cost of large baskets

# A session that a gap has cut in two would pass for one session that follows from another.
_SAME_SESSION = 4 * VISIT_GAP


@dataclass(frozen=True, eq=False)
class Sequences:
    """Histories laid end to end, earliest first. Every array has one entry an event."""

    user: Int32s
    item: Int32s
    time: Int64s | None = None  # a clock's or a counter's
    opens_visit: Bools | None = None
    sessions_from_gaps: bool = False  # and not from a column
    ties_are_ordered: bool = False
    has_clock: bool = False
    stratum: Int64s | None = None
    numbers: Mapping[str, Float64s] = field(default_factory=dict)  # NaN where missing
    labels: Mapping[str, Int32s] = field(default_factory=dict)  # −1 where missing

    @property
    def n_users(self) -> int:
        return int(self.user[-1]) + 1

    @cached_property
    def n_items(self) -> int:
        return int(self.item.max()) + 1


@dataclass(frozen=True, eq=False)
class Scale:
    """Unit i holds `events[indptr[i]:indptr[i + 1]]`: distinct items, in random order."""

    name: str
    sequences: Sequences
    events: Int64s
    indptr: Int64s
    group: Int64s  # of each unit

    @classmethod
    def of(
        cls, name: str, sequences: Sequences, unit: Int64s, group: Int64s, rng: np.random.Generator
    ) -> "Scale":
        """`unit` and `group` number each event's, rising."""
        events = np.flatnonzero(first_of_kind(unit, sequences.item))
        events = events[np.argsort(unit[events] + rng.random(len(events)) / 2, kind="stable")]
        indptr = indptr_of(unit[events])
        return cls(name, sequences, events, indptr, group[events[indptr[:-1]]])

    def without_repeats(self) -> "Scale":
        """The same, with each item only in the first unit of a group that holds it."""
        unit = self.unit[self.is_new]
        indptr = indptr_of(unit)
        group = self.group[unit[indptr[:-1]]]
        return Scale(self.name, self.sequences, self.events[self.is_new], indptr, group)

    def __len__(self) -> int:
        return len(self.group)

    @cached_property
    def unit(self) -> Int32s:
        return expand(self.indptr)

    @cached_property
    def item(self) -> Int32s:
        return self.sequences.item[self.events]

    @cached_property
    def is_new(self) -> Bools:
        """Whether each of `events` is its group's first with that item."""
        return first_of_kind(self.group[self.unit], self.item)

    @cached_property
    def sizes(self) -> Int64s:
        return np.diff(self.indptr)

    @cached_property
    def user(self) -> Int32s:
        return self.leading(self.sequences.user)

    def leading(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each unit, the value of one of its events."""
        return values[self.events[self.indptr[:-1]]]

    def means(self, values: Float64s) -> Float64s:
        """For each unit, the mean of its events' values."""
        return means_by(self.unit, values[self.events])

    @cached_property
    def neighbours(self) -> dict[int, Int64s]:
        """For each lag, ahead or behind: the unit that far from each in its group, or −1."""
        index = np.arange(len(self))
        found = {}
        for lag in range(1, FURTHEST + 1):
            together = self.group[lag:] == self.group[:-lag]
            found[lag], found[-lag] = np.full((2, len(self)), -1)
            found[lag][:-lag] = np.where(together, index[lag:], -1)
            found[-lag][lag:] = np.where(together, index[:-lag], -1)
        return found

    @cached_property
    def shared_items(self) -> dict[int, Float64s]:
        """For each lag, ahead or behind: how many items each unit shares with the one that far."""
        key = self.group[self.unit].astype(np.int64) * self.sequences.n_items + self.item
        rising = np.argsort(key, kind="stable")
        key, unit = key[rising], self.unit[rising]
        counts = np.zeros((FURTHEST + 1, len(self)))
        for back in range(1, FURTHEST + 1):
            lag = unit[back:] - unit[:-back]
            near = (key[back:] == key[:-back]) & (lag <= FURTHEST)
            np.add.at(counts, (lag[near], unit[:-back][near]), 1)
        lags = range(1, FURTHEST + 1)
        return {k: counts[k] for k in lags} | {-k: np.roll(counts[k], k) for k in lags}

    def pairs(self, lag: int) -> tuple[Int64s, Int64s]:
        """Each pair of different items that lie `lag` units apart, and the earlier one's unit.

        A pair is coded as `earlier * n_items + later`.
        """
        earlier = np.flatnonzero(self.neighbours[lag] >= 0)
        members = np.minimum(self.sizes, MEMBERS)
        counts = members[earlier] * members[earlier + lag]
        unit = np.repeat(earlier, counts)
        nth = np.arange(len(unit)) - np.repeat(starts_of(counts)[:-1], counts)
        left, right = np.divmod(nth, members[unit + lag])
        first = self.item[self.indptr[unit] + left].astype(np.int64)
        second = self.item[self.indptr[unit + lag] + right]
        return (first * self.sequences.n_items + second)[first != second], unit[first != second]


def scales_of(sequences: Sequences, rng: np.random.Generator) -> Iterator[Scale]:
    """Within sessions and across them, or whole histories if the log shows no sessions."""
    opens_history = opens(sequences.user)
    opens_moment = np.ones(len(opens_history), bool)
    if sequences.time is not None and not sequences.ties_are_ordered:
        opens_moment = opens(sequences.time)
    if sequences.opens_visit is None:
        layouts = {HISTORY: (opens_moment | opens_history, opens_history)}
    else:
        layouts = {
            WITHIN: (opens_moment | sequences.opens_visit, sequences.opens_visit),
            ACROSS: (_distinct_sessions(sequences, opens_history), opens_history),
        }
    for name, (opens_unit, opens_group) in layouts.items():
        yield Scale.of(name, sequences, np.cumsum(opens_unit) - 1, np.cumsum(opens_group) - 1, rng)


def _distinct_sessions(sequences: Sequences, opens_history: Bools) -> Bools:
    """Where sessions open, but for those that share a time with the last or may be part of it."""
    assert sequences.opens_visit is not None
    if sequences.time is None:
        return sequences.opens_visit
    later = sequences.opens_visit & ~opens_history
    gap = np.diff(sequences.time, prepend=0)
    if not sequences.ties_are_ordered:
        later &= gap != 0
    soon = later & (gap < _SAME_SESSION)
    if sequences.sessions_from_gaps and 2 * soon.sum() < later.sum():
        later &= ~soon
    return opens_history | later


def indptr_of(values: NDArray[Any]) -> Int64s:
    """Where each run of equal values begins, and then their total length."""
    return np.append(np.flatnonzero(opens(values)), len(values))


def first_of_kind(owner: NDArray[Any], item: NDArray[Any]) -> Bools:
    """Whether each entry is its owner's first with that item."""
    key = owner.astype(np.int64) * (int(item.max(initial=0)) + 1) + item
    return pl.Series(key).is_first_distinct().to_numpy()


def means_by(owner: NDArray[Any], values: Float64s) -> Float64s:
    """Each owner's mean of the values that are given; NaN for an owner without any."""
    given = ~np.isnan(values)
    counts = bin_sums(owner, given)
    return bin_sums(owner, np.where(given, values, 0)) / np.where(counts > 0, counts, np.nan)
