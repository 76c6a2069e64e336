"""Reading top-k lists that a recommender has made: a row for each user and item.

Beside a log with real times, a column of times dates them. A list is a user's rows of one time.
"""

import re
from contextlib import suppress
from functools import partial

import polars as pl

from aftertaste.log.ids import as_text, encode
from aftertaste.log.log import Log
from aftertaste.log.names import is_key, listed, plain
from aftertaste.reading.columns.clock import Clock, settle_clock
from aftertaste.reading.columns.values import BadValue, reject, share_numeric, try_numbers
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.side_ids import id_rows
from aftertaste.reading.side_inputs import SideInput, flat_columns, is_row_number
from aftertaste.reading.sources.opening import explained
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.arrays import Int64s
from aftertaste.runtime.errors import InputError

_RANK = "rank|ranking|position|pos|place|slot"
_SCORE = "score|prediction|pred|relevance|rating|probability|prob|similarity"
_FEWEST_STEPS = 20  # from an item to the next, to tell that lists are sorted by id
_NEEDED = "Lists need the columns user and item, and rank or score unless the best come first."


def read_lists(lists: SideInput) -> Log:
    """The entries as a log, each user's best first."""
    with explained(lists.source):
        if (table := lists.table) is None:
            raise InputError("It holds no list.")
        columns = _id_columns(lists, table)
        dates = _date_columns(lists, table)
        others = [name for name in table.sample.columns if name not in (*columns.values(), *dates)]
        keys = _order_columns(table, others)
        entries = id_rows(table, columns, partial(_with_keys, keys, dates), [*keys, *dates])
        if not len(entries := entries.drop_nulls("user")):
            raise InputError("It holds no list.")
        if dates:
            entries = entries.with_columns(time=_times(entries["time"].alias(dates[0]), lists.log))
        which = pl.struct("user", "time").rank("dense") if dates else pl.col("user")
        entries = _best_first(entries.with_columns(list=which), keys)
    (user, user_ids), (item, item_ids) = encode(entries["user"]), encode(entries["item"])
    time = entries["time"].to_numpy() if dates else None
    return Log(user, item, user_ids, item_ids, time=time, origin=lists.origin)


def _date_columns(lists: SideInput, table: Table) -> list[str]:
    """The one that says when each list was made, if any. An item's own date does not."""
    name = lists.column(table, "time") if lists.log.order == "time" else None
    return [] if name is None or name in lists.log.item_attributes else [name]


def _times(values: pl.Series, log: Log) -> Int64s:
    """Text is read as the log's dates were, if it can be. Numbers show their own unit."""
    clock, times = Clock.recorded(log.origin.recipe.clock), None
    if clock is not None and clock.formats:
        with suppress(BadValue):
            times = clock.convert(values)
    try:
        if times is None:
            own = settle_clock(values, lambda: [values], ReadOptions())
            clock = clock if own is None or own.counts else own
            times = None if clock is None else clock.convert(values)
    except BadValue as bad:
        raise InputError(f"Among its dates, {bad.problem}") from None
    if times is None or times.null_count():
        raise InputError(f"Give every row a time in {values.name!r}, or leave that column out.")
    return times.to_numpy()


def _id_columns(lists: SideInput, table: Table) -> dict[str, str]:
    names = table.sample.columns
    user, item = lists.column(table, "user"), lists.column(table, "item")
    if not table.named and len(names) > 1:
        user, item = names[:2]
    if (user := user or lists.column(table, "session")) is None or item is None:
        raise InputError(f"Its columns are {listed(names)}. {_NEEDED}")
    return {"user": user, "item": item}


def _order_columns(table: Table, others: list[str]) -> list[str]:
    """Those that may say which item is best: by a plain name, a part of one, or their numbers."""
    for word in f"{_RANK}|{_SCORE}".split("|"):
        # `rating` may be the item's own, so it does not overrule a column such as `model_score`.
        if word != "rating" and (named := [name for name in others if plain(name) == word]):
            return named[:1]
    flat = (name for name in flat_columns(table) if name in others)
    numbers = [name for name in flat if share_numeric(table.sample[name]) == 1]
    numbers = [x for x in numbers if not (table.named and (is_row_number(x) or is_key(x)))]
    return [name for name in numbers if _descending(name) is not None] or numbers


def _descending(name: str) -> bool | None:
    """Whether a column such as `model_score` has the best highest; None if its name is silent."""
    for words, descending in (_RANK, False), (_SCORE, True):
        if re.search(f"^({words})|({words})$", plain(name)):
            return descending
    return None


def _with_keys(
    keys: list[str], dates: list[str], ids: pl.DataFrame, cells: pl.DataFrame
) -> pl.DataFrame:
    filled = ids["user"].is_not_null() | ids["item"].is_not_null()
    for values in ids:
        problem = f"is not usable. Give every row its {values.name}."
        reject(filled & values.is_null(), values.fill_null(""), problem)
    for name in keys:
        numbers, texts = try_numbers(cells[name]), as_text(cells[name]).fill_null("")
        reject(filled & numbers.is_null(), texts, "is not usable. Give every row a number.")
        ids = ids.with_columns(numbers.alias(f"key {name}"))
    return ids.with_columns(cells[name].alias("time") for name in dates)


def _best_first(entries: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Columns that are named as ranks or scores must agree. Others must bear out the rows."""
    unclear = InputError(
        f"It is not clear which item is best, by {listed(keys) or 'the rows, which are by id'}. "
        "Head the column that says so rank or score."
    )
    if keys and (descending := [_descending(name) for name in keys])[0] is not None:
        columns = [f"key {name}" for name in keys]
        entries = entries.sort(columns, descending=list(map(bool, descending)), maintain_order=True)
        if not all(_is_one_way(entries, pl.col(column)) for column in columns):
            raise unclear
        return entries
    if keys and not any(_is_one_way(entries, pl.col(f"key {name}")) for name in keys):
        raise unclear
    item, steps = pl.col("item"), len(entries) - entries["list"].n_unique()
    alphabetical = item.rank("dense").cast(pl.Int64)
    by_id = alphabetical, item.cast(pl.Int64, strict=False).fill_null(alphabetical)
    if not keys and steps >= _FEWEST_STEPS and any(_is_one_way(entries, x) for x in by_id):
        raise unclear
    return entries


def _is_one_way(entries: pl.DataFrame, values: pl.Expr) -> bool:
    """Whether the values only rise, or only fall, within every list."""
    steps = entries.with_columns(step=values).select(pl.col("step").diff().over("list")).to_series()
    return not ((steps > 0).any() and (steps < 0).any())
