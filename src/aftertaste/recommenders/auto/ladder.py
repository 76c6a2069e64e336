"""`auto` on several subsets of its families at once, to measure what each family adds."""

from collections.abc import Sequence

import numpy as np

from aftertaste.recommenders.auto import stages
from aftertaste.recommenders.auto.evidence import Evidence, Plan, block_size, fit_families
from aftertaste.recommenders.auto.examples import Examples
from aftertaste.recommenders.ranking.batches import Batch, Layout, Scores, slices
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.recommenders.ranking.tally import Request, Tally
from aftertaste.recommenders.signals.shared.family import Effort
from aftertaste.runtime.arrays import Arrays, Int32s
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

QUICK = Effort(
    pairs=3e7,
    entries=1.5e6,
    neighbours=128,
    steps=1500,
    dense_items=1536,
    rank=64,
    blend_requests=512,
    shortlist=64,
)


def rank_subsets(
    learn: Examples,
    test: Examples,
    subsets: Sequence[Sequence[str]],
    *,
    repeats: bool = False,
    k: int = 0,
    groups: Int32s | None = None,
    seed: int = 0,
    effort: Effort = QUICK,
) -> list[Ranking]:
    """Fit both stages for each subset on `learn`, and rank the whole catalogue for `test`.

    Operators are fitted on the frozen events of each, once for all subsets. A subset's candidates
    come from its own signals alone. Subsets that differ only in families with nothing to read
    share one `Ranking`.

    Returns:
        A ranking for each subset. Its users are the rows of `test`, and its lists have length `k`.
        With `groups`, one number an item from 0, each target is also ranked within its group.

    Raises:
        Unsupported: Either set has no request, or no frozen event.
    """
    if not all(len(each) and each.frozen.any() for each in (learn, test)):
        raise Unsupported("Too few events are left to learn from and to predict.")
    wanted = {name for subset in subsets for name in subset}
    plan = Plan(wanted, repeats, learn.within_visits, effort.on(learn.requests.events), seed)
    families = fit_families(plan, learn.frozen_events(), learn.requests)
    used = [tuple(name for name in families if name in ("popularity", *each)) for each in subsets]
    distinct = list(dict.fromkeys(used))
    learned = stages.learn(families, learn, distinct, plan, stages.discounts(k or 10))
    families = fit_families(plan, test.frozen_events(), test.requests)

    n_items = test.targets.n_items
    layout, ties = Layout.plain(n_items), Layout.by(generator(seed, "list ties").random(n_items))
    request = Request(k=k, repeats=repeats, ties=ties, groups=groups)

    def rank(rows: slice) -> list[Arrays]:
        evidence = Evidence(families, test.requests[rows], repeats)
        batch = Batch.of(
            np.arange(len(evidence), dtype=np.int32), evidence.hidden, test[rows].targets
        )
        candidates = n_items - batch.own.user_degrees
        tallies = [Tally(batch, request) for _ in learned]
        for each, tally in zip(learned, tallies, strict=True):
            tally.add(Scores.whole(batch, each.score(evidence), layout))
        return [tally.arrays() | {"candidates": candidates.astype(np.int32)} for tally in tallies]

    blocks = list(map_threads(rank, slices(len(test), block_size(n_items)), label="Scoring"))
    columns = [
        "greater",
        "tied",
        "candidates",
        "in_group",
        *(["top_items", "top_scores"] if k else []),
    ]
    rankings = {
        names: Ranking(
            np.arange(len(test), dtype=np.int32),
            **{name: np.concatenate([block[place][name] for block in blocks]) for name in columns},
        )
        for place, names in enumerate(distinct)
    }
    return [rankings[names] for names in used]
