"""Nodes numbered by falling degree, which is the order that makes four-cycles cheap to count."""

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.runtime.arrays import Int32s, Int64s


def by_falling_degree(degrees: Int64s) -> tuple[Int32s, Int32s]:
    """The nodes of degree 2 or more, largest first, and each node's place among them or −1.

    The others lie on no cycle.
    """
    largest = int(degrees.max(initial=0))
    order = group((largest - degrees).astype(np.int32), largest + 1)[1]
    order = order[: np.count_nonzero(degrees > 1)]
    ranks = np.full(len(degrees), -1, np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return order, ranks
