"""Finding where a table starts, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from aftertaste.log.names import is_known, listed, plain, rank
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.table import column_names
from aftertaste.runtime.errors import InputError

TITLE_ROWS = 50
_COMPARED_ROWS = 1000
_TITLE = re.compile(r"[^\W\d]{2}.* |^sep=")  # words, or the delimiter as declared for Excel

Row = Sequence[str]


@dataclass(frozen=True)
class Heading:
    names: list[str]
    named: bool
    skipped: int  # rows before the first event
    titles: int  # those of them that were neither the header nor a comment

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"Lines skipped as a title above the table: {self.titles}.",) * bool(self.titles)


def is_header(fields: Sequence[str], options: ReadOptions) -> bool:
    """Whether a row names both the user's and the item's column."""

    def names(role: str) -> bool:
        given = options.get(role)
        if isinstance(given, str) and not given.isdecimal():
            return plain(given) in map(plain, fields)
        return any(rank(field, role) is not None for field in fields)

    return names("user") and names("item")


def named_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """The row that names the user's and the item's columns. A title may do so too, in passing."""
    if options.get("header") is False:
        return None
    top = rows[:TITLE_ROWS]
    width = _usual_width(rows)
    found = [index for index, row in enumerate(top) if len(row) > 1 and is_header(row, options)]
    fitting = [index for index in found if len(top[index]) == width]
    return next(iter(fitting or [index for index in found if not _is_comment(top[index])]), None)


def find_heading(rows: Sequence[Row], options: ReadOptions) -> Heading:
    """Rows hold a field for each cell, and none if they are blank."""
    start = named_header(rows, options)
    named = start is not None
    if start is None:
        start = _first_row(rows)
        named = _has_header(rows[start], rows[start + 1 : start + _COMPARED_ROWS], options)
    first = list(rows[start])
    if named and _is_comment(first) and is_known(first[0]):
        first[0] = first[0].lstrip("#% ")
    titles = sum(bool(row) and not _is_comment(row) for row in rows[:start])
    return Heading(
        column_names(first if named else [""] * len(first)), named, start + named, titles
    )


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "%"))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows[:_COMPARED_ROWS] if row and not _is_comment(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _first_row(rows: Sequence[Row]) -> int:
    """Past comments and titles. A row that may be a damaged event is no title."""
    width = _usual_width(rows)
    for index, row in enumerate(rows):
        filled = [field for field in row if field]
        # Ids may start with a hash, but then no space follows it.
        comment = _is_comment(row) and (len(row) != width or row[0][1:2] in ("", " "))
        title = len(filled) == 1 and width > 1 and bool(_TITLE.search(filled[0]))
        if filled and not comment and not title:
            return index
    raise InputError("It holds no events.")


def _has_header(first: Row, rest: Sequence[Row], options: ReadOptions) -> bool:
    if (given := options.get("header")) is not None:
        return given
    rest = [row for row in rest if len(row) == len(first)]
    if any(_is_value(field) for field in first):
        return False
    columns = list(zip(*rest, strict=True))
    if any(field in column for field, column in zip(first, columns, strict=False) if field):
        return False
    for field, column in zip(first, columns, strict=False):
        if field and sum(map(_is_value, column)) > len(column) / 2:
            return True
    if any(map(is_known, first)):
        return True
    if all(re.search(r"\d", field) for field in first if field):
        return False
    raise InputError(
        f"Its first row ({listed(first)}) may be a header or an event. "
        "Say which with --header or --no-header."
    )


def _is_value(field: str) -> bool:
    """A number or a date, which no header would hold."""
    return bool(re.fullmatch(r"\s*[-+]?\d[-+\d.,/: TZe]*", field))
