"""A second table that describes the items, or the users."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.ids import positions
from aftertaste.log.log import Log
from aftertaste.log.names import find, is_key, named_for, plain
from aftertaste.reading.alignment import align
from aftertaste.reading.columns.values import PADDING, BadValue, as_ids, share_numeric, unpadded
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.opening import explained, locate
from aftertaste.reading.sources.table import Batch, Table
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import InputError

_SEVERAL = "|"  # between an item's genres, as in MovieLens
_VECTOR = r"(?i)\[(?=[^.]*\.)([-+\d.e,\s]|nan|inf)+\]"
_CURE_BY_OPTION = r"\. [^.]*--(sheet|header|delimiter|layout)\b.*"
# MovieLens' lists of films and people have no header, and are known by delimiter and width.
_MOVIELENS_NAMES = {
    ("item", "'::'-separated text", 3): ("title", "genres"),
    ("item", "pipe-separated text", 24): ("title",),
    ("user", "'::'-separated text", 5): ("gender", "age", "occupation", "zip"),
    ("user", "pipe-separated text", 5): ("age", "gender", "occupation", "zip"),
}


@dataclass(frozen=True)
class Attributes:
    role: str  # "item" or "user"
    ids: pl.Series
    values: pl.DataFrame  # one row for each of `ids`
    files: tuple[Path, ...]

    def joined(self, log: Log) -> Log:
        """Those of items get a row an item. Those of users join the events' other columns."""
        ids = log.item_ids if self.role == "item" else log.user_ids
        rows = pl.Series(self._rows(ids)).replace(-1, None)
        values = self.values.select(pl.all().gather(rows))
        if self.role == "item":
            return replace(log, item_attributes=values)
        taken = {*log.columns.columns, *log.item_attributes.columns}
        named = (x.alias(f"user {x.name}" if x.name in taken else x.name) for x in values)
        columns = (_compact(each).gather(log.user) for each in named)
        return replace(log, columns=log.columns.with_columns(*columns))

    def listed_in(self, log: Log) -> Log:
        """With this table's other items at the end of the catalogue. They have no values yet."""
        rows, unknown = self._rows(log.item_ids), np.ones(len(self.ids), bool)
        unknown[rows[rows >= 0]] = False
        others = Log(log.user[:0], log.item[:0], log.user_ids.clear(), self.ids.filter(unknown))
        longer = align(others, log)
        return replace(log, item_ids=longer.item_ids, item_attributes=longer.item_attributes)

    def count_lacking(self, log: Log) -> int:
        ids = log.item_ids if self.role == "item" else log.user_ids
        lacking = int((self._rows(ids) < 0).sum())
        if lacking == len(ids):
            option = "--attributes" if self.role == "item" else "--user-attributes"
            raise InputError(
                f"No {self.role} of the log is in the {option} table: the log has ids such as "
                f"{ids[0]!r}, and the table such as {self.ids.first()!r}. Ids must be spelt "
                "alike, in the table's first column or one named as the log's is."
            )
        return lacking

    def _rows(self, ids: pl.Series) -> Int32s:
        """Each id's row, or -1. Either table may be of a kind that keeps an id's padding."""
        rows = positions(ids, self.ids)
        if (rows >= 0).all():
            return rows
        return np.where(rows < 0, positions(unpadded(ids), unpadded(self.ids)), rows)


def _compact(values: pl.Series) -> pl.Series:
    if values.dtype != pl.String:
        return values
    return values.cast(pl.Enum(values.drop_nulls().unique().sort()))


def read_attributes(source: Any, role: str, column: str, encoding: str | None) -> Attributes:
    """`column` is the log's name for the items, or the users."""
    options = ReadOptions(encoding=encoding, layout="events")
    options["item" if role == "item" else "user"] = column
    with explained(source), _without_the_logs_options(column):
        located = locate(source, options)
        table = located.open()
        key = _key(table, role, column)
        names = [name for name, dtype in table.sample.schema.items() if _is_flat(dtype)]
        frames = [_tidied(batch, table, key) for batch in table.batches(names)]
        if not sum(frame[key].count() for frame in frames):
            raise InputError(f"It lists no {role}.")
        frame = _a_row_an_id(pl.concat(frames, how="vertical_relaxed").drop_nulls(key), key)
        values = frame.drop(key)
        if not table.named:
            titles = _MOVIELENS_NAMES.get((role, table.format, frame.width), ())
            values = values.rename(dict(zip(values.columns, titles, strict=False)))
        return Attributes(role, frame[key], values, located.files)


@contextmanager
def _without_the_logs_options(column: str) -> Iterator[None]:
    """Options such as `--sheet` apply to the log, and so cure nothing in a second file."""
    try:
        yield
    except InputError as error:
        cause, cures = re.subn(_CURE_BY_OPTION, ".", error.message)
        if not cures:
            raise
        cure = f"Save the table by itself as CSV, with a header that calls its ids {column!r}."
        raise InputError(f"{cause} {cure}") from error


def _is_flat(dtype: pl.DataType) -> bool:
    """Single values, lists of labels, or vectors."""
    return not dtype.is_nested() or dtype == pl.List(pl.String) or _is_vector(dtype)


def _is_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float()


def holds_vectors(values: pl.Series) -> bool:
    """Whether an attribute has texts such as `[0.1, -2]`. That is how every vector is kept, as a
    CSV file keeps it, so that whatever reads attributes meets single values only."""
    texts = (text for text in values if text) if values.dtype == pl.String else iter(())
    return bool(re.fullmatch(_VECTOR, next(texts, "")))


def as_vectors(values: pl.Series) -> pl.Series:
    """Lists of floats, for an attribute that `holds_vectors`."""
    return values.str.extract_all(r"[^\[\],\s]+").cast(pl.List(pl.Float32), strict=False)


def _tidied(batch: Batch, table: Table, key: str) -> pl.DataFrame:
    cells = batch.cells.with_columns(pl.col(pl.List(pl.String)).list.sort().list.join(_SEVERAL))
    for name in (name for name, dtype in cells.schema.items() if _is_vector(dtype)):
        numbers = pl.col(name).cast(pl.List(pl.Float32)).cast(pl.List(pl.String))
        cells = cells.with_columns(
            pl.format("[{}]", numbers.list.join(",", ignore_nulls=False))
            .replace("[]", None)
            .alias(name)
        )
    texts = pl.col(pl.String).exclude(key)
    cells = cells.with_columns(
        texts.str.strip_chars(PADDING).str.normalize("NFC").replace("", None)
    )
    try:
        return cells.with_columns(as_ids(unpadded(cells[key]) if table.padded else cells[key]))
    except BadValue as bad:
        raise InputError(f"At {batch.place(bad.position)}, {bad.problem}") from None


def _a_row_an_id(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """An item on several rows has all their labels. Its numbers must agree."""
    if frame[key].is_unique().all():
        return frame
    grouped = frame.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().unique().sort())
    for lists in grouped.drop(key):
        if not (several := lists.list.len() > 1).any():
            values = lists.list.first()
        elif share_numeric(frame[lists.name]) > 0.9 and not is_key(lists.name):
            raise InputError(
                f"The id {grouped[key].filter(several)[0]!r} has rows that differ in "
                f"{lists.name!r}. Keep one number for each id, or remove that column."
            )
        else:
            values = lists.cast(pl.List(pl.String)).list.join(_SEVERAL).replace("", None)
        grouped = grouped.with_columns(values)
    return grouped


def _key(table: Table, role: str, column: str) -> str:
    names = [name for name, dtype in table.sample.schema.items() if not dtype.is_nested()]
    if not names or sum(map(_is_flat, table.sample.dtypes)) < 2:
        raise InputError(f"It needs a column of {role}s, and at least one attribute.")
    usual = list(named_for(names, role))
    bare = [name for name in names if plain(name) == "id"]
    likely = usual[:1] if usual and is_key(usual[0]) else bare + usual + names
    key = (find(column, names) or likely[0]) if table.named else names[0]
    table.check_ids(key)
    return key
