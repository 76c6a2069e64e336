"""How close a candidate is to a history in popularity and in quality.

Users stay near the level of their recent choices in both (Hou et al. 2014). For each kind of level,
the covariates are the history's weighted mean m, and |the candidate's level - m|.
"""

import numpy as np

from aftertaste.log.grouping import count, expand
from aftertaste.log.histories import Histories
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.operators.rows import Profiles
from aftertaste.recommenders.signals.family import Features, Training
from aftertaste.runtime.arrays import Arrays, Int32s, bin_sums

_PRIOR_RATINGS = 3  # at the log's mean, added to each item's own


def levels(training: Training) -> Arrays:
    """Each item's log degree and, with ratings, its mean rating, as standard scores."""
    counts = tally(training.histories)
    return levels_of(counts, like=counts)


def tally(histories: Histories) -> Arrays:
    """Sums by item."""
    n_items = histories.n_items
    found: Arrays = {"degrees": histories.links.item_degrees}
    found["events"] = count(histories.item, n_items)
    if histories.rating is not None:
        rated = ~np.isnan(histories.rating)
        found["rated"] = count(histories.item[rated], n_items)
        found["stars"] = bin_sums(histories.item[rated], histories.rating[rated], n_items)
    return found


def levels_of(counts: Arrays, like: Arrays) -> Arrays:
    """From a `tally`. The mean and deviation are those of the items that another one has seen."""
    usual = {name: level[like["degrees"] > 0] for name, level in _unscaled(like).items()}
    return {
        name: ((level - usual[name].mean()) / max(usual[name].std(), 0.1)).astype(np.float32)
        for name, level in _unscaled(counts).items()
    }


def _unscaled(counts: Arrays) -> Arrays:
    found = {"popularity": np.log(counts["degrees"] + 0.5)}
    if (rated := counts.get("rated")) is not None:
        mean = counts["stars"].sum() / max(rated.sum(), 1)
        found["quality"] = (counts["stars"] - mean * rated) / (rated + _PRIOR_RATINGS)
    return found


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
