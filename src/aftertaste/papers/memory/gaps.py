"""The time between events: its distribution, and how memory and σ_SS change with it.

With r = σ / μ of a user's n gaps, their burstiness is

    raw (Goh and Barabási)    (r − 1) / (r + 1)
    corrected (Kim and Jo)    (√(n+1) r − √(n−1)) / ((√(n+1) − 2) r + √(n−1))

Memory at a gap is the mean product of the standardised values of neighbours that lie so far apart.
In a shuffled history of length L that product is −1 / (L − 1), which the tables give as `chance`.

A block's summary has these arrays, whose bins are of the gap's length:

    gaps                    3 × bins: steps, their seconds, and those that repeat the item
    gap_products.SERIES     7 × bins: the `cluster_sums` of those products, then their chance sum
    scale_products.SERIES   the same in the coarser bins of `_SCALES`
    gap_biases              3 × bins × 2: the count, sum and sum of squares of δ_SS (see `biases`),
                            at steps to another item and at repeats
"""

from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.estimates import Estimate, cluster_sums
from aftertaste.inference.statistic import Answer
from aftertaste.inference.sums import ratio
from aftertaste.log.log import SECOND
from aftertaste.papers.memory.blocks import Block
from aftertaste.papers.memory.plan import MemoryPlan
from aftertaste.papers.memory.series import Series
from aftertaste.papers.memory.tables import by_series, frame
from aftertaste.runtime.arrays import Arrays, Float64s, Int32s, Int64s

NO_CLOCK = "The log has no real times. If it should have, name their column with --time."

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
# Each bin ends, in seconds, at one of these and includes it. The last has no end.
_ENDS = np.array(
    [0, 1, 3, 10, 30, _MINUTE, 180, 600, 1800, _HOUR, 3 * _HOUR, 8 * _HOUR]
    + [days * _DAY for days in (1, 3, 7, 30, 90, 365, 1000)]
)
_BINS = len(_ENDS) + 1
_SCALES = {
    "same time": 0,
    "up to a minute": _MINUTE,
    "up to an hour": _HOUR,
    "up to a day": _DAY,
    "longer": np.inf,
}
_SCALE_STARTS = np.append(0, np.searchsorted(_ENDS, list(_SCALES.values())[:-1]) + 1)


def seconds_between(times: Int64s, earlier: Int64s, later: Int64s) -> Float64s:
    # Unsigned, since two times can lie further apart than a signed number holds.
    return (times[later] - times[earlier]).view(np.uint64) / SECOND


def steps_of(starts: Int64s) -> tuple[Int64s, Int64s]:
    """The earlier and the later position of all consecutive events."""
    later = np.delete(np.arange(starts[-1]), starts[:-1])
    return later - 1, later


def summarise_block(block: Block) -> Arrays:
    histories = block.histories
    times = histories.time
    if times is None:
        return {}
    earlier, later = steps_of(histories.starts)
    gaps, owners = seconds_between(times, earlier, later), histories.user
    bins = np.searchsorted(_ENDS, gaps)
    repeated = histories.item[earlier] == histories.item[later]
    summary = _pace(gaps, owners[later], block.n_users)
    summary["gaps"] = np.array([np.bincount(bins, w, _BINS) for w in (None, gaps, repeated)], float)
    bin_before = np.zeros(len(block), np.int64)
    bin_before[later] = bins

    def bins_between(earlier: Int64s, later: Int64s) -> Int64s:
        """Only neighbours with a missing value between them need a new search."""
        found, far = bin_before[later], np.flatnonzero(later - earlier > 1)
        found[far] = np.searchsorted(_ENDS, seconds_between(times, earlier[far], later[far]))
        return found

    for name, series in block.series.items():
        pairs = series.pairs(constant=False)
        sums = _user_sums(series, *pairs, owners[pairs[1]], bins_between(*pairs))
        summary[f"gap_products.{name}"] = _clustered(*sums)
        summary[f"scale_products.{name}"] = _clustered(*np.add.reduceat(sums, _SCALE_STARTS, 2))
    if block.plan.has_preferences:
        quality = block.series["quality"]
        before, after = quality.neighbours()
        bias = quality.values[after] - quality.values[before]
        cell = 2 * bins_between(before, after) + (histories.item[before] == histories.item[after])
        powers = [np.bincount(cell, weights, 2 * _BINS) for weights in (None, bias, bias**2)]
        summary["gap_biases"] = np.array(powers, float).reshape(3, _BINS, 2)
    return summary


def _pace(gaps: Float64s, user: Int32s, users: int) -> Arrays:
    """Each user's mean gap, Goh and Barabási's burstiness, and Kim and Jo's correction of it."""
    number = np.bincount(user, minlength=users)
    mean = ratio(np.bincount(user, gaps, users), number)
    variance = ratio(np.bincount(user, (gaps - mean[user]) ** 2, users), number * (number > 1))
    variation = ratio(np.sqrt(variance), mean)
    more, fewer = np.sqrt(number + 1), np.sqrt(np.maximum(number - 1, 0))
    return {
        "each.mean_gap": mean,
        "each.raw_burstiness": (variation - 1) / (variation + 1),
        "each.burstiness": ratio(more * variation - fewer, (more - 2) * variation + fewer),
    }


def _user_sums(
    series: Series, earlier: Int64s, later: Int64s, user: Int32s, bins: Int64s
) -> Float64s:
    """For each user and bin: the pairs, their products of scores, and what chance would give."""
    shape = len(series.lengths), _BINS
    cell = user.astype(np.int64) * _BINS + bins
    products = series.scores[earlier] * series.scores[later]
    pairs, total = (np.bincount(cell, w, shape[0] * _BINS).reshape(shape) for w in (None, products))
    return np.array([pairs, total, -pairs / np.maximum(series.lengths - 1, 1)[:, None]], float)


def _clustered(pairs: Float64s, total: Float64s, chance: Float64s) -> Float64s:
    """Sums over users that give each bin's mean, and an error that allows users to differ."""
    return np.vstack([cluster_sums(total, pairs), chance.sum(axis=0)])


def answer(totals: Arrays, plan: MemoryPlan) -> Answer:
    if "gaps" not in totals:
        return Answer(skipped={"Time between events": NO_CLOCK})
    steps, seconds, repeated = totals["gaps"]
    bounds = {"above": np.append(np.nan, _ENDS), "up_to": np.append(_ENDS, np.nan)}
    mean_gap = ratio(seconds, steps)
    gaps = frame(
        **bounds,
        mean_gap=mean_gap,
        steps=steps.astype(np.int64),
        share=ratio(steps, steps.sum()),
        repeat_share=ratio(repeated, steps),
        **_sigmas(totals),
    )
    tables = {"gaps": gaps.filter(pl.col("steps") > 0)}
    for table, sums, labels in (
        ("gap_correlations", "gap_products", {**bounds, "mean_gap": mean_gap}),
        ("time_scales", "scale_products", {"gap": list(_SCALES)}),
    ):
        if plan.series:
            found = {n: frame(**labels, **_correlation(totals[f"{sums}.{n}"])) for n in plan.series}
            tables[table] = by_series(found).filter(pl.col("pairs") > 0)
    return Answer(tables=tables)


def _sigmas(totals: Arrays) -> dict[str, Float64s]:
    if "gap_biases" not in totals:
        return {}
    powers = totals["gap_biases"]
    sigmas = {}
    for name, (number, total, squares) in {
        "sigma_ss": powers[:, :, 0],
        "sigma_ss_with_repeats": powers.sum(axis=2),
    }.items():
        variance = ratio(squares - ratio(total**2, number), number * (number > 1))
        sigmas[name] = np.sqrt(np.maximum(variance, 0))
    return sigmas


def _correlation(sums: Float64s) -> dict[str, Any]:
    pairs, chance = sums[1], sums[-1]
    estimates = [Estimate.of_clusters(column) for column in sums[:-1].T]
    return {
        "pairs": pairs.astype(np.int64),
        "correlation": [each.value for each in estimates],
        "low": [each.low for each in estimates],
        "high": [each.high for each in estimates],
        "chance": ratio(chance, pairs),
    }
