"""Whether memory reaches beyond one step.

With r_k a user's autocorrelation k steps on, a first-order process has r_k = r_1^k. The table
`lags` gives the means of both over users. The test is of the partial autocorrelation two steps on,

    (r_2 − r_1²) / (1 − r_1²),

which is 0 for such a process. In the table r_k is Pearson's, as M is. In the test it is
Σ z_t z_(t+k) / L, of the L standardised values z, and repeats of an item count.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from aftertaste.inference.estimates import cluster_sums
from aftertaste.inference.statistic import Answer, Measure
from aftertaste.inference.sums import defined_sums, ratio, sum_and_count
from aftertaste.nulls.null import Null, Replicate
from aftertaste.papers.memory.blocks import Block, SequenceStatistic
from aftertaste.papers.memory.memory import scans
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.tables import by_series, mean_interval
from aftertaste.runtime.arrays import Arrays

LAGS = range(1, 11)


class PartialMemory(SequenceStatistic):
    name, noun = "partial_memory", "the partial autocorrelation"
    question = "Does memory M reach beyond one step?"
    higher = "The value before last tells more"
    lower = "The value before last tells less"
    definition = "The reach of M is the partial autocorrelation two steps on."

    def nulls(self, offered: Sequence[Null]) -> Sequence[Null]:
        return [null for null in offered if null.name == "user"]

    def prepare(self, data: Block, null: Null) -> Measure | None:
        return partial(_partial_autocorrelations, data) if data.series else None


def _partial_autocorrelations(block: Block, replicate: Replicate) -> Arrays:
    scanned = replicate.once(scans, block)
    return {name: defined_sums(correlations[1]) for name, (correlations, _) in scanned.items()}


def summarise_block(block: Block) -> Arrays:
    summary = {}
    for name, series in block.series.items():
        found = series.autocorrelations(len(LAGS))
        summary[f"lags.{name}"] = np.array([cluster_sums(row) for row in found])
        summary[f"one_step.{name}"] = sum_and_count(np.array([found[0] ** lag for lag in LAGS]))
    return summary


def answer(totals: Arrays, plan: MemoryPlan) -> Answer:
    if not plan.series:
        return Answer()
    return Answer(tables={"lags": by_series({name: _lags(totals, name) for name in plan.series})})


def _lags(totals: Arrays, name: str) -> pl.DataFrame:
    one_step = ratio(*totals[f"one_step.{name}"])
    rows = [
        {"lag": lag, **mean_interval(sums), "users": int(sums[0]), "one_step": one_step[lag - 1]}
        for lag, sums in zip(LAGS, totals[f"lags.{name}"], strict=True)
    ]
    return pl.DataFrame(rows).rename({"mean": "autocorrelation"}).fill_nan(None)
