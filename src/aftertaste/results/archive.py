"""The package's saved files: the archive that holds a result or a model, and their refusals.

An archive is a zip of one JSON index, which has the `format_version`, and of members that are
tables or NumPy arrays. It holds no pickle, so opening one runs no code from it. A
preference model is plain JSON (`simulation.model_files`), and shares only the refusals.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from aftertaste.runtime.errors import InputError
from aftertaste.runtime.forks import refuse_broken_fork

ArchiveKind = Literal["saved result", "trained model"]
Kind = Literal[ArchiveKind, "preference model"]

PREFERENCE_FORMAT = "aftertaste-model"  # the first value in its JSON
_ZIP_SIGNATURE = b"PK"
_INDEXES: dict[ArchiveKind, str] = {"saved result": "result.json", "trained model": "model.json"}
_OPENERS: dict[Kind, str] = {
    "saved result": "`aftertaste show` or at.load",
    "trained model": "`aftertaste recommend` or at.load_model",
    "preference model": "`aftertaste simulate --model` or at.load_model",
}
_IF_DAMAGED: dict[Kind, str] = {
    "saved result": "is not a saved result, or is damaged. Save one as NAME.aftertaste.",
    "trained model": "is not a saved model, or is damaged. Copy it again, or train and save anew.",
    "preference model": "is not a saved model, or is damaged. Fit one and save it again.",
}
# RuntimeError is the zip library's for a flag that it does not know, and JSON's for deep nesting.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException,
    AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def write_archive(
    path: Path,
    kind: ArchiveKind,
    format_version: int,
    index: Mapping[str, Any],
    members: Mapping[str, pl.DataFrame | np.ndarray],
) -> None:
    """`members` are by file name, which ends in `.npy` or, for a table, `.parquet` or `.arrows`.

    The last is an Arrow stream. Reading one starts none of Polars' threads, which a fork loses.
    """
    text = json.dumps(
        {"format_version": format_version, **index}, indent=1, default=np.generic.item
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_INDEXES[kind], text, zipfile.ZIP_DEFLATED)
        for name, member in members.items():
            if isinstance(member, pl.DataFrame) and name.endswith(".arrows"):
                stream = member.write_ipc_stream(None, compression="zstd")
                archive.writestr(name, stream.getbuffer())
            elif isinstance(member, pl.DataFrame):
                archive.writestr(name, parquet_bytes(member))
            else:
                with archive.open(name, "w", force_zip64=True) as file:
                    np.save(file, member, allow_pickle=False)


def parquet_bytes(table: pl.DataFrame) -> memoryview:
    data = io.BytesIO()
    table.write_parquet(data)
    return data.getbuffer()


@dataclass(frozen=True)
class Archive:
    """An open archive, whose members are read when they are asked for."""

    index: dict[str, Any]
    _zip: zipfile.ZipFile

    def __contains__(self, name: str) -> bool:
        return name in self._zip.namelist()

    def table(self, name: str) -> pl.DataFrame:
        data = self._zip.read(name)
        return pl.read_ipc_stream(data) if name.endswith(".arrows") else pl.read_parquet(data)

    def array(self, name: str) -> np.ndarray:
        with self._zip.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def open_archive(path: Path, kind: ArchiveKind, newest_version: int) -> Iterator[Archive]:
    """Refuse a file that is missing, of another kind, too new or damaged, also within the block."""
    refuse_other_kind(path, kind)
    with refusing_damage(path, kind), zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read(_INDEXES[kind]))
        if index["format_version"] > newest_version:
            raise from_a_newer_release(path)
        # An array with a damaged header is not read to its end, where its checksum is tested.
        if archive.testzip() is not None:
            raise zipfile.BadZipFile
        yield Archive(index, archive)


@contextmanager
def refusing_damage(path: str | Path, kind: Kind) -> Iterator[None]:
    """Turn whatever goes wrong in reading a saved file into one message."""
    refuse_broken_fork()
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {str(path)!r}. Check the name.") from error
    except PermissionError as error:
        raise InputError(f"Could not read {str(path)!r}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(f"{str(path)!r} {_IF_DAMAGED[kind]}") from error


def from_a_newer_release(path: Path) -> InputError:
    return InputError(f"{str(path)!r} was saved by a newer aftertaste. Upgrade to open it.")


def refuse_other_kind(path: Path, wanted: Kind | Literal["log"], subject: str = "") -> None:
    """So that a sound file in the wrong place is not called damaged."""
    if (kind := kind_of(path)) and kind != wanted:
        raise InputError(
            f"{subject or repr(str(path))} is a {kind}, not a {wanted}. Open it with "
            f"{_OPENERS[kind]}."
        )


def kind_of(path: Path) -> Kind | None:
    """By its content. None for any other file, and for one that is too damaged to tell."""
    if re.match(rb'\{\s*"format":\s*"%b"' % PREFERENCE_FORMAT.encode(), _first_bytes(path)):
        return "preference model"
    if starts_as_zip(path):
        with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            return next((kind for kind, index in _INDEXES.items() if index in names), None)
    return None


def starts_as_zip(path: Path) -> bool:
    """True also of an archive whose end is lost."""
    return _first_bytes(path).startswith(_ZIP_SIGNATURE)


def _first_bytes(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(100)
    return b""
