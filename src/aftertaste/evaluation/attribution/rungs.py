"""From one method's ranks on every variant of a split to the value and step of each rung."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from aftertaste.evaluation.attribution.ladder import MAIN, NEXT_SESSION, Ladder, Network, Variant
from aftertaste.evaluation.metrics import Ranks, band
from aftertaste.evaluation.null_splits import paired_by_item
from aftertaste.inference.bins import by_degree, doubling_bins
from aftertaste.inference.estimates import Estimate, Observations, table
from aftertaste.inference.verdicts import verdicts
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s

METRICS = ("ranking_score", "ndcg")
_RUNG_OF = {"rewired": "popularity", "windowed": "trends"}

Ranked: TypeAlias = Mapping[str, Mapping[Variant, Ranks]]  # by method


class Step(NamedTuple):
    """Accuracy with one kind of behaviour and without it: a row a replicate, a column a link."""

    kept: Float64s
    destroyed: Float64s


@dataclass(frozen=True, eq=False)
class Rungs:
    """One metric of one method."""

    real: Observations
    chance: Float64s  # one row
    climbs: Mapping[str, Step]  # by the rung that each leads to
    sign: int  # 1 if higher is better, else -1

    @classmethod
    def of(
        cls,
        ladder: Ladder,
        ranks: Mapping[Variant, Ranks],
        metric: str,
        k: int,
        *,
        with_order: bool,
        by_item: bool = True,
    ) -> "Rungs":
        """Rewired links are paired with the real ones of the same item or else of the same user."""
        real_items = ladder.split.probe.items

        def measure(each: Ranks) -> Observations:
            observed = each.ndcg(k) if metric == "ndcg" else each.ranking_score()
            return paired_by_item(observed, each.item, real_items) if by_item else observed

        def draws(network: Network, shuffled: bool = False) -> Float64s:
            variants = [Variant(network, shuffled, number) for number in range(ladder.replicates)]
            return np.stack([measure(ranks[variant]).value for variant in variants])

        real = measure(ranks[Variant("real")])
        chance, top = measure(ladder.chance()).value[None], real.value[None]
        below, climbs = chance, {}
        for network in ladder.rewirings:
            climbs[_RUNG_OF[network]] = step = Step(draws(network), below)
            below = step.kept
        if Variant("real", True) in ranks:
            taste = climbs["taste"] = Step(draws("real", True), draws(ladder.tasteless, True))
            # What order gives without any taste is due to trends, and is counted there.
            climbs["order"] = Step(top - (below - taste.destroyed), taste.kept)
        else:
            climbs |= {"taste": Step(top, below)} | (
                {"order": Step(top, top)} if with_order else {}
            )
        return cls(real, chance, climbs, 1 if metric == "ndcg" else -1)

    def where(self, members: Int32s) -> "Rungs":
        climbs = {
            rung: Step(kept[:, members], destroyed[:, members])
            for rung, (kept, destroyed) in self.climbs.items()
        }
        return Rungs(self.real.where(members), self.chance[:, members], climbs, self.sign)

    def values(self) -> dict[str, Estimate]:
        draws = {"chance": self.chance}
        for rung, (kept, destroyed) in self.climbs.items():
            draws[rung] = [*draws.values()][-1] + (kept - destroyed)
        draws[rung] = self.real.value[None]  # which the sum is, but for rounding
        return {
            rung: self._estimate(Step(np.zeros_like(self.chance), -each))
            for rung, each in draws.items()
        }

    def steps(self) -> dict[str, Estimate]:
        return {rung: self._estimate(step) for rung, step in self.climbs.items()}

    def shares(self) -> dict[str, Estimate]:
        """Each step over the whole lead; nothing unless the method clearly beats chance."""
        leads = self.real.value - self.chance
        lead = replace(self.real, value=leads[0]).estimate()
        if not self.sign * lead.value > lead.half_width:
            return {}
        shares = {}
        for rung, (kept, destroyed) in self.climbs.items():
            share = self._estimate(Step(kept, destroyed)).value / lead.value + 0.0
            # A ratio's error, to first order. Step and lead rise and fall together.
            wobble = self._estimate(Step(kept - share * leads, destroyed))
            shares[rung] = Estimate(
                share, wobble.standard_error / abs(lead.value), wobble.degrees_of_freedom
            )
        return shares

    def rows(self) -> Iterator[dict[str, Any]]:
        steps, shares = self.steps(), self.shares()
        for rung, value in self.values().items():
            # The rung of taste is a sum of three values, which can stray out of range.
            limits = min(0, value.value), max(1, value.value)
            yield (
                {"rung": rung}
                | value.columns(limits=limits)
                | steps.get(rung, Estimate()).columns("step", "step_")
                | shares.get(rung, Estimate()).columns("share", "share_")
            )

    def _estimate(self, step: Step) -> Estimate:
        """The wider of two intervals: over users, and from the spread of the null's replicates.

        The second alone fails where few hits make all the replicates equal, and knows nothing of
        a sample of users. The first alone misses what varies in all users at once.
        """
        differences = (step.kept - step.destroyed).mean(axis=0)
        over_users = replace(self.real, value=differences).estimate()
        replicates = max(map(len, step))
        kept, destroyed = (self._variance(draws) for draws in step)
        variances = np.array([kept / replicates, destroyed * (1 + 1 / replicates)])
        if not variances.any():
            return over_users
        parts = variances / variances.sum()
        freedom = round((replicates - 1) / np.square(parts).sum())  # Welch and Satterthwaite
        over_replicates = Estimate(over_users.value, float(np.sqrt(variances.sum())), freedom)
        return over_replicates if over_replicates.half_width > over_users.half_width else over_users

    def _variance(self, draws: Float64s) -> float:
        means = [replace(self.real, value=draw).mean() for draw in draws]
        return float(np.var(means, ddof=1)) if len(means) > 1 else 0.0


@dataclass(frozen=True, eq=False)
class Attribution:
    """The tables of every method and metric."""

    ladders: Mapping[str, Ladder]
    ranked: Mapping[str, Ranked]  # by ladder
    metrics: tuple[str, ...]
    k: int
    with_order: bool

    def summary(self, alpha: float) -> pl.DataFrame:
        return self._judged(MAIN, alpha)

    def tables(self, alpha: float) -> dict[str, pl.DataFrame]:
        main = self.ladders[MAIN]
        train, probe = main.split.train.links, main.split.probe
        tables = {
            "by_item_degree": self._by_degree(train.item_degrees[probe.items], by_item=True),
            "by_user_activity": self._by_degree(train.user_degrees[probe.users()], by_item=False),
        }
        if NEXT_SESSION in self.ladders:
            tables["next_session"] = self._judged(NEXT_SESSION, alpha, only="order")
        mixing = [
            {"network": network, "swaps_per_link": each.swaps_per_link}
            | {"overlap": each.overlap, "mixed": each.mixed}
            for network, rewiring in main.rewirings.items()
            if (each := rewiring.mixing)
        ]
        return tables | ({"mixing": table(mixing)} if mixing else {})

    def _each(self, ladder: str, by_item: bool = True) -> Iterator[tuple[dict[str, str], Rungs]]:
        for method, ranks in self.ranked[ladder].items():
            for metric in self.metrics:
                rungs = Rungs.of(
                    self.ladders[ladder], ranks, metric, self.k,
                    with_order=self.with_order, by_item=by_item,
                )  # fmt: skip
                yield {"method": method, "metric": metric}, rungs

    def _judged(self, ladder: str, alpha: float, only: str | None = None) -> pl.DataFrame:
        rows, steps, bands = [], [], []
        for names, rungs in self._each(ladder):
            own_steps = rungs.steps()
            for row in rungs.rows():
                if only in (None, row["rung"]):
                    rows.append(names | row)
                    steps.append(own_steps.get(row["rung"], Estimate()))
                    bands.append(band(names["metric"], rungs.real.mean()))
        verdict = pl.when(pl.col("rung") != "chance").then("verdict").alias("verdict")
        return table(rows).hstack(verdicts(steps, bands, alpha)).with_columns(verdict)

    def _by_degree(self, degrees: Int64s, by_item: bool) -> pl.DataFrame:
        bins = list(by_degree(degrees, doubling_bins(degrees)))
        return table(
            names | described | row
            for names, rungs in self._each(MAIN, by_item)
            for described, members in bins
            for row in rungs.where(members).rows()
        )
