"""A second table that describes the items."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.log.ids import positions
from aftertaste.log.names import find, is_key, plain, rank
from aftertaste.reading.columns.values import BadValue, as_ids, share_numeric, unpadded
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.opening import explained, locate
from aftertaste.reading.sources.table import Batch, Table
from aftertaste.runtime.errors import InputError

_SEVERAL = "|"  # between an item's genres, as in MovieLens
# MovieLens' lists of films have no header, and are known by their delimiter and width.
_MOVIELENS_NAMES = {
    ("'::'-separated text", 3): ("title", "genres"),
    ("pipe-separated text", 24): ("title",),
}


@dataclass(frozen=True)
class Attributes:
    items: pl.Series
    values: pl.DataFrame  # one row for each of `items`
    files: tuple[Path, ...]

    def of(self, item_ids: pl.Series) -> pl.DataFrame:
        """A row for each of these items, empty for those that the table lacks."""
        rows = pl.Series(positions(item_ids, self.items)).replace(-1, None)
        return self.values.select(pl.all().gather(rows))

    def count_lacking(self, item_ids: pl.Series) -> int:
        lacking = int((positions(item_ids, self.items) < 0).sum())
        if lacking == len(item_ids):
            raise InputError(
                f"No item of the log is in the --attributes table: the log has ids such as "
                f"{item_ids[0]!r}, and the table such as {self.items.first()!r}. Ids must be "
                "spelt alike, in the table's first column or one named as the log's is."
            )
        return lacking


def read_attributes(source: Any, item_column: str, encoding: str | None) -> Attributes:
    with explained(source):
        located = locate(source, ReadOptions(encoding=encoding, layout="events"))
        table = located.open()
        key = _key(table, item_column)
        names = [name for name, dtype in table.sample.schema.items() if _is_flat(dtype)]
        frames = [_tidied(batch, table, key) for batch in table.batches(names)]
        if not sum(frame[key].count() for frame in frames):
            raise InputError("It lists no item.")
        frame = _a_row_an_item(pl.concat(frames, how="vertical_relaxed").drop_nulls(key), key)
        values = frame.drop(key)
        if not table.named:
            titles = _MOVIELENS_NAMES.get((table.format, frame.width), ())
            values = values.rename(dict(zip(values.columns, titles, strict=False)))
        return Attributes(frame[key], values, located.files)


def _is_flat(dtype: pl.DataType) -> bool:
    """Single values, or lists of labels."""
    return not dtype.is_nested() or dtype == pl.List(pl.String)


def _tidied(batch: Batch, table: Table, key: str) -> pl.DataFrame:
    cells = batch.cells.with_columns(pl.col(pl.List(pl.String)).list.sort().list.join(_SEVERAL))
    texts = pl.col(pl.String).exclude(key)
    cells = cells.with_columns(texts.str.strip_chars().str.normalize("NFC").replace("", None))
    try:
        return cells.with_columns(as_ids(unpadded(cells[key]) if table.padded else cells[key]))
    except BadValue as bad:
        raise InputError(f"At {batch.place(bad.position)}, {bad.problem}") from None


def _a_row_an_item(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """An item on several rows has all their labels. Its numbers must agree."""
    if frame[key].is_unique().all():
        return frame
    grouped = frame.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().unique().sort())
    for lists in grouped.drop(key):
        if not (several := lists.list.len() > 1).any():
            values = lists.list.first()
        elif share_numeric(frame[lists.name]) > 0.9 and not is_key(lists.name):
            raise InputError(
                f"Item {grouped[key].filter(several)[0]!r} has rows that differ in "
                f"{lists.name!r}. Keep one number an item, or remove that column."
            )
        else:
            values = lists.cast(pl.List(pl.String)).list.join(_SEVERAL).replace("", None)
        grouped = grouped.with_columns(values)
    return grouped


def _key(table: Table, item_column: str) -> str:
    names = [name for name, dtype in table.sample.schema.items() if not dtype.is_nested()]
    if not names or sum(map(_is_flat, table.sample.dtypes)) < 2:
        raise InputError("It needs a column of items, and at least one attribute.")
    ranks = {name: each for name in names if (each := rank(name, "item")) is not None}
    usual = sorted(ranks, key=ranks.__getitem__)
    bare = [name for name in names if plain(name) == "id"]
    likely = usual[:1] if usual and is_key(usual[0]) else bare + usual + names
    key = (find(item_column, names) or likely[0]) if table.named else names[0]
    table.check_ids(key)
    return key
