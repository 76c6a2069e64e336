"""What preference models are fitted to and judged by: users' series of quality and rating."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aftertaste.inference.sums import ratio
from aftertaste.log.histories import Ties, history_lengths
from aftertaste.log.log import Log
from aftertaste.log.sampling import sample_users
from aftertaste.log.source import InMemory
from aftertaste.log.summaries import padded
from aftertaste.papers.memory.blocks import Block, GlobalStats
from aftertaste.papers.memory.plan import MemoryPlan, eligible_users, make_plan
from aftertaste.papers.memory.sampling import gather_block
from aftertaste.papers.memory.series import Repeats, Series
from aftertaste.runtime.arrays import (
    Bools,
    Float64s,
    Int64s,
    UInt8s,
    UInt32s,
    UInt64s,
    slices,
    starts_of,
)
from aftertaste.runtime.errors import Unsupported
from aftertaste.runtime.streams import hash_ids

SERIES = ("quality", "rating")
# The most events that a model is fitted to. They fix a share or a correlation to about 0.001.
MOST_FITTING_EVENTS = 1_000_000

# How an event follows the one before it.
SAME_TIME, SAME_SESSION, NEW_SESSION, NEW_USER = range(4)

NO_VARIATION = {
    "rating": "No long history has ratings that vary, so there is nothing to model. Check that "
    "--rating names the right column.",
    "quality": "No long history has items whose quality varies, so there is nothing to model. "
    "Quality is the mean of other users' ratings: use a log whose users share items.",
}

_CHUNK = 1_000_000  # events at a time, which bounds the temporary arrays
_MOST_COPIES = 200  # of a tiny log


@dataclass(frozen=True, eq=False)
class RatingHistories:
    """The two series of some users, laid end to end."""

    starts: Int64s
    user_hashes: UInt64s
    steps: UInt8s  # how each event follows the one before, as `steps_of` gives it
    values: dict[str, Float64s]  # by series
    repeats: Repeats

    @classmethod
    def of(cls, block: Block) -> "RatingHistories":
        histories = block.histories
        steps = steps_of(histories.starts, histories.moment, histories.opens_visit)
        values = {name: block.series[name].values for name in SERIES}
        return cls(histories.starts, histories.user_hashes, steps, values, block.repeats)

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def series(self) -> dict[str, Series]:
        return {name: Series(self.starts, each, self.repeats) for name, each in self.values.items()}

    def cut(self, longest: int) -> "RatingHistories":
        """Only the start of any history that is too long for a sample."""
        lengths = np.diff(self.starts)
        if lengths.max() <= longest:
            return self
        kept = np.arange(len(self)) - np.repeat(self.starts[:-1], lengths) < longest
        items = self.repeats.first_items[kept[: len(self.repeats.first_items)].nonzero()]
        return RatingHistories(
            starts_of(np.minimum(lengths, longest)),
            self.user_hashes,
            self.steps[kept],
            {name: each[kept] for name, each in self.values.items()},
            Repeats(items, items, self.repeats.possible),
        )

    def replicated(self, events: int) -> "RatingHistories":
        """Copies up to about so many events, so that a simulation's own noise averages out."""
        copies = int(np.clip(round(events / len(self)), 1, _MOST_COPIES))
        items = np.tile(self.repeats.first_items, copies)
        return RatingHistories(
            starts_of(np.tile(np.diff(self.starts), copies)),
            (self.user_hashes + np.arange(copies, dtype=np.uint64)[:, None]).ravel(),
            np.tile(self.steps, copies),
            {name: np.tile(each, copies) for name, each in self.values.items()},
            Repeats(items, items, np.tile(self.repeats.possible, copies)),
        )


@dataclass(frozen=True, eq=False)
class MemorySummary:
    """What a model is judged by, in one series: users' memory M, and the durations of runs."""

    memories: Float64s  # of the users for whom M is defined
    durations: Int64s  # how many have each length, from 0 up

    @classmethod
    def of(cls, series: Series, order: UInt32s | None = None) -> "MemorySummary":
        memories = series.memory(order)
        return cls(memories[~np.isnan(memories)], series.durations(order))

    @property
    def memory(self) -> float:
        return float(ratio(self.memories.sum(), len(self.memories)))

    def cumulative(self, length: int) -> Float64s:
        """The share of durations up to each length below `length`."""
        counts = padded(self.durations, max(length, len(self.durations)))
        return ratio(np.cumsum(counts[:length]), counts.sum())

    def distance(self, other: "MemorySummary") -> float:
        """The Kolmogorov–Smirnov distance between the two sets of durations."""
        length = max(len(self.durations), len(other.durations))
        return float(np.abs(self.cumulative(length) - other.cumulative(length)).max())


def steps_of(starts: Int64s, times: Int64s | None, opens_visit: Bools | None) -> UInt8s:
    """How each event of histories laid end to end follows the one before it."""
    steps = np.full(starts[-1], SAME_SESSION, np.uint8)
    if times is not None:
        steps[1:][np.diff(times) == 0] = SAME_TIME
    if opens_visit is not None:
        steps[opens_visit] = NEW_SESSION
    steps[starts[:-1][np.diff(starts) > 0]] = NEW_USER
    return steps


def plan_for(log: Log, min_events: int | None, ties: Ties, paper: bool, seed: int) -> MemoryPlan:
    if log.rating is None:
        raise Unsupported(
            "The preference models are models of ratings, and this log has none. If it should "
            "have, name their column with --rating."
        )
    plan, _ = make_plan(
        log, series=SERIES, min_events=min_events, ties=ties, paper=paper, seed=seed
    )
    return plan


def settings_of(plan: MemoryPlan) -> dict[str, Any]:
    return {name: getattr(plan, name) for name in ("min_events", "ties", "paper", "seed")}


def rating_totals(log: Log) -> Float64s:
    """Two rows: the sum of each item's ratings, and their number."""
    assert log.rating is not None
    totals = np.zeros((2, log.n_items))
    for chunk in slices(len(log), max(_CHUNK, log.n_items)):
        item, rating = log.item[chunk], log.rating[chunk]
        totals[0] += np.bincount(item, np.where(np.isnan(rating), 0, rating), log.n_items)
        totals[1] += np.bincount(item, ~np.isnan(rating), log.n_items)
    return totals


def survey_ratings(log: Log) -> GlobalStats:
    """Only those totals of `memory`'s first pass that items' quality needs, which cost little."""
    sums = np.vstack([np.zeros(log.n_items), rating_totals(log)])
    return GlobalStats(items=sums)


def sample_block(
    log: Log, plan: MemoryPlan, global_stats: GlobalStats, most_events: int
) -> tuple[Block, int]:
    """A seeded sample of the users with long enough histories, and the number of those users."""
    lengths = history_lengths(log)
    eligible = eligible_users(lengths, plan)
    chosen = sample_users(hash_ids(log.user_ids), most_events, plan.seed, lengths * eligible)
    block = gather_block(InMemory(log), chosen & eligible, plan, global_stats)
    for name in SERIES[::-1]:
        if np.isnan(block.series[name].memory()).all():
            raise Unsupported(NO_VARIATION[name])
    return block, int(eligible.sum())
