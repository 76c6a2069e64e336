"""What keeps `auto`'s operators small: half precision, and limits that follow the log."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from aftertaste.log.histories import Histories
from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators import embeddings
from aftertaste.recommenders.operators.head import Head
from aftertaste.recommenders.operators.migration import operators_from_format_1
from aftertaste.recommenders.operators.precision import check_narrow, narrow, widen
from aftertaste.recommenders.operators.rows import Profiles
from aftertaste.recommenders.operators.sparse import count_pairs
from aftertaste.recommenders.operators.tiles import multiply, tiled, untiled
from tests.logs import make_log
from tests.naive import signals as naive
from tests.narrow_numbers import ROUNDING


@given(st.floats(-(2.0**120), 2.0**120, width=32, allow_subnormal=False))
@example(1 + 2**-8)  # a tie that rounds down
@example(1 + 3 * 2**-8)  # and one that rounds up
@example(2 - 2**-9)  # into the next exponent
def test_a_narrow_number_is_the_nearest_of_eight_bits(value):
    found = float(widen(narrow(np.array([value], "f4")))[0])
    assert found == naive.bfloat16(value)
    assert abs(found - value) <= ROUNDING * abs(value)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("value", [0, 3e38, -1e-30, -3e38, np.inf, -np.inf, np.nan, -np.nan])
def test_a_file_holds_finite_numbers_of_the_right_sign(value, signed):
    bits = (np.array([1, value, -1 if signed else 2], "f4").view("u4") >> 16).astype("u2")
    if np.isfinite(value) and (signed or value >= 0):
        check_narrow(bits, 3, signed=signed)
    else:
        with pytest.raises(ValueError, match="expected"):
            check_narrow(bits, 3, signed=signed)


def test_narrow_tiles_give_the_product_of_their_widened_numbers():
    random = np.random.default_rng(0)
    tiles = narrow(tiled(random.normal(size=(50, 70)).astype("f4")))
    left = csr_array(random.random((9, 50), "f4") * (random.random((9, 50)) < 0.1))
    rows = left.indptr, left.indices, left.data
    found = multiply(*rows, tiles)
    assert np.array_equal(found, multiply(*rows, widen(tiles)))
    np.testing.assert_allclose(found[:, :70], left @ untiled(widen(tiles), 50, 70), atol=1e-5)


@pytest.mark.parametrize(("items", "wanted", "size"), [(20, 32, 20), (99, 79, 64), (99, 90, 96)])
def test_an_embeddings_signals(items, wanted, size):
    random = np.random.default_rng(0)
    matrix = csr_array(random.random((120, 120), "f4"))
    head = Head.most_popular(random.permutation(120), items)
    fitted = embeddings.fit(matrix, head, wanted, random, matrix)
    embeddings.check(fitted, 120)
    assert fitted["dimensions"] == size
    vectors, onward = np.zeros((2, 120, size))
    vectors[head.items] = untiled(widen(fitted["projection"]), items, size)
    onward[head.items] = untiled(widen(fitted["onward"]), items, size)
    lengths = np.linalg.norm(vectors[head.items], axis=1)
    np.testing.assert_allclose(fitted["lengths"], lengths, rtol=ROUNDING)

    weights, catalogue = random.random(120, "f4"), np.arange(120, dtype=np.int32)
    history = Profiles(np.array([0, 120]), catalogue, weights)
    rows = naive.whole(embeddings.rows(fitted, history), 120)[0]
    np.testing.assert_allclose(rows, weights @ vectors[:, :64] @ vectors[:, :64].T, atol=1e-5)
    point, lengths = weights @ vectors, np.append(fitted["lengths"], 1)[head.column]
    expected = [
        vectors[:, : size // 4] @ point[: size // 4],
        vectors @ point,
        vectors @ point / lengths / np.linalg.norm(point),
        vectors @ (weights @ onward) / lengths,
    ]
    found = embeddings.features(fitted, [history], catalogue[None])[0]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("few", "widths"), [(0, [12, 4]), (360, [18, 6]), (1e5, [57, 19])])
def test_a_rows_length_follows_its_items_events_unless_the_log_is_small(few, widths):
    """Three sequences of 20 items share item 0 alone."""
    items = np.insert(np.arange(1, 58, dtype=np.int32).reshape(3, 19), 0, 0, axis=1).reshape(-1)
    ones = np.ones((41, 1), "f4"), np.ones((3, 1), "f4"), np.ones(58, "f4")
    pairs = count_pairs(np.arange(4) * 20, items, *ones, Budget(few_entries=few))
    assert np.diff(pairs.indptr)[:2].tolist() == widths


@pytest.mark.parametrize(("common", "embedded"), [(10, 16_384), (17_000, 17_000)])
def test_the_rarest_items_of_a_wide_catalogue_get_no_embedding(common, embedded):
    users = np.repeat([0, 1, 2], [18_000, 18_000, common])
    items = np.concatenate([np.arange(18_000), np.arange(18_000), np.arange(common)])
    histories = Histories.of_every_event(replace(make_log(users, items), order="none"))
    assert Budget().adapted_to(histories).embedded_items == embedded


@pytest.mark.parametrize(
    ("users", "items", "dense", "an_event"),
    [(2, 100, 2048, 16), (2, 4000, 3000, 16), (80, 4000, 3200, 16), (2, 6000, 0, 4)],
)
def test_the_dense_operators_follow_the_log(users, items, dense, an_event):
    """Every user has every item."""
    user, item = np.divmod(np.arange(users * items), items)
    budget = Budget().adapted_to(Histories.of_every_event(make_log(user, item, seconds=item)))
    assert (budget.dense_items, budget.entries_an_event) == (dense, an_event)


@pytest.mark.parametrize("name", ["taste.pairs.values", "order.log vectors.vectors"])
@pytest.mark.parametrize(
    "array", [np.ones((2, 2)), np.ones(2, "f4"), np.full((2, 2), 2**31 - 1, "u4").view("f4")]
)
def test_the_first_formats_arrays_are_checked_before_they_are_rounded(name, array):
    """The last is a NaN that would round to zero."""
    with pytest.raises(ValueError, match="expected"):
        operators_from_format_1({name: array})
