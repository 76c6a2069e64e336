"""A second table that describes the items."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.log.names import find, is_key, plain, rank
from aftertaste.reading.columns.values import BadValue, as_ids, unpadded
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.opening import explained, open_source
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.errors import InputError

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
        rows = pl.int_range(len(self.items), eager=True)
        found = item_ids.replace_strict(self.items, rows, default=None, return_dtype=pl.Int64)
        return self.values.select(pl.all().gather(found))

    def count_lacking(self, item_ids: pl.Series) -> int:
        lacking = len(item_ids) - int(item_ids.is_in(self.items.implode()).sum())
        if lacking == len(item_ids):
            raise InputError(
                f"No item of the log is in the --attributes table: the log has ids such as "
                f"{item_ids[0]!r}, and the table such as {self.items.first()!r}. Ids must be "
                "spelt alike, in the table's first column or one named as the log's is."
            )
        return lacking


def read_attributes(source: Any, item_column: str, encoding: str | None) -> Attributes:
    with explained(source):
        opened = open_source(source, ReadOptions(encoding=encoding))
        table = opened.table
        frame = pl.concat([table.sample.clear(), *table.batches()], how="diagonal_relaxed")
        key = _key(table, item_column)
        try:
            items = as_ids(unpadded(frame[key]) if table.padded else frame[key])
        except BadValue as bad:
            raise InputError(f"At {table.locate(bad.position)}, {bad.problem}") from None
        flat = [name for name, dtype in frame.schema.items() if not dtype.is_nested()]
        frame = frame.with_columns(items)[flat].drop_nulls(key).unique(maintain_order=True)
        if not len(frame):
            raise InputError("It lists no item.")
        if len(repeated := frame[key].filter(frame[key].is_duplicated())):
            raise InputError(f"Item {repeated[0]!r} has rows that differ. Keep one row an item.")
        values = frame.drop(key)
        if not table.named:
            names = _MOVIELENS_NAMES.get((table.format, frame.width), ())
            values = values.rename(dict(zip(values.columns, names, strict=False)))
        return Attributes(frame[key], values, opened.files)


def _key(table: Table, item_column: str) -> str:
    names = table.sample.columns
    if len(names) < 2:
        raise InputError("It needs a column of items, and at least one attribute.")
    if not table.named:
        return names[0]
    ranks = {name: rank(name, "item") for name in names}
    usual = sorted((name for name in names if ranks[name] is not None), key=lambda n: ranks[n] or 0)
    bare = [name for name in names if plain(name) == "id"]
    return (
        find(item_column, names)
        or (usual[:1] if usual and is_key(usual[0]) else bare + usual + names)[0]
    )
