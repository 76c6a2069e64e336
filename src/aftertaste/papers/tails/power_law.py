"""Fitting a discrete power law to a histogram, and testing the fit by bootstrap.

The *tail* is the values from x_min up. α maximises their likelihood, and x_min the closeness of the
fit, by the Kolmogorov–Smirnov distance: the largest gap between observed and fitted P(X ≥ x).
Values lie in bins, each named by its *edge*, the lowest value that it can hold.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.papers.tails import kernels
from aftertaste.runtime.arrays import Float64s, Int64s, bin_sums
from aftertaste.runtime.streams import generator
from aftertaste.runtime.tasks import map_threads

# A shorter tail fits anything (Clauset, Shalizi and Newman), as does one of two distinct values.
SHORTEST_TAIL = 50
FEWEST_DISTINCT = 3

# A bin of the bootstrap holds about this share of what the fitted law puts at or beyond it.
BIN_SHARE = 0.005
_BINS_BELOW_X_MIN = 1000  # at most, so that a replicate's cost is bounded
_REPLICATES_A_STEP = 25  # that a thread takes at a time


@dataclass(frozen=True)
class Histogram:
    """Distinct values in rising order, and how often each occurs."""

    values: Float64s
    counts: Float64s

    def from_value(self, lowest: float) -> "Histogram":
        first = np.searchsorted(self.values, lowest)
        return Histogram(self.values[first:], self.counts[first:])

    def binned(self, edges: Float64s) -> Float64s:
        """How many values lie from each edge up to the next."""
        bins = np.searchsorted(edges, self.values, side="right") - 1
        return bin_sums(bins, self.counts, len(edges))


@dataclass(frozen=True)
class PowerLaw:
    x_min: float
    alpha: float
    alpha_error: float  # the standard error, given x_min
    ks: float  # the Kolmogorov–Smirnov distance from the tail

    def log_pmf(self, values: Float64s) -> Float64s:
        total = self._masses_from(np.array([self.x_min]))
        return -self.alpha * np.log1p((values - self.x_min) / self.x_min) - np.log(total)

    def survival(self, values: Float64s) -> Float64s:
        """P(X ≥ x)."""
        return self._masses_from(values) / self._masses_from(np.array([self.x_min]))

    def _masses_from(self, values: Float64s) -> Float64s:
        masses = np.empty(len(values))
        kernels.masses_from(self.alpha, self.x_min, values, masses)
        return masses


def fit_power_law(histogram: Histogram, x_min: float | None) -> PowerLaw:
    """Exact maximum likelihood, from the given x_min or from the one whose fit is closest."""
    # The distance peaks at a value or just after one, so these edges give it exactly.
    edges = np.unique(np.concatenate([_exact_edges(histogram), [x_min] if x_min else []]))
    law = _closest_law(edges, histogram.binned(edges), np.zeros(len(edges)), x_min)
    assert law is not None
    return law


def bootstrap(
    histogram: Histogram, law: PowerLaw, *, scanned: bool, replicates: int, seed: int
) -> float:
    """The p-value of the fit: how often data drawn from it, and fitted anew, fit no better.

    Below x_min a replicate resamples the data. It is drawn as a histogram, so its cost does not
    grow with the number of values. The data go through the same bins, to be judged alike.
    """
    total = histogram.counts.sum()
    edges = _bootstrap_edges(histogram, law)
    counts = histogram.binned(edges)
    # A bin's values are taken to lie at the geometric mean of its lowest and its highest.
    in_bin_logs = np.append(np.log(np.maximum(edges[1:] - 1, edges[:-1]) / edges[:-1]) / 2, 0)
    x_min = None if scanned else law.x_min
    observed = _closest_law(edges, counts, in_bin_logs, x_min) or law

    shares, in_tail = counts / total, edges >= law.x_min
    shares[in_tail] = shares[in_tail].sum() * -np.diff(law.survival(edges[in_tail]), append=0)
    shares = np.maximum(shares, 0)

    def count_no_better(first: int) -> int:
        draws = (
            generator(seed, "tail", replicate).multinomial(int(total), shares / shares.sum())
            for replicate in range(first, min(first + _REPLICATES_A_STEP, replicates))
        )
        threshold = observed.ks * (1 - 1e-9)  # an equal distance is no better
        return sum(
            _closest_law(edges, each.astype(float), in_bin_logs, x_min, threshold) is None
            for each in draws
        )

    steps = range(0, replicates, _REPLICATES_A_STEP)
    return (sum(map_threads(count_no_better, steps, label="Tail fit")) + 1) / (replicates + 1)


def _closest_law(
    edges: Float64s,
    counts: Float64s,
    in_bin_logs: Float64s,
    x_min: float | None,
    threshold: float = np.inf,
) -> PowerLaw | None:
    """None if no fit is closer than `threshold`. `in_bin_logs` are bins' means of ln(x / edge)."""
    above = sums_from(counts)
    # Summed step by step, since differences of large sums would lose the short tails.
    steps = np.append(above[1:] * np.log1p(np.diff(edges) / edges[:-1]), 0)
    mean_logs = sums_from(steps + counts * in_bin_logs) / np.maximum(above, 1)
    candidates = _candidates(counts, above) if x_min is None else np.flatnonzero(edges == x_min)
    candidates = candidates[mean_logs[candidates] > 0]
    first, alpha, information, ks = kernels.scan(edges, above, mean_logs, candidates, threshold)
    if first < 0:
        return None
    return PowerLaw(float(edges[first]), alpha, float(above[first] * information) ** -0.5, ks)


def sums_from(counts: Float64s) -> Float64s:
    """Each count, plus all that follow it."""
    return np.cumsum(counts[::-1])[::-1].copy()


def _candidates(counts: Float64s, above: Float64s) -> Int64s:
    """The filled bins that leave a long enough tail to be x_min, or else the first one."""
    held = np.flatnonzero(counts)
    long_enough = int(np.count_nonzero(above[held] >= SHORTEST_TAIL))
    return held[: max(min(long_enough, len(held) - FEWEST_DISTINCT + 1), 1)]


def _exact_edges(histogram: Histogram) -> Float64s:
    return np.column_stack([histogram.values, histogram.values + 1]).ravel()


def _bootstrap_edges(histogram: Histogram, law: PowerLaw) -> Float64s:
    """Edges at the data's values below x_min, and then in steps of `BIN_SHARE` of the tail."""
    below = np.unique(_exact_edges(histogram))
    below = below[below < law.x_min]
    # Far enough that hardly any replicate has a value beyond the last edge.
    depths = np.arange(0, np.log(1000 * histogram.counts.sum()), BIN_SHARE)  # −ln P(X ≥ edge)
    tail = np.ceil(law.x_min * np.exp(np.minimum(depths / (law.alpha - 1), 600)))
    beyond = np.ceil(np.geomspace(tail[-1], max(histogram.values[-1] + 1, tail[-1]), 100))
    return np.unique(np.concatenate([below[:: len(below) // _BINS_BELOW_X_MIN + 1], tail, beyond]))
