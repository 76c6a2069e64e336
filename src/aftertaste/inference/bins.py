"""The second paper's degree bins: bin x holds the degrees in [a(x² − x), a(x² + x))."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.runtime.arrays import Float64s, Int64s

_A = 0.5 * np.log(5)


def degree_bins(degrees: NDArray[Any]) -> Int64s:
    """Each degree's bin x, from 1 upward. Degrees 0 and 1 share the first."""
    return np.floor(0.5 + np.sqrt(0.25 + np.asarray(degrees) / _A)).astype(np.int64)


def bin_centres(bins: NDArray[Any]) -> Float64s:
    """The degree in the middle of each bin, a·x²."""
    return _A * np.square(bins, dtype=np.float64)
