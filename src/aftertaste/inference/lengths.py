"""Like with like: a difference in the length of histories is not one in behaviour.

Most measures move with the length of a history, so segments of users are compared on the starts of
their histories, cut until all have the same lengths. With Q_s for the quantile function of the
lengths in segment s, a user at rank r of the n in their segment keeps the first

    min over s of Q_s((r + ½) / n)

events. Nothing is cut unless the lengths differ beyond chance, since the error over users already
holds a chance difference. The two scores of that test are Lepage's: a user's rank among all users,
and its distance from the middle.

`groups` holds the users of each segment, as `segments.user_groups` gives them. Every other array
has one entry a user.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import ndtr

from aftertaste.inference.verdicts import ALPHA
from aftertaste.runtime.arrays import Int64s

# What a measure moves with, and the segments differ in: the number of events in a history, the
# number of visits that hold them, or the time from the first to the last.
Unmatched = Literal["length", "visits", "span"]


def unequal(values: Int64s, groups: Sequence[Int64s]) -> bool:
    """Whether some group's values are larger than the others', or more varied, beyond chance."""
    if len(groups) < 2:
        return False
    sizes = np.array([len(users) for users in groups])
    rank = pl.Series(values[np.concatenate(groups)]).rank().to_numpy()
    scores = rank, np.abs(rank - rank.mean())
    for score in (each for each in scores if np.ptp(each)):
        means = np.add.reduceat(score - score.mean(), np.cumsum(sizes) - sizes) / sizes
        errors = score.std() * np.sqrt(1 / sizes - 1 / len(score))
        if 2 * ndtr(-np.abs(means / errors).max()) * len(scores) * len(groups) <= ALPHA:
            return True
    return False


def matched_lengths(lengths: Int64s, groups: Sequence[Int64s]) -> Int64s | None:
    """How much of each user's history to read, or None if the lengths are alike as they are.

    Users who are in no group set no length, and keep theirs.
    """
    if not unequal(lengths, groups):
        return None
    ranked = [users[np.argsort(lengths[users], kind="stable")] for users in groups]
    matched = lengths.copy()
    for users in ranked:
        shares = (np.arange(len(users)) + 0.5) / len(users)
        peers = [others[(shares * len(others)).astype(np.int64)] for others in ranked]
        matched[users] = lengths[peers].min(axis=0)
    return matched


def mean_length(matched: Int64s | None, groups: Sequence[Int64s]) -> float | None:
    """Of the histories that are compared, if they were cut."""
    return None if matched is None else float(matched[np.concatenate(groups)].mean())
