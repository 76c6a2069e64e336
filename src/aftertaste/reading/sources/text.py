"""The lines of a text file. Polars undoes gzip and zstd."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from aftertaste.reading.sources.table import SAMPLE_ROWS, Source, streamed
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory

BYTE_ORDER_MARK = "\ufeff"
NOT_UTF8 = "the text is not UTF-8. Name its encoding, as in --encoding latin-1 or utf-16."


def as_utf8(source: Source, encoding: str | None) -> Source:
    if encoding is None:
        return source
    if isinstance(source, Path):
        require_memory(3 * source.stat().st_size, "Decoding this file", "save it as UTF-8")
        packed = source.suffix.lower() == ".gz"
        source = gzip.decompress(source.read_bytes()) if packed else source.read_bytes()
    try:
        return source.decode(encoding).encode()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding {encoding} does not fit the file: {error}.") from error


def scan_lines(source: Source) -> pl.LazyFrame:
    lines = pl.scan_lines(source, glob=False)
    return lines.select(pl.col("line").str.strip_prefix(BYTE_ORDER_MARK))


def first_lines(source: Source) -> list[str]:
    lines = scan_lines(source).head(SAMPLE_ROWS).collect()["line"]
    if "\0" in "".join(lines.head(1)):
        raise InputError(f"This is not a known kind of file, or {NOT_UTF8}")
    return lines.to_list()


def each_line(source: Source) -> Iterator[str]:
    for batch in streamed(scan_lines(source)):
        yield from batch["line"].to_list()
