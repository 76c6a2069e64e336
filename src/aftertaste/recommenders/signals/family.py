"""What a family of signals is: what it is fitted on, and what it says about requests.

A *signal* is a number for a request and an item. A family gives a few signals for the whole
catalogue, which generate the candidates, and many *features* for the candidates alone, which the
ranker reads. Saved weights follow the order of both, so that order is part of the stored format, as
are the names of the fitted arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from aftertaste.log.histories import Histories
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.operators.sparse import SparseOperator
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Bools, Float64s, Int32s, UInt64s

if TYPE_CHECKING:
    from aftertaste.recommenders.operators.content import ItemContent


@dataclass(frozen=True, eq=False)
class Training:
    """What the families are fitted on."""

    histories: Histories  # the training events; none is later than a request that they will serve
    timeline: Histories  # with later events too, which count only for requests later still
    since: int  # the time of the earliest request
    repeats: bool  # whether a user's own items are candidates
    within_visits: bool  # whether a request may continue a visit
    budget: Budget
    seed: int
    target_kinds: UInt64s | None = None  # hashes, if a target tells kinds of event apart
    content: "ItemContent | None" = None  # in an update, only if it has changed
    grown: Bools | None = None  # in an update, the items whose pairs are counted again
    _cache: dict[Callable[["Training"], Arrays], Arrays] = field(default_factory=dict)

    def once(self, fit: Callable[["Training"], Arrays]) -> Arrays:
        """For arrays that several families share."""
        if fit not in self._cache:
            self._cache[fit] = fit(self)
        return dict(self._cache[fit])


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums over all parts of a log, scaled down to the size of the sample that was fitted on."""

    sums: Arrays  # of the family's own `tally`
    degrees: Float64s  # these two have one entry an item
    events: Float64s
    levels: Arrays  # as `closeness.levels` has them
    budget: Budget
    seed: int


@dataclass(frozen=True, eq=False)
class Features:
    """Named arrays that broadcast to requests × candidates, or are requests × any × candidates.

    Attributes:
        scores: Each could rank the candidates alone, as a count of co-occurrences can. Its scale is
            free, since the ranker compresses it, but zero must mean that it has nothing to say.
        covariates: Anything else, such as a logarithm of an age. They enter the ranker linearly.
    """

    scores: dict[str, NDArray[Any]] = field(default_factory=dict)
    covariates: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __or__(self, other: "Features") -> "Features":
        return Features(self.scores | other.scores, self.covariates | other.covariates)


class Family(Protocol):
    """A module with these functions. `candidates` is always requests × any number of items.

    A family may also have `check(fitted, n_items)`, which is given the arrays of a saved model and
    raises `ValueError` if they do not fit together. One that hands them to a kernel must.

    When a model takes new events, each family is fitted again, unless it has a quicker
    `update(fitted, training)`. The catalogue may have grown at its end by then.

    Where it was fitted on a sample, it keeps those arrays, unless it has `totalled(fitted, totals)`
    to replace some. `tally(fitted, training, rarity)` gives that its sums over one part of the log.
    Sparse sums are nested under a name that ends in "pairs". `rarity` is their priority.
    """

    def fit(self, training: Training) -> Arrays:
        """Arrays about items, never about users. Empty if the family has nothing to read."""

    def rows(self, fitted: Arrays, recent: RecentEvents) -> dict[str, SignalRows]:
        """The signals over the whole catalogue."""

    def features(self, fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Features:
        """What the ranker reads besides."""

    def sources(self, fitted: Arrays, recent: RecentEvents, candidates: Int32s) -> Int32s | None:
        """For each candidate, the history's item that gives it most, or -1."""


def prefixed(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    """Nests one set of arrays in another, since a model file is flat."""
    return {f"{prefix}.{name}": value for name, value in named.items()}


def unprefixed(prefix: str, named: Arrays) -> Arrays:
    """The arrays that were nested under this prefix."""
    return {inner: named[outer] for outer, inner in _nested(prefix, tuple(named))}


def pairs_in(named: Arrays) -> SparseOperator:
    """A family's main sparse operator."""
    return SparseOperator.from_arrays(unprefixed("pairs", named))


@lru_cache(maxsize=1024)
def _nested(prefix: str, names: tuple[str, ...]) -> list[tuple[str, str]]:
    start = f"{prefix}."
    return [(name, name.removeprefix(start)) for name in names if name.startswith(start)]
