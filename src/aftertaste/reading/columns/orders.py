"""Exports of orders in which only an order's first row has its customer, its time and the like.

    order   customer   time    item
    1001    ann        09:30   tea
    1001                       jam

An *order* is a purchase of several items, and `order` is always the name of the column with its
id, which is read as the session. That id may be empty too, on all but the order's first row.
"""

import re
from collections.abc import Sequence

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import is_key, plain
from aftertaste.reading.columns.values import mostly

_ORDER = "order|name|ref|receipt|ticket|bill|transaction"


def stated_once(
    sample: pl.DataFrame, order: str, user_and_time: Sequence[str], others: Sequence[str]
) -> tuple[str, ...]:
    """The columns that an order fills on one of its rows only. Empty unless the user or time is.

    The order's own id is among them if it too is left out, together with the user and the time.
    """
    incomplete = [name for name in user_and_time if not _is_filled(sample[name]).all()]
    if not incomplete:
        return ()
    orders = _texts(sample[order])
    has_id = orders.is_not_null()
    if len(user_and_time) > 1 and all(_is_filled(sample[x]).equals(has_id) for x in user_and_time):
        if not has_id.any() or not orders.drop_nulls().is_unique().all():
            return ()
        found = [order, *user_and_time]
    elif not (found := [name for name in incomplete if _is_once_an_order(sample[name], orders)]):
        return ()
    heads = pl.select(pl.any_horizontal(_is_filled(sample[name]) for name in found)).to_series()
    marks = (_is_filled(sample[name]) for name in others)
    return (*found, *(each.name for each in marks if each.any() and not (each & ~heads).any()))


def on_first_rows(sample: pl.DataFrame, order: str, names: Sequence[str]) -> tuple[str, ...]:
    """Those that every order fills on its first row and on no other, such as its status."""
    first = _texts(sample[order]).is_first_distinct()
    if first.all() or not re.search(_ORDER, plain(order)):
        return ()
    return tuple(name for name in names if _is_filled(sample[name]).equals(first))


def likely_order(
    sample: pl.DataFrame, user_and_time: Sequence[str], others: Sequence[str]
) -> tuple[str, str] | None:
    """A column that seems to name orders, and one that only their first rows fill."""
    if all(_is_filled(sample[name]).all() for name in user_and_time):
        return None
    named = [name for name in others if is_key(name) or re.search(_ORDER, plain(name))]
    for name in dict.fromkeys([*named, *others]):
        orders = _texts(sample[name])
        if orders.has_nulls() and name not in named:
            continue
        runs = orders.forward_fill().rle_id()
        later = ~runs.is_first_distinct()
        is_grouped = orders.drop_nulls().n_unique() == runs.n_unique()
        # Under a name that suggests no order, one row could fit by chance.
        if not is_grouped or (name not in named and min(later.sum(), runs.n_unique()) < 2):
            continue
        for column in stated_once(sample, name, user_and_time, ()):
            if column != name and not (_is_filled(sample[column]) & later).any():
                return name, column
    return None


def on_every_row(cells: pl.DataFrame, order: str, columns: Sequence[str]) -> pl.DataFrame:
    """`columns`, from `stated_once`, with each empty cell taken from another row of its order."""
    orders = _texts(cells[order])
    orders = orders.forward_fill() if order in columns else orders
    row, filled = pl.col("index"), pl.col("filled")
    stating = row.filter(filled).first().over("order")
    source = pl.when(filled | pl.col("order").is_null()).then(row).otherwise(stating)

    def completed(values: pl.Series) -> pl.Series:
        marks = pl.DataFrame({"order": orders, "filled": _is_filled(values)}).with_row_index()
        return values.gather(marks.select(source).to_series())

    return pl.DataFrame([completed(cells[name]) for name in columns])


def _is_once_an_order(values: pl.Series, orders: pl.Series) -> bool:
    """Whether nearly all orders of several rows that fill the column do so on one row only."""
    marks = pl.DataFrame({"order": orders, "filled": _is_filled(values)}).drop_nulls()
    counts = marks.group_by("order").agg(pl.col("filled").sum(), pl.len())
    return mostly(counts.filter(pl.col("filled") > 0, pl.col("len") > 1)["filled"] == 1)


def _texts(values: pl.Series) -> pl.Series:
    return as_text(values).str.strip_chars().replace("", None)


def _is_filled(values: pl.Series) -> pl.Series:
    return _texts(values).is_not_null()
