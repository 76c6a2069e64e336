"""Contests between an anchor's neighbour and a decoy from two to four units away on the same side.

Both come from the anchor's own group, so taste and the theme of a session favour neither. The decoy
is near, and contests run both ahead and behind, so that slow change favours neither.
"""

from dataclasses import dataclass, replace

import numpy as np

from aftertaste.inference.estimates import Estimate, cluster_sums
from aftertaste.runtime.arrays import Bools, Float64s, Grid, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel
from aftertaste.statistics.order.cues import Score
from aftertaste.statistics.order.scales import FURTHEST, Scale

# The lags of each contest's neighbour and decoy.
LAGS = [(side, side * lag) for side in (1, -1) for lag in range(2, FURTHEST + 1)]
FEWEST_USERS = 8
_ROUNDING = 1e-11

Scores = dict[int, Float64s]  # by lag


@dataclass(frozen=True, eq=False)
class Record:
    """The outcome of contests, summed for each user or each anchor."""

    lead: Float64s  # contests that the neighbour won, less those that it lost
    decided: Float64s  # those that were not draws
    held: Float64s

    def __add__(self, other: "Record") -> "Record":
        return Record(self.lead + other.lead, self.decided + other.decided, self.held + other.held)

    def of(self, users: Bools) -> "Record":
        return Record(self.lead * users, self.decided * users, self.held * users)

    def edge(self) -> Estimate:
        """The neighbour's share of wins above a coin's, with a draw as half a win."""
        return ratio_estimate(self.lead / 2, self.held)

    def edge_when_decided(self) -> Estimate:
        return ratio_estimate(self.lead / 2, self.decided)


def ratio_estimate(numerators: Float64s, denominators: Float64s) -> Estimate:
    """A ratio of sums over users, with the error of a sample of users."""
    estimate = Estimate.of_clusters(cluster_sums(numerators, denominators))
    if not estimate.is_defined:
        return Estimate()
    # Kish's effective number, since a few heavy users may hold most of the contests.
    effective = denominators.sum() ** 2 / np.square(denominators).sum()
    return replace(estimate, degrees_of_freedom=max(round(effective) - 1, 1))


def possible_contests(scale: Scale) -> Bools:
    """A row for each of LAGS, and a column an anchor. Neighbour and decoy share a stratum."""
    held = np.array([scale.neighbours[far] >= 0 for _, far in LAGS])
    if scale.sequences.stratum is not None:
        stratum = scale.leading(scale.sequences.stratum)
        held &= [np.roll(stratum, -near) == np.roll(stratum, -far) for near, far in LAGS]
    return held


def repeat_free(scale: Scale) -> Bools:
    """The contests in which no unit merely repeats an item of one of the other two."""
    single = scale.sizes == 1
    repeats = {
        lag: (shared > 0) & (single | np.roll(single, -lag))
        for lag, shared in scale.shared_items.items()
    }
    return ~np.array(
        [repeats[near] | repeats[far] | np.roll(repeats[far - near], -near) for near, far in LAGS]
    )


def clear_of(marked: Bools) -> Bools:
    """The contests in which none of the three units is marked."""
    return ~np.array(
        [marked | np.roll(marked, -near) | np.roll(marked, -far) for near, far in LAGS]
    )


def scores_by_lag(scale: Scale, score: Score, stand_in: Int64s | None = None) -> Scores:
    """Each anchor against the units around it or, if given, against their stand-ins."""
    return {
        lag: score(other if stand_in is None else np.where(other < 0, -1, stand_in[other]), lag > 0)
        for lag, other in scale.neighbours.items()
    }


def play(scores: Scores, held: Bools, owner: Int32s, owners: int) -> Record:
    """Hold the contests, and sum them for each anchor's owner."""
    sums = np.zeros((3, owners))
    for row, (near, far) in zip(held, LAGS, strict=True):
        _play(scores[near], scores[far], row, owner, sums)
    return Record(*sums)


@kernel
def _play(
    near: Float64s, far: Float64s, held: Bools, owner: Int32s, sums: Out[Grid[Float64s]]
) -> None:
    """Add to the rows of a `Record`. A contest with a missing score is not held."""
    for anchor in range(len(held)):
        margin = near[anchor] - far[anchor]
        if held[anchor] and margin == margin:
            vote = np.int64(margin > _ROUNDING) - np.int64(margin < -_ROUNDING)
            sums[0, owner[anchor]] += vote
            sums[1, owner[anchor]] += vote * vote
            sums[2, owner[anchor]] += 1
