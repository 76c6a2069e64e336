"""The diffusion family: three steps over the network, each with its own weight.

With A the users × items matrix of links, k the items' degrees, and h a user's row of A:

    resource = h * k**-source                              on the user's own items
    held     = (A @ resource) * (A @ k**preference)**-user   on the users who share them
    scores   = (A.T @ held) * k**-target                   on those users' items

Or scores = (resource @ S) * k**-target, where the operator S = Aᵀ diag(user weights) A. The rest of
this package computes just that, by the cheapest of the routes in `routes.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.checks import check_array, check_starts, require
from aftertaste.recommenders.diffusion import routes
from aftertaste.recommenders.diffusion.hubs import Hubs
from aftertaste.recommenders.diffusion.lanes import Lanes
from aftertaste.recommenders.diffusion.reasons import strongest_sources
from aftertaste.recommenders.diffusion.stored import StoredOperator
from aftertaste.recommenders.diffusion.walks import DiffusionScorer, Route, Walk
from aftertaste.recommenders.operators.degrees import power, sum_rows
from aftertaste.recommenders.protocol import Reasons
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.runtime.arrays import Arrays, Float32s, Float64s, Int32s, Int64s


@dataclass
class Diffusion(BuiltIn):
    """The fields are the exponents in the formula above."""

    source: float
    target: float
    user: float = 1.0
    preference: float = 0.0

    uses_order = False
    reason = "taste"
    unreached = 0.0

    def fit(self, log: Log) -> None:
        super().fit(log)
        self._use(LinkOperator(log.links, self.user, self.preference), log.links.item_degrees)

    def scorer(self, users: Int32s, histories: Log) -> DiffusionScorer:
        return shared_route_scorers([self], users, histories)[0]

    def reasons(self, histories: Log, user: Int32s, item: Int32s) -> Reasons:
        own = histories.links
        resource = self.on_source[own.items].astype(np.float64)
        if (shares := self.shares(np.unique(user), histories)) is not None:
            resource *= shares
        because, share = self.operator.strongest_sources(own, resource, user, item)
        return Reasons(np.full(len(item), self.reason), because, share)

    def shares(self, users: Int32s, histories: Log) -> Float32s | None:
        """A positive factor on the resource of each link of `histories`, or None if all are 1."""
        return None

    def state(self, anonymous: bool) -> Arrays:
        """The links are the users' histories, so an anonymous model keeps S itself."""
        operator = self.operator
        if anonymous and isinstance(operator, LinkOperator):
            operator = StoredOperator.of(operator.links, operator.user_weights)
        return operator.arrays() | {"degrees": self.degrees}

    def check(self, state: Arrays, trained_on: Log, n_users: int) -> None:
        check_array(state["degrees"], np.int64, trained_on.n_items, least=0, below=n_users + 1)
        starts, items, n_items = state["indptr"], state["indices"], trained_on.n_items
        if "operator" in state:  # SciPy chose the width of its integers
            check_starts(starts, n_items, len(items), np.signedinteger)
            check_array(items, np.signedinteger, None, least=0, below=n_items)
            check_array(state["operator"], np.float32, len(items), least=0)
            return
        links = trained_on.links
        check_array(starts, np.int64, None)
        check_array(items, np.int32, None)
        pairs = (starts, links.starts), (items, links.items), (state["degrees"], links.item_degrees)
        require(all(np.array_equal(*pair) for pair in pairs), "the network of the saved events")

    def restore(self, state: Arrays) -> None:
        degrees = state["degrees"]
        if "operator" in state:
            self._use(StoredOperator.from_arrays(state, len(degrees)), degrees)
        else:
            links = Links(state["indptr"], state["indices"], len(degrees))
            self._use(LinkOperator(links, self.user, self.preference), degrees)

    def _use(self, operator: "LinkOperator | StoredOperator", degrees: Int64s) -> None:
        self.operator, self.degrees = operator, degrees
        self.on_source = power(degrees, -self.source).astype(np.float32)
        self.on_target = power(degrees, -self.target).astype(np.float32)


@dataclass(frozen=True, eq=False)
class LinkOperator:
    """The operator S, kept as the training links and the weight of each of their users."""

    links: Links
    user: float
    preference: float

    @cached_property
    def user_weights(self) -> Float32s:
        totals: Int64s | Float64s = self.links.user_degrees
        if self.preference:
            totals = sum_rows(self.links, power(self.links.item_degrees, self.preference))
        return power(totals, -self.user).astype(np.float32)

    def route(self, history_links: Links, users: Int32s, walks: int) -> Route:
        """The cheapest way to score `users` for so many methods, which each take one walk."""
        hubs = routes.choose_hubs(self.links, history_links, users, walks)
        if hubs is None:
            return Lanes(self.links, self.user_weights)
        return Hubs(self.links, self.user_weights, hubs) if hubs else self._pushing

    def strongest_sources(
        self, history_links: Links, resource: Float64s, user: Int32s, item: Int32s
    ) -> tuple[Int32s, Float64s]:
        return strongest_sources(self.links, self.user_weights, history_links, resource, user, item)

    def arrays(self) -> Arrays:
        return {"indptr": self.links.starts, "indices": self.links.items}

    @cached_property
    def _pushing(self) -> Hubs:
        """Kept, since it is small, and serves the requests that come one user at a time."""
        return Hubs(self.links, self.user_weights, 0)


def shared_route_scorers(
    models: Sequence[Diffusion], users: Int32s, histories: Log
) -> list[DiffusionScorer]:
    """Scorers on one shared route, for models of one log that agree in `user` and `preference`."""
    route = models[0].operator.route(histories.links, users, len(models))
    walks = (
        Walk(model.on_source, model.on_target[route.layout.order], model.shares(users, histories))
        for model in models
    )
    return [DiffusionScorer(route, walk, histories.links) for walk in walks]
