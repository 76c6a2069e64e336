"""How close a candidate is to a history in popularity and in quality.

Users stay near the level of their recent choices in both (Hou et al. 2014).
"""

import numpy as np

from aftertaste.log.grouping import expand
from aftertaste.log.histories import Histories
from aftertaste.recommenders.checks import check_array
from aftertaste.recommenders.signals.shared.family import Features
from aftertaste.recommenders.signals.shared.sparse import History
from aftertaste.runtime.arrays import Arrays, Int32s, bin_sums

_PRIOR_RATINGS = 3  # at the log's mean, added to each item's own


def levels(events: Histories) -> Arrays:
    """Each item's log degree and, with ratings, its mean rating, as standard scores."""
    degrees = events.links.item_degrees
    found = {"popularity": np.log(degrees + 0.5)}
    if events.rating is not None:
        rated = ~np.isnan(events.rating)
        items, ratings = events.item[rated], events.rating[rated]
        counts = np.bincount(items, minlength=events.n_items) + _PRIOR_RATINGS
        mean = ratings.sum() / max(len(ratings), 1)
        found["quality"] = bin_sums(items, ratings - mean, events.n_items) / counts
    seen = degrees > 0
    return {
        name: ((level - level[seen].mean()) / max(level[seen].std(), 0.1)).astype(np.float32)
        for name, level in found.items()
    }


def features(fitted: Arrays, history: History, candidates: Int32s) -> Features:
    """The candidate's distance from the history's weighted mean level, and that mean."""
    request, facts = expand(history.indptr), {}
    totals = bin_sums(request, history.weights, len(candidates))[:, None]
    for name, level in sorted(fitted.items()):
        sums = bin_sums(request, history.weights * level[history.items], len(candidates))
        mean = (sums[:, None] / totals.clip(1e-9)).astype(np.float32)
        facts[f"closeness: usual {name}"] = mean
        facts[f"closeness: distance in {name}"] = np.abs(level[candidates] - mean) * (totals > 0)
    return Features(facts=facts)


def check(fitted: Arrays, n_items: int) -> None:
    for name in {"popularity"} | fitted.keys() & {"quality"}:
        check_array(fitted[name], np.float32, n_items)
