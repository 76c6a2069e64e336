"""Scoring some methods on one split after another, and keeping what the tables need."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from aftertaste.evaluation import scorecard
from aftertaste.evaluation.by_segment import SegmentedRanks
from aftertaste.evaluation.given_lists import GivenLists
from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.scorecard import Scorecard
from aftertaste.holdout.splits import Split, repeats_note
from aftertaste.log.log import Log
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.engine import rank

_SAMPLING = Sampling(precision=0.005, affordable=1e10)


@dataclass(eq=False)
class Evaluator:
    """Give `score` one split at a time. `tables` and `remarks` report on all so far."""

    methods: list[Method]
    lists: dict[str, GivenLists]  # other systems' top-k lists, by name
    cutoffs: list[int]  # the lengths of lists
    exact: bool  # whether every user is scored, however long it takes
    seed: int
    segmented: SegmentedRanks | None = None
    cards: dict[str, list[Scorecard]] = field(default_factory=dict)  # by method, one a split
    counts: list[dict[str, float]] = field(default_factory=list)  # one a split
    _notes: list[str] = field(default_factory=list)  # on the first split
    _repeats: bool = False

    def score(self, whole: Split) -> None:
        users = None if self.exact else _SAMPLING.draw(whole, self.seed)
        split = whole if users is None else whole.of_users(users)
        k = max(self.cutoffs)
        # Bad lists are refused before any training.
        listed = {name: lists.ranking(split, k) for name, lists in self.lists.items()}
        ranked = rank(
            self.methods, split.train, split.probe, k=min(k, split.train.n_items),
            repeats=split.repeats, among=split.candidates, seed=self.seed,
            groups=None if self.segmented is None else self.segmented.item_groups(),
        )  # fmt: skip
        rankings = dict(zip((each.name for each in self.methods), ranked, strict=True)) | listed
        for name, ranking in rankings.items():
            card = Scorecard.of(ranking, split, self.cutoffs, complete=name not in listed)
            self.cards.setdefault(name, []).append(card)
        if self.segmented is not None:
            self.segmented.add(split, rankings, listed)
        if not self.counts:
            self._notes, self._repeats = list(self._split_notes(whole, split)), split.repeats
        self.counts.append({"split": len(self.counts) + 1} | self._counts(whole, split))

    def tables(self, log: Log, alpha: float) -> dict[str, pl.DataFrame]:
        return scorecard.tables(self.cards, log, alpha) | {"counts": pl.DataFrame(self.counts)}

    def remarks(self) -> Iterator[str]:
        yield from self._notes
        total = pl.DataFrame(self.counts).sum().row(0, named=True)
        if total["unseen_user_links"] or total["unseen_item_links"]:
            yield (
                f"Of {total['probe_links']:,} held-out links, {total['unseen_user_links']:,} have "
                f"a user and {total['unseen_item_links']:,} an item without any training link. "
                "They are ranked like the rest."
            )
        yield from repeats_note(total["held_out_repeats"], self._repeats)

    def _split_notes(self, whole: Split, scored: Split) -> Iterator[str]:
        if scored is not whole:
            yield f"{_SAMPLING.note(scored, whole)} Coverage and Gini describe the sample's lists."
        if self.lists:
            yield "Lists give only the first places, so they have no ranking score."
        for name, lists in self.lists.items():
            yield from (f"{name}: " * (len(self.lists) > 1) + x for x in lists.remarks(scored))
        if scored.candidates is not None:
            yield f"Only the {scored.candidates.sum():,} items that --target allows are ranked."

    def _counts(self, whole: Split, scored: Split) -> dict[str, float]:
        train, probe = whole.train.links, whole.probe
        return {
            "training_links": len(train),
            "probe_links": len(probe),
            "probe_users": int(np.count_nonzero(probe.user_degrees)),
            "scored_users": int(np.count_nonzero(scored.probe.user_degrees)),
            "unseen_user_links": int(probe.user_degrees[train.user_degrees == 0].sum()),
            **{
                f"{name}_item_links": int(probe.item_degrees[items].sum())
                for name, items in item_classes(train.item_degrees).items()
            },
            "held_out_repeats": whole.repeated,
            "chance_ndcg": Ranks.by_chance(scored).ndcg(self.cutoffs[0]).mean(),
        }
