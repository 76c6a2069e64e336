"""A column or an item attribute as a series of numbers, however they were typed."""

import polars as pl

from aftertaste.reading.columns.values import AMBIGUOUS_COMMA, mostly, tidy, try_numbers
from aftertaste.runtime.errors import InputError

_SAMPLED_ROWS = 100_000  # the first ones, which decide whether a column holds numbers
_AROUND_AMOUNTS = " \xa0$€£¥₹"


def is_numeric(column: pl.Series) -> bool:
    given = tidy(_amounts(column.head(_SAMPLED_ROWS))).drop_nulls()
    return mostly(_finite_numbers(given).is_not_null() | given.str.contains(AMBIGUOUS_COMMA))


def ambiguity(column: pl.Series) -> str | None:
    """A message, if some of the column's numbers can be read in two ways."""
    if column.dtype.is_numeric():
        return None
    texts = _amounts(column.unique(maintain_order=True))
    if not len(unclear := texts.filter(texts.str.contains(AMBIGUOUS_COMMA))):
        return None
    return (
        f"Column {column.name!r} holds {unclear[0]!r}, whose comma may mark decimals or thousands. "
        "Save its numbers without commas."
    )


def series_numbers(column: pl.Series) -> pl.Series:
    """Of a log in parts the plan has seen only one, so each part is checked again."""
    if doubt := ambiguity(column):
        raise InputError(doubt)
    return _finite_numbers(column)


def _finite_numbers(column: pl.Series) -> pl.Series:
    """Null where the text is not a finite number."""
    numbers = try_numbers(column if column.dtype.is_numeric() else _amounts(column))
    return (numbers * 0 + numbers).fill_nan(None)


def _amounts(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars(_AROUND_AMOUNTS)
