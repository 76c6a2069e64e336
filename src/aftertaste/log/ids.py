"""The boundary between outside ids, their text, and the integers used inside."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aftertaste.runtime.arrays import Int32s

_BLOCK = 1 << 20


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
    """Ids of any type as text. The floats of a table with gaps become the integers they were."""
    if ids.dtype.is_float():
        return ids.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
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
    """Where each id is among the distinct texts `known`, or -1.

    An id that is not there as it is spelt may be there as another program would spell it: `5.0`
    for `5`, or with its accents composed.
    """
    texts = as_text(ids)
    found = _look_up(texts, known)
    if found.null_count() > texts.null_count():
        found = found.fill_null(_look_up(canonical(texts), canonical(known)))
    return found.fill_null(-1).to_numpy()


def _look_up(texts: pl.Series, known: pl.Series) -> pl.Series:
    index = known.to_frame("id").with_row_index().unique("id", keep="first")
    joined = texts.to_frame("id").join(index, on="id", how="left", maintain_order="left")
    return joined["index"].cast(pl.Int32)


def canonical(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "$1")
