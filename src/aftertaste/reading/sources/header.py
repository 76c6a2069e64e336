"""Finding where a table starts, and whether its first row names the columns.

The header is an early row that names both the items and the users or sessions. Failing that, the
table starts past any comments and titles, and `_has_header` judges its first row. A header may have
two rows, of which the upper names *groups* of columns, as merged cells in a spreadsheet do.

A row is *marked* if it opens as a comment does, and a *value* is a number or a date.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from aftertaste.log.names import is_key, is_known, listed, plain, rank, untyped
from aftertaste.reading.columns.values import MISSING
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.table import NoRows, column_names
from aftertaste.runtime.errors import InputError

_TITLE_ROWS = 50  # among which the header is sought
_COMPARED_ROWS = 100
_BARE = ("id", "name", "title")  # names that say little without their group's
_TITLE = re.compile(r"[^\W\d]{2}.* |^sep=")  # words, or the delimiter as declared for Excel

Row = Sequence[str]  # a field for each cell, and none if the row is blank


@dataclass(frozen=True)
class Heading:
    names: list[str]
    named: bool  # whether there is a header; if not, `names` are positions
    numeric: list[bool]  # whether each column's first values are numbers or dates
    skipped: Mapping[str, int]  # the rows above the first event, by kind
    field_types: dict[str, str]  # RecBole's, such as `token` for `user_id:token`

    @property
    def height(self) -> int:
        return sum(self.skipped.values())

    def fits(self, row: Row) -> bool:
        return _fits(row, self.numeric)


def find_heading(rows: Sequence[Row], options: ReadOptions) -> Heading:
    start = named_header(rows, options)
    named = start is not None
    if start is None:
        start = _first_row(rows)
    if options.get("header") is not False and _heads_groups(rows[start:]):
        named, first = True, _names_under_groups(rows[start], rows[start + 1])
        start += 1
    else:
        first = list(rows[start])
        named = named or _has_header(first, _columns(rows[start + 1 :], len(first)), options)
    if named and _is_marked(first) and is_known(first[0]):
        first[0] = first[0].lstrip("#% ")
    above = ("blank" if not x else "comment" if _is_marked(x) else "title" for x in rows[:start])
    names = column_names(first if named else [""] * len(first))
    types = (title.removeprefix(untyped(title))[1:] for title in first)
    return Heading(
        names=names,
        field_types={name: kind for name, kind in zip(names, types, strict=True) if kind and named},
        named=named,
        numeric=_numeric(rows[start + named :], len(first)),
        skipped=Counter([*above, *["header"] * named]),
    )


def named_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """The row that names the user's and the item's columns. A title may do so too, in passing."""
    if options.get("header") is False:
        return None
    top = rows[:_TITLE_ROWS]
    width = _usual_width(rows)
    found = [index for index, row in enumerate(top) if len(row) > 1 and _names_ids(row, options)]
    fitting = [index for index in found if len(top[index]) == width]
    return next(iter(fitting or [index for index in found if not _is_marked(top[index])]), None)


def is_comment(row: Row, numeric: Sequence[bool]) -> bool:
    """Ids may start with # or % too, but then the rest of the row is like other rows."""
    return _is_marked(row) and (row[0] in ("#", "%") or not _fits(row[1:], numeric[1:]))


def _is_marked(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "%", "```"))


def _fits(row: Row, numeric: Sequence[bool]) -> bool:
    """Whether the row has the table's width, and a value or nothing in each numeric column."""
    cells = (field.strip(' "') for field, number in zip(row, numeric, strict=False) if number)
    return len(row) == len(numeric) and all(not cell or _is_value(cell) for cell in cells)


def _names_ids(row: Row, options: ReadOptions) -> bool:
    words = [field for field in row[:1000] if not field.isdecimal()]

    def names(role: str) -> bool:
        given = options.get(role)
        if isinstance(given, str) and not given.isdecimal():
            return plain(given) in map(plain, words)
        return any(rank(word, role) is not None for word in words)

    return names("item") and (names("user") or names("session"))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if row and not _is_marked(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _columns(rows: Sequence[Row], width: int) -> list[Row]:
    regular = [row for row in rows if len(row) == width and not _is_marked(row)]
    return list(zip(*regular[:_COMPARED_ROWS], strict=True)) or [()] * width


def _numeric(rows: Sequence[Row], width: int) -> list[bool]:
    filled = (list(filter(None, column)) for column in _columns(rows, width))
    return [bool(cells) and all(map(_is_value, cells)) for cells in filled]


def _first_row(rows: Sequence[Row]) -> int:
    """Past comments and titles. A row that may be a damaged event is no title."""
    width = _usual_width(rows)
    numeric = _numeric(rows[len(rows) // 2 :], width)
    for index, row in enumerate(rows):
        filled = [field for field in row if field]
        title = len(filled) == 1 and width > 1 and bool(_TITLE.search(filled[0][:200]))
        if filled and not title and not (width and is_comment(row, numeric)):
            return index
    raise NoRows


def _heads_groups(rows: Sequence[Row]) -> bool:
    """Whether the first row only groups the columns, which the second names."""
    if len(rows) < 2 or len(rows[0]) != len(rows[1]) or any(map(_is_value, rows[1])):
        return False
    upper, lower = rows[:2]
    above, below = (any(is_known(field) and is_key(field) for field in row) for row in rows[:2])
    if below and not above:
        return True
    columns, numeric = _columns(rows[2:], len(lower)), _numeric(rows[2:], len(lower))
    cells = list(zip(upper, lower, columns, numeric, strict=True))
    if any(_is_value(top) or (name and name in column) for top, name, column, _ in cells):
        return False
    # A merged cell is saved once, with empty cells after it, or else over each of its columns.
    merged = any(lower[at] and upper[at] in ("", upper[at - 1]) for at in range(1, len(upper)))
    over_numbers = any(number and name.casefold() not in MISSING for _, name, _, number in cells)
    usual = any(is_known(name) or plain(name) in _BARE for name in lower)
    if merged:
        return over_numbers or usual
    return over_numbers and usual and not any(map(is_known, upper))


def _names_under_groups(upper: Row, lower: Row) -> list[str]:
    """The lower row's names. One that says too little, such as `id`, gets its group's too."""
    groups: Iterable[str] = accumulate(upper, lambda before, cell: cell or before)
    counts = Counter(lower)
    names = []
    for top, group, name in zip(upper, groups, lower, strict=True):
        unclear = counts[name] > 1 or (plain(name) in _BARE and is_known(group))
        names.append(top if not name else f"{group} {name}" if unclear else name)
    return names


def _has_header(first: Row, columns: Sequence[Row], options: ReadOptions) -> bool:
    """Yes if the row is unlike the `columns` below it, or has a usual name. Doubt is refused."""
    if (given := options.get("header")) is not None:
        return given
    if any(map(_is_value, first)):
        return False
    pairs = [(field, column) for field, column in zip(first, columns, strict=True) if field]
    if any(field in column for field, column in pairs):
        return False
    if any(sum(map(_is_value, column)) > len(column) / 2 for _, column in pairs):
        return True
    if any(column and column[0][:1] == "{" != field[0] for field, column in pairs):  # JSON
        return True
    given_names = {plain(str(options.get(role))) for role in ("user", "item") if options.get(role)}
    if any(is_known(field) or plain(field) in given_names for field, _ in pairs):
        return True
    if all(re.search(r"\d", field) for field, _ in pairs):
        return False
    raise InputError(
        f"Its first row ({listed(first)}) may be a header or an event. "
        "Say which with --header or --no-header. If each line lists items, give --layout lists."
    )


def _is_value(field: str) -> bool:
    """A number or a date, which no header would hold."""
    return bool(re.fullmatch(r"\s*[-+]?\d[-+\d.,/: TZe]*", field))
