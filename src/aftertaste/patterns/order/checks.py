"""Sensitivity checks: whether something other than order explains a predictor's effect.

With e the effect, c(m) that of the controls of match m, and r the share of steps that follow one
ranking of the items, the *net* effect is e − max c(m). It counts as order only if

    it is beyond chance,
    e − max(Σ over kinds of trend of their largest c(m), 6 (r − ½)²) is outside the band, and
    without the items that add most, and without the users who do, the effect is beyond chance
    and keeps a third of its net size.

Each of these is the only one to stop a false finding on some simulated log.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from aftertaste.inference.estimates import Estimate
from aftertaste.inference.verdicts import ROBUST_SHARE
from aftertaste.patterns.order.comparisons import Comparisons, Outcomes
from aftertaste.patterns.order.controls import TRENDS, matched_controls
from aftertaste.patterns.order.predictors import Predictor
from aftertaste.patterns.order.scales import ACROSS
from aftertaste.patterns.order.sorting import ranked_share
from aftertaste.runtime.arrays import Bools, Float64s, Int64s, bin_sums
from aftertaste.runtime.streams import generator

# Fitted to simulated sorts, whose effect stays under this times (r − ½)². With half of it,
# baskets of which only some are sorted pass for order.
_SORTING_BOUND = 6
# Items, and users, that are dropped: against a till's own pair of lines. Dropping more of either
# also takes a weak order in a small log away.
_DROPPED = 3
# Further users are dropped if their net wins are so many times the median user's. Conventions,
# against a farm of robots, which dropping three users, or 1% of them, does not remove.
_OUTLYING, _MOST_OUTLIERS = 8, 25


@dataclass(frozen=True)
class Checks:
    """One predictor's effect, and what it is held against. Effects are signed so that it is > 0."""

    effect: Estimate
    band: float
    controls: dict[str, Estimate]  # their effects, by match
    ranked_share: Estimate  # r, from `sorting.py`
    without_items: Estimate  # the effect without the items that add most
    without_users: Estimate  # and without the users who do

    @property
    def net_effect(self) -> Estimate:
        return self._net(self.effect)

    @property
    def are_passed(self) -> bool:
        by_match = {match: max(each.value, 0) for match, each in self.controls.items()}
        from_trends = sum(max(by_match.get(match, 0) for match in kind) for kind in TRENDS)
        return (
            self.net_effect.low > 0
            and self.effect.value - max(from_trends, self._from_sorting) > self.band
            and all(
                rest.low > 0 and self._keeps_enough(rest)
                for rest in (self.without_items, self.without_users)
            )
        )

    @property
    def explanation(self) -> str | None:
        """What accounts for most of an effect that has failed, if anything does."""
        match, half = self._strongest_match, self.effect.value / 2
        causes = {
            match: self.controls[match].value > half,
            "sorting": self._from_sorting > half,
            "items": not self._keeps_enough(self.without_items),
            "users": not self._keeps_enough(self.without_users),
        }
        return next((name for name, holds in causes.items() if holds), None)

    @property
    def _strongest_match(self) -> str:
        return max(self.controls, key=lambda match: self.controls[match].value)

    @property
    def _from_sorting(self) -> float:
        share = self.ranked_share
        return _SORTING_BOUND * (share.value - 0.5) ** 2 if share.low > 0.5 else 0

    def _net(self, effect: Estimate) -> Estimate:
        control = self.controls[self._strongest_match]
        error = float(np.hypot(effect.standard_error, control.standard_error))
        return replace(effect, value=effect.value - max(control.value, 0), standard_error=error)

    def _keeps_enough(self, rest: Estimate) -> bool:
        return self._net(rest).value > ROBUST_SHARE * self.net_effect.value


@dataclass(frozen=True, eq=False)
class Checker:
    """Checks the predictors of one scale. What they share is costly, and is made on first use."""

    comparisons: Comparisons
    vectors: Float64s  # of the items
    seed: int

    def check(self, predictor: Predictor, outcomes: Outcomes) -> Checks:
        """`outcomes` are the predictor's, by user."""
        comparisons, effect = self.comparisons, predictor.effect(outcomes)
        sign, scores = np.sign(effect.value), comparisons.scores(predictor.score)
        with_top_items = self._units_with_top_items(comparisons.by_anchor(scores), effect.value)
        without_items = comparisons.without_units(with_top_items).by_user(scores)
        without_users = outcomes.where(~_top_users(sign * outcomes.net_wins, outcomes.users))
        return Checks(
            effect.scaled(sign),
            predictor.band,
            {match: self._of_controls(predictor, match).scaled(sign) for match in self._controls},
            self._ranked_share,
            predictor.effect(without_items).scaled(sign),
            predictor.effect(without_users).scaled(sign),
        )

    @cached_property
    def _controls(self) -> dict[str, list[Int64s]]:
        scale = self.comparisons.scale
        rng = generator(self.seed, "order", "controls", scale.name)
        return matched_controls(scale, self.vectors, rng)

    @cached_property
    def _ranked_share(self) -> Estimate:
        scale = self.comparisons.scale
        # No export sorts dated visits. The check would lose the order in Amazon's reviews of 2014.
        if scale.name == ACROSS and scale.histories.time is not None:
            return Estimate()
        return ranked_share(scale, generator(self.seed, "order", "ranking", scale.name))

    def _of_controls(self, predictor: Predictor, match: str) -> Estimate:
        scores = (self.comparisons.scores(predictor.score, each) for each in self._controls[match])
        effect = reduce(add, map(self.comparisons.by_user, scores)).effect()
        return effect if effect.is_defined else Estimate(0.0, 0.0)

    def _units_with_top_items(self, by_anchor: Outcomes, effect: float) -> Bools:
        """The units that hold one of the items whose anchors win most, beyond their share."""
        scale = self.comparisons.scale
        excess = np.sign(effect) * (by_anchor.net_wins - 2 * effect * by_anchor.comparisons)
        by_item = bin_sums(scale.item, (excess / scale.sizes)[scale.unit], scale.n_items)
        items = min(_DROPPED, round(scale.n_items / 10))  # a tiny catalogue loses a tenth
        return bin_sums(scale.unit, _largest(by_item, items)[scale.item]) > 0


def _top_users(net_wins: Float64s, users: int) -> Bools:
    """A few of the `users` with comparisons, at most an eighth; or the outliers, a twentieth."""
    median = np.median(np.abs(net_wins[net_wins != 0]))
    outliers = min(int(np.sum(net_wins > _OUTLYING * median)), _MOST_OUTLIERS, users // 20)
    return _largest(net_wins, max(min(_DROPPED, users // 8), outliers))


def _largest(values: Float64s, number: int) -> Bools:
    chosen = np.zeros(len(values), bool)
    chosen[np.argsort(-values, kind="stable")[:number]] = True
    return chosen
