"""The users who are asked about, with what the model remembers of them and their new events."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from aftertaste.holdout.splits import in_history_order
from aftertaste.log.columns import Columns
from aftertaste.log.grouping import count, expand, group
from aftertaste.log.ids import Index
from aftertaste.log.links import Links, first_events
from aftertaste.log.log import NO_TIME, SECOND, Log
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, ranges, starts_of
from aftertaste.runtime.errors import InputError
from aftertaste.serving.inputs import are_sessions, events_of
from aftertaste.serving.settings import Settings


@dataclass(frozen=True, eq=False)
class Audience:
    histories: Log  # the events that make links, with the model's items and its own users
    users: Int32s  # whom to make lists for, in the order asked
    ids: pl.Series  # of the users of `histories`, in the type to return
    barred: Links | None  # items that one user must not be offered
    as_trained: bool = False  # whether users have their events and their numbers of training
    notes: tuple[str, ...] = ()  # on the new events that were left out

    @property
    def linked(self) -> Bools:
        """Which of `users` have a link."""
        return self.histories.links.user_degrees[self.users] > 0


@dataclass(frozen=True, eq=False)
class Records:
    """What a model keeps of its log, beside what it learned."""

    events: Log  # user after user, earliest first; none in an anonymous model, which has the items
    linking: Log  # those that make links
    last_time: int | None  # the start of the log's last hour
    settings: Settings
    offered: Bools | None = None  # the items that a target allows, if it rules some out

    @cached_property
    def users(self) -> Index:
        return Index(self.events.user_ids)

    @cached_property
    def items(self) -> Index:
        return Index(self.events.item_ids)

    @cached_property
    def _indptr(self) -> Int64s:
        return starts_of(count(self.events.user, self.events.n_users))

    def as_trained(self, asked: pl.Series | None, exclude: pl.DataFrame | None) -> Audience:
        """In the training log's numbering, after which come any users that it lacks."""
        events, histories = self.events, self.linking
        users = np.arange(events.n_users, dtype=np.int32)
        if asked is not None:
            ids, _ = self._identified(asked)
            users = self.users.find(ids)
            if (new := users < 0).any():
                users[new] = events.n_users + np.arange(np.count_nonzero(new))
                events = replace(events, user_ids=pl.concat([events.user_ids, ids.filter(new)]))
                histories = replace(histories, user_ids=events.user_ids)
        barred = self._barred(events, histories, exclude)
        return Audience(histories, users, events.users_of(), barred, as_trained=True)

    def with_events(
        self, asked: pl.Series | None, given: Any, exclude: pl.DataFrame | None
    ) -> Audience:
        """Only the users asked for, or else those of the new events, numbered afresh."""
        new, named = (None, True)
        if given is not None:
            new, named = events_of(given, self.events, self.items, asked)
        numbered = asked is None and not named
        if asked is None:
            assert new is not None
            asked = _users_in(new) if new is given else new.user_ids
        # Session 7 is not user 7, and must not be given that user's history.
        nobody = numbered or (new is not None and are_sessions(new, self.events))
        ids, known = (asked, np.full(len(asked), -1)) if nobody else self._identified(asked)
        events, notes = self._remembered(ids, known), []
        if nobody and new is not None:
            events = replace(events, id_types={"user": pl.Int64()} if numbered else new.id_types)
        if new is not None:
            new = in_history_order(new, self.settings.ties, self.settings.seed)
            user, item = Index(ids).find(new.user_ids), self.items.find(new.item_ids)
            if new.origin.roles and len(new) and (item < 0).all():
                self._check_matching(new)
            new = replace(new, user=user[new.user], item=item[new.item])
            notes = list(_left_out(new))
            events = self._continued(events, new.take((new.user >= 0) & (new.item >= 0)))
            if len(events) and self.events.origin.recipe.options.get("drop_repeats"):
                events = events.take(np.sort(first_events(events)))
        histories = events.rated_at_least(self.settings.min_rating)
        barred = self._barred(events, histories, exclude)
        users = np.arange(len(ids), dtype=np.int32)
        return Audience(histories, users, events.users_of(), barred, notes=tuple(notes))

    def _check_matching(self, new: Log) -> None:
        """For a table none of whose items is known: its columns may have been mistaken."""
        if (self.users.find(new.user_ids) < 0).all():
            raise InputError(
                f"The model knows no user and no item of --histories, such as the item "
                f"{new.item_ids[0]!r}. Its items have ids such as {self.events.item_ids[0]!r}."
            )

    def _identified(self, asked: pl.Series) -> tuple[pl.Series, Int32s]:
        """Each user once, spelt as the model spells them, and their numbers or -1."""
        known = self.users.find(asked)
        if len(known) == 1:  # the commonest request, which the steps below would slow by a third
            return self.events.user_ids.slice(known[0], 1) if known[0] >= 0 else asked, known
        if (found := np.flatnonzero(known >= 0)).size:
            asked = asked.clone().scatter(found, self.events.user_ids.gather(known[found]))
        first = asked.is_first_distinct()
        return asked.filter(first), known[first.to_numpy()]

    def _remembered(self, ids: pl.Series, known: Int32s) -> Log:
        firsts = self._indptr[known]
        lengths = np.where(known >= 0, self._indptr[known + 1] - firsts, 0)
        events = self._bare.take(ranges(firsts, lengths))
        return replace(events, user=expand(starts_of(lengths)), user_ids=ids)

    @cached_property
    def _bare(self) -> Log:
        session = self.events.session_column
        columns = Columns.of(self.events.columns.select([session] if session else []))
        return replace(self.events, columns=columns)

    def _continued(self, old: Log, new: Log) -> Log:
        """Both logs' events, with the parts that the model's own log has."""
        new = new.take(group(new.user, old.n_users)[1])
        timed = old.time is not None and new.time is not None and new.order == old.order
        new = new.take(~(new.rows_in(old) if timed else _retold(old, new)))
        user = np.append(old.user, new.user)
        joined = replace(old, user=user, item=np.append(old.item, new.item))
        if old.rating is not None:
            rating = np.full(len(new), np.nan) if new.rating is None else new.rating
            joined = replace(joined, rating=np.append(old.rating, rating))
        if (name := old.session_column) is not None:
            sessions = pl.repeat(None, len(new), dtype=pl.String, eager=True)
            if new.session_column is not None:
                sessions = new.columns[new.session_column].cast(pl.String)
            sessions = pl.concat([old.columns[name].cast(pl.String), sessions])
            joined = replace(joined, columns=Columns.of(sessions.to_frame(name)))
        if old.time is None:
            return joined.take(np.argsort(user, kind="stable"))
        time = np.append(old.time, self._times(new, old, new.time if timed else None))
        return replace(joined, time=time).take(np.lexsort((time, user)))

    def _times(self, new: Log, old: Log, given: Int64s | None) -> Int64s:
        """Events without times happen now: after the model's clock and the user's own events."""
        step = SECOND if old.order == "time" else 1
        assert old.time is not None
        latest = np.full(old.n_users, self.last_time or 0, np.int64)
        np.maximum.at(latest, old.user, old.time)
        now = latest[new.user] + step * (1 + _places(new.user, old.n_users))
        return now if given is None else np.where(given == NO_TIME, now, given)

    def _barred(self, events: Log, histories: Log, exclude: pl.DataFrame | None) -> Links | None:
        """What each user rated too low to make a link, and what `exclude` names for them."""
        pairs = []
        if len(histories) < len(events):
            low = histories.links.find(events.user, events.item) < 0
            pairs.append((events.user[low], events.item[low]))
        if exclude is not None:
            user = Index(events.user_ids).find(exclude["user"])
            item = self.items.find(exclude["item"])
            known = (user >= 0) & (item >= 0)
            pairs.append((user[known], item[known]))
        if not pairs:
            return None
        user, item = map(np.concatenate, zip(*pairs, strict=True))
        return Links.from_pairs(user, item, events.n_users, events.n_items)


def _left_out(new: Log) -> Iterator[str]:
    """`new` has -1 for the users who are not asked for, and for the items that the model lacks."""
    if rows := [f"{count:,} ({why})" for why, count in new.origin.left_out.items() if count]:
        yield f"Rows left out of the new events: {', '.join(rows)}."
    if unknown := np.count_nonzero((new.user >= 0) & (new.item < 0)):
        yield f"New events on items that the model lacks: {unknown:,}."
    if others := np.count_nonzero(new.user < 0):
        yield f"New events of users who were not asked for: {others:,}."


def _users_in(log: Log) -> pl.Series:
    """A log that was cut from another still lists that one's users."""
    return log.user_ids.gather(np.unique(log.user))


def _places(user: Int32s, n_users: int) -> Int64s:
    """Each event's place in its user's history, where those lie one after another."""
    return np.arange(len(user)) - starts_of(count(user, n_users))[user]


def _retold(old: Log, new: Log) -> Bools:
    """Which new events only repeat all that the model has of their user, before going on."""
    before, given = count(old.user, old.n_users), count(new.user, old.n_users)
    possible = given >= before
    opening = possible[new.user] & (_places(new.user, old.n_users) < before[new.user])
    mine, theirs = (
        np.sort(log.user[rows].astype(np.int64) * old.n_items + log.item[rows])
        for log, rows in ((new, opening), (old, possible[old.user]))
    )
    possible[mine[mine != theirs] // old.n_items] = False
    return opening & possible[new.user]
