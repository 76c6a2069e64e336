"""Means with errors that respect users: one user's links are not independent of each other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.verdicts import Comparison, half_width, judge
from aftertaste.log.grouping import group
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s

ANY = (-np.inf, np.inf)
UNIT = (0.0, 1.0)
_AS_GOOD_AS_NORMAL = 10_000  # degrees of freedom


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error, NaN where undefined."""

    value: float = np.nan
    error: float = np.nan
    freedom: int = 0

    @classmethod
    def of_mean(cls, draws: Float64s) -> "Estimate":
        """The mean of independent draws, such as repeated splits."""
        draws = draws[np.isfinite(draws)]
        if len(draws) < 2:
            return cls(float(draws[0])) if len(draws) else cls()
        error = draws.std(ddof=1) / np.sqrt(len(draws))
        return cls(float(draws.mean()), float(error), len(draws) - 1)

    @property
    def reach(self) -> float:
        """Half of the 95% interval."""
        return half_width(self.error, self.freedom)

    def columns(
        self, name: str = "value", prefix: str = "", limits: tuple[float, float] = ANY
    ) -> dict[str, float]:
        """The value and its interval, cut to the `limits` of what is possible."""
        low, high = np.clip([self.value - self.reach, self.value + self.reach], *limits).tolist()
        return {name: self.value, f"{prefix}low": low, f"{prefix}high": high}


@dataclass(frozen=True, eq=False)
class Observations:
    """The values that a metric is the mean of, in the order of the users that they belong to."""

    user: Int32s
    value: Float64s
    weight: Float64s | None = None  # if given, the mean is the values' sum over the weights' sum

    @classmethod
    def pooled(cls, parts: Sequence["Observations"]) -> "Observations":
        """Unweighted observations from several splits."""
        if len(parts) == 1:
            return parts[0]
        user = np.concatenate([part.user for part in parts])
        order = np.argsort(user, kind="stable")
        return cls(user[order], np.concatenate([part.value for part in parts])[order])

    def __len__(self) -> int:
        return len(self.user)

    def __sub__(self, other: "Observations") -> "Observations":
        return replace(self, value=self.value - other.value)

    def where(self, kept: Bools | Int32s) -> "Observations":
        weight = None if self.weight is None else self.weight[kept]
        return Observations(self.user[kept], self.value[kept], weight)

    def mean(self) -> float:
        weight = len(self) if self.weight is None else self.weight.sum()
        return float(self.value.sum() / weight) if len(self) else np.nan

    def estimate(self) -> Estimate:
        """The mean, with the error of a sample of users."""
        firsts, mean = first_of_each(self.user), self.mean()
        users = len(firsts)
        if users < 2:
            return Estimate(mean)
        weights = np.ones(len(self)) if self.weight is None else self.weight
        residuals = np.add.reduceat(self.value - mean * weights, firsts)
        error = np.sqrt(np.square(residuals).sum() * users / (users - 1)) / weights.sum()
        return Estimate(mean, float(error), users - 1)


def first_of_each(user: Int32s) -> Int64s:
    """Where each user's entries begin."""
    return np.flatnonzero(np.diff(user, prepend=-1))


def doubling_bins(degrees: Int64s) -> Int64s:
    """Bins that hold the degrees 0, 1, 2 to 3, 4 to 7 and so on."""
    return np.frexp(degrees)[1].astype(np.int64)


def by_degree(degrees: Int64s, bins: Int64s) -> Iterator[tuple[dict[str, Any], Int32s]]:
    """For each bin that has entries: the columns that describe it, and where those entries are."""
    starts, members = group(bins.astype(np.int32), int(bins.max(initial=0)) + 1)
    for start, stop in pairwise(np.unique(starts)):
        inside = degrees[members[start:stop]]
        described = {"degree": inside.mean(), "least": inside.min(), "most": inside.max()}
        yield described | {"count": len(inside)}, members[start:stop]


def table(rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(list(rows), infer_schema_length=None).fill_nan(None)


def verdicts(differences: Sequence[Estimate], bands: Sequence[float], alpha: float) -> pl.DataFrame:
    """Columns `p_value` and `verdict` for differences from zero, corrected for their number."""
    # The null is exactly zero, so its draws only carry the degrees of freedom.
    comparisons = [
        Comparison(
            "difference", None, "zero", each.value,
            np.zeros(min(each.freedom, _AS_GOOD_AS_NORMAL) + 1), band, sampling_error=each.error,
        )
        for each, band in zip(differences, bands, strict=True)
    ]  # fmt: skip
    return judge(comparisons, correction="t", alpha=alpha).select("p_value", "verdict")
