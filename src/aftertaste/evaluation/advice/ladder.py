"""The gain ladder: one learner is given one more kind of behaviour at a time.

A step's gain is its NDCG@k less that of the best earlier step, on the same requests.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aftertaste.evaluation.advice.experiments import TaskHoldouts
from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.inference.estimates import UNIT, Observations
from aftertaste.recommenders.auto.subsets import rank_subsets
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.runtime.arrays import Bools, Int32s

STEPS = tuple(FAMILIES)
_FEWEST_LINKS = 30  # of a kind of item that gets figures of its own
_WORTH_BUILDING = 0.05  # a gain, as a share of the last step's value


@dataclass(frozen=True, eq=False)
class ScoredStep:
    """How the model with this step's signals, and all earlier steps', ranks the test's targets."""

    experiment: TaskHoldouts
    name: str
    ranks: Ranks  # its `user` numbers the test's requests
    within: Ranks | None  # the same, with each item ranked among those of its segment
    k: int
    baseline: "ScoredStep | None"  # the best model without this step

    @property
    def baseline_or_self(self) -> "ScoredStep":
        return self.baseline or self

    def metric(self, name: str) -> Observations:
        """One value a request."""
        return self._of_users(self.ranks.accuracy(self.k)[name])

    @property
    def gain(self) -> Observations:
        return self.metric("ndcg") - self.baseline_or_self.metric("ndcg")

    def hits(self, links: Bools) -> Observations:
        """For some of the test's links, the chance that each is on its request's list."""
        hits = Observations(self.ranks.user, self.ranks.hits(self.k))
        return self._of_users(hits.where(links))

    def _of_users(self, of_requests: Observations) -> Observations:
        """Users are the independent units, and one may make many requests."""
        user = self.experiment.test.users[of_requests.user]
        return replace(of_requests, user=user).where(
            np.argsort(user, kind="stable").astype(np.int32)
        )


def worth_building(ladder: list[ScoredStep]) -> float:
    """The least gain that matters."""
    return _WORTH_BUILDING * ladder[-1].metric("ndcg").mean()


def score_steps(
    experiments: list[TaskHoldouts],
    *,
    k: int,
    repeats: bool,
    item_groups: Int32s | None,
    candidates: Bools | None,
    seed: int,
) -> list[list[ScoredStep]]:
    """Each task's ladder. A step whose signals have nothing to read on it is left out.

    Targets are ranked among the `candidates`, or else also within their `item_groups`.
    """
    if candidates is not None:
        item_groups = candidates.astype(np.int32)
    subsets = [STEPS[: last + 1] for last in range(len(STEPS))]
    holdouts = [(experiment.validation, experiment.test) for experiment in experiments]
    ranked = rank_subsets(
        holdouts,
        subsets,
        k=k,
        repeats=repeats,
        groups=item_groups,
        target_kinds=experiments[0].target_kinds,
        seed=seed,
    )
    return [
        _scored_steps(experiment, rankings, k, item_groups is not None, candidates is not None)
        for experiment, rankings in zip(experiments, ranked, strict=True)
    ]


def _scored_steps(
    experiment: TaskHoldouts, rankings: list[Ranking], k: int, grouped: bool, among_candidates: bool
) -> list[ScoredStep]:
    steps: list[ScoredStep] = []
    for name, ranking, before in zip(STEPS, rankings, [None, *rankings], strict=False):
        # `rank_subsets` gives the same object again where a step adds no signal.
        if ranking is not before and (name != "taste" or experiment.shows_taste):
            best = max(steps, key=lambda step: step.metric("ndcg").mean(), default=None)
            ranks, within = Ranks.of(ranking, experiment.test.targets), None
            if grouped and ranking.in_group is not None:
                within = replace(ranks, greater=ranking.in_group[:, 0], tied=ranking.in_group[:, 1])
            if among_candidates and within is not None:
                ranks, within = within, None
            steps.append(ScoredStep(experiment, name, ranks, within, k, best))
    return steps


def by_kind_of_item(steps: list[ScoredStep], repeats: bool) -> Iterator[dict[str, Any]]:
    """For repeated, new, niche and hot items: the share that each step's lists hold."""
    test = steps[0].experiment.test
    targets = test.targets
    classes = item_classes(test.training.links.item_degrees)
    kinds = {name: classes[name][targets.items] for name in ("niche", "hot")}
    if repeats:
        again = test.requests.own().find(targets.users(), targets.items) >= 0
        kinds = {"repeated": again, "new": ~again} | kinds
    for kind, links in kinds.items():
        for step in steps if links.sum() >= _FEWEST_LINKS else ():
            hits = step.hits(links)
            row = {
                "task": step.experiment.task,
                "items": kind,
                "share": links.mean(),
                "step": step.name,
            }
            row |= hits.estimate().columns("recall", "recall_", UNIT)
            if step.baseline is not None:
                row |= (hits - step.baseline.hits(links)).estimate().columns("gain", "gain_")
            yield row
