"""The table `transitions`: the steps from item to item that contribute most to order.

A *skip* is a pair of items two to four units apart, as an anchor and its decoy are. Without order,

    expected steps from i to j = skips from i to j × all steps / all skips

`beyond_chance` is the binomial test of that, with Bonferroni's correction for all pairs.
"""

import numpy as np
import polars as pl
from scipy.special import bdtrc

from aftertaste.patterns.order.scales import MAX_LAG, Scale, first_occurrences

_LISTED = 10  # rows of the table
_CANDIDATES = 5000  # the commonest steps, among which they are sought


def largest_steps(scale: Scale, alpha: float) -> pl.DataFrame:
    """Steps that two or more users take, by how far their count exceeds the expected one."""
    coded, unit = scale.item_pairs(1)
    distinct, pair, counts = np.unique(coded, return_inverse=True, return_counts=True)
    users = np.bincount(pair[first_occurrences(scale.user[unit], pair)], minlength=len(distinct))
    commonest = np.argsort(-counts * (users > 1), kind="stable")[:_CANDIDATES]
    chosen = commonest[users[commonest] > 1]
    at_decoys = [scale.item_pairs(lag)[0] for lag in range(2, MAX_LAG + 1)]
    skipping = np.sort(np.concatenate(at_decoys))
    first, last = (np.searchsorted(skipping, distinct[chosen], side) for side in ("left", "right"))
    steps, skips = counts[chosen], last - first
    odds = len(coded) / max(len(skipping), 1)
    p_values = bdtrc(steps - 1, steps + skips, odds / (1 + odds)) * len(distinct)
    item, following = np.divmod(distinct[chosen], scale.n_items)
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
    return found.filter(excess > 0).sort(excess, descending=True, maintain_order=True).head(_LISTED)
