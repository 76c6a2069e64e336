"""Building a log from a table, a batch at a time, so that the peak is little more than the log."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns
from aftertaste.log.ids import Coder
from aftertaste.log.log import NO_TIME, Log, Order, Origin
from aftertaste.reading.columns.values import BadValue, as_ids, as_numbers, unpadded
from aftertaste.reading.plan import Plan, time_cells
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import require_memory

MOST_EVENTS = 2**31 - 1
_SMALLER = "read less of it with --where, --since or --until"
_RATING_CURE = "Correct it, or choose another column with --rating (or --rating none)."


def assemble(table: Table, plan: Plan) -> Log:
    """Without times the order is the file's, which the caller has yet to judge."""
    if table.rows is not None and not plan.filters:
        _check_size(table.rows, plan)
    builder = _Builder(table, plan)
    first = 0
    for cells in table.batches():
        batch = _Batch(cells, first, builder.left_out)
        try:
            builder.add(batch)
        except BadValue as bad:
            place = table.locate(int(batch.rows[bad.position]))
            raise InputError(f"At {place}, {bad.problem}") from None
        _check_size(builder.events, plan)
        first += len(cells)
    return builder.finish()


def _check_size(events: int, plan: Plan) -> None:
    if events > MOST_EVENTS:
        raise InputError(f"A log holds at most {MOST_EVENTS:,} events, so {_SMALLER}.")
    numbers = ("rating" in plan.roles.columns) + (plan.clock is not None)
    width = 8 + 8 * numbers + 8 * len(plan.extras)
    require_memory(events * width, f"A log of {events:,} events", _SMALLER)


class _Batch:
    """Rows that remember their numbers while others are left out."""

    def __init__(self, cells: pl.DataFrame, first: int, left_out: Counter[str]) -> None:
        self.cells = cells
        self.rows = np.arange(first, first + len(cells))
        self._left_out = left_out

    def put(self, values: pl.Series) -> None:
        self.cells = self.cells.with_columns(values)

    def keep(self, kept: pl.Series, reason: str) -> None:
        if not kept.all():
            self._left_out[reason] += len(kept) - int(kept.sum())
            self.cells, self.rows = self.cells.filter(kept), self.rows[kept.to_numpy()]


class _Builder:
    def __init__(self, table: Table, plan: Plan) -> None:
        self.table, self.plan, self.columns = table, plan, plan.roles.columns
        self.left_out: Counter[str] = Counter()
        self.events = 0
        self.users, self.items = Coder(), Coder()
        # These grow in place, where a list of arrays would need twice the memory to be joined.
        self.ratings, self.times = bytearray(), bytearray()
        session = self.columns.get("session")
        self.extras = [_Extra(table.sample[name], name == session) for name in plan.extras]

    def add(self, batch: _Batch) -> None:
        self._strip(batch)
        self._select(batch)
        if self.plan.clock is not None:
            batch.put(self.plan.clock.convert(time_cells(batch.cells, self.plan.roles)))
            self._select_times(batch)
            self.times += batch.cells[self.columns["time"]].fill_null(NO_TIME).to_numpy().data
        if "rating" in self.columns:
            ratings = as_numbers(batch.cells[self.columns["rating"]], _RATING_CURE)
            self.ratings += ratings.to_numpy().data
        self.users.add(batch.cells[self.columns["user"]])
        self.items.add(batch.cells[self.columns["item"]])
        for extra in self.extras:
            extra.add(batch.cells[extra.name])
        self.events += len(batch.cells)

    def _strip(self, batch: _Batch) -> None:
        if self.table.padded:
            tested = (condition.column for condition in self.plan.conditions)
            for name in {self.columns["user"], self.columns["item"], *self.plan.extras, *tested}:
                batch.put(unpadded(batch.cells[name]))

    def _select(self, batch: _Batch) -> None:
        for role in ("user", "item"):
            batch.put(as_ids(batch.cells[self.columns[role]]))
            batch.keep(batch.cells[self.columns[role]].is_not_null(), f"no {role}")
        if self.table.padded and self.table.named:  # files joined end to end
            user, item = self.columns["user"], self.columns["item"]
            if not (event := batch.cells[user] != user).all():
                batch.keep(event | (batch.cells[item] != item), "a copy of the header")
        for condition in self.plan.conditions:
            batch.keep(condition.holds(batch.cells[condition.column]), f"--where {condition.label}")

    def _select_times(self, batch: _Batch) -> None:
        name, since, until = self.columns["time"], self.plan.since, self.plan.until
        if since is not None or until is not None:
            batch.keep(batch.cells[name].is_not_null(), "no time to compare with the range")
        if since is not None:
            batch.keep(batch.cells[name] >= since, "--since")
        if until is not None:
            batch.keep(batch.cells[name] < until, "--until")

    def finish(self) -> Log:
        user, user_ids = self.users.finish()
        item, item_ids = self.items.finish()
        clock, session = self.plan.clock, self.columns.get("session")
        order: Order = "file" if clock is None else "counter" if clock.counts else "time"
        extras = (extra.finish() for extra in self.extras)
        return Log(
            user=user,
            item=item,
            user_ids=user_ids,
            item_ids=item_ids,
            rating=np.frombuffer(self.ratings, np.float64) if "rating" in self.columns else None,
            time=None if clock is None else np.frombuffer(self.times, np.int64),
            order=order,
            columns=Columns.of(pl.DataFrame([x for x in extras if x.count() or x.name == session])),
            id_types=self._id_types(),
            session_column=session,
            origin=Origin(
                format=self.table.format,
                roles=dict(self._roles()),
                time_unit=None if clock is None else clock.unit,
                left_out=dict(self.left_out),
                notes=self.table.notes + self.plan.notes,
            ),
        )

    def _id_types(self) -> dict[str, pl.DataType]:
        named = (role for role in ("user", "item", "session") if role in self.columns)
        types = {role: self.table.sample[self.columns[role]].dtype for role in named}
        return {
            role: each for role, each in types.items() if each.is_numeric() or each == pl.Binary
        }

    def _roles(self) -> Iterator[tuple[str, str]]:
        day = self.plan.roles.day
        for role, column in self.columns.items():
            if role != "time" or self.plan.clock is not None:
                yield role, f"{day} and {column}" if role == "time" and day else column


class _Extra:
    """Another column. Text that repeats is kept as four bytes an event; the rest keeps its type."""

    def __init__(self, sample: pl.Series, is_id: bool) -> None:
        self.name = sample.name
        self._text = is_id or sample.dtype in (pl.String, pl.Categorical, pl.Enum)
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
