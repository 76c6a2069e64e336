"""Two forms in which the field's benchmarks ship: a list a line, and the Netflix Prize's.

    lists      7 101 205 318      a user, and then their items
    baskets    tea,jam,bread      items alone; each line counts as a user
    Netflix    101:               an item, above its lines of user,rating,date

Lists are recognised without `--layout` only if their ids are *numbered*, as `17` or `item_17` are.
"""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from aftertaste.log.names import rank, singular
from aftertaste.reading.columns.values import PADDING
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.header import Row, named_header
from aftertaste.reading.sources.table import Batch, Table, first_rows
from aftertaste.reading.sources.text import Text
from aftertaste.runtime.errors import InputError

_ID = r"[^\s,;]+"
_NUMBERED = re.compile(r"[A-Za-z_]*\d\w*")
_QUOTED = r'"(?:[^"]|"")*"'
_USERS, _BASKETS = "a line a user", "a line a basket"
LAYOUT_OF_LINES = {_USERS: "lists", _BASKETS: "baskets"}  # by the table's format
_TITLE_LINES = 5
_FEW_LINES = 20  # up to so many baskets may all open with different items by chance
_NETFLIX_COLUMNS = ["user", "item", "rating", "date"]

_text = pl.col("text")


def has_a_list_a_line(lines: Sequence[str], rows: Sequence[Row], options: ReadOptions) -> bool:
    """Whether each line holds a new id, and then any number of others. `rows` are their fields."""
    layout = options.get("layout")
    if layout is not None:
        is_table = named_header(rows, options) is not None or _heads_lists(rows)
        return layout in ("lists", "baskets") and not options.get("item") and not is_table
    body = [line for line in lines[_title_lines(lines) :] if not line.startswith(("#", "%"))]
    lists = [ids for line in body if (ids := re.findall(_ID, line[:100_000]))]
    widths = {len(row) for row in rows[_title_lines(lines) :] if row}
    return (
        (len(widths) > 1 or widths == {2})  # else it is a table, perhaps with empty cells
        and len(set(map(len, lists))) > 2
        and len({ids[0] for ids in lists}) == len(lists)
        and all(_NUMBERED.fullmatch(each) for ids in lists for each in ids[:20])
        and named_header(rows, options) is None
    )


def _heads_lists(rows: Sequence[Row]) -> bool:
    """Whether it is a table with several columns, of which one is called `items` or the like."""
    plural = (name for name in rows[0] if singular(name) != name)
    has_lists = any(rank(singular(name), "item") is not None for name in plural)
    return has_lists and {len(row) for row in rows if row} == {len(rows[0])} != {1}


def _title_lines(lines: Sequence[str]) -> int:
    """How many lines, such as a header, stand above the first that holds only numbered ids."""
    ids = (re.findall(_ID, line[:200]) for line in lines[:_TITLE_LINES])
    return next((at for at, x in enumerate(ids) if x and all(map(_NUMBERED.fullmatch, x))), 0)


def sequences_table(text: Text, options: ReadOptions, delimiter: str | None) -> Table:
    """The columns are `user`, and `item`, which holds lists. A basket's user is its line."""
    lines = text.first_lines
    titles = _title_lines(lines) if _are_numbered(lines[_title_lines(lines) :]) else 0
    titles = titles or _has_header(lines, options)
    body = pl.Series("text", lines[titles:], pl.String).str.strip_chars()
    body = body.filter(body.str.contains(_ID) & ~body.str.contains("^[#%]"))
    ids = _ids_of_line(body, delimiter)
    has_users = _open_with_users(body.to_frame().select(ids).to_series().to_list(), options)
    user = ids.list.first() if has_users else pl.col("number").cast(pl.String)

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        for block in text.blocks(titles):
            filled = block.lines().filter(_text.str.contains(_ID))
            rows = filled.filter(~_text.str.contains("^[#%]"))
            rows = rows.with_columns(user=user, item=ids.list.slice(int(has_users)))
            skipped = {"blank": len(block) - len(filled), "comment": len(filled) - len(rows)}
            yield _batch(rows, names, skipped)

    sample = first_rows(batches(["user", "item"]), ["user", "item"])
    form, skipped = _USERS if has_users else _BASKETS, {"title": titles}
    return Table(form, sample, batches, small=True, rows_are_users=not has_users, skipped=skipped)


def _are_numbered(lines: Sequence[str]) -> bool:
    """Whether the lines hold only ids with digits, which no space can be a part of."""
    ids = (re.findall(_ID, line[:1000])[:20] for line in lines if not line.startswith(("#", "%")))
    return all(_NUMBERED.fullmatch(each) for line in ids for each in line)


def _has_header(lines: Sequence[str], options: ReadOptions) -> int:
    """1 for a first line such as `items` or `user,Item 1,Item 2`, and else 0."""
    if (given := options.get("header")) is not None:
        return int(given)
    last = re.split("[,;|\t]", lines[0].rstrip(',;|\t"'))[-1].strip('" ')
    is_name = rank(singular(last.rstrip("0123456789")), "item") is not None
    numbers = re.findall(r"\d+", lines[0])
    counts_up = numbers == [str(number + 1) for number in range(len(numbers))]
    is_heading = bool(numbers) or rank(last, "item") in (0, 1) or singular(last) != last
    return int(is_name and counts_up and is_heading and not any(last in x for x in lines[1:]))


def _ids_of_line(lines: pl.Series, delimiter: str | None) -> pl.Expr:
    """A line's ids. Names keep their spaces, if any other mark parts them."""
    if delimiter is None and _are_numbered(lines.to_list()):
        return _text.str.extract_all(_ID)
    text = _text
    if lines.str.contains(r'^"[^"]*"$|^[^",;|\t]*$').all():  # one column, as a spreadsheet saves it
        text = text.str.strip_chars('"')
    if lines.str.contains(r"^\[.*\]$").all():  # as Python prints a list
        text = text.str.strip_chars("[]").str.replace_all(r"(^|, ?)'([^']*)'", '$1"$2"')
    bare = lines.to_frame().select(text.str.replace_all(_QUOTED, "x")).to_series()
    if delimiter is None:
        counts = {mark: bare.str.count_matches(mark, literal=True).sum() for mark in "\t,;|"}
        delimiter = max(counts, key=counts.__getitem__) if any(counts.values()) else " "
        if bare.str.contains(r"^[^\t]+\t[^\t]*$").all():  # a user, a tab, and then a list
            inner = max(",;|", key=counts.__getitem__)
            delimiter = "\t" + (inner if counts[inner] else " ")
        elif bare.str.contains(r"^[^\s,;|]+ \S+$").all():  # the same, with a space
            delimiter += " "
    marks = pl.escape_regex(delimiter) + r"\t" * (" " in delimiter)
    entries = text.str.extract_all(rf"{_QUOTED}|[^\s{marks}][^{marks}]*")
    entry = pl.element().str.strip_chars(PADDING)
    unquoted = entry.str.head(-1).str.slice(1).str.replace_all('""', '"', literal=True)
    is_quoted = entry.str.contains(f"^{_QUOTED}$")
    return entries.list.eval(pl.when(is_quoted).then(unquoted).otherwise(entry))


def _open_with_users(lists: list[list[str]], options: ReadOptions) -> bool:
    """Whether each line's first id is a user, and not an item of a basket.

    An item that opens one basket comes later in others. A user's id does so only by chance, where
    users and items are both numbers, and then no two lines open alike.
    """
    if options.get("layout") == "baskets" or options.get("user") is not None:
        return options.get("layout") != "baskets"
    firsts = [ids[0] for ids in lists if ids]
    later = {each for ids in lists for each in ids[1:]}
    shared = [each for each in firsts if each in later]
    numbers = all(map(str.isdecimal, firsts))
    if not shared or (len(set(firsts)) == len(firsts) and (numbers or len(firsts) > _FEW_LINES)):
        return True
    if not numbers and 3 * len(shared) >= len(firsts):
        return False
    raise InputError(
        f"{shared[0][:40]!r} opens one line and comes later in another, so it is not clear whether "
        "lines open with a user. If they do, give --layout lists --user 1. If they hold only "
        "items, give --layout baskets."
    )


def is_netflix(lines: Sequence[str]) -> bool:
    return bool(re.fullmatch(r"\d+:\s*", next(filter(str.strip, lines), "")))


def netflix_table(texts: Sequence[Text]) -> Table:
    """A line with an item and a colon, then that item's ratings: user, rating and date."""

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        return (batch for text in texts for batch in _netflix_batches(text, names, len(texts) > 1))

    sample = first_rows(batches(_NETFLIX_COLUMNS), _NETFLIX_COLUMNS)
    return Table("Netflix Prize text", sample, batches, small=True, padded=True)


def _netflix_batches(text: Text, names: Sequence[str], among_many: bool) -> Iterator[Batch]:
    item, file = None, f" of {text.name!r}" if among_many else ""
    heads = _text.str.ends_with(":")
    for block in text.blocks():
        filled = block.lines().filter(_text != "")
        items = pl.when(heads).then(_text.str.strip_suffix(":")).forward_fill()
        filled = filled.with_columns(item=items.fill_null(pl.lit(item, pl.String)))
        item = filled["item"].last() or item
        rows = filled.filter(~heads).with_columns(_text.str.split(","))
        if len(malformed := rows.filter((_text.list.len() != 3) | pl.col("item").is_null())):
            raise InputError(
                f"Line {malformed['number'][0]}{file} is malformed: an item and a colon come "
                "first, then lines of user,rating,date. Correct or remove it."
            )
        rows = rows.with_columns(_text.list.to_struct(fields=["user", "rating", "date"]))
        skipped = {"blank": len(block) - len(filled), "item heading": len(filled) - len(rows)}
        yield _batch(rows.unnest("text"), names, skipped, file)


def _batch(
    rows: pl.DataFrame, names: Sequence[str], skipped: dict[str, int], file: str = ""
) -> Batch:
    return Batch(rows[list(names)], lambda row: f"line {rows['number'][row]}{file}", skipped)
