"""Weights made from the degrees of users and items."""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, Out
from aftertaste.runtime.jit import kernel


def power(degrees: Int64s | Float64s, exponent: float) -> Float64s:
    """Zero where the degree is zero, so that nothing is favoured for having no link."""
    return np.power(degrees, float(exponent), out=np.zeros(len(degrees)), where=degrees > 0)


def sum_rows(links: Links, of_item: Float64s | Int64s) -> Float64s:
    """For each user, the sum of a value over their items."""
    sums = np.zeros(links.n_users)
    _sum_rows(links.starts, links.items, of_item.astype(np.float64, copy=False), sums)
    return sums


@kernel
def _sum_rows(indptr: Int64s, items: Int32s, of_item: Float64s, sums: Out[Float64s]) -> None:
    """`indptr` and `items` are the links as compressed rows, and `sums` has one entry a row."""
    for user in range(len(sums)):
        total = 0.0
        for link in range(indptr[user], indptr[user + 1]):
            total += of_item[items[link]]
        sums[user] = total
