"""Checks of arrays that come from a file. Kernels test no bounds, so these run before any does.

Each raises `ValueError`, which the reader of the file words as damage.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise ValueError(f"expected {what}")


def check_array(
    array: NDArray[Any],
    dtype: type,
    *shape: int | None,
    least: float = -np.inf,
    below: float = np.inf,
) -> None:
    """Require this type and shape, and finite values from `least` up to but not at `below`.

    A length of None may be any. An array of indices into n things has `least=0, below=n`.
    """
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits and np.issubdtype(array.dtype, dtype), f"{dtype.__name__} of shape {shape}")
    require(array.dtype.isnative and array.flags.c_contiguous, "the layout that kernels read")
    if array.size:
        low, high = array.min().item(), array.max().item()
        require(low > -np.inf and least <= low and high < below, f"values in [{least}, {below})")


def check_starts(starts: NDArray[Any], rows: int, entries: int, dtype: type = np.int64) -> None:
    """Require the row pointers of a compressed sparse matrix."""
    check_array(starts, dtype, rows + 1, least=0)
    require(starts[0] == 0 and starts[-1] == entries, "rows that cover the entries")
    require(np.all(np.diff(starts) >= 0), "rows that follow each other")
