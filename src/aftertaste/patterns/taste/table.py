"""From the users' win rates to a row of the table, with its interval and its verdict.

The rate is the mean over users, with Student's interval. It is `present` if it is beyond chance and
above ½ + BAND, and `negligible` if its whole interval lies below that.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.differences import Question, contrasts
from aftertaste.inference.estimates import UNIT, Estimate, Observations
from aftertaste.inference.verdicts import verdict
from aftertaste.patterns.taste.decision import TABLE
from aftertaste.results.decision import Verdict
from aftertaste.runtime.arrays import Float64s, Int32s

BAND = 0.05  # a convention: a rate of under 55% is too little to matter
FEWEST_USERS = 20  # a convention: from about so many, a mean of bounded values is near normal

# Each user is tested with vectors that were fitted on the others, and helps to fit theirs. That
# makes their rates slightly dependent, and at most doubles the variance of the mean. This factor
# on its error lies half-way between none and √2.
_WIDENING = 1.2

_SCHEMA = pl.Schema(
    dict.fromkeys(["test", "series"], pl.String)
    | dict.fromkeys(["rate", "low", "high", "p_value"], pl.Float64)
    | dict.fromkeys(["verdict", "reason"], pl.String)
    | dict.fromkeys(["users", "gap", "window"], pl.Int64)
    | {"within": pl.String, "parts": pl.Int64, "repeats": pl.Float64, "band": pl.Float64}
)


@dataclass(frozen=True, eq=False)
class Rates:
    """The users' win rates in one test, and what else its row of the table says."""

    test: str
    series: str
    by_user: Float64s = field(default_factory=lambda: np.zeros(0))  # NaN for one not tested
    gap: int | None = None
    window: int | None = None
    reason: str | None = None  # why it cannot count as taste, whatever its rate
    columns: tuple[str, ...] = ()  # that were found to matter, and are held equal
    parts: int | None = None  # of the network, if a break matters

    @property
    def users(self) -> int:
        return int(np.isfinite(self.by_user).sum())

    @property
    def effect(self) -> Estimate:
        """The mean rate, less the half that a coin gives."""
        if self.users < FEWEST_USERS:
            return Estimate()
        mean = Estimate.of_mean(self.by_user - 0.5)
        return replace(mean, standard_error=mean.standard_error * _WIDENING)

    def is_high(self, alpha: float) -> bool:
        effect = self.effect
        return effect.is_defined and effect.value > BAND and effect.p_value() <= alpha

    def row(self, alpha: float, tests: int) -> dict[str, Any]:
        """`tests` is the number of tests that share `alpha`."""
        effect, reason = self.effect, self.reason
        p_value = min(effect.p_value() * tests, 1.0) if effect.is_defined else None
        judged: Verdict = verdict(effect, p_value, BAND, alpha)
        if p_value is None:
            reason = reason or "few-users"
        elif effect.high < BAND:  # however far below one half, since that is no taste either
            judged = "negligible"
        elif reason or effect.value < 0:
            judged = "undecided"
        rate = replace(effect, value=effect.value + 0.5).columns("rate", limits=UNIT)
        return rate | {
            "test": self.test, "series": self.series, "p_value": p_value, "verdict": judged,
            "reason": reason, "users": self.users, "gap": self.gap, "window": self.window,
            "within": " and ".join(map(repr, self.columns)) or None, "parts": self.parts,
            "band": BAND,
        }  # fmt: skip

    def by_segment(self, segment: Int32s, segments: int) -> Question:
        """Whether the mean rate differs between segments, given each user's."""
        users = np.flatnonzero(np.isfinite(self.by_user)).astype(np.int32)
        found = contrasts(Observations(users, self.by_user[users]), segment[users], segments)
        widened = replace(
            found,
            covariance=found.covariance * _WIDENING**2,
            least_variances=found.least_variances * _WIDENING**2,
        )
        measure = f"lasting taste in {self.series} (50% is none)"
        return Question(measure, widened, BAND, True, {"statistic": TABLE, "series": self.series})


def tabulate(tests: list[Rates], alpha: float, repeat_share: float) -> pl.DataFrame:
    """The series share `alpha`. The other rows only qualify their verdicts."""
    sharing = len({test.series for test in tests})
    rows = [test.row(alpha, sharing) | {"repeats": repeat_share} for test in tests]
    return pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)
