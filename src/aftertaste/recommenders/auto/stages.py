"""Both stages together, for one subset of the families: learning them, and scoring with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from aftertaste.recommenders.auto import blend, ranker
from aftertaste.recommenders.auto.evidence import Evidence, Families, Plan, block_size
from aftertaste.recommenders.auto.examples import Examples
from aftertaste.recommenders.ranking.batches import slices
from aftertaste.recommenders.signals.shared.family import Effort
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Float64s, Int32s
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

_Part = TypeVar("_Part", blend.Slates, ranker.Lessons)

_FEWEST_LESSONS = 50
_SHORTLIST_SHARE = 1 / 16  # of a small catalogue
_SHORTEST = 48


@dataclass(frozen=True, eq=False)
class Stages:
    names: tuple[str, ...]  # of the families
    shortlist: int
    for_lists: Float64s  # the blend that picks the shortlist
    for_ranks: Float64s | None  # the blend that orders the rest, if it is another
    ranker: Arrays  # empty if there was too little to learn from

    def score(self, evidence: Evidence, boost: Float32s | None = None) -> Float32s:
        """Requests × items. On the shortlist a score is the item's chance of being the one chosen
        from it, after each is multiplied by its `boost`. Below it, scores are negative."""
        grid = blend.scores(evidence, self.names, self.for_lists)
        items, filled = blend.best(evidence, grid, self.shortlist)
        found = np.take_along_axis(grid, items, 1)
        if self.ranker:
            found = ranker.scores(self.ranker, self._table(evidence, items, found, filled))
        if boost is not None:
            found += np.log(boost[items].clip(1e-9))
        if self.for_ranks is not None:
            grid = blend.scores(evidence, self.names, self.for_ranks)
        grid -= grid.max(axis=1, keepdims=True) + 1
        chances = np.exp(ranker.log_chances(found, filled))
        grid[np.nonzero(filled)[0], items[filled]] = chances[filled]
        return grid

    def lessons(
        self, evidence: Evidence, examples: Examples, draws: Float64s, width: int
    ) -> tuple[ranker.Lessons, int]:
        grid = blend.scores(evidence, self.names, self.for_lists)
        items, filled = blend.best(evidence, grid, self.shortlist)
        hits = blend.holds(examples.targets, items) & filled
        table = self._table(evidence, items, np.take_along_axis(grid, items, 1), filled)
        chosen = (hits / np.sqrt(examples.targets.user_degrees)[:, None]).astype(np.float32)
        return ranker.Lessons.draw(table, filled, chosen, draws, width), table.strengths

    def _table(
        self, evidence: Evidence, items: Int32s, first_stage: Float32s, filled: Bools
    ) -> ranker.Table:
        return ranker.Table.of(evidence.features(self.names, items), first_stage, filled)


def untrained(evidence: Evidence, names: tuple[str, ...], effort: Effort) -> Stages:
    """The plain sum of the signals."""
    shortlist = int(np.clip(evidence.n_items * _SHORTLIST_SHARE, _SHORTEST, effort.shortlist))
    return Stages(names, shortlist, blend.plain_sum(len(evidence.rows(names))), None, {})


def learn(
    families: Families,
    examples: Examples,
    subsets: Sequence[tuple[str, ...]],
    plan: Plan,
    importance: Float32s | None = None,
) -> list[Stages]:
    """Stages for each subset. With `importance`, each item's weight as a target, the items below
    the shortlist get a blend of their own, for the ranking score."""
    random, repeats, effort = generator(plan.seed, "stages"), plan.repeats, plan.effort
    examples = examples[random.permutation(len(examples))]

    def in_blocks(count: int, work: Callable[[Evidence, slice], list[Any]]) -> list[Any]:
        blocks = slices(min(count, len(examples)), block_size(examples.targets.n_items))
        results = map_threads(
            lambda rows: work(Evidence(families, examples.requests[rows], repeats), rows),
            blocks,
            label="Learning",
        )
        return list(zip(*results, strict=True))

    one = Evidence(families, examples.requests[:1], repeats)
    stages = [untrained(one, names, effort) for names in subsets]
    draws, width = blend.Slates.draws(examples[: effort.blend_requests].targets, random)
    drawn = in_blocks(
        effort.blend_requests,
        lambda evidence, rows: [
            blend.Slates.draw(evidence, names, examples[rows].targets, draws[rows], width)
            for names in subsets
        ],
    )
    for place in range(len(stages)):
        slates = _joined(drawn.pop(0))
        for_ranks = None if importance is None else slates.for_ranks(importance)
        stages[place] = replace(stages[place], for_lists=slates.for_lists(), for_ranks=for_ranks)

    width = min(width, 8)
    draws = random.random((len(examples), ranker.SAMPLED + 1))
    taught = in_blocks(
        len(examples),
        lambda evidence, rows: [
            each.lessons(evidence, examples[rows], draws[rows], width) for each in stages
        ],
    )
    for place in range(len(stages)):
        parts, strengths = zip(*taught.pop(0), strict=True)
        lessons = _joined(parts)
        del parts
        if len(lessons.values) >= _FEWEST_LESSONS:
            stages[place] = replace(stages[place], ranker=ranker.fit(lessons, strengths[0]))
    return stages


def _joined(parts: Sequence[_Part]) -> _Part:
    names = [field.name for field in fields(parts[0])]
    return type(parts[0])(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))
