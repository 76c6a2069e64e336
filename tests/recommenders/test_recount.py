"""An operator that is brought up to date, against one that is counted afresh."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from aftertaste.recommenders.budget import Budget
from aftertaste.recommenders.operators import embeddings
from aftertaste.recommenders.operators.head import Head
from aftertaste.recommenders.operators.precision import narrow, widen
from aftertaste.recommenders.operators.recount import count_pairs_with, grown_items, replace_pairs
from aftertaste.recommenders.operators.tiles import untiled
from aftertaste.runtime.arrays import starts_of
from tests.naive.signals import bfloat16
from tests.narrow_numbers import ROUNDING

BY_OFFSET = np.array([[1, 0], [2, 0], [1, 1], [4, 3], [3, 1]], np.float32)
sequences = st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=9), min_size=1, max_size=6)


def counted(lists, n_items, grown=None):
    starts = starts_of(np.array([len(each) for each in lists]))
    items, weights = np.concatenate(lists).astype(np.int32), np.ones((len(lists), 2), np.float32)
    priority = np.ones(n_items, np.float32)
    sums = count_pairs_with(grown, starts, items, BY_OFFSET, weights, priority, Budget())
    return replace(sums, values=narrow(sums.values))


def literal(lists, n_items):
    sums = np.zeros((n_items, n_items, 2))
    for items in lists:
        for first, source in enumerate(items):
            for second, target in enumerate(items):
                if source != target and abs(second - first) <= 2:
                    sums[source, target] += BY_OFFSET[second - first + 2]
    return np.vectorize(bfloat16)(sums)


@given(sequences, sequences, st.lists(st.booleans(), min_size=8, max_size=8))
def test_grown_items_get_new_rows_and_columns_and_the_rest_stay(old, new, marks):
    known = 1 + max(map(max, old))
    grown = np.array(marks) | (np.arange(8) >= known)
    fresh, occurrences = (
        counted(old + new, 8, grown),
        np.bincount(np.concatenate(old + new), minlength=8),
    )
    found = replace_pairs(counted(old, known), fresh, grown, occurrences, 0, Budget())

    expected = np.where((grown[:, None] | grown)[..., None], literal(old + new, 8), literal(old, 8))
    for source, (start, stop) in enumerate(zip(found.indptr, found.indptr[1:], strict=False)):
        targets, values = found.items[start:stop], widen(found.values[start:stop])
        assert sorted(targets) == np.flatnonzero(expected[source, :, 0]).tolist()
        assert np.array_equal(values, expected[source, targets])
        assert np.all(values[1:, 0] <= 1.1 * values[:-1, 0])  # strongest first, as rows are sorted


def test_a_row_grows_no_longer_than_its_items_events_allow():
    old, new = [[0, 1]], [[0, 2], [0, 3], [0, 4]]
    grown, budget = np.arange(5) >= 2, Budget(entries_an_event=1, few_entries=0)
    fresh, occurrences = counted(old + new, 5, grown), np.array([2, 1, 1, 1, 1])
    found = replace_pairs(counted(old, 2), fresh, grown, occurrences, 0, budget)
    assert np.diff(found.indptr).tolist() == [2, 1, 1, 1, 1]


def test_an_item_is_counted_again_before_it_has_grown_by_a_quarter():
    last_counted, times = 1, 0
    for degree in range(2, 10_000):
        if grown_items(np.array([degree - 1]), np.array([degree]))[0]:
            last_counted, times = degree, times + 1
        assert degree + 1 <= 1.25 * (last_counted + 1)
    assert times < 40
    assert grown_items(np.array([500]), np.array([500, 1, 0])).tolist() == [False, True, False]


def test_folded_in_items_get_the_least_squares_fit_of_their_columns():
    random = np.random.default_rng(0)
    matrix = (random.random((300, 90)) < 0.2).astype(np.float32)
    before, after = (Head.most_popular(np.ones(size, np.int64), size) for size in (80, 90))
    fitted = embeddings.fit(csr_array(matrix[:200, :80]), before, 32, random)
    fitted["column"] = np.pad(before.column, (0, 10), constant_values=-1)
    grown = np.arange(90) % 7 == 0
    found = embeddings.folded_in(fitted, csr_array(matrix), after, grown)

    old, new = (untiled(widen(x["projection"]), len(x["items"]), 32) for x in (fitted, found))
    fresh = grown | (np.arange(90) >= 80)
    expected = np.linalg.lstsq(matrix[:, :80] @ old, matrix[:, fresh], rcond=None)[0].T
    np.testing.assert_allclose(new[fresh], expected, ROUNDING, 1e-5)
    assert np.array_equal(new[~fresh], old[~fresh[:80]])
