"""What a model keeps of its log, and how new events join it.

All logs here have their rows user after user, and earliest first.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from time import time_ns
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aftertaste.holdout.requests import is_recent, next_visit_times
from aftertaste.holdout.targets import with_kinds
from aftertaste.log.columns import Columns
from aftertaste.log.grouping import count, expand, group
from aftertaste.log.histories import session_hashes
from aftertaste.log.ids import Index
from aftertaste.log.links import first_events
from aftertaste.log.log import DAY, NO_TIME, SECOND, Log
from aftertaste.log.names import find, listed
from aftertaste.reading.attributes import holds_vectors
from aftertaste.runtime.arrays import Bools, Int32s, Int64s, ranges, starts_of
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.forks import refuse_broken_fork
from aftertaste.serving.settings import Settings

if TYPE_CHECKING:
    from aftertaste.recommenders.operators.content import ItemContent

# What stands for a value that new events do not give.
_MISSING = {"rating": np.nan, "time": NO_TIME, "session_hashes": 0, "kind_hashes": 0}


@dataclass(frozen=True, eq=False)
class Records:
    events: Log  # none in an anonymous model, which has only the items
    settings: Settings
    clock: int | None  # the start of the log's last hour, if it has real times
    whole_days: bool  # whether those times are dates
    kind_column: str | None = None  # of the log, if a target tells kinds of event apart
    offered: Bools | None = None  # the items that a target allows, if it rules some out
    saved_degrees: Int64s | None = None  # of the items, in an anonymous model
    _value_numbers: dict[str, Int32s] = field(default_factory=dict, init=False)  # by attribute

    @cached_property
    def linking(self) -> Log:
        """The events that make links."""
        return self.events.rated_at_least(self.settings.min_rating)

    @cached_property
    def users(self) -> Index:
        return Index(self.events.user_ids)

    @cached_property
    def items(self) -> Index:
        return Index(self.events.item_ids)

    @property
    def degrees(self) -> Int64s:
        """Each item's number of users."""
        return self.linking.links.item_degrees if self.saved_degrees is None else self.saved_degrees

    @cached_property
    def content(self) -> "ItemContent | None":
        """It is made from the attributes when first needed, so a model's file does not hold it."""
        from aftertaste.recommenders.operators.content import ItemContent  # which imports SciPy

        if not self.events.item_attributes.width:
            return None
        refuse_broken_fork()
        return ItemContent.of(self.events, self.degrees)

    @cached_property
    def _shown_attributes(self) -> list[pl.Series]:
        """A vector says nothing to a reader."""
        return [x for x in self.events.item_attributes.get_columns() if not holds_vectors(x)]

    @cached_property
    def _starts(self) -> Int64s:
        return _starts(self.events)

    def attribute(self, name: str, option: str) -> str:
        """The model's spelling of an attribute that an option names."""
        names = self.events.item_attributes.columns
        if (found := find(name, names)) is None:
            known = f"Its items have {listed(names)}." if names else "Train it with --attributes."
            raise InputError(f"{option} names {name!r}, an attribute that the model lacks. {known}")
        return found

    def value_numbers(self, attribute: str) -> Int32s:
        """A number for each item's value, or -1. In plain Python, which a forked worker can use."""
        if attribute not in self._value_numbers:
            values, numbers = self.events.item_attributes[attribute].to_list(), dict[Any, int]()
            found = [-1 if x is None else numbers.setdefault(x, len(numbers)) for x in values]
            self._value_numbers[attribute] = np.array(found, np.int32)
        return self._value_numbers[attribute]

    def with_attributes(self, columns: list[pl.Series], items: Int32s | pl.Series) -> pl.DataFrame:
        """A table of these columns, and then the attributes of each row's item."""
        table = {column.name: column for column in columns}
        for attribute in self._shown_attributes:
            name = attribute.name
            while name in table:
                name = f"item_{name}"
            table[name] = attribute[items].alias(name)
        return pl.DataFrame(list(table.values()))

    def bare(self, log: Log) -> Log:
        """Without columns. Sessions and kinds of event remain, as hashes."""
        if not log.columns.width:
            return log
        log, sessions = with_kinds(log, self.kind_column), session_hashes(log)
        return replace(log, columns=Columns(), session_column=None, session_hashes=sessions)

    def remembered(self, ids: pl.Series, known: Int32s) -> Log:
        """The events of some users, numbered afresh. `known` has their numbers here, or -1."""
        firsts = self._starts[known]
        lengths = np.where(known >= 0, self._starts[known + 1] - firsts, 0)
        rows = ranges(firsts, lengths)
        arrays: dict[str, Any] = {name: each[rows] for name, each in self.events.arrays().items()}
        arrays["user"] = expand(starts_of(lengths))
        return replace(self.events, user_ids=ids, **arrays)

    def times(self, events: Log, now: int | None) -> Int64s | None:
        """When each of these users asks.

        Without `now`, a user whose visit goes on by the machine's clock asks at that time, and any
        other when their next visit is expected.
        """
        if self.clock is None or events.time is None:
            return None
        if now is not None:
            since_midnight = (now - self.clock) % DAY if self.whole_days else 0
            return np.full(events.n_users, now - since_midnight)
        starts, machine = _starts(events), time_ns()
        last = _last_times(events, starts)
        expected = next_visit_times(starts, events.time, self.clock)
        return np.where(is_recent(last, machine), np.maximum(last, machine), expected)

    def continued(self, old: Log, new: Log, now: int | None) -> tuple[Log, Int64s | None]:
        """Some users' events for one request, and when each user asks.

        New events without times are the visit that goes on: they come last, a second apart.
        """
        new = user_after_user(new)
        if old.time is None:
            return self._joined(old, new.take(~_retold(old, new))), None
        if new.time is None or new.order != old.order:
            untimed = new.take(~_retold(old, new)) if len(old) else new
        else:
            untimed, timed = new.take(new.time == NO_TIME), new.take(new.time != NO_TIME)
            old = self._joined(old, timed.take(~timed.rows_in(old)))
        times = self.times(old, now)
        if not len(untimed):
            return old, times
        latest = np.maximum(_last_times(old, _starts(old)), 0 if times is None else times)
        step, starts = 1 if times is None else SECOND, _starts(untimed)
        places = np.arange(1, len(untimed) + 1) - starts[untimed.user]
        events = self._joined(old, replace(untimed, time=latest[untimed.user] + step * places))
        if times is None:
            return events, None
        counts = starts[1:] - starts[:-1]
        return events, np.where(counts > 0, latest + step * counts, times)

    def extended(self, new: Log) -> Log:
        """All events and those of `new` that they lack. Its ids must extend theirs."""
        ids = {name: getattr(new, name) for name in ("user_ids", "item_ids", "item_attributes")}
        events, new = replace(self.events, **ids), user_after_user(new)
        returning = np.zeros(events.n_users, bool)
        returning[new.user] = True
        theirs = returning[events.user]
        old = events.take(np.flatnonzero(theirs))
        if old.time is not None and new.time is not None:
            known = new.rows_in(old.take(old.time >= new.time.min(initial=0)))
        elif self.settings.repeats:
            known = _retold(old, new) | _ending(old, new)
        else:
            known = old.links.find(new.user, new.item) >= 0
        joined = self._joined(old, new.take(~known))
        return user_after_user(appended(events.take(np.flatnonzero(~theirs)), joined))

    def _joined(self, old: Log, new: Log) -> Log:
        """Both logs' events, in order. Of those at one time, the old come first."""
        events = appended(old, new)
        if len(old) or events.time is not None:
            keys = (events.user,) if events.time is None else (events.time, events.user)
            events = events.take(np.lexsort(keys))
        if len(events) and self.events.origin.recipe.options.get("drop_repeats"):
            events = events.take(np.sort(first_events(events)))
        return events


def appended(old: Log, new: Log) -> Log:
    """With the fields that the old log has."""
    given, arrays = new.arrays(), dict[str, Any]()
    for name, values in old.arrays().items():
        added = given[name] if name in given else np.full(len(new), _MISSING[name], values.dtype)
        arrays[name] = np.concatenate([values, added])
    return replace(old, **arrays)


def user_after_user(log: Log) -> Log:
    if (log.user[1:] >= log.user[:-1]).all():
        return log
    return log.take(group(log.user, int(log.user.max()) + 1)[1])


def _starts(log: Log) -> Int64s:
    return starts_of(count(log.user, log.n_users))


def _last_times(log: Log, starts: Int64s) -> Int64s:
    """One a user, and `NO_TIME` for one without events."""
    assert log.time is not None
    last, has_events = np.full(log.n_users, NO_TIME), starts[1:] > starts[:-1]
    last[has_events] = log.time[starts[1:][has_events] - 1]
    return last


def _retold(old: Log, new: Log) -> Bools:
    """Which new events only repeat all that the model has of their user, before going on."""
    before, given = count(old.user, old.n_users), count(new.user, old.n_users)
    possible = given >= before
    if not (possible & (before > 0)).any():
        return np.zeros(len(new), bool)
    places = np.arange(len(new)) - starts_of(given)[new.user]
    opening = possible[new.user] & (places < before[new.user])
    mine, theirs = (
        np.sort(log.user[rows].astype(np.int64) * old.n_items + log.item[rows])
        for log, rows in ((new, opening), (old, possible[old.user]))
    )
    possible[mine[mine != theirs] // old.n_items] = False
    return opening & possible[new.user]


def _ending(old: Log, new: Log) -> Bools:
    """Which new events are, all of their user's together, what that user's history ends with."""
    starts, given = _starts(old), _starts(new)
    rows = starts[new.user + 1] - given[new.user + 1] + np.arange(len(new))
    same = rows >= starts[new.user]
    same[same] = old.item[rows[same]] == new.item[same]
    return (count(new.user[~same], old.n_users) == 0)[new.user]
