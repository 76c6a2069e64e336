"""The two biases of Hou et al. (2014). Their widths, σ_SS and σ_RS, drive its Markov model.

    selecting bias   δ_SS = quality of the next item − quality of this one
    rating bias      δ_RS = rating − quality

The tables give each one's moments, and its distribution beside a Gaussian of the same width.
"""

import numpy as np
import polars as pl
from scipy.special import ndtr

from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio
from aftertaste.papers.memory.blocks import Block, GlobalStats
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import Series
from aftertaste.papers.memory.tables import frame
from aftertaste.runtime.arrays import Arrays, Float64s, Int64s

_BINS = 205  # an odd number puts zero in the middle of one
_MERGED = 5  # bins that make one row of the distribution's table


def selecting_bias(quality: Series) -> tuple[Int64s, Float64s]:
    """Where each user's values of δ_SS start, and the values."""
    earlier, later = quality.pairs()
    return np.searchsorted(later, quality.starts), quality.values[later] - quality.values[earlier]


def rating_bias(rating: Series, quality: Series) -> tuple[Int64s, Float64s]:
    """The same for δ_RS."""
    bias = rating.values - quality.values
    given = np.flatnonzero(~np.isnan(bias))
    return np.searchsorted(given, rating.starts), bias[given]


def user_sigmas(starts: Int64s, bias: Float64s) -> Float64s:
    """Each user's standard deviation; NaN with fewer than two values."""
    lengths = np.diff(starts)
    user = np.repeat(np.arange(len(lengths)), lengths)
    centred = bias - ratio(np.bincount(user, bias, len(lengths)), lengths)[user]
    squares = np.bincount(user, centred**2, len(lengths))
    return np.sqrt(ratio(squares, lengths * (lengths > 1)))


def summarise_block(block: Block) -> Arrays:
    if not block.plan.has_preferences:
        return {}
    rating, quality = block.series["rating"], block.series["quality"]
    summary: Arrays = {}
    for name, (starts, bias) in {
        "ss": selecting_bias(quality),
        "rs": rating_bias(rating, quality),
    }.items():
        squares = bias * bias
        powers = bias, squares, squares * bias, squares * squares
        bins = ((bias / block.global_stats.rating_span + 1 + 1e-9) * (_BINS / 2)).astype(np.int64)
        summary[f"each.sigma_{name}"] = user_sigmas(starts, bias)
        summary[f"bias_powers.{name}"] = np.array([len(bias), *map(np.sum, powers)])
        summary[f"bias_counts.{name}"] = np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    return summary


def answer(totals: Arrays, plan: MemoryPlan, global_stats: GlobalStats) -> Answer:
    if not plan.has_preferences:
        return Answer()
    edges = np.linspace(-global_stats.rating_span, global_stats.rating_span, _BINS + 1)
    rows, distributions = [], []
    for name, bias in {"ss": "selecting", "rs": "rating"}.items():
        shape = _shape(totals[f"bias_powers.{name}"])
        counts = totals[f"bias_counts.{name}"]
        below = ratio(np.append(0, np.cumsum(counts)), counts.sum())
        gaussian = ndtr(ratio(edges - shape["mean"], shape["sigma"]))
        distance = np.abs(below - gaussian).max()
        rows.append({"bias": bias, "values": int(counts.sum()), **shape, "ks": distance})
        shown = edges[::_MERGED]
        distributions.append(
            frame(
                bias=bias,
                value=(shown[1:] + shown[:-1]) / 2,
                density=np.diff(below[::_MERGED]) / np.diff(shown),
                gaussian=np.diff(gaussian[::_MERGED]) / np.diff(shown),
            )
        )
    biases = pl.DataFrame(rows).fill_nan(None)
    return Answer(tables={"biases": biases, "bias_distribution": pl.concat(distributions)})


def _shape(powers: Float64s) -> dict[str, float]:
    """From the sums of the values' powers, 0 to 4."""
    mean, second, third, fourth = ratio(powers[1:], powers[0])
    variance = np.maximum(second - mean**2, 0)
    skew = third - 3 * mean * second + 2 * mean**3
    peak = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
    return {
        "mean": float(mean),
        "sigma": float(np.sqrt(variance)),
        "skewness": float(ratio(skew, variance**1.5)),
        "excess_kurtosis": float(ratio(peak, variance**2) - 3),
    }
