"""Which of a folder's files are the log, and whether they are parts of one table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from aftertaste.log.names import listed, plain
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources.failures import failures_named
from aftertaste.reading.sources.listing import EMPTY, Listing
from aftertaste.reading.sources.merging import (
    CHOOSE_FILES,
    Merged,
    Part,
    disagreement,
    merge,
    text_part,
)
from aftertaste.reading.sources.parquet import parquet_part
from aftertaste.reading.sources.signatures import PARQUET
from aftertaste.reading.sources.table import NoRows, Table
from aftertaste.reading.sources.text import BLOCK_BYTES
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.paths import RATINGS_FILE

NETFLIX_FILE = re.compile(r"(mv|combined_data)_[^/]*\.txt[^/]*")
_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|gz|zst|zip))+$", re.IGNORECASE)


def choose_files(listing: Listing) -> None:
    """Keep only the log of a data set that ships with other tables, as MovieLens does."""
    if not listing.formats:
        nothing = "There is no such file, and none of events that matches it as a pattern."
        nothing = nothing if listing.is_pattern else "It holds no file of events."
        raise InputError(" ".join([nothing, *listing.notes()]))
    if listing.has_parquet:
        _refuse_strays(listing)
    if listing.has_parquet or listing.is_pattern:
        return
    movies = [name for name in listing.formats if NETFLIX_FILE.fullmatch(name)]
    usual = [name for name in listing.formats if RATINGS_FILE.fullmatch(name)]
    if len(usual) > 1 and not movies:
        raise InputError(f"Each of {listed(usual)} may be the log. To choose, {CHOOSE_FILES}.")
    if movies or usual:
        listing.keep_only(movies or usual, "other files of the data set")


def _refuse_strays(listing: Listing) -> None:
    part = next(name for name, kind in listing.formats.items() if kind == PARQUET)
    for name, kind in listing.formats.items():
        if kind == EMPTY:
            raise _empty(name)
        if kind != PARQUET:
            raise disagreement(f"{part!r} is Parquet, and {name!r} is {kind or 'not'}")


def _empty(name: str) -> InputError:
    return InputError(
        f"{name!r} is empty, as if its writing or copying had failed. Get it again, or remove it."
    )


def merge_parquet(listing: Listing, options: ReadOptions) -> Merged:
    parts = []
    for name in listing.formats:
        with failures_named(name):
            parts.append(parquet_part(listing.path(name), name))
    return merge(parts, options)


def merge_text(listing: Listing, options: ReadOptions, open_file: Callable[[Path], Table]) -> Table:
    """Files that are not Parquet, as one table."""
    _refuse_copies(list(listing.formats))
    tables: list[Table] = []  # without their rows
    parts: list[Part] = []
    skipped: Counter[str] = Counter()
    no_rows = []
    for name in listing.formats:
        table = None
        with failures_named(name), suppress(NoRows):
            table = open_file(listing.root / name)
        skipped.update(table.skipped if table else {})
        if table is None or table.sample.is_empty():
            no_rows.append(PurePosixPath(name).name)
            continue
        parts.append(text_part(name, table))
        tables.append(replace(table, sample=table.sample.clear()))
        _refuse_unrelated(parts[0].name, tables[0], name, tables[-1])
    if not tables:
        raise NoRows
    # A file with a header is never empty, unless Spark or Hive says that it has finished.
    for name in (name for name, kind in listing.formats.items() if kind == EMPTY):
        marks = (listing.root / folder / "_SUCCESS" for folder in PurePosixPath(name).parents)
        if skipped["header"] and not any(mark.exists() for mark in marks):
            raise _empty(name)
    notes = [f"Files without rows ({len(no_rows):,}): {listed(no_rows)}."] * bool(no_rows)
    names = [PurePosixPath(part.name).name for part in parts]
    if len(set(map(_series, names))) > 1:  # such as train.csv and test.csv
        notes.append(f"Files that were read as one table ({len(names):,}): {listed(names)}.")
    pairs = list(zip(parts, tables, strict=True))
    like = replace(
        tables[0],
        small=sum((listing.root / part.name).stat().st_size for part in parts) < BLOCK_BYTES
        and all(table.small for table in tables),
        padded=any(table.padded for table in tables),
        skipped=skipped,
        rounded={x: f"{at} of {p.name!r}" for p, table in pairs for x, at in table.rounded.items()},
        notes=tuple(notes),
    )
    return merge(parts, options, named=like.named).table(like)


def _series(name: str) -> str:
    """What comes before the number or date in a file's name."""
    return re.split(r"\d", PurePosixPath(name).name)[0]


def _refuse_copies(names: Sequence[str]) -> None:
    stems: dict[str, str] = {}
    for name in names:
        if (other := stems.setdefault(_SUFFIXES.sub("", name), name)) != name:
            raise InputError(
                f"{other!r} and {name!r} seem to be one file in two forms, whose events would "
                f"count twice. Remove one, or {CHOOSE_FILES}."
            )


def _refuse_unrelated(first_name: str, first: Table, name: str, table: Table) -> None:
    """Parts of one table have one format, and the same columns or else names in one series."""
    formats = {re.sub(".*-separated ", "", each.format) for each in (first, table)}
    columns, others = first.sample.columns, table.sample.columns
    if len(formats) > 1:
        difference = f"is {first.format}", f"is {table.format}"
    elif first.named != table.named:
        difference = ("has a header", "has none") if first.named else ("has no header", "has one")
    elif not first.named and len(columns) != len(others):
        difference = f"has {len(columns)} columns", f"has {len(others)}"
    elif _series(first_name) != _series(name) and set(map(plain, columns)) != set(
        map(plain, others)
    ):
        difference = f"has the columns {listed(columns)}", f"has {listed(others)}"
    else:
        return
    raise disagreement(f"{first_name!r} {difference[0]}, and {name!r} {difference[1]}")
