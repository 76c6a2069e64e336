"""Learning both stages from a holdout, for any number of subsets of the families.

One pass over its requests draws examples for candidate generation. A second makes shortlists with
the weights learnt from those, and draws the ranker's examples from them. Within a pass, each
block's signals are worked out once, for all the subsets.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.recommenders.auto import candidates, ranker
from aftertaste.recommenders.auto.examples import (
    SAMPLED,
    GeneratorExamples,
    RankerExamples,
    concatenated,
    holds,
    target_weight,
)
from aftertaste.recommenders.auto.families import Families, FittingPlan, Signals
from aftertaste.recommenders.auto.logit import Loss, minimise, pairwise_loss, softmax_loss
from aftertaste.recommenders.auto.periods import Periods
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.budget import Budget
from aftertaste.runtime.arrays import Bools, Float32s, Float64s, Int64s, slices
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

_Drawn = TypeVar("_Drawn")

_SHORTLIST_SHARE = 1 / 16  # of a small catalogue
_RIDGES = 2.0, 20.0, 20.0, 20.0  # on a signal's weight, and on the three ways in which it varies
_INDEPENDENT_PAIRS = 16  # what all of one target's pairs with negatives count as
_FEWEST_FOR_RANKER = 50  # examples
_MOST_RANKER_TARGETS = 8  # of one example
_ROUND = 2048  # requests between two counts of the ranker's examples


def learn(
    periods: Periods,
    holdout: Holdout,
    subsets: Sequence[tuple[str, ...]],
    plan: FittingPlan,
    gains: Float64s,
    whole_ranks: bool = False,
) -> list[Stages]:
    """Stages for each subset of the families.

    Args:
        gains: What a target is worth at each of a list's first places.
        whole_ranks: Whether the items below the shortlist get weights of their own.
    """
    random = generator(plan.seed, "stages")
    if holdout.requests.updated is not None and holdout.targets_seen.any():
        holdout = holdout.of_seen_targets()
    passes = _Passes(periods, holdout[random.permutation(len(holdout))], plan, random)
    any_signals = Signals(periods.families[0], holdout.requests[:1], plan.repeats)

    # Examples are large, so each subset's are let go as soon as they are used.
    for_generators, width = passes.generator_examples(subsets)
    stages = []
    for names in subsets:
        examples = concatenated(for_generators.pop(0))
        for_ranks = _weights_for_ranks(examples, ~any_signals.unseen) if whole_ranks else None
        initial = untrained(any_signals, names, plan.budget)
        stages.append(replace(initial, for_lists=_weights_for_lists(examples), for_ranks=for_ranks))

    for_rankers = passes.ranker_examples(stages, min(width, _MOST_RANKER_TARGETS))
    for place, each in enumerate(stages):
        parts, n_scores = zip(*for_rankers.pop(0), strict=True)
        shortlisted = concatenated(parts)
        del parts
        if len(shortlisted) >= _FEWEST_FOR_RANKER:
            stages[place] = replace(each, ranker=ranker.fit(shortlisted, n_scores[0], gains))
    return stages


def untrained(signals: Signals, names: tuple[str, ...], budget: Budget) -> Stages:
    """The initial weights, and no ranker."""
    size = int(np.clip(signals.n_items * _SHORTLIST_SHARE, SAMPLED, budget.shortlist))
    return Stages(names, size, candidates.initial_weights(len(signals.rows(names))), None, {})


def discounts(k: int) -> Float64s:
    """The gains of NDCG."""
    return 1 / np.log2(np.arange(k) + 2)


def _weights_for_lists(examples: GeneratorExamples) -> Float64s:
    """Those under which the targets are likeliest, which suit the top of a list."""
    counts, labels = examples.target_counts, np.zeros_like(examples.stands_for)
    labels[:, : counts.shape[1]] = counts * target_weight(counts.sum(axis=1, keepdims=True))
    return _fitted(examples.terms, softmax_loss(labels, examples.stands_for), ridge_scale=1.0)


def _weights_for_ranks(examples: GeneratorExamples, seen: Bools) -> Float64s:
    """Those that put a target above a random negative, which suit the ranking score.

    Only targets that are `seen` in training count, since the others are put last anyway.
    """
    counts, valid = examples.target_counts * seen[examples.targets], examples.valid_negatives
    pairs = counts[:, :, None] * valid[:, None] * np.float32(_INDEPENDENT_PAIRS / valid.shape[1])
    terms = np.ascontiguousarray(examples.terms[:, : counts.shape[1] + valid.shape[1]])
    return _fitted(terms, pairwise_loss(pairs), ridge_scale=0.1)


def _fitted(terms: Float32s, loss: Loss, ridge_scale: float) -> Float64s:
    prior = candidates.initial_weights(terms.shape[2] // 4 - 1)
    ridge = ridge_scale * np.tile(_RIDGES, len(prior))
    ridge[:4] = ridge[0]  # popularity's own weights are all as free as a signal's main one
    return minimise(terms, loss, prior.reshape(-1), ridge).reshape(prior.shape)


@dataclass(frozen=True, eq=False)
class _Passes:
    """Each pass gives, for each subset, the examples from each block of requests."""

    periods: Periods
    holdout: Holdout  # in random order
    plan: FittingPlan
    random: np.random.Generator

    def generator_examples(
        self, subsets: Sequence[tuple[str, ...]]
    ) -> tuple[list[tuple[GeneratorExamples, ...]], int]:
        """Also returns how many targets an example holds."""
        holdout = self.holdout[: self.plan.budget.generator_examples]
        uniforms, width = GeneratorExamples.uniforms(holdout.targets, self.random)

        def draw(signals: Signals, rows: Int64s) -> list[GeneratorExamples]:
            sampling = holdout[rows].targets, uniforms[rows], width
            return [GeneratorExamples.draw(signals, names, *sampling) for names in subsets]

        return list(zip(*self._in_blocks(slice(0, len(holdout)), draw), strict=True)), width

    def ranker_examples(
        self, stages: list[Stages], width: int
    ) -> list[tuple[tuple[RankerExamples, int], ...]]:
        """Each with its table's `n_scores`. It stops once the last subset has enough."""
        uniforms, blocks = self.random.random((len(self.holdout), SAMPLED + 1)), []

        def draw_for(each: Stages, signals: Signals, rows: Int64s) -> tuple[RankerExamples, int]:
            targets = self.holdout[rows].targets
            items, scores, filled = each.candidates(signals)
            labels = (holds(targets, items) & filled) * target_weight(targets.user_degrees)[:, None]
            hit = np.flatnonzero(labels.any(axis=1))
            features = signals.features(each.names, items, hit)
            table = ranker.FeatureTable.of(features, scores[hit], filled[hit])
            sampling = filled[hit], labels[hit], uniforms[rows][hit], width
            return RankerExamples.draw(table.values, *sampling), table.n_scores

        def draw(signals: Signals, rows: Int64s) -> list[tuple[RankerExamples, int]]:
            return [draw_for(each, signals, rows) for each in stages]

        for rows in slices(len(self.holdout), _ROUND):
            blocks += self._in_blocks(rows, draw)
            if sum(len(block[-1][0]) for block in blocks) >= self.plan.budget.ranker_examples:
                break
        return list(zip(*blocks, strict=True))

    def _in_blocks(self, rows: slice, draw: Callable[[Signals, Int64s], _Drawn]) -> list[_Drawn]:
        def run(block: tuple[Families, Int64s]) -> _Drawn:
            families, some = block[0], rows.start + block[1]
            return draw(Signals(families, self.holdout.requests[some], self.plan.repeats), some)

        blocks = self.periods.blocks(self.holdout.requests[rows])
        return list(map_threads(run, blocks, label="Learning"))
