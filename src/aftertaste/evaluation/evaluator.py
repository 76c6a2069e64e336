"""Scoring some methods on one split after another, and keeping what the tables need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from aftertaste.evaluation import scorecard
from aftertaste.evaluation.by_segment import SegmentedRanks
from aftertaste.evaluation.given_lists import GivenLists
from aftertaste.evaluation.metrics import Ranks, item_classes
from aftertaste.evaluation.sampling import Sampling
from aftertaste.evaluation.saved_models import SavedModels
from aftertaste.evaluation.scorecard import Scorecard
from aftertaste.evaluation.served import ListOptions, Rankings, notes_on_histories, trained
from aftertaste.holdout.splits import Split, repeats_note
from aftertaste.log.log import Log
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.ranking.engine import Ranking, rank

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
    saved: SavedModels | None = None  # which are scored as they are
    cards: dict[str, list[Scorecard]] = field(default_factory=dict)  # by method, one a split
    counts: list[dict[str, float]] = field(default_factory=list)  # one a split
    _notes: list[str] = field(default_factory=list)  # on the first split
    _repeats: bool = False
    _replayed: bool = False

    @property
    def options(self) -> ListOptions:
        groups = None if self.segmented is None else self.segmented.item_groups()
        return ListOptions(max(self.cutoffs), groups, self.seed)

    def score(self, whole: Split) -> None:
        users = None if self.exact else _SAMPLING.draw(whole, self.seed)
        split = whole if users is None else whole.of_users(users)
        options, listed = self.options, self.listed(split)
        ranked = rank(
            self.methods, split.train, split.probe, k=min(options.k, split.train.n_items),
            repeats=split.repeats, among=split.candidates, seed=self.seed, groups=options.groups,
        )  # fmt: skip
        rankings = dict(zip((each.name for each in self.methods), ranked, strict=True))
        if self.saved is not None:
            rankings |= self.saved.rankings(split, options)
        self.add(split, rankings | listed, whole)

    def ask(self, split: Split) -> Iterator[str]:
        """`score`, for a split with requests of its own, between which no model is updated."""
        assert split.requests is not None
        models = trained(self.methods, split)
        found = Rankings(split.requests, split.probe, split.candidates, self.options, {})
        found.ask(models, np.arange(len(split.requests)))
        self.add(split, found.of, split)
        return notes_on_histories(models)

    def listed(self, split: Split) -> dict[str, Ranking]:
        """Call it first, so that bad lists are refused before any training."""
        return {name: each.ranking(split, max(self.cutoffs)) for name, each in self.lists.items()}

    def add(self, split: Split, rankings: Mapping[str, Ranking], whole: Split) -> None:
        """Keep what every method made of a split: the `whole` one, or a sample of it."""
        listed = self.lists.keys()
        for name, ranking in rankings.items():
            card = Scorecard.of(ranking, split, self.cutoffs, complete=name not in listed)
            self.cards.setdefault(name, []).append(card)
        if self.segmented is not None:
            self.segmented.add(split, rankings, listed)
        if not self.counts:
            self._notes, self._repeats = list(self._split_notes(whole, split)), split.repeats
            self._replayed = split.requests is not None
        self.counts.append({"split": len(self.counts) + 1} | self._counts(whole, split))

    def tables(self, log: Log, alpha: float) -> dict[str, pl.DataFrame]:
        return scorecard.tables(self.cards, log, alpha) | {"counts": pl.DataFrame(self.counts)}

    def remarks(self) -> Iterator[str]:
        yield from self._notes
        total = pl.DataFrame(self.counts).sum().row(0, named=True)
        if not self._replayed and (total["unseen_user_links"] or total["unseen_item_links"]):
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
            "probe_users": len(np.unique(whole.users[probe.user_degrees > 0])),
            "scored_users": len(np.unique(scored.users[scored.probe.user_degrees > 0])),
            "unseen_user_links": int(
                probe.user_degrees[train.user_degrees[whole.users] == 0].sum()
            ),
            **{
                f"{name}_item_links": int(probe.item_degrees[items].sum())
                for name, items in item_classes(train.item_degrees).items()
            },
            "held_out_repeats": whole.repeated,
            "chance_ndcg": Ranks.by_chance(scored).ndcg(self.cutoffs[0]).mean(),
        }
