"""What a shop shows beside an item: its substitutes and its complements; and who would buy it.

For items i and j, c is the number of baskets that hold both, e is the number that their popularity
alone would give, k is an item's number of baskets, and cos is the cosine of their content.

    taste        (c - e) / √((kᵢ + 10) (kⱼ + 10)), where a basket is all of one user's items
    substitute   (cos² (taste + 0.1) + taste / 1000) (1 + j's users)^¼
    complement   c / kᵢ · (1 - e / c)⁴ · (1 - 0.7 cos) if c > e, where a basket is a visit

An item's customers are those who chose it, then those who chose its substitutes, then the active.

Each model takes the place of a recommender in the ranking engine, with items for its "users". The
constants were chosen on the validation cuts of `benchmarks/placements.py`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from aftertaste.log.clock import clock_of
from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.models.popularity import faded
from aftertaste.recommenders.operators.content import ItemContent, highest
from aftertaste.recommenders.operators.degrees import power
from aftertaste.recommenders.operators.precision import widen
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.signals.cooccurrence import DIFFUSION
from aftertaste.recommenders.signals.family import unprefixed
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, Int64s, starts_of

_COUNT = 3  # the channel of `cooccurrence.py` that holds log(1 + c)
_SIZE_EXPONENT = -0.25  # a large basket says less about each of its pairs
_LEAST_SHARED = 0.1  # of the links that are not their visit's first, for visits to be baskets
_SHRINKAGE = 10  # baskets
_CONTENT_ALONE, _TASTE_ALONE, _POPULARITY_EXPONENT = 0.1, 0.001, 0.25
_NEIGHBOURS = 30
_BORROWED = 30  # baskets that an item's neighbours lend it, which decide for one that seldom sells
_STRICTNESS = 4  # a pair at twice its chance keeps 1/16 of its count, and at ten times, 2/3
_ALIKE = 0.7  # how much of a complement's score goes if it is the same thing in another flavour
_HALF_LIFE = 180.0  # days, of a customer's choices
_OF_SUBSTITUTES, _OF_ACTIVITY = 0.4, 0.5  # weights, where all choices of the item itself weigh 1


@dataclass(frozen=True, eq=False)
class Baskets:
    """Pairs of items, counted on demand, so that nothing is held for items × items."""

    items: csr_array  # baskets × items, of ones
    by_item: csr_array  # items × baskets, of the baskets' weights, whose mean over the links is 1

    @classmethod
    def of(cls, links: Links) -> "Baskets":
        weights = power(links.user_degrees, _SIZE_EXPONENT)
        weights *= len(links) / (weights @ links.user_degrees)
        by_item = links.transposed.matrix()
        by_item.data = weights[by_item.indices].astype(np.float32)
        return cls(links.matrix(), by_item)

    @classmethod
    def of_visits(cls, log: Log) -> "Baskets | None":
        """None if the log shows no visits, or nearly all have one item."""
        visit = Histories.as_they_lie(log).visit
        if visit is None:
            return None
        links = Links.from_pairs(visit, log.item, int(visit[-1]) + 1, log.n_items)
        shared = 1 - np.count_nonzero(links.user_degrees) / len(links)
        return cls.of(links) if shared >= _LEAST_SHARED else None

    @cached_property
    def degrees(self) -> Float32s:
        return np.asarray(self.by_item.sum(axis=1), np.float32)

    def counts(self, profiles: csr_array) -> tuple[Float32s, Float32s]:
        """c and e of the formulas, summed over each row's weighted items: rows × the catalogue."""
        baskets = profiles @ self.by_item
        observed = (baskets @ self.items - profiles.multiply(self.degrees)).toarray()
        partners = baskets @ (np.diff(self.items.indptr) - 1).astype(np.float32)
        return observed, np.outer(partners, self.degrees / self.degrees.sum())


@dataclass(frozen=True, eq=False)
class StoredPairs:
    """What an anonymous model keeps in place of baskets."""

    observed: csr_array  # items × items, perhaps only the strongest pairs
    degrees: Float32s
    partners: Float32s  # each row's sum, if it had all pairs

    @classmethod
    def of_auto(cls, family: Arrays) -> "StoredPairs | None":
        """From the arrays of `taste` or `visit`, if the model has that family."""
        if not (pairs := unprefixed("pairs", family)):
            return None
        degrees = power(family["damping"], -2).astype(np.float32)
        layout, shape = (pairs["items"], pairs["indptr"]), (len(degrees), len(degrees))
        observed = csr_array((np.expm1(widen(pairs["values"][:, _COUNT])), *layout), shape)
        # That channel counts a pair as 1 / its basket's size, which gives the usual size away.
        diffusion = csr_array((widen(pairs["values"][:, DIFFUSION]), *layout), shape)
        size = observed.sum() / max(np.sqrt(degrees) @ (diffusion @ np.sqrt(degrees)), 1e-9)
        return cls(observed, degrees, degrees * np.float32(max(size - 1, 0)))

    @classmethod
    def of_diffusion(cls, operator: csr_array, degrees: Int64s) -> "StoredPairs":
        diagonal = operator.diagonal()
        observed = (operator - diags_array(diagonal)) * np.float32(degrees.sum() / diagonal.sum())
        return cls(observed, degrees.astype(np.float32), observed.sum(axis=1))

    def counts(self, profiles: csr_array) -> tuple[Float32s, Float32s]:
        expected = np.outer(profiles @ self.partners, self.degrees / self.degrees.sum())
        return (profiles @ self.observed).toarray(), expected


class _OfItems(BuiltIn):
    unreached = 0.0

    @property
    def serves_new_visitors(self) -> bool:
        """An item that nobody has chosen still has its content."""
        return True

    def score_histories(self, histories: Log, users: Int32s) -> Float32s:
        return self.scores(users)

    def scores(self, items: Int32s) -> Float32s:
        raise NotImplementedError


@dataclass(eq=False)
class Substitutes(_OfItems):
    content: ItemContent | None
    users: Baskets | StoredPairs | None
    degrees: Int64s

    def scores(self, items: Int32s) -> Float32s:
        taste = np.zeros((len(items), len(self.degrees)), np.float32)
        if self.users is not None:
            observed, expected = self.users.counts(_profiles(items[:, None], 1, len(self.degrees)))
            damping = (self.users.degrees + _SHRINKAGE) ** -0.5
            taste = (observed - expected).clip(0) * damping * damping[items, None]
        if self.content is None:
            return taste * self._popularity
        alike = self.content.cosines(items).clip(0) ** 2
        return (alike * (taste + _CONTENT_ALONE) + _TASTE_ALONE * taste) * self._popularity

    @cached_property
    def _popularity(self) -> Float32s:
        return power(self.degrees + 1, _POPULARITY_EXPONENT).astype(np.float32)


@dataclass(eq=False)
class Complements(_OfItems):
    content: ItemContent | None
    baskets: Baskets | StoredPairs

    def scores(self, items: Int32s) -> Float32s:
        degrees = self.baskets.degrees
        profiles, alike = _profiles(items[:, None], 1, len(degrees)), np.zeros(1, np.float32)
        if self.content is not None:
            alike = self.content.cosines(items).clip(0)
            others, cosines = highest(alike, items, _NEIGHBOURS)
            lent = (cosines**2 * degrees[others]).sum(axis=1, keepdims=True)
            weights = cosines**2 * _BORROWED / lent.clip(_BORROWED)
            profiles += _profiles(others, weights, len(degrees))
        observed, expected = self.baskets.counts(profiles)
        excess = observed * (1 - expected / observed.clip(1e-9)).clip(0) ** _STRICTNESS
        return excess * (1 - _ALIKE * alike) / (profiles @ degrees).clip(1e-3)[:, None]


@dataclass(eq=False)
class Customers(_OfItems):
    """Its scores are items × users."""

    substitutes: Substitutes
    choices: csr_array  # items × users: events, each of which fades with its age

    @classmethod
    def of(cls, log: Log, substitutes: Substitutes) -> "Customers":
        weights = np.ones(len(log))
        if log.time is not None and (clock := clock_of(log)) is not None:
            weights = faded(log.time, clock, _HALF_LIFE).clip(1e-6)
        shape = log.n_items, log.n_users
        return cls(substitutes, csr_array((weights, (log.item, log.user)), shape, np.float32))

    def scores(self, items: Int32s) -> Float32s:
        totals, activity = self._margins
        others, weights = highest(self.substitutes.scores(items), items, _NEIGHBOURS)
        weights /= (weights * totals[others]).sum(axis=1, keepdims=True).clip(1e-20)
        near = (_profiles(others, weights, len(totals)) @ self.choices).toarray()
        prior = (totals[items, None] + 1) * (_OF_SUBSTITUTES * near + _OF_ACTIVITY * activity)
        return np.asarray(self.choices[items].toarray() + prior, np.float32)

    @cached_property
    def _margins(self) -> tuple[Float32s, Float32s]:
        """Each item's choices, and each user's share of all."""
        return self.choices.sum(axis=1), self.choices.sum(axis=0) / self.choices.sum()


def _profiles(items: Int32s, weights: Float32s | float, n_items: int) -> csr_array:
    """A sparse row for each row of `items`, which may be padded with -1."""
    given = items >= 0
    values = np.broadcast_to(np.float32(weights), items.shape)[given]
    starts = starts_of(given.sum(axis=1)).astype(np.int32)  # wider ones would widen every factor
    # Sorted rows are summed in one order, so an item's list is the same alone and in a batch.
    return csr_array((values, items[given], starts), (len(items), n_items)).sorted_indices()
