"""The diffusion family: three steps over the network, each with its own weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aftertaste.log.log import Log
from aftertaste.recommenders.diffusion.products import sum_rows
from aftertaste.recommenders.diffusion.routes import choose_route
from aftertaste.recommenders.diffusion.walks import Fill, Route, Walk
from aftertaste.recommenders.ranking.batches import Batch
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.recommenders.ranking.tally import Tally
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s

# Sums that are equal in exact arithmetic, such as 1/2 and 1/3 + 1/6, round a few bits apart.
SLACK = 1e-6


@dataclass
class Diffusion(BuiltIn):
    """A collected item β gives α the sum, over the users u who have both, of
    kβ^-source · (Σ kᵣ^preference over u's items r)^-user · kα^-target."""

    source: float
    target: float
    user: float = 1.0
    preference: float = 0.0

    def fit(self, log: Log) -> None:
        self.links = log.links

    def score(self, users: Int32s) -> Float32s:
        return self.scorer(users).grid(Batch.of(users, self.links))

    def scorer(self, users: Int32s) -> "Walker":
        return walkers([self], users)[0]

    @property
    def middle(self) -> tuple[float, float]:
        """Models that agree in this can share a route."""
        return self.user, self.preference

    def user_weights(self) -> Float32s:
        links = self.links
        if not self.preference:
            return power(links.user_degrees, -self.user).astype(np.float32)
        pulls = sum_rows(links, power(links.item_degrees, self.preference))
        return power(pulls, -self.user).astype(np.float32)

    def walk(self, users: Int32s, order: Int32s) -> Walk:
        source = power(self.links.item_degrees, -self.source).astype(np.float32)
        target = power(self.links.item_degrees[order], -self.target).astype(np.float32)
        return Walk(source, target, self.shares(users))

    def shares(self, users: Int32s) -> Float32s | None:
        """A positive factor for each training link of `users`; None if they all count alike."""
        return None


@dataclass(frozen=True, eq=False)
class Walker:
    """The scorer of a diffusion."""

    route: Route
    walk: Walk

    @property
    def task_bytes(self) -> float:
        return self.route.task_bytes

    def blocks(self, users: Int32s) -> list[slice]:
        return self.route.blocks(users)

    def fill(self, tally: Tally, batch: Batch) -> None:
        fill = Fill(tally.request.k, tally.request.ties.order)
        for scores in self.route.scores(batch, self.walk, fill):
            tally.add(scores, SLACK)

    def grid(self, batch: Batch) -> Float32s:
        """Users × items, for a batch that has not been cut from another."""
        grid = np.zeros((len(batch), batch.own.n_items), np.float32)
        for scores in self.route.scores(batch, self.walk, Fill(0, batch.users[:0])):
            rows = scores.batch.places
            if scores.columns is None:
                grid[rows] = scores.grid().take(self.route.layout.column, axis=1)
            else:
                grid[np.repeat(rows, np.diff(scores.starts)), scores.items()] = scores.values
        return grid


def walkers(models: Sequence[Diffusion], users: Int32s) -> list[Walker]:
    """Scorers on one shared route, for models with the same `middle` fitted on the same log."""
    route = choose_route(models[0].links, models[0].user_weights(), users, len(models))
    return [Walker(route, model.walk(users, route.layout.order)) for model in models]


def power(degrees: Int64s | Float64s, exponent: float) -> Float64s:
    """Zero where the degree is zero, so that nothing is favoured for having no link."""
    return np.power(degrees, float(exponent), out=np.zeros(len(degrees)), where=degrees > 0)
