"""The boundary between outside ids, their text, and the integers used inside."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from aftertaste.runtime.arrays import Int32s

_BLOCK = 1 << 20
_DIGITS = r"^[0-9]+$"
_THOUSANDS = r"^[1-9]\d{0,2}([,\s]\d{3})+$"
_UUID = r"(?i)^(0x|\{)?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?$"
_GUARDED_FORMULA = r"^'(\s*[=+\-@]|[\t\r])"  # as tables for spreadsheets are written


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
        hexadecimal = texts.str.strip_prefix("0x").str.decode("hex", strict=False)
        ids = hexadecimal.zip_with(texts.str.starts_with("0x"), texts.cast(pl.Binary))
    elif dtype.is_float() and texts.cast(pl.Int64, strict=False).count() == texts.count():
        ids = texts.cast(pl.Int64)
    else:
        ids = texts.cast(dtype, strict=False)
    return ids if as_text(ids).equals(texts) else texts


def _spelt(value: bytes) -> str:
    """Bytes that are text read as that text, and all others in hexadecimal."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() and not text.startswith("0x") else f"0x{value.hex()}"


def positions(ids: pl.Series, known: pl.Series) -> Int32s:
    """Where each id is among the distinct texts `known`, or -1."""
    return Index(known).find(as_text(ids))


class Index:
    """Finds ids among distinct texts, a few among millions too.

    An id that is not there as it is spelt may be there as another program would spell it: `5.0`
    for `5`, with its accents composed, as a UUID's text or bytes, or as a spreadsheet saves it.
    """

    def __init__(self, known: pl.Series) -> None:
        self.known = known

    def find(self, texts: pl.Series) -> Int32s:
        """The number of each id, or -1."""
        found = _search(*self._exact, texts)
        if (missing := found < 0).any():
            respelt = _canonical(texts.filter(missing))
            if width := self._padded_width:
                respelt = respelt.str.zfill(width).zip_with(respelt.str.contains(_DIGITS), respelt)
            found[missing] = _search(*self._respelt, respelt)
        return found

    @cached_property
    def _exact(self) -> tuple[pl.Series, Int32s]:
        return _sorted(self.known)

    @cached_property
    def _respelt(self) -> tuple[pl.Series, Int32s]:
        respelt = _canonical(self.known)
        return self._exact if respelt.equals(self.known) else _sorted(respelt)

    @cached_property
    def _padded_width(self) -> int:
        """If all numbers have one width, as ISBNs do, zeros that were dropped can be put back."""
        numbers = self.known.filter(self.known.str.contains(_DIGITS))
        widths = numbers.str.len_bytes().unique()
        return widths[0] if len(widths) == 1 and numbers.str.starts_with("0").any() else 0


def _canonical(texts: pl.Series) -> pl.Series:
    text = pl.first().str.normalize("NFC").str.replace(_GUARDED_FORMULA, "$1")
    spelt = (
        pl.when(text.str.contains(_UUID))
        .then("0x" + text.str.to_lowercase().str.replace_all("0x|[-{}]", ""))
        .when(text.str.contains(_THOUSANDS))
        .then(text.str.replace_all(r"[,\s]", ""))
        .otherwise(text.str.replace(r"^(-?\d+)(\.0+|,00?)$", "$1"))
    )
    return texts.to_frame().select(spelt.alias(texts.name)).to_series()


def _sorted(texts: pl.Series) -> tuple[pl.Series, Int32s]:
    ranked = texts.to_frame("id").with_row_index().sort("id", maintain_order=True)
    return ranked["id"].rechunk(), ranked["index"].to_numpy().astype(np.int32)


def _search(ordered: pl.Series, numbers: Int32s, texts: pl.Series) -> Int32s:
    if not len(ordered) or not len(texts):
        return np.full(len(texts), -1, np.int32)
    places = ordered.search_sorted(texts, "left").to_numpy().clip(max=len(ordered) - 1)
    is_there = (ordered.gather(places) == texts).fill_null(False).to_numpy()
    return np.where(is_there, numbers[places], np.int32(-1))
