"""Lists for items: `similar`, `together` and `audience`. Items ask here as users do elsewhere."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.recommenders.auto.model import Auto
from aftertaste.recommenders.diffusion.model import Diffusion
from aftertaste.recommenders.diffusion.stored import StoredOperator
from aftertaste.recommenders.models.placements import (
    Baskets,
    Complements,
    Customers,
    StoredPairs,
    Substitutes,
)
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import InputError, Unsupported, check_count
from aftertaste.serving.askers import Askers, disliked
from aftertaste.serving.inputs import items_of
from aftertaste.serving.lists import Lister, Lists
from aftertaste.serving.offer import Offer, item_numbers
from aftertaste.serving.storage import Contents

_CURE = "Ask the model that it was saved from, or train a diffusion."


@dataclass(frozen=True, eq=False)
class Placements:
    """Each part is made from the model's records when it is first asked for."""

    contents: Contents

    def beside(self, kind: str, items: Any, k: int, offer: Offer) -> tuple[pl.DataFrame, list[str]]:
        """The table of "similar" or "together", and its notes."""
        check_count("-k", k)
        if offer.candidates is not None or offer.barred is not None:
            raise InputError(
                f"{kind} makes lists for items, so --candidates and --exclude cannot name users. "
                "Leave that column out."
            )
        records, notes = self.contents.records, list(offer.notes)
        asked = self._asked(items, notes)
        fitted = self._substitutes if kind == "similar" else self._complements
        askers = Askers(fitted.log, None, asked, records.events.items_of(), None, as_trained=True)
        lists = replace(offer, unknown=None).lister(askers, k, repeats=False).lists(fitted, None)
        columns = _columns(askers, lists, records.events.items_of(lists.item).alias("other"))
        return records.with_attributes(columns, lists.item), notes

    def audience(self, items: Any, k: int, repeats: bool) -> tuple[pl.DataFrame, list[str]]:
        check_count("-k", k)
        events, notes = self.contents.records.events, list[str]()
        if not events.n_users:
            raise Unsupported(
                "This model was saved without its users, so it has no audience to name. Ask the "
                "model that it was saved from."
            )
        if "sample" in self.contents.outline:
            notes.append("The model learned from a sample of users, and lists those only.")
        fitted, seed = self._customers, self.contents.records.settings.seed
        asked = self._asked(items, notes)
        askers = Askers(fitted.log, None, asked, events.items_of(), self._critics, as_trained=True)
        lists = Lister(askers, min(k, events.n_users), repeats, None, seed).lists(fitted, None)
        return pl.DataFrame(_columns(askers, lists, events.users_of(lists.item))), notes

    def _asked(self, items: Any, notes: list[str]) -> Int32s:
        """Each known item once, in the order given."""
        records = self.contents.records
        if items is None:
            return np.arange(records.events.n_items, dtype=np.int32)
        ids = items_of(items, "--items", records.events, records.items)["item"]
        found = item_numbers(ids, "--items", records, notes)
        return np.array(list(dict.fromkeys(found[found >= 0].tolist())), np.int32)

    @cached_property
    def _substitutes(self) -> Fitted:
        records = self.contents.records
        if records.content is None and self._by_user is None:
            raise Unsupported(
                f"This anonymous model has neither attributes nor counts of pairs of items. {_CURE}"
            )
        model = Substitutes(records.content, self._by_user, records.degrees)
        return Fitted("similar", model, self._pages)

    @cached_property
    def _complements(self) -> Fitted:
        records = self.contents.records
        by_visit = (
            Baskets.of_visits(records.linking) if records.events.n_users else self._stored("visit")
        )
        if (baskets := by_visit or self._by_user) is None:
            raise Unsupported(f"This anonymous model has no counts of pairs of items. {_CURE}")
        return Fitted("together", Complements(records.content, baskets), self._pages)

    @cached_property
    def _customers(self) -> Fitted:
        log, substitutes = self.contents.records.linking, self._substitutes.model
        assert isinstance(substitutes, Substitutes)
        exchanged = Log(log.item, log.user, log.item_ids, log.user_ids)
        return Fitted("audience", Customers.of(log, substitutes), exchanged)

    @cached_property
    def _critics(self) -> Links | None:
        """Each item's users who rated it too low to make a link."""
        records = self.contents.records
        if len(records.linking) == len(events := records.events):
            return None
        user, item = disliked(events, records.linking)
        return Links.from_pairs(item, user, events.n_items, events.n_users)

    @cached_property
    def _pages(self) -> Log:
        """Each item as a user who has chosen that item alone, and so is not offered it."""
        ids = self.contents.records.events.item_ids
        items = np.arange(len(ids), dtype=np.int32)
        return Log(items, items, ids, ids)

    @cached_property
    def _by_user(self) -> Baskets | StoredPairs | None:
        records, model = self.contents.records, self.contents.fitted.model
        if records.events.n_users:
            return Baskets.of(records.linking.links)
        if isinstance(model, Diffusion) and isinstance(model.operator, StoredOperator):
            return StoredPairs.of_diffusion(model.operator.operator, model.degrees)
        return self._stored("taste")

    def _stored(self, family: str) -> StoredPairs | None:
        model = self.contents.fitted.model
        families = model.trained.families if isinstance(model, Auto) else {}
        return StoredPairs.of_auto(families.get(family, {}))


def _columns(askers: Askers, lists: Lists, listed: pl.Series) -> list[pl.Series]:
    ranks, scores = pl.Series("rank", lists.rank), pl.Series("score", lists.score)
    return [askers.ids[lists.user], ranks, listed, scores]
