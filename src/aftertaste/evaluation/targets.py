"""Which events are to be predicted, where `--target` names some. It is written like a filter."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.reading.conditions import Condition, conditions_of
from aftertaste.reading.options import Where
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError

Target = Where | None


def target_events(log: Log, target: Target) -> Bools:
    """The events that meet every condition."""
    matches = np.ones(len(log), bool)
    if target is None:
        return matches
    for _, holds in _matches(log, target):
        matches &= holds
    if not matches.any():
        raise InputError(f"--target {target!r} matches no event. Check how the log spells it.")
    return matches


def _matches(log: Log, target: Where) -> Iterator[tuple[Condition, Bools]]:
    # Each column's values, and the place among them of each event's.
    columns = {each.name: (each, log.item) for each in log.item_attributes}
    parts = {"user": (log.user_ids, log.user), "item": (log.item_ids, log.item)}
    if log.rating is not None:
        parts["rating"] = pl.Series(log.rating, nan_to_null=True), slice(None)
    if log.session_column is not None:
        parts["session"] = log.columns[log.session_column], slice(None)
    roles = {role: log.origin.roles.get(role, role) for role in parts}
    columns |= {roles[role]: values for role, values in parts.items()}
    names = list(dict.fromkeys([*columns, *log.columns.columns]))
    try:
        conditions = conditions_of(target, names, roles, None)
    except InputError as error:
        raise InputError(error.message.replace("--where", "--target")) from None
    for condition in conditions:
        name = condition.column
        own = name in log.columns  # only the columns that are named get read
        values, places = (log.columns[name], slice(None)) if own else columns[name]
        yield condition, condition.holds(values).to_numpy()[places]
