"""The steps from item to item that contribute most: those commoner than skips between the two."""

import numpy as np
import polars as pl
from scipy.special import bdtrc

from aftertaste.statistics.order.scales import FURTHEST, Scale, first_of_kind

LISTED = 10
_CANDIDATES = 5000


def largest_steps(scale: Scale, alpha: float) -> pl.DataFrame:
    """Steps that two or more users take, by how far their count exceeds the expected one.

    The expected count comes from the same two items at the lags of the decoys. `share` is of all
    steps, and `beyond_chance` is a binomial test with Bonferroni's correction for all pairs.
    """
    coded, unit = scale.pairs(1)
    distinct, pair, counts = np.unique(coded, return_inverse=True, return_counts=True)
    users = np.bincount(pair[first_of_kind(scale.user[unit], pair)], minlength=len(distinct))
    commonest = np.argsort(-counts * (users > 1), kind="stable")[:_CANDIDATES]
    chosen = commonest[users[commonest] > 1]
    skipping = np.sort(np.concatenate([scale.pairs(lag)[0] for lag in range(2, FURTHEST + 1)]))
    first, last = (np.searchsorted(skipping, distinct[chosen], side) for side in ("left", "right"))
    steps, skips = counts[chosen], last - first
    odds = len(coded) / max(len(skipping), 1)
    p_values = bdtrc(steps - 1, steps + skips, odds / (1 + odds)) * len(distinct)
    item, following = np.divmod(distinct[chosen], scale.sequences.n_items)
    found = pl.DataFrame(
        {
            "item": item,
            "next_item": following,
            "steps": steps,
            "expected": skips * odds,
            "users": users[chosen],
            "share": steps / max(len(coded), 1),
            "beyond_chance": p_values <= alpha,
        }
    )
    excess = pl.col("steps") - pl.col("expected")
    return found.filter(excess > 0).sort(excess, descending=True, maintain_order=True).head(LISTED)
