"""What one question adds to the result, and how all their tests are judged together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.verdicts import MEMORY_BAND, Comparison, half_width, judge
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Float64s
from aftertaste.statistics.sequence.merging import ratio


@dataclass
class Answer:
    comparisons: list[Comparison] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    parts: dict[str, Result] = field(default_factory=dict)

    def add(self, other: "Answer") -> None:
        self.comparisons += other.comparisons
        self.tables |= other.tables
        self.notes += other.notes
        self.skipped |= other.skipped
        self.parts |= other.parts


def compared(
    statistic: str,
    series: str,
    null: str,
    values: Float64s,
    band: float = MEMORY_BAND,
    **more: Any,
) -> Comparison:
    """`values` holds the log's, and then each replicate's."""
    return Comparison(statistic, series, null, float(values[0]), values[1:], band, **more)


def judged(comparisons: Sequence[Comparison], alpha: float) -> pl.DataFrame:
    """Max-T over all the tests, but for those that hardly ever move.

    A statistic that is the same in all draws but one gives that draw the highest score possible,
    and two such would leave no test able to reach 0.025. If it also never leaves its band, it
    cannot be `present`, so the others need no correction for it. The rule treats the log as one
    of the draws, which keeps the test exact.
    """
    live = np.array([not _is_inert(each) for each in comparisons], bool)
    rows = judge(comparisons, correction="max-t", alpha=alpha)
    if live.all() or not live.any():
        return rows
    chosen = [each for each, is_live in zip(comparisons, live, strict=True) if is_live]
    both = pl.concat([judge(chosen, correction="max-t", alpha=alpha), rows.filter(~live)])
    return both[np.argsort(np.argsort(~live, kind="stable"))]


def frame(**columns: Any) -> pl.DataFrame:
    """A table whose undefined numbers are null."""
    return pl.DataFrame(columns).fill_nan(None)


def by_series(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(
        table.insert_column(0, pl.Series("series", [name] * len(table), pl.String))
        for name, table in tables.items()
    )


def moments(values: Float64s) -> Float64s:
    """The number, sum and sum of squares of the values that are defined."""
    defined = values[~np.isnan(values)]
    return np.array([len(defined), defined.sum(), np.square(defined).sum()])


def mean_interval(sums: Float64s) -> dict[str, float]:
    """A mean over users and its 95% interval, from `moments`."""
    number, total, squares = sums
    mean = ratio(total, number)
    variance = ratio(max(squares - total * mean, 0), number * (number - 1))
    reach = half_width(np.sqrt(variance), number - 1) if number > 1 else np.nan
    return {"mean": float(mean), "low": float(mean - reach), "high": float(mean + reach)}


def _is_inert(comparison: Comparison) -> bool:
    if not comparison.is_defined:
        return False
    values = np.append(comparison.draws, comparison.observed)
    values = values[np.isfinite(values)]
    commonest = np.unique(values.round(12), return_counts=True)[1].max()
    band = comparison.band * (np.abs(values).min() if comparison.relative else 1)
    return bool(2 * commonest > len(values) and np.ptp(values) <= band)
