"""A log in parts as a source of blocks. No process holds more than a part at a time."""

from dataclasses import dataclass

from aftertaste.reading.parts import Parts, Regrouped
from aftertaste.statistics.sequence.sources import BLOCK_EVENTS, WORK_BYTES, ByUser


@dataclass(frozen=True, eq=False)
class Folder:
    parts: Parts
    task_bytes: float

    @classmethod
    def of(cls, log: Regrouped) -> "Folder":
        block = min(len(log), BLOCK_EVENTS + int(log.user_events.max()))
        return cls(log.parts, log.part_bytes + WORK_BYTES * block)

    @property
    def pieces(self) -> list[int]:
        return self.parts.numbers

    def open(self, piece: int) -> tuple[ByUser, list[tuple[int, int]]]:
        by_user = ByUser.of(self.parts.read(piece))
        return by_user, by_user.pieces
