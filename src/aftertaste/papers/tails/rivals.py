"""Laws that are mistaken for a power law, each fitted to the same tail by maximum likelihood.

A *point* holds a law's parameters in the form in which `_maximise` searches for them. An *excess*
is a value less x_min.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, erfcx, expit, log_expit, log_ndtr, ndtr

from aftertaste.papers.tails.power_law import Histogram, PowerLaw
from aftertaste.runtime.arrays import Float64s, bin_sums

_SEARCH_BINS = 256  # a tail with more distinct values is coarsened for the search
_TERMS_SUMMED = 256  # of the truncated law's total, before an integral takes over
_QUADRATURE_STEP = 0.25  # of that integral, in ln x


@dataclass(frozen=True)
class Rival:
    parameters: dict[str, float]
    log_pmf: Callable[[Float64s], Float64s]
    nested: bool = False  # whether the power law is a special case of it


def likelihood_ratio(tail: Histogram, law: PowerLaw, rival: Rival) -> tuple[float, float, float]:
    """ln(L of the power law / L of the rival), the same over its standard error, and its p-value.

    The test is Vuong's, or Wilks's where the rival contains the power law.
    """
    differences = law.log_pmf(tail.values) - rival.log_pmf(tail.values)
    ratio = float((tail.counts * differences).sum())
    spread = np.sqrt((tail.counts * (differences - ratio / tail.counts.sum()) ** 2).sum())
    if spread < 1e-4 or (rival.nested and ratio > 0):  # the rival has become the power law
        return 0.0, 0.0, 1.0
    normalised = float(ratio / spread)
    p_value = chdtrc(1, -2 * ratio) if rival.nested else 2 * ndtr(-abs(normalised))
    return ratio, normalised, float(p_value)


def _geometric(tail: Histogram, law: PowerLaw) -> Rival:
    excess = _mean_excess(tail, law)
    return Rival({"mean": law.x_min + excess}, partial(_geometric_log_pmf, law.x_min, excess))


def _geometric_log_pmf(x_min: float, mean_excess: float, values: Float64s) -> Float64s:
    return -(values - x_min) * np.log1p(1 / mean_excess) - np.log1p(mean_excess)


def _geometric_mixture(tail: Histogram, law: PowerLaw) -> Rival:
    """Two components: more would mimic any falling curve, the power law included.

    A point is the logit of the first one's share, and the logarithm of each one's mean excess.
    """

    def log_pmf(point: Float64s, values: Float64s) -> Float64s:
        return np.logaddexp(
            log_expit(point[0]) + _geometric_log_pmf(law.x_min, np.exp(point[1]), values),
            log_expit(-point[0]) + _geometric_log_pmf(law.x_min, np.exp(point[2]), values),
        )

    mean = np.log(_mean_excess(tail, law))
    typical = np.average(np.log(tail.values - law.x_min + 0.5), weights=tail.counts)
    starts = [(0, mean - 0.5, mean + 0.4), (2, typical, mean + 2)]
    point = _maximise(log_pmf, tail, starts, [(-30, 30), (-30, 50), (-30, 50)])
    first, second = law.x_min + np.exp(point[1:])
    parameters = {"first_share": expit(point[0]), "first_mean": first, "second_mean": second}
    return Rival(parameters, partial(log_pmf, point))


def _lognormal(tail: Histogram, law: PowerLaw) -> Rival:
    """A lognormal variable, rounded to whole numbers.

    With t = ln(x / (x_min − ½)) its density is exp(−at − (bt)² / 2). In μ and σ the search would
    never end on a power law, which is their limit at infinity; here that is the point b = 0.
    """
    floor = law.x_min - 0.5
    scale = np.average(np.log1p((tail.values - law.x_min + 0.5) / floor), weights=tail.counts)

    def shape(point: Float64s) -> tuple[float, float]:
        return point[0] / scale, max(abs(point[1]), 1e-6) / scale

    def log_pmf(point: Float64s, values: Float64s) -> Float64s:
        a, b = shape(point)
        logs = np.log1p((values - law.x_min + np.array([[0], [0.5], [1]])) / floor)
        lower, upper = _log_survival(a, b, logs[::2])
        density = _log_density(a, b, logs[1]) - np.log(values)
        # Where the two survivals agree to five digits, the density beats their difference.
        apart = lower - upper > 1e-5
        return np.where(apart, lower + np.log(-np.expm1(np.minimum(upper - lower, -1e-5))), density)

    point = _maximise(log_pmf, tail, [(0.8, 0.4)], [(-1e6, 10), (-1e3, 1e3)])
    a, b = shape(point)
    return Rival({"mu": np.log(floor) - a / b**2, "sigma": 1 / b}, partial(log_pmf, point))


def _log_survival(a: float, b: float, t: Float64s) -> Float64s:
    """ln P(T ≥ t), for the density ∝ exp(−at − (bt)² / 2) on t ≥ 0: a truncated normal."""
    z = a / b
    if z < 0:
        return log_ndtr(-z - b * t) - log_ndtr(-z)
    return np.log(erfcx((z + b * t) / 2**0.5) / erfcx(z / 2**0.5)) - t * (a + b * b * t / 2)


def _log_density(a: float, b: float, t: Float64s) -> Float64s:
    """The logarithm of that density. Each sign of z has a form that does not overflow."""
    z = a / b
    if z < 0:
        return np.log(b / np.sqrt(2 * np.pi)) - (z + b * t) ** 2 / 2 - log_ndtr(-z)
    return np.log(b * np.sqrt(2 / np.pi) / erfcx(z / 2**0.5)) - t * (a + b * b * t / 2)


def _truncated_power_law(tail: Histogram, law: PowerLaw) -> Rival:
    """p(x) ∝ x^−α e^(−x / cutoff), for α ≥ 0: from the geometric law to the pure power law."""

    def shape(point: Float64s) -> tuple[float, float]:
        return point[0] ** 2 * law.alpha, np.exp(point[1])

    def log_pmf(point: Float64s, values: Float64s) -> Float64s:
        alpha, cutoff = shape(point)
        total = _truncated_total(law.x_min, alpha, cutoff)
        return _truncated_log_weight(law.x_min, alpha, cutoff, values - law.x_min) - np.log(total)

    mean, largest = np.log(_mean_excess(tail, law)), np.log(tail.values[-1])
    starts = [(0.3, mean), (0.95, largest)]
    point = _maximise(log_pmf, tail, starts, [(-2, 2), (-5, largest + 30)])
    alpha, cutoff = shape(point)
    return Rival({"alpha": alpha, "cutoff": cutoff}, partial(log_pmf, point), nested=True)


def _truncated_log_weight(x_min: float, alpha: float, cutoff: float, excess: Float64s) -> Float64s:
    return -alpha * np.log1p(excess / x_min) - excess / cutoff


def _truncated_total(x_min: float, alpha: float, cutoff: float) -> float:
    """The first terms summed, and the rest as an integral with the midpoint rule's correction."""
    terms = np.exp(_truncated_log_weight(x_min, alpha, cutoff, np.arange(_TERMS_SUMMED + 1.0)))
    beyond = np.exp(np.arange(-25, np.log(cutoff) + 4, _QUADRATURE_STEP))
    rest = np.exp(_truncated_log_weight(x_min, alpha, cutoff, _TERMS_SUMMED - 0.5 + beyond))
    return (
        terms[:-1].sum() + _QUADRATURE_STEP * (rest * beyond).sum() + (terms[-1] - terms[-2]) / 24
    )


def _mean_excess(tail: Histogram, law: PowerLaw) -> float:
    return float(np.average(tail.values - law.x_min, weights=tail.counts))


def _maximise(
    log_pmf: Callable[[Float64s, Float64s], Float64s],
    tail: Histogram,
    starts: Sequence[Sequence[float]],
    bounds: Sequence[tuple[float, float]],
) -> Float64s:
    """The `point` of most likelihood under `log_pmf(point, values)`, from any of the `starts`."""
    from scipy.optimize import minimize  # slow to import

    coarse = _coarsened(tail)
    total = coarse.counts.sum()
    searches = [
        minimize(
            lambda point: -(coarse.counts * log_pmf(point, coarse.values)).sum(),
            start,
            method="Nelder-Mead",
            bounds=bounds,
            options={
                "initial_simplex": start + 0.2 * np.eye(len(start) + 1, len(start), -1),
                "xatol": np.inf,  # along a flat ridge the likelihood settles and the point does not
                "fatol": 1e-5 + 1e-12 * total,
            },
        )
        for start in np.clip(starts, *np.transpose(bounds))
    ]
    return min(searches, key=lambda search: search.fun).x


def _coarsened(tail: Histogram) -> Histogram:
    """Neighbouring values merged at their mean. This serves the search alone, never a ratio."""
    if len(tail.values) <= _SEARCH_BINS:
        return tail
    logs = np.log1p(tail.values - tail.values[0])
    bins = (logs * _SEARCH_BINS / logs[-1]).astype(np.int64)
    counts, sums = bin_sums(bins, tail.counts), bin_sums(bins, tail.counts * tail.values)
    held = counts > 0
    return Histogram(sums[held] / counts[held], counts[held])


RIVALS: dict[str, Callable[[Histogram, PowerLaw], Rival]] = {
    "geometric": _geometric,
    "geometric-mixture": _geometric_mixture,
    "lognormal": _lognormal,
    "truncated-power-law": _truncated_power_law,
}
