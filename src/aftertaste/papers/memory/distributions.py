"""The distributions of M and of durations, in the log and in shuffled histories.

The log's side is summarised here. The `user` null's comes from the `details` of `Memory` and
`SameCategory`, under the same names with `null_` before them.
"""

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio, sum_and_count
from aftertaste.log.summaries import padded
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import in_place
from aftertaste.papers.memory.tables import by_series, frame
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s

LONG_DURATION = 10  # the paper calls longer memories long
_MEMORY_BINS = 40


def summarise_block(block: Block) -> Arrays:
    summary: Arrays = {}
    for name, series in block.series.items():
        memory = series.memory()
        summary[f"each.memory.{name}"] = memory
        summary[f"memories.{name}"] = memory_histogram(memory)
        summary[f"durations.{name}"] = series.durations()
    for name in block.plan.categories:
        summary[f"durations.{name}"] = trimmed(block.categories(name).runs(in_place(len(block)))[1])
    return summary


def memory_histogram(memory: Float64s) -> Int64s:
    # Short series give values such as exactly 0, which rounding must not move between bins.
    bins = (memory[~np.isnan(memory)] + 1 + 1e-9) * (_MEMORY_BINS / 2)
    return np.bincount(bins.astype(np.int64).clip(0, _MEMORY_BINS - 1), minlength=_MEMORY_BINS)


def trimmed(counts: Int64s) -> Int64s:
    """Without the zeros at its end."""
    return counts[: np.flatnonzero(counts).max(initial=0) + 1].copy()


def answer(totals: Arrays, plan: MemoryPlan) -> Answer:
    names = *plan.series, *plan.categories
    tables = {"durations": by_series({name: _durations(totals, name) for name in names})}
    if plan.series:
        tables["series"] = by_series({name: _overview(totals, name) for name in plan.series})
        tables["memory_distribution"] = by_series(
            {name: _distribution(totals, name) for name in plan.series}
        )
    return Answer(tables=tables)


def _counts(totals: Arrays, name: str) -> tuple[Int64s, Int64s]:
    observed = totals[f"durations.{name}"]
    null = totals.get(f"null_durations.{name}", observed[:0])
    length = max(len(observed), len(null))
    return padded(observed, length), padded(null, length)


def _overview(totals: Arrays, name: str) -> pl.DataFrame:
    memory = totals[f"each.memory.{name}"]
    total, users = sum_and_count(memory)
    observed, null = _counts(totals, name)
    return frame(
        memory=[float(ratio(total, users))],
        users=int(users),
        undefined=len(memory) - int(users),
        durations=int(observed.sum()),
        **_long_shares(observed, ""),
        **_long_shares(null, "null_"),
    )


def _long_shares(counts: Int64s, prefix: str) -> dict[str, float]:
    """The share of durations that are long, and that of the events which lie in those."""
    events, long = counts * np.arange(len(counts)), slice(LONG_DURATION + 1, None)
    return {
        f"{prefix}long_share": float(ratio(counts[long].sum(), counts.sum())),
        f"{prefix}long_event_share": float(ratio(events[long].sum(), events.sum())),
    }


def _distribution(totals: Arrays, name: str) -> pl.DataFrame:
    observed = totals[f"memories.{name}"]
    null = totals.get(f"null_memories.{name}", 0 * observed)
    return frame(
        memory=(np.arange(_MEMORY_BINS) + 0.5) * 2 / _MEMORY_BINS - 1,
        users=observed,
        share=ratio(observed, observed.sum()),
        null_share=ratio(null, null.sum()),
    )


def _durations(totals: Arrays, name: str) -> pl.DataFrame:
    observed, null = _counts(totals, name)
    seen = np.flatnonzero(observed + null)
    return frame(
        duration=seen,
        count=observed[seen],
        share=ratio(observed[seen], observed.sum()),
        null_share=ratio(null[seen], null.sum()),
    )
