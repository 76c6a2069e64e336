"""Means as ratios of sums. A sum and a count add over blocks of users, which a mean does not."""

from typing import Any

import numpy as np

from aftertaste.runtime.arrays import Float64s, Grid, Out
from aftertaste.runtime.jit import kernel


def ratio(numerator: Any, denominator: Any) -> Any:
    """A quotient that is NaN, without a warning, where there is nothing to divide by."""
    return numerator / np.where(np.equal(denominator, 0), np.nan, denominator)


def sum_and_count(values: Float64s) -> Float64s:
    """The sum of the values that are not NaN, and their number, along the last axis.

    The result has the shape (2, *values.shape[:-1]), and `ratio(*result)` is their mean.
    """
    defined = ~np.isnan(values)
    return np.array([np.where(defined, values, 0).sum(axis=-1), defined.sum(axis=-1)])


def defined_sums(values: Float64s) -> Float64s:
    """The terms of `sum_and_count`, not yet added, so that they can be split by segment.

    The result has the shape (2, len(values)). A column is (value, 1), or (0, 0) for a NaN.
    """
    sums = np.empty((2, len(values)))
    _defined_sums(values, sums)
    return sums


@kernel
def _defined_sums(values: Float64s, sums: Out[Grid[Float64s]]) -> None:
    """Fill `sums` with a column for each of the `values`, as `defined_sums` describes."""
    for place in range(len(values)):
        defined = not np.isnan(values[place])
        sums[0, place], sums[1, place] = values[place] if defined else 0.0, defined
