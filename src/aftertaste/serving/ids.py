"""From what a caller gives as users, items and events to a model's own numbers."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from aftertaste.log.ids import as_text, canonical
from aftertaste.log.log import Log
from aftertaste.log.names import rank
from aftertaste.reading.read import read
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import InputError

Ids: TypeAlias = Any  # one id, or a list, array or series of them


class Index:
    """Finds a few ids among millions at once. They match as in `log.ids.positions`."""

    def __init__(self, known: pl.Series) -> None:
        self.known = known

    def find(self, texts: pl.Series) -> Int32s:
        """The number of each id, or -1."""
        found = _search(*self._exact, texts)
        if (missing := found < 0).any():
            found[missing] = _search(*self._respelt, canonical(texts.filter(missing)))
        return found

    @cached_property
    def _exact(self) -> tuple[pl.Series, Int32s]:
        return _sorted(self.known)

    @cached_property
    def _respelt(self) -> tuple[pl.Series, Int32s]:
        return _sorted(canonical(self.known))


def texts_of(ids: Ids, option: str) -> pl.Series:
    """The text of one id, or of several. A missing one is the empty text, which no log has."""
    if isinstance(ids, pl.Series):
        return as_text(ids).fill_null("")
    values = _values(ids, option)
    if {type(value) for value in values} in ({float}, {bytes}):
        return as_text(pl.Series(values)).fill_null("")
    return pl.Series([str(value) for value in values], dtype=pl.String)


def events_of(given: Any, option: str, model: Log, users: pl.Series | None) -> Log:
    """Events, from a table, a dictionary from users to their items, or lists of items.

    Lists belong to `users` or, without those, to nobody: they are then named by their positions.
    """
    if isinstance(given, Log):
        return given
    if isinstance(given, Mapping) and {"user", "item"} <= given.keys():
        given = pl.DataFrame(dict(given))
    if isinstance(given, pl.LazyFrame):
        given = given.collect()
    if _is_table(given) and not len(given):
        given = {}
    if names_users(given) and not isinstance(given, Mapping):
        columns = getattr(given, "columns", ())
        roles: dict[str, Any] = {r: c for r, c in model.origin.roles.items() if c in columns}
        return read(given, **roles, file_order=True)
    if isinstance(given, Mapping):
        users, lists = texts_of(list(given), option), list(given.values())
    else:
        lists = _lists_of(given)
    if users is None:
        users = texts_of(range(len(lists)), option)
    if len(users) != len(lists):
        raise InputError(
            f"{option} has {len(lists):,} lists of items for {len(users):,} users. Give one list "
            "for each, a dictionary from users to items, or a table of events."
        )
    items = [_values(each, option) for each in lists]
    user = np.repeat(np.arange(len(users), dtype=np.int32), [len(each) for each in items])
    item_ids = texts_of([item for each in items for item in each], option)
    return Log(user, np.arange(len(user), dtype=np.int32), users, item_ids, order="file")


def _lists_of(given: Any) -> list[Ids]:
    """Several lists of ids, or just one."""
    nested = isinstance(given, list | tuple | np.ndarray) and any(map(_is_several, given))
    return list(given) if nested else [given]


def names_users(given: Any) -> bool:
    """Whether these events say whose they are."""
    return isinstance(given, Log | Mapping | str | PathLike | pl.LazyFrame) or (
        _is_table(given) and len(given.columns) > 1
    )


def are_sessions(new: Log, model: Log) -> bool:
    """Whether sessions stand in for users in the new events, and not in the model's log."""
    named = (log.origin.roles.get("user", "") for log in (new, model))
    theirs, mine = (rank(name, "session") is not None for name in named)
    column = model.origin.roles.get("session")
    return not mine and (theirs or (column is not None and column == new.origin.roles.get("user")))


def _is_table(given: Any) -> bool:
    return hasattr(given, "columns")


def _values(ids: Ids, option: str) -> list[Any]:
    if isinstance(ids, Mapping) or _is_table(ids):
        if len(getattr(ids, "columns", ())) != 1:
            raise InputError(f"{option} takes a list of ids; got a {type(ids).__name__}.")
        ids = ids[ids.columns[0]]
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    values = list(values) if _is_several(values) else [values]
    if any(map(_is_several, values)):
        raise InputError(f"{option} takes a list of ids; got a list of lists.")
    return values


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _sorted(texts: pl.Series) -> tuple[pl.Series, Int32s]:
    order = texts.arg_sort()
    return texts.gather(order).rechunk(), order.to_numpy().astype(np.int32)


def _search(ordered: pl.Series, numbers: Int32s, texts: pl.Series) -> Int32s:
    if not len(ordered) or not len(texts):
        return np.full(len(texts), -1, np.int32)
    places = ordered.search_sorted(texts, "left").to_numpy().clip(max=len(ordered) - 1)
    return np.where((ordered.gather(places) == texts).to_numpy(), numbers[places], np.int32(-1))
