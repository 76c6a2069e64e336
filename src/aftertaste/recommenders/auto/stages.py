"""Scoring with both stages: here `auto`'s lists are made.

An item on a request's shortlist scores its chance of being the one chosen from it. Below the
shortlist, scores are those of candidate generation, shifted to be negative.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.log.links import Links
from aftertaste.recommenders.auto import candidates, ranker
from aftertaste.recommenders.auto.families import Signals
from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.ranking.batches import SLICE_BYTES, ScoreRows, UserBatch, rows_within
from aftertaste.recommenders.signals.family import prefixed, unprefixed
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s, Int32s, Int64s, slices


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Requests × places."""

    items: Int32s
    chances: Float32s
    filled: Bools

    def settles(self, k: int) -> bool:
        """Whether it fills the first k places of every request's list."""
        return bool(self.filled.sum(axis=1).min(initial=k) >= k)

    def mixed(self, rows: Int64s, other: "Shortlist", share: float) -> "Shortlist":
        """These rows give a share of their chances to `other`, which has a row for each."""
        spare = [(0, 0), (0, other.items.shape[1])]
        items, filled = np.pad(self.items, spare), np.pad(self.filled, spare)
        chances, width = np.pad(self.chances * self.filled, spare), self.items.shape[1]
        theirs = other.chances * other.filled * np.float32(share)
        same = (self.items[rows, :, None] == other.items[:, None]) & self.filled[rows, :, None]
        chances[rows, :width] *= 1 - share
        chances[rows, :width] += (same * theirs[:, None]).sum(axis=2)
        items[rows, width:], chances[rows, width:] = other.items, theirs
        filled[rows, width:] = other.filled & ~same.any(axis=1)
        return Shortlist(items, chances, filled)

    def scores(self, batch: UserBatch) -> ScoreRows:
        """With all other items tied at zero. A last, spare place stands for any of them."""
        probe, shape = batch.probe, (len(self.items), self.items.shape[1] + 1)
        values, columns = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
        values[:, :-1], columns[:, :-1] = np.where(self.filled, self.chances, np.nan), self.items
        places = probe.items
        if len(probe):
            found = (self.items[probe.users()] == probe.items[:, None]) & self.filled[probe.users()]
            places = np.where(found.any(axis=1), found.argmax(axis=1), shape[1] - 1).astype(
                np.int32
            )
        # Hidden items are on no shortlist, so none is left for the engine to hide.
        nothing = Links(np.zeros_like(batch.own.starts), places[:0], probe.n_items)
        return ScoreRows(
            replace(batch, own=nothing),
            values.ravel(),
            indptr=np.arange(len(batch) + 1) * values.shape[1],
            order=np.arange(probe.n_items, dtype=np.int32),
            own=places[:0],
            probe=places,
            columns=columns.ravel(),
        )


@dataclass(frozen=True, eq=False)
class Stages:
    """The learnt weights, for one subset of the families."""

    names: tuple[str, ...]  # of the families
    shortlist: int  # its length
    for_lists: Float64s  # the weights of `candidates.py` that pick the shortlist
    for_ranks: Float64s | None  # those that order the rest, if they are others
    ranker: Arrays  # empty if it would not improve on the first stage

    @classmethod
    def of(cls, arrays: Arrays) -> "Stages":
        check_array(arrays["shortlist"], np.integer)
        require(arrays["families"].dtype.kind == "U", "the names of families")
        weights = arrays["for lists"], arrays.get("for ranks"), unprefixed("ranker", arrays)
        return cls(tuple(arrays["families"].tolist()), int(arrays["shortlist"]), *weights)

    def arrays(self) -> Arrays:
        """Under the names that model files use."""
        return {
            "families": np.array(self.names),
            "shortlist": np.array(self.shortlist),
            "for lists": self.for_lists,
            **({} if self.for_ranks is None else {"for ranks": self.for_ranks}),
            **prefixed("ranker", self.ranker),
        }

    def candidates(self, signals: Signals) -> tuple[Int32s, Float32s, Bools]:
        return candidates.shortlist(signals, self.names, self.for_lists, self.shortlist)

    def shortlisted(self, signals: Signals, bonus: Float32s | None = None) -> Shortlist:
        """Generate candidates, and rank them. `bonus` is added to each item's log odds."""
        items, scores, filled = self.candidates(signals)
        if self.ranker:
            table = ranker.FeatureTable.of(signals.features(self.names, items), scores, filled)
            scores = ranker.scores(self.ranker, table, filled)
        if bonus is not None:
            scores += bonus[items]
        return Shortlist(items, np.exp(ranker.log_chances(scores, filled)), filled)

    def grids(
        self, signals: Signals, shortlist: Shortlist, bonus: Float32s | None = None
    ) -> Iterator[tuple[slice, Float32s]]:
        """The whole catalogue's scores, for some of the requests at a time."""
        weights = self.for_lists if self.for_ranks is None else self.for_ranks
        for rows in slices(len(signals), rows_within(SLICE_BYTES, 4 * signals.n_items)):
            grid = candidates.scores(signals, self.names, weights, rows)
            if bonus is not None:
                grid += bonus
            grid -= grid.max(axis=1, keepdims=True) + 1
            filled = shortlist.filled[rows]
            listed = np.nonzero(filled)[0], shortlist.items[rows][filled]
            grid[listed] = shortlist.chances[rows][filled]
            yield rows, grid

    def check(self, signals: Signals) -> None:
        """Raise `ValueError` unless there is a weight for each signal and feature."""
        shape = candidates.initial_weights(len(signals.rows(self.names))).shape
        for weights in (self.for_lists, self.for_ranks):
            if weights is not None:
                check_array(weights, np.float64, *shape)
        if self.ranker:
            items = np.zeros((len(signals), 1), np.int32)
            features = signals.features(self.names, items)
            table = ranker.FeatureTable.of(features, items.astype(np.float32), items == 0)
            ranker.check(self.ranker, table)
