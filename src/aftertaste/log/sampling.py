"""The seeded sample of whole users, for work that would take too long on all, or would not fit.

Each user gets a pseudo-random priority from the seed and their id alone, and a sample takes users
in that order until it is full (bottom-k sampling). So a larger sample holds every smaller one, and
neither the order of the rows nor how the log is cut into parts changes who is in it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.results.result import Result
from aftertaste.runtime.arrays import Bools, UInt64s
from aftertaste.runtime.streams import hash_ids, stream_key

# The most events on which models are trained, or null networks drawn, unless `exact` is set. That
# work holds several copies of the network: at this size, about 1.5 GB.
MOST_TRAINING_EVENTS = 20_000_000
# The most on which models are trained only to be compared. Their difference is a mean over users,
# whose error falls with the square root of the sample while the cost grows in proportion.
MOST_COMPARISON_EVENTS = 3_000_000

_ODD_MULTIPLIER = np.uint64(0x2545F4914F6CDD1D)  # of xorshift*; it mixes the seed into high bits


def sample_users(
    user_hashes: UInt64s, wanted: float, seed: int, sizes: NDArray[Any] | None = None
) -> Bools:
    """Whether each user is in the sample. It ends with the user who fills it, or holds everybody.

    Args:
        user_hashes: `hash_ids` of the users' ids.
        wanted: What the sizes of the sampled users should add up to.
        sizes: What each user counts for, such as their number of events. By default, 1.
    """
    by_priority = np.argsort((user_hashes ^ stream_key(seed, "sample")) * _ODD_MULTIPLIER)
    filled = np.arange(1, len(by_priority) + 1) if sizes is None else np.cumsum(sizes[by_priority])
    chosen = np.zeros(len(by_priority), bool)
    chosen[by_priority[: np.searchsorted(filled, wanted) + 1]] = True
    return chosen


def sample_log(log: Log, events: int, seed: int) -> Log:
    """About so many events of whole users, or all. Users and items keep their numbers."""
    if len(log) <= events:
        return log
    chosen = sample_users(hash_ids(log.user_ids), events, seed, count(log.user, log.n_users))
    return log.take(chosen[log.user])


@dataclass(frozen=True, eq=False)
class Sample:
    """What `Source.sample` gives: all of a log, or some of its users and a note that says so."""

    log: Log
    outline: dict[str, Any]  # of the whole log; its `sample`, if any, has the sample's size
    note: str = ""  # on how the sample was drawn; empty if `log` is the whole log

    def notes(self, opening: str) -> tuple[str, ...]:
        """A sentence that opens with these words and names the sample, if there is one."""
        return (f"{opening} {self.note}",) if self.note else ()

    def marked(self, result: Result) -> Result:
        """The result of an analysis of `log`, saying so if that is a sample."""
        if not self.note:
            return result
        return replace(result, log=self.outline, notes=(*self.notes("This uses"), *result.notes))
