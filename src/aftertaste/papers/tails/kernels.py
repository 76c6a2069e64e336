"""The discrete power law p(x) ∝ x^−α on x ≥ x_min: its sums, its exponent and its distance."""

import math

import numpy as np

from aftertaste.runtime.arrays import Float64s, Int64s, Out
from aftertaste.runtime.jit import helper, kernel

# B(2j) / (2j)!, for the Euler–Maclaurin formula.
_BERNOULLI = np.array([1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160])
_FIRST_PASS_STRIDE = 32  # between the candidates of one pass of `scan`


@helper
def _sums(alpha: float, start: float) -> tuple[float, float, float]:
    """Σ e^(−αt), Σ t e^(−αt) and Σ t² e^(−αt), with t = ln(x / start), over x ≥ start.

    The first is Hurwitz's zeta function times start^α, so that no exponent can underflow it.
    """
    total = first = second = t = steps = 0.0
    weight = 1.0
    while start + steps < 2 * alpha + 12 and weight > 1e-30:
        total += weight
        first += weight * t
        second += weight * t * t
        steps += 1
        t = math.log1p(steps / start)
        weight = math.exp(-alpha * t)
    if weight <= 1e-30:
        return total, first, second
    # The rest of the sum by Euler–Maclaurin; d1 and d2 are first and second derivatives by −α.
    x, inverse = start + steps, 1 / (alpha - 1)
    rest, d1, d2 = (
        x * inverse + 0.5,
        x * inverse * inverse,
        2 * x * inverse * inverse * inverse,
    )
    term, term_d1, term_d2 = alpha / x, -1 / x, 0.0
    for order in range(len(_BERNOULLI)):
        rest += _BERNOULLI[order] * term
        d1 += _BERNOULLI[order] * term_d1
        d2 += _BERNOULLI[order] * term_d2
        factor = (alpha + 2 * order + 1) * (alpha + 2 * order + 2) / (x * x)
        factor_d1 = -(2 * alpha + 4 * order + 3) / (x * x)
        term_d2 = term_d2 * factor + 2 * term_d1 * factor_d1 + 2 * term / (x * x)
        term_d1 = term_d1 * factor + term * factor_d1
        term *= factor
    return (
        total + weight * rest,
        first + weight * (t * rest + d1),
        second + weight * (t * t * rest + 2 * t * d1 + d2),
    )


@helper
def _mass_from(alpha: float, x_min: float, x: float) -> float:
    """Σ (k / x_min)^−α over k ≥ x."""
    return math.exp(-alpha * math.log1p((x - x_min) / x_min)) * _sums(alpha, x)[0]


@helper
def _exponent(x_min: float, mean_log: float) -> tuple[float, float]:
    """The α at which ln(x / x_min) has this mean, and one value's Fisher information there."""
    # Start from the continuous law on x ≥ x_min − ½, whose α has a closed form.
    alpha = 1 + 1 / (mean_log - math.log1p(-0.5 / x_min))
    variance = 0.0
    for _ in range(100):
        total, first, second = _sums(alpha, x_min)
        mean = first / total
        variance = second / total - mean * mean
        # Newton's method, on the mean's logarithm: that is nearly straight for steep laws too.
        step = math.log(mean / mean_log) * mean / variance
        alpha += step if step > (1 - alpha) / 2 else (1 - alpha) / 2
        if abs(step) < 1e-7 * (alpha - 1):
            break
    return alpha, variance


@helper
def _distance(
    edges: Float64s, above: Float64s, first: int, alpha: float, hint: int, enough: float
) -> tuple[float, int]:
    """The Kolmogorov–Smirnov distance and where it lies, or any distance of at least `enough`.

    The law starts at `edges[first]`; `edges` and `above` are those of `scan`. Both curves fall, so
    the ends of a stretch bound the distance inside it, and most stretches can be stepped over.
    `hint` is a likely place for the largest.
    """
    total = _sums(alpha, edges[first])[0]
    worst, largest = hint, 0.0
    at, fitted_at = first, 1.0
    stride = hint - first if hint > first else 1
    while at < len(edges) - 1 and largest < enough:
        to = at + stride if at + stride < len(edges) else len(edges) - 1
        fitted, seen = _mass_from(alpha, edges[first], edges[to]) / total, above[to] / above[first]
        if abs(fitted - seen) > largest:
            worst, largest = to, abs(fitted - seen)
        if stride == 1 or (
            above[at] / above[first] - fitted <= largest and fitted_at - seen <= largest
        ):
            at, fitted_at = to, fitted
            stride *= 2
        else:
            stride //= 2
    return largest, worst


@kernel
def scan(
    edges: Float64s, above: Float64s, mean_logs: Float64s, candidates: Int64s, threshold: float
) -> tuple[int, float, float, float]:
    """The candidate edge whose fit is closest (or −1), with its α, information and distance.

    This is the scan for x_min of Clauset, Shalizi and Newman (2009).

    Args:
        edges: The lowest value of each bin, rising.
        above: How many values lie at or beyond each edge.
        mean_logs: Their mean of ln(x / edge).
        candidates: The positions in `edges` to try as x_min.
        threshold: If finite, the scan stops at the first candidate that is closer than this.
    """
    best, best_alpha, best_information, least = -1, 0.0, 0.0, threshold
    hint = np.int64(0)
    # A coarse pass finds a good fit early, which lets most of the others be dropped at a glance.
    for offset in range(_FIRST_PASS_STRIDE):
        for index in range(offset, len(candidates), _FIRST_PASS_STRIDE):
            first = candidates[index]
            alpha, information = _exponent(edges[first], mean_logs[first])
            distance, hint = _distance(edges, above, first, alpha, hint, least)
            if distance < least:
                best, best_alpha, best_information, least = first, alpha, information, distance
                if threshold < math.inf:
                    return best, best_alpha, best_information, least
    return best, best_alpha, best_information, least


@kernel
def masses_from(alpha: float, x_min: float, points: Float64s, masses: Out[Float64s]) -> None:
    """Fill `masses` with Σ (k / x_min)^−α over k ≥ x, for each x of `points`."""
    for index in range(len(points)):
        masses[index] = _mass_from(alpha, x_min, points[index])
