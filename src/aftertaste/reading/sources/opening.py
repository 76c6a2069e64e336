"""Choosing the reader for a source."""

import io
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from aftertaste.log.names import listed
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.personal import without_users
from aftertaste.reading.sources import datasets
from aftertaste.reading.sources.benchmark_forms import is_netflix, netflix_table
from aftertaste.reading.sources.buckets import list_objects
from aftertaste.reading.sources.delimited import delimited_table
from aftertaste.reading.sources.excel import excel_table
from aftertaste.reading.sources.failures import failures_named
from aftertaste.reading.sources.folders import NETFLIX_FILE, choose_files, merge_parquet, merge_text
from aftertaste.reading.sources.frames import as_frame, frame_table, matrix_market_table
from aftertaste.reading.sources.listing import Listing, list_files
from aftertaste.reading.sources.merging import merge
from aftertaste.reading.sources.parquet import parquet_part, parquet_table
from aftertaste.reading.sources.records import json_table
from aftertaste.reading.sources.signatures import (
    OLD_EXCEL,
    PARQUET,
    ZIP,
    binary_format,
    first_bytes,
)
from aftertaste.reading.sources.table import FileOrBytes, NoRows, Table
from aftertaste.reading.sources.text import Text
from aftertaste.results.archive import refuse_other_kind
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory
from aftertaste.runtime.paths import RATINGS_FILE, expand_home, is_in_bucket, is_url, refuse_secret

_IN_A_WORKBOOK = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@dataclass(frozen=True)
class Located:
    """A source that has been found. It can be opened again later, or in another process."""

    open: Callable[[], Table]
    files: tuple[Path, ...] = ()  # those read, then any folder or pattern that new ones would join


def name_of(source: Any) -> str:
    """Only a file's own name: reports get passed around, and its folders are nobody's business."""
    if not isinstance(source, str | os.PathLike):
        return "table"
    refuse_secret(source)
    name = Path(os.path.abspath(source)).name  # noqa: PTH100 (a link keeps its own name)
    return without_users(name)


def explained(source: Any) -> AbstractContextManager[None]:
    """Put the source's name on every refusal, and turn the libraries' errors into refusals."""
    return failures_named(name_of(source))


def locate(source: Any, options: ReadOptions) -> Located:
    if not isinstance(source, str | os.PathLike):
        return Located(partial(frame_table, as_frame(source)))
    if is_in_bucket(source) and (listing := listing_of(source)):
        return Located(partial(_open_listed, listing, options))  # no output can replace these
    path = expand_home(source).absolute()
    if str(source) in datasets.CHECKSUMS and not path.exists():
        path = datasets.fetch(str(source)).absolute()
    if archive := next(filter(_is_archive, path.parents), None):
        member = path.relative_to(archive).as_posix()
        return Located(partial(_open_file, archive, options, member), (archive,))
    if (listing := listing_of(source)) is not None:
        files = (listing.root / name for name in listing.formats)
        # Nothing that is written beside a data set's log joins it.
        is_data_set = not listing.is_pattern and all(map(RATINGS_FILE.fullmatch, listing.formats))
        folders = () if is_data_set else (*listing.linked_folders, path)
        return Located(partial(_open_listed, listing, options), (*files, *folders))
    if not path.exists():
        raise InputError(
            f"There is no file {str(source)!r}. Check the path, or name a data set to download: "
            f"{', '.join(datasets.CHECKSUMS)}."
        )
    refuse_other_kind(path, "log", "It")
    # A pipe can be read only once.
    readable = path if path.is_file() else path.read_bytes()
    return Located(partial(_open_file, readable, options), (path,))


def listing_of(source: str | os.PathLike[str]) -> Listing | None:
    """The files to read, if the source is a folder or a pattern, or lies in a bucket."""
    path = expand_home(source).absolute()
    if is_url(source) and not is_in_bucket(source):
        raise InputError(
            "It is a URL, and only those that start with `s3://` or `gs://`, given as text, are "
            "read. Download the file or folder, and give its path."
        )
    if listing := list_objects(source) if is_in_bucket(source) else list_files(path):
        choose_files(listing)
    return listing


def _open_listed(listing: Listing, options: ReadOptions) -> Table:
    paths = [listing.root / name for name in listing.formats]
    if listing.has_parquet:
        table = parquet_table(merge_parquet(listing, options))
    elif all(map(NETFLIX_FILE.fullmatch, listing.formats)):
        table = netflix_table([Text(path, None) for path in paths])
    elif len(paths) == 1 and paths[0].parent == listing.root:
        with failures_named(paths[0].name):
            table = _open_file(paths[0], options)
    else:
        table = merge_text(listing, options, partial(_open_file, options=options))
    return replace(table, notes=(*listing.notes(), *table.notes))


def _open_file(source: FileOrBytes, options: ReadOptions, member: str | None = ".") -> Table:
    """`member` is for `_unpacked`, or None if the file has come out of an archive itself."""
    kind = binary_format(first_bytes(source))
    if kind == ZIP:
        with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as zipped:
            if _IN_A_WORKBOOK.isdisjoint(zipped.namelist()):
                if member is None:
                    raise InputError("It holds another archive. Unpack it first.")
                return _open_file(_unpacked(zipped, member), options, None)
    if kind in (ZIP, OLD_EXCEL):
        return excel_table(source, options)
    if kind == PARQUET:
        return parquet_table(merge([parquet_part(source)], options))
    text = Text(source, options.get("encoding"))
    try:
        return _text_table(text, options)
    finally:
        text.forget_start()


def _text_table(text: Text, options: ReadOptions) -> Table:
    if text.start.startswith(b"%%MatrixMarket"):
        return matrix_market_table(text.whole(copies=5))
    if (table := json_table(text)) is not None:
        return table
    if not any(map(str.strip, text.first_lines)):
        if any(block.data.strip() for block in text.blocks()):
            raise InputError("It opens with hundreds of blank lines. Remove them.")
        raise NoRows
    return netflix_table([text]) if is_netflix(text.first_lines) else delimited_table(text, options)


def _is_archive(path: Path) -> bool:
    return path.is_file() and binary_format(first_bytes(path)) == ZIP


def _unpacked(zipped: zipfile.ZipFile, wanted: str) -> bytes:
    """`wanted` is the end of a path inside the archive, or "." for whichever file is the log."""
    names = [each.filename for each in zipped.infolist() if not each.is_dir()]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if wanted != ".":
        matches = [name for name in names if f"/{name}".endswith(f"/{wanted}")]
        if not matches:
            archive = name_of(zipped.filename)
            raise InputError(f"{archive} has no such file. It holds {listed(names)}.")
        names = matches
    member = zipped.getinfo(_log_among(names))
    require_memory(member.file_size, "Unpacking it", "unpack it first")
    try:
        return zipped.read(member)
    except RuntimeError as error:  # a password, or a rare compression
        raise InputError(f"It could not be unpacked ({error}). Unpack it first.") from error


def _log_among(names: Sequence[str]) -> str:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    usual = [name for name in names if RATINGS_FILE.fullmatch(PurePosixPath(name).name)]
    if len(usual or names) != 1:
        raise InputError(
            f"It is not clear which file in this archive is the log: it holds "
            f"{listed(names) or 'none'}. Add a slash and the file's name to the path. If they are "
            "parts of one table, unpack them and give the folder."
        )
    return (usual or names)[0]
