"""Telling a file's format by its first bytes. Writers leave suffixes off, and people rename."""

import re
from pathlib import Path
from typing import NoReturn

from aftertaste.reading.sources.table import FileOrBytes
from aftertaste.runtime.errors import InputError

PARQUET, ZIP, OLD_EXCEL = "Parquet", "a zip archive", "an Excel workbook"
SIGNATURE_BYTES = 512

_EXPORT = "Export the table of events as Parquet or CSV."
_UNPACK = "Unpack it first."
_CONVERT = "Save it as Parquet, in Python with `{}.write_parquet('events.parquet')`."

# Each format's signature, and what to do about a file of it. The first three are read, unless
# they are inside gzip or zstd.
_FORMATS = {
    PARQUET: (rb"PAR1", _UNPACK),
    ZIP: (rb"PK(\x03\x04|\x05\x06)", _UNPACK),
    OLD_EXCEL: (rb"\xd0\xcf\x11\xe0", _UNPACK),
    "encrypted Parquet": (rb"PARE", "Export it without encryption."),
    "a SQLite database": (rb"SQLite format 3\0", _EXPORT),
    "a DuckDB database": (rb".{8}DUCK", _EXPORT),
    "an ORC file": (rb"ORC", _EXPORT),
    "an Avro file": (rb"Obj\x01", _CONVERT.format("polars.read_avro(path)")),
    "an Arrow (Feather) file": (rb"ARROW1", _CONVERT.format("polars.read_ipc(path)")),
    "an Arrow stream": (rb"\xff{4}", _CONVERT.format("polars.read_ipc_stream(path)")),
    "a Hadoop sequence file": (rb"SEQ\x06", _EXPORT),
    "an HDF5 file": (rb"\x89HDF", _EXPORT),
    "a NumPy array": (rb"\x93NUMPY", _EXPORT),
    "a Python pickle": (rb"\x80[\x02-\x05]", _EXPORT),
    "an R data file": (rb"(RD[XA]\d\n)?X\n\0", _EXPORT),
    "a PDF document": (rb"%PDF-", _EXPORT),
    "a tar archive": (rb".{257}ustar", _UNPACK),
    "a 7-Zip archive": (rb"7z\xbc\xaf", _UNPACK),
    "a RAR archive": (rb"Rar!\x1a", _UNPACK),
    "compressed with bzip2": (rb"BZh\d(1AY&SY|\x17rE8P)", _UNPACK),
    "compressed with deflate": (rb"\x78[\x9c\xda]", _UNPACK),
    "compressed with xz": (rb"\xfd7zXZ", _UNPACK),
    "compressed with LZ4": (rb"\x04\x22\x4d\x18", _UNPACK),
    "compressed with Snappy": (rb"\xff\x06\0\0sNaPpY|\x82SNAPPY", _UNPACK),
}


def first_bytes(source: FileOrBytes) -> bytes:
    if not isinstance(source, Path):
        return source[:SIGNATURE_BYTES]
    with source.open("rb", buffering=0) as file:
        return file.read(SIGNATURE_BYTES)


def binary_format(start: bytes) -> str | None:
    """None for text, whether plain or in gzip or zstd, and for what is not known."""
    start = start[:SIGNATURE_BYTES]
    if not re.search(rb"[\0-\x08\x0e-\x1e]", start):  # a header may well open with `ORCID`
        return None
    found = (name for name, (mark, _) in _FORMATS.items() if re.match(mark, start, re.DOTALL))
    return next(found, None)


def refuse_format(name: str) -> NoReturn:
    packed = " inside gzip or zstd" * (name in (PARQUET, ZIP, OLD_EXCEL))
    raise InputError(f"It is {name}{packed}, which is not read. {_FORMATS[name][1]}")
