"""The gain ladder: one learner is given one more kind of behaviour at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aftertaste.evaluation.advice.experiments import TaskHoldouts
from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.inference.estimates import UNIT, Observations
from aftertaste.recommenders.auto.ladder import rank_subsets
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.runtime.arrays import Bools, Int32s

STEPS = tuple(FAMILIES)
_FEWEST_LINKS = 30  # of a kind of item that gets figures of its own
_WORTH_BUILDING = 0.05  # a gain, as a share of the last step's value


@dataclass(frozen=True, eq=False)
class Rung:
    """The model that has this step's signals and those of all steps before it."""

    experiment: TaskHoldouts
    step: str
    ranks: Ranks  # its `user` numbers the test's requests
    within: Ranks | None  # the same, with each item ranked among those of its segment
    k: int
    below: "Rung | None"  # the best model without this step

    @property
    def without(self) -> "Rung":
        return self.below or self

    def metric(self, name: str) -> Observations:
        """One value a request."""
        return self._of_users(self.ranks.accuracy(self.k)[name])

    @property
    def gain(self) -> Observations:
        return self.metric("ndcg") - self.without.metric("ndcg")

    def found(self, links: Bools) -> Observations:
        """For some of the test's links, the chance that each is on its request's list."""
        hits = Observations(self.ranks.user, self.ranks.hits(self.k))
        return self._of_users(hits.where(links))

    def _of_users(self, of_requests: Observations) -> Observations:
        """Users are the independent units, and one may make many requests."""
        user = self.experiment.test.users[of_requests.user]
        return replace(of_requests, user=user).where(
            np.argsort(user, kind="stable").astype(np.int32)
        )


def worth_building(ladder: list[Rung]) -> float:
    """The least gain that matters."""
    return _WORTH_BUILDING * ladder[-1].metric("ndcg").mean()


def climb(
    experiments: list[TaskHoldouts],
    *,
    k: int,
    repeats: bool,
    item_groups: Int32s | None,
    candidates: Bools | None,
    seed: int,
) -> list[list[Rung]]:
    """Each task's ladder. A step whose signals have nothing to read on it gets no rung.

    Targets are ranked among the `candidates`, or else also within their `item_groups`.
    """
    if candidates is not None:
        item_groups = candidates.astype(np.int32)
    subsets = [STEPS[: last + 1] for last in range(len(STEPS))]
    holdouts = [(experiment.validation, experiment.test) for experiment in experiments]
    ranked = rank_subsets(holdouts, subsets, k=k, repeats=repeats, groups=item_groups, seed=seed)
    return [
        _rungs(experiment, rankings, k, item_groups is not None, candidates is not None)
        for experiment, rankings in zip(experiments, ranked, strict=True)
    ]


def _rungs(
    experiment: TaskHoldouts, rankings: list[Ranking], k: int, grouped: bool, among_candidates: bool
) -> list[Rung]:
    rungs: list[Rung] = []
    for step, ranking, before in zip(STEPS, rankings, [None, *rankings], strict=False):
        if ranking is not before and (step != "taste" or experiment.shows_taste):
            best = max(rungs, key=lambda rung: rung.metric("ndcg").mean(), default=None)
            ranks, within = Ranks.of(ranking, experiment.test.targets), None
            if grouped and ranking.in_group is not None:
                within = replace(ranks, greater=ranking.in_group[:, 0], tied=ranking.in_group[:, 1])
            if among_candidates and within is not None:
                ranks, within = within, None
            rungs.append(Rung(experiment, step, ranks, within, k, best))
    return rungs


def by_kind_of_item(rungs: list[Rung], repeats: bool) -> Iterator[dict[str, Any]]:
    """For repeated, new, niche and hot items: the share that each rung's lists hold."""
    test = rungs[0].experiment.test
    targets = test.targets
    classes = item_classes(test.training.links.item_degrees)
    kinds = {name: classes[name][targets.items] for name in ("niche", "hot")}
    if repeats:
        again = test.requests.own().find(targets.users(), targets.items) >= 0
        kinds = {"repeated": again, "new": ~again} | kinds
    for kind, links in kinds.items():
        for rung in rungs if links.sum() >= _FEWEST_LINKS else ():
            found = rung.found(links)
            row = {
                "task": rung.experiment.task,
                "items": kind,
                "share": links.mean(),
                "step": rung.step,
            }
            row |= found.estimate().columns("recall", "recall_", UNIT)
            if rung.below is not None:
                row |= (found - rung.below.found(links)).estimate().columns("gain", "gain_")
            yield row
