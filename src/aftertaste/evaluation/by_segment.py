"""Accuracy in each segment of a log, from the ranks that one training gave."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl

from aftertaste.evaluation.metrics import Ranks, band, candidates_in_group, item_classes
from aftertaste.holdout.splits import Split
from aftertaste.inference.differences import Contrasts, Question, contrasts, segment_answer
from aftertaste.inference.estimates import UNIT, Estimate, Observations, first_of_each, table
from aftertaste.inference.segments import FEWEST_USERS, NONE, Segments
from aftertaste.inference.statistic import Answer
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.ranking.engine import Ranking
from aftertaste.runtime.arrays import Bools, Int32s
from aftertaste.runtime.errors import InputError

_WITH_INTERVALS = ("ranking_score", "niche_ranking_score", "ndcg")


@dataclass(frozen=True, eq=False)
class _SplitSegment:
    """One segment's share of one split."""

    ranks: Ranks
    niche: Bools  # one an item


@dataclass(frozen=True, eq=False)
class SegmentedRanks:
    """Each method's ranks, segment by segment, gathered over the splits."""

    segments: Segments
    source: Log  # that holds the probe's events
    node_segments: Int32s | None = None  # of each user or item, where those stay whole
    # By method, then split, then segment.
    parts: dict[str, list[list[_SplitSegment]]] = field(default_factory=dict)

    @classmethod
    def of(cls, log: Log, test: Log | None, by: str | Segments) -> "SegmentedRanks":
        """Users and items are known from the log. Only a test knows its own events' segments."""
        if test is not None:
            with suppress(InputError):
                if (segments := Segments.of(log, by)).level != "event":
                    codes = _node_segments(segments, log)
                    if segments.by in test.columns:  # which may have users and items of its own
                        codes = np.where(codes == NONE, _node_segments(segments, test), codes)
                    return cls(segments, test, codes)
        source = log if test is None else test
        segments = Segments.of(source, by)
        return cls(
            segments,
            source,
            None if segments.level == "event" else _node_segments(segments, source),
        )

    def item_groups(self) -> Int32s | None:
        """What the engine needs to rank each segment of items within itself."""
        if self.node_segments is None or self.segments.level != "item":
            return None
        return np.where(self.node_segments == NONE, len(self.segments), self.node_segments).astype(
            np.int32
        )

    def add(self, split: Split, rankings: Mapping[str, Ranking], listed: Collection[str]) -> None:
        """`listed` names the rankings that come from given lists."""
        members, niche = self._members(split), item_classes(split.train.links.item_degrees)["niche"]
        groups = self.item_groups()
        for method, ranking in rankings.items():
            ranks = Ranks.on(split, ranking, complete=method not in listed)
            if groups is not None and ranking.in_group is not None:
                if (candidates := ranking.group_candidates) is None:
                    candidates = _candidates_in_group(split, groups)
                greater, tied = ranking.in_group.T
                ranks = replace(ranks, greater=greater, tied=tied, candidates=candidates)
            self.parts.setdefault(method, []).append(
                [
                    _SplitSegment(ranks.where(members.items[a:b]), niche)
                    for a, b in pairwise(members.starts)
                ]
            )

    def metrics(self, cutoffs: Sequence[int], baseline: str | None) -> pl.DataFrame:
        """A row a method and segment, with the `gain` in NDCG over the baseline."""
        rows = []
        for segment, label in enumerate(self.segments.labels):
            observed = {
                method: _accuracy([parts[segment] for parts in splits], cutoffs)
                for method, splits in self.parts.items()
            }
            for method, metrics in observed.items():
                users = len(first_of_each(metrics["ndcg"].user))
                row: dict[str, object] = {"method": method, "segment": label, "users": users}
                for name, values in metrics.items():
                    estimate = values.estimate() if users >= FEWEST_USERS else Estimate()
                    columns = estimate.columns(name, f"{name}_", UNIT)
                    row |= columns if name in _WITH_INTERVALS else {name: estimate.value}
                if baseline is not None and users >= FEWEST_USERS:
                    gain = metrics["ndcg"] - observed[baseline]["ndcg"]
                    row |= gain.estimate().columns("gain", "gain_")
                rows.append(row)
        return table(rows)

    def answer(self, method: str, baseline: str | None, k: int, alpha: float) -> Answer:
        """Whether the segments differ in one method's accuracy, or in its gain over a baseline.

        The metric must not depend on a segment's size. A user's NDCG does where their links are
        shared among segments, and any top-k metric does where the candidates are.
        """
        metric, words = {
            "user": ("ndcg", f"NDCG@{k}"),
            "event": ("hits", f"pooled recall@{k}"),
            "item": ("auc", "AUC"),
        }[self.segments.level]
        own, found = self.contrasts(method, metric, k)
        least, relative, names = band(metric, own.mean()), metric != "ndcg", {"method": method}
        questions = [Question(f"the {words} of {method}", found, least, relative, names)]
        if baseline is not None:
            measure = f"the lead of {method} over {baseline} in {words}"
            gains = self.contrasts(method, metric, k, baseline)[1]
            questions.insert(0, Question(measure, gains, least, relative, names))
        return segment_answer(self.segments, questions, alpha)

    def contrasts(
        self, method: str, metric: str, k: int, baseline: str | None = None
    ) -> tuple[Observations, Contrasts]:
        """A metric of each link in each segment, or its difference from the baseline's."""
        observed, segment, item = self._by_link(method, metric, k)
        if baseline is not None:
            observed -= self._by_link(baseline, metric, k)[0]
        items = item if self.segments.level == "item" else None
        return observed, contrasts(observed, segment, len(self.segments), items)

    def _by_link(self, method: str, metric: str, k: int) -> tuple[Observations, Int32s, Int32s]:
        columns = []
        for parts in self.parts[method]:
            for segment, part in enumerate(parts):
                ranks = part.ranks
                observed = ranks.by_link(metric, k)
                weight = np.ones(len(observed)) if observed.weight is None else observed.weight
                segments = np.full(len(observed), segment, np.int32)
                columns.append((ranks.user, observed.value, weight, segments, ranks.item))
        user, value, weight, segments, item = map(np.concatenate, zip(*columns, strict=True))
        return Observations(user, value, weight), segments, item

    def _members(self, split: Split) -> Links:
        """A row a segment, holding its probe links. A pair that recurs may be in several."""
        probe, source = split.probe, self.source
        if self.node_segments is not None:
            links = np.arange(len(probe), dtype=np.int32)
            codes = self.node_segments[
                split.users[probe.users()] if self.segments.level == "user" else probe.items
            ]
        elif split.requests is not None:
            links = np.arange(len(probe), dtype=np.int32)
            codes = self.segments.codes(source)[split.sources]
        else:
            links = probe.find(source.user[split.held], source.item[split.held])
            codes = self.segments.codes(source)[split.held]
        kept = (codes != NONE) & (links >= 0)
        return Links.from_pairs(codes[kept], links[kept], len(self.segments), len(probe))


def _node_segments(segments: Segments, log: Log) -> Int32s:
    return segments.of_users(log) if segments.level == "user" else segments.of_items(log)


def _candidates_in_group(split: Split, groups: Int32s) -> Int32s:
    train = split.train.links
    offered = np.ones(train.n_items, bool) if split.candidates is None else split.candidates
    return candidates_in_group(split.probe, groups, offered, None if split.repeats else train)


def _accuracy(parts: Sequence[_SplitSegment], cutoffs: Sequence[int]) -> dict[str, Observations]:
    splits = []
    for part in parts:
        observed = part.ranks.accuracies(cutoffs)
        observed["niche_ranking_score"] = part.ranks.among(part.niche).ranking_score()
        splits.append(observed)
    return {name: Observations.pooled([each[name] for each in splits]) for name in splits[0]}
