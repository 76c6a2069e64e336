"""A seeded sample of users, for work that would take long on all of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.runtime.arrays import Bools, UInt64s
from aftertaste.runtime.streams import stream_key


def priorities(user_hashes: UInt64s, seed: int) -> UInt64s:
    """A random number for each user, from their id alone. The lowest enter a sample first."""
    return (user_hashes ^ stream_key(seed, "sample")) * np.uint64(0x2545F4914F6CDD1D)


def sample_users(
    user_hashes: UInt64s, wanted: float, seed: int, sizes: NDArray[Any] | None = None
) -> Bools:
    """Users in random order, until their sizes add up to `wanted`; all, if they never do.

    A size is 1 by default, and may be a number of events or whether a user counts at all. A larger
    sample holds every smaller one, however the log is ordered or cut into parts.
    """
    rising = np.argsort(priorities(user_hashes, seed))
    filled = np.arange(1, len(rising) + 1) if sizes is None else np.cumsum(sizes[rising])
    chosen = np.zeros(len(rising), bool)
    chosen[rising[: np.searchsorted(filled, wanted) + 1]] = True
    return chosen
