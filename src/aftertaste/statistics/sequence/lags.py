"""How far memory reaches: M at longer steps, beside what one step alone would leave."""

import numpy as np
import polars as pl

from aftertaste.inference.estimates import cluster_sums
from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio, sum_and_count
from aftertaste.runtime.arrays import Arrays
from aftertaste.statistics.sequence.blocks import Block
from aftertaste.statistics.sequence.plan import MemoryPlan
from aftertaste.statistics.sequence.tables import by_series, mean_interval

LAGS = range(1, 11)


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
