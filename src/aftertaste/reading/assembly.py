"""Building a log from a table, a batch at a time, so that the peak is little more than the log.

A row is left out, and counted, under the first reason that applies: it has no user, has no item,
repeats the header, fails a condition of the plan, or is not between `since` and `until`.
"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns
from aftertaste.log.ids import Coder, encode
from aftertaste.log.log import NO_TIME, Log, Order, Origin
from aftertaste.reading.columns.orders import on_every_row
from aftertaste.reading.columns.values import ROUNDED_ID, BadValue, as_ids, as_ratings, unpadded
from aftertaste.reading.conditions import without_rounded
from aftertaste.reading.plan import ReadingPlan
from aftertaste.reading.sources.table import Batch, Table, numbered
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory

MOST_EVENTS = 2**31 - 1
GUEST = "guest "  # before a session's id, where it stands in for a user's
NO_TIME_TO_COMPARE = "no time to compare with the range"
_READ_LESS = "read less of it with --where, --since or --until"
_NO_NUMBER = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N"]


def assemble(table: Table, plan: ReadingPlan, enough: int | None = None) -> Log:
    """The rows that the plan keeps, with its held columns; or the first batches, up to `enough`.

    Without times the order is the file's, which the caller has yet to judge.
    """
    if table.rows is not None and not plan.filters and enough is None:
        _check_size(table.rows, plan)
    builder = _Builder(table, plan)
    batches = _whole_orders(table, plan) if plan.roles.per_order else table.batches(plan.columns)
    for batch in batches if table.small else _prefetched(batches):
        rows = _Rows(batch, builder.left_out)
        try:
            builder.add(rows)
        except BadValue as bad:
            place = batch.place(int(rows.numbers[bad.position]))
            raise InputError(f"At {place}, {bad.problem}") from None
        builder.skipped.update(batch.skipped)
        _check_size(builder.events, plan)
        if enough is not None and builder.events >= enough:
            break
    return builder.finish()


def assemble_sample(table: Table, plan: ReadingPlan) -> Log:
    """The first rows, with all their columns."""
    first = replace(table, batches=lambda _: numbered([table.sample]), rows=None)
    return assemble(first, replace(plan, held=plan.others))


def _whole_orders(table: Table, plan: ReadingPlan) -> Iterator[Batch]:
    """Batches in which each row has its order's cells. An order's rows may lie anywhere."""
    order = plan.roles.columns["session"]
    columns = [name for name in plan.roles.per_order if name in plan.columns]
    parts = [batch.cells for batch in table.batches(list(dict.fromkeys([order, *columns])))]
    if not parts:
        return
    filled, start = on_every_row(pl.concat(parts, how="vertical_relaxed"), order, columns), 0
    del parts
    for batch in table.batches(plan.columns):
        cells = batch.cells.with_columns(filled.slice(start, len(batch.cells)))
        yield Batch(cells, batch.place, batch.skipped)
        start += len(batch.cells)


def _prefetched(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, each read while the one before is at work."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def _check_size(events: int, plan: ReadingPlan) -> None:
    if events > MOST_EVENTS:
        raise InputError(f"A log holds at most {MOST_EVENTS:,} events, so {_READ_LESS}.")
    numbers = ("rating" in plan.roles.columns) + (plan.clock is not None)
    width = 8 + 8 * numbers + 8 * len(plan.held)  # bytes an event
    require_memory(events * width, f"A log of {events:,} events", _READ_LESS)


class _Rows:
    """A batch's rows, which remember their numbers while others are left out."""

    def __init__(self, batch: Batch, left_out: Counter[str]) -> None:
        self.cells, self.padding = batch.cells, batch.padding
        self.numbers = np.arange(len(batch.cells))
        self._left_out = left_out

    def put(self, values: pl.Series) -> None:
        self.cells = self.cells.with_columns(values)

    def keep(self, kept: pl.Series, reason: str) -> None:
        if not kept.all():
            self._left_out[reason] += len(kept) - int(kept.sum())
            self.cells, self.numbers = self.cells.filter(kept), self.numbers[kept.to_numpy()]


class _Builder:
    def __init__(self, table: Table, plan: ReadingPlan) -> None:
        self.table, self.plan, self.columns = table, plan, plan.roles.columns
        self.left_out: Counter[str] = Counter()
        self.skipped = Counter(table.skipped)
        self.events = 0
        self.users, self.items = Coder(), Coder()
        # These grow in place, where a list of arrays would need twice the memory to be joined.
        self.ratings, self.times = bytearray(), bytearray()
        session = self.columns.get("session")
        self.others = [_OtherColumn(table.sample[name], name == session) for name in plan.held]

    def add(self, rows: _Rows) -> None:
        self._strip(rows)
        self._select(rows)
        if self.plan.clock is not None:
            rows.put(self.plan.times(rows.cells))
            self._select_times(rows)
            self.times += rows.cells[self.columns["time"]].fill_null(NO_TIME).to_numpy().data
        if "rating" in self.columns:
            self.ratings += as_ratings(rows.cells[self.columns["rating"]]).to_numpy().data
        self.users.add(rows.cells[self.columns["user"]])
        self.items.add(rows.cells[self.columns["item"]])
        for other in self.others:
            other.add(rows.cells[other.name])
        self.events += len(rows.cells)

    def _strip(self, rows: _Rows) -> None:
        if self.table.padded:
            tested = (condition.column for condition in self.plan.conditions)
            for name in {self.columns["user"], self.columns["item"], *self.plan.held, *tested}:
                rows.put(unpadded(rows.cells[name], rows.padding))

    def _select(self, rows: _Rows) -> None:
        user, item = self.columns["user"], self.columns["item"]
        rows.put(self._users(rows.cells))
        rows.keep(rows.cells[user].is_not_null(), "no user")
        rows.put(as_ids(rows.cells[item]))
        rows.keep(rows.cells[item].is_not_null(), "no item")
        # Files may have been joined end to end.
        if self.table.named and (copies := rows.cells[item] == item).any():
            rows.keep(~(copies & rows.cells[user].str.ends_with(user)), "a copy of the header")
        for condition, reason in self.plan.conditions.items():
            rows.keep(condition.holds(rows.cells[condition.column]), reason)

    def _users(self, cells: pl.DataFrame) -> pl.Series:
        users = as_ids(cells[self.columns["user"]])
        if guests := self.plan.roles.guests:
            sessions = GUEST + as_ids(cells[self.columns["session"]])
            users = users.zip_with(~users.fill_null("").is_in(guests), sessions)
        # Every spelling of a missing number sorts after the digits, or opens with a hash.
        if self.plan.numbered_users and not "0" <= str(users.min()) <= str(users.max()) < ":":
            users = users.set(users.is_in(_NO_NUMBER).fill_null(False), None)
        return users

    def _select_times(self, rows: _Rows) -> None:
        name, since, until = self.columns["time"], self.plan.since, self.plan.until
        if since is not None or until is not None:
            rows.keep(rows.cells[name].is_not_null(), NO_TIME_TO_COMPARE)
        if since is not None:
            rows.keep(rows.cells[name] >= since, "--since")
        if until is not None:
            rows.keep(rows.cells[name] < until, "--until")

    def finish(self) -> Log:
        user, user_ids = distinct_ids(*self.users.finish(), self.columns["user"])
        item, item_ids = distinct_ids(*self.items.finish(), self.columns["item"])
        clock = self.plan.clock
        order: Order = "file" if clock is None else "counter" if clock.counts else "time"
        return Log(
            user=user,
            item=item,
            user_ids=user_ids,
            item_ids=item_ids,
            rating=np.frombuffer(self.ratings, np.float64) if "rating" in self.columns else None,
            time=None if clock is None else np.frombuffer(self.times, np.int64),
            order=order,
            columns=Columns.of(pl.DataFrame([other.finish() for other in self.others])),
            session_column=self.columns.get("session"),
            id_types=dict(self._id_types()),
            origin=Origin(
                format=self.table.format,
                roles=dict(self._roles()),
                time_unit=None if clock is None else clock.unit,
                left_out=dict(self.left_out),
                skipped=dict(+self.skipped),
                notes=self.plan.notes,
                field_types=self.table.field_types,
            ),
        )

    def _id_types(self) -> Iterator[tuple[str, pl.DataType]]:
        for role in ("user", "item", "session"):
            dtype = self.table.sample.schema.get(self.columns.get(role, ""), pl.String())
            if dtype.is_numeric() or dtype == pl.Binary:
                yield role, dtype

    def _roles(self) -> Iterator[tuple[str, str]]:
        for role, column in self.columns.items():
            if role != "time":
                yield role, column
            elif self.plan.clock is not None:
                yield role, " and ".join(self.plan.roles.time_columns)


def distinct_ids(codes: Int32s, ids: pl.Series, column: str) -> tuple[Int32s, pl.Series]:
    """Ids that differ only in how an accent is encoded are one. Others keep their spelling."""
    if len(rounded := ids.filter(ids.str.contains(ROUNDED_ID))):
        raise InputError(
            f"Column {column!r} holds {rounded[0]!r}, an id that a spreadsheet has rounded, so "
            f"ids may have merged. {without_rounded(column)}"
        )
    if ids.str.contains(r"[^\x00-\x7f]").any():
        composed = ids.str.normalize("NFC")
        if (twins := composed.is_duplicated()).any():
            numbers, ids = encode(composed.zip_with(twins, ids))
            codes = numbers[codes]
    return codes, ids


class _OtherColumn:
    """One of `plan.held`. Text that repeats takes four bytes an event; the rest keeps its type."""

    def __init__(self, sample: pl.Series, is_id: bool) -> None:
        self.name = sample.name
        self._text = is_id or sample.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary)
        repeats = sample.drop_nulls().n_unique() <= 0.9 * len(sample)
        self._coder = Coder() if self._text and repeats else None
        self._parts = [sample.clear().cast(pl.String) if self._text else sample.clear()]

    def add(self, values: pl.Series) -> None:
        values = as_ids(values) if self._text else values
        if self._coder is None:
            self._parts.append(values)
        else:
            self._coder.add(values.fill_null(""))

    def finish(self) -> pl.Series:
        if self._coder is None:
            return pl.concat(map(pl.Series.to_frame, self._parts), how="vertical_relaxed")[:, 0]
        codes, texts = self._coder.finish()
        values = texts.cast(pl.Enum(texts.filter(texts != "")), strict=False)
        return values.gather(codes).alias(self.name)
