"""Recording how a source was read, and spelling that as the words of a command."""

import os
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from aftertaste.log.log import Log
from aftertaste.log.names import find
from aftertaste.log.recipe import Clause, Recipe
from aftertaste.reading.clauses import clauses
from aftertaste.reading.options import ReadOptions, as_typed
from aftertaste.reading.personal import may_name_a_user, names_a_user, without_users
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
    personal = {x[0] for x in where if may_name_a_user(x) and _is_personal(x, table, plan)}
    # Times since 1970 show their own unit. Day-first dates and small numbers do not.
    clock = plan.clock
    is_needed = clock is not None and (clock.formats or clock.counts or "time_unit" in given)
    return Recipe(
        options=given,
        where=where,
        personal=tuple(sorted(personal)),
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
    options = {**origin.recipe.options, "where": origin.recipe.printable_where()}
    options |= {x: without_users(y, origin.roles.get("user")) for x, y in origin.paths.items()}
    source = options.pop("source")
    words = [word for name, value in options.items() for word in as_typed(name, value)]
    return [f"./{source}" if source.startswith("-") else source, *words]


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [str(each) for each in value] or "none"
    return value if type(value) in (bool, int, float) else str(value)


def _is_personal(clause: Clause, table: Table, plan: ReadingPlan) -> bool:
    column, sample, roles = clause[0], table.sample, plan.roles.columns
    if column in sample:
        if column == roles["user"]:
            return True
        about_items = column in (roles["item"], roles.get("rating"))
        return not about_items and names_a_user(clause, sample[column], sample[roles["user"]])
    of_users = (each for each in plan.attributes if each.role == "user")
    return any(
        names_a_user(clause, each.values[name], each.ids)
        for each in of_users
        if (name := find(column, each.values.columns))
    )
