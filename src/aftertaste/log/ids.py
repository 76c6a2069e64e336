"""The boundary between outside ids, their text, and the integers used inside."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.forks import refuse_broken_fork

_BLOCK = 1 << 20
_BISECTION_COST = 32  # known texts that could enter a dictionary in the time of one search
_DIGITS = re.compile("[0-9]+")
_WHOLE = re.compile(r"(-?\d+)(\.0+|,00?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+")
_UUID = re.compile(r"(?i)(0x|\{)?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?")
_UUID_DIGITS = 32
_HEXADECIMAL = re.compile("0x([0-9a-f]{2})*")
_GUARDED_FORMULA = re.compile(r"^'(\s*[=+\-@]|[\t\r])")  # as tables for spreadsheets are written


def blocks(length: int) -> Iterator[slice]:
    """Slices short enough that a temporary copy of one costs little."""
    return (slice(start, start + _BLOCK) for start in range(0, length, _BLOCK))


class Coder:
    """Numbers texts a batch at a time, so that the texts are never all in memory."""

    def __init__(self) -> None:
        # Each text once. Polars also forgets the numbers when no series holds them.
        self._seen = pl.Series("id", dtype=pl.Categorical(pl.Categories.random()))
        self._next_code = 0
        self._codes = bytearray()

    def add(self, texts: pl.Series) -> None:
        coded = texts.cast(self._seen.dtype)
        codes = coded.to_physical().to_numpy()
        self._codes += codes.data
        if (is_new := codes >= self._next_code).any():
            self._seen.append(coded.filter(pl.Series(is_new)).unique())
            self._next_code = int(codes.max()) + 1

    def finish(self) -> tuple[Int32s, pl.Series]:
        """Each text's number, and the distinct texts: shortest first, so that 9 comes before 10."""
        seen = pl.DataFrame({"index": self._seen.to_physical(), "id": self._seen.cast(pl.String)})
        ordered = seen.drop_nulls().sort(pl.col("id").str.len_bytes(), "id")
        ranks = np.empty(self._next_code, np.int32)
        ranks[ordered["index"].to_numpy()] = np.arange(len(ordered))
        codes = np.frombuffer(self._codes, np.int32)
        for block in blocks(len(codes)):
            codes[block] = ranks.take(codes[block], mode="clip")
        return codes, ordered["id"]


def encode(values: pl.Series) -> tuple[Int32s, pl.Series]:
    """Each value's number, and the text of those numbers. A missing value is the empty text."""
    coder = Coder()
    for block in blocks(len(values)):
        coder.add(as_text(values[block]).fill_null(""))
    return coder.finish()


def as_text(ids: pl.Series) -> pl.Series:
    """Ids of any type as text. Whole floats and decimals become the integers they were."""
    if ids.dtype.is_float():
        return ids.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if ids.dtype.is_decimal():
        return ids.cast(pl.String).str.replace(r"\.0+$", "")
    if ids.dtype == pl.Binary:
        distinct = ids.drop_nulls().unique()
        texts = pl.Series([_spelt(each) for each in distinct], dtype=pl.String)
        return ids.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
    return ids.cast(pl.String)


def as_type(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The inverse of `as_text`. Ids stay text if any of them cannot have the type."""
    if dtype == pl.Binary:
        given = texts.to_list()
        values = list(map(_bytes_of, given))
        is_exact = [None if each is None else _spelt(each) for each in values] == given
        return pl.Series(texts.name, values, pl.Binary) if is_exact else texts
    if dtype.is_float() and texts.cast(pl.Int64, strict=False).null_count() == texts.null_count():
        dtype = pl.Int64()
    ids = texts.cast(dtype, strict=False)
    if ids.null_count() > texts.null_count():
        return texts
    if dtype.is_float() or dtype.is_decimal():
        refuse_broken_fork()
    return ids if as_text(ids).equals(texts) else texts


def _bytes_of(text: str | None) -> bytes | None:
    if text is None:
        return None
    return bytes.fromhex(text[2:]) if _HEXADECIMAL.fullmatch(text) else text.encode()


def _spelt(value: bytes) -> str:
    """Bytes that are text read as that text, and all others in hexadecimal."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() and not text.startswith("0x") else f"0x{value.hex()}"


def gathered(values: pl.Series, numbers: Any) -> pl.Series:
    """`values.gather(numbers)`. Indexing is several times quicker for a few, and uses no thread."""
    return (
        values[numbers] if isinstance(numbers, np.ndarray | pl.Series) else values.gather(numbers)
    )


def positions(ids: pl.Series, known: pl.Series) -> Int32s:
    """Where each id is among the distinct texts `known`, or -1."""
    if ids is known:  # as for two parts of one log
        return np.arange(len(known), dtype=np.int32)
    return Index(known).find(as_text(ids))


class Index:
    """Finds ids among distinct texts, a few among millions too.

    An id that is not there as it is spelt may be there as another program would spell it: `5.0`
    for `5`, with its accents composed, as a UUID's text or bytes, or as a spreadsheet saves it.
    It is plain Python: one request cannot wait for Polars, nor a forked worker use its threads.
    """

    def __init__(self, known: pl.Series) -> None:
        self.known = known

    def find(self, texts: pl.Series) -> Int32s:
        """The number of each id, or -1."""
        given = texts.to_list()
        found = self._exact.find(given)
        if missing := [at for at in (found < 0).nonzero()[0].tolist() if given[at] is not None]:
            respelt = [_canonical(given[at]) for at in missing]
            if width := self._padded_width:
                respelt = [x.zfill(width) if _DIGITS.fullmatch(x) else x for x in respelt]
            found[missing] = self._respelt.find(respelt)
        return found

    @cached_property
    def _exact(self) -> "_Texts":
        return _Texts(self.known)

    @cached_property
    def _respelt(self) -> "_Texts":
        known = self.known.to_list()
        respelt = list(map(_canonical, known))
        return self._exact if respelt == known else _Texts(pl.Series(respelt, dtype=pl.String))

    @cached_property
    def _padded_width(self) -> int:
        """If all numbers have one width, as ISBNs do, zeros that were dropped can be put back."""
        numbers = list(filter(_DIGITS.fullmatch, self.known.to_list()))
        widths = set(map(len, numbers))
        return widths.pop() if len(widths) == 1 and min(numbers)[0] == "0" else 0


@dataclass(frozen=True, eq=False)
class _Texts:
    """Exact search: by bisection for a few texts, and through a passing dictionary for many."""

    known: pl.Series

    def find(self, texts: list[str]) -> Int32s:
        if _BISECTION_COST * len(texts) < len(self.known):
            return np.array([self._bisect(text) for text in texts], np.int32)
        known = self.known.to_list()
        numbers = dict(zip(known[::-1], range(len(known) - 1, -1, -1), strict=True))
        return np.array([numbers.get(text, -1) for text in texts], np.int32)

    def _bisect(self, text: str | None) -> int:
        ordered, numbers = self._sorted
        place = len(numbers) if text is None else bisect_left(ordered, text)
        return int(numbers[place]) if place < len(numbers) and ordered[place] == text else -1

    @cached_property
    def _sorted(self) -> tuple[Any, Int32s]:
        known = self.known.to_list()
        numbers = sorted(range(len(known)), key=known.__getitem__)
        return pl.Series([known[x] for x in numbers], dtype=pl.String), np.array(numbers, np.int32)


def _canonical(text: str) -> str:
    if text.isalnum() and text.isascii() and len(text) < _UUID_DIGITS:  # as most ids are
        return text
    text = _GUARDED_FORMULA.sub(r"\1", normalize("NFC", text))
    if _UUID.fullmatch(text):
        return "0x" + re.sub("0x|[-{}]", "", text.lower())
    if _THOUSANDS.fullmatch(text):
        return re.sub(r"[,\s]", "", text)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text
