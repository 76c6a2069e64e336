"""Choosing the reader for a source."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from aftertaste.log.names import listed
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.sources import datasets, parquet
from aftertaste.reading.sources.delimited import delimited_table
from aftertaste.reading.sources.excel import excel_table
from aftertaste.reading.sources.frames import frame_table
from aftertaste.reading.sources.netflix import is_netflix, netflix_table
from aftertaste.reading.sources.records import COMMENTS, json_array_table, json_lines_table
from aftertaste.reading.sources.sequences import has_a_line_a_user, sequences_table
from aftertaste.reading.sources.table import Source, Table
from aftertaste.reading.sources.text import NOT_UTF8, as_utf8, first_lines
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_RATINGS_FILE = r"(u\.data|ratings\.(dat|csv)|.*\.inter)(\.gz|\.zst)?"


@dataclass(frozen=True)
class Opened:
    table: Table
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
    except (pl.exceptions.PolarsError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        if re.search("invalid utf-?8", cause, re.IGNORECASE):
            raise InputError(f"{name_of(source)}: {NOT_UTF8}") from error
        raise InputError(
            f"{name_of(source)}: It could not be read ({cause}). Check that it is whole, readable, "
            "and in the format that its name suggests."
        ) from error


def open_source(source: Any, options: ReadOptions) -> Opened:
    if not isinstance(source, str | os.PathLike):
        return Opened(frame_table(source))
    path = Path(source).expanduser()
    if str(source) in datasets.CHECKSUMS and not path.exists():
        path = datasets.fetch(str(source))
    if path.is_dir():
        return _open_folder(path, options)
    archive = next((each for each in (path, *path.parents) if _is_archive(each)), None)
    if archive is not None:
        name, content = _member(archive, path.relative_to(archive).as_posix())
        return Opened(_open_file(content, name, options), (archive.absolute(),))
    if not path.exists():
        raise InputError(
            f"There is no file {source}. Check the path, or name a data set to download: "
            f"{', '.join(datasets.CHECKSUMS)}."
        )
    # A pipe can be read only once.
    readable = path.absolute() if path.is_file() else path.read_bytes()
    return Opened(_open_file(readable, path.name, options), (path.absolute(),))


def _open_file(source: Source, name: str, options: ReadOptions) -> Table:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in parquet.SUFFIXES:
        return parquet.parquet_table([source])
    if suffix in _SPREADSHEETS:
        return excel_table(source, options)
    source = as_utf8(source, options.get("encoding"))
    lines = first_lines(source)
    if len(lines) == 1 and "\r" in lines[0]:  # the line ends of Excel's "CSV (Macintosh)"
        source = lines[0].replace("\r", "\n").encode()
        lines = first_lines(source)
    start = "".join(line.strip() for line in lines[:20] if not line.startswith(COMMENTS))
    if not any(map(str.strip, lines)):
        raise InputError("It holds no events.")
    if re.match(r"\[\s*[{\]]", start):
        return json_array_table(source)
    if re.match(r"\{\s*[\"'}]", start):
        return json_lines_table(source, lines)
    if is_netflix(lines):
        return netflix_table([source])
    if has_a_line_a_user(lines):
        return sequences_table(source)
    return delimited_table(source, lines, options)


def _open_folder(folder: Path, options: ReadOptions) -> Opened:
    folder = folder.absolute()
    if parts := parquet.parquet_parts(folder):
        return Opened(parquet.parquet_table(parts, folder), (*parts, folder))
    if movies := sorted([*folder.glob("mv_*.txt*"), *folder.glob("combined_data_*.txt*")]):
        return Opened(netflix_table(movies), (*movies, folder))
    names = sorted(path.name for path in folder.iterdir() if path.is_file())
    return open_source(folder / _log_among(names, "folder"), options)


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _member(archive: Path, wanted: str) -> tuple[str, bytes]:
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
            return member.filename, zipped.read(member)
        except RuntimeError as error:  # a password, or a rare compression
            raise InputError(f"It could not be unpacked ({error}). Unpack it first.") from error


def _log_among(names: Sequence[str], container: str) -> str:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    usual = [name for name in names if re.fullmatch(_RATINGS_FILE, PurePosixPath(name).name)]
    if len(usual or names) != 1:
        raise InputError(
            f"It is not clear which file in this {container} is the log: it holds "
            f"{listed(names) or 'none'}. Add a slash and the file's name to the path."
        )
    return (usual or names)[0]
