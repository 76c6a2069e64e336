"""What a caller gives a model as users, items and events, in whatever form, as ids in text.

Files and tables go through the log's reader. Lists and dictionaries of ids are taken as they are.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from os import PathLike, path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from aftertaste.log.ids import Index, gathered
from aftertaste.log.log import Log
from aftertaste.log.names import rank
from aftertaste.reading.columns.clock import Clock
from aftertaste.reading.columns.values import BadValue, as_ids
from aftertaste.reading.conditions import bound_of
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.reading.side_events import read_side_events
from aftertaste.reading.side_ids import read_item_ids
from aftertaste.reading.side_inputs import SideInput
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.forks import refuse_broken_fork

Ids: TypeAlias = Any  # one id, or a list, array or series of them
Time: TypeAlias = Any  # a datetime, a date, or what `since` takes

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST_YEAR, _LATEST_YEAR = 1678, 2261  # that nanoseconds hold


def texts_of(ids: Ids, option: str) -> pl.Series:
    """The text of one id, or of several. A missing one is the empty text, which no log has."""
    if is_table(ids) or isinstance(ids, Mapping):
        refuse_broken_fork()
        table = pl.DataFrame(ids) if is_table(ids) else None
        if table is None or table.width != 1:
            raise InputError(f"{option} takes a list of ids; got a {type(ids).__name__}.")
        ids = table.to_series()
    if getattr(ids, "ndim", None) == 1 and ids.dtype.kind == "f":  # which knows its precision
        ids = pl.Series(np.asarray(ids, getattr(ids.dtype, "numpy_dtype", ids.dtype)))
    try:
        if isinstance(ids, pl.Series) and ids.dtype != pl.Object and not ids.dtype.is_nested():
            return _as_texts(ids.alias("id"))
        values = _values(ids, option)
        texts = pl.Series("id", [str(value) for value in values], dtype=pl.String)
        for kind in float, bytes:
            if places := [at for at, value in enumerate(values) if isinstance(value, kind)]:
                texts.scatter(places, _as_texts(pl.Series("id", [values[at] for at in places])))
        return texts
    except BadValue as bad:
        raise InputError(f"In {option}, {bad.problem}") from None


def _as_texts(ids: pl.Series) -> pl.Series:
    refuse_broken_fork()
    return as_ids(ids).fill_null("")


def events_of(given: Any, known: Log, items: Index, asked: pl.Series | None) -> tuple[Log, bool]:
    """New events, and whether they name their users.

    Those that do not are lists of items, which belong to the users `asked` for or, without those,
    are numbered from 0.
    """
    if isinstance(given, Log):
        refuse_broken_fork()
        return given, True
    given = _with_labels(given, known, by_user=True)
    if is_source(given, known) or isinstance(given, str):
        with _options_in_a_scan(given):
            events = read_side_events(given, known, items)
        if "user" in events.origin.roles or not events.n_users:
            return events, True
        return _with_users(events, asked), False
    if isinstance(given, Mapping):
        return _from_lists(list(given.values()), texts_of(list(given), "--histories")), True
    nested = isinstance(given, list | tuple | np.ndarray) and any(map(_is_several, given))
    lists = list(given) if nested else [given]
    return _with_users(_from_lists(lists, texts_of(range(len(lists)), "--histories")), asked), False


def items_of(
    given: Any, option: str, known: Log, items: Index, users: Index | None = None
) -> pl.DataFrame:
    """The column `item` and, where they are given user by user, `user`.

    `users` are the model's, for an option that may name some.
    """
    given = _with_labels(given, known, by_user=False)
    if isinstance(given, Log):
        ids = gathered(given.user_ids, given.user), gathered(given.item_ids, given.item)
        return pl.DataFrame(ids, ["user", "item"])
    is_unknown_text = isinstance(given, str) and items.find(pl.Series([given]))[0] < 0
    if is_source(given, known) or (is_unknown_text and _may_be_path(given)):
        with _options_in_a_scan(given):
            return read_item_ids(SideInput(given, known, items), users)
    if isinstance(given, Mapping):
        keys = texts_of(list(given), option)
        return items_of(_from_lists(list(given.values()), keys, option), option, known, items)
    return texts_of(given, option).to_frame("item")


def time_of(now: Time, known: Log) -> int | None:
    """In nanoseconds. A time without a zone is read as the log's were, in UTC."""
    if now is None or known.order != "time":
        return None
    if isinstance(now, datetime) and _EARLIEST_YEAR <= now.year <= _LATEST_YEAR:
        return (now.replace(tzinfo=now.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    refuse_broken_fork()
    fields = known.origin.recipe.clock or {"unit": "dates", "formats": ()}
    return bound_of("--now", now, Clock(**{**fields, "formats": tuple(fields["formats"])}))


def is_source(given: Any, known: Log) -> bool:
    """Whether it is a file or a table. A dictionary is one if a key names the column of items."""
    if not isinstance(given, Mapping):
        return isinstance(given, PathLike | Scan) or is_table(given)
    item = known.origin.recipe.columns.get("item")
    named = [x for x in given if isinstance(x, str) and (x == item or rank(x, "item") is not None)]
    return any(not (known.user_ids == name).any() for name in named)


def is_table(given: Any) -> bool:
    return hasattr(type(given), "columns")  # a lazy table would work its own out


def are_sessions(new: Log, known: Log) -> bool:
    """Whether sessions stand in for users in the new events, and not in the model's log."""
    named = (log.origin.roles.get("user", "") for log in (new, known))
    theirs, mine = (rank(name, "session") is not None for name in named)
    column = known.origin.roles.get("session")
    return not mine and (theirs or (column is not None and column == new.origin.roles.get("user")))


def _with_labels(given: Any, known: Log, by_user: bool) -> Any:
    """Records, and a pandas series whose index means something, as a table or a dictionary.

    Without `by_user`, an index of users is passed over.
    """
    if isinstance(given, list | tuple) and given and all(isinstance(x, Mapping) for x in given):
        names = dict.fromkeys(name for record in given for name in record)
        columns = {name: [record.get(name) for record in given] for name in names}
        return columns if is_source(columns, known) else given
    if not hasattr(given, "iloc") or is_table(given) or not len(given):
        return given

    def plays(name: Any, role: str) -> bool:
        column = known.origin.recipe.columns.get(role)
        return isinstance(name, str) and (name == column or rank(name, role) is not None)

    if _is_several(given.iloc[0]) and given.index.is_unique:
        return given.to_dict()
    if plays(given.index.name, "item") and not plays(given.name, "item"):
        return given.index
    if by_user and plays(given.index.name, "user") and given.index.nunique() > 1:
        return given.to_frame("item")
    return given


@contextmanager
def _options_in_a_scan(given: Any) -> Iterator[None]:
    """A refusal may offer an option of reading, which `recommend` itself does not take."""
    refuse_broken_fork()
    try:
        yield
    except InputError as error:
        options = {x.replace("-", "_") for x in re.findall(r"--([a-z-]+)", error.message)}
        if isinstance(given, Scan) or options.isdisjoint(ReadOptions.__annotations__):
            raise
        raise InputError(f"{error.message} Such options go in at.scan(source, ...).") from error


def _may_be_path(text: str) -> bool:
    return "*" in text or path.lexists(path.expanduser(text))  # noqa: PTH111


def _from_lists(lists: list[Ids], users: pl.Series, option: str = "--histories") -> Log:
    """Each event has an item number of its own, which saves finding the distinct ones."""
    values = [_values(each, option) for each in lists]
    user = np.repeat(np.arange(len(users), dtype=np.int32), [len(each) for each in values])
    item_ids = texts_of([item for each in values for item in each], option)
    return Log(user, np.arange(len(user), dtype=np.int32), users, item_ids, order="file")


def _with_users(events: Log, asked: pl.Series | None) -> Log:
    if asked is not None and len(asked) != events.n_users:
        raise InputError(
            f"--histories has {events.n_users:,} lists of items for {len(asked):,} users. Give one "
            "list for each, a dictionary from users to items, or a table with a column of users."
        )
    return events if asked is None else replace(events, user_ids=asked)


def _values(ids: Ids, option: str) -> list[Any]:
    if is_table(ids) or isinstance(ids, PathLike):
        raise InputError(f"{option} takes a list of ids; got a {type(ids).__name__}.")
    as_list = getattr(ids, "to_pylist", None) or getattr(ids, "tolist", None)
    values = ids if as_list is None else as_list()
    values = list(values) if _is_several(values) else [values]
    if any(map(_is_several, values)):
        raise InputError(f"{option} takes a list of ids; got a list of lists.")
    return values


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
