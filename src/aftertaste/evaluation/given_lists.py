"""Top-k lists that another system has made, scored as if a model had ranked them.

Lists may be *dated*. A request of a replay then gets its user's latest list from at or before its
time, and any other split needs one list a user.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.evaluation.metrics import candidate_counts
from aftertaste.holdout.splits import Split
from aftertaste.log.grouping import expand
from aftertaste.log.ids import Index
from aftertaste.log.log import NO_TIME, Log
from aftertaste.log.names import rank
from aftertaste.reading.alignment import align
from aftertaste.reading.side_inputs import SideInput
from aftertaste.reading.top_lists import read_lists
from aftertaste.recommenders.ranking.engine import UNLISTED, Ranking
from aftertaste.results.result import Result
from aftertaste.results.wording import counted
from aftertaste.runtime.arrays import Bools, ranges, starts_of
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
        if pl.DataFrame(entries.arrays()).is_duplicated().any():
            raise InputError(
                f"{entries.origin.name!r} lists an item twice for one user. Give one list a user, "
                "with each item once."
            )
        return cls(entries)

    @property
    def name(self) -> str:
        return self.entries.origin.name

    @property
    def first_date(self) -> int | None:
        return None if self.entries.time is None else int(self.entries.time.min())

    def unknown_items(self, split: Split) -> Bools:
        return self.entries.item >= split.train.n_items

    def unknown_users(self, split: Split) -> Bools:
        return self.entries.user >= split.probe.n_users

    def own_items(self, split: Split) -> Bools:
        """The entries that are in their user's history."""
        known = ~(self.unknown_users(split) | self.unknown_items(split))
        own = np.zeros(len(known), bool)
        own[known] = split.is_own(self.entries.user[known], self.entries.item[known])
        return own

    def unlisted_users(self, split: Split) -> int:
        """How many users have a probe link and no list."""
        probed = np.flatnonzero(split.probe.user_degrees)
        return int(np.count_nonzero(self.entries.links.user_degrees[probed] == 0))

    def ranking(self, split: Split, k: int) -> Ranking:
        """`places`, unless the lists do not suit the split."""
        shown = self._for_rows(split)
        if shown.unlisted_users(split) == np.count_nonzero(split.probe.user_degrees):
            earlier = "" if self.first_date is None else " from before it"
            raise InputError(
                f"No user with a held-out event has a list{earlier} in {self.name!r}. Check that "
                "the file writes ids as the log does, and that its user and item columns are not "
                "exchanged."
            )
        if self.unknown_items(split).all():
            raise InputError(f"{self.name!r} names no item of the log. Check how it writes ids.")
        shown._check_length(split, k, shown._offered(split))
        return shown._places(split, k)

    def places(self, split: Split, k: int) -> Ranking:
        """Entries that are no candidates drop out, as they would from a model's ranking.

        An item that the log lacks keeps its place, and is a miss.
        """
        return self._for_rows(split)._places(split, k)

    def _for_rows(self, split: Split) -> "GivenLists":
        """With a list for each row of the probe. In a replay, requests become its users."""
        entries, requests = self.entries, split.requests
        times = np.full(len(entries), NO_TIME) if entries.time is None else entries.time
        rows = pl.DataFrame({"user": entries.user, "time": times}).with_row_index("first")
        rows = rows.sort("user", "time", "first")
        lists = rows.with_row_index("start").group_by("user", "time").agg(pl.min("start"), pl.len())
        if requests is None:
            if lists["user"].is_duplicated().any():
                raise InputError(
                    f"{self.name!r} has several dated lists for one user, which only a replay can "
                    "score. Give the whole log, without --test, --split and --splits."
                )
            return self
        asked = pl.DataFrame({"user": requests.user, "time": requests.time}).with_row_index()
        found = asked.sort("time").join_asof(
            lists.sort("time"), on="time", by="user", check_sortedness=False
        )
        starts, lengths = found.sort("index")["start", "len"].fill_null(0).cast(pl.Int64)
        shown = entries.take(
            rows["first"].to_numpy()[ranges(starts.to_numpy(), lengths.to_numpy())]
        )
        user, ids = expand(starts_of(lengths.to_numpy())), entries.user_ids.gather(requests.user)
        return GivenLists(replace(shown, user=user, user_ids=ids))

    def _offered(self, split: Split) -> Bools:
        kept = ~self.unknown_users(split)
        if (among := split.candidates) is not None:
            kept &= np.append(among, False)[self.entries.item.clip(max=len(among))]
        return kept

    def _places(self, split: Split, k: int) -> Ranking:
        train, probe = split.train.links, split.probe
        kept = self._offered(split) & (split.repeats | ~self.own_items(split))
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
        shown = self._for_rows(split)
        if (unlisted := shown.unlisted_users(split)) and split.requests is None:
            yield f"Users with held-out events and no list, who count as misses: {unlisted:,}."
        elif unlisted:
            yield f"Requests whose user had no list yet, which count as misses: {unlisted:,}."
        if not split.repeats and (own := np.count_nonzero(shown.own_items(split))):
            yield (
                f"Listed items that their user has already, which were passed over: {own:,}. "
                "--repeats scores them."
            )
        if strangers := len(np.unique(self.entries.user[self.entries.user >= split.train.n_users])):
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
