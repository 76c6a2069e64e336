"""The one interval: a value, its standard error and their degrees of freedom.

The interval is value ± t × standard error, with Student's t. The errors are

    of a mean of n draws   s / √n, where s is their standard deviation
    of one more draw       s √(1 + 1/n)
    of m = Σ t_c / Σ w_c   √(n / (n − 1) Σ (t_c − m w_c)²) / |Σ w_c|

each with n − 1 degrees of freedom. The last is over n independent *clusters* c, usually users,
each with a total t_c and a weight w_c, such as their hits and their number of trials.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, opens

CONFIDENCE = 0.95
ANY, UNIT = (-np.inf, np.inf), (0.0, 1.0)  # limits for `Estimate.columns`


@dataclass(frozen=True)
class Estimate:
    """A value with a Student interval. Whatever is undefined is NaN."""

    value: float = np.nan
    standard_error: float = np.nan
    degrees_of_freedom: float = 0

    @classmethod
    def of_mean(cls, draws: Float64s) -> "Estimate":
        """The mean of independent draws, such as repeated splits. NaNs are left out."""
        draws = draws[np.isfinite(draws)]
        if len(draws) < 2:
            return cls(float(draws[0])) if len(draws) else cls()
        error = draws.std(ddof=1) / np.sqrt(len(draws))
        return cls(float(draws.mean()), float(error), len(draws) - 1)

    @classmethod
    def of_next_draw(cls, draws: Float64s) -> "Estimate":
        """The prediction interval: where one more of these independent draws would fall."""
        mean = cls.of_mean(draws)
        widening = float(np.sqrt(mean.degrees_of_freedom + 2))
        return replace(mean, standard_error=mean.standard_error * widening)

    @classmethod
    def of_clusters(cls, sums: Float64s) -> "Estimate":
        """Σ total / Σ weight with its cluster-robust error, from `cluster_sums`."""
        clusters, weight, total, weight_squares, products, total_squares = sums.tolist()
        if not weight:
            return cls()
        mean = total / weight
        if clusters < 2:
            return cls(mean)
        scatter = max(total_squares - 2 * mean * products + mean**2 * weight_squares, 0)
        error = np.sqrt(scatter * clusters / (clusters - 1)) / abs(weight)
        return cls(mean, float(error), round(clusters) - 1)

    @property
    def half_width(self) -> float:
        """Half of the 95% interval."""
        quantile = stdtrit(self.degrees_of_freedom, (1 + CONFIDENCE) / 2)
        return float(quantile * self.standard_error)

    @property
    def low(self) -> float:
        return self.value - self.half_width

    @property
    def high(self) -> float:
        return self.value + self.half_width

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self.value + self.standard_error) and self.degrees_of_freedom > 0)

    def p_value(self, rounding: float = 1e-12) -> float:
        """The two-sided test of zero. No error counts as smaller than `rounding`."""
        score = abs(self.value) / max(self.standard_error, rounding)
        return float(2 * stdtr(self.degrees_of_freedom, -score))

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(
            self.value * factor, self.standard_error * abs(factor), self.degrees_of_freedom
        )

    def columns(
        self, name: str = "value", prefix: str = "", limits: tuple[float, float] = ANY
    ) -> dict[str, float]:
        """The value and its interval, cut to the `limits` of what is possible."""
        low, high = np.clip([self.low, self.high], *limits).tolist()
        return {name: self.value, f"{prefix}low": low, f"{prefix}high": high}


def weighted_sum(estimates: Sequence[Estimate], weights: Sequence[float] | Float64s) -> Estimate:
    """Of independent estimates, with Welch and Satterthwaite's degrees of freedom."""
    terms = [each.scaled(weight) for each, weight in zip(estimates, weights, strict=True) if weight]
    value = sum(term.value for term in terms)
    if not all(term.is_defined for term in terms):
        return Estimate(value)
    variances = np.square([term.standard_error for term in terms])
    degrees = np.array([term.degrees_of_freedom for term in terms], float)
    if not variances.any():
        return Estimate(value, 0.0, float(degrees.sum()))
    shares = variances / variances.sum()
    return Estimate(value, float(np.sqrt(variances.sum())), float(1 / np.sum(shares**2 / degrees)))


def cluster_sums(total: NDArray[Any], weight: NDArray[Any] | None = None) -> Float64s:
    """What `Estimate.of_clusters` needs, which adds over blocks of clusters.

    The first axis holds the clusters, usually users, and becomes the six sums. Without weights,
    each cluster whose total is defined weighs one.
    """
    if weight is None:
        total, weight = np.nan_to_num(total), (~np.isnan(total)).astype(float)
    terms = weight != 0, weight, total, weight * weight, weight * total, total * total
    return np.array([term.sum(axis=0, dtype=float) for term in terms])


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
        """The mean, with the error of a sample of users: one user's values are not independent."""
        firsts, mean = first_of_each(self.user), self.mean()
        if len(firsts) < 2:
            return Estimate(mean)
        weights = np.ones(len(self)) if self.weight is None else self.weight
        # Centred first, so that nearly equal values lose no digits.
        residuals = np.add.reduceat(self.value - mean * weights, firsts)
        sums = cluster_sums(residuals, np.add.reduceat(weights, firsts, dtype=float))
        return replace(Estimate.of_clusters(sums), value=mean)


def first_of_each(user: Int32s) -> Int64s:
    """Where each user's entries begin."""
    return np.flatnonzero(opens(user))


def table(rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """A table whose undefined numbers are null."""
    return pl.DataFrame(list(rows), infer_schema_length=None).fill_nan(None)
