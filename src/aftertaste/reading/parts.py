"""A folder of Parquet parts, read one part at a time, for logs that do not fit in memory."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import polars as pl

from aftertaste.log.log import Log, Order, Origin
from aftertaste.reading.assembly import assemble_sample
from aftertaste.reading.columns.sentinels import unrated_values
from aftertaste.reading.events import read_events
from aftertaste.reading.options import ReadOptions
from aftertaste.reading.plan import ReadingPlan, plan_reading
from aftertaste.reading.row_order import judge_order
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.opening import Located, explained, name_of
from aftertaste.reading.sources.parquet import parquet_parts as parquet_parts
from aftertaste.reading.sources.parquet import parquet_table
from aftertaste.runtime.errors import InputError


@dataclass(frozen=True)
class Parts:
    """How every part is read, settled once. It is small, and travels to workers."""

    folder: Path
    paths: tuple[Path, ...]
    plan: ReadingPlan
    options: ReadOptions
    schema: dict[str, pl.DataType]
    order: Order
    origin: Origin  # the folder's; each part counts its own rows left out

    def read(self, index: int) -> Log:
        """One part, which may be empty. Its numbers for users and items are its own."""
        path = self.paths[index]
        source = Located(partial(parquet_table, [path], self.folder, self.schema), (path,))
        with explained(path):
            table = as_events(source.open(), self.options)
            log = read_events(source, table, self.plan, self.options)
        origin = replace(self.origin, left_out=log.origin.left_out)
        for attributes in self.plan.attributes:
            log = attributes.joined(log)
        return replace(log, order=self.order, origin=origin)


def open_parts(folder: str | Path, **options: Unpack[ReadOptions]) -> Parts:
    """Settle the columns, the time unit and the order for all parts. Options are `read`'s."""
    root = Path(folder).expanduser().absolute()
    with explained(folder):
        for option in ("k_core", "max_events", "drop_repeats"):
            if options.get(option):
                raise InputError(
                    f"--{option.replace('_', '-')} needs the whole log in memory, and this one is "
                    "read in parts. Leave the option out, or raise --memory-limit."
                )
        paths = tuple(parquet_parts(root))
        if not paths:
            raise InputError("It holds no Parquet files. Give a folder of parts.")
        stored = parquet_table(paths, root)
        table = as_events(stored, options)
        plan = plan_reading(table, options)
        first = assemble_sample(table, plan)
        if plan.unrated is None and first.rating is not None:
            plan = replace(plan, unrated=unrated_values(first.rating))
    first = judge_order(first, table, plan, options.get("file_order", False))
    notes = [f"A rating of {x:g} is taken to mean that there is none." for x in plan.unrated or ()]
    origin = replace(first.origin, name=name_of(folder), left_out={}, files=(*paths, root))
    origin = replace(origin, notes=(*origin.notes, *notes))
    return Parts(root, paths, plan, options, dict(stored.sample.schema), first.order, origin)
