"""How much users differ in the popularity of what they choose (Zhang and Zeng 2012).

A user's d is the mean degree of their items, and the statistic is the standard deviation of d.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from aftertaste.inference.statistic import Answer, Measure, Measured, Statistic
from aftertaste.inference.sums import defined_sums, ratio
from aftertaste.inference.verdicts import NETWORK_BAND
from aftertaste.nulls.null import Data, Null, Replicate
from aftertaste.papers.network.nodes import mean_item_degrees
from aftertaste.papers.network.tables import curves
from aftertaste.runtime.arrays import Arrays, Float64s

_BINS = 30  # of P(d), up to the log's largest d


class TasteDiversity(Statistic[Data]):
    """Its sums are those of d, of the users and of d², where d is measured from the log's mean."""

    name, noun = "taste_diversity", "taste diversity"
    question = "Do some users seek hits, and others niches?"
    higher = "Users differ more in how popular their choices are"
    lower = "Users differ less in how popular their choices are"
    definition = (
        "Taste diversity is the standard deviation, over users, of the mean degree of their items."
    )
    band, relative = NETWORK_BAND, True

    def prepare(self, data: Data, null: Null) -> Measure:
        return partial(_moments, float(np.nanmean(data.once(_observed))))

    def details(self, data: Data, null: Null) -> Measure:
        return partial(_distribution, _bin_width(data))

    def finish(self, sums: Float64s) -> float:
        mean, mean_square = ratio(sums[[0, 2]], sums[1])
        return float(np.sqrt(np.maximum(mean_square - mean**2, 0)))

    def answer(self, measured: Mapping[str, Measured], context: Data) -> Answer:
        """Adds P(d): the share of users in each bin, from the first that any network fills."""
        found, width = super().answer(measured, context), _bin_width(context)
        first = pl.col("bin").filter(pl.col("value") > 0).min()
        shares = curves(measured, "draws.distribution").filter(pl.col("bin") >= first)
        found.tables["taste_distribution"] = shares.select(
            "network",
            d_low=pl.col("bin") * width,
            d_high=(pl.col("bin") + 1) * width,
            share="value",
            low=pl.col("low").clip(0, 1),
            high=pl.col("high").clip(0, 1),
        )
        return found


def _observed(data: Data) -> Float64s:
    return mean_item_degrees(data.log.links)


def _drawn(replicate: Replicate) -> Float64s:
    return mean_item_degrees(replicate.links)


def _bin_width(data: Data) -> float:
    return float(np.nanmax(data.once(_observed))) / (_BINS - 0.5)


def _moments(centre: float, replicate: Replicate) -> Arrays:
    sums = defined_sums(replicate.once(_drawn) - centre)
    return {"": np.vstack([sums, sums[0] ** 2])}


def _distribution(width: float, replicate: Replicate) -> Arrays:
    d = replicate.once(_drawn)
    d = d[~np.isnan(d)]
    return {"draws.distribution": np.bincount((d / width).astype(np.int64)) / len(d)}
