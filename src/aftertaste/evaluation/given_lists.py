"""Top-k lists that another system has made, scored as if a model had ranked them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from aftertaste.evaluation.metrics import candidate_counts
from aftertaste.holdout.splits import Split
from aftertaste.log.ids import Index
from aftertaste.log.log import Log
from aftertaste.log.names import rank
from aftertaste.reading.alignment import align
from aftertaste.reading.side_inputs import SideInput
from aftertaste.reading.top_lists import read_lists
from aftertaste.recommenders.ranking.engine import UNLISTED, Ranking
from aftertaste.results.result import Result
from aftertaste.results.wording import counted
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError

NAME = "lists"  # what results call them, in place of a method's name


def read_systems(sources: Any, log: Log) -> dict[str, "GivenLists"]:
    """The lists of one system or of several, by the names that results give them."""
    is_named = isinstance(sources, Mapping) and not any(
        rank(str(x), "item") is not None for x in sources
    )
    if is_named:
        return {str(name): GivenLists.read(each, log) for name, each in sources.items()}
    several = isinstance(sources, list | tuple)
    systems = [GivenLists.read(each, log) for each in (sources if several else [sources])]
    names = [each.name for each in systems]
    if len(set(names)) < len(names):
        names = [f"{NAME} {number}" for number in range(1, len(names) + 1)]
    return dict(zip([NAME] if len(names) == 1 else names, systems, strict=True))


@dataclass(frozen=True, eq=False)
class GivenLists:
    """Entries in a log's numbering, each user's best first. Unknown ids follow the log's own."""

    entries: Log

    @classmethod
    def read(cls, source: Any, log: Log) -> "GivenLists":
        """From a file or table with a row for each user and item, or a result of `recommend`."""
        table = source.summary if isinstance(source, Result) else source
        entries = align(read_lists(SideInput(table, log, Index(log.item_ids))), log)
        if len(entries.links) < len(entries):
            raise InputError(
                f"{entries.origin.name!r} lists an item twice for one user. Give one list a user, "
                "with each item once."
            )
        return cls(entries)

    @property
    def name(self) -> str:
        return self.entries.origin.name

    def unknown_items(self, split: Split) -> Bools:
        return self.entries.item >= split.train.n_items

    def unknown_users(self, split: Split) -> Bools:
        return self.entries.user >= split.train.n_users

    def own_items(self, split: Split) -> Bools:
        """The entries that their user has in training."""
        known = ~(self.unknown_users(split) | self.unknown_items(split))
        own = np.zeros(len(known), bool)
        own[known] = split.train.links.find(self.entries.user[known], self.entries.item[known]) >= 0
        return own

    def unlisted_users(self, split: Split) -> int:
        """How many users have a probe link and no list."""
        probed = np.flatnonzero(split.probe.user_degrees)
        return int(np.count_nonzero(self.entries.links.user_degrees[probed] == 0))

    def ranking(self, split: Split, k: int) -> Ranking:
        """Entries that are no candidates drop out, as they would from a model's ranking.

        An item that the log lacks keeps its place, and is a miss.
        """
        train, probe = split.train.links, split.probe
        if self.unlisted_users(split) == np.count_nonzero(probe.user_degrees):
            raise InputError(
                f"No user with a held-out event has a list in {self.name!r}. Check that the file "
                "writes ids as the log does, and that its user and item columns are not exchanged."
            )
        if self.unknown_items(split).all():
            raise InputError(f"{self.name!r} names no item of the log. Check how it writes ids.")
        kept = ~self.unknown_users(split)
        if split.candidates is not None:
            kept &= np.append(split.candidates, False)[self.entries.item.clip(max=train.n_items)]
        self._check_length(split, k, kept)
        kept &= split.repeats | ~self.own_items(split)
        lists = pl.DataFrame({"user": self.entries.user[kept], "item": self.entries.item[kept]})
        lists = lists.with_columns(place=pl.int_range(pl.len(), dtype=pl.Int32).over("user"))
        wanted = pl.DataFrame({"user": probe.users(), "item": probe.items})
        places = wanted.join(lists, on=["user", "item"], how="left", maintain_order="left")["place"]
        greater = places.fill_null(UNLISTED).to_numpy()

        users = np.flatnonzero(probe.user_degrees).astype(np.int32)
        user, item, place = (column.to_numpy() for column in lists)
        shown = (place < k) & (item < train.n_items) & (probe.user_degrees[user] > 0)
        top_items = np.full((len(users), min(k, int(place.max(initial=0)) + 1)), -1, np.int32)
        top_items[np.searchsorted(users, user[shown]), place[shown]] = item[shown]
        candidates = candidate_counts(split)[users]
        tied = np.where(greater == UNLISTED, train.n_items, 1).astype(np.int32)
        return Ranking(users, greater, tied, candidates, top_items)

    def remarks(self, split: Split) -> Iterator[str]:
        if unlisted := self.unlisted_users(split):
            yield f"Users with held-out events and no list, who count as misses: {unlisted:,}."
        if not split.repeats and (own := np.count_nonzero(self.own_items(split))):
            yield (
                f"Listed items that their user has already, which were passed over: {own:,}. "
                "--repeats scores them."
            )
        if strangers := len(np.unique(self.entries.user[self.unknown_users(split)])):
            yield f"Users with a list whom the log lacks, who are not scored: {strangers:,}."
        if unknown := np.count_nonzero(self.unknown_items(split)):
            yield f"Listed items that the log lacks, which count as misses: {unknown:,}."

    def _check_length(self, split: Split, k: int, offered: Bools) -> None:
        longest = int(np.bincount(self.entries.user[offered]).max(initial=0))
        if longest < max(1, min(k, candidate_counts(split).min())):
            allowed = "" if split.candidates is None else " that --target allows"
            raise InputError(
                f"The longest list in {self.name!r} has {counted(longest, 'item')}{allowed}, and "
                f"-k is {k}. Make longer lists, or lower -k."
            )
