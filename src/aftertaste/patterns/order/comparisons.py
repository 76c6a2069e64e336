"""Paired comparisons: does a unit give its neighbour a higher score than one a little further off?

For an *anchor* at place t of a sequence, the *neighbour* is at t + 1 and a *decoy* at t + 2, t + 3
or t + 4; and likewise backwards. Both come from the anchor's own sequence, so taste and the theme
of a visit favour neither. The decoy is near, and comparisons run both ways, so slow change favours
neither. With a tie as half a win,

    effect = win rate − ½ = Σ (wins − losses) / (2 Σ comparisons)

where the sums are over users, who are the independent units of its error.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from aftertaste.inference.estimates import Estimate, cluster_sums
from aftertaste.patterns.order.scales import MAX_LAG, Scale
from aftertaste.runtime.arrays import Bools, Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel

# The lags of the neighbour and of the decoy, for each of an anchor's comparisons.
LAGS = [(side, side * lag) for side in (1, -1) for lag in range(2, MAX_LAG + 1)]
BAND = 0.01  # a convention: an effect of under one point of the win rate does not matter
FEWEST_USERS = 8  # a convention: with fewer, their spread says too little about the error
_ROUNDING = 1e-11  # scores that differ by less are tied

# One score an anchor, given its other unit (−1 for none) and whether that one lies ahead of it.
Score = Callable[[Int64s, bool], Float64s]
Scores = dict[int, Float64s]  # by lag


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One entry a user, or one an anchor."""

    wins: Float64s  # of the neighbour
    losses: Float64s
    comparisons: Float64s  # with the ties

    @property
    def net_wins(self) -> Float64s:
        return self.wins - self.losses

    @property
    def users(self) -> int:
        """How many have a comparison."""
        return int(np.count_nonzero(self.comparisons))

    @property
    def tied_share(self) -> float:
        return float(1 - (self.wins + self.losses).sum() / self.comparisons.sum())

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(
            self.wins + other.wins, self.losses + other.losses, self.comparisons + other.comparisons
        )

    def where(self, kept: Bools) -> "Outcomes":
        return Outcomes(self.wins * kept, self.losses * kept, self.comparisons * kept)

    def effect(self) -> Estimate:
        return ratio_estimate(self.net_wins / 2, self.comparisons)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Which comparisons are made on a scale.

    The methods shift masks with `np.roll`. What wraps around belongs to no comparison.
    """

    scale: Scale
    made: Bools  # shape (LAGS, anchors)

    @classmethod
    def of(cls, scale: Scale) -> "Comparisons":
        """All whose decoy exists, and shares a stratum with the neighbour."""
        made = np.array([scale.at_lag[far] >= 0 for _, far in LAGS])
        if scale.covariates.stratum is not None:
            stratum = scale.one_of_each(scale.covariates.stratum)
            made &= [np.roll(stratum, -near) == np.roll(stratum, -far) for near, far in LAGS]
        return cls(scale, made)

    def without_repeats(self) -> "Comparisons":
        """Those in which no unit merely repeats an item of the other two: a replay is no order."""
        single = self.scale.sizes == 1
        repeats = {
            lag: (shared > 0) & (single | np.roll(single, -lag))
            for lag, shared in self.scale.shared_items.items()
        }
        dropped = [
            repeats[near] | repeats[far] | np.roll(repeats[far - near], -near) for near, far in LAGS
        ]
        return replace(self, made=self.made & ~np.array(dropped))

    def without_units(self, marked: Bools) -> "Comparisons":
        """Those in which none of the three units is marked."""
        dropped = [marked | np.roll(marked, -near) | np.roll(marked, -far) for near, far in LAGS]
        return replace(self, made=self.made & ~np.array(dropped))

    def scores(self, score: Score, control: Int64s | None = None) -> Scores:
        """Each anchor against the units around it or, given each unit's control, against those."""
        return {
            lag: score(unit if control is None else np.where(unit < 0, -1, control[unit]), lag > 0)
            for lag, unit in self.scale.at_lag.items()
        }

    def by_user(self, scores: Scores) -> Outcomes:
        return self._summed(scores, self.scale.user, self.scale.histories.n_users)

    def by_anchor(self, scores: Scores) -> Outcomes:
        return self._summed(scores, np.arange(len(self.scale), dtype=np.int32), len(self.scale))

    def _summed(self, scores: Scores, owner: Int32s, owners: int) -> Outcomes:
        wins, losses, comparisons = np.zeros((3, owners))
        for made, (near, far) in zip(self.made, LAGS, strict=True):
            _compare(scores[near], scores[far], made, owner, wins, losses, comparisons)
        return Outcomes(wins, losses, comparisons)


def ratio_estimate(numerators: Float64s, denominators: Float64s) -> Estimate:
    """A ratio of sums over users, with the error of a sample of users."""
    estimate = Estimate.of_clusters(cluster_sums(numerators, denominators))
    if not estimate.is_defined:
        return Estimate()
    # Kish's effective sample size, since a few heavy users may hold most of the comparisons.
    effective = denominators.sum() ** 2 / np.square(denominators).sum()
    return replace(estimate, degrees_of_freedom=max(round(effective) - 1, 1))


@kernel
def _compare(
    neighbour: Float64s,
    decoy: Float64s,
    made: Bools,
    owner: Int32s,
    wins: Out[Float64s],
    losses: Out[Float64s],
    comparisons: Out[Float64s],
) -> None:
    """Add one comparison of each anchor to its owner's outcomes.

    Args:
        neighbour, decoy: Each anchor's two scores. With a NaN there is no comparison.
        made: Whether the anchor has this comparison.
        owner: The anchor's place in `wins`, `losses` and `comparisons`.
    """
    for anchor in range(len(made)):
        difference = neighbour[anchor] - decoy[anchor]
        if made[anchor] and difference == difference:
            wins[owner[anchor]] += difference > _ROUNDING
            losses[owner[anchor]] += difference < -_ROUNDING
            comparisons[owner[anchor]] += 1
