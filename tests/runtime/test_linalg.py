import numpy as np
import pytest
from scipy.sparse import csr_array

from aftertaste.runtime.linalg import leading_eigenpairs, singular_vectors


def with_spectrum(values, random):
    axes = np.linalg.qr(random.normal(size=(len(values), len(values))))[0]
    return (axes * values) @ axes.T, axes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("width", "steps"), [(1, 60), (4, 20)])
def test_the_largest_positive_eigenvalues_are_found_beside_larger_negative_ones(
    dtype, width, steps
):
    random = np.random.default_rng(0)
    matrix, axes = with_spectrum(np.r_[9, 7, 5, 3, -20, -12, random.uniform(-1, 1, 194)], random)
    start = random.normal(size=(200, width)).astype(dtype)
    values, vectors = leading_eigenpairs(lambda block: matrix @ block, start, steps, 4)
    assert values == pytest.approx([9, 7, 5, 3], abs=1e-3)
    assert vectors.dtype == dtype
    np.testing.assert_allclose(abs(axes[:, :4].T @ vectors), np.eye(4), atol=1e-3)


@pytest.mark.parametrize("spectrum", [[4, 2, 2, -1, *[0] * 40], [3, 1], [5], [0] * 9, [-1, -2], []])
def test_a_small_matrix_or_one_of_low_rank_gives_only_what_it_has(spectrum):
    random = np.random.default_rng(0)
    matrix, _ = with_spectrum(np.array(spectrum, float), random)
    start = random.normal(size=(len(spectrum), 3)).astype(np.float32)
    values, vectors = leading_eigenpairs(lambda block: matrix @ block, start, 20, 8)
    assert values == pytest.approx([value for value in spectrum if value > 0], abs=1e-4)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-4)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-3)


def test_singular_vectors_are_those_of_the_full_decomposition():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(80, 6)) @ random.normal(size=(6, 50)) + random.random((80, 50)) / 9
    squares, vectors = singular_vectors(csr_array(matrix.astype("f4")), 6, random)
    _, values, expected = np.linalg.svd(matrix)
    assert squares == pytest.approx(values[:6] ** 2, rel=1e-4)
    np.testing.assert_allclose(abs(expected[:6] @ vectors), np.eye(6), atol=1e-2)
