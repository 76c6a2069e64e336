"""From one method's ranks on every draw of a split to the value and step of each rung.

A rung is a level of accuracy, and its step is the difference from the rung below. With R the
accuracy on the real log, W that on the log rewired within time windows, and ′ for training order
shuffled, the values are:

    chance       that of a constant scorer
    popularity   that on the rewired log
    trends       W
    taste        W + (R′ − W′)
    order        R

Everything is measured link by link on the *probe*, the split's held-out links.

A step's share is the step over R − chance. Setting accuracy against a null that keeps degrees is
due to Zietz et al., GigaScience 13 (2024).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from aftertaste.evaluation.attribution.experiment import MAIN, NEXT_SESSION, REWIRED, WINDOWED
from aftertaste.evaluation.metrics import Ranks, band
from aftertaste.evaluation.named_methods import baselines, resolve_all
from aftertaste.evaluation.retraining import REAL, NullSplits, RanksByNull, paired_by_item, shuffled
from aftertaste.inference.bins import by_degree, doubling_bins
from aftertaste.inference.estimates import UNIT, Estimate, Observations, table, weighted_sum
from aftertaste.inference.verdicts import verdicts
from aftertaste.recommenders.ranking.engine import rank
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s

METRICS = ("ranking_score", "ndcg")
_RUNG_OF = {REWIRED: "popularity", WINDOWED: "trends"}
_MOST_FACTOR = 4.0  # by which taste can multiply a gain; a ratio to almost nothing has no meaning


class Ablation(NamedTuple):
    """Accuracy with one kind of behaviour and without it: a row a replicate, a column a link."""

    kept: Float64s
    destroyed: Float64s


@dataclass(frozen=True, eq=False)
class Decomposition:
    """One metric of one method, on the real probe's links, as a sum of steps up from chance."""

    real: Observations  # R
    chance: Float64s  # 1 × links
    ablations: Mapping[str, Ablation]  # by the rung whose step each measures
    sign: int  # 1 if higher is better, else -1

    @classmethod
    def of(
        cls,
        nulls: NullSplits,
        ranks: RanksByNull,
        metric: str,
        k: int,
        *,
        with_order: bool,
        by_item: bool = True,
    ) -> "Decomposition":
        """Rewired links are paired with the real ones of the same item or else of the same user."""
        real_items = nulls.split.probe.items

        def measure(each: Ranks) -> Observations:
            observed = each.by_link(metric, k)
            return paired_by_item(observed, each.item, real_items) if by_item else observed

        def draws(null: str) -> Float64s:
            return np.stack([measure(each).value for each in ranks[null]])

        real = measure(ranks[REAL][0])
        chance, top = measure(Ranks.by_chance(nulls.split)).value[None], real.value[None]
        below, ablations = chance, {}
        for network in nulls.rewirings:
            ablations[_RUNG_OF[network]] = step = Ablation(draws(network), below)
            below = step.kept
        if shuffled(REAL) in ranks:
            taste = ablations["taste"] = Ablation(
                draws(shuffled(REAL)), draws(shuffled(nulls.last_network))
            )
            # What order gives without any taste is due to trends, and is counted there.
            ablations["order"] = Ablation(top - (below - taste.destroyed), taste.kept)
        else:
            ablations["taste"] = Ablation(top, below)
            if with_order:
                ablations["order"] = Ablation(top, top)
        return cls(real, chance, ablations, 1 if metric == "ndcg" else -1)

    def where(self, members: Int32s) -> "Decomposition":
        ablations = {
            rung: Ablation(kept[:, members], destroyed[:, members])
            for rung, (kept, destroyed) in self.ablations.items()
        }
        return Decomposition(
            self.real.where(members), self.chance[:, members], ablations, self.sign
        )

    def values(self) -> dict[str, Estimate]:
        draws = {"chance": self.chance}
        for rung, (kept, destroyed) in self.ablations.items():
            draws[rung] = [*draws.values()][-1] + (kept - destroyed)
        draws[rung] = self.real.value[None]  # which the sum is, but for rounding
        # As 0 − (−value), so that the spread is that of one more draw: see `_estimate`.
        return {
            rung: self._estimate(Ablation(np.zeros_like(self.chance), -each))
            for rung, each in draws.items()
        }

    def steps(self) -> dict[str, Estimate]:
        return {rung: self._estimate(step) for rung, step in self.ablations.items()}

    def shares(self, steps: Mapping[str, Estimate]) -> dict[str, Estimate]:
        """Each step over the whole lead; nothing unless the method clearly beats chance."""
        leads = self.real.value - self.chance
        lead = replace(self.real, value=leads[0]).estimate()
        if not self.sign * lead.value > lead.half_width:
            return {}
        shares = {}
        for rung, (kept, destroyed) in self.ablations.items():
            share = steps[rung].value / lead.value + 0.0  # which turns −0 into 0
            # A ratio's error, to first order. Ablation and lead rise and fall together.
            residual = self._estimate(Ablation(kept - share * leads, destroyed))
            shares[rung] = replace(residual.scaled(1 / lead.value), value=share)
        return shares

    def owed_to_trends(self, rung: str, step: Estimate, missed: float) -> bool:
        """Whether trends could have made this step from taste or order.

        The share of them that the windows have `missed` turns up in both. And steps add up what
        may multiply: a model that follows trends by recent events gains more from that once it
        also knows the user's taste, and the excess lands in the step from order.
        """
        if rung not in ("taste", "order") or "trends" not in self.ablations:
            return False
        trends, taste = self.ablations["trends"], self.ablations["taste"]
        windowed, below, shuffled_real, shuffled_windowed = (
            float(self._mean_of_each_draw(draws).mean()) for draws in (*trends, *taste)
        )
        owed = missed * abs(windowed - below)
        if rung == "order":
            # If taste multiplies accuracy by R′ / W′, it multiplies the gain W − W′ too.
            factor = shuffled_real / shuffled_windowed if shuffled_windowed else _MOST_FACTOR
            excess = (windowed - shuffled_windowed) * (min(factor, _MOST_FACTOR) - 1)
            owed += max(0.0, excess * np.sign(step.value))
        return abs(step.value) - step.half_width < owed

    def rows(self) -> Iterator[dict[str, Any]]:
        steps = self.steps()
        shares = self.shares(steps)
        for rung, value in self.values().items():
            # The rung of taste is a sum of three values, which can stray out of range.
            limits = min(0, value.value), max(1, value.value)
            yield (
                {"rung": rung}
                | value.columns(limits=limits)
                | steps.get(rung, Estimate()).columns("step", "step_")
                | shares.get(rung, Estimate()).columns("share", "share_")
            )

    def _mean_of_each_draw(self, draws: Float64s) -> Float64s:
        weight = len(self.real) if self.real.weight is None else self.real.weight.sum()
        return draws.sum(axis=1) / weight

    def _estimate(self, step: Ablation) -> Estimate:
        """The wider of two intervals: over users, and from the spread of the null's replicates.

        The second alone fails where few hits make all the replicates equal, and knows nothing of
        a sample of users. The first alone misses what varies in all users at once.

        In the second, the `kept` side has the error of its draws' mean, and the `destroyed` side
        that of one more draw.
        """
        differences = (step.kept - step.destroyed).mean(axis=0)
        over_users = replace(self.real, value=differences).estimate()
        spreads = [
            estimate(self._mean_of_each_draw(draws))
            for estimate, draws in zip((Estimate.of_mean, Estimate.of_next_draw), step, strict=True)
            if len(draws) > 1
        ]
        spread = weighted_sum(spreads, np.ones(len(spreads)))
        if not spread.standard_error > 0:
            return over_users
        degrees = round(spread.degrees_of_freedom)
        over_draws = Estimate(over_users.value, spread.standard_error, degrees)
        return over_draws if over_draws.half_width > over_users.half_width else over_users


@dataclass(frozen=True, eq=False)
class AttributionTables:
    """The tables of every method and metric."""

    splits: Mapping[str, NullSplits]
    ranked: Mapping[str, Mapping[str, RanksByNull]]  # by split, and then by method
    metrics: tuple[str, ...]
    k: int
    with_order: bool
    missed: float  # the share of trends that the time windows do not keep
    alpha: float

    def summary(self) -> pl.DataFrame:
        return self._rungs_with_verdicts(MAIN)

    def tables(self) -> dict[str, pl.DataFrame]:
        main = self.splits[MAIN]
        train, probe = main.split.train.links, main.split.probe
        tables = {
            "baselines": self._baselines(),
            "by_item_degree": self._by_degree(train.item_degrees[probe.items], by_item=True),
            "by_user_activity": self._by_degree(train.user_degrees[probe.users()], by_item=False),
        }
        if NEXT_SESSION in self.splits:
            tables["next_session"] = self._rungs_with_verdicts(NEXT_SESSION, only="order")
        mixing = [
            {"network": network, "swaps_per_link": float(each.swaps_per_link)}
            | {"overlap": each.overlap, "mixed": each.mixed}
            for network, rewiring in main.rewirings.items()
            if (each := rewiring.mixing) and each.mixed is not None
        ]
        return tables | ({"mixing": table(mixing)} if mixing else {})

    def _decompositions(
        self, split_name: str, by_item: bool = True
    ) -> Iterator[tuple[dict[str, str], Decomposition]]:
        for method, ranks in self.ranked[split_name].items():
            for metric in self.metrics:
                decomposition = Decomposition.of(
                    self.splits[split_name], ranks, metric, self.k,
                    with_order=self.with_order, by_item=by_item,
                )  # fmt: skip
                yield {"method": method, "metric": metric}, decomposition

    def _rungs_with_verdicts(self, split_name: str, only: str | None = None) -> pl.DataFrame:
        rows, steps, bands, doubtful = [], [], [], []
        for names, decomposition in self._decompositions(split_name):
            own_steps = decomposition.steps()
            for row in decomposition.rows():
                if only in (None, row["rung"]):
                    rows.append(names | row)
                    steps.append(own_steps.get(row["rung"], Estimate()))
                    bands.append(band(names["metric"], decomposition.real.mean()))
                    doubtful.append(
                        decomposition.owed_to_trends(row["rung"], steps[-1], self.missed)
                    )
        judged = table(rows).hstack(verdicts(steps, bands, self.alpha, confounded=doubtful))
        # Chance is where the ladder starts, and no step.
        return judged.with_columns(verdict=pl.when(pl.col("rung") != "chance").then("verdict"))

    def _baselines(self) -> pl.DataFrame:
        """Each method against the lists that need no model, on the same real links."""
        split = self.splits[MAIN].split
        simple = resolve_all(baselines(split.repeats))
        rankings = rank(
            simple, split.train, split.probe, repeats=split.repeats, among=split.candidates
        )
        rows, differences, bands = [], [], []
        for (method, ranks), metric in product(self.ranked[MAIN].items(), self.metrics):
            own = ranks[REAL][0].by_link(metric, self.k)
            for baseline, ranking in zip(simple, rankings, strict=True):
                other = Ranks.of(ranking, split.probe).by_link(metric, self.k)
                differences.append((own - other).estimate())
                bands.append(band(metric, max(own.mean(), other.mean())))
                rows.append(
                    {"method": method, "metric": metric, "value": own.mean()}
                    | {"baseline": baseline.name}
                    | other.estimate().columns("baseline_value", "baseline_", UNIT)
                    | differences[-1].columns("difference")
                )
        return table(rows).hstack(verdicts(differences, bands, self.alpha))

    def _by_degree(self, degrees: Int64s, by_item: bool) -> pl.DataFrame:
        bins = list(by_degree(degrees, doubling_bins(degrees)))
        return table(
            names | described | row
            for names, decomposition in self._decompositions(MAIN, by_item)
            for described, members in bins
            for row in decomposition.where(members).rows()
        )
