"""Two forms in which the field's benchmarks ship: a line a user, and the Netflix Prize's."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.header import Row, named_header
from aftertaste.reading.sources.table import Batch, Table, first_rows
from aftertaste.reading.sources.text import Text
from aftertaste.runtime.errors import InputError

_ID = r"[^\s,;]+"
_NUMBERED = re.compile(r"[A-Za-z_]*\d\w*")
_TITLE_LINES = 5
_NETFLIX_COLUMNS = ["user", "item", "rating", "date"]

_text = pl.col("text")


def has_a_line_a_user(lines: Sequence[str], rows: Sequence[Row], options: ReadOptions) -> bool:
    """Whether each line holds a new id, and then any number of others. `rows` are their fields."""
    layout = options.get("layout")
    if layout is not None:
        return layout == "lists" and not options.get("item") and named_header(rows, options) is None
    body = [line for line in lines[_titles(lines) :] if not line.startswith(("#", "%"))]
    lists = [ids for line in body if (ids := re.findall(_ID, line[:100_000]))]
    widths = {len(row) for row in rows[_titles(lines) :] if row}
    return (
        (len(widths) > 1 or widths == {2})  # else it is a table, perhaps with empty cells
        and len(set(map(len, lists))) > 2
        and len({ids[0] for ids in lists}) == len(lists)
        and all(_NUMBERED.fullmatch(each) for ids in lists for each in ids[:20])
        and named_header(rows, options) is None
    )


def _titles(lines: Sequence[str]) -> int:
    """How many lines, such as a header, stand above the first that holds only numbered ids."""
    ids = (re.findall(_ID, line[:200]) for line in lines[:_TITLE_LINES])
    return next((at for at, x in enumerate(ids) if x and all(map(_NUMBERED.fullmatch, x))), 0)


def sequences_table(text: Text) -> Table:
    """The columns are `user`, and `item`, which holds lists."""
    titles = _titles(text.first_lines)

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        ids = _text.str.extract_all(_ID)
        for block in text.blocks(titles):
            filled = block.lines().filter(_text.str.contains(_ID))
            rows = filled.filter(~_text.str.contains("^[#%]"))
            rows = rows.with_columns(user=ids.list.first(), item=ids.list.slice(1))
            skipped = {"blank": len(block) - len(filled), "comment": len(filled) - len(rows)}
            yield _batch(rows, names, skipped)

    sample = first_rows(batches(["user", "item"]), ["user", "item"])
    return Table("a line a user", sample, batches, small=True, skipped={"title": titles})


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
