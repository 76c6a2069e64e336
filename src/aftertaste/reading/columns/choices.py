"""Rows that record no choice: returns, refunds, removals, and what was shown and not chosen.

A column is known by its name, and each row is judged by itself. A few new events are therefore
read as the log was, whichever values they happen to hold.

    a column that means    leaves out a row that holds
    quantity, amount       a negative number; amounts count only where there is no quantity
    return flag            yes
    event type             a word for undoing, such as `refund` or `remove_from_cart`
    label, as `clicked`    no; only where there are no ratings
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import is_event_type, plain, spellings
from aftertaste.reading.columns.values import tidy

# Patterns for a column's name, without case or punctuation.
_OF_A_SALE = (
    "(order(ed)?|line|item|product|unit|sales?|sold|purchased?|invoiced?|billed|shipped|bought"
    "|paid|payment|trans(action)?|net|gross|total|sub|grand|ext(ended)?|num(ber)?|no|of|n|per|in)*"
)
_QUANTITY = (
    f"{_OF_A_SALE}(quantit(y|ies|[eé]|[aà])|qu?a?nty|qty|qte|units|pieces|pcs|menge|anzahl"
    f"|cantidad|quantidade|aantal|itemcount)+{_OF_A_SALE}"
)
_AMOUNT = (
    f"{_OF_A_SALE}(amount|amt|price|cost|revenue|sales|total|spen[dt]"
    f"|(sales?|order|line|net|total|purchase|transaction)value){_OF_A_SALE}(usd|eur|gbp|cents)?"
)
_ADJUSTMENTS = "discount|coupon|promo|tax|fee|shipping|balance|stock|inventory"
_CLICKED = "(is|was|has)?(click|clicked|chosen)"
_LABEL = "(is|was|has)?label"
_RETURN_FLAG = "is(return|refund)"
_NO = ["0", "0.0", "-1", "-1.0", "false", "f", "no", "n"]
_YES = ["1", "1.0", "true", "t", "yes", "y"]

# Patterns for an event type's value, spelt likewise.
_WHAT = "(order|item|product|purchase|sales?|cart|basket|wishlist|customer|partial(ly)?|full)*"
_UNDOING = (
    f"^{_WHAT}(refund(s|ed)?|return(s|ed)?|cancel(l?ed|l?ation)?|chargeback|void(ed)?"
    "|credit(note|memo)|remov(e|ed|al)|deleted?|un(like|follow|favou?rite|save)d?)"
    f"{_WHAT}(from.+|issued|created|processed|completed|requested)?$"
)

_CURRENCY = r"(\s|\p{Sc}|[A-Za-z]{1,3}\b|[A-Z]{3})*"
_NONZERO = r"[\d.,'\s]*[1-9][\d.,'\s]*"
_NEGATIVE = (
    rf"^'?{_CURRENCY}[-−–]{_CURRENCY}{_NONZERO}([eE][-+]?\d+)?\D*$"  # -2, −$3.50, -2 pcs
    rf"|^{_CURRENCY}\({_CURRENCY}{_NONZERO}{_CURRENCY}\){_CURRENCY}$"  # (2), as accountants write
    rf"|^{_CURRENCY}{_NONZERO}{_CURRENCY}([-−–]|CR){_CURRENCY}$"  # 2-, 3.50 CR, as ledgers do
)
_REASONS = {
    "quantity": "a return",
    "amount": "a return",
    "return flag": "a return",
    "event type": "a refund or a removal",
    "label": "shown and not chosen",
}


@dataclass(frozen=True)
class IsChoice:
    """A test of one column, which a row must pass to be an event."""

    column: str
    meaning: str  # a key of `_REASONS`

    @property
    def label(self) -> str:
        return self.column

    @property
    def reason(self) -> str:
        return f"{_REASONS[self.meaning]}, by {self.column!r}"

    def keeping(self, values: pl.Series) -> str:
        """A condition for `--where` that takes the place of this test, and keeps what it drops."""
        is_type = self.meaning == "event type"
        return f"{self.column}={values[0]}" if is_type else f"{self.column}!="

    def holds(self, cells: pl.Series) -> pl.Series:
        if self.meaning in ("quantity", "amount"):
            return ~_is_negative(cells).fill_null(False)
        texts = as_text(cells)
        values = texts.unique()
        words = values.str.strip_chars().str.to_lowercase()
        if self.meaning == "event type":
            fails = words.str.replace_all(r"[\W_]", "").str.contains(_UNDOING)
        else:
            fails = words.is_in(_NO if self.meaning == "label" else _YES)
        return ~texts.is_in(values.filter(fails).implode()).fill_null(False)


def meaning_of(name: str) -> str | None:
    """What a column of this name says of whether a row is a choice."""

    def is_named(pattern: str) -> bool:
        return any(re.fullmatch(pattern, each) for each in spellings(name))

    if is_event_type(name):
        return "event type"
    if is_named(_CLICKED) or re.fullmatch(_LABEL, plain(name)):
        return "label"
    if is_named(_RETURN_FLAG):
        return "return flag"
    if re.search(_ADJUSTMENTS, plain(name)):  # such as `discount.amount`
        return None
    return "quantity" if is_named(_QUANTITY) else "amount" if is_named(_AMOUNT) else None


def choice_tests(sample: pl.DataFrame, free: Collection[str], rated: bool) -> tuple[IsChoice, ...]:
    """`free` are the columns that play no part."""
    meanings = {name: meaning for name in free if (meaning := meaning_of(name))}
    has_quantity = any(meaning_of(name) == "quantity" for name in sample.columns)

    def applies(name: str, meaning: str) -> bool:
        if meaning == "label":  # beside ratings, it marks the liked among the chosen
            return not rated and not _names_classes(sample[name])
        # Beside a quantity, a negative amount may be a purchase with a coupon.
        return meaning != "amount" or not has_quantity

    return tuple(IsChoice(*each) for each in meanings.items() if applies(*each))


def _names_classes(values: pl.Series) -> bool:
    """`label` is also a usual name for a record company or a category."""
    is_answer = tidy(values).str.to_lowercase().is_in([*_YES, *_NO])
    return bool(re.fullmatch(_LABEL, plain(values.name))) and not is_answer.all()


def _is_negative(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells < 0
    texts = as_text(cells)
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers < 0
    return texts.str.contains(_NEGATIVE)
