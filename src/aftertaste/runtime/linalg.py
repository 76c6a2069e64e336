"""The leading eigenvectors of a large symmetric matrix A, which is known by its products alone.

Block Lanczos iteration with full reorthogonalisation. From a random block Q₁, each step extends an
orthonormal basis Q of span(Q₁, AQ₁, A²Q₁, …) by one block. The eigenpairs of the small matrix QᵀAQ
then approximate those at both ends of A's spectrum.

The number of steps is fixed. ARPACK, in SciPy, restarts at random on a matrix of low rank, and may
not converge on noise, which is all that a log without a pattern holds.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.runtime.arrays import Float64s
from aftertaste.runtime.blas import serial_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROUNDING = 1e-5  # of products in single precision, relative to the largest eigenvalue
_BLOCK_SHARE = 1 / 8  # of the singular vectors that are wanted
_STEPS = 20  # so the basis is 2.5 times as large as their number


def leading_eigenpairs(
    multiply: Callable[[NDArray[Any]], NDArray[Any]], start: NDArray[Any], steps: int, count: int
) -> tuple[Float64s, NDArray[Any]]:
    """The largest positive eigenvalues, falling, and their vectors as columns.

    Args:
        multiply: A times an n × b block.
        start: A random n × b block, whose type sets the precision. An eigenvalue that occurs more
            than b times may be found only b times.
        steps: The most blocks in the basis.
        count: The most pairs to return. A matrix of low rank gives fewer.
    """
    size = min(steps * start.shape[1], len(start))
    basis, projected = np.zeros((size, len(start)), start.dtype), np.zeros((size, size))
    block, previous, filled = start, 0, 0
    with serial_blas():
        for _ in range(steps):
            block = _orthonormal(block, _ROUNDING * np.abs(projected).max(initial=0))
            # In exact arithmetic the block is already orthogonal to the basis.
            block -= basis[:filled].T @ (basis[:filled] @ block)
            block = _orthonormal(block, 0.5)[:, : size - filled]
            if not block.shape[1]:
                break
            new = slice(filled, filled + block.shape[1])
            basis[new] = block.T
            block = multiply(block).astype(start.dtype, copy=False)
            # QᵀAQ is block tridiagonal, so only the last two blocks have a part in the product.
            last_two = slice(previous, new.stop)
            parts = basis[last_two] @ block
            projected[last_two, new] = parts
            block = block - basis[last_two].T @ parts
            previous, filled = new.start, new.stop
        values, rotation = np.linalg.eigh(projected[:filled, :filled], UPLO="U")
        kept = np.flatnonzero(values > _ROUNDING * values.max(initial=0))[::-1][:count]
        return values[kept], basis[:filled].T @ rotation[:, kept].astype(start.dtype)


def singular_vectors(
    matrix: "csr_array", count: int, random: np.random.Generator
) -> tuple[Float64s, NDArray[Any]]:
    """The squares of at most `count` leading singular values, and the right singular vectors."""
    width = int(np.ceil(_BLOCK_SHARE * count))
    start = random.standard_normal((matrix.shape[1], width)).astype(matrix.dtype)
    transposed = matrix.T.tocsr()
    return leading_eigenpairs(lambda block: transposed @ (matrix @ block), start, _STEPS, count)


def _orthonormal(block: NDArray[Any], shortest: float) -> NDArray[Any]:
    """Orthonormal columns that span the block, but for directions no longer than `shortest`."""
    precise = block.astype(np.float64, copy=False)
    squares, axes = np.linalg.eigh(precise.T @ precise)
    kept = squares > max(shortest**2, _ROUNDING**2 * squares.max(initial=0))
    found: NDArray[Any] = block @ (axes[:, kept] / np.sqrt(squares[kept])).astype(block.dtype)
    return found
