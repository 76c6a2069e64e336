"""A log as parts that each hold whole users, whether or not it fits in memory.

An analysis does one of two things with a `Source`. If what it counts adds over users, it maps a
step over the parts and merges their summaries:

    totals = merge(source.map(step, "Counting"))

If it needs a whole network at once, it takes `source.sample(seed).log`. `InMemory` is the source
for a `Log`, and `reading.parts.OnDisk` that for Parquet which does not fit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from aftertaste.log.grouping import count, expand, group
from aftertaste.log.histories import history_lengths
from aftertaste.log.log import Log
from aftertaste.log.sampling import Sample, sample_users
from aftertaste.results.wording import counted
from aftertaste.runtime.arrays import Arrays, Bools, Int32s, Int64s, blocks_of
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.tasks import map_tasks

# From some users' events to a summary that `summaries.merge` can add to the others'. Items have
# the whole log's numbers, and users their own, from 0. It may run on a Dask worker.
Step: TypeAlias = Callable[[Log], Arrays]
# The memory that an analysis takes on a log with so many events and items.
BytesNeeded: TypeAlias = Callable[[int, int], float]


class Source(ABC):
    """Users lie part after part, in the order of `ids` and of every array with a value a user.

    Attributes:
        ids: Every user and item, the origin, and the columns' names. It need not hold any event.
        user_events: Each user's number of events.
        history_lengths: The same, without the events that have no time.
        whole_days: `Log.whole_days` of the whole log.
        n_parts: How many summaries `map` yields.
        nbytes: The memory that the events take in this process while steps are mapped.
    """

    ids: Log
    user_events: Int64s
    history_lengths: Int64s
    whole_days: bool
    n_parts: int
    nbytes: int

    def __len__(self) -> int:
        return int(self.user_events.sum())

    def outline(self) -> dict[str, Any]:
        """`Log.outline` of the whole log."""
        return self.ids.outline() | {"events": len(self)}

    @abstractmethod
    def map(
        self, step: Step, label: str, *, event_bytes: float = 0, result_bytes: float = 0
    ) -> Iterator[Arrays]:
        """The step's summary of each part, in order.

        Args:
            label: For the progress bar, and for a refusal.
            event_bytes: The step's working memory for each event that it is given.
            result_bytes: What it takes besides. Both limit how many steps run at once.
        """

    @abstractmethod
    def in_blocks(self, events: int) -> "Source":
        """The same log, of which a step gets about so many events at a time, user after user."""

    @abstractmethod
    def first_part(self) -> Log:
        """The first part as it is stored, which shows what the columns hold. It may be all."""

    @abstractmethod
    def gather(self, chosen: Bools) -> Log:
        """These users and their events, with the whole catalogue. Each user's keep their order."""

    @abstractmethod
    def capacity(self, needs: BytesNeeded | None = None) -> int:
        """How many events may be gathered for an analysis with these needs."""

    def sample(
        self,
        seed: int,
        events: int | None = None,
        *,
        needs: BytesNeeded | None = None,
        every_item: bool = False,
    ) -> Sample:
        """The whole log if it fits and has at most so many `events`, and else a sample of users.

        Args:
            needs: See `capacity`.
            every_item: Keep in the catalogue the items that nobody in the sample chose.
        """
        capacity, n_users = self.capacity(needs), self.ids.n_users
        wanted = min(capacity, events or capacity)
        longest = wanted // 4  # so that a bot cannot fill the sample
        sizes = np.where(self.user_events <= longest, self.user_events, 0)
        if len(self) <= wanted or (len(self) <= capacity and not sizes.any()):
            return Sample(self.gather(np.ones(n_users, bool)), self.outline())
        if not sizes.any():
            raise InputError(
                f"Every user has over {longest:,} events, so no sample of whole users fits. Raise "
                "--memory-limit, or read less with --since or --where."
            )
        chosen = sample_users(hash_ids(self.ids.user_ids), wanted, seed, sizes) & (sizes > 0)
        log = self.gather(chosen)
        note = (
            f"a seeded sample of {log.n_users:,} whole users out of {n_users:,}, with "
            f"{len(log):,} events"
        )
        if wanted == capacity:
            note += ", since the log does not fit in memory."
        else:
            note += "; --exact uses all."
        if too_long := int(np.count_nonzero(self.user_events > longest)):
            note += f" It leaves out {counted(too_long, 'user')} with over {longest:,} events."
        outline = self.outline() | {"sample": {"users": log.n_users, "events": len(log)}}
        log = log if every_item else log.compact()
        if self.ids.origin.checksum == self.ids.checksum():  # so the sample stands for its file too
            log = replace(log, origin=replace(log.origin, checksum=log.checksum()))
        return Sample(log, outline, note)

    def largest_block(self, events: int) -> int:
        """A bound on the events of a block of about that size. No history is cut."""
        return min(len(self), events + int(self.user_events.max(initial=0)))


class InMemory(Source):
    """A `Log` is one part or, `in_blocks`, a part for each block."""

    def __init__(self, log: Log) -> None:
        self.ids = self._log = log
        self.user_events = count(log.user, log.n_users)
        self.history_lengths = history_lengths(log)
        self.whole_days = log.whole_days
        self.n_parts = 1
        self.nbytes = log.nbytes + 4 * len(log)  # with the rows of `ByUser`
        self._blocks: tuple[ByUser, int] | None = None  # and the events of each

    def map(
        self, step: Step, label: str, *, event_bytes: float = 0, result_bytes: float = 0
    ) -> Iterator[Arrays]:
        if self._blocks is None:
            return iter([step(self._log)])
        by_user, events = self._blocks
        blocks = by_user.blocks(events)
        needed = event_bytes * self.largest_block(events) + result_bytes
        return map_tasks(_on_block, (step, by_user), blocks, label=label, task_bytes=needed)

    def in_blocks(self, events: int) -> "InMemory":
        source, by_user = copy(self), ByUser.of(self._log)
        source._blocks, source.n_parts = (by_user, events), len(by_user.blocks(events))
        return source

    def first_part(self) -> Log:
        return self._log

    def gather(self, chosen: Bools) -> Log:
        return only_users(self._log, chosen)

    def capacity(self, needs: BytesNeeded | None = None) -> int:
        """All. An analysis that cannot fit is refused, so that the limit changes no number."""
        return len(self._log)


def only_users(log: Log, chosen: Bools) -> Log:
    """These users, numbered anew, and their events."""
    if chosen.all():
        return log
    log, new_number = log.take(chosen[log.user]), np.cumsum(chosen, dtype=np.int32) - 1
    return replace(log, user=new_number[log.user], user_ids=log.user_ids.filter(chosen))


@dataclass(frozen=True, eq=False)
class ByUser:
    """A log's rows grouped by user, so that a block of consecutive users is quick to take."""

    log: Log
    starts: Int64s  # user u's rows are `rows[starts[u]:starts[u + 1]]`
    rows: Int32s

    @classmethod
    def of(cls, log: Log) -> "ByUser":
        return cls(log, *group(log.user, log.n_users))

    def blocks(self, events: int) -> list[tuple[int, int]]:
        """Ranges of users with about so many events each."""
        return blocks_of(self.starts, events)

    def take(self, block: tuple[int, int]) -> Log:
        """These users and their events, one user's after another's."""
        first, stop = block
        starts = self.starts[first : stop + 1]
        log = self.log.take(self.rows[starts[0] : starts[-1]])
        return replace(log, user=expand(starts), user_ids=log.user_ids[first:stop])


def _on_block(shared: tuple[Step, ByUser], block: tuple[int, int]) -> Arrays:
    step, by_user = shared
    return step(by_user.take(block))
