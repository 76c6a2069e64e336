"""The test of order on the sample of histories, and its tables in the log's own ids."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aftertaste.inference.differences import Question, contrasts
from aftertaste.inference.estimates import Observations
from aftertaste.inference.sampling import sample_users
from aftertaste.inference.segments import Segments
from aftertaste.inference.statistic import Answer
from aftertaste.log.log import Log
from aftertaste.log.titles import item_titles
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.options import require_memory
from aftertaste.statistics.order.analysis import REPEATS, Order, find_order
from aftertaste.statistics.order.cues import BAND, ranks
from aftertaste.statistics.order.scales import Sequences
from aftertaste.statistics.sequence.blocks import Block

_LONGEST = 1000  # events of a history, unless there are too few users to fill `_ENOUGH`
_ENOUGH, _MOST_EVENTS = 250_000, 500_000
_BYTES_AN_EVENT = 1400


@dataclass(frozen=True, eq=False)
class SampledOrder:
    """What the test found, and whom it tested."""

    order: Order
    log: Log  # the sample's
    users: Int32s  # the number in `log` of each user that was tested

    @classmethod
    def of(cls, sample: Block, alpha: float) -> "SampledOrder":
        kept = _tested_events(sample)
        users, user = np.unique(sample.owners()[kept], return_inverse=True)
        sequences = _sequences(sample, kept, user.astype(np.int32))
        return cls(find_order(sequences, alpha, sample.plan.seed), sample.log, users)

    def answer(self) -> Answer:
        """The tables `order` and `transitions`."""
        found, steps = Answer(tables={"order": self.order.tests}), self.order.transitions
        if len(steps):
            named = {name: self.log.items_of(steps[name]) for name in ("item", "next_item")}
            if (titles := item_titles(self.log)) is not None:
                named["title"] = titles.gather(steps["item"])
                named["next_title"] = titles.gather(steps["next_item"])
            found.tables["transitions"] = steps.with_columns(**named)
        return found

    def questions(self, segments: Segments, whole: Log) -> list[Question]:
        """Whether segments of users differ in the headline's figure, if it is a yes."""
        tests = self.order.tests.with_row_index()
        found = tests.filter(pl.col("statistic") != REPEATS, verdict="present")
        if not len(found) or not segments.by or segments.level != "user":
            return []
        lead = max(found.to_dicts(), key=lambda row: abs(row["effect"]))
        record = self.order.records[lead["index"]]
        tested = np.flatnonzero(record.held).astype(np.int32)
        wins = (record.held + np.sign(lead["effect"]) * record.lead) / 2
        observations = Observations(tested, wins[tested], record.held[tested])
        users = whole.user_numbers(self.log.user_ids.gather(self.users[tested]))
        split = contrasts(observations, segments.of_users(whole)[users], len(segments))
        names = {"statistic": "order", "series": lead["series"]}
        return [Question("how often order picks out what comes next", split, BAND, True, names)]


def _sequences(block: Block, kept: Bools, user: Int32s) -> Sequences:
    plan, log = block.plan, block.log
    return Sequences(
        user,
        block.items[kept],
        None if block.times is None else block.times[kept],
        None if block.opens_visit is None else block.opens_visit[kept],
        sessions_from_gaps=log.session_column is None,
        ties_are_ordered=plan.ties != "random",
        has_clock=log.order == "time",
        stratum=None if block.history_strata is None else _numbered(block.history_strata[kept]),
        numbers={name: ranks(series.values[kept]) for name, series in block.series.items()},
        labels={name: _labels(block, name)[kept] for name in plan.categories},
    )


def require_room_for_order(lengths: Int64s, exact: bool) -> None:
    """Refuse, before any shuffling, a sample with these histories that the test cannot hold."""
    events = np.minimum(lengths, _longest(len(lengths))).sum()
    tested = events if exact else min(events, _MOST_EVENTS)
    require_memory(_BYTES_AN_EVENT * tested, "The test of order")


def _longest(users: int) -> int:
    return max(_LONGEST, _ENOUGH // users)


def _tested_events(sample: Block) -> Bools:
    """The start of each history, so that no bot fills the test; of a large sample, a part."""
    owners, lengths = sample.owners(), np.diff(sample.starts)
    longest = _longest(len(lengths))
    kept = np.arange(len(sample)) - sample.starts[owners] < longest
    if sample.plan.exact:
        return kept
    sizes = np.minimum(lengths, longest)
    return kept & sample_users(sample.user_hashes, _MOST_EVENTS, sample.plan.seed, sizes)[owners]


def _labels(block: Block, name: str) -> Int32s:
    codes, texts = block.log.categories(name)
    return np.where((texts == "").to_numpy()[codes], -1, codes)[block.events].astype(np.int32)


def _numbered(values: np.ndarray) -> np.ndarray:
    return pl.Series(values).rank("dense").to_numpy().astype(np.int64)
