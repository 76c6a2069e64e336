"""Which items a request may list: its candidates, less its exclusions, under its conditions."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.ids import Index
from aftertaste.log.links import Links
from aftertaste.reading.clauses import clauses
from aftertaste.reading.conditions import conditions_of
from aftertaste.reading.options import Where
from aftertaste.runtime.arrays import Bools, Int32s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.forks import refuse_broken_fork
from aftertaste.serving.askers import Askers
from aftertaste.serving.caps import Caps
from aftertaste.serving.inputs import items_of
from aftertaste.serving.lists import Lister
from aftertaste.serving.records import Records

_LACKING = {"--candidates": "Candidates", "--exclude": "Excluded items", "--items": "Items"}


@dataclass(frozen=True, eq=False)
class Offer:
    records: Records
    among: Bools | None  # one an item: whether anybody may be offered it; None if all may
    candidates: pl.DataFrame | None  # `user` and `item` in text, if they are given user by user
    barred: pl.DataFrame | None  # likewise, of exclusions
    unknown: pl.Series | None  # the candidates that the model lacks, and that no rule strikes
    caps: Caps | None
    notes: tuple[str, ...]  # which count the ids that the model lacks

    @classmethod
    def of(
        cls,
        records: Records,
        candidates: Any = None,
        exclude: Any = None,
        where: Where | None = None,
        at_most: Mapping[str, int] | None = None,
    ) -> "Offer":
        among, own, barred = records.offered, None, None
        unknown, notes = list[str](), list[str]()
        if candidates is not None:
            named = items_of(candidates, "--candidates", records.events, records.items)
            # One user's few candidates may all be new, whereas a whole file cannot be.
            is_checked = not (isinstance(candidates, Mapping) and "user" in named)
            found = item_numbers(named["item"], "--candidates", records, notes, is_checked)
            among, own = _both(among, _marked(found, records)), _by_user(named, "--candidates")
            unknown = [x for x in dict.fromkeys(compress(named["item"], found < 0)) if x]
        if exclude is not None:
            named = items_of(exclude, "--exclude", records.events, records.items, records.users)
            found = item_numbers(named["item"], "--exclude", records, notes)
            if (barred := _by_user(named, "--exclude")) is None:
                among = _both(among, ~_marked(found, records))
                struck = set(compress(named["item"], found < 0)) if unknown else ()
                unknown = [each for each in unknown if each not in struck]
        if where is not None:
            meets = _meeting(where, records)
            among, unknown = _both(among, meets[:-1]), unknown if meets[-1] else []
        ids = pl.Series("id", unknown, pl.String) if unknown else None
        return cls(records, among, own, barred, ids, Caps.of(at_most, records), tuple(notes))

    def users(self) -> list[str] | None:
        """Those who have candidates of their own, if any do."""
        named = () if self.candidates is None else self.candidates["user"].to_list()
        return list(dict.fromkeys(named)) or None

    def lister(self, askers: Askers, k: int, repeats: bool) -> Lister:
        """Its lists are no longer than the offer allows, however large `k` is."""
        items, seed = self.records.items, self.records.settings.seed
        longest, own, unknown = askers.histories.n_items, None, None
        if self.candidates is not None:
            own = _links(self.candidates, askers, items)
            longest = int(own.user_degrees.max(initial=0))
        elif self.among is not None:
            longest = int(np.count_nonzero(self.among))
        if self.unknown is not None:
            unknown = self._unknown_links(askers, Index(self.unknown), k)
            longest += int(unknown.user_degrees.max(initial=0))
        length = max(min(k, longest), 1)
        return Lister(askers, length, repeats, self.among, seed, self.caps, own, unknown)

    def check_users(self, askers: Askers, knows_all: bool) -> list[str]:
        """Count the exclusions' unknown users. If the model `knows_all`, they cannot all be."""
        if self.barred is None or not len(self.barred):
            return []
        # Polars' `unique` starts threads, which a worker that is forked later could not use.
        records, users = self.records, pl.Series(list(dict.fromkeys(self.barred["user"])))
        asked = Index(askers.histories.user_ids)
        unknown = np.count_nonzero((records.users.find(users) < 0) & (asked.find(users) < 0))
        if knows_all and unknown == len(users):
            raise InputError(
                f"The model knows none of the users of --exclude, such as {users[0]!r}. Its users "
                f"have ids such as {records.events.user_ids[0]!r}."
            )
        return [f"Users with exclusions whom the model lacks: {unknown:,}."] if unknown else []

    def _unknown_links(self, askers: Askers, unknown: Index, k: int) -> Links:
        barred = None if self.barred is None else _links(self.barred, askers, unknown)
        if self.candidates is not None:
            links = _links(self.candidates, askers, unknown)
            user, item = links.users(), links.items
        else:
            enough = k if barred is None else k + int(barred.user_degrees.max(initial=0))
            first = np.arange(min(enough, len(unknown.known)), dtype=np.int32)
            user, item = np.repeat(askers.users, len(first)), np.tile(first, len(askers.users))
        kept = slice(None) if barred is None else barred.find(user, item) < 0
        return Links.from_pairs(
            user[kept], item[kept], askers.histories.n_users, len(unknown.known)
        )


def item_numbers(
    ids: pl.Series, option: str, records: Records, notes: list[str], is_checked: bool = True
) -> Int32s:
    """Those that the model lacks get -1, and are counted in `notes`. If checked, not all may."""
    found = records.items.find(ids)
    if is_checked and len(ids) and found.max() < 0:
        raise InputError(
            f"The model knows none of {option}, such as {ids[0]!r}. Its items have ids such as "
            f"{records.events.item_ids[0]!r}."
        )
    if (found < 0).any():
        lacking = len(set(compress(ids, found < 0)))
        notes.append(f"{_LACKING[option]} that the model lacks: {lacking:,}.")
    return found


def _marked(found: Int32s, records: Records) -> Bools:
    marked = np.zeros(records.events.n_items, bool)
    marked[found[found >= 0]] = True
    return marked


def _both(first: Bools | None, second: Bools) -> Bools:
    return second if first is None else first & second


def _by_user(named: pl.DataFrame, option: str) -> pl.DataFrame | None:
    if "user" not in named:
        return None
    if nobodys := named["user"].null_count():
        raise InputError(
            f"Rows of {option} that name no user: {nobodys:,}. Fill in their users or, if the "
            "items hold for everybody, leave that column out."
        )
    return named


def _links(named: pl.DataFrame, askers: Askers, items: Index) -> Links:
    """The pairs whose user is an asker, and whose item is among `items`."""
    user, item = Index(askers.histories.user_ids).find(named["user"]), items.find(named["item"])
    known = (user >= 0) & (item >= 0)
    return Links.from_pairs(user[known], item[known], askers.histories.n_users, len(items.known))


def _meeting(where: Where, records: Records) -> Bools:
    """Which items meet the conditions, and last whether an item without attributes does."""
    refuse_broken_fork()
    attributes = records.events.item_attributes
    texts = [records.attribute(name, "--where") + "".join(rest) for name, *rest in clauses(where)]
    meets = np.ones(records.events.n_items + 1, bool)
    for condition in conditions_of(texts, attributes.columns, {}):
        values = attributes[condition.column]
        meets &= condition.holds(pl.concat([values, values.clear(1)])).to_numpy()
    return meets
