"""Accuracy and diversity, from ranks and lists. Accuracy is its expected value over tied scores.

If a held-out item has g of its user's n candidates above it, and is one of t that tie, it is
equally likely to stand at each position p from g + 1 to g + t. So

    ranking score = (g + (t + 1)/2) / n          0.5 by chance; lower is better
    hit           = P(p ≤ k)                     precision and recall add these for each user
    DCG           = E[1 / log₂(p + 1) if p ≤ k]  NDCG is a user's sum, over the best possible

In a replay, a request takes the user's place in these, and users stay the independent units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from aftertaste.holdout.splits import Split
from aftertaste.inference.estimates import Observations, first_of_each
from aftertaste.inference.verdicts import RANKING_SCORE_BAND
from aftertaste.log.links import Links
from aftertaste.recommenders.protocol import ACCURACY as ACCURACY
from aftertaste.recommenders.protocol import NICHE_DEGREE
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s

HOT_SHARE = 1 / 3  # of the training links
_TOP_K_BAND = 0.02  # a share of the metric's value

TOP_K = tuple(metric for metric in ACCURACY if metric != "ranking_score")


def band(metric: str, level: float) -> float:
    """The largest negligible difference in a metric whose value is about `level`."""
    return RANKING_SCORE_BAND if metric.endswith(("ranking_score", "auc")) else _TOP_K_BAND * level


def item_classes(degrees: Int64s) -> dict[str, Bools]:
    """Masks over the catalogue. Hot items are the most popular that hold a third of the links."""
    held = np.cumsum((np.bincount(degrees) * np.arange(degrees.max() + 1))[::-1])
    least_hot = degrees.max() - np.searchsorted(held, HOT_SHARE * held[-1])
    hot = degrees >= max(least_hot, NICHE_DEGREE + 1)
    return {
        "unseen": degrees == 0,
        "niche": (degrees > 0) & (degrees <= NICHE_DEGREE),
        "middling": (degrees > NICHE_DEGREE) & ~hot,
        "hot": hot,
    }


def candidate_counts(split: Split) -> Int32s:
    """How many items are ranked for each row of the probe."""
    among = split.candidates
    offered = split.train.n_items if among is None else int(among.sum())
    return (offered - split.own_counts(among) * (not split.repeats)).astype(np.int32)


def candidates_in_group(
    probe: Links, groups: Int32s, offered: Bools, hidden: Links | None
) -> Int32s:
    """For each probe link, how many `offered` items of its item's group its row does not hide."""
    size = np.int64(groups.max() + 1)
    counts = np.bincount(groups[offered], minlength=size)[groups[probe.items]]
    if hidden is not None:
        own = np.sort((hidden.users() * size + groups[hidden.items])[offered[hidden.items]])
        wanted = probe.users() * size + groups[probe.items]
        counts -= np.searchsorted(own, wanted, "right") - np.searchsorted(own, wanted)
    return counts.astype(np.int32)


@dataclass(frozen=True, eq=False)
class Ranks:
    """Where probe links fell among their users' candidates. A user's links lie together."""

    user: Int32s
    item: Int32s
    greater: Int32s  # g
    tied: Int32s  # t, the link's own item included
    candidates: Int32s  # n
    complete: bool = True  # false for given lists, which place only the first few items
    request: Int32s | None = None  # of each link, in a replay

    @classmethod
    def of(cls, ranking: Ranking, probe: Links) -> "Ranks":
        """`ranking.users` must be in rising order, and include every user of the probe."""
        candidates = np.repeat(ranking.candidates, probe.user_degrees[ranking.users])
        return cls(probe.users(), probe.items, ranking.greater, ranking.tied, candidates)

    @classmethod
    def on(cls, split: Split, ranking: Ranking, complete: bool = True) -> "Ranks":
        """Of a split, which may be a replay's."""
        return replace(cls.of(ranking, split.probe), complete=complete)._of_users(split)

    @classmethod
    def by_chance(cls, split: Split) -> "Ranks":
        """What a constant scorer gives."""
        row = split.probe.users()
        tied = candidate_counts(split)[row]
        return cls(row, split.probe.items, np.zeros_like(row), tied, tied)._of_users(split)

    def _of_users(self, split: Split) -> "Ranks":
        if split.requests is None:
            return self
        return replace(self, user=split.users[self.user], request=self.user)

    def among(self, items: Bools) -> "Ranks":
        """The links of some items alone. Their candidates stay as they are."""
        return self.where(items[self.item])

    def where(self, kept: Bools | Int32s) -> "Ranks":
        """Some of the links, in rising order."""
        names = "user", "item", "greater", "tied", "candidates"
        request = None if self.request is None else self.request[kept]
        return replace(self, request=request, **{x: getattr(self, x)[kept] for x in names})

    def accuracy(self, k: int) -> dict[str, Observations]:
        return {
            "ranking_score": self.ranking_score(),
            "ndcg": self._by_user(self._sums(self.ndcg(k).value)),
            "precision": self._by_user(self._sums(self.hits(k)) / k),
            "recall": self._by_user(self._sums(self.hits(k)) / self._counts),
            "hit_rate": self._by_user(1 - self._chance_of_no_hit(k)),
        }

    def accuracies(self, cutoffs: Sequence[int]) -> dict[str, Observations]:
        """At the first list length and, if there are several, at each, as in "ndcg@20"."""
        observed = self.accuracy(cutoffs[0])
        for k in cutoffs if len(cutoffs) > 1 else ():
            observed |= {
                f"{name}@{k}": each for name, each in self.accuracy(k).items() if name in TOP_K
            }
        return observed

    def by_link(self, metric: str, k: int) -> Observations:
        """Each link's part in the "ranking_score", its complement "auc", "ndcg" or "hits"."""
        if metric == "auc":
            return Observations(self.user, 1 - self.ranking_score().value)
        if metric == "hits":
            return Observations(self.user, self.hits(k))
        return self.ndcg(k) if metric == "ndcg" else self.ranking_score()

    def ranking_score(self) -> Observations:
        if not self.complete:
            return Observations(self.user, np.full(len(self.user), np.nan))
        place = self.greater + (self.tied + 1) / 2  # beyond all, for an item that a model lacks
        return Observations(self.user, place / np.maximum(self.candidates, place))

    def ndcg(self, k: int) -> Observations:
        """Each link's part in its user's NDCG. A user's weights add up to one."""
        k = min(k, int(self.candidates.max(initial=1)))
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        first, last = np.minimum(self.greater, k), np.minimum(self.greater + self.tied, k)
        counts = np.repeat(self._counts, self._counts)
        value = (gains[last] - gains[first]) / self.tied / gains[np.minimum(counts, k)]
        return Observations(self.user, value, 1 / counts)

    def reciprocal_rank(self, k: int) -> Observations:
        """E[1 / p if p ≤ k], whose mean is MRR where each request has one link."""
        k = min(k, int(self.candidates.max(initial=1)))
        sums = np.append(0, np.cumsum(1 / np.arange(1, k + 1)))
        first, last = np.minimum(self.greater, k), np.minimum(self.greater + self.tied, k)
        return Observations(self.user, (sums[last] - sums[first]) / self.tied)

    def hits(self, k: int) -> Float64s:
        """Each link's chance of being among its user's first k."""
        return np.clip(k - self.greater.astype(np.int64), 0, self.tied) / self.tied

    def _chance_of_no_hit(self, k: int) -> Float64s:
        """Only a user's best group of tied links matters: if it misses the list, so do the rest."""
        greater = np.minimum.reduceat(self.greater, self._firsts)
        best = self.greater == np.repeat(greater, self._counts)
        tied = np.maximum.reduceat(self.tied * best, self._firsts)
        others = tied - self._sums(best.astype(np.float64))
        places = np.clip(k - greater.astype(np.int64), 0, tied)
        # C(others, places) / C(tied, places); the gamma function's poles make it zero when due.
        return np.exp(
            (gammaln(others + 1) - gammaln(others - places + 1))
            - (gammaln(tied + 1) - gammaln(tied - places + 1))
        )

    @cached_property
    def _firsts(self) -> Int64s:
        return first_of_each(self.user if self.request is None else self.request)

    @cached_property
    def _counts(self) -> Int64s:
        return np.diff(self._firsts, append=len(self.user))

    def _sums(self, values: Float64s) -> Float64s:
        return np.add.reduceat(values, self._firsts)

    def _by_user(self, values: Float64s) -> Observations:
        return Observations(self.user[self._firsts], values)


@dataclass(frozen=True, eq=False)
class TopLists:
    """Top-k lists, seen through a part of the catalogue."""

    users: Int32s
    items: Int32s  # users × k, padded with -1
    train: Links
    among: Bools  # the part of the catalogue

    def personalisation(self) -> Observations:
        """The chance that an item on one user's list is missing from another's."""
        if len(self.users) < 2:
            return Observations(self.users[:0], np.empty(0))
        return self._mean_by_user(1 - (self._listings - 1) / (len(self.users) - 1))

    def novelty(self) -> Observations:
        """Mean self-information in bits. An item without a link counts as having one."""
        users = np.count_nonzero(self.train.user_degrees)
        return self._mean_by_user(np.log2(users / np.maximum(self.train.item_degrees, 1)))

    def share(self) -> Observations:
        """How much of each list that part of the catalogue fills."""
        places = (self.items >= 0).sum(axis=1)
        return Observations(self.users, self._counted.sum(axis=1) / np.maximum(places, 1))

    def coverage(self) -> float:
        return float((self._listings[self.among] > 0).mean()) if self.among.any() else np.nan

    def gini(self) -> float:
        """0 if all items are listed equally often, near 1 if a few take every place."""
        counts = np.sort(self._listings[self.among])
        if not counts.any():
            return np.nan
        places = 2 * np.arange(len(counts)) - (len(counts) - 1)
        return float((places * counts).sum() / counts.sum() / len(counts))

    @cached_property
    def _counted(self) -> Bools:
        return (self.items >= 0) & self.among[self.items]

    @cached_property
    def _listings(self) -> Int64s:
        return np.bincount(self.items[self._counted], minlength=self.train.n_items)

    def _mean_by_user(self, of_item: Float64s) -> Observations:
        places = self._counted.sum(axis=1)
        totals = np.where(self._counted, of_item[self.items], 0).sum(axis=1)
        return Observations(self.users, totals / np.maximum(places, 1)).where(places > 0)
