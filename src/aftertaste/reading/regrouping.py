"""Regrouping Parquet files by user, however they were partitioned, in bounded memory.

It takes two rounds of tasks, which pass events to each other through temporary files. The first
reads a *run* of consecutive rows, and cuts it into a slice for each part, by a hash of the user.
The second joins a part's slices, in the source's order. Between the two, the client settles what
depends on the whole log: its items, and which ratings and times stand for "not known".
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
from aftertaste.reading.parts import Parts, Regrouped, part_file, restored, stored_events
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

_MOST_ROWS = 2_000_000  # of a run, and on average of a part
_FEWEST_ROWS = 10_000
_ROW_BYTES = 200  # at a task's peak, without other columns
_SAMPLE_BYTES = 500  # for each event of a sample, with room for what is held for each user
_TASK_SHARE = 0.2  # of the memory


@dataclass(frozen=True, eq=False)
class Export:
    """Parquet files, and how their rows are read."""

    scan: Scan
    located: Located
    folder: Path  # that holds them
    merged: Merged
    rows: int
    table: Table
    plan: ReadingPlan


@dataclass(frozen=True, eq=False)
class _Shuffle:
    """What the tasks of both rounds share."""

    scratch: Scratch
    first_rows: pl.DataFrame  # of the whole source, so that every run takes the same types
    plan: ReadingPlan
    n_parts: int
    max_events: int | None
    drop_repeats: bool

    def run_file(self, run: int, content: str) -> Path:
        return self.scratch.path / f"run-{run}-{content}.arrows"


@dataclass(frozen=True, eq=False)
class _Runs:
    """What the first round has found."""

    like: Log  # no events and no users, but all items
    offsets: Int64s  # for each run, where each part's slice starts in its file, and the last ends
    sizes: Int64s  # the events of each run and part
    ratings: Counter[float]  # see `telling_ratings`
    span: Int64s  # see `ordinary_span`


def regroup(export: Export, columns: Sequence[str], scratch: Scratch, memory: int) -> Regrouped:
    """`columns` are the other columns to keep, and `memory` is what one process may take."""
    sample, options = export.table.sample, export.scan.options
    others = sum(16 + sample[name].estimated_size() / len(sample) for name in columns)
    row_bytes = _ROW_BYTES + 3 * others
    rows = int(min(max(_TASK_SHARE * memory / row_bytes, _FEWEST_ROWS), _MOST_ROWS))
    spans = export.merged.in_runs(rows)
    shuffle = _Shuffle(
        scratch, sample, replace(export.plan, held=tuple(columns)), len(spans),
        options.get("max_events"), options.get("drop_repeats", False),
    )  # fmt: skip
    runs = _first_round(shuffle, spans, row_bytes * min(rows, export.rows))
    if not runs.sizes.any():
        raise InputError(why_empty(runs.like, export.table, export.plan))
    values, counts = np.array(sorted(runs.ratings.items())).reshape(-1, 2).T
    if shuffle.plan.unrated is None:
        unrated = unrated_values(values, counts)
        shuffle = replace(shuffle, plan=replace(shuffle.plan, unrated=unrated))
    part_bytes = row_bytes * runs.sizes.sum(axis=0).max()
    _check_longest(shuffle, runs, part_bytes, rows)
    census = _second_round(shuffle, runs, part_bytes)
    if not census.numbers:
        raise InputError(why_empty(census.like, export.table, export.plan))

    users = [pl.read_ipc_stream(part_file(scratch, each, "users")) for each in census.numbers]
    everyone = pl.concat(users, rechunk=True)
    ids = replace(census.like, user_ids=everyone["id"])
    ids = check_ratings(ids, values[~np.isin(values, shuffle.plan.unrated or ())], export.plan)
    ids = _with_order(ids, export, shuffle.plan)
    named = {"name": name_of(export.scan.source), "paths": paths_of(export.scan.source, options)}
    ids = with_origin(ids, recipe=recipe_of(export.table, shuffle.plan, options))
    ids = join_attributes(with_origin(ids, files=_inputs(export), **named), export.plan)
    parts = Parts(
        scratch,
        census.numbers,
        replace(ids, user_ids=pl.Series("id", dtype=pl.String)),
        np.cumsum(census.has_events, dtype=np.int32) - 1,
        tuple(each for each in export.plan.attributes if each.role == "user"),
        (
            hashlib.sha256(
                repr((export.located.files, stamps_of(export.located))).encode()
            ).digest(),
            shuffle,
        ),
    )
    return Regrouped(
        parts,
        ids,
        starts_of(np.array([len(each) for each in users])),
        everyone["events"].to_numpy(),
        everyone["length"].to_numpy(),
        census.whole_days,
        part_bytes / 2,  # its ids are numbers by now
        int(memory / (_SAMPLE_BYTES + 2 * others)),
    )


def _inputs(export: Export) -> tuple[Path, ...]:
    """A folder or pattern stands for its files, of which every task would unpack thousands."""
    files = export.located.files
    return tuple(x for x in files if x == files[-1] or x.is_dir() or x.is_symlink())


def _first_round(shuffle: _Shuffle, spans: list[Merged], task_bytes: float) -> _Runs:
    items, offsets, sizes, times = pl.Series("id", dtype=pl.String), [], [], []
    left_out: Counter[str] = Counter()
    ratings: Counter[float] = Counter()
    specs = list(enumerate(spans))
    done = map_tasks(_cut_run, shuffle, specs, label="Reading the files", task_bytes=task_bytes)
    for run, found in enumerate(done):
        items = pl.concat([items, pl.read_ipc_stream(shuffle.run_file(run, "items"))["id"]])
        items = items.unique()
        left_out.update(_unpacked(found["left_out"]))
        ratings.update(dict(found["ratings"].tolist()))
        offsets.append(found["offsets"])
        sizes.append(found["sizes"])
        times.append(found["span"])
    no_rows = Table("Parquet", shuffle.first_rows, lambda _: iter(()), small=True)
    like = assemble(no_rows, shuffle.plan)
    item_ids = distinct_ids(*encode(items), shuffle.plan.roles.columns["item"])[1]
    like = with_origin(replace(like, item_ids=item_ids), left_out=dict(left_out))
    span = ordinary_span(np.concatenate(times))
    return _Runs(like, np.array(offsets), np.array(sizes), ratings, span)


def _cut_run(shuffle: _Shuffle, spec: tuple[int, Merged]) -> Arrays:
    run, merged = spec
    table = Table("Parquet", shuffle.first_rows, merged.batches, small=False)
    log = assemble(table, shuffle.plan)
    # Ids that differ only in how an accent is encoded are one user.
    hashes = hash_ids(log.user_ids.str.normalize("NFC"))
    part_of_user = (hashes % np.uint64(shuffle.n_parts)).astype(np.int32)
    starts, rows = group(part_of_user[log.user], shuffle.n_parts)
    events, offsets = stored_events(log), [0]
    with replacing(shuffle.run_file(run, "events")) as path, path.open("wb") as file:
        for part in range(shuffle.n_parts):
            some = events[rows[starts[part] : starts[part + 1]]]
            user, item = log.user_ids.gather(some["user"]), log.item_ids.gather(some["item"])
            some = some.with_columns(user=user, item=item)
            stream = some.write_ipc_stream(None, compression="lz4")
            offsets.append(offsets[-1] + file.write(stream.getbuffer()))
    _write(log.item_ids.to_frame("id"), shuffle.run_file(run, "items"))
    return {
        "offsets": np.array(offsets),
        "sizes": np.diff(starts),
        "left_out": _packed(log.origin.left_out),
        "ratings": telling_ratings(np.empty(0) if log.rating is None else log.rating),
        "span": ordinary_span(np.empty(0, np.int64) if log.time is None else log.time),
    }


def _slices(shuffle: _Shuffle, offsets: Int64s) -> Iterator[pl.DataFrame]:
    """A part's events from each run. `offsets` has a row for each: its slice's start and end."""
    for run, (start, stop) in enumerate(offsets.tolist()):
        with shuffle.run_file(run, "events").open("rb") as file:
            file.seek(start)
            yield pl.read_ipc_stream(file.read(stop - start))


def _check_longest(shuffle: _Shuffle, runs: _Runs, part_bytes: float, usual: int) -> None:
    """A history cannot be cut, so only a giant one makes a part much larger than the rest."""
    sizes = runs.sizes.sum(axis=0)
    if sizes[part := int(sizes.argmax())] > 2 * usual:
        slices = _slices(shuffle, runs.offsets[:, part : part + 2])
        busiest = pl.concat(each["user"].value_counts(sort=True).head(1) for each in slices)
        user, events = busiest.group_by("user").sum().sort("count").row(-1)
        cure = f"leave that user out with --where {f'user!={user}'!r}"
        require_memory(part_bytes, f"User {user!r}, with {events:,} events or more,", cure)


@dataclass(frozen=True, eq=False)
class _Census:
    """What the second round has found."""

    like: Log  # no events and no users, but the items and columns that are left
    has_events: Bools  # for each item of the first round
    numbers: list[int]  # of the parts that hold events
    whole_days: bool


def _second_round(shuffle: _Shuffle, runs: _Runs, task_bytes: float) -> _Census:
    like, numbers, moments = runs.like, [], np.empty(0, np.int64)
    has_events, filled = np.zeros(like.n_items, bool), np.zeros(like.columns.width, bool)
    left_out, sentinels = Counter(like.origin.left_out), Counter[str]()
    parts = np.flatnonzero(runs.sizes.any(axis=0)).tolist()
    specs = [(part, runs.offsets[:, part : part + 2]) for part in parts]
    shared, label = (shuffle, like, runs.span), "Regrouping by user"
    done = map_tasks(_join_part, shared, specs, label=label, task_bytes=task_bytes)
    for part, found in zip(parts, done, strict=True):
        numbers += [part] * bool(len(found["items"]))
        has_events[found["items"]] = True
        filled |= found["filled"]
        moments = np.union1d(moments, found["moments"])
        left_out.update(_unpacked(found["left_out"]))
        sentinels.update(_unpacked(found["sentinels"]))
    for run in range(len(runs.sizes)):
        shuffle.run_file(run, "events").unlink()
    kept = list(compress(like.columns, filled))
    like = replace(
        like, item_ids=like.item_ids.filter(has_events), columns=Columns.of(pl.DataFrame(kept))
    )
    like = with_origin(like, *sentinel_notes(shuffle.plan, sentinels), left_out=dict(left_out))
    whole_days = replace(like, user=np.zeros(len(moments), np.int32), time=moments).whole_days
    return _Census(like, has_events, numbers, whole_days)


def _join_part(shared: tuple[_Shuffle, Log, Int64s], spec: tuple[int, Int64s]) -> Arrays:
    (shuffle, like, span), (part, offsets) = shared, spec
    events = pl.concat(_slices(shuffle, offsets), how="vertical_relaxed")
    user, user_ids = distinct_ids(*encode(events["user"]), shuffle.plan.roles.columns["user"])
    item, item_ids = encode(events["item"])
    events = events.with_columns(user=user, item=positions(item_ids, like.item_ids)[item])
    log = restored(events, with_origin(replace(like, user_ids=user_ids), left_out={}))
    log, sentinels = without_sentinels(log, shuffle.plan, span)
    log = filtered(log, shuffle.max_events, shuffle.drop_repeats, None)
    log = log.take(group(log.user, log.n_users)[1])  # which every later pass would do again
    items = positions(log.item_ids, like.item_ids)
    events = stored_events(replace(log, item=items[log.item]))
    _write(events, part_file(shuffle.scratch, part, "events"))
    sizes = {"events": count(log.user, log.n_users), "length": history_lengths(log)}
    _write(pl.DataFrame({"id": log.user_ids, **sizes}), part_file(shuffle.scratch, part, "users"))
    filled = [values.count() or values.name == log.session_column for values in log.columns]
    return {
        "items": items,
        "filled": np.array(filled, bool),
        "moments": _telling_times(log),
        "left_out": _packed(log.origin.left_out),
        "sentinels": _packed(sentinels),
    }


def _telling_times(log: Log) -> Int64s:
    """Enough to tell whether times are whole days: all distinct ones, or two that are close."""
    if log.time is None or log.order != "time":
        return np.empty(0, np.int64)
    times = distinct(log.time[log.time != NO_TIME])
    close = np.flatnonzero(times[1:] < times[:-1] + (DAY - 2 * HOUR))
    return times[close[0] : close[0] + 2] if len(close) else times


def _with_order(ids: Log, export: Export, plan: ReadingPlan) -> Log:
    """Without times, the same first events decide as in a log that is read whole."""
    if ids.order != "file" or export.scan.options.get("file_order"):
        return ids
    plan = replace(export.plan, unrated=plan.unrated)
    first = read_events(export.located, export.table, plan, export.scan.options, JUDGED_EVENTS)
    first = judge_order(first, export.table, plan, trusted=False)
    return with_origin(replace(ids, order=first.order), no_order=first.origin.no_order)


def _write(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as temporary:
        table.write_ipc_stream(temporary, compression="lz4")


def _packed(counts: Mapping[str, int]) -> np.ndarray:
    return np.array(json.dumps(dict(counts)))  # tasks return arrays only


def _unpacked(packed: np.ndarray) -> dict[str, int]:
    return json.loads(packed.item())
