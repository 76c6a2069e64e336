"""A log in parts as a source of blocks. No process holds more than a part at a time."""

from dataclasses import dataclass

from aftertaste.reading.parts import Parts, Regrouped
from aftertaste.runtime.options import require_memory
from aftertaste.statistics.sequence.sources import BLOCK_EVENTS, WORK_BYTES, ByUser


@dataclass(frozen=True, eq=False)
class Folder:
    parts: Parts
    task_bytes: float

    @classmethod
    def of(cls, log: Regrouped) -> "Folder":
        longest = int(log.user_events.max())
        task_bytes = log.part_bytes + WORK_BYTES * min(len(log), BLOCK_EVENTS + longest)
        if longest > BLOCK_EVENTS:
            cure = "leave the busiest users out with --max-events"
            require_memory(task_bytes, f"A history of {longest:,} events", cure)
        return cls(log.parts, task_bytes)

    @property
    def pieces(self) -> list[int]:
        return self.parts.numbers

    @property
    def n_items(self) -> int:
        return self.parts.like.n_items

    def open(self, piece: int) -> tuple[ByUser, list[tuple[int, int]]]:
        by_user = ByUser.of(self.parts.read(piece))
        return by_user, by_user.pieces
