"""A text file as blocks of whole lines, so that neither the file nor a line can fill the memory."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np
import polars as pl

from aftertaste.reading.sources.signatures import binary_format, refuse_format
from aftertaste.reading.sources.table import FileOrBytes
from aftertaste.runtime.arrays import Bools, Int64s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

DAMAGE = (EOFError, zlib.error, zstd.ZstdError)  # what a broken archive raises, beside OSError
LONGEST_LINE = 16_000_000  # bytes
BLOCK_BYTES = 4_000_000
NOT_UTF8 = "the text is not UTF-8. Name its encoding, as in --encoding latin-1 or utf-16."
_FIRST_LINES, _FIRST_BYTES = 1000, 50_000


@dataclass(frozen=True)
class Block:
    """Lines in UTF-8, each with its line feed."""

    data: bytes
    first: int  # the number of its first line, from 1

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def starts(self) -> Int64s:
        """Where each line starts, and where the last one ends."""
        return np.concatenate([[0], np.flatnonzero(self.array == ord("\n")) + 1])

    def line(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.starts[index + 1]]

    def empty_lines(self) -> Bools:
        lengths = np.diff(self.starts)
        return (lengths == 1) | ((lengths == 2) & (self.array[self.starts[:-1]] == ord("\r")))

    def after(self, lines: int) -> "Block":
        lines = min(lines, len(self))
        return Block(self.data[self.starts[lines] :], self.first + lines)

    def lines(self) -> pl.DataFrame:
        """Each line's `number`, and its `text` without the white space round it."""
        text = pl.Series("text", [self.data.decode()]).str.split("\n").explode()[: len(self)]
        return text.str.strip_chars().to_frame().with_row_index("number", self.first)


class Text:
    """`encoding` applies unless the file is valid UTF-8, so one option can serve several files."""

    def __init__(self, source: FileOrBytes, encoding: str | None) -> None:
        self._source = source
        self.name = "" if isinstance(source, bytes) else source.name
        with self._unpacked() as stream:
            start = stream.read(BLOCK_BYTES)
        if kind := binary_format(start):
            refuse_format(kind)
        self._encoding = None if encoding is None or self._is_utf8(encoding) else encoding
        if self._encoding is None and re.match(rb"[^\n]*?\r(?!\n|\Z)", start):
            self._encoding = "utf-8"  # decoding also mends the line ends of old Macs
        if self._encoding is None and b"\0" in start.partition(b"\n")[0]:
            raise InputError(f"This is not a known kind of file, or {NOT_UTF8}")
        self.small = len(start) < BLOCK_BYTES

    @cached_property
    def start(self) -> bytes:
        with self._utf8() as stream:
            return stream.read(BLOCK_BYTES // 10).removeprefix(codecs.BOM_UTF8)

    @cached_property
    def first_lines(self) -> list[str]:
        block = next(self.blocks(), Block(b"", 1))
        within = int(np.searchsorted(block.starts, _FIRST_BYTES))
        count = min(len(block), _FIRST_LINES, max(within, _FIRST_LINES // 10))
        return [block.line(index).decode().rstrip("\r\n") for index in range(count)]

    def forget_start(self) -> None:
        """Free what is cached, which adds up over the thousands of files in a folder."""
        for name in ("start", "first_lines"):
            vars(self).pop(name, None)

    def blocks(self, skip: int = 0) -> Iterator[Block]:
        """All lines but the first `skip`, which must be among `first_lines`."""
        first = 1
        with self._utf8() as stream:
            while data := stream.read(BLOCK_BYTES):
                room = LONGEST_LINE - (len(data) - data.rfind(b"\n") - 1)
                rest = stream.readline(room + 1)
                if len(rest.removesuffix(b"\n")) > room:
                    number = first + data.count(b"\n")
                    raise InputError(
                        f"Line {number} is longer than the limit of {LONGEST_LINE // 10**6} MB. "
                        "Check that the file is text, with one event or one user a line."
                    )
                data += rest if (rest or data).endswith(b"\n") else rest + b"\n"
                block = Block(data, first)
                if first == 1:
                    block = Block(data.removeprefix(codecs.BOM_UTF8), 1).after(skip)
                yield block
                first = block.first + len(block)

    def whole(self, copies: int) -> bytes:
        """All of it, for a parser that needs `copies` times its size in memory."""
        content = bytearray()
        with self._utf8() as stream:
            while data := stream.read(BLOCK_BYTES):
                content += data
                require_memory(copies * len(content), "Reading it", "save it as CSV or Parquet")
        return bytes(content).removeprefix(codecs.BOM_UTF8)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        source = self._source
        with ExitStack() as stack:
            stream: Any = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            magic = stack.enter_context(stream).read(4)
            stream.seek(0)
            if magic.startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            elif magic == b"\x28\xb5\x2f\xfd":
                stream = stack.enter_context(zstd.open(stream))
            yield stream

    @contextmanager
    def _utf8(self) -> Iterator[IO[bytes]]:
        with self._unpacked() as stream:
            if self._encoding is None:
                yield stream
                return
            try:
                yield _Recoded(io.TextIOWrapper(stream, self._encoding))  # type: ignore[misc]
            except UnicodeError as error:
                raise InputError(
                    f"The text is not {self._encoding}. Name its encoding with --encoding."
                ) from error

    def _is_utf8(self, encoding: str) -> bool:
        try:
            "a".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding {encoding!r} is not known. Try latin-1.") from None
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self._unpacked() as stream:
            try:
                while data := stream.read(BLOCK_BYTES):
                    decoder.decode(data)
                    if b"\0" in data or b"\x1b" in data:  # UTF-16, or an encoding with escapes
                        return False
                decoder.decode(b"", final=True)
            except UnicodeError:
                return False
        return True


@dataclass(frozen=True)
class _Recoded:
    text: io.TextIOWrapper

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self.text.readline(max(size, 0)).encode()
