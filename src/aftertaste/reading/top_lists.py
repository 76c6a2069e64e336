"""Reading top-k lists that a recommender has made: a row for each user and item."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from aftertaste.log.ids import as_text, encode
from aftertaste.log.log import Log, Origin
from aftertaste.log.names import listed, plain, rank
from aftertaste.reading.columns.values import (
    BadValue,
    as_ids,
    reject,
    share_numeric,
    try_numbers,
    unpadded,
)
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.opening import explained, locate, name_of
from aftertaste.reading.sources.table import Batch, Table
from aftertaste.runtime.errors import InputError

_LOWEST_FIRST = ("rank", "position", "pos", "place")
_HIGHEST_FIRST = ("score", "prediction", "relevance", "rating")
_NEEDED = "Lists need the columns user and item, and rank or score unless the best come first."


def read_lists(source: Any, roles: Mapping[str, str]) -> Log:
    """The entries as a log, each user's best first. `roles` are the log's names for its columns."""
    with explained(source):
        located = locate(source, ReadOptions())
        table = located.open()
        columns = {role: _id_column(table, role, roles) for role in ("user", "item")}
        others = [name for name in table.sample.columns if name not in columns.values()]
        if by := _order_column(table, others):
            columns["key"] = by
        parts = [_entries(batch, table, columns) for batch in table.batches([*columns.values()])]
        if not sum(map(len, parts)):
            raise InputError("It holds no list.")
        entries = _best_first(pl.concat(parts), by)
    (user, user_ids), (item, item_ids) = encode(entries["user"]), encode(entries["item"])
    return Log(user, item, user_ids, item_ids, origin=Origin(name_of(source), files=located.files))


def _id_column(table: Table, role: str, roles: Mapping[str, str]) -> str:
    names = table.sample.columns
    ranks = {name: each for name in names if (each := rank(name, role)) is not None}
    if not table.named:
        found = names[role == "item" :][:1]
    else:
        found = [name for name in names if name == roles.get(role)] or sorted(
            ranks, key=ranks.__getitem__
        )
    if not found or table.sample[found[0]].dtype.is_nested():
        raise InputError(f"Its columns are {listed(names)}. {_NEEDED}")
    table.check_ids(found[0])
    return found[0]


def _order_column(table: Table, others: list[str]) -> str | None:
    """One with a known name, or else a lone column of numbers, which may be a rank or a score."""
    for wanted in (*_LOWEST_FIRST, *_HIGHEST_FIRST):
        if named := [name for name in others if plain(name) == wanted]:
            return named[0]
    return others[0] if len(others) == 1 and share_numeric(table.sample[others[0]]) == 1 else None


def _entries(batch: Batch, table: Table, columns: Mapping[str, str]) -> pl.DataFrame:
    cells = {part: batch.cells[name] for part, name in columns.items()}
    try:
        values = {
            part: try_numbers(each)
            if part == "key"
            else as_ids(unpadded(each) if table.padded else each)
            for part, each in cells.items()
        }
        filled = values["user"].is_not_null() | values["item"].is_not_null()
        for part, each in values.items():
            wanted = "a number" if part == "key" else f"its {part}"
            if (missing := filled & each.is_null()).any():
                texts = as_text(cells[part]).fill_null("")
                reject(missing, texts, f"is not usable. Give every row {wanted}.")
    except BadValue as bad:
        raise InputError(f"At {batch.place(bad.position)}, {bad.problem}") from None
    return pl.DataFrame(values).filter(filled)


def _best_first(entries: pl.DataFrame, by: str | None) -> pl.DataFrame:
    if by is None:
        return entries
    if plain(by) in (*_LOWEST_FIRST, *_HIGHEST_FIRST):
        return entries.sort("key", descending=plain(by) in _HIGHEST_FIRST, maintain_order=True)
    steps = entries.select(pl.col("key").diff().over("user")).to_series()
    if (steps > 0).any() and (steps < 0).any():
        raise InputError(
            f"The rows are not in the order of {by!r}, and it is not clear which way that runs. "
            "Head the column rank or score, or remove it."
        )
    return entries
