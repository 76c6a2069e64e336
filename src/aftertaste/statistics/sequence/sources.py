"""Where blocks of users come from: a log in memory, or a folder of parts. Tasks serve both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from aftertaste.inference.sums import merge
from aftertaste.log.grouping import expand, group
from aftertaste.log.histories import history_lengths
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Arrays, Int32s, Int64s, blocks_of, starts_of
from aftertaste.runtime.tasks import map_tasks, map_threads
from aftertaste.statistics.sequence.blocks import GlobalStats, Users
from aftertaste.statistics.sequence.plan import MemoryPlan

Step = Callable[[Users, MemoryPlan, GlobalStats], Arrays]

BLOCK_EVENTS = 125_000  # few enough to stay in cache, and enough to dwarf a replicate's Python
WORK_BYTES = 600  # for each event of a block


class Source(Protocol):
    """A task's spec names one piece of it, which holds one or more blocks."""

    @property
    def pieces(self) -> Sequence[Any]: ...

    @property
    def task_bytes(self) -> float: ...

    @property
    def n_items(self) -> int: ...

    def open(self, piece: Any) -> tuple["ByUser", Sequence[tuple[int, int]]]: ...


@dataclass(frozen=True, eq=False)
class ByUser:
    """A log in memory, from which any range of users can be taken."""

    log: Log
    starts: Int64s
    events: Int32s
    lengths: Int64s  # of the histories, which leave out events without a time

    @classmethod
    def of(cls, log: Log) -> "ByUser":
        starts, events = group(log.user, log.n_users)
        return cls(log, starts, events, history_lengths(log))

    @property
    def pieces(self) -> list[tuple[int, int]]:
        # A block also does some work for each item of the catalogue.
        return blocks_of(self.starts, max(BLOCK_EVENTS, self.log.n_items // 4))

    @property
    def task_bytes(self) -> float:
        sizes = [self.starts[last] - self.starts[first] for first, last in self.pieces]
        return WORK_BYTES * float(max(sizes, default=0))

    @property
    def n_items(self) -> int:
        return self.log.n_items

    def open(self, piece: tuple[int, int]) -> tuple["ByUser", list[tuple[int, int]]]:
        return self, [piece]

    def take(self, block: tuple[int, int], shortest: int) -> Users:
        """Those of the block's users whose history is long enough."""
        first, last = block
        sizes = np.diff(self.starts[first : last + 1])
        kept = (self.lengths[first:last] >= shortest) & (sizes > 0)
        events = self.events[self.starts[first] : self.starts[last]]
        log = replace(
            self.log.take(events if kept.all() else events[np.repeat(kept, sizes)]),
            user=expand(starts_of(sizes[kept])),
            user_ids=self.log.user_ids[first:last].filter(kept),
        )
        return Users(log)


@dataclass(frozen=True, eq=False)
class _Pass:
    source: Source
    step: Step
    plan: MemoryPlan
    global_stats: GlobalStats
    shortest: int


def summarise(
    source: Source,
    step: Step,
    plan: MemoryPlan,
    global_stats: GlobalStats,
    *,
    label: str,
    everyone: bool = False,
) -> Arrays:
    """One pass over the eligible users, or `everyone`. It is empty if there are none."""
    shared = _Pass(source, step, plan, global_stats, 0 if everyone else plan.min_events)
    return merge(
        map_tasks(
            _summarise_piece, shared, source.pieces, label=label, task_bytes=source.task_bytes
        )
    )


def _summarise_piece(shared: _Pass, piece: Any) -> Arrays:
    by_user, blocks = shared.source.open(piece)

    def summarise_block(block: tuple[int, int]) -> Arrays:
        users = by_user.take(block, shared.shortest)
        return shared.step(users, shared.plan, shared.global_stats) if len(users.log) else {}

    return merge(map_threads(summarise_block, blocks))
