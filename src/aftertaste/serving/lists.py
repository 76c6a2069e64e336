"""Each user's best items: the model's, and popular ones where it has nothing more to say."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, blocks_of, slices, starts_of
from aftertaste.runtime.options import require_memory
from aftertaste.serving.askers import Askers
from aftertaste.serving.caps import Caps

BYTES_PER_ROW = 150
_MOST_PLACES = 2**22  # of the lists that are held at once while they grow
_MOST_EXPLAINED = 2**16  # entries at once
_POOLED_CANDIDATES = 4000  # of the users who are ranked together, each among all of them


@dataclass(frozen=True, eq=False)
class Lists:
    """One entry for each listed item, user after user and best first."""

    user: Int32s  # in the askers' numbering
    rank: Int64s
    item: Int32s  # the candidates that the model lacks are numbered after its own items
    score: Float64s  # NaN where there is none
    popular: Bools  # whether it is listed for what everybody chooses, and not for this user


@dataclass(frozen=True, eq=False)
class Lister:
    askers: Askers
    k: int
    repeats: bool
    among: Bools | None  # the items that anybody may be offered
    seed: int
    caps: Caps | None = None
    candidates: Links | None = None  # each user's, if they differ
    unknown: Links | None = None  # each user's candidates that the model lacks, which come last

    def lists(self, fitted: Fitted, popularity: Fitted | None) -> Lists:
        """Without `popularity`, a list ends with the last item that the model reaches."""
        users, linked = self.askers.users, self.askers.linked
        require_memory(BYTES_PER_ROW * self.k * len(users), "Listing", "ask for fewer lists")
        if self.askers.barred is None and self.caps is None and self.candidates is None:
            ranked = self._ranked(fitted, popularity, users, linked, self.among, self.k)
        else:
            ranked = self._sifted(fitted, popularity)
        items, scores, from_model = ranked
        if self.unknown is not None:
            self._append_unknown(items, self.unknown.rows(users)[0])
        listed = items >= 0
        row, place = np.nonzero(listed)
        popular = ~(from_model[listed] & linked[row])
        return Lists(users[row], place + 1, items[listed], scores[listed], popular)

    def reasons(self, fitted: Fitted, lists: Lists) -> Reasons:
        kind = np.where(lists.popular, "popularity", "model").astype(object)
        because, share = np.full(len(kind), -1, np.int32), np.full(len(kind), np.nan)
        if isinstance(model := fitted.model, BuiltIn):
            personal = np.flatnonzero(~lists.popular)
            for own in (personal[block] for block in slices(len(personal), _MOST_EXPLAINED)):
                found = model.reasons(self.askers.histories, lists.user[own], lists.item[own])
                kind[own], because[own], share[own] = found.kind, found.because, found.share
        if self.unknown is not None:
            kind[lists.item >= self.askers.histories.n_items] = None
        return Reasons(kind, because, share)

    def _sifted(self, fitted: Fitted, popularity: Fitted | None) -> tuple[Int32s, Float64s, Bools]:
        """`_ranked`, under the rules that the engine lacks. Lists grow until k items pass them."""
        users, linked = self.askers.users, self.askers.linked
        shape = len(users), self.k
        items, scores = np.full(shape, -1, np.int32), np.full(shape, np.nan)
        from_model = np.zeros(shape, bool)
        for rows, among, length in self._pools():
            offered = self.askers.histories.n_items if among is None else int(among.sum())
            while len(rows) and (length := min(length, offered)):
                short = []
                for block in slices(len(rows), max(_MOST_PLACES // length, 1)):
                    some = rows[block]
                    ranked = self._ranked(
                        fitted, popularity, users[some], linked[some], among, length
                    )
                    kept = self._passing(users[some], ranked[0])
                    places = kept.cumsum(axis=1) - 1
                    kept &= places < self.k
                    at = some[np.nonzero(kept)[0]], places[kept]
                    items[at], scores[at], from_model[at] = (each[kept] for each in ranked)
                    short.append(some[(items[some, -1] < 0) & (ranked[0][:, -1] >= 0)])
                rows, length = np.concatenate(short), 8 * length * (length < offered)
        return items, scores, from_model

    def _pools(self) -> Iterator[tuple[Int64s, Bools | None, int]]:
        """Rows of the askers, the items to rank for them, and the length of list to start with."""
        users = self.askers.users
        if self.candidates is None:
            yield np.arange(len(users)), self.among, (2 if self.caps is None else 4) * self.k
            return
        rows = np.flatnonzero(sizes := self.candidates.user_degrees[users])
        for first, last in blocks_of(starts_of(sizes[rows]), _POOLED_CANDIDATES):
            pool = np.zeros(self.candidates.n_items, bool)
            pool[self.candidates.rows(users[rows[first:last]])[0].items] = True
            yield rows[first:last], pool if self.among is None else pool & self.among, len(pool)

    def _passing(self, users: Int32s, items: Int32s) -> Bools:
        kept = items >= 0
        if self.askers.barred is not None:
            kept &= ~self.askers.barred.holds(items.clip(0), users)
        if self.candidates is not None:
            kept &= self.candidates.holds(items.clip(0), users)
        return kept if self.caps is None else self.caps.within(items, kept)

    def _ranked(
        self,
        fitted: Fitted,
        popularity: Fitted | None,
        users: Int32s,
        linked: Bools,
        among: Bools | None,
        length: int,
    ) -> tuple[Int32s, Float64s, Bools]:
        """Users × length: items padded with -1, their scores, and which are the model's."""
        histories, model = self.askers.histories, fitted.model
        unreached = model.unreached if isinstance(model, BuiltIn) else -np.inf
        served = linked | (isinstance(model, BuiltIn) and model.serves_new_visitors)

        def best(
            ranker: Fitted, given: Log | None, wanted: Bools, floor: float
        ) -> tuple[Int32s, Float64s]:
            items = np.full((len(users), length), -1, np.int32)
            scores, k = np.full(items.shape, np.nan), min(length, histories.n_items)
            if wanted.any():
                ranking = ranker.rank(
                    None, histories=given, users=users[wanted], k=k, repeats=self.repeats,
                    among=among, seed=self.seed,
                )  # fmt: skip
                assert ranking.top_items is not None and ranking.top_scores is not None
                reached = ranking.top_scores > floor
                items[wanted, :k] = np.where(reached, ranking.top_items, -1)
                scores[wanted, :k] = np.where(reached, ranking.top_scores, np.nan)
            return items, scores

        items, scores = best(
            fitted, None if self.askers.as_trained else histories, served, unreached
        )
        from_model = items >= 0
        if popularity is not None and (short := ~from_model[:, -1]).any():
            spare, degrees = best(popularity, histories, short, -np.inf)
            rows = np.broadcast_to(np.arange(len(users))[:, None], items.shape)
            keys = rows * (histories.n_items + 1)
            new = (spare >= 0) & ~np.isin(keys + spare, (keys + items)[from_model & short[:, None]])
            places = from_model.sum(axis=1, keepdims=True) + new.cumsum(axis=1) - 1
            new &= places < length
            # A user with links keeps the model's own score for an item that it does not reach.
            degrees[linked] = unreached if np.isfinite(unreached) else np.nan
            items[rows[new], places[new]], scores[rows[new], places[new]] = spare[new], degrees[new]
        return items, scores, from_model

    def _append_unknown(self, items: Int32s, unknown: Links) -> None:
        """`unknown` has a row for each row of `items`, whose free places it fills."""
        row = unknown.users()
        place = (items >= 0).sum(axis=1)[row] + np.arange(len(row)) - unknown.starts[row]
        fits = place < self.k
        items[row[fits], place[fits]] = self.askers.histories.n_items + unknown.items[fits]
