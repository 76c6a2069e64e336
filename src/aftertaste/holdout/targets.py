"""Which events are to be predicted, where `--target` names some. It is written like a filter."""

from typing import TypeAlias

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.reading.conditions import Condition, conditions_of
from aftertaste.reading.options import Where
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError

Target: TypeAlias = Where | None


def target_events(log: Log, target: Target) -> Bools:
    """The events that meet every condition."""
    matches = np.ones(len(log), bool)
    for condition in _conditions(log, target):
        matches &= _holds(log, condition)
    if target is not None and not matches.any():
        raise InputError(f"--target {target!r} matches no event. Check how the log spells it.")
    return matches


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
            meets = np.bincount(item[held], minlength=log.n_items) > 0
            # Where items occur once each, any column would pass for a property of theirs.
            if np.array_equal(meets[item], held) and held.sum() >= 2 * meets.sum():
                items &= meets
        elif name in log.item_attributes:
            items &= condition.holds(log.item_attributes[name]).to_numpy()
    return None if items.all() else items


def _roles(log: Log) -> dict[str, str]:
    """The column that plays each part, under the source's name for it."""
    parts = ["user", "item", *(["rating"] if log.rating is not None else [])]
    roles = {part: log.origin.roles.get(part, part) for part in parts}
    return roles if log.session_column is None else roles | {"session": log.session_column}


def _conditions(log: Log, target: Target) -> tuple[Condition, ...]:
    if target is None:
        return ()
    roles = _roles(log)
    names = dict.fromkeys([*roles.values(), *log.columns.columns, *log.item_attributes.columns])
    try:
        return conditions_of(target, list(names), roles, None)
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
