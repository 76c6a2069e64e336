"""Both stages together, for one subset of the families: learning them, and scoring with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.log.links import Links
from aftertaste.recommenders.auto import blend, ranker
from aftertaste.recommenders.auto.evidence import Evidence, Families, FittingPlan, block_size
from aftertaste.recommenders.auto.ranker import Lessons
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.ranking.batches import SLICE_BYTES, Batch, Scores, rows_within
from aftertaste.recommenders.signals.shared.family import Effort
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s, Int32s, slices
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

_Part = TypeVar("_Part", blend.Slates, Lessons)

_FEWEST_LESSONS = 50
_SHORTLIST_SHARE = 1 / 16  # of a small catalogue
_SHORTEST = blend.SAMPLED
_MOST_TARGETS = 8  # of one request, in a lesson
_WAVE = 2048  # requests between two counts of the lessons


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Requests × places."""

    items: Int32s
    chances: Float32s  # of being the one item that is chosen from the shortlist
    filled: Bools

    def holds(self, k: int) -> bool:
        """Whether it settles the first k places of every request."""
        return bool(self.filled.sum(axis=1).min(initial=k) >= k)

    def scores(self, batch: Batch) -> Scores:
        """With all other items tied at zero. A last, spare place stands for any of them."""
        values = np.pad(np.where(self.filled, self.chances, np.float32(np.nan)), [(0, 0), (0, 1)])
        items, probe = np.pad(self.items, [(0, 0), (0, 1)]), batch.probe
        found = (self.items[probe.users()] == probe.items[:, None]) & self.filled[probe.users()]
        places = np.where(found.any(axis=1), found.argmax(axis=1), found.shape[1]).astype(np.int32)
        nothing = Links(np.zeros_like(batch.own.starts), places[:0], probe.n_items)
        indptr = np.arange(len(batch) + 1) * values.shape[1]
        order = np.arange(probe.n_items, dtype=np.int32)
        return Scores(
            replace(batch, own=nothing), values.ravel(), indptr, order, places[:0], places,
            items.ravel(),
        )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Stages:
    names: tuple[str, ...]  # of the families
    shortlist: int
    for_lists: Float64s  # the blend that picks the shortlist
    for_ranks: Float64s | None  # the blend that orders the rest, if it is another
    ranker: Arrays  # empty if there was too little to learn from

    def check(self, evidence: Evidence) -> None:
        """Raise `ValueError` unless there is one weight for each of the evidence's signals."""
        shape = blend.plain_sum(len(evidence.rows(self.names))).shape
        for weights in (self.for_lists, self.for_ranks):
            if weights is not None:
                check_array(weights, np.float64, *shape)
        if self.ranker:
            items = np.zeros((len(evidence), 1), np.int32)
            features = evidence.features(self.names, items)
            ranker.check(self.ranker, ranker.Table.of(features, items.astype("f4"), items == 0))

    def shortlisted(self, evidence: Evidence, bonus: Float32s | None = None) -> Shortlist:
        """`bonus` is added to each item's log odds."""
        items, found, filled = blend.shortlist(evidence, self.names, self.for_lists, self.shortlist)
        if self.ranker:
            table = ranker.Table.of(evidence.features(self.names, items), found, filled)
            found = ranker.scores(self.ranker, table, filled)
        if bonus is not None:
            found += bonus[items]
        return Shortlist(items, np.exp(ranker.log_chances(found, filled)), filled)

    def grids(
        self, evidence: Evidence, shortlist: Shortlist, bonus: Float32s | None = None
    ) -> Iterator[tuple[slice, Float32s]]:
        """Some requests at a time × items: the shortlist's chances, and negative scores below."""
        weights = self.for_lists if self.for_ranks is None else self.for_ranks
        for rows in slices(len(evidence), rows_within(SLICE_BYTES, 4 * evidence.n_items)):
            grid, filled = blend.scores(evidence, self.names, weights, rows), shortlist.filled[rows]
            if bonus is not None:
                grid += bonus
            grid -= grid.max(axis=1, keepdims=True) + 1
            listed = np.nonzero(filled)[0], shortlist.items[rows][filled]
            grid[listed] = shortlist.chances[rows][filled]
            yield rows, grid

    def lessons(
        self, evidence: Evidence, holdout: Holdout, draws: Float64s, width: int
    ) -> tuple[Lessons, int]:
        items, found, filled = blend.shortlist(evidence, self.names, self.for_lists, self.shortlist)
        hits = blend.holds(holdout.targets, items) & filled
        chosen = hits * blend.worth(holdout.targets.user_degrees)[:, None]
        rows = np.flatnonzero(hits.any(axis=1))
        table = ranker.Table.of(
            evidence.features(self.names, items, rows), found[rows], filled[rows]
        )
        lessons = Lessons.draw(table, filled[rows], chosen[rows], draws[rows], width)
        return lessons, table.strengths


def untrained(evidence: Evidence, names: tuple[str, ...], effort: Effort) -> Stages:
    """The plain sum of the signals."""
    shortlist = int(np.clip(evidence.n_items * _SHORTLIST_SHARE, _SHORTEST, effort.shortlist))
    return Stages(names, shortlist, blend.plain_sum(len(evidence.rows(names))), None, {})


def learn(
    families: Families,
    holdout: Holdout,
    subsets: Sequence[tuple[str, ...]],
    plan: FittingPlan,
    gains: Float64s,
    whole_ranks: bool = False,
) -> list[Stages]:
    """Stages for each subset of the families.

    Args:
        gains: What a target is worth at each of a list's first places.
        whole_ranks: Whether the items below the shortlist get a blend of their own.
    """
    random = generator(plan.seed, "stages")
    course = _Course(families, holdout[random.permutation(len(holdout))], plan)
    one = Evidence(families, holdout.requests[:1], plan.repeats)
    slates, width = course.slates(subsets, random)
    blended = []
    for names in subsets:
        drawn = _joined(slates.pop(0))
        for_ranks = drawn.for_ranks(~one.unseen) if whole_ranks else None
        blank = untrained(one, names, plan.effort)
        blended.append(replace(blank, for_lists=drawn.for_lists(), for_ranks=for_ranks))
    taught, learned = course.lessons(blended, min(width, _MOST_TARGETS), random), []
    for each in blended:
        parts, strengths = zip(*taught.pop(0), strict=True)
        lessons = _joined(parts)
        del parts
        enough = len(lessons.values) >= _FEWEST_LESSONS
        learned.append(
            replace(each, ranker=ranker.fit(lessons, strengths[0], gains) if enough else {})
        )
    return learned


def discounts(k: int) -> Float64s:
    """The gains of NDCG."""
    return 1 / np.log2(np.arange(k) + 2)


@dataclass(frozen=True, eq=False)
class _Course:
    """Passes over the holdout. Each gives, for each subset, a part from each block."""

    families: Families
    holdout: Holdout  # in random order
    plan: FittingPlan

    def slates(
        self, subsets: Sequence[tuple[str, ...]], random: np.random.Generator
    ) -> tuple[list[Any], int]:
        """Also returns how many targets a slate holds."""
        holdout = self.holdout[: self.plan.effort.blend_requests]
        draws, width = blend.Slates.draws(holdout.targets, random)

        def draw(evidence: Evidence, rows: slice) -> list[blend.Slates]:
            targets = holdout[rows].targets
            return [
                blend.Slates.draw(evidence, each, targets, draws[rows], width) for each in subsets
            ]

        return list(zip(*self._in_blocks(0, len(holdout), draw), strict=True)), width

    def lessons(self, stages: list[Stages], width: int, random: np.random.Generator) -> list[Any]:
        """It stops once the last subset has enough."""
        holdout, blocks = self.holdout, []
        draws = random.random((len(holdout), blend.SAMPLED + 1))

        def draw(evidence: Evidence, rows: slice) -> list[tuple[Lessons, int]]:
            return [each.lessons(evidence, holdout[rows], draws[rows], width) for each in stages]

        for wave in slices(len(holdout), _WAVE):
            blocks += self._in_blocks(wave.start, wave.stop, draw)
            if sum(len(block[-1][0].values) for block in blocks) >= self.plan.effort.lessons:
                break
        return list(zip(*blocks, strict=True))

    def _in_blocks(
        self, first: int, last: int, work: Callable[[Evidence, slice], Any]
    ) -> list[Any]:
        def run(block: slice) -> Any:
            rows = slice(first + block.start, first + block.stop)
            return work(
                Evidence(self.families, self.holdout.requests[rows], self.plan.repeats), rows
            )

        blocks = slices(last - first, block_size(self.holdout.targets.n_items))
        return list(map_threads(run, blocks, label="Learning"))


def _joined(parts: Sequence[_Part]) -> _Part:
    names = [field.name for field in fields(parts[0])]
    return type(parts[0])(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))
