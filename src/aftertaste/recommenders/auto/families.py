"""Fitting the families of signals, and asking them about a block of requests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from aftertaste.holdout.requests import Requests
from aftertaste.holdout.tasks import TaskName
from aftertaste.log.histories import Histories
from aftertaste.log.links import Links
from aftertaste.recommenders.auto.search_space import SearchSpace
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators.rows import SignalRows
from aftertaste.recommenders.signals import FAMILIES
from aftertaste.recommenders.signals.family import Features, Training, prefixed
from aftertaste.recommenders.signals.popularity import activity
from aftertaste.recommenders.signals.recent_events import RecentEvents
from aftertaste.runtime.arrays import Arrays, Bools, Float32s, Int32s, Int64s, UInt64s
from aftertaste.runtime.tasks import map_threads

if TYPE_CHECKING:
    from aftertaste.recommenders.operators.content import ItemContent

Families: TypeAlias = dict[str, Arrays]  # those that found something to read, by name

_BLOCK_SCORES = 2**19  # requests × items, within the next bounds
_BLOCK_REQUESTS = 128, 512
_WIDE = 65_536  # items, from which a block has half as many requests


@dataclass(frozen=True)
class FittingPlan:
    """What to fit. All fields but the first are those of `Training`."""

    names: Collection[str]  # of the families
    repeats: bool
    within_visits: bool
    budget: Budget
    seed: int
    target_kinds: UInt64s | None = None
    content: "ItemContent | None" = None

    def with_content(self, histories: Histories) -> "FittingPlan":
        """With what the log says about its items, if `content` is to be fitted."""
        log = histories.log
        if "content" not in self.names or not (log.item_attributes.width or log.columns.width):
            return self
        from aftertaste.recommenders.operators.content import ItemContent  # which imports SciPy

        return replace(self, content=ItemContent.of(log, histories.links.item_degrees))


def fit_families(plan: FittingPlan, histories: Histories, requests: Requests) -> Families:
    """The families that will serve these requests, with operators from the training `histories`."""
    training = _training(plan, histories, requests)
    names = [name for name in FAMILIES if name in plan.names or name == "popularity"]
    return {name: arrays for name in names if (arrays := FAMILIES[name].fit(training))}


def update_families(
    plan: FittingPlan, families: Families, grown: Bools, histories: Histories, requests: Requests
) -> Families:
    """The same families on more events. The pairs of the `grown` items are counted again."""
    training = replace(_training(plan, histories, requests), grown=grown)

    def updated(name: str) -> Arrays:
        update = getattr(FAMILIES[name], "update", None)
        return update(families[name], training) if update else FAMILIES[name].fit(training)

    return dict(zip(families, map_threads(updated, list(families)), strict=True))


def _training(plan: FittingPlan, histories: Histories, requests: Requests) -> Training:
    until = requests.counted_until
    return Training(
        histories,
        timeline=requests.histories,
        since=0 if until is None else int(until.min()),
        repeats=plan.repeats,
        within_visits=plan.within_visits,
        budget=plan.budget,
        seed=plan.seed,
        target_kinds=plan.target_kinds,
        content=plan.content,
    )


def names_for(families: Families, task: TaskName) -> tuple[str, ...]:
    """The families that have something to say on a task's requests."""
    silent = {
        "next-visit": ("visit",),
        "new-visitor": ("repeats", "taste", "visit", "order", "content"),
    }
    return tuple(name for name in families if name not in silent.get(task, ()))


def block_size(n_items: int) -> int:
    """How many requests are scored together."""
    fewest, most = _BLOCK_REQUESTS
    return min(max(_BLOCK_SCORES // n_items, fewest), most) // (1 + (n_items > _WIDE))


def block_bytes(n_items: int, budget: Budget) -> float:
    """About what the signals of one block take, with the scores that are made of them."""
    reached = min(n_items, budget.embedded_items + 4 * budget.reads)
    return 50.0 * (n_items + block_size(n_items) * reached)


class Signals:
    """What the families say about one block of requests.

    Signals over the catalogue are worked out once, and then serve any subset of the families.
    """

    def __init__(self, families: Families, requests: Requests, repeats: bool) -> None:
        self.families, self.requests, self.repeats = families, requests, repeats
        self.recent, self.n_items = RecentEvents(requests), requests.histories.n_items
        self.popularity = families["popularity"]["popularity"]  # each item's, as a standard score
        self.unseen = families["popularity"]["unseen"]  # whether it has no training event
        self._rows: dict[str, dict[str, SignalRows]] = {}

    def __len__(self) -> int:
        return len(self.requests)

    @cached_property
    def hidden(self) -> Links:
        """Each request's items that are no candidates."""
        if self.repeats:
            return Links(np.zeros(len(self) + 1, np.int64), self.recent.item[:0], self.n_items)
        return self.requests.own()

    @cached_property
    def request_features(self) -> Float32s:
        """Requests × 3: one, the user's activity, and whether a visit goes on."""
        columns = np.ones(len(self)), activity(self.recent), self.requests.in_visit
        return np.stack(columns, axis=1).astype(np.float32)

    @cached_property
    def catalogue(self) -> SearchSpace:
        rows = self.rows(list(self.families))
        return SearchSpace.whole(self.popularity, self.unseen, rows, self.hidden)

    @cached_property
    def search_space(self) -> SearchSpace:
        """The items from which any shortlist comes."""
        rows = self.rows(list(self.families))
        narrowed = SearchSpace.narrowed(self.popularity, self.unseen, rows, self.hidden)
        return narrowed or self.catalogue

    def rows(self, names: Sequence[str]) -> dict[str, SignalRows]:
        """The standardised signals of these families, each named "family.signal"."""
        for name in set(names) - set(self._rows):
            found = FAMILIES[name].rows(self.families[name], self.recent)
            found = {key: rows.standardised(self.hidden) for key, rows in found.items()}
            self._rows[name] = prefixed(name, found)
        return {key: rows for name in names for key, rows in self._rows[name].items()}

    def features(
        self, names: Sequence[str], candidates: Int32s, only: Int64s | None = None
    ) -> Features:
        """These families' signals and features at the candidates, of all or `only` some rows."""
        some = slice(None) if only is None else only
        recent = self.recent if only is None else RecentEvents(self.requests[only])
        rows = self.rows(names).items()
        found = Features({key: each.at(candidates, self.n_items)[some] for key, each in rows})
        for name in names:
            more = FAMILIES[name].features(self.families[name], recent, candidates[some])
            found |= Features(prefixed(f"{name}.at", more.scores), prefixed(name, more.covariates))
        return found
