"""Each user's best items: the model's, and popular ones where it has nothing more to say."""

from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s
from aftertaste.serving.audience import Audience


@dataclass(frozen=True, eq=False)
class Lists:
    """One entry for each listed item, user after user and best first."""

    user: Int32s  # in the audience's numbering
    rank: Int64s
    item: Int32s
    score: Float64s  # NaN where there is none
    popular: Bools  # whether it is listed for what everybody chooses, and not for this user


@dataclass(frozen=True, eq=False)
class Lister:
    audience: Audience
    k: int
    repeats: bool
    among: Bools | None  # the items that anybody may be offered
    seed: int

    def lists(self, fitted: Fitted, popularity: Fitted) -> Lists:
        audience, users = self.audience, self.audience.users
        unreached = fitted.model.unreached if isinstance(fitted.model, BuiltIn) else -np.inf
        linked, given = audience.linked, None if audience.as_trained else audience.histories
        for_all = isinstance(fitted.model, BuiltIn) and fitted.model.serves_new_visitors
        items, scores = self._best(fitted, given, linked | for_all, unreached)
        from_model = items >= 0
        if (short := ~from_model[:, -1]).any():
            spare, degrees = self._best(popularity, audience.histories, short, -np.inf)
            rows = np.broadcast_to(np.arange(len(users))[:, None], items.shape)
            keys = rows * (audience.histories.n_items + 1)
            new = (spare >= 0) & ~np.isin(keys + spare, (keys + items)[from_model & short[:, None]])
            places = from_model.sum(axis=1, keepdims=True) + new.cumsum(axis=1) - 1
            new &= places < self.k
            # A user with links keeps the model's own score for an item that it does not reach.
            degrees[linked] = unreached if np.isfinite(unreached) else np.nan
            items[rows[new], places[new]], scores[rows[new], places[new]] = spare[new], degrees[new]
        listed = items >= 0
        row, place = np.nonzero(listed)
        popular = ~(from_model[listed] & linked[row])
        return Lists(users[row], place + 1, items[listed], scores[listed], popular)

    def reasons(self, fitted: Fitted, lists: Lists) -> Reasons:
        kind = np.where(lists.popular, "popularity", "model").astype(object)
        because, share = np.full(len(kind), -1, np.int32), np.full(len(kind), np.nan)
        if isinstance(fitted.model, BuiltIn) and (own := ~lists.popular).any():
            found = fitted.model.reasons(self.audience.histories, lists.user[own], lists.item[own])
            kind[own], because[own], share[own] = found.kind, found.because, found.share
        return Reasons(kind, because, share)

    def _best(
        self, fitted: Fitted, histories: Log | None, wanted: Bools, unreached: float
    ) -> tuple[Int32s, Float64s]:
        """Users × k, padded with -1 and NaN, and filled in for the `wanted` users only."""
        audience, n_items = self.audience, self.audience.histories.n_items
        items = np.full((len(wanted), self.k), -1, np.int32)
        scores = np.full(items.shape, np.nan)
        # Barred items are candidates to the engine, so lists grow until enough are left.
        rows, length = np.flatnonzero(wanted), self.k if audience.barred is None else 2 * self.k
        while len(rows):
            users = audience.users[rows]
            ranking = fitted.rank(
                None,
                histories=histories,
                users=users,
                k=min(length, n_items),
                repeats=self.repeats,
                among=self.among,
                seed=self.seed,
            )
            assert ranking.top_items is not None and ranking.top_scores is not None
            reached = ranking.top_scores > unreached
            kept = reached & ~_holds(audience.barred, users, ranking.top_items)
            places = kept.cumsum(axis=1) - 1
            kept &= places < self.k
            filled = rows[np.nonzero(kept)[0]], places[kept]
            items[filled], scores[filled] = ranking.top_items[kept], ranking.top_scores[kept]
            rows = rows[(items[rows, -1] < 0) & reached[:, -1] & (length < n_items)]
            length *= 8
        return items, scores


def _holds(links: Links | None, users: Int32s, items: Int32s) -> Bools:
    """Whether each user has a link to each item of their row."""
    if links is None:
        return np.zeros(items.shape, bool)
    found = links.find(np.repeat(users, items.shape[1]), items.clip(0).ravel())
    return found.reshape(items.shape) >= 0
