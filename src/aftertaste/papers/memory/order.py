"""The test of order on `memory`'s sample of histories, and its tables in the log's own ids."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aftertaste.inference.differences import Question, contrasts
from aftertaste.inference.estimates import Observations
from aftertaste.inference.segments import Segments
from aftertaste.inference.statistic import Answer
from aftertaste.log.log import Log
from aftertaste.log.sampling import sample_users
from aftertaste.log.titles import item_titles
from aftertaste.papers.memory.blocks import Block
from aftertaste.patterns.order.analysis import Order, find_order
from aftertaste.patterns.order.comparisons import BAND
from aftertaste.patterns.order.decision import TABLE, predictor_rows, strongest
from aftertaste.patterns.order.scales import Covariates
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s
from aftertaste.runtime.options import require_memory

# These bound the cost, and the weight of a robot. At the smaller size, a win rate's interval is
# well inside the band.
_ENOUGH_EVENTS, _MOST_EVENTS = 250_000, 500_000
_LONGEST = 1000  # events of a history, unless there are too few users to fill `_ENOUGH_EVENTS`
_BYTES_AN_EVENT = 1400


@dataclass(frozen=True, eq=False)
class SampledOrder:
    """What the test found, and in which events."""

    order: Order
    log: Log

    @classmethod
    def of(cls, sample: Block, alpha: float) -> "SampledOrder":
        plan, kept = sample.plan, _tested_events(sample)
        log = sample.log.take(sample.histories.rows[kept]).compact()
        covariates = Covariates(
            {name: _ranks(series.values[kept]) for name, series in sample.series.items()},
            {name: _labels(log, name) for name in plan.categories},
            None if sample.history_strata is None else sample.history_strata[kept],
        )
        return cls(find_order(log, covariates, plan.ties != "random", alpha, plan.seed), log)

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

    def questions(self, segments: Segments, whole: Log) -> list[Question]:
        """Whether segments of users differ in the headline's win rate, if it is a yes."""
        found = [row for row in predictor_rows(self.order.tests) if row["verdict"] == "present"]
        if not found or not segments.by or segments.level != "user":
            return []
        best = strongest(found)
        outcomes = self.order.outcomes[best["index"]]
        tested = np.flatnonzero(outcomes.comparisons).astype(np.int32)
        wins = (outcomes.comparisons + np.sign(best["effect"]) * outcomes.net_wins) / 2
        observations = Observations(tested, wins[tested], outcomes.comparisons[tested])
        users = whole.user_numbers(self.log.user_ids.gather(tested))
        split = contrasts(observations, segments.of_users(whole)[users], len(segments))
        names = {"statistic": "order", "series": best["series"]}
        return [Question("how often order picks out what comes next", split, BAND, True, names)]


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
