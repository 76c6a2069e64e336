"""`auto` on subsets of its families, to measure what each family adds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.recommenders.auto.families import Families, FittingPlan, Signals
from aftertaste.recommenders.auto.learning import Learner, discounts
from aftertaste.recommenders.auto.periods import UpdatedFamilies
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.budget import QUICK
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import Collector, RankSpec
from aftertaste.recommenders.ranking.engine import UNLISTED, Ranking
from aftertaste.runtime.arrays import Arrays, Int32s, Int64s, UInt64s
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.tasks import map_threads


@dataclass(frozen=True, eq=False)
class SubsetRanker:
    """Learns on one holdout, and ranks the targets of a later one."""

    learner: Learner
    periods: UpdatedFamilies  # of the test
    test: Holdout
    spec: RankSpec
    k: int  # ranks are exact in so many first places
    _rankings: dict[Stages, Ranking] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The families that have something to read."""
        return self.learner.names

    def rankings(self, subsets: Sequence[Collection[str]]) -> list[Ranking]:
        """Their users are the test's rows. Subsets that give the same model share one object."""
        stages = self.learner.learn(subsets)
        if new := [each for each in dict.fromkeys(stages) if each not in self._rankings]:
            self._rankings.update(_ranked(new, self.periods, self.test, self.spec, self.k))
        return [self._rankings[each] for each in stages]

    def without_repeats(self, test: Holdout) -> "SubsetRanker":
        """The same models, asked for items that are new to the user, as this test's targets are."""
        return replace(self, test=test, spec=replace(self.spec, repeats=False), _rankings={})


def subset_rankers(
    tasks: Sequence[tuple[Holdout, Holdout]],
    names: Collection[str],
    *,
    k: int = 10,
    repeats: bool = False,
    groups: Int32s | None = None,
    target_kinds: UInt64s | None = None,
    seed: int = 0,
) -> list[SubsetRanker]:
    """One for each task, which has a holdout to learn on and one to test.

    All tasks have the same training events, on which the named families are fitted once. With
    `groups`, one number an item from 0, each target is also ranked within its group.

    Raises:
        Unsupported: A holdout has no request, or no training event.
    """
    if not all(len(each) and len(each.training) for task in tasks for each in task):
        raise Unsupported("Too few events are left to learn from and to predict.")
    to_learn, to_test = zip(*tasks, strict=True)
    budget = QUICK.adapted_to(to_learn[0].requests.histories)
    visits = any(each.requests.in_visit.any() for each in to_learn)
    plan = FittingPlan(names, repeats, visits, budget, seed, target_kinds)
    plan = plan.with_content(to_learn[0].training)
    earlier, later = map_threads(lambda each: UpdatedFamilies.fit(plan, each), (to_learn, to_test))
    spec = RankSpec(repeats=repeats, groups=groups)
    return [
        SubsetRanker(
            Learner(earlier, validation.of_seen_targets(), plan, discounts(10)),
            later,
            test,
            spec,
            k,
        )
        for validation, test in tasks
    ]


def _ranked(
    distinct: list[Stages], periods: UpdatedFamilies, test: Holdout, spec: RankSpec, k: int
) -> dict[Stages, Ranking]:
    """A block's signals are worked out once, for all the stages."""
    layout = ItemOrder.plain(test.targets.n_items)

    def rank(block: tuple[Families, Int64s]) -> list[Arrays]:
        families, rows = block
        signals = Signals(families, test.requests[rows], spec.repeats)
        users = np.arange(len(signals), dtype=np.int32)
        batch = UserBatch.of(users, signals.hidden, test[rows].targets)
        candidates = (signals.n_items - batch.own.user_degrees).astype(np.int32)
        collectors = [Collector(batch, spec) for _ in distinct]
        for each, collector in zip(distinct, collectors, strict=True):
            shortlist = each.shortlisted(signals)
            if spec.groups is None and shortlist.settles(k):
                collector.add(shortlist.scores(batch))
            else:
                for some, grid in each.grids(signals, shortlist):
                    collector.add(ScoreRows.whole(batch[some], grid, layout))
        return [collector.arrays() | {"candidates": candidates} for collector in collectors]

    blocks = periods.blocks(test.requests, {name for each in distinct for name in each.names})
    ranked = map_threads(rank, blocks, label="Scoring")
    rows = np.concatenate([rows for _, rows in blocks])
    of_requests, of_targets = np.argsort(rows), np.argsort(test.targets.rows(rows)[1])
    in_order = {"greater": of_targets, "tied": of_targets, "candidates": of_requests}
    in_order |= {} if spec.groups is None else {"in_group": of_targets}
    rankings = {
        each: Ranking(
            np.arange(len(test), dtype=np.int32),
            **{x: np.concatenate([part[x] for part in parts])[at] for x, at in in_order.items()},
        )
        for each, parts in zip(distinct, zip(*ranked, strict=True), strict=True)
    }
    # The catalogue also holds items that come later. Listing one would be knowing the future.
    unseen = ~test.targets_seen
    for ranking in rankings.values():
        ranking.greater[unseen], ranking.tied[unseen] = UNLISTED, test.targets.n_items
        if ranking.in_group is not None:
            ranking.in_group[unseen] = UNLISTED, test.targets.n_items
    return rankings
