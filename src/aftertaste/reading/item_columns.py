"""Columns of a log that describe the item and not the event, such as a title on every row."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from aftertaste.log.ids import as_text, encode
from aftertaste.log.log import Log
from aftertaste.log.names import find, is_event_type, is_price, may_identify_people, plain
from aftertaste.reading.columns.values import PADDING, share_numeric, try_numbers
from aftertaste.runtime.arrays import Int64s
from aftertaste.runtime.errors import InputError

_USUAL = "title|name|desc|categor|brand|genre|department|artist|author|tags|price"
_ALL_COLUMNS = 10**6  # events, beyond which only columns with a usual name are worth reading
_MOST_PAIRS = 20_000
_LEAST_PAIRS = 20  # for a column without a usual name, which a few events could match by chance
# Cohen's kappa between two users' events on one item. Titles get corrected, and prices change.
_AGREEMENT, _PRICE_AGREEMENT = 0.9, 0.3


def with_item_columns(log: Log) -> Log:
    """With those columns among the items' attributes. One that is there already stays as it is."""
    names = [
        name
        for name in log.columns.columns
        if name != log.session_column
        and not (is_event_type(name) or may_identify_people(name))
        and not find(name, log.item_attributes.columns)
        and (len(log) <= _ALL_COLUMNS or _is_usual(name))
    ]
    found = []
    with suppress(InputError):  # the source has gone since it was read, with its unread columns
        if names and (pairs := _pairs(log)).size:
            columns = log.columns.select(names)
            found = [usual_values(log, each) for each in columns if _agrees(each, pairs)]
    return replace(log, item_attributes=pl.DataFrame([*log.item_attributes, *found]))


def usual_values(log: Log, column: pl.Series) -> pl.Series:
    """Each item's most frequent value in a column of the events, or null."""
    events = pl.DataFrame({"item": log.item, "value": column}).drop_nulls()
    counted = events.group_by("item", "value").len()
    if not (column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean):
        text = as_text(counted["value"]).str.strip_chars(PADDING).replace("", None)
        is_number = is_price(column.name) and share_numeric(text) == 1
        counted = counted.with_columns(value=try_numbers(text) if is_number else text).drop_nulls()
    usual = counted.sort("len", "value").unique("item", keep="last")
    rows = np.full(log.n_items, -1)
    rows[usual["item"].to_numpy()] = np.arange(len(usual))
    return usual["value"].gather(pl.Series(rows).replace(-1, None)).alias(column.name)


def _is_usual(name: str) -> bool:
    return bool(re.search(_USUAL, plain(name)))


def _pairs(log: Log) -> Int64s:
    """2 × pairs: events of two users on one item, in no order of time."""
    scrambled = np.random.default_rng(0).permutation(min(len(log), _ALL_COLUMNS))
    scrambled *= max(len(log) // _ALL_COLUMNS, 1)
    events = scrambled[np.argsort(log.item[scrambled], kind="stable")]
    first, second = events[:-1], events[1:]
    kept = np.flatnonzero(
        (log.item[first] == log.item[second]) & (log.user[first] != log.user[second])
    )
    kept = kept[:: len(kept) // _MOST_PAIRS + 1]
    return np.stack([first[kept], second[kept]])


def _agrees(column: pl.Series, pairs: Int64s) -> bool:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return False
    codes, values = encode(column.gather(pairs.ravel()))
    codes = codes.reshape(2, -1)
    codes = codes[:, (values != "").to_numpy()[codes].all(axis=0)]
    if codes.shape[1] < (1 if _is_usual(column.name) else _LEAST_PAIRS):
        return False
    observed = np.mean(codes[0] == codes[1])
    chance = np.sum((np.bincount(codes.ravel()) / codes.size) ** 2)
    least = _PRICE_AGREEMENT if is_price(column.name) else _AGREEMENT
    return bool(chance < 1 and observed - chance >= least * (1 - chance))
