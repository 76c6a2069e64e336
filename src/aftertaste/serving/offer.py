"""Which items a request may list: its candidates, less its exclusions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.ids import Index
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError
from aftertaste.serving.audience import Audience
from aftertaste.serving.inputs import items_of
from aftertaste.serving.records import Records


@dataclass(frozen=True, eq=False)
class Offer:
    among: Bools | None  # one an item: whether anybody may be offered it; None if all may
    barred: pl.DataFrame | None  # `user` and `item` in text, if exclusions are user by user
    notes: tuple[str, ...]  # which count the ids that the model lacks

    @classmethod
    def of(cls, candidates: Any, exclude: Any, records: Records) -> "Offer":
        among, barred, notes = records.offered, None, list[str]()
        if candidates is not None:
            named = items_of(candidates, "--candidates", records.events, records.items)
            if "user" in named:
                raise InputError(
                    "--candidates are the same for all users, and these name users. Leave that "
                    "column out, or give what each must not be offered to --exclude."
                )
            allowed = _marked(named["item"], "--candidates", records, notes)
            among = allowed if among is None else among & allowed
        if exclude is not None:
            named = items_of(exclude, "--exclude", records.events, records.items, records.users)
            excluded = _marked(named["item"], "--exclude", records, notes)
            if "user" in named:
                barred = named
                if nobodys := named["user"].null_count():
                    raise InputError(
                        f"Rows of --exclude that name no user: {nobodys:,}. Fill in their users "
                        "or, to exclude items for everybody, leave that column out."
                    )
            else:
                among = ~excluded if among is None else among & ~excluded
        return cls(among, barred, tuple(notes))

    def check_users(self, records: Records, audience: Audience, knows_all: bool) -> list[str]:
        """Count the exclusions' unknown users. If the model `knows_all`, they cannot all be."""
        if self.barred is None or not len(self.barred):
            return []
        users = self.barred["user"].unique(maintain_order=True)
        asked = Index(audience.histories.user_ids)
        unknown = np.count_nonzero((records.users.find(users) < 0) & (asked.find(users) < 0))
        if knows_all and unknown == len(users):
            raise InputError(
                f"The model knows none of the users of --exclude, such as {users[0]!r}. Its users "
                f"have ids such as {records.events.user_ids[0]!r}."
            )
        return [f"Users with exclusions whom the model lacks: {unknown:,}."] if unknown else []


def _marked(ids: pl.Series, option: str, records: Records, notes: list[str]) -> Bools:
    """Which of the model's items these are. Others are counted in `notes`."""
    found = records.items.find(ids)
    if len(ids) and found.max() < 0:
        raise InputError(
            f"The model knows none of {option}, such as {ids[0]!r}. Its items have ids such as "
            f"{records.events.item_ids[0]!r}."
        )
    if (found < 0).any():
        kind = "Candidates" if option == "--candidates" else "Excluded items"
        notes.append(f"{kind} that the model lacks: {ids.filter(found < 0).n_unique():,}.")
    marked = np.zeros(records.events.n_items, bool)
    marked[found[found >= 0]] = True
    return marked
