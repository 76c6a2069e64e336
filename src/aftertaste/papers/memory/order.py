"""The test of order on `memory`'s sample of histories, and its tables in the log's own ids."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
import polars as pl

from aftertaste.inference.differences import Question, contrasts
from aftertaste.inference.estimates import Observations
from aftertaste.inference.lengths import matched_lengths, mean_length
from aftertaste.inference.segments import Segments, user_groups
from aftertaste.inference.statistic import Answer
from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.log.sampling import sample_users
from aftertaste.log.titles import item_titles
from aftertaste.papers.memory.blocks import Block
from aftertaste.patterns.order.analysis import Order, find_order, outcomes_of
from aftertaste.patterns.order.comparisons import BAND
from aftertaste.patterns.order.decision import TABLE, predictor_rows, strongest
from aftertaste.patterns.order.scales import Covariates
from aftertaste.results.result import Row
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, starts_of
from aftertaste.runtime.options import require_memory

# These bound the cost, and the weight of a robot. At the smaller size, a win rate's interval is
# well inside the band.
_ENOUGH_EVENTS, _MOST_EVENTS = 250_000, 500_000
_LONGEST = 1000  # events of a history, unless there are too few users to fill `_ENOUGH_EVENTS`
_BYTES_AN_EVENT = 1400
_MEASURE = "how often order picks out what comes next"


@dataclass(frozen=True, eq=False)
class SampledOrder:
    """What the test found, and in which events."""

    order: Order
    log: Log  # user after user, and earliest first
    covariates: Covariates
    ties_are_ordered: bool
    seed: int

    @classmethod
    def of(cls, sample: Block, alpha: float) -> "SampledOrder":
        plan, kept = sample.plan, _tested_events(sample)
        log = sample.log.take(sample.histories.rows[kept]).compact()
        covariates = Covariates(
            {name: _ranks(series.values[kept]) for name, series in sample.series.items()},
            {name: _labels(log, name) for name in plan.categories},
            None if sample.history_strata is None else sample.history_strata[kept],
        )
        ties_are_ordered = plan.ties != "random"
        order = find_order(log, covariates, ties_are_ordered, alpha, plan.seed)
        return cls(order, log, covariates, ties_are_ordered, plan.seed)

    def answer(self) -> Answer:
        """The tables `order` and `transitions`."""
        found, steps = Answer(tables={TABLE: self.order.tests}), self.order.transitions
        if len(steps):
            named = {name: self.log.items_of(steps[name]) for name in ("item", "next_item")}
            if (titles := item_titles(self.log)) is not None:
                named["title"] = titles.gather(steps["item"])
                named["next_title"] = titles.gather(steps["next_item"])
            found.tables["transitions"] = steps.with_columns(**named)
        return found

    def questions(self, segments: Segments, whole: Log, compared: Set[str]) -> list[Question]:
        """Whether segments of users differ in the win rate of each series that shows order.

        One segment's order may not show in the whole log. So the items, and each series that no
        other test has `compared`, are asked about in any case, by their first predictor.
        """
        if not segments.by or segments.level != "user":
            return []
        rows, log = predictor_rows(self.order.tests), self.log
        asked = []
        for series in dict.fromkeys(row["series"] for row in rows):
            own = [row for row in rows if row["series"] == series]
            if found := [row for row in own if row["verdict"] == "present"]:
                asked.append(strongest(found))
            elif (series == "item" or series not in compared) and not own[0]["explained_by"]:
                asked.append(own[0])
        segment = segments.of_users(whole)[whole.user_numbers(log.user_ids)]
        lengths = count(log.user, log.n_users)
        groups = user_groups(segment, lengths > 0)
        cut = matched_lengths(lengths, groups)
        step = np.arange(len(log)) - starts_of(lengths)[log.user]
        read = step < (lengths if cut is None else cut)[log.user]
        return [
            self._question(row, read, segment, len(segments)).at_length(mean_length(cut, groups))
            for row in asked
        ]

    def _question(self, row: Row, read: Bools, segment: Int32s, segments: int) -> Question:
        """`read` marks the events that count, and `segment` has one entry a user."""
        found = outcomes_of(row, self.log, self.covariates, self.ties_are_ordered, self.seed, read)
        tested = np.flatnonzero(found.comparisons).astype(np.int32)
        sign = np.sign(row["effect"]) if row["verdict"] == "present" else 1
        wins = (found.comparisons + sign * found.net_wins) / 2
        observations = Observations(tested, wins[tested], found.comparisons[tested])
        series = row["series"]
        measure = _MEASURE if series == "item" else f"{_MEASURE}, by “{series}”"
        split = contrasts(observations, segment[tested], segments)
        return Question(measure, split, BAND, True, {"statistic": "order", "series": series})


def require_room_for_order(lengths: Int64s, exact: bool) -> None:
    """Refuse, before any shuffling, a sample with these histories that the test cannot hold."""
    events = np.minimum(lengths, _longest(len(lengths))).sum()
    tested = events if exact else min(events, _MOST_EVENTS)
    require_memory(_BYTES_AN_EVENT * tested, "The test of order")


def _longest(users: int) -> int:
    return max(_LONGEST, _ENOUGH_EVENTS // users)


def _tested_events(sample: Block) -> Bools:
    """The start of each history, so that no robot fills the test; of a large sample, a part."""
    histories = sample.histories
    longest = _longest(histories.n_users)
    kept = np.arange(len(histories)) - histories.starts[histories.user] < longest
    if sample.plan.exact:
        return kept
    sizes = np.minimum(histories.lengths, longest)
    chosen = sample_users(histories.user_hashes, _MOST_EVENTS, sample.plan.seed, sizes)
    return kept & chosen[histories.user]


def _ranks(values: Float64s) -> Float64s:
    """Values as ranks between 0 and 1, so that no outlier decides a mean."""
    return pl.Series(values, nan_to_null=True).rank().to_numpy().astype(float) / len(values)


def _labels(log: Log, name: str) -> Int32s:
    codes, texts = log.categories(name)
    return np.where((texts == "").to_numpy()[codes], -1, codes).astype(np.int32)
