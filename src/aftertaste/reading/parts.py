"""The `Source` for a log that does not fit in memory: temporary files that each hold whole users.

`regrouping` writes them. A part is two Arrow streams: its events, user after user, and its users'
ids. A task reads one part, and the client holds only a few numbers for each user and item.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns
from aftertaste.log.ids import encode
from aftertaste.log.log import Log
from aftertaste.log.source import BytesNeeded, ByUser, Source, Step
from aftertaste.log.summaries import merge
from aftertaste.reading.attributes import Attributes
from aftertaste.runtime.arrays import Arrays, Bools, Int32s, Int64s
from aftertaste.runtime.options import current_run
from aftertaste.runtime.scratch import Scratch
from aftertaste.runtime.tasks import map_tasks, map_threads

_OTHER = "other "  # before the name of a column that is no user, item, rating or time


def stored_events(log: Log) -> pl.DataFrame:
    """The events as a table, with users and items by number."""
    arrays = {"user": log.user, "item": log.item, "rating": log.rating, "time": log.time}
    table = pl.DataFrame({name: array for name, array in arrays.items() if array is not None})
    others = (values.alias(_OTHER + values.name) for values in log.columns)
    return table.with_columns(others).with_columns(pl.selectors.enum().cast(pl.String))


def restored(events: pl.DataFrame, template: Log) -> Log:
    """The inverse of `stored_events`. `template` has the ids, and shows which columns to keep."""
    others = [name for name in template.columns.columns if _OTHER + name in events]
    return replace(
        template,
        user=events["user"].to_numpy(),
        item=events["item"].to_numpy(),
        rating=None if template.rating is None else events["rating"].to_numpy(),
        time=None if template.time is None else events["time"].to_numpy(),
        columns=Columns.of(pl.DataFrame([events[_OTHER + name].alias(name) for name in others])),
    )


def part_file(scratch: Scratch, number: int, content: str) -> Path:
    """The file with a part's "events" or "users"."""
    return scratch.path / f"part-{number}-{content}.arrows"


@dataclass(frozen=True, eq=False)
class PartFiles:
    """What a worker needs to read any part. Its size does not grow with users, events or files."""

    scratch: Scratch
    numbers: list[int]  # of the parts that hold events
    template: Log  # no events and no users, but the whole log's items, columns and origin
    item_numbers: Int32s  # for each item's number in the files, that in `template`
    user_attributes: tuple[Attributes, ...]
    made_from: object  # so that no checkpoint outlives the input, or the options of reading

    def read(self, number: int) -> Log:
        """Items have the whole log's numbers, and users the part's own."""
        users = pl.read_ipc_stream(part_file(self.scratch, number, "users"))
        return self.log_of(self.events(number), users["id"])

    def events(self, number: int) -> pl.DataFrame:
        return pl.read_ipc_stream(part_file(self.scratch, number, "events"))

    def log_of(self, events: pl.DataFrame, user_ids: pl.Series) -> Log:
        events = events.with_columns(item=self.item_numbers[events["item"].to_numpy()])
        log = restored(events, replace(self.template, user_ids=user_ids))
        for attributes in self.user_attributes:
            log = attributes.joined(log)
        return log


@dataclass(frozen=True, eq=False)
class OnDisk(Source):
    """A task reads one part. `in_blocks`, it cuts that up and merges the blocks' summaries."""

    ids: Log
    user_events: Int64s
    history_lengths: Int64s
    whole_days: bool
    n_parts: int
    files: PartFiles
    user_starts: Int64s  # where each part's users start in `ids`
    part_bytes: float  # the memory that it takes to read the largest part
    most_events: int  # that fit in memory, with the work of an ordinary analysis
    block_events: int | None = None
    nbytes: int = 0

    def map(
        self, step: Step, label: str, *, event_bytes: float = 0, result_bytes: float = 0
    ) -> Iterator[Arrays]:
        if self.block_events is None:
            events = np.add.reduceat(self.user_events, self.user_starts[:-1]).max()
        else:
            events = self.largest_block(self.block_events)
        needed = self.part_bytes + event_bytes * events + result_bytes
        shared = step, self.files, self.block_events
        return map_tasks(_on_part, shared, self.files.numbers, label=label, task_bytes=needed)

    def in_blocks(self, events: int) -> "OnDisk":
        return replace(self, block_events=events)

    def first_part(self) -> Log:
        return self.files.read(self.files.numbers[0])

    def gather(self, chosen: Bools) -> Log:
        new_number = np.full(len(chosen), -1, np.int32)
        new_number[chosen], user_ids = encode(self.ids.user_ids.filter(chosen))

        def take(part: int) -> pl.DataFrame:
            events = self.files.events(self.files.numbers[part])
            user = new_number[self.user_starts[part] :][events["user"].to_numpy()]
            return events.with_columns(user=user).filter(user >= 0)

        parts = range(self.n_parts)
        taken = map_threads(take, parts, label="Gathering users", task_bytes=self.part_bytes)
        events = pl.concat(taken, how="vertical_relaxed").sort("user", maintain_order=True)
        return self.files.log_of(events, user_ids)

    def capacity(self, needs: BytesNeeded | None = None) -> int:
        events, room = self.most_events, current_run().memory_limit - current_run().held
        # A sample ends with a whole user, so it holds a little more than is wanted.
        while events and needs and needs(int(1.1 * events), self.ids.n_items) > room:
            events = int(0.9 * events)
        return events


def _on_part(shared: tuple[Step, PartFiles, int | None], number: int) -> Arrays:
    step, files, block_events = shared
    log = files.read(number)
    if block_events is None:
        return step(log)
    by_user = ByUser.of(log)
    return merge(map_threads(lambda block: step(by_user.take(block)), by_user.blocks(block_events)))
