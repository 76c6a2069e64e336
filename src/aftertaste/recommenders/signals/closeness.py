"""How close a candidate is to a history in popularity and in quality.

Users stay near the level of their recent choices in both (Hou et al. 2014). For each kind of level,
the covariates are the history's weighted mean m, and |the candidate's level - m|.
"""

import numpy as np

from aftertaste.log.grouping import expand
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.rows import Profiles
from aftertaste.recommenders.signals.family import Features, Training
from aftertaste.runtime.arrays import Arrays, Int32s, bin_sums

_PRIOR_RATINGS = 3  # at the log's mean, added to each item's own


def levels(training: Training) -> Arrays:
    """Each item's log degree and, with ratings, its mean rating, as standard scores."""
    histories = training.histories
    degrees = histories.links.item_degrees
    found = {"popularity": np.log(degrees + 0.5)}
    if histories.rating is not None:
        rated = ~np.isnan(histories.rating)
        items, ratings = histories.item[rated], histories.rating[rated]
        counts = np.bincount(items, minlength=histories.n_items) + _PRIOR_RATINGS
        mean = ratings.sum() / max(len(ratings), 1)
        found["quality"] = bin_sums(items, ratings - mean, histories.n_items) / counts
    seen = degrees > 0
    return {
        name: ((level - level[seen].mean()) / max(level[seen].std(), 0.1)).astype(np.float32)
        for name, level in found.items()
    }


def features(fitted: Arrays, profiles: Profiles, candidates: Int32s) -> Features:
    request, covariates = expand(profiles.indptr), {}
    totals = bin_sums(request, profiles.weights, len(candidates))[:, None]
    for name, level in sorted(fitted.items()):
        sums = bin_sums(request, profiles.weights * level[profiles.items], len(candidates))
        mean = (sums[:, None] / totals.clip(1e-9)).astype(np.float32)
        covariates[f"closeness: usual {name}"] = mean
        distance = np.abs(level[candidates] - mean) * (totals > 0)
        covariates[f"closeness: distance in {name}"] = distance
    return Features(covariates=covariates)


def check(fitted: Arrays, n_items: int) -> None:
    for name in {"popularity"} | fitted.keys() & {"quality"}:
        check_array(fitted[name], np.float32, n_items)
