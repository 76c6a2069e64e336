"""Observed against null: the one comparison that turns draws into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from aftertaste.runtime.arrays import Float64s
from aftertaste.runtime.errors import check_between

ALPHA = 0.05
CONFIDENCE = 0.95

# Effects within these bands are too small to matter.
MEMORY_BAND = 0.02
ANCHORING_BAND = 0.03
NETWORK_BAND = 0.02  # a share of the null's mean
RANKING_SCORE_BAND = 0.005

# "max-t" needs many draws and assumes nothing; "t" needs few, and assumes that they are normal.
Correction = Literal["max-t", "t"]

_NAMES = {"statistic": pl.String, "series": pl.String, "null": pl.String}
_SCHEMA = pl.Schema(
    _NAMES
    | dict.fromkeys(["observed", "null_mean", "null_low", "null_high", "p_value"], pl.Float64)
    | {"verdict": pl.String}
    | dict.fromkeys(["effect", "effect_low", "effect_high", "band"], pl.Float64)
    | {"relative": pl.Boolean, "replicates": pl.Int64, "note": pl.String}
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One statistic on the log, and on each replicate of one null."""

    statistic: str
    series: str | None
    null: str
    observed: float
    draws: Float64s
    band: float
    relative: bool = False  # whether the effect and its band are shares of the null's mean
    sampling_error: float = 0.0  # of observed − null, where both come from a sample of nodes
    blind: str | None = None  # why the log cannot show this effect, if it cannot

    @property
    def is_defined(self) -> bool:
        values = np.append(self.draws, self.observed)
        return np.isfinite(self.observed) and np.isfinite(values).sum() > 2


def judge(
    comparisons: Sequence[Comparison], *, correction: Correction, alpha: float = ALPHA
) -> pl.DataFrame:
    """One test row for each comparison, with p-values corrected for their number."""
    check_between("alpha", alpha, 0, 1)
    testable = [each for each in comparisons if each.is_defined and not each.blind]
    correct = _max_t if correction == "max-t" else _holm_t
    p_values = dict(zip(testable, correct(testable), strict=True)) if testable else {}
    rows = [_row(each, p_values.get(each), alpha) for each in comparisons]
    return pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)


def draws_table(comparisons: Sequence[Comparison]) -> pl.DataFrame:
    """The null draws behind the test rows."""
    rows = [
        (each.statistic, each.series, each.null, replicate, value)
        for each in comparisons
        for replicate, value in enumerate(each.draws.tolist())
    ]
    schema = pl.Schema(_NAMES | {"replicate": pl.Int64, "value": pl.Float64})
    return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)


def half_width(standard_error: float, degrees_of_freedom: float) -> float:
    """Half of a 95% Student interval."""
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * standard_error)


def _row(comparison: Comparison, p_value: float | None, alpha: float) -> dict[str, object]:
    row: dict[str, object] = {
        "statistic": comparison.statistic,
        "series": comparison.series,
        "null": comparison.null,
        "observed": comparison.observed,
        "p_value": p_value,
        "verdict": "undecided",
        "band": comparison.band,
        "relative": comparison.relative,
        "replicates": len(comparison.draws),
        "note": comparison.blind,
    }
    if not comparison.is_defined:
        return row | {"note": comparison.blind or "The statistic is undefined on this log."}
    mean, spread, freedom = _null_moments(comparison)
    null_reach = half_width(spread, freedom)
    scale = (abs(mean) or np.nan) if comparison.relative else 1.0
    effect = (comparison.observed - mean) / scale
    reach = half_width(np.hypot(spread, comparison.sampling_error), freedom) / scale
    if p_value is not None:
        if p_value <= alpha and abs(effect) > comparison.band:
            row["verdict"] = "present"
        elif abs(effect) + reach < comparison.band:
            row["verdict"] = "negligible"
    return row | {
        "null_mean": mean,
        "null_low": mean - null_reach,
        "null_high": mean + null_reach,
        "effect": effect,
        "effect_low": effect - reach,
        "effect_high": effect + reach,
    }


def _null_moments(comparison: Comparison) -> tuple[float, float, int]:
    """The draws' mean, how far one more would fall from it, and the degrees of freedom."""
    draws = comparison.draws[np.isfinite(comparison.draws)]
    return draws.mean(), draws.std(ddof=1) * np.sqrt(1 + 1 / len(draws)), len(draws) - 1


def _max_t(comparisons: Sequence[Comparison]) -> Float64s:
    """Westfall and Young's step-down. Row 0 is the log, which counts as one of the draws."""
    values = np.array([np.append(each.observed, each.draws) for each in comparisons]).T
    distance = np.abs(values - np.nanmean(values, axis=0))
    spread = np.nanstd(values, axis=0)
    varies = spread > 1e-12 * (1 + np.nanmax(np.abs(values), axis=0))  # beyond rounding
    scores = np.nan_to_num(distance / np.where(varies, spread, np.inf))
    rising = np.argsort(scores[0], kind="stable")
    largest = np.maximum.accumulate(scores[:, rising], axis=1)
    p_values = (largest >= scores[0, rising] - 1e-9).mean(axis=0)
    return np.maximum.accumulate(p_values[::-1])[::-1][np.argsort(rising)]


def _holm_t(comparisons: Sequence[Comparison]) -> Float64s:
    """Two-sided p-values of Student prediction intervals, with Holm's correction."""
    p_values = np.empty(len(comparisons))
    for index, each in enumerate(comparisons):
        mean, spread, freedom = _null_moments(each)
        rounding = 1e-12 * (1 + abs(mean))
        error = max(np.hypot(spread, each.sampling_error), rounding)
        p_values[index] = 2 * stdtr(freedom, -abs(each.observed - mean) / error)
    rising = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(p_values[rising] * np.arange(len(rising), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(rising)]
