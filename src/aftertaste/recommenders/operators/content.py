"""What items are, as vectors made from their attributes. A dot product is a cosine.

    text and labels   TF-IDF of each value's words, pairs of words and whole text; `|` parts several
                      labels. In a script without spaces, each character is a word.
    numbers, dates    a soft quantile bin: two neighbouring terms, shared by nearness
    lists of floats   the user's own vectors, centred, in `dense`

A term belongs to its column, counts once in an item, and weighs log((1 + items) / items with it).
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from aftertaste.log.ids import encode
from aftertaste.log.log import Log
from aftertaste.log.names import is_key, is_price, words_of
from aftertaste.reading.attributes import as_vectors, holds_vectors
from aftertaste.reading.columns.values import mostly, share_numeric, try_numbers
from aftertaste.reading.item_columns import with_item_columns
from aftertaste.runtime.arrays import Float32s, Float64s, Int32s, Int64s, slices

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = rf"[{_UNSPACED}]\p{{M}}*|\d+(?:[.,]\d+)+|[\w--[_{_UNSPACED}]]+"
_MOST_CHARACTERS = 2000  # of a text: its opening says what the item is
_MOST_TERMS = 24  # a longer text weighs as this many terms, so that it cannot drown the title
_BINS = 8
_NEARLY_UNIQUE = 0.9  # distinct values for each item that has one
_BLOCK_CELLS = 2**22

# Names of what is computed from the whole log. The second kind must also hold numbers.
_OUTCOMES = r"\b((sales|sellers?) ?rank|also (bought|buy|viewed|view)|bought together|best ?seller)"
_COUNTED_OUTCOMES = (
    r"\b(rank(ing)?|ratings?|stars|reviews?|votes?|likes|views|clicks|plays|sales|sold|orders"
    r"|purchases|revenue|popularity|downloads|favou?rites|score|updated|modified|last)\b"
)
# With the number of users, by Spearman. Four standard errors keep a small catalogue's numbers.
_MOST_CORRELATION, _ERRORS = 0.5, 4


@dataclass(frozen=True, eq=False)
class ItemContent:
    vectors: sparse.csr_array  # items × terms, float32; unit rows, or zero without content
    dense: Float32s | None  # items × d, likewise
    left_out: Mapping[str, str]  # column -> why

    @classmethod
    def of(cls, log: Log, degrees: Int64s | None = None) -> "ItemContent | None":
        """From the items' attributes, and the log's columns that describe the item.

        None if none is usable. `degrees` are the items' numbers of users, if the log lacks events.
        """
        attributes = with_item_columns(log).item_attributes
        if degrees is None and attributes.width:
            degrees = log.links.item_degrees
        blocks, given, left_out = [], [], {}
        for column in map(_typed, attributes):
            assert degrees is not None
            if why := _objection(column, degrees):
                left_out[column.name] = why
            elif column.dtype.is_nested():
                given.append(_centred(column))
            else:
                blocks.append(_bins(column) if column.dtype.is_float() else _terms(column))
        if not blocks and not given:
            return None
        vectors = sparse.hstack([sparse.csr_array((log.n_items, 0)), *blocks], format="csr")
        lengths = np.sqrt(vectors.power(2).sum(axis=1))
        vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
        vectors.sort_indices()
        dense = _unit(np.hstack(given)) if given else None
        return cls(sparse.csr_array(vectors, dtype=np.float32), dense, left_out)

    def cosines(self, items: Int32s) -> Float32s:
        """`items` × the catalogue. Where both items have both kinds of vector, the mean of two."""
        found: Float32s = (self.vectors[items] @ self._by_term).toarray()
        if self.dense is not None:
            kinds = self._kinds
            found += self.dense[items] @ self.dense.T
            found /= np.maximum(kinds[items] @ kinds.T, 1)
        return found

    def nearest(self, items: Int32s, n: int) -> tuple[Int32s, Float32s]:
        """`items` × n: the other items of highest cosine, and those cosines, as in `highest`."""
        others = np.empty((len(items), n), np.int32)
        cosines = np.empty(others.shape, np.float32)
        for block in slices(len(items), max(_BLOCK_CELLS // self.vectors.shape[0], 1)):
            others[block], cosines[block] = highest(self.cosines(items[block]), items[block], n)
        return others, cosines

    @cached_property
    def _by_term(self) -> sparse.csr_array:
        return self.vectors.T.tocsr()

    @cached_property
    def _kinds(self) -> Float32s:
        """Items × 2: whether it has terms, and whether it has a dense vector."""
        assert self.dense is not None
        has = np.diff(self.vectors.indptr) > 0, self.dense.any(axis=1)
        return np.column_stack(has).astype(np.float32)


def highest(grid: Float32s, items: Int32s, n: int) -> tuple[Int32s, Float32s]:
    """For each row of `items` × the catalogue, the n other items of highest value, and the values.

    Of equals the lowest number comes first. Past the last positive value come -1 and 0.
    """
    others, values = np.full((len(items), n), -1, np.int32), np.zeros((len(items), n), np.float32)
    for row, found in enumerate(grid):
        floor = np.partition(found, -n - 1)[-n - 1] if n < len(found) else 0
        best = np.flatnonzero(found >= floor if floor > 0 else found > 0)
        best = best[best != items[row]]
        best = best[np.argsort(-found[best], kind="stable")[:n]]
        others[row, : len(best)], values[row, : len(best)] = best, found[best]
    return others, values


def _typed(column: pl.Series) -> pl.Series:
    """As lists of floats, as floats, or as text. Codes are text, whatever they look like."""
    if holds_vectors(column):
        return as_vectors(column)
    if column.dtype.is_temporal():
        return column.to_physical().cast(pl.Float64)
    codes, values = encode(column)
    text = values.gather(codes).replace("", None).alias(column.name)
    if mostly(text.str.contains(r"^\d{4}-\d\d-\d\d")):
        days = text.str.head(10).str.to_date("%Y-%m-%d", strict=False)
        return days.to_physical().cast(pl.Float64)
    amounts = text.str.replace(r"^\p{Sc}\s*|\s*\p{Sc}$", "")
    if is_key(column.name) or column.dtype == pl.Boolean or share_numeric(amounts) <= 0.9:
        return text
    return try_numbers(amounts).replace([np.inf, -np.inf], None)


def _objection(column: pl.Series, degrees: Int64s) -> str | None:
    """Why a typed column is no content, if it is none."""
    name, given = " ".join(words_of(column.name)), column.drop_nulls()
    if column.dtype.is_nested():
        widths = given.list.len()
        return None if widths.filter(widths > 0).n_unique() == 1 else "its lists differ in length"
    if not len(given) or column.n_unique() < 2:
        return "it is the same for all items"
    is_number = column.dtype.is_float()
    if re.search(_OUTCOMES, name):
        return "its name says that it comes from what users did"
    if is_price(column.name):
        return None
    if is_number and re.search(_COUNTED_OUTCOMES, name):
        return "its name says that it comes from what users did"
    if is_number and _follows(given, degrees[column.is_not_null().to_numpy()]):
        return "it follows the items' numbers of users"
    if given.n_unique() > _NEARLY_UNIQUE * len(given) and _are_codes(given):
        return "it is an id"
    return None


def _are_codes(values: pl.Series) -> bool:
    """Whole numbers that count the items or are as long as a barcode, or words with a digit."""
    if not values.dtype.is_float():
        is_code = values.str.contains(r"^[[:graph:]]*(\d|://)[[:graph:]]*$")
        return is_key(values.name) or mostly(is_code & ~values.str.contains("|", literal=True))
    numbers = values.to_numpy()
    is_serial = np.ptp(numbers) < 2 * len(numbers) or 1e7 <= numbers.min() <= numbers.max() < 1e14
    return bool(is_serial and np.all(numbers % 1 == 0))


def _follows(numbers: pl.Series, degrees: Int64s) -> bool:
    ranks = [each.rank().to_numpy() for each in (numbers, pl.Series(degrees))]
    if not all(np.ptp(each) for each in ranks):
        return False
    bound = max(_MOST_CORRELATION, min(_ERRORS / np.sqrt(len(numbers)), 0.95))
    return bool(len(numbers) > _ERRORS**2 and abs(np.corrcoef(ranks)[0, 1]) >= bound)


def _terms(column: pl.Series) -> sparse.csr_array:
    """Items × the column's terms. Each distinct value is cut up once."""
    codes, values = encode(column)
    text = pl.col("text").str.head(_MOST_CHARACTERS).str.normalize("NFKC").str.to_lowercase()
    labels = values.to_frame("text").with_row_index("value").with_columns(text.str.split("|"))
    labels = labels.explode("text").with_columns(pl.col("text").str.strip_chars())
    labels = labels.filter(pl.col("text") != "").with_row_index("label")
    words = labels.with_columns(pl.col("text").str.extract_all(_WORD)).explode("text")
    following = pl.when(pl.col("label") == pl.col("label").shift(-1)).then(pl.col("text").shift(-1))
    pairs = words.with_columns(text=pl.col("text") + " " + following)
    parts = [labels, pairs] if is_key(column.name) else [words, labels, pairs]
    parts = [part.with_columns(is_word=part is words) for part in parts]
    found = pl.concat(parts).drop_nulls().unique(["value", "text"], maintain_order=True)

    term, terms = encode(found["text"])
    value = found["value"].to_numpy()
    holders = np.bincount(term, np.bincount(codes, minlength=len(values))[value], len(terms))
    # A rare word sets its item apart. Most pairs are rare, and would only dilute what is shared.
    kept = (holders[term] > 1) | found["is_word"].to_numpy()
    value, term = value[kept], term[kept]
    weights = np.log((1 + len(codes)) / holders[term])
    weights *= np.sqrt(np.minimum(_MOST_TERMS / np.bincount(value)[value], 1))
    used, place = np.unique(term, return_inverse=True)
    return sparse.csr_array((weights, (value, place)), shape=(len(values), len(used)))[codes]


def _bins(column: pl.Series) -> sparse.csr_array:
    """Items × quantiles. A number weighs as one word that all the items of its bin have."""
    items, ranks = np.flatnonzero(column.is_not_null()), column.drop_nulls().rank().to_numpy()
    place = (ranks - 0.5) / len(ranks) * _BINS
    lower = place.astype(np.int64)
    shares = np.sqrt(np.concatenate([1 - place % 1, place % 1]))
    holders = np.tile(np.bincount(lower)[lower], 2)
    entries = np.tile(items, 2), np.concatenate([lower, lower + 1])
    weights = shares * np.log((1 + len(column)) / holders)
    bins = sparse.csr_array((weights, entries), shape=(len(column), _BINS + 1))
    bins.eliminate_zeros()
    return bins


def _centred(column: pl.Series) -> Float32s:
    """Unit rows. Embeddings share a large mean, which would make all items look alike."""
    items = np.flatnonzero(column.list.len().fill_null(0) > 0)
    given = column.gather(items).explode().to_numpy().reshape(len(items), -1)
    whole = np.isfinite(given).all(axis=1)
    rows = np.zeros((len(column), given.shape[1]), np.float32)
    if whole.any():
        rows[items[whole]] = given[whole] - given[whole].mean(axis=0, dtype=np.float64)
    return _unit(rows)


def _unit(rows: Float32s | Float64s) -> Float32s:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.divide(rows, lengths, out=np.zeros(rows.shape, np.float32), where=lengths > 0)
