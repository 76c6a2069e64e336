"""Verdicts: an effect is present, negligible or undecided, after correction for many tests.

For an effect e with the 95% interval e ± h, a corrected p-value p, and a band b that holds the
effects too small to matter, a row's `verdict` is

    present     if p ≤ alpha and |e| > b
    negligible  if |e| + h < b or, where only a gain counts, if e + h ≤ b
    undecided   otherwise

Where only a gain counts, the rule for negligible comes first, so a sure loss is never present.

`overall`, `against_every_null` and `one_sided` then answer a question from such rows. Which rows
answer which question is up to each analysis: see `decision.py`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from aftertaste.inference.estimates import Estimate
from aftertaste.results.decision import Verdict
from aftertaste.results.result import Row
from aftertaste.runtime.arrays import Float64s
from aftertaste.runtime.errors import check_between

ALPHA = 0.05

# Effects within these bands are too small to matter.
MEMORY_BAND = 0.02
ANCHORING_BAND = 0.03
NETWORK_BAND = 0.02  # a share of the null's mean
RANKING_SCORE_BAND = 0.005

# A convention: the share of an effect that must be left without its largest contributors. It is
# well below one, since leaving those out also lowers an effect that all items and users share.
ROBUST_SHARE = 1 / 3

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
    untestable: str | None = None  # why the log cannot show this effect, if it cannot

    @property
    def is_defined(self) -> bool:
        return self.effect.is_defined

    @cached_property
    def expected(self) -> Estimate:
        """Where the log's value would fall if the null were true."""
        return Estimate.of_next_draw(self.draws)

    @property
    def difference(self) -> Estimate:
        """Observed less expected."""
        return replace(self.expected, value=self.observed - self.expected.value)

    @property
    def effect(self) -> Estimate:
        """The difference, on the scale of the band."""
        scale = (abs(self.expected.value) or np.nan) if self.relative else 1.0
        return self.difference.scaled(1 / scale)


def verdict(
    effect: Estimate,
    p_value: float | None,
    band: float,
    alpha: float,
    *,
    gain_only: bool = False,
    confounded: bool = False,
) -> Verdict:
    """Present is beyond chance and outside the band. Negligible is an interval inside the band.

    With `gain_only`, a sure loss is negligible too. An effect that is `confounded` could have
    another cause, and so is never present.
    """
    if p_value is None:
        return "undecided"
    if gain_only and effect.high <= band:
        return "negligible"
    if p_value <= alpha and abs(effect.value) > band:
        return "undecided" if confounded else "present"
    return "negligible" if abs(effect.value) + effect.half_width < band else "undecided"


def verdicts(
    differences: Sequence[Estimate],
    bands: Sequence[float],
    alpha: float,
    *,
    gain_only: bool = False,
    confounded: Sequence[bool] | None = None,
) -> pl.DataFrame:
    """Columns `p_value` and `verdict` for differences from zero, with Holm's correction."""
    check_between("alpha", alpha, 0, 1)
    corrected = iter(holm([each.p_value() for each in differences if each.is_defined]).tolist())
    p_values = [next(corrected) if each.is_defined else None for each in differences]
    flags = confounded or [False] * len(differences)
    rows = [
        (p_value, verdict(each, p_value, band, alpha, gain_only=gain_only, confounded=flag))
        for each, p_value, band, flag in zip(differences, p_values, bands, flags, strict=True)
    ]
    return pl.DataFrame(rows, schema={"p_value": pl.Float64, "verdict": pl.String}, orient="row")


def overall(of_rows: Iterable[str]) -> Verdict:
    """Present if any row is, and negligible if there are rows and all of them are."""
    found = set(of_rows)
    if "present" in found:
        return "present"
    return "negligible" if found == {"negligible"} else "undecided"


def against_every_null(tests: Sequence[Row]) -> Verdict:
    """Present if a statistic lies above all its nulls, or below them all.

    `tests` has one row a null. The last is the strictest, and alone decides on negligible.
    """
    if all(test["verdict"] == "present" for test in tests):
        return "present" if len({test["effect"] > 0 for test in tests}) == 1 else "undecided"
    return "negligible" if tests[-1]["verdict"] == "negligible" else "undecided"


def direction(row: Row, prefix: str = "") -> int:
    """1 if a row's difference is shown to be positive, −1 if negative, and otherwise 0.

    Its interval, `{prefix}low` to `{prefix}high`, must exclude zero too, which a verdict at a
    lenient `alpha` does not ensure.
    """
    low, high = row[f"{prefix}low"], row[f"{prefix}high"]
    if row["verdict"] != "present" or low is None or low <= 0 <= high:
        return 0
    return 1 if low > 0 else -1


def one_sided(row: Row, sign: int) -> Verdict:
    """Whether a difference goes the way that is asked about. One the other way is negligible.

    `sign` is `direction(row)`, negated if the question is whether the difference is below zero.
    """
    if sign > 0:
        return "present"
    return "negligible" if sign < 0 or row["verdict"] == "negligible" else "undecided"


def judge(
    comparisons: Sequence[Comparison], *, correction: Correction, alpha: float = ALPHA
) -> pl.DataFrame:
    """One test row for each comparison, with p-values corrected for their number."""
    check_between("alpha", alpha, 0, 1)
    testable = [each for each in comparisons if each.is_defined and not each.untestable]
    correct = _max_t_of_varying if correction == "max-t" else _holm_t
    p_values = dict(zip(testable, correct(testable), strict=True)) if testable else {}
    rows = [_row(each, p_values.get(each), alpha) for each in comparisons]
    return pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)


def holm(p_values: Sequence[float] | Float64s) -> Float64s:
    """Holm's (1979) correction, which bounds the chance of any false finding."""
    rising = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.asarray(p_values)[rising] * np.arange(len(rising), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(rising)]


def draws_table(comparisons: Sequence[Comparison]) -> pl.DataFrame:
    """The null draws behind the test rows."""
    rows = [
        (each.statistic, each.series, each.null, replicate, value)
        for each in comparisons
        for replicate, value in enumerate(each.draws.tolist())
    ]
    schema = pl.Schema(_NAMES | {"replicate": pl.Int64, "value": pl.Float64})
    return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)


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
        "note": comparison.untestable,
    }
    if not comparison.is_defined:
        return row | {"note": comparison.untestable or "The statistic is undefined on this log."}
    effect = comparison.effect
    row["verdict"] = verdict(effect, p_value, comparison.band, alpha)
    row |= comparison.expected.columns("null_mean", "null_")
    return row | effect.columns("effect", "effect_")


def _max_t_of_varying(comparisons: Sequence[Comparison]) -> Float64s:
    """Max-T, in which the tests that hardly ever vary do not count against the others.

    A statistic that is the same in all draws but one gives that draw the highest score possible,
    and two such would leave no test able to reach 0.025. If it also never leaves its band, it
    cannot be `present`, so the others need no correction for it. The rule treats the log as one
    of the draws, which keeps the test exact.
    """
    p_values = _max_t(comparisons)
    varying = [index for index, each in enumerate(comparisons) if not _is_nearly_constant(each)]
    if 0 < len(varying) < len(comparisons):
        p_values[varying] = _max_t([comparisons[index] for index in varying])
    return p_values


def _is_nearly_constant(comparison: Comparison) -> bool:
    """Whether over half of the values, with the log's, are equal, and their range fits the band."""
    values = np.append(comparison.draws, comparison.observed)
    values = values[np.isfinite(values)]
    commonest = np.unique(values.round(12), return_counts=True)[1].max()
    band = comparison.band * (np.abs(values).min() if comparison.relative else 1)
    return bool(2 * commonest > len(values) and np.ptp(values) <= band)


def _max_t(comparisons: Sequence[Comparison]) -> Float64s:
    """Tests with different numbers of draws cannot be paired, so their groups share `alpha`."""
    sizes, group = np.unique([len(each.draws) for each in comparisons], return_inverse=True)
    p_values = np.empty(len(comparisons))
    for members in (np.flatnonzero(group == number).tolist() for number in range(len(sizes))):
        columns = [np.append(comparisons[m].observed, comparisons[m].draws) for m in members]
        p_values[members] = _step_down(np.array(columns).T)
    return np.minimum(p_values * len(sizes), 1.0)


def _step_down(values: Float64s) -> Float64s:
    """Westfall and Young's step-down max-T: one corrected p-value a test.

    `values` is (1 + draws) × tests. Row 0 is the log, which counts as a draw. With
    z = |value − mean| / standard deviation in each column, test j gets the share of rows r where

        max of z[r, i] over the tests i with z[0, i] ≤ z[0, j]   ≥   z[0, j]

    and is then raised to the largest p-value of the tests with a higher z[0].
    """
    values = np.where(np.isfinite(values), values, np.nan)
    distance = np.abs(values - np.nanmean(values, axis=0))
    spread = np.nanstd(values, axis=0)
    varies = spread > 1e-12 * (1 + np.nanmax(np.abs(values), axis=0))  # beyond rounding
    scores = np.nan_to_num(distance / np.where(varies, spread, np.inf))
    rising = np.argsort(scores[0], kind="stable")
    largest = np.maximum.accumulate(scores[:, rising], axis=1)
    p_values = (largest >= scores[0, rising] - 1e-9).mean(axis=0)
    return np.maximum.accumulate(p_values[::-1])[::-1][np.argsort(rising)]


def _holm_t(comparisons: Sequence[Comparison]) -> Float64s:
    """Student's t for the log as one more draw from each null, with Holm's correction."""
    return holm(
        [each.difference.p_value(1e-12 * (1 + abs(each.expected.value))) for each in comparisons]
    )
