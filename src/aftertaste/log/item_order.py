"""Whether pairs of items keep one order wherever they occur, as they do in a sorted file.

If a pair occurs n times, k of them in one order, the chance that two of its occurrences agree is

    agreement = 1 − 2 k (n − k) / (n (n − 1))

That is 1 after a sort, and ½ on average in random order.
"""

import numpy as np

from aftertaste.runtime.arrays import Float64s, Int32s, Int64s, bin_sums

FEWEST_PAIRS = 20  # in random order, 18 or more of so many agree once in 5,000 times
SORTED_AGREEMENT = 0.88  # a convention, below 1 since a file may join parts that were sorted apart


def pair_agreement(first: Int32s | Int64s, second: Int32s | Int64s) -> tuple[Int64s, Float64s]:
    """n and the agreement of each pair of different items that occurs twice or more.

    Args:
        first, second: The earlier and the later item of each occurrence.
    """
    first, second = first[first != second], second[first != second]
    _, pair, counts = np.unique(pair_codes(first, second), return_inverse=True, return_counts=True)
    n, k = counts[counts > 1], bin_sums(pair, first < second)[counts > 1]
    return n, 1 - 2 * k * (n - k) / (n * (n - 1))


def pair_codes(first: Int32s | Int64s, second: Int32s | Int64s) -> Int64s:
    """A number for each pair of items, which is the same in either order."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.asarray(low.astype(np.int64) * (int(high.max(initial=0)) + 1) + high)
