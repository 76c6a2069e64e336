"""Which events are to be predicted, where `--target` names some. It is written like a filter."""

from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from aftertaste.log.histories import column_hashes
from aftertaste.log.log import Log
from aftertaste.log.names import find, is_event_type
from aftertaste.log.recipe import HIDDEN, Clause
from aftertaste.reading.clauses import clauses
from aftertaste.reading.conditions import Condition, conditions_of
from aftertaste.reading.options import Where
from aftertaste.reading.personal import may_name_a_user, names_a_user
from aftertaste.reading.sources.table import SAMPLE_ROWS
from aftertaste.runtime.arrays import Bools, Int32s, UInt64s
from aftertaste.runtime.errors import InputError

Target: TypeAlias = Where | None


def target_events(log: Log, target: Target) -> Bools:
    """The events that meet every condition."""
    matches = np.ones(len(log), bool)
    for condition in _conditions(log, target):
        matches &= _holds(log, condition)
    if target is not None and not matches.any():
        shown = printable_target(log, target)
        raise InputError(f"--target {shown!r} matches no event. Check how the log spells it.")
    return matches


def printable_target(log: Log, target: Target) -> Target:
    """As results and saved models record it: as given, unless a value names a user."""
    given = list(clauses(target or ()))
    shown = [(*x[:2], HIDDEN) if _names_a_user(log, x) else x for x in given]
    return target if shown == given else list(dict.fromkeys(map("".join, shown)))


def _names_a_user(log: Log, clause: Clause) -> bool:
    if not may_name_a_user(clause):
        return False
    roles = _roles(log)
    name = find(clause[0], _names(log)) or roles.get(clause[0])
    if name is None or name not in log.columns:
        return name == roles["user"]
    rows = slice(None, None, 1 + len(log) // SAMPLE_ROWS)
    return names_a_user((name, *clause[1:]), log.columns[name][rows], pl.Series(log.user[rows]))


def known_target_events(log: Log, target: Target) -> Bools | None:
    """None without a target, or if the log shows none of it, as where only a test file does."""
    try:
        return None if target is None else target_events(log, target)
    except InputError:
        return None


def target_items(log: Log, target: Target, test: Log | None = None) -> Bools | None:
    """The items that can be a target, or None if any can.

    A condition on an item attribute rules the other items out, and so does one on a column that
    only restates the item, such as its department. `test` holds the targets, if `log` does not.
    """
    logs = [log] if test is None else [log, test]
    items = np.ones(log.n_items, bool)
    for condition in _conditions(logs[-1], target):
        name = condition.column
        if all(name in each.columns for each in logs):
            held = np.concatenate([_holds(each, condition) for each in logs])
            item = np.concatenate([each.item for each in logs])
            if (meets := _restated_items(item, held, log.n_items)) is not None:
                items &= meets
        elif name in log.item_attributes:
            items &= condition.holds(log.item_attributes[name]).to_numpy()
    return None if items.all() else items


def kind_column(log: Log, target: Target) -> str | None:
    """The column that tells kinds of event apart: the target's first that is not about items."""
    with suppress(InputError):  # only a test file has the column
        for condition in _conditions(log, target):
            name = condition.column
            if name in log.columns and name != log.session_column:
                held = _holds(log, condition)
                if held.any() and _restated_items(log.item, held, log.n_items) is None:
                    return name
    return None


def with_kinds(log: Log, column: str | None) -> Log:
    """With `kind_hashes`, from that column of another log, unless it has them already."""
    if column is None or log.kind_hashes is not None:
        return log
    names = log.columns.columns
    name = find(column, names) or next(filter(is_event_type, names), None)
    return log if name is None else replace(log, kind_hashes=column_hashes(log, name))


def target_kinds(log: Log, wanted: Bools | None) -> UInt64s | None:
    """The kinds of the `wanted` events, if the log tells kinds apart."""
    return None if log.kind_hashes is None or wanted is None else np.unique(log.kind_hashes[wanted])


def _restated_items(item: Int32s, held: Bools, n_items: int) -> Bools | None:
    """Which items the `held` events have, if no other event has any of them."""
    meets = np.bincount(item[held], minlength=n_items) > 0
    # Where items occur once each, any column would pass for a property of theirs.
    return meets if np.array_equal(meets[item], held) and held.sum() >= 2 * meets.sum() else None


def _roles(log: Log) -> dict[str, str]:
    """The column that plays each part, under the source's name for it."""
    parts = ["user", "item", *(["rating"] if log.rating is not None else [])]
    roles = {part: log.origin.roles.get(part, part) for part in parts}
    return roles if log.session_column is None else roles | {"session": log.session_column}


def _names(log: Log) -> list[str]:
    names = [*_roles(log).values(), *log.columns.columns, *log.item_attributes.columns]
    return list(dict.fromkeys(names))


def _conditions(log: Log, target: Target) -> tuple[Condition, ...]:
    if target is None:
        return ()
    try:
        return conditions_of(target, _names(log), _roles(log), None)
    except InputError as error:
        raise InputError(error.message.replace("--where", "--target")) from None


def _holds(log: Log, condition: Condition) -> Bools:
    name, roles = condition.column, _roles(log)
    if name in log.columns:
        return condition.holds(log.columns[name]).to_numpy()
    if name == roles.get("rating"):
        return condition.holds(pl.Series(log.rating, nan_to_null=True)).to_numpy()
    if name == roles["user"]:
        return condition.holds(log.user_ids).to_numpy()[log.user]
    of_items = log.item_ids if name == roles["item"] else log.item_attributes[name]
    return condition.holds(of_items).to_numpy()[log.item]
