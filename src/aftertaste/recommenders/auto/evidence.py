"""The fitted families, and what they say about a block of requests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.recommenders.auto.search import Search
from aftertaste.recommenders.signals import FAMILIES, popularity
from aftertaste.recommenders.signals.shared.context import Context
from aftertaste.recommenders.signals.shared.family import (
    Effort,
    Features,
    Shared,
    Training,
    prefixed,
)
from aftertaste.recommenders.signals.shared.rows import Rows
from aftertaste.runtime.arrays import Arrays, Float32s, Int32s, Int64s

Families: TypeAlias = dict[str, Arrays]  # those that found something to read, by name

_REQUESTS = 128, 512  # in a block; a small catalogue allows the larger number
_WIDE = 65_536  # items, from which a block has half as many


@dataclass(frozen=True)
class FittingPlan:
    """What to fit. The last four fields are those of `Training`."""

    names: Collection[str]  # of the families
    repeats: bool
    within_visits: bool
    effort: Effort
    seed: int


def fit_families(
    plan: FittingPlan, frozen: Histories, requests: Requests, shared: Shared | None = None
) -> Families:
    """The families that will serve these requests, with operators from the `frozen` events.

    Calls with the same events, effort and seed may pass one `shared`, to fit each operator once.
    """
    since = 0 if requests.time is None else int(requests.time.min())
    training = Training(
        frozen, requests.histories, since, plan.repeats, plan.within_visits, plan.effort, plan.seed,
        {} if shared is None else shared,
    )  # fmt: skip
    names = [name for name in FAMILIES if name in plan.names or name == "popularity"]
    return {name: arrays for name in names if (arrays := FAMILIES[name].fit(training))}


def block_size(n_items: int) -> int:
    return int(np.clip(2**19 // n_items, *_REQUESTS)) // (1 + (n_items > _WIDE))


def block_bytes(n_items: int, effort: Effort) -> float:
    """About what the signals of one block take, with the scores that are made of them."""
    reached = min(n_items, effort.vector_items + 4 * effort.steps)
    return 50.0 * (n_items + block_size(n_items) * reached)


class Evidence:
    """Signals over the catalogue are worked out once, for any subsets of the families."""

    def __init__(self, families: Families, requests: Requests, repeats: bool) -> None:
        self.families, self.requests, self.repeats = families, requests, repeats
        self.context, self.n_items = Context(requests), requests.histories.n_items
        self.fame, self.unseen = (families["popularity"][each] for each in ("popularity", "unseen"))
        self._rows: dict[str, dict[str, Rows]] = {}

    def __len__(self) -> int:
        return len(self.requests)

    @cached_property
    def hidden(self) -> Links:
        """Each request's items that are no candidates."""
        if self.repeats:
            return Links(np.zeros(len(self) + 1, np.int64), self.context.item[:0], self.n_items)
        return self.requests.own()

    @cached_property
    def traits(self) -> Float32s:
        """For each request: one, the user's activity, and whether a visit goes on."""
        going_on = self.requests.in_visit
        columns = np.ones(len(self)), popularity.activity(self.context), going_on
        return np.stack(columns, axis=1).astype(np.float32)

    @cached_property
    def catalogue(self) -> Search:
        return Search.whole(self.fame, self.unseen, self.rows(list(self.families)), self.hidden)

    @cached_property
    def search(self) -> Search:
        """The items from which any shortlist comes."""
        signals = self.rows(list(self.families))
        return Search.narrowed(self.fame, self.unseen, signals, self.hidden) or self.catalogue

    def rows(self, names: Sequence[str]) -> dict[str, Rows]:
        """The standardised signals of these families."""
        for name in set(names) - set(self._rows):
            found = FAMILIES[name].rows(self.families[name], self.context)
            found = {key: rows.standardised(self.hidden) for key, rows in found.items()}
            self._rows[name] = prefixed(name, found)
        return {key: rows for name in names for key, rows in self._rows[name].items()}

    def features(
        self, names: Sequence[str], candidates: Int32s, chosen: Int64s | None = None
    ) -> Features:
        """All that these families know of the candidates, for every request or those `chosen`."""
        some = slice(None) if chosen is None else chosen
        context = self.context if chosen is None else Context(self.requests[chosen])
        rows = self.rows(names).items()
        found = Features({key: each.at(candidates, self.n_items)[some] for key, each in rows})
        for name in names:
            more = FAMILIES[name].features(self.families[name], context, candidates[some])
            found |= Features(prefixed(f"{name}.at", more.strengths), prefixed(name, more.facts))
        return found
