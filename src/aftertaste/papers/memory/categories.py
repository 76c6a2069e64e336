"""Users' series of labels, such as genres, laid end to end: what `Series` is for numbers.

In place of M there is the share of a user's steps that stay within a label, and a duration is the
length of a run of one label.
"""

from dataclasses import dataclass

import numpy as np

from aftertaste.papers.memory.series import Repeats
from aftertaste.runtime.arrays import Bools, Float64s, Grid, Int32s, Int64s, Out, UInt32s, UInt64s
from aftertaste.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class Categories:
    """A series of labels, each a number other than 0, which marks a missing one."""

    starts: Int64s
    labels: UInt64s
    repeats: Repeats

    def runs(self, order: UInt32s) -> tuple[Float64s, Int64s]:
        """Each user's share of steps that stay in a category, and the runs of each length."""
        return self._count(order, np.empty((2, 0)))

    def shares_by_step(self, order: UInt32s) -> Float64s:
        """Two rows, whose sums over a user's events are that share and 1."""
        sums = np.zeros((2, len(self.labels)))
        self._count(order, sums)
        steps = np.diff(np.append(0, np.cumsum(sums[1]))[self.starts])
        return sums / np.repeat(steps.clip(1), np.diff(self.starts))

    def _count(self, order: UInt32s, by_step: Float64s) -> tuple[Float64s, Int64s]:
        shares = np.empty(len(self.starts) - 1)
        counts = np.zeros(np.diff(self.starts).max(initial=0) + 1, np.int64)
        _count_runs(
            self.starts, self.labels, order, self.repeats.first_items, self.repeats.possible,
            shares, counts, by_step,
        )  # fmt: skip
        return shares, counts


@kernel
def _count_runs(
    starts: Int64s,
    labels: UInt64s,
    order: UInt32s,
    items: Int32s,
    may_repeat: Bools,
    shares: Out[Float64s],
    counts: Out[Int64s],
    by_step: Out[Grid[Float64s]],
) -> None:
    """Count the steps that stay within a label, and the runs of one label.

    Args:
        starts: Where each user's series starts.
        labels: Each event's label, or 0 for none. Those events are passed over.
        order: For each place, the event that stands there.
        items: Each event's item. A step between equal ones does not count for the share.
        may_repeat: Whether each user has any item twice.
        shares: Gets each user's share of steps that stay.
        counts: Starts as zeros, and gets the number of runs of each length.
        by_step: If it has columns, one for each event: whether the step to it stays (row 0), and
            whether it counts (row 1).
    """
    for user in range(len(shares)):
        earlier, run, steps, stays = np.int64(-1), 0, 0, 0
        for place in range(starts[user], starts[user + 1]):
            event = np.int64(order[place])
            if labels[event]:
                if earlier >= 0:
                    same = labels[event] == labels[earlier]
                    counted = not (may_repeat[user] and items[event] == items[earlier])
                    steps += counted
                    stays += counted & same
                    if by_step.shape[1]:
                        by_step[0, event], by_step[1, event] = counted & same, counted
                    counts[run] += not same
                    run *= same
                run += 1
                earlier = event
        counts[run] += run > 0
        shares[user] = stays / steps
