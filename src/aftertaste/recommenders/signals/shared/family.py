"""What a family of signals is, and what it learns from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.histories import Histories
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import Arrays, Int32s

Shared: TypeAlias = dict[Callable[["Training"], Arrays], Arrays]

_COVERED = 0.75  # of the links


@dataclass(frozen=True)
class Effort:
    """Limits on work. They are fixed, not the machine's, so a log gives one model anywhere."""

    pairs: float = 1e8  # of one user's items, counted for one operator
    entries: float = 4e6  # kept in one sparse operator
    sources: int = 1_000_000  # the most chosen items, which alone get a row in it
    neighbours: int = 1024  # kept for one item
    steps: int = 20_000  # entries of an operator that a history reads, if it is long
    dense_items: int = 4096  # the side of a dense operator
    vector_items: int = 65_536  # that get singular vectors
    rank: int = 256  # of those vectors
    requests: int = 24_000  # held out for validation
    blend_requests: int = 3000  # of those, that the first stage learns from
    lessons: int = 7000  # requests with a target on their shortlist, that the ranker learns from
    shortlist: int = 192

    def on(self, events: Histories) -> "Effort":
        """Taste gets more where order cannot help. Dense operators are left out if so few items
        would not stand for the catalogue."""
        effort = self
        if not events.ordered:
            effort = replace(
                self, pairs=3 * self.pairs, entries=2 * self.entries, steps=8 * self.steps
            )
        degrees = np.sort(events.links.item_degrees)
        covered = degrees[len(degrees) - min(self.dense_items, len(degrees)) :].sum()
        return effort if covered >= _COVERED * degrees.sum() else replace(effort, dense_items=0)


@dataclass(frozen=True, eq=False)
class Training:
    """What the families are fitted on."""

    events: Histories  # frozen: none is later than a request that they will serve
    timeline: Histories  # these run on, and may be counted only up to each request's time
    since: int  # no request is earlier
    repeats: bool  # whether a user's own items are candidates
    within_visits: bool  # whether a request may continue a visit
    effort: Effort
    seed: int
    shared: Shared

    def once(self, fit: Callable[["Training"], Arrays]) -> Arrays:
        """For operators that the frozen events alone decide, which several tasks can share."""
        if fit not in self.shared:
            self.shared[fit] = fit(self)
        return dict(self.shared[fit])


@dataclass(frozen=True, eq=False)
class Features:
    """Named arrays that broadcast to requests × candidates, or are requests × any × candidates."""

    strengths: dict[str, NDArray[Any]] = field(default_factory=dict)  # evidence; 0 for none
    facts: dict[str, NDArray[Any]] = field(default_factory=dict)  # each on a tame scale

    def __or__(self, other: "Features") -> "Features":
        return Features(self.strengths | other.strengths, self.facts | other.facts)


class Family(Protocol):
    """`candidates` is always requests × any number of items.

    A family may also have `check(fitted, n_items)`, which is given the arrays of a saved model and
    raises `ValueError` if they do not fit together. One that hands them to a kernel must.
    """

    def fit(self, training: Training) -> Arrays:
        """Arrays about items, never about users. Empty if the family has nothing to read."""

    def rows(self, fitted: Arrays, context: Context) -> dict[str, Rows]:
        """The few signals that search the whole catalogue."""

    def features(self, fitted: Arrays, context: Context, candidates: Int32s) -> Features:
        """The many that are worked out for candidates alone."""

    def sources(self, fitted: Arrays, context: Context, candidates: Int32s) -> Int32s | None:
        """For each candidate, the history's item that gives it most, or -1."""


def prefixed(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in named.items()}


def part(prefix: str, named: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: each for name, each in named.items() if name.startswith(start)}
