"""A log that does not fit in memory, as temporary parts that each hold whole users."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns
from aftertaste.log.ids import encode
from aftertaste.log.log import Log
from aftertaste.reading.attributes import Attributes
from aftertaste.runtime.arrays import Arrays, Bools, Int32s, Int64s
from aftertaste.runtime.scratch import Scratch
from aftertaste.runtime.tasks import map_tasks, map_threads

_OTHER = "other "  # before the name of a column that plays no part


def stored_events(log: Log) -> pl.DataFrame:
    """The events as a table, with users and items by number."""
    arrays = {"user": log.user, "item": log.item, "rating": log.rating, "time": log.time}
    table = pl.DataFrame({name: array for name, array in arrays.items() if array is not None})
    others = (values.alias(_OTHER + values.name) for values in log.columns)
    return table.with_columns(others).with_columns(pl.selectors.enum().cast(pl.String))


def restored(events: pl.DataFrame, like: Log) -> Log:
    """The inverse of `stored_events`. `like` has the ids, and shows which columns to keep."""
    others = [name for name in like.columns.columns if _OTHER + name in events]
    return replace(
        like,
        user=events["user"].to_numpy(),
        item=events["item"].to_numpy(),
        rating=None if like.rating is None else events["rating"].to_numpy(),
        time=None if like.time is None else events["time"].to_numpy(),
        columns=Columns.of(pl.DataFrame([events[_OTHER + name].alias(name) for name in others])),
    )


def part_file(scratch: Scratch, number: int, content: str) -> Path:
    return scratch.path / f"part-{number}-{content}.arrows"


@dataclass(frozen=True, eq=False)
class Parts:
    """What a worker needs to read any part. Its size does not grow with users, events or files."""

    scratch: Scratch
    numbers: list[int]  # of the parts that hold events
    like: Log  # no events and no users, but the whole log's items, columns and origin
    item_numbers: Int32s  # for each number in the files, that in `like`
    user_attributes: tuple[Attributes, ...]
    made_from: object  # so that no checkpoint outlives the source, or the options of reading

    def read(self, number: int) -> Log:
        """Items have the whole log's numbers, and users the part's own."""
        users = pl.read_ipc_stream(part_file(self.scratch, number, "users"))
        return self.log_of(self.events(number), users["id"])

    def events(self, number: int) -> pl.DataFrame:
        return pl.read_ipc_stream(part_file(self.scratch, number, "events"))

    def log_of(self, events: pl.DataFrame, user_ids: pl.Series) -> Log:
        events = events.with_columns(item=self.item_numbers[events["item"].to_numpy()])
        log = restored(events, replace(self.like, user_ids=user_ids))
        for attributes in self.user_attributes:
            log = attributes.joined(log)
        return log


@dataclass(frozen=True, eq=False)
class Regrouped:
    """The parts, and what the client knows of the whole log: a few numbers for each user."""

    parts: Parts
    ids: Log  # no events, but every item, and every user, part after part
    user_starts: Int64s  # where each part's users start among them
    user_events: Int64s
    history_lengths: Int64s  # which leave out events without a time
    whole_days: bool
    part_bytes: float  # the memory that work on the largest part takes
    sample_events: int  # how many events an analysis of a whole network can be given

    def __len__(self) -> int:
        return int(self.user_events.sum())

    def outline(self) -> dict[str, Any]:
        return self.ids.outline() | {"events": len(self)}

    def gather(self, chosen: Bools) -> Log:
        """These users' events, user after user, with the whole catalogue."""
        number = np.full(len(chosen), -1, np.int32)
        number[chosen], user_ids = encode(self.ids.user_ids.filter(chosen))

        def take(place: int) -> pl.DataFrame:
            events = self.parts.events(self.parts.numbers[place])
            user = number[self.user_starts[place] :][events["user"].to_numpy()]
            return events.with_columns(user=user).filter(user >= 0)

        places = range(len(self.parts.numbers))
        taken = map_threads(take, places, label="Gathering users", task_bytes=self.part_bytes)
        events = pl.concat(taken, how="vertical_relaxed").sort("user", maintain_order=True)
        return self.parts.log_of(events, user_ids)


def over_parts(
    log: Log | Regrouped, step: Callable[[Log], Arrays], label: str, result_bytes: float = 0
) -> Iterator[Arrays]:
    """The step's summary of each part. A log in memory is one part."""
    if isinstance(log, Log):
        return iter([step(log)])
    task, needed = partial(_on_part, step), log.part_bytes + result_bytes
    return map_tasks(task, log.parts, log.parts.numbers, label=label, task_bytes=needed)


def _on_part(step: Callable[[Log], Arrays], parts: Parts, number: int) -> Arrays:
    return step(parts.read(number))
