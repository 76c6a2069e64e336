"""Regrouping Parquet files by user, however they were partitioned, in bounded memory.

This is the hash partitioning of a map-reduce job: two rounds of tasks, which pass events to each
other through temporary files. The first reads a *chunk* of consecutive rows, and cuts it into a
*slice* for each *part*, by hash(user) mod the number of parts. The second joins a part's slices,
in the input's order. Between the two, the client settles what depends on the whole log: its items,
and which ratings and times stand for "not known".
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns
from aftertaste.log.grouping import count, group
from aftertaste.log.histories import history_lengths
from aftertaste.log.ids import encode, positions
from aftertaste.log.log import DAY, HOUR, NO_TIME, Log
from aftertaste.reading.assembly import assemble, distinct_ids
from aftertaste.reading.columns.sentinels import ordinary_span, telling_ratings, unrated_values
from aftertaste.reading.events import (
    read_events,
    sentinel_notes,
    stamps_of,
    with_origin,
    without_sentinels,
)
from aftertaste.reading.filters import filtered
from aftertaste.reading.options import Scan
from aftertaste.reading.parts import OnDisk, PartFiles, part_file, restored, stored_events
from aftertaste.reading.plan import ReadingPlan
from aftertaste.reading.read import check_ratings, join_attributes, why_empty
from aftertaste.reading.recipes import paths_of, recipe_of
from aftertaste.reading.row_order import JUDGED_EVENTS, judge_order
from aftertaste.reading.sources.merging import Merged
from aftertaste.reading.sources.opening import Located, name_of
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.arrays import Arrays, Bools, Int64s, distinct, starts_of
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import replacing
from aftertaste.runtime.options import require_memory
from aftertaste.runtime.scratch import Scratch
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.tasks import map_tasks

_MOST_ROWS = 2_000_000  # of a chunk, and on average of a part
_FEWEST_ROWS = 10_000  # however low the memory limit
_ROW_BYTES = 200  # at a task's peak, without other columns
_SAMPLE_BYTES = 500  # for each event of a sample, with room for what is held for each user
_TASK_SHARE = 0.2  # of the memory, that one task may take


@dataclass(frozen=True, eq=False)
class ParquetInput:
    """Parquet files, and how their rows are read."""

    scan: Scan
    located: Located
    folder: Path  # that holds them; for those in a bucket, the temporary one
    merged: Merged  # reads any range of their rows
    rows: int
    table: Table  # their first rows, which the plan was made from
    plan: ReadingPlan


@dataclass(frozen=True, eq=False)
class _Job:
    """What the tasks of both rounds share."""

    scratch: Scratch
    first_rows: pl.DataFrame  # of the whole source, so that every chunk takes the same types
    plan: ReadingPlan
    n_parts: int
    max_events: int | None
    drop_repeats: bool

    def chunk_file(self, chunk: int, content: str) -> Path:
        return self.scratch.path / f"chunk-{chunk}-{content}.arrows"


@dataclass(frozen=True, eq=False)
class _Chunks:
    """What the first round, `_cut_chunks`, has found."""

    template: Log  # no events and no users, but all items
    offsets: Int64s  # for each chunk, where each part's slice starts in its file, and the last ends
    sizes: Int64s  # chunks × parts: the events of each slice
    ratings: Counter[float]  # see `telling_ratings`
    span: Int64s  # see `ordinary_span`


def regroup(parquet: ParquetInput, columns: Sequence[str], scratch: Scratch, memory: int) -> OnDisk:
    """`columns` are the other columns to keep, and `memory` is what one process may take."""
    sample, options = parquet.table.sample, parquet.scan.options
    other_bytes = sum(16 + sample[name].estimated_size() / len(sample) for name in columns)
    row_bytes = _ROW_BYTES + 3 * other_bytes
    rows = int(min(max(_TASK_SHARE * memory / row_bytes, _FEWEST_ROWS), _MOST_ROWS))
    readers = parquet.merged.in_runs(rows)
    job = _Job(
        scratch, sample, replace(parquet.plan, held=tuple(columns)), len(readers),
        options.get("max_events"), options.get("drop_repeats", False),
    )  # fmt: skip
    chunks = _cut_chunks(job, readers, row_bytes * min(rows, parquet.rows))
    if not chunks.sizes.any():
        raise InputError(why_empty(chunks.template, parquet.table, parquet.plan))
    values, counts = np.array(sorted(chunks.ratings.items())).reshape(-1, 2).T
    if job.plan.unrated is None:
        unrated = unrated_values(values, counts)
        job = replace(job, plan=replace(job.plan, unrated=unrated))
    part_bytes = row_bytes * chunks.sizes.sum(axis=0).max()
    _check_longest_history(job, chunks, part_bytes, rows)
    joined = _join_parts(job, chunks, part_bytes)
    if not joined.numbers:
        raise InputError(why_empty(joined.template, parquet.table, parquet.plan))

    users = [pl.read_ipc_stream(part_file(scratch, each, "users")) for each in joined.numbers]
    everyone = pl.concat(users, rechunk=True)
    ids = replace(joined.template, user_ids=everyone["id"])
    ids = check_ratings(ids, values[~np.isin(values, job.plan.unrated or ())], parquet.plan)
    ids = _with_order(ids, parquet, job.plan)
    named = {"name": name_of(parquet.scan.source), "paths": paths_of(parquet.scan.source, options)}
    ids = with_origin(ids, recipe=recipe_of(parquet.table, job.plan, options))
    ids = join_attributes(with_origin(ids, files=_inputs(parquet), **named), parquet.plan)
    files = PartFiles(
        scratch,
        joined.numbers,
        replace(ids, user_ids=pl.Series("id", dtype=pl.String)),
        np.cumsum(joined.has_events, dtype=np.int32) - 1,
        tuple(each for each in parquet.plan.attributes if each.role == "user"),
        (_input_digest(parquet.located, scratch, joined.numbers), job),
    )
    return OnDisk(
        ids=ids,
        user_events=everyone["events"].to_numpy(),
        history_lengths=everyone["length"].to_numpy(),
        whole_days=joined.whole_days,
        n_parts=len(joined.numbers),
        files=files,
        user_starts=starts_of(np.array([len(each) for each in users])),
        part_bytes=part_bytes / 2,  # its ids are numbers by now
        most_events=int(memory / (_SAMPLE_BYTES + 2 * other_bytes)),
    )


def _input_digest(located: Located, scratch: Scratch, parts: Sequence[int]) -> bytes:
    """Polars tells no size or time of a file in a bucket, so there the parts' content counts."""
    digest = hashlib.sha256(repr((located.files, stamps_of(located))).encode())
    for part in () if located.files else parts:
        for content in "events", "users":
            digest.update(part_file(scratch, part, content).read_bytes())
    return digest.digest()


def _inputs(parquet: ParquetInput) -> tuple[Path, ...]:
    """A folder or pattern stands for its files, of which every task would unpack thousands."""
    files = parquet.located.files
    return tuple(x for x in files if x == files[-1] or x.is_dir() or x.is_symlink())


def _cut_chunks(job: _Job, readers: list[Merged], task_bytes: float) -> _Chunks:
    items, offsets, sizes, times = pl.Series("id", dtype=pl.String), [], [], []
    left_out: Counter[str] = Counter()
    ratings: Counter[float] = Counter()
    specs = list(enumerate(readers))
    done = map_tasks(_cut_chunk, job, specs, label="Reading the files", task_bytes=task_bytes)
    for chunk, found in enumerate(done):
        items = pl.concat([items, pl.read_ipc_stream(job.chunk_file(chunk, "items"))["id"]])
        items = items.unique()
        left_out.update(_unpacked(found["left_out"]))
        ratings.update(dict(found["ratings"].tolist()))
        offsets.append(found["offsets"])
        sizes.append(found["sizes"])
        times.append(found["span"])
    no_rows = Table("Parquet", job.first_rows, lambda _: iter(()), small=True)
    template = assemble(no_rows, job.plan)
    item_ids = distinct_ids(*encode(items), job.plan.roles.columns["item"])[1]
    template = with_origin(replace(template, item_ids=item_ids), left_out=dict(left_out))
    span = ordinary_span(np.concatenate(times))
    return _Chunks(template, np.array(offsets), np.array(sizes), ratings, span)


def _cut_chunk(job: _Job, spec: tuple[int, Merged]) -> Arrays:
    """Write a chunk's events, one part's after another's, and its items. Ids stay text."""
    chunk, merged = spec
    table = Table("Parquet", job.first_rows, merged.batches, small=False)
    log = assemble(table, job.plan)
    # Ids that differ only in how an accent is encoded are one user.
    hashes = hash_ids(log.user_ids.str.normalize("NFC"))
    part_of_user = (hashes % np.uint64(job.n_parts)).astype(np.int32)
    starts, rows = group(part_of_user[log.user], job.n_parts)
    events, offsets = stored_events(log), [0]
    with replacing(job.chunk_file(chunk, "events")) as path, path.open("wb") as file:
        for part in range(job.n_parts):
            some = events[rows[starts[part] : starts[part + 1]]]
            user, item = log.user_ids.gather(some["user"]), log.item_ids.gather(some["item"])
            some = some.with_columns(user=user, item=item)
            stream = some.write_ipc_stream(None, compression="lz4")
            offsets.append(offsets[-1] + file.write(stream.getbuffer()))
    _write(log.item_ids.to_frame("id"), job.chunk_file(chunk, "items"))
    return {
        "offsets": np.array(offsets),
        "sizes": np.diff(starts),
        "left_out": _packed(log.origin.left_out),
        "ratings": telling_ratings(np.empty(0) if log.rating is None else log.rating),
        "span": ordinary_span(np.empty(0, np.int64) if log.time is None else log.time),
    }


def _slices(job: _Job, offsets: Int64s) -> Iterator[pl.DataFrame]:
    """A part's events from each chunk. `offsets` has a row for each: its slice's start and end."""
    for chunk, (start, stop) in enumerate(offsets.tolist()):
        with job.chunk_file(chunk, "events").open("rb") as file:
            file.seek(start)
            yield pl.read_ipc_stream(file.read(stop - start))


def _check_longest_history(job: _Job, chunks: _Chunks, part_bytes: float, usual: int) -> None:
    """A history cannot be cut, so only a very long one makes a part much larger than the rest."""
    sizes = chunks.sizes.sum(axis=0)
    if sizes[part := int(sizes.argmax())] > 2 * usual:
        slices = _slices(job, chunks.offsets[:, part : part + 2])
        busiest = pl.concat(each["user"].value_counts(sort=True).head(1) for each in slices)
        user, events = busiest.group_by("user").sum().sort("count").row(-1)
        cure = f"leave that user out with --where {f'user!={user}'!r}"
        require_memory(part_bytes, f"User {user!r}, with {events:,} events or more,", cure)


@dataclass(frozen=True, eq=False)
class _Joined:
    """What the second round, `_join_parts`, has found."""

    template: Log  # no events and no users, but the items and columns that are left
    has_events: Bools  # for each item of the first round
    numbers: list[int]  # of the parts that hold events
    whole_days: bool


def _join_parts(job: _Job, chunks: _Chunks, task_bytes: float) -> _Joined:
    template, numbers, moments = chunks.template, [], np.empty(0, np.int64)
    has_events, filled = np.zeros(template.n_items, bool), np.zeros(template.columns.width, bool)
    left_out, sentinels = Counter(template.origin.left_out), Counter[str]()
    parts = np.flatnonzero(chunks.sizes.any(axis=0)).tolist()
    specs = [(part, chunks.offsets[:, part : part + 2]) for part in parts]
    shared, label = (job, template, chunks.span), "Regrouping by user"
    done = map_tasks(_join_part, shared, specs, label=label, task_bytes=task_bytes)
    for part, found in zip(parts, done, strict=True):
        numbers += [part] * bool(len(found["items"]))
        has_events[found["items"]] = True
        filled |= found["filled"]
        moments = np.union1d(moments, found["moments"])
        left_out.update(_unpacked(found["left_out"]))
        sentinels.update(_unpacked(found["sentinels"]))
    for chunk in range(len(chunks.sizes)):
        job.chunk_file(chunk, "events").unlink()
    kept = list(compress(template.columns, filled))
    template = replace(
        template,
        item_ids=template.item_ids.filter(has_events),
        columns=Columns.of(pl.DataFrame(kept)),
    )
    template = with_origin(template, *sentinel_notes(job.plan, sentinels), left_out=dict(left_out))
    whole_days = replace(template, user=np.zeros(len(moments), np.int32), time=moments).whole_days
    return _Joined(template, has_events, numbers, whole_days)


def _join_part(shared: tuple[_Job, Log, Int64s], spec: tuple[int, Int64s]) -> Arrays:
    """Join a part's slices, apply the filters that need whole users, and write the part."""
    (job, template, span), (part, offsets) = shared, spec
    events = pl.concat(_slices(job, offsets), how="vertical_relaxed")
    user, user_ids = distinct_ids(*encode(events["user"]), job.plan.roles.columns["user"])
    item, item_ids = encode(events["item"])
    events = events.with_columns(user=user, item=positions(item_ids, template.item_ids)[item])
    log = restored(events, with_origin(replace(template, user_ids=user_ids), left_out={}))
    log, sentinels = without_sentinels(log, job.plan, span)
    log = filtered(log, job.max_events, job.drop_repeats, None)
    log = log.take(group(log.user, log.n_users)[1])  # which every later pass would do again
    items = positions(log.item_ids, template.item_ids)
    events = stored_events(replace(log, item=items[log.item]))
    _write(events, part_file(job.scratch, part, "events"))
    sizes = {"events": count(log.user, log.n_users), "length": history_lengths(log)}
    _write(pl.DataFrame({"id": log.user_ids, **sizes}), part_file(job.scratch, part, "users"))
    filled = [values.count() or values.name == log.session_column for values in log.columns]
    return {
        "items": items,
        "filled": np.array(filled, bool),
        "moments": _times_to_judge_days(log),
        "left_out": _packed(log.origin.left_out),
        "sentinels": _packed(sentinels),
    }


def _times_to_judge_days(log: Log) -> Int64s:
    """Enough to tell whether times are whole days: all distinct ones, or two that are close."""
    if log.time is None or log.order != "time":
        return np.empty(0, np.int64)
    times = distinct(log.time[log.time != NO_TIME])
    close = np.flatnonzero(times[1:] < times[:-1] + (DAY - 2 * HOUR))
    return times[close[0] : close[0] + 2] if len(close) else times


def _with_order(ids: Log, parquet: ParquetInput, plan: ReadingPlan) -> Log:
    """Without times, the same first events decide as in a log that is read whole."""
    if ids.order != "file" or parquet.scan.options.get("file_order"):
        return ids
    plan = replace(parquet.plan, unrated=plan.unrated)
    first = read_events(parquet.located, parquet.table, plan, parquet.scan.options, JUDGED_EVENTS)
    first = judge_order(first, parquet.table, plan, trusted=False)
    return with_origin(replace(ids, order=first.order), no_order=first.origin.no_order)


def _write(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as temporary:
        table.write_ipc_stream(temporary, compression="lz4")


def _packed(counts: Mapping[str, int]) -> np.ndarray:
    return np.array(json.dumps(dict(counts)))  # tasks return arrays only


def _unpacked(packed: np.ndarray) -> dict[str, int]:
    return json.loads(packed.item())
