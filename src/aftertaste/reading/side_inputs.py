"""What is given beside a log or to its model: further events, and tables of ids.

These are opened as any log is. Their columns, times and conditions are then taken as the log's
were, from its `Recipe`. Where a file can be read in two ways, the one that finds more of the log's
items is right.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import polars as pl

from aftertaste.log.ids import Index, as_text, positions
from aftertaste.log.log import Log, Origin
from aftertaste.log.names import find, is_known, listed, plain, rank
from aftertaste.reading.assembly import assemble
from aftertaste.reading.columns.clock import Clock
from aftertaste.reading.columns.values import BadValue, as_ids, tidy, unpadded
from aftertaste.reading.conditions import clauses
from aftertaste.reading.events import read_events, with_origin
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.reading.plan import ReadingPlan, plan_reading
from aftertaste.reading.read import check_ratings
from aftertaste.reading.sources.layouts import as_events
from aftertaste.reading.sources.nested import flattened
from aftertaste.reading.sources.opening import Located, explained, locate, name_of
from aftertaste.reading.sources.table import NoRows, Table
from aftertaste.runtime.errors import InputError

_FORM = ("delimiter", "header", "sheet", "layout")  # how the log's own file was saved
_WHOLE_LINES = ReadOptions(delimiter="\x1e", header=False, layout="events")  # a mark that none has
_NOBODY = "(nobody)"  # the column of users that is added to a table without one


@dataclass(frozen=True, eq=False)
class SideInput:
    """A source that is to be read as `log` was. Options of a `Scan` take precedence."""

    given: Any
    log: Log
    items: Index  # of the log

    @classmethod
    def beside(cls, log: Log, given: Any) -> "SideInput":
        return cls(given, log, Index(log.item_ids))

    @property
    def source(self) -> Any:
        return self.given.source if isinstance(self.given, Scan) else self.given

    @property
    def origin(self) -> Origin:
        return Origin(name_of(self.source), files=self._opened[0].files if self._opened else ())

    @property
    def table(self) -> Table | None:
        """One event or id a row. None if the source has no row."""
        return self._opened[1] if self._opened else None

    def events(self) -> Log:
        """The events that meet the log's conditions, as far as the source has their columns.

        Users whose rows all fail them are still listed. A source that names no user is one
        visitor's, and then has no role "user" in its origin.
        """
        with explained(self.source):
            if self._opened is None:
                none, ids = self.log.user[:0], self.log.user_ids.clear()
                return Log(none, none, ids, ids, order="file", origin=self.origin)
            located, table = self._opened
            header = self.log.origin.recipe.header
            if not table.named and table.sample.width == len(header):
                table = _renamed(table, header)
            options = self._event_options(table)
            table = _with_one_user(table) if options.get("user") == _NOBODY else table
            plan = self._plan(table, options)
            events = read_events(located, table, plan, options)
            events = _listing_every_user(check_ratings(events, events.rating, plan), table, plan)
        for attributes in plan.attributes:
            events = attributes.joined(events)
        roles = {role: name for role, name in events.origin.roles.items() if name != _NOBODY}
        return with_origin(events, name=self.origin.name, files=located.files, roles=roles)

    def column(self, table: Table, role: str) -> str | None:
        """The column that an option or the log names for this role, or one with a usual name."""
        names = [name for name, dtype in table.sample.schema.items() if not dtype.is_nested()]
        if (given := self._own_options.get(role)) is not None:
            if (found := find(cast(str, given), names)) is None:
                raise InputError(f"--{role} {given!r} is not one of its columns: {listed(names)}.")
            return found
        if not table.named:
            return None
        recipe = self.log.origin.recipe
        if role in recipe.columns and (found := find(recipe.columns[role], names)):
            return found
        ranks = {x: each for x in names if (each := rank(x, role)) is not None}
        found = min(ranks, key=ranks.__getitem__, default=None)
        if found and plain(found) != role and role in ("user", "item") and role in recipe.columns:
            self._refuse_if_passed_over(found, role)
        return found

    def item_column(self, table: Table) -> str:
        """For a table of items: the one so named, or else the one that holds the log's items."""
        if named := self.column(table, "item"):
            return named
        sample = table.sample
        names = [name for name, dtype in sample.schema.items() if not dtype.is_nested()]
        if table.named:
            names = [name for name in names if not (is_row_number(name) or is_known(name))]
        counts = {name: self._known_items(sample[name]) for name in names}
        most = max(counts.values(), default=0)
        likely = [name for name in names if 2 * counts[name] > most] or names[:1]
        if len(likely) != 1:
            raise InputError(
                f"It is not clear which of {listed(likely or sample.columns)} holds the items. "
                "Head that column item, and any column of users user."
            )
        return likely[0]

    def item_ids(self) -> pl.DataFrame:
        """The column `item` as text and, if the source has users or sessions, `user`."""
        with explained(self.source):
            if (table := self.table) is None:
                return pl.DataFrame(schema={"item": pl.String})
            columns = {"item": self.item_column(table)}
            if owner := self.column(table, "user") or self.column(table, "session"):
                columns["user"] = owner
            ids = id_rows(table, columns).drop_nulls("item")
            if not len(ids):
                raise InputError(f"Its column {columns['item']!r} is empty. Fill in the items.")
        if table.named or not len(ids) or self._known_items(ids["item"][:1]):
            return ids
        is_header = is_known(first := ids["item"][0]) or first in self.log.origin.recipe.header
        return ids[1:] if is_header else ids

    @property
    def _own_options(self) -> ReadOptions:
        return self.given.options if isinstance(self.given, Scan) else {}

    @property
    def _fields_in_use(self) -> ReadOptions:
        """The log's columns and conditions, any of which may lie inside a record."""
        recipe = self.log.origin.recipe
        return cast(ReadOptions, {**recipe.columns, "where": list(map("".join, recipe.where))})

    @cached_property
    def _opened(self) -> tuple[Located, Table] | None:
        readings, refusals = [], []
        for options in self._forms():
            try:
                located = locate(self.source, options)
                table = located.open()
                if table.sample.is_empty():
                    raise NoRows
                table = flattened(table, self._fields_in_use)
                table = as_events(table, self._with_item(table, options))
            except NoRows:
                return None
            except InputError as refusal:
                refusals.append(refusal)
                continue
            readings.append((located, table))
            if self._is_beyond_doubt(table):
                break
        if not readings:
            raise refusals[0]
        if len(readings) == 1 and not refusals:
            return readings[0]
        shares = [self._share_known(table) for _, table in readings]
        if refusals and max(shares) <= 0.5:
            raise refusals[0]
        return readings[shares.index(max(shares))]

    def _forms(self) -> Iterator[ReadOptions]:
        """As it is detected, as the log's file was saved, without a header, and an id a line."""
        options = self.log.origin.recipe.options
        as_log = {name: options[name] for name in _FORM if name in options}
        for form in ({}, *[as_log] * bool(as_log), {"header": False}, _WHOLE_LINES):
            yield cast(
                ReadOptions, {"encoding": options.get("encoding"), **form, **self._own_options}
            )

    def _is_beyond_doubt(self, table: Table) -> bool:
        """A header names the items, unless it is two words that were taken for two columns."""
        if "layout" in self.log.origin.recipe.options or table.format == "space-separated text":
            return self._share_known(table) == 1 and table.named
        return table.named and not self._known_items(pl.Series(table.sample.columns))

    def _share_known(self, table: Table) -> float:
        """Of the first rows, and of a header that should have been one of them."""
        sample = table.sample
        names = [name for name, dtype in sample.schema.items() if not dtype.is_nested()]
        if named := self.column(table, "item"):
            names = [named]
        lost = table.named and not named and self._known_items(pl.Series(names, dtype=pl.String))
        known = max((self._known_items(sample[name]) for name in names), default=0)
        return known / (len(sample) + bool(lost))

    def _known_items(self, values: pl.Series) -> int:
        return int((self.items.find(as_text(values).str.strip_chars().drop_nulls()) >= 0).sum())

    def _with_item(self, table: Table, options: ReadOptions) -> ReadOptions:
        """The log's option may name a column of lists, which its events call otherwise."""
        given = self.log.origin.recipe.options.get("item")
        is_there = given is not None and not str(given).isdecimal()
        is_there = is_there and find(str(given), table.sample.columns) is not None
        return cast(ReadOptions, {"item": given, **options}) if is_there else options

    def _refuse_if_passed_over(self, column: str, role: str) -> None:
        recipe = self.log.origin.recipe
        is_session = role == "user" and rank(recipe.columns[role], "session") is not None
        if find(column, recipe.header) and not is_session:
            raise InputError(
                f"It has no column {recipe.columns[role]!r}, which held the log's {role}s. There, "
                f"{column!r} was another column. If it holds the {role}s here, head it {role}."
            )

    def _event_options(self, table: Table) -> ReadOptions:
        origin, names = self.log.origin, table.sample.columns
        roles: dict[str, Any] = {role: self.column(table, role) for role in ("user", "item")}
        for role in ("rating", "time", "session"):
            if str(origin.recipe.options.get(role, "")).lower() == "none":
                roles[role] = "none"
            elif role in origin.recipe.columns and table.named:
                roles[role] = find(origin.recipe.columns[role], names)
        if len(names) == 1:
            roles["item"] = self.item_column(table)
        if roles["item"] and not roles["user"] and self._names_nobody(table):
            roles["user"] = _NOBODY
        options = roles | {"unrated": origin.recipe.unrated or "none"}
        if origin.attributes is not None and roles["item"]:
            key = origin.attributes.columns[0]
            options["attributes"] = origin.attributes.rename({key: roles["item"]})
        return cast(ReadOptions, options | self._own_options | {"where": self._where(table)})

    def _where(self, table: Table) -> list[str]:
        """The scan's own conditions, and the log's on any other column that is at hand."""
        origin, own = self.log.origin, list(clauses(self._own_options.get("where") or ()))
        described = [] if origin.attributes is None else origin.attributes.columns[1:]
        at_hand = [*table.sample.columns, *described]
        roles = {column: role for role, column in origin.recipe.columns.items()}
        where = ["".join(clause) for clause in own]
        for name, relation, value in origin.recipe.where:
            column = self.column(table, roles[name]) if name in roles else find(name, at_hand)
            if column and all(find(each[0], at_hand) != column for each in own):
                where.append(column + relation + value)
        return where

    def _names_nobody(self, table: Table) -> bool:
        """Whether no column can be a user or a session under an unusual name."""
        names, header = table.sample.columns, self.log.origin.recipe.header
        accounted = all(is_known(name) or name in header for name in names)
        return len(names) == 1 or (accounted and self.column(table, "session") is None)

    def _plan(self, table: Table, options: ReadOptions) -> ReadingPlan:
        origin, clock = self.log.origin, None
        if (fields := origin.recipe.clock) and not options.keys() & {"time_format", "time_unit"}:
            clock = Clock(**{**fields, "formats": tuple(fields["formats"])})
        plan = plan_reading(table, options, clock)
        columns = plan.roles.columns
        if columns.get("session") in (None, columns["user"]):
            return plan
        # A few events are too few to show which ids stand for guests.
        users = as_text(table.sample[columns["user"]]).str.strip_chars()
        missing = users.filter(tidy(users).is_null()).drop_nulls().unique()
        guests = {"", *missing, *origin.recipe.guests, *plan.roles.guests}
        return replace(plan, roles=replace(plan.roles, guests=tuple(sorted(guests))))


def is_row_number(name: str) -> bool:
    """Whether a column has no name, or the one that pandas gives its index."""
    return plain(name) in ("column1", "unnamed0", "index", "indexlevel0")


def id_rows(
    table: Table,
    columns: dict[str, str],
    others: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None,
    reading: Sequence[str] = (),
) -> pl.DataFrame:
    """Each role's column as ids in text, null where empty.

    `others` may check or extend a batch's ids, given its cells, which include those of `reading`.
    """
    parts = [pl.DataFrame(schema=dict.fromkeys(columns, pl.String))]
    for name in columns.values():
        table.check_ids(name)
    for batch in table.batches(list(dict.fromkeys([*columns.values(), *reading]))):
        cells = {role: batch.cells[name] for role, name in columns.items()}
        try:
            ids = pl.DataFrame(
                {role: as_ids(unpadded(x) if table.padded else x) for role, x in cells.items()}
            )
            parts.append(ids if others is None else others(ids, batch.cells))
        except BadValue as bad:
            raise InputError(f"At {batch.place(bad.position)}, {bad.problem}") from None
    return pl.concat(parts, how="diagonal")


def _listing_every_user(events: Log, table: Table, plan: ReadingPlan) -> Log:
    if not events.origin.left_out.keys() & set(plan.conditions.values()):
        return events
    columns = {x: name for x, name in plan.roles.columns.items() if x not in ("rating", "time")}
    roles = replace(plan.roles, columns=columns, time_parts={})
    ids = replace(plan, roles=roles, clock=None, conditions={}, since=None, until=None, held=())
    with suppress(InputError):  # about a row that was left out
        user_ids = assemble(table, ids).user_ids
        return replace(
            events, user=positions(events.user_ids, user_ids)[events.user], user_ids=user_ids
        )
    return events


def _with_one_user(table: Table) -> Table:
    def add(cells: pl.DataFrame) -> pl.DataFrame:
        return cells.with_columns(pl.lit("0").alias(_NOBODY))

    def batches(names: Sequence[str]) -> Any:
        real = table.batches([name for name in names if name != _NOBODY])
        return (replace(batch, cells=add(batch.cells)) for batch in real)

    return replace(table, sample=add(table.sample), batches=batches)


def _renamed(table: Table, header: Sequence[str]) -> Table:
    new_name = dict(zip(table.sample.columns, header, strict=True))
    old_name = {new: old for old, new in new_name.items()}

    def batches(names: Sequence[str]) -> Any:
        found = table.batches([old_name[name] for name in names])
        return (replace(x, cells=x.cells.rename(new_name, strict=False)) for x in found)

    return replace(table, sample=table.sample.rename(new_name), batches=batches, named=True)
