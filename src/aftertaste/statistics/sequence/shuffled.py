"""Memory, durations and runs of every series, on the log and under each shuffle of its events."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import merge, padded, ratio
from aftertaste.inference.verdicts import Comparison
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s, UInt32s
from aftertaste.statistics.sequence.answers import by_series, compared, frame
from aftertaste.statistics.sequence.blocks import Block, defined_sum
from aftertaste.statistics.sequence.plan import Plan
from aftertaste.statistics.sequence.series import Categories, Repeats, Series, in_place
from aftertaste.statistics.sequence.series_kernels import count_durations

LONG_DURATION = 10  # the paper calls longer memories long
_MEMORY_BINS = 40
_DRAWS_BINNED = 10


def summarise_block(block: Block) -> Arrays:
    summary: Arrays = {}
    for name, series in block.series.items():
        memory = series.memory()
        summary[f"each.memory.{name}"] = memory
        summary[f"memories.{name}"] = _memory_histogram(memory)
        summary[f"durations.{name}"] = _trimmed(series.durations())
    labelled = {("same_category", name): block.categories(name) for name in block.plan.categories}
    for (_, name), categories in labelled.items():
        summary[f"durations.{name}"] = _trimmed(categories.runs(in_place(len(block)))[1])
    for null in block.plan.nulls:
        # Under `session-order`, the test of a series of numbers is on session means.
        numeric = {} if null == "session-order" else block.series
        repeats = _repeats(block) if null == "user" and not block.plan.core else {}
        if numeric or labelled:
            summary |= _under_null(block, null, numeric, labelled | repeats)
    return summary


def _repeats(block: Block) -> dict[tuple[str, str], Categories]:
    labels = block.items.astype(np.uint64) + np.uint64(1)
    return {("repeats", "item"): Categories(block.starts, labels, Repeats.ignored(block.n_users))}


def _under_null(
    block: Block, null: str, numeric: dict[str, Series], labelled: dict[tuple[str, str], Categories]
) -> Arrays:
    """All series share each shuffle."""
    is_main = null == "user"

    def measure(orders: Iterable[UInt32s]) -> Arrays:
        found: dict[str, list[Float64s]] = defaultdict(list)
        tallies = {name: series.new_tallies() for name, series in numeric.items()}
        runs: Arrays = {}
        for order in orders:
            for name, series in numeric.items():
                correlations, ends = series.scan(order)
                found[f"each.memory.{name}"].append(correlations)
                if is_main:
                    count_durations(ends, tallies[name])
            for (statistic, name), categories in labelled.items():
                shares, counts = categories.runs(order)
                found[f"each.{statistic}.{name}"].append(shares)
                if statistic != "repeats":
                    runs[name] = runs.get(name, 0) + counts
        runs |= {name: counts.sum(axis=1) for name, counts in tallies.items()}
        return {name: np.array(rows) for name, rows in found.items()} | {
            f"null_durations.{name}": _trimmed(counts) for name, counts in runs.items() if is_main
        }

    observed, drawn = measure([in_place(len(block))]), merge(block.in_batches(measure, null))
    summary = {name: counts for name, counts in drawn.items() if name.startswith("null_durations")}
    for statistic, name in [*(("memory", name) for name in numeric), *labelled]:
        rows = np.concatenate([part[f"each.{statistic}.{name}"] for part in (observed, drawn)])
        if statistic == "memory":
            rows, partial = rows[:, 0], rows[:, 1]
            summary |= _beside_memory(name, rows, partial) if is_main else {}
        summary[f"{statistic}.{null}.{name}"] = defined_sum(rows)
    return summary


def _beside_memory(name: str, memory: Float64s, partial: Float64s) -> Arrays:
    return {
        f"partial_memory.user.{name}": defined_sum(partial),
        f"each.null_memory.{name}": ratio(*defined_sum(memory[1:].T)),
        f"null_memories.{name}": _memory_histogram(memory[1 : 1 + _DRAWS_BINNED]),
    }


def _memory_histogram(memory: Float64s) -> Int64s:
    # Short series give values such as exactly 0, which rounding must not move between bins.
    bins = (memory[~np.isnan(memory)] + 1 + 1e-9) * (_MEMORY_BINS / 2)
    return np.bincount(bins.astype(np.int64).clip(0, _MEMORY_BINS - 1), minlength=_MEMORY_BINS)


def _trimmed(counts: Int64s) -> Int64s:
    return counts[: np.flatnonzero(counts).max(initial=0) + 1].copy()


def answer(totals: Arrays, plan: Plan) -> Answer:
    names = *plan.series, *plan.categories
    tables = {"durations": by_series({name: _durations(totals, name) for name in names})}
    if plan.series:
        tables["series"] = by_series({name: _overview(totals, name) for name in plan.series})
        tables["memory_distribution"] = by_series(
            {name: _distribution(totals, name) for name in plan.series}
        )
    return Answer(list(_comparisons(totals, plan)), tables)


def _comparisons(totals: Arrays, plan: Plan) -> Iterator[Comparison]:
    tests = [("memory", name) for name in plan.series]
    tests += [("partial_memory", name) for name in plan.series if not plan.core]
    tests += [("same_category", name) for name in plan.categories]
    for statistic, name in [*tests, ("repeats", "item")]:
        for null in plan.nulls:
            if (sums := totals.get(f"{statistic}.{null}.{name}")) is not None:
                yield compared(statistic, name, null, ratio(*sums))


def _counts(totals: Arrays, name: str) -> tuple[Int64s, Int64s]:
    observed = totals[f"durations.{name}"]
    null = totals.get(f"null_durations.{name}", observed[:0])
    length = max(len(observed), len(null))
    return padded(observed, length), padded(null, length)


def _overview(totals: Arrays, name: str) -> pl.DataFrame:
    memory = totals[f"each.memory.{name}"]
    total, users = defined_sum(memory)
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
