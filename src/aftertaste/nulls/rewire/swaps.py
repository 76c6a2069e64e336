"""The paper's chain: draw two links, and exchange their items unless that would repeat a link."""

import numpy as np

from aftertaste.log.grouping import group
from aftertaste.log.links import Links
from aftertaste.nulls.rewire.lookups import PADDING, BitMatrix, HashTables
from aftertaste.runtime.arrays import Int32s, Int64s, Out, UInt64s
from aftertaste.runtime.jit import kernel
from aftertaste.runtime.streams import draw_below
from aftertaste.runtime.tasks import for_each

_BATCH = 1 << 16  # attempts, between which a run can be cancelled


class SwapChain:
    """A chain of swaps that can be continued. A refused swap counts as a step.

    Stopping on the way changes nothing, and neither does the choice of lookup.
    """

    def __init__(self, links: Links, *, strata: Int32s | None = None, key: np.uint64) -> None:
        self._attempts = 0
        self._states = np.random.default_rng(int(key)).integers(2**64, size=2, dtype=np.uint64)
        self._ends = np.stack([links.users(), links.items], axis=1).ravel()
        if strata is None:
            self._strata = self._members = np.empty(0, np.int32)
            self._bounds = np.array([0, 0, len(links)])
        else:  # group 0 holds the fixed links
            self._strata = strata
            self._bounds, self._members = group(strata + 1, int(strata.max(initial=0)) + 2)
        self._lookup = _smaller_lookup(links)(links, self._ends)

    @staticmethod
    def bytes_for(links: Links) -> int:
        return 16 * len(links) + _smaller_lookup(links).bytes_for(links)

    @property
    def items(self) -> Int32s:
        """The item that each of the original links now has."""
        return self._ends[1::2].copy()

    def run_to(self, swaps_per_link: float) -> None:
        """Go on until this many attempts have been made, in all, for each link that may move."""
        movable = int(self._bounds[-1] - self._bounds[1])
        wanted = round(swaps_per_link * movable)
        for start in range(self._attempts, wanted, _BATCH):
            for_each(self._attempt, [min(_BATCH, wanted - start)])  # cancellable

    def _attempt(self, attempts: int) -> None:
        drawn = np.zeros(2 * attempts + PADDING, np.int32)
        _draw(attempts, self._strata, self._bounds, self._members, self._states, drawn)
        self._lookup.swap(drawn, self._ends)
        self._attempts += attempts


def _smaller_lookup(links: Links) -> type[BitMatrix] | type[HashTables]:
    return BitMatrix if BitMatrix.bytes_for(links) <= HashTables.bytes_for(links) else HashTables


@kernel
def _draw(
    attempts: int,
    strata: Int32s,
    bounds: Int64s,
    members: Int32s,
    states: Out[UInt64s],
    drawn: Out[Int32s],
) -> None:
    """Pairs of links: any that may move, then any of the same stratum.

    Each lookup has a loop of its own, so that cache misses overlap.

    Args:
        attempts: The number of pairs.
        strata: Each link's stratum; empty if there are none, as `members` then is.
        bounds, members: The links, grouped by stratum + 1. The fixed ones come first.
        states: The random streams of the first links and of the second.
        drawn: The result: the two links of each pair, side by side.
    """
    for side in range(2):
        state = states[side]
        for attempt in range(attempts):
            low, high = bounds[1], bounds[-1]
            if side and len(strata):
                own = drawn[2 * attempt + 1] + 1
                low, high = bounds[own], bounds[own + 1]
            state, offset = draw_below(state, high - low)
            drawn[2 * attempt + side] = low + offset
        states[side] = state
        for attempt in range(attempts if len(strata) else 0):
            drawn[2 * attempt + side] = members[drawn[2 * attempt + side]]
        # The first link's stratum waits in the second's place, until that is drawn.
        for attempt in range(attempts if len(strata) and not side else 0):
            drawn[2 * attempt + 1] = strata[drawn[2 * attempt]]
