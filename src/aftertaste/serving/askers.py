"""The users who are asked about, with what the model remembers of them and their new events."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.holdout.requests import Requests
from aftertaste.holdout.splits import in_history_order
from aftertaste.log.histories import Histories
from aftertaste.log.ids import Index
from aftertaste.log.links import Links
from aftertaste.log.log import Log
from aftertaste.results.wording import by_reason
from aftertaste.runtime.arrays import Bools, Int32s, Int64s
from aftertaste.runtime.errors import InputError
from aftertaste.serving.inputs import are_sessions, events_of
from aftertaste.serving.records import Records


@dataclass(frozen=True, eq=False)
class Askers:
    histories: Log  # the events that make links, with the model's items and its own users
    times: Int64s | None  # when each of those users asks, if the log has real times
    users: Int32s  # whom to make lists for, in the order asked
    ids: pl.Series  # of the users of `histories`, in the type to return
    barred: Links | None  # items that one user must not be offered
    as_trained: bool = False  # whether users have their events and their numbers of training
    notes: tuple[str, ...] = ()  # on the new events that were left out

    @classmethod
    def of_training(
        cls,
        records: Records,
        asked: pl.Series | None,
        now: int | None,
        exclude: pl.DataFrame | None,
    ) -> "Askers":
        """In the training log's numbering, after which come any users that it lacks."""
        events, histories = records.events, records.linking
        users = np.arange(events.n_users, dtype=np.int32)
        if asked is not None:
            ids, users = _identified(records, asked)
            if (new := users < 0).any():
                users[new] = events.n_users + np.arange(np.count_nonzero(new))
                events = replace(events, user_ids=pl.concat([events.user_ids, ids.filter(new)]))
                histories = replace(histories, user_ids=events.user_ids)
        times, barred = records.times(events, now), _barred(records, events, histories, exclude)
        return cls(histories, times, users, events.users_of(), barred, as_trained=True)

    @classmethod
    def with_events(
        cls,
        records: Records,
        asked: pl.Series | None,
        given: Any,
        now: int | None,
        exclude: pl.DataFrame | None,
    ) -> "Askers":
        """Only the users asked for, or else those of the new events, numbered afresh."""
        new, named, settings = None, True, records.settings
        if given is not None:
            new, named = events_of(given, records.events, records.items, asked)
        numbered, named_twice = asked is None and not named, asked is not None and named
        if asked is None:
            assert new is not None
            asked = _users_in(new) if new is given else new.user_ids
        # Session 7 is not user 7, and must not be given that user's history.
        nobody = numbered or (new is not None and are_sessions(new, records.events))
        ids, known = (asked, np.full(len(asked), -1)) if nobody else _identified(records, asked)
        events, notes = records.remembered(ids, known), []
        if new is None:
            times = records.times(events, now)
        else:
            if nobody:
                events = replace(
                    events, id_types={"user": pl.Int64()} if numbered else new.id_types
                )
            new = records.bare(in_history_order(new, settings.ties, settings.seed))
            user, item = Index(ids).find(new.user_ids), records.items.find(new.item_ids)
            is_matched = (item >= 0).any() or (named_twice and (user >= 0).any())
            if new.origin.roles and len(new) and not is_matched:
                _check_matching(records, new)
            new = replace(new, user=user[new.user], item=item[new.item])
            if not (usable := (new.user >= 0) & (new.item >= 0)).all() or new.origin.left_out:
                notes, new = list(_left_out(new)), new.take(usable)
            events, times = records.continued(events, new, now)
        histories = events.rated_at_least(settings.min_rating)
        barred = _barred(records, events, histories, exclude)
        users = np.arange(len(ids), dtype=np.int32)
        return cls(histories, times, users, events.users_of(), barred, notes=tuple(notes))

    @property
    def linked(self) -> Bools:
        """Which of `users` have a link."""
        return self.histories.links.user_degrees[self.users] > 0

    def requests(self) -> Requests:
        """One for each user of `histories`."""
        histories = Histories.as_they_lie(self.histories)
        users, stop = np.arange(histories.n_users, dtype=np.int32), histories.starts[1:]
        if self.times is None:
            return Requests.after(histories, users, stop, in_visit=False)
        return Requests.at(histories, users, stop, self.times)


def _check_matching(records: Records, new: Log) -> None:
    """For a table none of whose items is known: its columns may have been mistaken."""
    if (records.users.find(new.user_ids) < 0).all():
        raise InputError(
            f"The model knows no user and no item of --histories, such as the item "
            f"{new.item_ids[0]!r}. Its items have ids such as {records.events.item_ids[0]!r}."
        )


def _identified(records: Records, asked: pl.Series) -> tuple[pl.Series, Int32s]:
    """Each user once, spelt as the model spells them, and their numbers or -1."""
    known, model_ids = records.users.find(asked).tolist(), records.events.user_ids
    spelt = {
        text if number < 0 else model_ids[number]: number
        for text, number in zip(asked.to_list(), known, strict=True)
    }
    return pl.Series("id", list(spelt), pl.String), np.array(list(spelt.values()), np.int32)


def _barred(
    records: Records, events: Log, histories: Log, exclude: pl.DataFrame | None
) -> Links | None:
    """What each user rated too low to make a link, and what `exclude` names for them."""
    pairs = []
    if len(histories) < len(events):
        pairs.append(disliked(events, histories))
    if exclude is not None:
        user = Index(events.user_ids).find(exclude["user"])
        item = records.items.find(exclude["item"])
        known = (user >= 0) & (item >= 0)
        pairs.append((user[known], item[known]))
    if not pairs:
        return None
    user, item = map(np.concatenate, zip(*pairs, strict=True))
    return Links.from_pairs(user, item, events.n_users, events.n_items)


def disliked(events: Log, linking: Log) -> tuple[Int32s, Int32s]:
    """The users and items of the events whose pair has no link."""
    low = linking.links.find(events.user, events.item) < 0
    return events.user[low], events.item[low]


def _left_out(new: Log) -> Iterator[str]:
    """`new` has -1 for the users who are not asked for, and for the items that the model lacks."""
    yield from rows_left_out(new)
    if unknown := np.count_nonzero((new.user >= 0) & (new.item < 0)):
        yield f"New events on items that the model lacks: {unknown:,}."
    if others := np.count_nonzero(new.user < 0):
        yield f"New events of users who were not asked for: {others:,}."


def rows_left_out(new: Log) -> Iterator[str]:
    if rows := by_reason(new.origin.left_out):
        yield f"Rows left out of the new events: {rows}."


def _users_in(log: Log) -> pl.Series:
    """A log that was cut from another still lists that one's users."""
    return log.user_ids.gather(np.unique(log.user))
