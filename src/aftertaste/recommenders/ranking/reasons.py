"""Reasons for models whose score is a sum over the user's own items."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import expand
from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Float64s, Int32s, blocks_of, ranges, starts_of

_BLOCK_TERMS = 1_000_000


def largest_terms(
    history_links: Links,
    weights: NDArray[Any],
    user: Int32s,
    item: Int32s,
    operator: Callable[[Int32s, Int32s], NDArray[Any]],
) -> tuple[Int32s, Float64s]:
    """For each user and item: the own item with the largest term, and its share of those above 0.

    A term is a history link's weight times `operator(own items, scored items)`. Where no
    term is positive, the item is -1 and the share NaN.
    """
    because, share = np.full(len(user), -1, np.int32), np.full(len(user), np.nan)
    pairs = np.flatnonzero(history_links.user_degrees[user])
    lengths = history_links.user_degrees[user[pairs]]
    for first, last in blocks_of(starts_of(lengths), _BLOCK_TERMS):
        some, indptr = pairs[first:last], starts_of(lengths[first:last])
        links, rows = ranges(history_links.starts[user[some]], lengths[first:last]), expand(indptr)
        own = history_links.items[links]
        terms = (weights[links] * operator(own, item[some][rows])).clip(0).astype(np.float64)
        largest, total = (each.reduceat(terms, indptr[:-1]) for each in (np.maximum, np.add))
        winners = np.flatnonzero(terms == largest[rows])
        winners = winners[np.searchsorted(winners, indptr[:-1])]
        found = largest > 0
        because[some[found]] = own[winners[found]]
        share[some[found]] = largest[found] / total[found]
    return because, share
