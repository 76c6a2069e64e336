"""A folder of Parquet parts as a source of blocks. No process holds more than a part at a time."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aftertaste.inference.sums import Keyed, merge
from aftertaste.log.log import Log
from aftertaste.reading.parts import Parts
from aftertaste.runtime.arrays import Arrays, Int64s, UInt64s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.tasks import map_tasks
from aftertaste.statistics.sequence.sources import BLOCK_EVENTS, WORK_BYTES, ByUser, history_lengths

_READING_BYTES = 150  # for each row of a part

# A part's number, then its size and time of change, so that no checkpoint outlives its file.
_Piece = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Folder:
    parts: Parts
    pieces: list[_Piece]
    task_bytes: float

    @classmethod
    def of(cls, parts: Parts) -> "Folder":
        stats = enumerate(path.stat() for path in parts.paths)
        pieces = [(index, stat.st_size, stat.st_mtime_ns) for index, stat in stats]
        rows = max(map(_rows, parts.paths))
        return cls(parts, pieces, _READING_BYTES * rows + WORK_BYTES * min(rows, BLOCK_EVENTS))

    def open(self, piece: _Piece) -> tuple[ByUser, list[tuple[int, int]]]:
        log = self.parts.read(piece[0])
        by_user = ByUser.of(log, hash_ids(log.item_ids))
        return by_user, by_user.pieces

    def census(self) -> tuple[Log, dict[str, Any], Int64s]:
        """A part that shows the columns, the whole log's outline, and its histories' lengths."""
        counted = map_tasks(
            _count_part, self.parts, self.pieces, label="Reading parts", task_bytes=self.task_bytes
        )
        totals = merge(counted)
        events, users = totals["each.size"].T
        self._check_users(totals["each.user_hash"], np.repeat(np.arange(len(users)), users))
        left_out: Counter[str] = Counter()
        for line in totals["each.left_out"].tobytes().splitlines():
            left_out.update(json.loads(line))
        first = self.parts.read(int(np.argmax(events > 0)))
        outline = first.outline() | {
            "events": int(events.sum()),
            "users": int(users.sum()),
            "items": len(totals["keys.items"]),
            "left_out": dict(left_out),
        }
        return first, outline, totals["each.length"]

    def _check_users(self, hashes: UInt64s, part_of: np.ndarray) -> None:
        rising = np.argsort(hashes, kind="stable")
        twice = np.flatnonzero(np.diff(hashes[rising]) == 0)
        if len(twice):
            one, other = (
                self.parts.paths[part].relative_to(self.parts.folder)
                for part in part_of[rising[twice[0] : twice[0] + 2]]
            )
            raise InputError(
                f"The parts {one} and {other} hold events of the same user, and a history must lie "
                "in one part. Partition the folder by user, or read it whole if it fits in memory."
            )


def _rows(path: Path) -> int:
    try:
        return pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, OSError):
        return 0  # reading the part says what is wrong with it


def _count_part(parts: Parts, piece: _Piece) -> Arrays:
    log = parts.read(piece[0])
    left_out = json.dumps(dict(log.origin.left_out)) + "\n"  # tasks return numbers only
    return Keyed.of(hash_ids(log.item_ids), [np.ones(log.n_items)]).named("items") | {
        "each.size": np.array([[len(log), log.n_users]]),
        "each.user_hash": hash_ids(log.user_ids),
        "each.length": history_lengths(log),
        "each.left_out": np.frombuffer(left_out.encode(), np.uint8),
    }
