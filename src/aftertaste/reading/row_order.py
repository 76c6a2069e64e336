"""Whether the rows of a log without times can be taken for the order of its events."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aftertaste.log.log import Log
from aftertaste.log.names import is_key
from aftertaste.reading.columns.values import share_numeric, try_numbers

_JUDGED_EVENTS = 1_000_000
_SORTED_SHARE = 0.95
_FEWEST_STEPS = 10


def sorted_by(log: Log) -> str | None:
    """What the histories are sorted by, if anything. That order would invent sequences."""
    first = slice(_JUDGED_EVENTS)
    user, item = log.user[first], log.item[first]
    by_user = np.argsort(user, kind="stable")
    same_user = np.diff(user[by_user]) == 0
    adjacent = same_user & (np.diff(by_user) == 1)
    # Where sorted files were joined end to end, the steps from one to the next prove nothing.
    judged = adjacent if 2 * adjacent.sum() > same_user.sum() else same_user
    for name, values, fewest in _sort_keys(log, first):
        steps = np.diff(values[by_user])[judged]
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if rises + falls >= fewest and max(rises, falls) >= _SORTED_SHARE * (rises + falls):
            return name
    runs = 1 + np.count_nonzero(np.diff(item))
    grouped = runs == np.count_nonzero(np.bincount(item)) <= len(item) / 1.5
    return "item" if grouped and runs >= _FEWEST_STEPS and np.any(np.diff(user) < 0) else None


def _sort_keys(log: Log, first: slice) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each key's name, its values, and the fewest steps that can show it to be sorted."""
    yield "item id", log.item[first], 1
    alphabetical = log.item_ids.rank().to_numpy().astype(np.int32)
    yield "item id", alphabetical[log.item[first]], _FEWEST_STEPS
    if log.rating is not None:
        yield "rating", log.rating[first], _FEWEST_STEPS
    for values in log.columns[first].held:
        if _is_quantity(values, log):
            yield f"column {values.name!r}", try_numbers(values).to_numpy(), _FEWEST_STEPS


def _is_quantity(values: pl.Series, log: Log) -> bool:
    """Ids and row numbers rise with time, so their order says nothing against the file's."""
    if values.name == log.session_column or is_key(values.name):
        return False
    return share_numeric(values) > 0.9 and not (try_numbers(values).diff() == 1).all()
