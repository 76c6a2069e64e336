"""Bins of degree, for curves of a value against it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import group
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s

_A = 0.5 * np.log(5)  # the a of Zhang and Zeng's (2012) bins


def degree_bins(degrees: NDArray[Any]) -> Int64s:
    """Zhang and Zeng's (2012): bin x ≥ 1 holds the degrees in [a(x² − x), a(x² + x))."""
    return np.floor(0.5 + np.sqrt(0.25 + np.asarray(degrees) / _A)).astype(np.int64)


def bin_centres(bins: NDArray[Any]) -> Float64s:
    """The degree in the middle of each bin, a·x²."""
    return _A * np.square(bins, dtype=np.float64)


def doubling_bins(degrees: Int64s) -> Int64s:
    """Bins that hold the degrees 0, 1, 2 to 3, 4 to 7 and so on."""
    return np.frexp(degrees)[1].astype(np.int64)


def by_degree(degrees: Int64s, bins: Int64s) -> Iterator[tuple[dict[str, Any], Int32s]]:
    """For each bin that has entries: a row that describes it, and the indices of those entries.

    `degrees` and `bins` have one value an entry. The row has the mean `degree`, the `least` and
    the `most`, and the `count` of entries.
    """
    starts, members = group(bins.astype(np.int32), int(bins.max(initial=0)) + 1)
    for start, stop in pairwise(np.unique(starts)):
        inside = degrees[members[start:stop]]
        described = {"degree": inside.mean(), "least": inside.min(), "most": inside.max()}
        yield described | {"count": len(inside)}, members[start:stop]
