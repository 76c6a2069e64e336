"""Lists for every user of a log that need not fit in memory, written to Parquet part by part."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.reading.scanning import opened
from aftertaste.reading.side_events import side_scan
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import check_output, replacing
from aftertaste.runtime.scratch import scratch_folder
from aftertaste.serving.inputs import Time
from aftertaste.serving.lists import BYTES_PER_ROW
from aftertaste.serving.offer import Offer

if TYPE_CHECKING:
    from aftertaste.serving.model import Model

_EVENT_BYTES = 200
_BLOCK_EVENTS, _BLOCK_ROWS = 250_000, 500_000  # of the users who are listed together


@dataclass(frozen=True, eq=False)
class ListingStep:
    """The step, which a Dask worker can run. The other fields are `Model.recommend`'s options."""

    model: "Model"
    k: int
    now: Time
    offer: Offer
    repeats: bool | None
    explain: bool

    def __call__(self, block: Log) -> Arrays:
        if not len(block):
            return {}
        options = self.now, self.offer, self.repeats, self.explain
        table, file = self.model._answer(self.k, None, block, *options)[0], BytesIO()
        table.write_parquet(file)
        unknown = self.model._contents.records.items.find(block.item_ids)[block.item] < 0
        counts = table["user"].n_unique(), len(table), (table["source"] == "popular").sum()
        return {
            "each.bytes": np.frombuffer(file.getvalue(), np.uint8),
            "each.sizes": np.array([file.tell()]),
            "counts": np.array([*counts, unknown.sum()]),
        }

    def write(self, histories: Any, path: str | Path) -> dict[str, int]:
        """Returns the numbers of users, rows, best sellers that stand in, and unknown events."""
        contents = self.model._contents
        if Path(path).suffix.lower() != ".parquet":
            raise InputError(f"Lists are written in parts to Parquet only; got {str(path)!r}.")
        given = side_scan(histories, contents.records.events, contents.records.items)
        with opened(given, needs=lambda events, items: _EVENT_BYTES * events) as source:
            inputs = (
                *source.ids.origin.files,
                *contents.files,
                *contents.records.events.origin.files,
            )
            folder, counts = check_output(path, inputs).parent, np.zeros(4, np.int64)
            events_a_row = len(source) / source.ids.n_users / self.k
            blocks = source.in_blocks(int(np.clip(_BLOCK_ROWS * events_a_row, 1, _BLOCK_EVENTS)))
            needed = {"event_bytes": _EVENT_BYTES, "result_bytes": BYTES_PER_ROW * _BLOCK_ROWS}
            with scratch_folder(folder, Path.is_dir) as scratch, replacing(path, inputs) as file:
                pieces: list[Path] = []
                for found in filter(None, blocks.map(self, "Listing", **needed)):
                    counts += found["counts"]
                    for piece in np.split(found["each.bytes"], found["each.sizes"].cumsum()[:-1]):
                        pieces.append(scratch.path / f"{len(pieces)}.parquet")
                        pieces[-1].write_bytes(piece.tobytes())
                pl.scan_parquet(pieces, glob=False, hive_partitioning=False).sink_parquet(file)
        return dict(zip(("users", "rows", "popular", "unknown"), counts.tolist(), strict=True))
