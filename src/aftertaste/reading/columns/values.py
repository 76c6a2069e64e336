"""Cells as text and as numbers."""

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import titled

MISSING = ["", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"]
# 1,234 may hold decimals or thousands, so none of the other patterns matches it.
AMBIGUOUS_COMMA = r"^[-+]?\d{1,3},\d{3}$"
_GROUPED_BY_COMMAS = r"^[-+]?\d{1,3}(,\d{3})+(,\d{3}|\.\d+)$"
_GROUPED_OTHERWISE = r"^[-+]?\d{1,3}(([.\s]\d{3})+([.\s]\d{3}|,\d+)|\s\d{3})$"
_DECIMAL_COMMA = r"^([-+]?\d+),(\d{1,2}|\d{4,})$"
# An id as a spreadsheet shows, and then saves, a long number; and what `--where` calls all such.
ROUNDED_ID = r"^\d([.,]\d{4,}E\+\d\d|([.,]\d+)?E\+[1-9]\d)$"
ROUNDED = "(rounded)"
# Unicode's white space, a space of no width, and a byte-order mark. Joiners belong to a word.
PADDING = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\u200b\ufeff"
)
_LARGEST_RATING = 1e15  # so that squares and their sums stay finite
_EXACT_FLOATS: dict[type, int] = {pl.Float32: 2**24, pl.Float64: 2**53}


class BadValue(Exception):
    """A cell that cannot be read. Whoever knows its line turns this into a message."""

    def __init__(self, position: int, problem: str) -> None:
        self.position = position
        self.problem = problem


def reject(bad: pl.Series, values: pl.Series, problem: str) -> None:
    """Raise for the first bad value. The problem is worded to follow "which"."""
    if bad.any():
        position = bad.arg_true()[0]
        shown = str(as_text(values.slice(position, 1))[0])[:60]
        raise BadValue(position, f"{titled(values.name)} holds {shown!r}, which {problem}")


def as_ids(values: pl.Series) -> pl.Series:
    """Text, null where empty. The floats of a table with gaps become the integers they were."""
    if values.dtype.is_float():
        values = values.fill_nan(None)
        too_long = values.abs() > _EXACT_FLOATS.get(type(values.dtype), 2**11)
        reject(too_long, values, "has lost digits as a float. Load ids as text.")
    texts = as_text(values)
    if values.dtype.is_numeric():
        return texts
    empty = texts == ""
    return texts.set(empty, None) if empty.any() else texts


def unpadded(texts: pl.Series, padding: str = PADDING) -> pl.Series:
    """Without white space at either end. Values that are no text stay as they are."""
    return texts.str.strip_chars(padding) if padding and texts.dtype == pl.String else texts


def tidy(values: pl.Series) -> pl.Series:
    """Text without padding, and null where it says that the value is missing."""
    texts = unpadded(as_text(values))
    return texts.set(texts.str.to_lowercase().is_in(MISSING), None)


def number_texts(values: pl.Series) -> pl.Series:
    """Numbers as people type them, respelt as programs do."""
    text = pl.first().str.replace("−", "-", literal=True)
    spelt = (
        pl.when(text.str.contains(_GROUPED_BY_COMMAS))
        .then(text.str.replace_all(",", ""))
        .when(text.str.contains(_GROUPED_OTHERWISE))
        .then(text.str.replace_all(r"[.\s]", "").str.replace(",", "."))
        .otherwise(text.str.replace(_DECIMAL_COMMA, "$1.$2"))
    )
    return tidy(values).to_frame().select(spelt).to_series()


def try_numbers(values: pl.Series) -> pl.Series:
    """Floats, null where a value is missing or is no number."""
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return values.cast(pl.Float64).fill_nan(None)
    numbers = as_text(values).cast(pl.Float64, strict=False)
    if numbers.null_count() > values.null_count():
        numbers = number_texts(values).cast(pl.Float64, strict=False)
    return numbers.fill_nan(None)


def as_ratings(values: pl.Series) -> pl.Series:
    """Floats, null where missing. Anything else is rejected."""
    cure = "Correct it, or choose another column with --rating (or --rating none)."
    numbers = try_numbers(values)
    if numbers.null_count() > values.null_count():
        bad = numbers.is_null() & tidy(values).is_not_null()
        reject(bad, values, f"is not a number. {cure}")
    reject(numbers.abs() > _LARGEST_RATING, values, f"is too large for a rating. {cure}")
    return numbers


def share_numeric(values: pl.Series) -> float:
    """The share of numbers among the values that are not missing."""
    return try_numbers(values).count() / max(tidy(values).count(), 1)


def mostly(marks: pl.Series) -> bool:
    """Whether nearly all the marks that are not missing are true."""
    return marks.sum() > 0.9 * marks.count()


def mostly_match(values: pl.Series, pattern: str) -> bool:
    return mostly(tidy(values).str.contains(pattern))
