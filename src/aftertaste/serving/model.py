"""A trained model, as its user sees it."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from aftertaste.reading.options import Where
from aftertaste.recommenders.auto.model import Auto
from aftertaste.recommenders.protocol import HistoryRecommender, Reasons
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Bools, Int32s
from aftertaste.runtime.errors import InputError, check_count
from aftertaste.runtime.files import replacing
from aftertaste.runtime.options import RunOptions, running, running_without_polars
from aftertaste.runtime.paths import expand_home
from aftertaste.serving import updating
from aftertaste.serving.askers import Askers
from aftertaste.serving.inputs import Ids, Time, texts_of, time_of
from aftertaste.serving.lists import Lists
from aftertaste.serving.offer import Offer
from aftertaste.serving.storage import Contents, store

if TYPE_CHECKING:
    from aftertaste.serving.placements import Placements

_SOURCES = pl.Series("source", ["model", "popular", "unknown"])


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A recommender that is ready for use. `train` makes one, and `load_model` opens a saved one.

    It never changes, so threads may share it.
    """

    _contents: Contents

    def __repr__(self) -> str:
        events, name = self._contents.records.events, self._contents.fitted.name
        users = "anonymous" if self.anonymous else f"{events.n_users:,} users"
        if self.sampled:
            users += f" (from a sample of the log's {self._contents.outline['users']:,})"
        return f"<Model {name}: {users}, {events.n_items:,} items>"

    @property
    def settings(self) -> Mapping[str, Any]:
        """The options that it was trained with, such as `method` and `repeats`."""
        return asdict(self._contents.records.settings)

    @property
    def anonymous(self) -> bool:
        """Whether it was saved without its users' ids and histories."""
        return not self._contents.records.events.n_users

    @property
    def sampled(self) -> bool:
        """Whether it learned from a sample of users, and so needs the `histories` of the others."""
        return "sample" in self._contents.outline

    def recommend(
        self,
        k: int = 10,
        *,
        users: Ids = None,
        histories: Any = None,
        now: Time = None,
        candidates: Any = None,
        exclude: Any = None,
        where: Where | None = None,
        at_most: Mapping[str, int] | None = None,
        repeats: bool | None = None,
        explain: bool = True,
        **run: Unpack[RunOptions],
    ) -> pl.DataFrame:
        """List the best items for known users, for new events, or for an anonymous session.

        Args:
            k: The length of each list.
            users: The ids to make lists for. By default those in `histories`, or those with
                candidates of their own, or else all.
            histories: New events, which follow those that the model has of the same users: a file
                or table, which is read as the training log was, or a dictionary from users to
                their items, earliest first. A plain list of items is one anonymous session, and a
                list of lists is several. Events without times are the visit that goes on.
            now: When the lists are asked for. A visit goes on if its last event is at most 30
                minutes older. By default the machine's clock decides that, and any other user asks
                when their next visit is expected.
            candidates: The only items that may be listed, such as those in stock: ids, or a file
                or table of them. A dictionary, or a table with a column of users, gives them user
                by user. Those that the model lacks come last.
            exclude: Items that are not offered, in the same forms.
            where: Conditions on the items' attributes, such as "price<5", as `read` takes them.
            at_most: How many items of a list may share a value, by attribute: {"brand": 2}.
            repeats: Whether users' own items may be listed. By default, as in training.
            explain: Whether to add `reason`, `because` and `because_share`.

        Returns:
            A table `user rank item score source reason because because_share`, and then the items'
            attributes. `source` is "popular" where the best-seller list stands in for the model,
            and "unknown" for a candidate that it lacks.
            `reason` is the kind of behaviour that gave most of the score, `because` the user's own
            item that did so, and `because_share` how much. Sessions are numbered from 0.

        Raises:
            InputError: If an anonymous model is given no histories, a sampled one is given none
                for users outside its sample, or the model knows no id of an input.

        Example:
            >>> events = pl.DataFrame({"user": [1, 1, 2, 2, 3], "item": [7, 8, 7, 9, 9]})
            >>> model = at.train(events, "mass-diffusion")
            >>> model.recommend(1, users=3).select("user", "item", "because").rows()
            [(3, 7, 9)]
            >>> model.recommend(2, histories=[7], exclude=[8])["item"].to_list()
            [9]
        """
        if self.sampled and not self.anonymous and users is None and histories is None:
            message = "Only the users in the model's sample get lists. Others need `histories`."
            warnings.warn(message, stacklevel=2)
        with running_without_polars(**run):
            offer = Offer.of(self._contents.records, candidates, exclude, where, at_most)
            _warn(offer.notes)
            return self._answer(k, users, histories, now, offer, repeats, explain)[0]

    def write_lists(
        self,
        path: str | Path,
        histories: Any,
        k: int = 10,
        *,
        now: Time = None,
        candidates: Any = None,
        exclude: Any = None,
        where: Where | None = None,
        at_most: Mapping[str, int] | None = None,
        repeats: bool | None = None,
        explain: bool = False,
        **run: Unpack[RunOptions],
    ) -> Result:
        """Write the lists of every user of a log to Parquet, with only a part of either in memory.

        Args:
            path: It gets the table of `recommend`, with users in no particular order.
            histories: A log, or anything that `read` takes. Parquet need not fit in memory.
            k, now, candidates, exclude, where, at_most, repeats, explain: As for `recommend`.

        Returns:
            A result with one row: the numbers of `users`, of `rows`, of those that are `popular`
            stand-ins, and of the events on items that are `unknown` to the model.

        Example:
            >>> log = at.planted(users=50, items=30, events=500)
            >>> at.train(log, "hybrid").write_lists("lists.parquet", log, 3).summary["rows"].item()
            150
        """
        from aftertaste.serving.streaming import ListingStep  # which imports the readers of parts

        check_count("-k", k)
        with running(**run):
            records = self._contents.records
            offer = Offer.of(records, candidates, exclude, where, at_most)
            time_of(now, records.events)  # which refuses a bad one before anything is read
            counts = ListingStep(self, k, now, offer, repeats, explain).write(histories, path)
        options = {"k": k, "explain": explain, "repeats": self._repeats(repeats)}
        return self._result("recommend", pl.DataFrame([counts]), options, list(offer.notes))

    def similar(
        self,
        items: Any = None,
        k: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        where: Where | None = None,
        at_most: Mapping[str, int] | None = None,
        **run: Unpack[RunOptions],
    ) -> pl.DataFrame:
        """List each item's substitutes: items with like attributes, which the same users choose.

        Args:
            items: An id, several, or a file or table of them. By default, all.
            k: The length of each list. One ends sooner if no other item is related.
            candidates, exclude, where, at_most: As for `recommend`, and the same for all lists.

        Returns:
            A table `item rank other score`, and then the attributes of `other`.

        Raises:
            InputError: If the model knows none of the items, or is anonymous and has neither
                attributes nor counts of pairs.

        Example:
            >>> events = pl.DataFrame({"user": [1, 2, 3], "item": [7, 8, 9]})
            >>> titles = pl.DataFrame({"item": [7, 8, 9], "title": ["red tea", "jam", "mint tea"]})
            >>> model = at.train(at.read(events, attributes=titles), "popularity")
            >>> model.similar(7)["title"].to_list()
            ['mint tea']
        """
        with running_without_polars(**run):
            offer = Offer.of(self._contents.records, candidates, exclude, where, at_most)
            table, notes = self._placements.beside("similar", items, k, offer)
        _warn(notes)
        return table

    def together(
        self,
        items: Any = None,
        k: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        where: Where | None = None,
        at_most: Mapping[str, int] | None = None,
        **run: Unpack[RunOptions],
    ) -> pl.DataFrame:
        """List each item's complements: what its baskets hold more often than popularity explains.

        Args:
            items, k, candidates, exclude, where, at_most: As for `similar`.

        Returns:
            A table `item rank other score`, and then the attributes of `other`.

        Raises:
            InputError: If the model knows none of the items, or is anonymous and has no counts of
                pairs.

        Example:
            >>> events = pl.DataFrame({"user": [1, 1, 2, 2], "item": [6, 7, 8, 9]})
            >>> at.train(events, "popularity").together([6, 9]).select("item", "other").rows()
            [(6, 7), (9, 8)]
        """
        with running_without_polars(**run):
            offer = Offer.of(self._contents.records, candidates, exclude, where, at_most)
            table, notes = self._placements.beside("together", items, k, offer)
        _warn(notes)
        return table

    def audience(
        self,
        items: Any = None,
        k: int = 10,
        *,
        repeats: bool | None = None,
        **run: Unpack[RunOptions],
    ) -> pl.DataFrame:
        """List the users who are likeliest to choose each item.

        Args:
            items: An id, several, or a file or table of them. By default, all.
            k: The length of each list.
            repeats: Whether those who have chosen the item may be listed. By default, as in
                training.

        Returns:
            A table `item rank user score`.

        Raises:
            InputError: If the model is anonymous, or knows none of the items.

        Example:
            >>> events = pl.DataFrame({"user": [1, 1, 2, 3], "item": [7, 8, 8, 9]})
            >>> at.train(events, "popularity").audience(7, 1)["user"].to_list()
            [2]
        """
        with running_without_polars(**run):
            table, notes = self._placements.audience(items, k, self._repeats(repeats))
        _warn(notes)
        return table

    def update(self, events: Any, *, attributes: Any = None, **run: Unpack[RunOptions]) -> "Model":
        """A new model that also has these events, with their new users and items.

        This one does not change, and can serve meanwhile. Events that it has already count once,
        and late ones take their place in time.

        Args:
            events: A file or table, which is read as the training log was.
            attributes: A file or table with a row for each new or changed item.

        Returns:
            The new model. `auto` keeps its weights until it is trained again.
            `ease`, and your own method, are trained again here.

        Raises:
            InputError: If the model is anonymous or sampled, or the events lack the log's users or
                times.

        Example:
            >>> model = at.train(pl.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7]}), "hybrid")
            >>> model.update(pl.DataFrame({"user": [3, 3], "item": [8, 9]}))
            <Model hybrid: 3 users, 3 items>
        """
        with running(**run):
            return Model(updating.update(self._contents, events, attributes)[0])

    def save(self, path: str | Path, *, anonymous: bool = False) -> Path:
        """Write the model to one file, which holds no code.

        Args:
            path: By custom, a name that ends in `.model`.
            anonymous: Leave out the users' ids and histories. What remains is the items, their
                attributes, and sums over users for items and pairs of items. Those of an item
                that few users chose still show what else those few chose.

        Returns:
            The path.

        Raises:
            InputError: If the method is not a built-in one, or the file cannot be written.

        Example:
            >>> model = at.train(at.planted(users=50, items=30, events=500), "hybrid")
            >>> at.load_model(model.save("shop.model", anonymous=True))
            <Model hybrid: anonymous, 30 items>
        """
        with replacing(path, self._contents.records.events.origin.files) as temporary:
            store(self._contents, temporary, anonymous or self.anonymous)
        return expand_home(path)

    def describe(self) -> Result:
        """One row: the method, the size of its log, and whether it offers repeats."""
        about, settings = self._contents.outline, self.settings
        row = {name: about[name] for name in ("events", "users", "items")}
        row = {"method": settings["method"], **row, "repeats": settings["repeats"]}
        return self._result("train", pl.DataFrame([row]), {}, [])

    @cached_property
    def _placements(self) -> "Placements":
        from aftertaste.serving.placements import Placements  # which imports SciPy

        return Placements(self._contents)

    def _repeats(self, given: bool | None) -> bool:
        if not isinstance(given, bool | np.bool_ | None):
            raise InputError(f"--repeats must be True or False; got {given!r}.")
        return self._contents.records.settings.repeats if given is None else bool(given)

    def _lists(
        self,
        k: int,
        users: Ids,
        histories: Any,
        now: Time,
        repeats: bool | None,
        explain: bool,
        **rules: Any,
    ) -> Result:
        """`recommend`, with the notes and settings that a result has. `rules` make the offer."""
        offer = Offer.of(self._contents.records, **rules)
        table, notes = self._answer(k, users, histories, now, offer, repeats, explain)
        options = {"k": k, "explain": explain, "repeats": self._repeats(repeats)}
        return self._result("recommend", table, options, [*notes, *offer.notes])

    def _lists_for_items(
        self, kind: str, items: Any, k: int = 10, repeats: bool | None = None, **rules: Any
    ) -> Result:
        """`similar`, `together` or `audience`, likewise."""
        if kind == "audience":
            options = {"k": k, "repeats": self._repeats(repeats)}
            table, notes = self._placements.audience(items, k, self._repeats(repeats))
        else:
            options, offer = {"k": k}, Offer.of(self._contents.records, **rules)
            table, notes = self._placements.beside(kind, items, k, offer)
        # The notes of training are about lists for users.
        return replace(self._result(kind, table, options, []), notes=tuple(notes))

    def _result(
        self, kind: str, table: pl.DataFrame, options: Mapping[str, Any], notes: list[str]
    ) -> Result:
        contents = self._contents
        return Result(
            kind,
            table,
            settings={**self.settings, **options},
            log=contents.outline,
            notes=(*contents.notes, *notes),
            inputs=contents.records.events.origin.files + contents.files,
        )

    def _answer(
        self,
        k: int,
        users: Ids,
        histories: Any,
        now: Time,
        offer: Offer,
        repeats: bool | None,
        explain: bool,
    ) -> tuple[pl.DataFrame, list[str]]:
        check_count("-k", k)
        contents, records, repeats = self._contents, self._contents.records, self._repeats(repeats)
        if users is None and histories is None:
            users = offer.users()
        askers = self._askers(users, histories, time_of(now, records.events), offer.barred)
        notes = offer.check_users(askers, not (self.anonymous or self.sampled))
        if now is not None and records.clock is None:
            notes.append("The model's log has no real times, so --now changes nothing.")
        if repeats != records.settings.repeats and isinstance(contents.fitted.model, Auto):
            offer = _past_the_shortlist(offer, repeats)
        lister, fitted = offer.lister(askers, k, repeats), contents.fitted.asked(askers.requests())
        lists = lister.lists(fitted, contents.popularity)
        reasons = lister.reasons(fitted, lists) if explain else None
        return _table(offer, askers, lists, reasons), [*_notes(askers), *notes]

    def _askers(
        self, users: Ids, histories: Any, now: int | None, exclude: pl.DataFrame | None
    ) -> Askers:
        records, model = self._contents.records, self._contents.fitted.model
        asked = None if users is None else texts_of(users, "--for")
        if asked is not None and not len(asked):
            raise InputError("--for names nobody. Give at least one id, or leave the option out.")
        if histories is None and self.anonymous:
            raise InputError(
                "This model was saved without its users, so it needs their events. Give them with "
                "--histories."
            )
        if histories is None and asked is not None and self.sampled:
            _check_in_sample(asked, records.users.find(asked) >= 0)
        if histories is not None and not isinstance(model, HistoryRecommender):
            raise InputError(
                f"{records.settings.method} can only score the events that it was trained on. "
                "Train it again, or give it the method score_histories(histories, users)."
            )
        if histories is None and (asked is None or not isinstance(model, BuiltIn)):
            return Askers.of_training(records, asked, now, exclude)
        return Askers.with_events(records, asked, histories, now, exclude)


def _past_the_shortlist(offer: Offer, repeats: bool) -> Offer:
    """`auto` shortlists for the repeats that it was trained with. Given candidates, it scores the
    whole catalogue instead, in which the engine can hide a user's own items."""
    if repeats:
        raise InputError(
            "This auto was trained without repeats, so it cannot score users' own items. Train it "
            "again with --repeats."
        )
    everything = np.ones(offer.records.events.n_items, bool)
    return replace(offer, among=everything) if offer.among is None else offer


def _table(offer: Offer, askers: Askers, lists: Lists, reasons: Reasons | None) -> pl.DataFrame:
    log, source = offer.records.events, lists.popular.astype(np.uint32)
    known: Int32s | pl.Series = lists.item
    if offer.unknown is None or not (lacking := lists.item >= log.n_items).any():
        items = log.items_of(lists.item)
    else:
        ids = pl.concat([log.item_ids, offer.unknown], rechunk=False)
        items, source[lacking] = log.typed("item", ids[lists.item]), 2
        known = _or_null(np.where(lacking, -1, lists.item))
    columns = [
        askers.ids[lists.user],
        pl.Series("rank", lists.rank),
        items,
        pl.Series("score", lists.score, nan_to_null=True),
        _SOURCES[source],
    ]
    if reasons is not None:
        columns += [
            pl.Series("reason", list(reasons.kind), pl.String),
            log.items_of(_or_null(reasons.because)).alias("because"),
            pl.Series("because_share", reasons.share, nan_to_null=True),
        ]
    return offer.records.with_attributes(columns, known)


def _or_null(items: Int32s) -> pl.Series:
    return pl.Series([None if item < 0 else item for item in items.tolist()], dtype=pl.UInt32)


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)


def _check_in_sample(asked: pl.Series, known: Bools) -> None:
    """The model cannot tell a user outside its sample from a new one, whom best sellers suit."""
    if len(outside := asked.filter(~known)):
        raise InputError(
            f"This model learned from a sample of users, which lacks {len(outside):,} of those "
            f"asked for, such as {outside[0]!r}. Give their events with --histories. Anybody who "
            "has none there then gets the best sellers."
        )


def _notes(askers: Askers) -> list[str]:
    notes = []
    if strangers := np.count_nonzero(~askers.linked):
        notes.append(f"Users with no known link, who get the popular list: {strangers:,}.")
    return [*notes, *askers.notes]
