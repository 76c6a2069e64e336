"""Choosing the reader for a source."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from aftertaste.log.names import listed
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources import datasets, parquet
from aftertaste.reading.sources.benchmark_forms import is_netflix, netflix_table
from aftertaste.reading.sources.delimited import delimited_table
from aftertaste.reading.sources.excel import excel_table
from aftertaste.reading.sources.frames import as_frame, frame_table, matrix_market_table
from aftertaste.reading.sources.records import json_table
from aftertaste.reading.sources.table import NoRows, Source, Table
from aftertaste.reading.sources.text import DAMAGE, NOT_UTF8, Text
from aftertaste.results.saved_files import refuse_other_kind
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREADABLE = (
    OSError,
    UnicodeError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)
_RATINGS_FILE = r"(u\.data|ratings\.(dat|csv)|.*\.inter)(\.gz|\.zst)?"


@dataclass(frozen=True)
class Located:
    """A source that has been found. It can be opened again later, or in another process."""

    open: Callable[[], Table]
    files: tuple[Path, ...] = ()


def name_of(source: Any) -> str:
    """Only a file's own name: reports get passed around, and its folders are nobody's business."""
    if not isinstance(source, str | os.PathLike):
        return "table"
    return Path(os.path.abspath(source)).name  # noqa: PTH100 (a link keeps its own name)


@contextmanager
def explained(source: Any) -> Iterator[None]:
    """Put the source's name on every refusal, and turn the libraries' errors into refusals."""
    try:
        yield
    except InputError as error:
        raise error.about(name_of(source)) from error.__cause__
    except (*_UNREADABLE, *DAMAGE) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, UnicodeError) or re.search("invalid utf-?8", cause, re.IGNORECASE):
            raise InputError(NOT_UTF8).about(name_of(source)) from error
        raise InputError(
            f"It could not be read ({cause!r}). Check that it is whole, readable, and in the "
            "format that its name suggests."
        ).about(name_of(source)) from error


def locate(source: Any, options: ReadOptions) -> Located:
    if not isinstance(source, str | os.PathLike):
        return Located(partial(frame_table, as_frame(source)))
    path = Path(source).expanduser().absolute()
    if str(source) in datasets.CHECKSUMS and not path.exists():
        path = datasets.fetch(str(source)).absolute()
    if path.is_dir():
        return _in_folder(path, options)
    if archive := next((each for each in (path, *path.parents) if _is_archive(each)), None):
        member = path.relative_to(archive).as_posix()
        return Located(partial(_open_member, archive, member, options), (archive,))
    if not path.exists():
        raise InputError(
            f"There is no file {str(source)!r}. Check the path, or name a data set to download: "
            f"{', '.join(datasets.CHECKSUMS)}."
        )
    refuse_other_kind(path, "log", "It")
    # A pipe can be read only once.
    readable = path if path.is_file() else path.read_bytes()
    return Located(partial(_open_file, readable, path.name, options), (path,))


def _open_file(source: Source, name: str, options: ReadOptions) -> Table:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in parquet.SUFFIXES:
        return parquet.parquet_table([source])
    if suffix in _SPREADSHEETS:
        return excel_table(source, options)
    text = Text(source, options.get("encoding"))
    if text.start.startswith(b"%%MatrixMarket"):
        return matrix_market_table(text.whole(copies=5))
    if (table := json_table(text)) is not None:
        return table
    if not any(map(str.strip, text.first_lines)):
        raise NoRows
    return netflix_table([text]) if is_netflix(text.first_lines) else delimited_table(text, options)


def _in_folder(folder: Path, options: ReadOptions) -> Located:
    if parts := parquet.parquet_parts(folder):
        return Located(partial(parquet.parquet_table, parts, folder), (*parts, folder))
    if movies := sorted([*folder.glob("mv_*.txt*"), *folder.glob("combined_data_*.txt*")]):
        return Located(partial(_open_movies, movies), (*movies, folder))
    names = sorted(path.name for path in folder.iterdir() if path.is_file())
    return locate(folder / _log_among(names, "folder"), options)


def _open_movies(paths: Sequence[Path]) -> Table:
    return netflix_table([Text(path, None) for path in paths])


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _open_member(archive: Path, wanted: str, options: ReadOptions) -> Table:
    """`wanted` is the end of a path inside the archive, or "." for whichever file is the log."""
    with zipfile.ZipFile(archive) as zipped:
        names = [each.filename for each in zipped.infolist() if not each.is_dir()]
        names = [name for name in names if not name.startswith("__MACOSX/")]
        if wanted != ".":
            matches = [name for name in names if f"/{name}".endswith(f"/{wanted}")]
            if not matches:
                raise InputError(f"{archive.name} has no such file. It holds {listed(names)}.")
            names = matches
        member = zipped.getinfo(_log_among(names, "archive"))
        require_memory(member.file_size, "Unpacking it", "unpack it first")
        try:
            content = zipped.read(member)
        except RuntimeError as error:  # a password, or a rare compression
            raise InputError(f"It could not be unpacked ({error}). Unpack it first.") from error
    return _open_file(content, member.filename, options)


def _log_among(names: Sequence[str], container: str) -> str:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    usual = [name for name in names if re.fullmatch(_RATINGS_FILE, PurePosixPath(name).name)]
    if len(usual or names) != 1:
        raise InputError(
            f"It is not clear which file in this {container} is the log: it holds "
            f"{listed(names) or 'none'}. Add a slash and the file's name to the path."
        )
    return (usual or names)[0]
