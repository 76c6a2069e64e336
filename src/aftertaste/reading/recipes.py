"""Recording how a source was read, and spelling that as the words of a command."""

import os
from dataclasses import asdict
from typing import Any

import polars as pl

from aftertaste.log.log import Log
from aftertaste.log.names import find, rank
from aftertaste.log.recipe import Recipe
from aftertaste.reading.conditions import clauses
from aftertaste.reading.options import ReadOptions, as_typed
from aftertaste.reading.plan import ReadingPlan
from aftertaste.reading.sources.table import Table

_TABLES = ("attributes", "user_attributes")


def recipe_of(table: Table, plan: ReadingPlan, options: ReadOptions) -> Recipe:
    """`plan` has its unrated values settled."""
    given: dict[str, Any] = {
        name: _plain(value)
        for name, value in options.items()
        if value is not None and name not in ("where", *_TABLES)
        if value is not False or name == "header"
    }
    header, roles = table.sample.columns, plan.roles.columns
    where = tuple(
        (find(name, header) or roles.get(name, name), relation, value)
        for name, relation, value in clauses(options.get("where") or ())
    )
    equalities = {name for name, relation, _ in where if relation in ("=", "!=")}
    # Times since 1970 show their own unit. Day-first dates and small numbers do not.
    clock = plan.clock
    is_needed = clock is not None and (clock.formats or clock.counts or "time_unit" in given)
    return Recipe(
        options=given,
        where=where,
        personal=tuple(sorted(name for name in equalities if _is_personal(name, table, plan))),
        header=tuple(header),
        columns=dict(roles),
        clock=asdict(clock) if clock is not None and is_needed else None,
        unrated=plan.unrated or (),
        guests=plan.roles.guests,
    )


def paths_of(source: Any, options: ReadOptions) -> dict[str, str] | None:
    """The "source" and the tables of attributes as they were named; None if any is no file."""
    given = {"source": source} | {x: options.get(x) for x in _TABLES if options.get(x) is not None}
    if not all(isinstance(each, str | os.PathLike) for each in given.values()):
        return None
    return {name: str(each) for name, each in given.items()}


def command_words(log: Log) -> list[str] | None:
    """A file and the options that read this log from it, if it is a file's. No word is a user."""
    origin = log.origin
    if origin.paths is None or origin.checksum not in (None, log.checksum()):
        return None
    options = {**origin.recipe.options, **origin.paths, "where": origin.recipe.printable_where()}
    source = options.pop("source")
    words = [word for name, value in options.items() for word in as_typed(name, value)]
    return [f"./{source}" if source.startswith("-") else source, *words]


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, list | tuple | set):
        return [str(each) for each in value]
    return value if type(value) in (bool, int, float) else str(value)


def _is_personal(column: str, table: Table, plan: ReadingPlan) -> bool:
    """Whether most rows have a value that only one user has, as with ids and addresses."""
    sample, roles = table.sample, plan.roles.columns
    if column not in sample:
        of_users = (each.values for each in plan.attributes if each.role == "user")
        columns = (values[x] for values in of_users if (x := find(column, values.columns)))
        return any(2 * values.is_unique().sum() > values.count() for values in columns)
    if column == roles["user"] or rank(column, "user") is not None:
        return True
    if column in (roles["item"], roles.get("rating")):
        return False
    rows = sample.select(column, roles["user"]).drop_nulls(column)
    alone = rows.select(pl.nth(1).n_unique().over(pl.nth(0)) == 1).to_series()
    return bool(2 * alone.sum() >= len(rows))
