"""`auto` on several subsets of its families at once, to measure what each family adds."""

from collections.abc import Sequence

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.recommenders.auto import learning
from aftertaste.recommenders.auto.families import (
    Families,
    FittingPlan,
    Signals,
    names_for,
)
from aftertaste.recommenders.auto.periods import Periods
from aftertaste.recommenders.auto.stages import Stages
from aftertaste.recommenders.budget import QUICK
from aftertaste.recommenders.ranking.batches import ItemOrder, ScoreRows, UserBatch
from aftertaste.recommenders.ranking.collector import Collector, RankSpec
from aftertaste.recommenders.ranking.engine import UNLISTED, Ranking
from aftertaste.runtime.arrays import Arrays, Int32s, Int64s, UInt64s
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.tasks import map_threads


def rank_subsets(
    tasks: Sequence[tuple[Holdout, Holdout]],
    subsets: Sequence[Sequence[str]],
    *,
    k: int = 10,
    repeats: bool = False,
    groups: Int32s | None = None,
    target_kinds: UInt64s | None = None,
    seed: int = 0,
) -> list[list[Ranking]]:
    """Fit both stages for each subset on a task's first holdout, and rank for its second.

    All tasks have the same training events, on which the operators are fitted once. A subset's
    candidates come from its own signals alone. Subsets that differ only in families with nothing to
    read share one `Ranking`.

    Returns:
        For each task, a ranking for each subset, whose users are the test's rows. Ranks are exact
        in the first `k` places. With `groups`, one number an item from 0, each target is also
        ranked within its group.

    Raises:
        Unsupported: A holdout has no request, or no training event.
    """
    if not all(len(each) and len(each.training) for task in tasks for each in task):
        raise Unsupported("Too few events are left to learn from and to predict.")
    wanted = {name for each in subsets for name in each}
    to_learn, to_test = zip(*tasks, strict=True)
    budget = QUICK.adapted_to(to_learn[0].requests.histories)
    visits = any(each.requests.in_visit.any() for each in to_learn)
    plan = FittingPlan(wanted, repeats, visits, budget, seed, target_kinds)
    periods = Periods.fit(plan, to_learn)
    learned = [_learned(periods, holdout, plan, subsets) for holdout in to_learn]
    del periods  # so that two sets of operators are never held at once
    periods, spec = Periods.fit(plan, to_test), RankSpec(repeats=repeats, groups=groups)
    return [
        _ranked(by_subset, periods, test, spec, k)
        for test, by_subset in zip(to_test, learned, strict=True)
    ]


def _learned(
    periods: Periods, holdout: Holdout, plan: FittingPlan, subsets: Sequence[Sequence[str]]
) -> list[Stages]:
    """Stages for each subset. Those with the same fitted families share one object."""
    names = names_for(periods.families[0], holdout.task)
    used = [tuple(name for name in names if name in ("popularity", *each)) for each in subsets]
    distinct = list(dict.fromkeys(used))
    learned = learning.learn(periods, holdout, distinct, plan, learning.discounts(10))
    return [learned[distinct.index(names)] for names in used]


def _ranked(
    by_subset: list[Stages], periods: Periods, test: Holdout, spec: RankSpec, k: int
) -> list[Ranking]:
    """A ranking for each subset. A block's signals are worked out once, for them all."""
    distinct, layout = list(dict.fromkeys(by_subset)), ItemOrder.plain(test.targets.n_items)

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

    blocks = periods.blocks(test.requests)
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
    return [rankings[each] for each in by_subset]
