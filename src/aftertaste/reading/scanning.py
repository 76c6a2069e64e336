"""Opening a log as a `Source`: read whole if it fits in memory, and else regrouped into parts.

The choice is made before anything is loaded, from the row counts in Parquet's metadata. Only
Parquet with one whole event a row can be regrouped. Anything else is read whole.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from aftertaste.log.log import Log
from aftertaste.log.names import listed, plain
from aftertaste.log.source import BytesNeeded, InMemory, Source
from aftertaste.reading.assembly import MOST_EVENTS
from aftertaste.reading.options import ReadOptions, Scan, reusable
from aftertaste.reading.plan import plan_reading
from aftertaste.reading.read import LogLike, as_log, check_filters
from aftertaste.reading.regrouping import ParquetInput, regroup
from aftertaste.reading.sources.failures import failures_named
from aftertaste.reading.sources.folders import merge_parquet
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.listing import Listing
from aftertaste.reading.sources.merging import merge
from aftertaste.reading.sources.opening import explained, listing_of, locate
from aftertaste.reading.sources.parquet import parquet_part, parquet_table, row_count
from aftertaste.reading.sources.signatures import PARQUET, binary_format, first_bytes
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import current_run, require_memory, using
from aftertaste.runtime.paths import expand_home
from aftertaste.runtime.scratch import remove_abandoned, scratch_folder

EVENT_BYTES = 80  # at the peak of a report on a log in memory, and so of most analyses
_START_UP_BYTES = 200e6  # Python and its libraries
_PART_ROWS = 500_000
_MOST_CELLS = 30_000_000  # of other columns, up to which all are kept


def scan(source: Any, *, in_parts: bool = False, **options: Unpack[ReadOptions]) -> Scan:
    """Name a log and how to read it, and leave the reading to the analysis.

    `report`, `advise`, `train`, `memory`, `pairs` and `describe` work through Parquet that does not
    fit in memory. They take its path, or this where it needs options. Others read it whole.

    Args:
        source: Anything that `read` takes. Only Parquet is read in parts.
        in_parts: Read it in parts even if it fits.
        **options: Those of `read`.

    Returns:
        What any analysis takes in place of a log.

    Raises:
        TypeError: If `read` has no such option. The source is not looked at yet.

    Example:
        >>> path = at.planted(users=50, items=30, events=500).save("events.parquet")
        >>> at.describe(at.scan(path, in_parts=True, rating="none")).summary["events"].item()
        500
    """
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return Scan(source, reusable(options), in_parts)


@contextmanager
def opened(
    log: LogLike,
    *,
    naming: object = "",
    whole_for: Mapping[str, object] | None = None,
    needs: BytesNeeded = lambda events, items: EVENT_BYTES * events,
) -> Iterator[Source]:
    """The log in memory if it fits, and else in temporary parts that last as long as the block.

    Args:
        naming: The values of the options that may name columns, which the parts must then keep.
        whole_for: Flags and their values. If one is set, the log is read whole, or refused.
        needs: What the analysis takes with the log in memory.
    """
    if isinstance(log, Log | Source):
        yield InMemory(log) if isinstance(log, Log) else log
        return
    remove_abandoned()
    given = log if isinstance(log, Scan) else Scan(log, {})
    flags = {"--k-core": given.options.get("k_core"), **(whole_for or {})}
    parquet = _input_in_parts(given, [flag for flag, value in flags.items() if value], needs)
    if parquet is None:
        yield InMemory(as_log(given))
        return
    run, columns = current_run(), _kept_columns(parquet, str(naming))
    with ExitStack() as stack:
        is_usable = Path.is_dir if run.cluster is None else run.cluster.can_write
        scratch = stack.enter_context(scratch_folder(parquet.folder, is_usable))
        # What these tasks make is their files, which a checkpoint does not keep.
        with explained(given.source), using(replace(run, checkpoint=None)):
            regrouped = regroup(_noting_unread(parquet, columns), columns, scratch, _memory())
        if not _fits(len(regrouped), needs):
            yield regrouped
        elif given.in_parts:
            yield replace(regrouped, most_events=len(regrouped))
        else:  # filters have left little of it
            whole = regrouped.gather(np.ones(regrouped.ids.n_users, bool))
            stack.close()
            yield InMemory(whole)


def is_large(given: Scan) -> bool:
    """Whether it is Parquet with more rows than one part would have."""
    with explained(given.source):
        return sum(map(row_count, _parquet_files(given.source)[1].values())) > _PART_ROWS


def _input_in_parts(given: Scan, whole_for: list[str], needs: BytesNeeded) -> ParquetInput | None:
    """The files to regroup by user, or None for a log to be read whole."""
    source, options = given.source, given.options
    with explained(source):
        listing, paths = _parquet_files(source)
        if not paths and given.in_parts:
            raise InputError("--in-parts is for Parquet, and this is none. Leave the option out.")
        rows = 0
        for name, path in paths.items():
            with failures_named(name):
                rows += row_count(path)
        if not rows or (not given.in_parts and _fits(rows, needs)):
            return None
        check_filters(options)
        located = locate(source, options)
        if listing is None:
            folder, merged = Path(paths[""]).parent, merge([parquet_part(paths[""])], options)
        else:
            folder = Path(tempfile.gettempdir()) if listing.address else listing.root
            merged = merge_parquet(listing, options)
        table = parquet_table(merged, list(listing.notes()) if listing else ())
        if as_events(table, options) is not table:  # the rows do not say how many events there are
            if given.in_parts:
                raise InputError("--in-parts needs one flat event a row. Leave the option out.")
            return None
        plan = plan_reading(table, options)
        if plan.roles.per_order:  # an order's rows may lie in different parts
            if given.in_parts:
                raise InputError("--in-parts needs the user and time on every row. Leave it out.")
            return None
        if not whole_for:
            return ParquetInput(given, located, folder, merged, rows, table, plan)
        if not plan.filters:
            job = f"{whole_for[0]} needs the whole log at once. With {rows:,} rows, that"
            require_memory(needs(rows, _items(rows)), job, f"leave out {whole_for[0]}")
        return None


def _parquet_files(source: Any) -> tuple[Listing | None, dict[str, Path | str]]:
    """The listing of a folder or pattern, and the files by their names in it, or one unnamed."""
    if not isinstance(source, str | os.PathLike):
        return None, {}
    if (listing := listing_of(source)) is not None:
        names = listing.formats if listing.has_parquet else ()
        return listing, {name: listing.path(name) for name in names}
    path = expand_home(source).absolute()
    is_parquet = path.is_file() and binary_format(first_bytes(path)) == PARQUET
    return None, {"": path} if is_parquet else {}


def _memory() -> int:
    """A log in memory travels to every worker, so the smallest of them counts too."""
    run = current_run()
    return min([run.memory_limit, *(run.cluster.memory_limits() if run.cluster else ())])


def _items(events: int) -> int:
    """A guess, since nothing has been read."""
    return events // 10


def _fits(events: int, needs: BytesNeeded) -> bool:
    return events <= MOST_EVENTS and _START_UP_BYTES + needs(events, _items(events)) <= _memory()


def _kept_columns(parquet: ParquetInput, naming: str) -> list[str]:
    """The other columns that the parts keep: all if that is cheap, and else the named ones."""
    plan = parquet.plan
    few = parquet.rows * (len(plan.others) - len(plan.held)) <= _MOST_CELLS
    return [x for x in plan.others if few or x in plan.held or plain(x) in plain(naming)]


def _noting_unread(parquet: ParquetInput, kept: list[str]) -> ParquetInput:
    if not (unread := [name for name in parquet.plan.others if name not in kept]):
        return parquet
    note = f"The log was read in parts, without the columns that no option names: {listed(unread)}."
    return replace(parquet, plan=replace(parquet.plan, notes=(*parquet.plan.notes, note)))
