"""Learning both stages from a holdout, for any number of subsets of the families.

One pass over its requests draws examples for candidate generation, which serve every subset. A
second makes shortlists with the weights learnt from those, and draws the ranker's examples from
them. Within a pass, each block's signals are worked out once.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.recommenders.auto import candidates, ranker
from aftertaste.recommenders.auto.admission import Admission
from aftertaste.recommenders.auto.examples import (
    SAMPLED,
    GeneratorExamples,
    RankerExamples,
    concatenated,
    target_weight,
)
from aftertaste.recommenders.auto.families import Families, FittingPlan, Signals, names_for
from aftertaste.recommenders.auto.periods import UpdatedFamilies
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.budget import Budget
from aftertaste.runtime.arrays import Float64s, Int64s, slices
from aftertaste.runtime.machine import release_freed_memory
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

_Drawn = TypeVar("_Drawn")
_Names = tuple[str, ...]

_SHORTLIST_SHARE = 1 / 16  # of a small catalogue
_FEWEST_FOR_RANKER = 50  # examples
_MOST_RANKER_TARGETS = 8  # of one example
_ROUND = 2048  # requests between two counts of the ranker's examples


class Learner:
    """For one holdout. Subsets with the same admitted families get the same `Stages`.

    Args:
        gains: What a target is worth at each of a list's first places.
        whole_ranks: Whether the items below the shortlist get weights of their own.
    """

    def __init__(
        self,
        periods: UpdatedFamilies,
        holdout: Holdout,
        plan: FittingPlan,
        gains: Float64s,
        whole_ranks: bool = False,
    ) -> None:
        random = generator(plan.seed, "stages")
        self.names = names_for(periods.families[0], holdout.task)  # all that have something to say
        self._periods, self._holdout = periods, holdout[random.permutation(len(holdout))]
        self._plan, self._gains, self._whole_ranks = plan, gains, whole_ranks
        self._any_signals = Signals(periods.families[0], holdout.requests[:1], plan.repeats)
        examples = self._generator_examples(random)
        owners = candidates.owners(self._any_signals, self.names)
        admits = [True, *(each.admits for each in self._any_signals.rows(self.names).values())]
        self._admission = Admission(examples, owners, np.array(admits))
        self._width = min(examples.targets.shape[1], _MOST_RANKER_TARGETS)
        self._uniforms = random.random((len(holdout), SAMPLED + 1))
        self._admitted = {self.names: self._admission.admitted(self.names)}
        self._learned: dict[_Names, Stages] = {}

    def learn(self, subsets: Sequence[Collection[str]]) -> list[Stages]:
        admitted = [self._admit(each) for each in subsets]
        if new := [names for names in dict.fromkeys(admitted) if names not in self._learned]:
            stages = list(map_threads(self._first_stage, new))
            examples = self._ranker_examples(stages)
            ranked = map_threads(
                lambda i: self._with_ranker(stages[i], examples[i]), range(len(new))
            )
            self._learned.update(zip(new, ranked, strict=True))
        return [self._learned[names] for names in admitted]

    def _admit(self, subset: Collection[str]) -> _Names:
        """Leaving out a family that would not be admitted changes nothing."""
        names = tuple(name for name in self.names if name in ("popularity", *subset))
        for offered, admitted in self._admitted.items():
            if set(admitted) <= set(names) <= set(offered):
                return admitted
        return self._admitted.setdefault(names, self._admission.admitted(names))

    def _first_stage(self, names: _Names) -> Stages:
        admission, seen = self._admission, ~self._any_signals.unseen
        return replace(
            untrained(self._any_signals, names, self._plan.budget),
            for_lists=admission.weights_for_lists(names),
            for_ranks=admission.weights_for_ranks(names, seen) if self._whole_ranks else None,
        )

    def _with_ranker(self, stages: Stages, blocks: list[tuple[RankerExamples, int]]) -> Stages:
        examples, n_scores = concatenated([part for part, _ in blocks]), blocks[0][1]
        blocks.clear()  # examples are large
        release_freed_memory()
        if len(examples) < _FEWEST_FOR_RANKER:
            return stages
        return replace(stages, ranker=ranker.fit(examples, n_scores, self._gains))

    def _generator_examples(self, random: np.random.Generator) -> GeneratorExamples:
        holdout = self._holdout[: self._plan.budget.generator_examples]
        uniforms, width = GeneratorExamples.uniforms(holdout.targets, random)

        def draw(signals: Signals, rows: Int64s) -> GeneratorExamples:
            sampling = holdout[rows].targets, uniforms[rows], width
            return GeneratorExamples.draw(signals, self.names, *sampling)

        return concatenated(self._in_blocks(slice(0, len(holdout)), self.names, draw))

    def _ranker_examples(self, stages: list[Stages]) -> list[list[tuple[RankerExamples, int]]]:
        """For each of the stages, those of each block, with their table's `n_scores`."""

        def draw_for(each: Stages, signals: Signals, rows: Int64s) -> tuple[RankerExamples, int]:
            targets = self._holdout[rows].targets
            items, scores, filled = each.candidates(signals)
            labels = (targets.holds(items) & filled) * target_weight(targets.user_degrees)[:, None]
            hit = np.flatnonzero(labels.any(axis=1))
            features = signals.features(each.names, items, hit)
            table = ranker.FeatureTable.of(features, scores[hit], filled[hit])
            sampling = filled[hit], labels[hit], self._uniforms[rows][hit], self._width
            return RankerExamples.draw(table.values, *sampling), table.n_scores

        def draw(signals: Signals, rows: Int64s) -> list[tuple[RankerExamples, int]]:
            return [draw_for(each, signals, rows) for each in stages]

        names, blocks = {name for each in stages for name in each.names}, []
        for rows in slices(len(self._holdout), _ROUND):
            blocks += self._in_blocks(rows, names, draw)
            if sum(len(block[-1][0]) for block in blocks) >= self._plan.budget.ranker_examples:
                break
        return [list(each) for each in zip(*blocks, strict=True)]

    def _in_blocks(
        self, rows: slice, names: Collection[str], draw: Callable[[Signals, Int64s], _Drawn]
    ) -> list[_Drawn]:
        requests = self._holdout.requests

        def run(block: tuple[Families, Int64s]) -> _Drawn:
            families, some = block[0], rows.start + block[1]
            return draw(Signals(families, requests[some], self._plan.repeats), some)

        release_freed_memory()
        return list(map_threads(run, self._periods.blocks(requests[rows], names), label="Learning"))


def untrained(signals: Signals, names: _Names, budget: Budget) -> Stages:
    """The initial weights, and no ranker."""
    size = int(np.clip(signals.n_items * _SHORTLIST_SHARE, SAMPLED, budget.shortlist))
    return Stages(names, size, candidates.initial_weights(len(signals.rows(names))), None, {})


def discounts(k: int) -> Float64s:
    """The gains of NDCG."""
    return 1 / np.log2(np.arange(k) + 2)
