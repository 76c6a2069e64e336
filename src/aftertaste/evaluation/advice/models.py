"""The models of one task: `auto` with any set of steps, scored on the test's requests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from aftertaste.evaluation.advice.experiments import TaskHoldouts
from aftertaste.evaluation.metrics import Ranks
from aftertaste.holdout.holdout import Holdout
from aftertaste.inference.estimates import Estimate, Observations
from aftertaste.recommenders.auto.subsets import SubsetRanker, subset_rankers
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.runtime.arrays import Bools, Int32s

STEPS = tuple(FAMILIES)  # from the cheapest to build to the costliest
WORTH_BUILDING = 0.05  # a gain, as a share of the full model's NDCG


@dataclass(frozen=True, eq=False)
class Scored:
    """How one model ranks a test's targets."""

    test: Holdout
    ranks: Ranks  # its `user` numbers the test's requests
    within: Ranks | None  # the same, with each item ranked among those of its segment
    k: int

    @cached_property
    def ndcg(self) -> Observations:
        return self.metric("ndcg")

    def metric(self, name: str) -> Observations:
        """One value a request."""
        return self._of_users(self.ranks.accuracy(self.k)[name])

    def over(self, other: "Scored") -> Estimate:
        """Its lead in NDCG, paired by request."""
        return (self.ndcg - other.ndcg).estimate()

    def hits(self, links: Bools) -> Observations:
        """For some of the test's links, the chance that each is on its request's list."""
        hits = Observations(self.ranks.user, self.ranks.hits(self.k))
        return self._of_users(hits.where(links))

    def in_segment(self, links: Bools) -> "Scored":
        return replace(
            self, ranks=(self.ranks if self.within is None else self.within).where(links)
        )

    def _of_users(self, of_requests: Observations) -> Observations:
        """Users are the independent units, and one may make many requests."""
        user = self.test.users[of_requests.user]
        rising = np.argsort(user, kind="stable").astype(np.int32)
        return replace(of_requests, user=user).where(rising)


@dataclass(frozen=True, eq=False)
class Models:
    """Each is trained when it is first asked for. All have popularity."""

    ranker: SubsetRanker
    k: int
    candidates: Bools | None  # the only items that are ranked
    _scored: dict[Ranking, Scored] = field(default_factory=dict)

    @classmethod
    def of_tasks(
        cls,
        experiments: list[TaskHoldouts],
        *,
        k: int,
        repeats: bool,
        item_groups: Int32s | None,
        candidates: Bools | None,
        seed: int,
    ) -> list["Models"]:
        """Targets are ranked among the `candidates`, or else also within their `item_groups`."""
        rankers = subset_rankers(
            [(each.validation, each.test) for each in experiments],
            [step for step in STEPS if step != "taste" or experiments[0].shows_taste],
            k=k,
            repeats=repeats,
            groups=item_groups if candidates is None else candidates.astype(np.int32),
            target_kinds=experiments[0].target_kinds,
            seed=seed,
        )
        tasks = [cls(ranker, k, candidates) for ranker in rankers]
        for each in tasks:  # together, since models that are made together share their signals
            alone = ([step] for step in each.steps)
            each.with_each([each.steps, *(without(each.steps, x) for x in each.steps), *alone, []])
        return tasks

    @property
    def test(self) -> Holdout:
        return self.ranker.test

    @property
    def steps(self) -> tuple[str, ...]:
        """Those after popularity that have something to read on this task."""
        return self.ranker.names[1:]

    @property
    def full(self) -> Scored:
        return self.with_steps(self.steps)

    @property
    def band(self) -> float:
        """The least gain that matters."""
        return WORTH_BUILDING * self.full.ndcg.mean()

    def with_steps(self, steps: Collection[str]) -> Scored:
        return self.with_each([steps])[0]

    def with_each(self, sets: Sequence[Collection[str]]) -> list[Scored]:
        """Sets that give the same model share one object."""
        rankings = self.ranker.rankings(sets)
        self._scored.update({x: self.scored(x) for x in rankings if x not in self._scored})
        return [self._scored[ranking] for ranking in rankings]

    def lacking(self, step: str) -> Scored:
        """The full model without it."""
        return self.with_steps(without(self.steps, step))

    def gain(self, step: str, beside: Collection[str]) -> Estimate:
        """What a step adds to the others of a set that holds it."""
        return self.with_steps(beside).over(self.with_steps(without(beside, step)))

    def shortfall(self, steps: Collection[str]) -> Estimate:
        """How far the model with these steps lies below the full one."""
        return self.full.over(self.with_steps(steps))

    def scored(self, ranking: Ranking) -> Scored:
        ranks = Ranks.of(ranking, self.test.targets)
        if ranking.in_group is None:
            return Scored(self.test, ranks, None, self.k)
        within = replace(ranks, greater=ranking.in_group[:, 0], tied=ranking.in_group[:, 1])
        if self.candidates is None:
            return Scored(self.test, ranks, within, self.k)
        return Scored(self.test, within, None, self.k)

    def for_new_items(self) -> "Models":
        """The same models, which may list only items that are new to the user."""
        test = self.test.of_targets(~self.test.targets_repeated)
        return Models(self.ranker.without_repeats(test), self.k, self.candidates)


def without(steps: Collection[str], step: str) -> list[str]:
    return [each for each in steps if each != step]
