"""A seeded sample of users, for work that would take long on all of them, or would not fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aftertaste.log.grouping import count
from aftertaste.log.log import Log
from aftertaste.reading.parts import Regrouped
from aftertaste.results.result import Result
from aftertaste.results.wording import counted
from aftertaste.runtime.arrays import Bools, UInt64s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import memory_limit
from aftertaste.runtime.streams import hash_ids, stream_key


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


@dataclass(frozen=True, eq=False)
class Sample:
    """What an analysis of a whole network is given: all of a log, or the users that fit."""

    log: Log
    outline: dict[str, Any]  # of the whole log; its `sample`, if any, has the sample's size
    note: str = ""  # on how the sample was drawn

    @classmethod
    def of(
        cls,
        log: Log | Regrouped,
        seed: int,
        *,
        every_item: bool = False,
        needs: Callable[[int, int], float] | None = None,
        most: int | None = None,
    ) -> "Sample":
        """With `every_item`, the items that nobody in the sample chose stay in its catalogue.

        `needs` gives the analysis' bytes for so many events and items; the sample shrinks to fit.
        A log of over `most` events is sampled even if it fits.
        """
        outline = log.outline()
        ids, fitting = (log, len(log)) if isinstance(log, Log) else (log.ids, _fitting(log, needs))
        wanted = min(fitting, most or fitting)
        if len(log) <= wanted:
            return cls(
                log if isinstance(log, Log) else log.gather(np.ones(ids.n_users, bool)), outline
            )
        longest = wanted // 4  # so that a bot cannot fill it
        events = count(log.user, log.n_users) if isinstance(log, Log) else log.user_events
        sizes = np.where(events <= longest, events, 0)
        if isinstance(log, Log) and not sizes.any():
            return cls(log, outline)
        if not sizes.any():
            raise InputError(
                f"Every user has over {longest:,} events, so no sample of whole users fits. Raise "
                "--memory-limit, or read less with --since or --where."
            )
        chosen = sample_users(hash_ids(ids.user_ids), wanted, seed, sizes) & (sizes > 0)
        some = log.take(chosen[log.user]) if isinstance(log, Log) else log.gather(chosen)
        users = int(chosen.sum())
        why = (
            ", since the log does not fit in memory" if wanted == fitting else "; --exact uses all"
        )
        note = (
            f"a seeded sample of {users:,} whole users out of {ids.n_users:,}, with "
            f"{len(some):,} events{why}."
        )
        if giants := np.count_nonzero(events > longest):
            note += f" It leaves out {counted(int(giants), 'user')} with over {longest:,} events."
        size = {"users": users, "events": len(some)}
        return cls(some if every_item else some.compact(), outline | {"sample": size}, note)

    def notes(self, opening: str) -> tuple[str, ...]:
        """A sentence that opens with these words and names the sample, if there is one."""
        return (f"{opening} {self.note}",) if self.note else ()

    def marked(self, result: Result) -> Result:
        """The result of an analysis of `log`, saying so if that is a sample."""
        if not self.note:
            return result
        return replace(result, log=self.outline, notes=(*self.notes("This uses"), *result.notes))


def _fitting(log: Regrouped, needs: Callable[[int, int], float] | None) -> int:
    events = log.sample_events
    # A sample ends with a whole user, so it holds a little more than is wanted.
    while needs and needs(int(1.1 * events), log.ids.n_items) > memory_limit():
        events = int(0.9 * events)
    return events
