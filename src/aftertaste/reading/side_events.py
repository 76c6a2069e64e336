"""Reading further events as a log's were read: with its columns, times and conditions.

These are new histories for a model, or a test set. The log's `Recipe` records how it was read, and
is turned into options for this source. Its conditions apply where the source has their columns,
except those that pick dates, which would leave out all newer events.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import polars as pl

from aftertaste.log.ids import Index, as_text, positions
from aftertaste.log.log import Log
from aftertaste.log.names import find, is_event_type, is_known, plain, rank
from aftertaste.log.recipe import Clause, Recipe
from aftertaste.reading.assembly import assemble
from aftertaste.reading.clauses import clauses
from aftertaste.reading.columns.choices import meaning_of
from aftertaste.reading.columns.clock import Clock
from aftertaste.reading.columns.values import tidy
from aftertaste.reading.events import read_events, with_origin
from aftertaste.reading.options import ReadOptions, Scan
from aftertaste.reading.plan import ReadingPlan, plan_reading
from aftertaste.reading.read import check_ratings
from aftertaste.reading.side_ids import item_column
from aftertaste.reading.side_inputs import SideInput, is_row_number
from aftertaste.reading.sources.opening import explained
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.errors import InputError

_NOBODY = "(nobody)"  # the column of users that is added to a table without one
_POSITION = r"column (\d+)"  # the name of a column that had no header


def read_side_events(given: Any, log: Log, items: Index) -> Log:
    """The events that meet the log's conditions, as far as the source has their columns.

    Users whose rows all fail them are still listed. A source that names no user is one visitor's,
    or has a visitor for each basket, and then has no role "user" in its origin.
    """
    side, recipe = SideInput(given, log, items, holds_events=True), log.origin.recipe
    with explained(side.source):
        if side.opened is None:
            none, ids = log.user[:0], log.user_ids.clear()
            return Log(none, none, ids, ids, order="file", origin=side.origin)
        located, table = side.opened
        if not table.named and table.sample.width == len(recipe.header):
            table = _renamed(table, recipe.header)
        options = _options(side, table)
        names_nobody = options.get("user") == _NOBODY
        table = _with_one_user(table) if names_nobody else table
        plan = _plan(recipe, table, options)
        events = read_events(located, table, plan, options)
        events = _listing_every_user(check_ratings(events, events.rating, plan), table, plan)
        if not events.n_users and "no user" in events.origin.left_out:
            raise InputError(
                f"Its column {plan.roles.columns['user']!r} is empty. Fill in the users or, if "
                "the events are one visitor's, leave that column out."
            )
    for attributes in plan.attributes:
        events = attributes.joined(events)
    roles = dict(events.origin.roles)
    if names_nobody or table.rows_are_users:
        del roles["user"]
    return with_origin(events, name=side.origin.name, files=located.files, roles=roles)


def side_scan(given: Any, log: Log, items: Index) -> Any:
    """The source with the options that read it as `log` was, for a reader that works in parts."""
    if isinstance(given, Log):
        return given
    side = SideInput(given, log, items, holds_events=True)
    with explained(side.source):
        if side.table is None:
            raise InputError("It has no event.")
        options = _options(side, side.table)
        if options.get("user") == _NOBODY:
            raise InputError("It names no user. Give it a column of users, as the log had.")
    recipe = log.origin.recipe.options
    times: Any = {x: recipe[x] for x in ("time_format", "time_unit", "file_order") if x in recipe}
    return Scan(side.source, times | options, isinstance(given, Scan) and given.in_parts)


def _options(side: SideInput, table: Table) -> ReadOptions:
    origin, names = side.log.origin, table.sample.columns
    recipe = origin.recipe
    roles: dict[str, Any] = {role: side.column(table, role) for role in ("user", "item")}
    if not table.named and all(recipe.columns.get(role) in names for role in roles):
        roles = {role: recipe.columns[role] for role in roles}  # the log's positions
    for role in ("rating", "time", "session"):
        if str(recipe.options.get(role, "")).lower() == "none":
            roles[role] = "none"
        elif role in recipe.columns and table.named:
            roles[role] = side.namesake(recipe.columns[role], names)
    if len(names) == 1:
        roles["item"] = item_column(side, table)
    if roles["item"] and not roles["user"] and _names_nobody(side, table):
        roles["user"] = _NOBODY
    options = roles | {"unrated": recipe.unrated or "none"}
    at_hand = list(names)
    for role, option in ("item", "attributes"), ("user", "user_attributes"):
        if (values := getattr(origin, option)) is not None and roles[role] in names:
            options[option] = values.rename({values.columns[0]: roles[role]})
            at_hand += values.columns[1:]
    return cast(ReadOptions, options | side.own_options | {"where": _where(side, table, at_hand)})


def _names_nobody(side: SideInput, table: Table) -> bool:
    """Whether no column can be a user or a session under an unusual name."""
    names, log = table.sample.columns, side.log
    usual = {*log.origin.recipe.header, *log.item_attributes.columns}
    accounted = all(x in usual or is_known(x) or meaning_of(x) or is_row_number(x) for x in names)
    return len(names) == 1 or (accounted and side.column(table, "session") is None)


def _where(side: SideInput, table: Table, at_hand: list[str]) -> list[str]:
    """The scan's own conditions, and the log's on any other column of `at_hand`.

    Those are the source's columns and the attributes that can be joined to it.
    """
    recipe, own = side.log.origin.recipe, list(clauses(side.own_options.get("where") or ()))
    where = ["".join(clause) for clause in own]
    for name, relation, value in (x for x in recipe.where if not _picks_dates(x, recipe)):
        column = _tested_column(side, table, name, at_hand)
        if column and all(find(each[0], at_hand) != column for each in own):
            where += [column + relation + each for each in _spellings(value)]
    return where


def _tested_column(side: SideInput, table: Table, name: str, at_hand: list[str]) -> str | None:
    """The column that stands for this one of the log: by its role, name, position or meaning."""
    recipe, names = side.log.origin.recipe, table.sample.columns
    roles = {column: role for role, column in recipe.columns.items()}
    found = side.column(table, roles[name]) if name in roles else None
    if found := found or side.namesake(name, at_hand):
        return found
    if (position := re.fullmatch(_POSITION, name)) and len(names) == len(recipe.header):
        return find(position[1], names)
    kinds = [x for x in names if is_event_type(x) and not find(x, recipe.header)]
    return kinds[0] if is_event_type(name) and len(kinds) == 1 else None


def _picks_dates(clause: Clause, recipe: Recipe) -> bool:
    """Whether it does the job of `since` and `until`, as on a folder's `day=2024-01-31`."""
    name, relation, value = clause
    if relation == "!=" or name not in recipe.header:
        return False
    if name == recipe.columns.get("time") or rank(name, "time") is not None:
        return True
    has_calendar = {"year", "month"} <= set(map(plain, recipe.header))
    if plain(name) in ("year", "month", "day") and has_calendar:
        return True
    return plain(name) in ("month", "day", "dt", "ds") and bool(re.match(r"(19|20)\d\d", value))


def _spellings(value: str) -> list[str]:
    """As other programs save the same value: pandas writes 1.0 and True, and Excel TRUE."""
    if value.lower() in ("true", "false"):
        return [value.lower(), value.title(), value.upper()]
    whole = re.fullmatch(r"(-?\d+)(\.0)?", value)
    return [whole[1], f"{whole[1]}.0"] if whole else [value]


def _plan(recipe: Recipe, table: Table, options: ReadOptions) -> ReadingPlan:
    clock = None if options.keys() & {"time_format", "time_unit"} else Clock.recorded(recipe.clock)
    plan = plan_reading(table, options, clock)
    columns = plan.roles.columns
    if columns.get("session") in (None, columns["user"]):
        return plan
    # A few events are too few to show which ids stand for guests.
    users = as_text(table.sample[columns["user"]]).str.strip_chars()
    missing = users.filter(tidy(users).is_null()).drop_nulls().unique()
    guests = {"", *missing, *recipe.guests, *plan.roles.guests}
    return replace(plan, roles=replace(plan.roles, guests=tuple(sorted(guests))))


def _listing_every_user(events: Log, table: Table, plan: ReadingPlan) -> Log:
    """The same events, with the users whose rows all failed a condition among their ids."""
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
