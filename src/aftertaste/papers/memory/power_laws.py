"""The two power laws of Hou et al. (2014), put to the test: that of durations, and that of gaps."""

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Answer
from aftertaste.log.log import DAY, SECOND
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.gaps import seconds_between, steps_of
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.tails.fit import fit_tail
from aftertaste.runtime.arrays import Arrays, Int64s
from aftertaste.runtime.errors import Unsupported

_FEWEST_VALUES = 50
_UNITS = {"hours": 3600, "minutes": 60, "seconds": 1}


def answer(totals: Arrays, sample: Block, plan: MemoryPlan) -> Answer:
    histories = sample.histories
    histograms = {}
    for name in plan.main_series:
        counts = totals[f"durations.{name}"]
        histograms[f"{name} durations"] = np.arange(1, len(counts)), counts[1:], "events"
    if histories.time is not None:
        histograms["gaps"] = _gaps(histories.starts, histories.time)
    found, rows = Answer(), []
    for name, (values, counts, unit) in histograms.items():
        try:
            if counts.sum() < _FEWEST_VALUES:
                raise Unsupported(f"A tail fit needs at least {_FEWEST_VALUES} values.")
            fit = fit_tail(values, counts, replicates=plan.replicates, seed=plan.seed)
        except Unsupported as reason:
            found.skipped[f"Power law of {name}"] = reason.message
            continue
        found.parts[f"Power law of {name}, in {unit}"] = fit
        rows.append(
            fit.summary.select(pl.lit(name).alias("of"), pl.lit(unit).alias("unit"), pl.all())
        )
    if rows:
        found.tables["power_laws"] = pl.concat(rows)
    return found


def _gaps(starts: Int64s, times: Int64s) -> tuple[Int64s, Int64s, str]:
    """A histogram of the gaps that are not zero, in the coarsest unit that the clock keeps."""
    seconds = np.rint(seconds_between(times, *steps_of(starts))).astype(np.int64)
    seconds, day = seconds[seconds > 0], DAY // SECOND
    if np.all(np.isin(seconds % day, (0, 3600, day - 3600)) & (seconds > day / 2)):  # summer time
        unit, size = "days", day
    else:
        unit, size = next((u, s) for u, s in _UNITS.items() if not np.any(seconds % s))
    return *np.unique(np.rint(seconds / size).astype(np.int64), return_counts=True), unit
