"""`auto` on several subsets of its families at once, to measure what each family adds."""

from collections.abc import Iterator, Sequence

import numpy as np

from aftertaste.holdout.holdout import Holdout
from aftertaste.recommenders.auto import stages
from aftertaste.recommenders.auto.evidence import (
    Evidence,
    Families,
    FittingPlan,
    block_size,
    fit_families,
)
from aftertaste.recommenders.ranking.batches import Batch, Layout, Scores
from aftertaste.recommenders.ranking.engine import UNLISTED, Ranking
from aftertaste.recommenders.ranking.tally import Request, Tally
from aftertaste.recommenders.signals.shared.family import Effort, Shared
from aftertaste.runtime.arrays import Arrays, Int32s, slices
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.tasks import map_threads

QUICK = Effort(
    pairs=3e7,
    entries=1.5e6,
    sources=65_536,
    neighbours=128,
    steps=1500,
    dense_items=1536,
    vector_items=16_384,
    rank=64,
    blend_requests=512,
    shortlist=64,
)


def rank_subsets(
    tasks: Sequence[tuple[Holdout, Holdout]],
    subsets: Sequence[Sequence[str]],
    *,
    k: int = 10,
    repeats: bool = False,
    groups: Int32s | None = None,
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
    wanted, (to_learn, to_test) = (
        {name for each in subsets for name in each},
        zip(*tasks, strict=True),
    )
    effort = QUICK.on(to_learn[0].requests.histories)
    plans = [
        FittingPlan(wanted, repeats, bool(each.requests.in_visit.any()), effort, seed)
        for each in to_learn
    ]

    def fitted(sets: Sequence[Holdout]) -> Iterator[tuple[Families, Holdout, FittingPlan]]:
        shared: Shared = {}
        frozen = sets[0].training
        for holdout, plan in zip(sets, plans, strict=True):
            yield fit_families(plan, frozen, holdout.requests, shared), holdout, plan

    ladders = [_learned(*each, subsets) for each in fitted(to_learn)]
    request = Request(repeats=repeats, groups=groups)
    return [
        _ranked(ladder, families, test, request, k)
        for (families, test, _), ladder in zip(fitted(to_test), ladders, strict=True)
    ]


def _learned(
    families: Families, holdout: Holdout, plan: FittingPlan, subsets: Sequence[Sequence[str]]
) -> list[stages.Stages]:
    used = [tuple(name for name in families if name in ("popularity", *each)) for each in subsets]
    distinct = list(dict.fromkeys(used))
    learned = stages.learn(families, holdout, distinct, plan, stages.discounts(10))
    return [learned[distinct.index(names)] for names in used]


def _ranked(
    ladder: list[stages.Stages], families: Families, test: Holdout, request: Request, k: int
) -> list[Ranking]:
    distinct, layout = list(dict.fromkeys(ladder)), Layout.plain(test.targets.n_items)

    def rank(rows: slice) -> list[Arrays]:
        evidence = Evidence(families, test.requests[rows], request.repeats)
        users = np.arange(len(evidence), dtype=np.int32)
        batch = Batch.of(users, evidence.hidden, test[rows].targets)
        candidates = (evidence.n_items - batch.own.user_degrees).astype(np.int32)
        tallies = [Tally(batch, request) for _ in distinct]
        for each, tally in zip(distinct, tallies, strict=True):
            shortlist = each.shortlisted(evidence)
            if request.groups is None and shortlist.holds(k):
                tally.add(shortlist.scores(batch))
            else:
                for some, grid in each.grids(evidence, shortlist):
                    tally.add(Scores.whole(batch[some], grid, layout))
        return [tally.arrays() | {"candidates": candidates} for tally in tallies]

    size = block_size(test.targets.n_items)
    blocks = map_threads(rank, slices(len(test), size), label="Scoring")
    names = "greater", "tied", "candidates", "in_group"
    rankings = {
        each: Ranking(
            np.arange(len(test), dtype=np.int32),
            **{name: np.concatenate([part[name] for part in parts]) for name in names},
        )
        for each, parts in zip(distinct, zip(*blocks, strict=True), strict=True)
    }
    # The catalogue also holds items that come later. Listing one would be knowing the future.
    unseen = ~test.targets_seen
    for ranking in rankings.values():
        ranking.greater[unseen], ranking.tied[unseen] = UNLISTED, test.targets.n_items
        if request.groups is not None and ranking.in_group is not None:
            ranking.in_group[unseen] = UNLISTED, test.targets.n_items
    return [rankings[each] for each in ladder]
