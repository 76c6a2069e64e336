"""Whether the rows of a log without times can be taken for the order of its events.

They can, unless the source has no order, as a matrix has none, or the histories look sorted:

    by a value      nearly all *steps*, the changes from a user's row to their next, go one way in
                    the item's id, its popularity, the rating or another numeric column
    by item         each item's rows lie together, and the file is not in order of users
    by one order    any two items come in the same order for everybody

A column that seems to number each user's events is offered for `--time`, and never taken unasked.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from aftertaste.log.ids import encode
from aftertaste.log.item_order import FEWEST_PAIRS, SORTED_AGREEMENT, pair_agreement
from aftertaste.log.log import Log
from aftertaste.log.names import is_key, plain
from aftertaste.reading.assembly import assemble_sample
from aftertaste.reading.columns.values import mostly, share_numeric, try_numbers
from aftertaste.reading.events import with_origin
from aftertaste.reading.plan import ReadingPlan
from aftertaste.reading.sources.table import SAMPLE_ROWS, Table
from aftertaste.runtime.arrays import Int32s

JUDGED_EVENTS = 1_000_000  # only the first so many are looked at
# Each pair: so many steps show a sort if this share of them go one way.
_FEWEST_STEPS, _SORTED_SHARE = 10, 0.95
_MANY_STEPS, _NEARLY_SORTED_SHARE = 100, 0.85
_POSITION = (
    "(addtocart|cart|basket|scan|pick|click)(order|rank)|.*(pos|position|seq|sequence)(in.+|no|num)?"
    "|(order|item|invoice)?line(no|nr|num|number|index)?"
)


def judge_order(log: Log, table: Table, plan: ReadingPlan, trusted: bool) -> Log:
    """Take the order away from a log without times whose rows cannot be trusted to give it."""
    if log.order != "file" or trusted:
        return log
    reason = table.no_order
    key = None if reason else sorted_by(log)
    first = log if log.columns.unread is None else assemble_sample(table, plan)
    if not reason and not key and first is not log:
        key = _sorted_by_value(first, columns_only=True)
    if not reason and (column := _counter_column(first.take(slice(SAMPLE_ROWS)))):
        offer = (
            f"The log has no times, and column {column!r} seems to number each user's events. If "
            f"that is the order in which they were chosen, give --time {column!r}."
        )
        if not key:
            return with_origin(log, offer)
        reason = offer
    elif key:
        reason = (
            f"The log has no times, and its histories are sorted by {key}, which says nothing of "
            "the order of events. Name a time column with --time, or give --file-order if the "
            "rows really are in order."
        )
    return log if reason is None else with_origin(replace(log, order="none"), no_order=reason)


def _counter_column(log: Log) -> str | None:
    """A column that numbers each user's events, such as the position in a basket."""
    return next((x.name for x in log.columns.held if _numbers_events(x, log.user)), None)


def _numbers_events(values: pl.Series, groups: Int32s) -> bool:
    """Whether it counts 1, 2, 3 in each group; or is named as a position, and has no ties."""
    if share_numeric(values.head(200)) < 1:
        return False
    number = pl.col("number")
    table = pl.DataFrame({"group": groups, "number": try_numbers(values)})
    each = table.group_by("group").agg(
        pl.len(),
        distinct=number.n_unique() == pl.len(),
        counts=number.min().is_in([0.0, 1.0]) & (number.max() - number.min() == pl.len() - 1),
    )
    each = each.filter(pl.col("len") > 1)
    if re.fullmatch(_POSITION, plain(values.name)):
        return mostly(each["distinct"])
    return len(each) >= _FEWEST_STEPS and mostly(each["distinct"] & each["counts"])


def sorted_by(log: Log) -> str | None:
    """What the histories are sorted by, if anything. That order would invent sequences."""
    log = log.take(slice(JUDGED_EVENTS))
    if key := _sorted_by_value(log):
        return key
    runs = 1 + np.count_nonzero(np.diff(log.item))
    grouped = runs == np.count_nonzero(np.bincount(log.item)) <= len(log) / 1.5
    if grouped and runs >= _FEWEST_STEPS and np.any(np.diff(log.user) < 0):
        return "item"
    return "one order of items that all users share" if _share_one_order(log) else None


def _sorted_by_value(log: Log, columns_only: bool = False) -> str | None:
    by_user = np.argsort(log.user, kind="stable")
    same_user = np.diff(log.user[by_user]) == 0
    adjacent = same_user & (np.diff(by_user) == 1)
    # Where sorted files were joined end to end, the steps from one to the next prove nothing.
    judged = adjacent if 2 * adjacent.sum() > same_user.sum() else same_user
    for name, values, fewest in _sort_keys(log, columns_only):
        steps = np.diff(values[by_user])[judged]
        # Items are often numbered as they first appear, which makes runs of consecutive ids.
        telling = steps[np.abs(steps) != 1] if name == "item id" else steps
        if _one_way(steps, fewest, _SORTED_SHARE):
            return name
        if _one_way(telling, _MANY_STEPS, _NEARLY_SORTED_SHARE):
            return name
    return None


def _one_way(steps: np.ndarray, fewest: int, share: float) -> bool:
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(rises + falls >= fewest and max(rises, falls) >= share * (rises + falls))


def _sort_keys(log: Log, columns_only: bool) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each key's name, its values, and the fewest steps that can show it to be sorted."""
    if not columns_only:
        yield "item id", log.item, 1
        alphabetical = log.item_ids.rank().to_numpy().astype(np.int32)
        yield "item id", alphabetical[log.item], _FEWEST_STEPS
        yield "popularity", np.bincount(log.item)[log.item], _MANY_STEPS
        if log.rating is not None:
            yield "rating", log.rating, _FEWEST_STEPS
    for values in log.columns.held:
        if _is_quantity(values, log):
            yield f"column {values.name!r}", try_numbers(values).to_numpy(), _FEWEST_STEPS


def _is_quantity(values: pl.Series, log: Log) -> bool:
    """Ids and row numbers rise with time, so their order says nothing against the file's."""
    if values.name == log.session_column or is_key(values.name):
        return False
    if share_numeric(values.head(200)) <= 0.9 or (try_numbers(values).diff() == 1).all():
        return False
    if log.session_column is None:
        return True
    # So does a position that starts again in each of a user's baskets.
    sessions = encode(log.columns[log.session_column].head(SAMPLE_ROWS))[0]
    return not _numbers_events(values.head(SAMPLE_ROWS), sessions)


def _share_one_order(log: Log) -> bool:
    """Whether any two items come in the same order for everybody, as after a join.

    True sequences can fix the order of neighbours, and trends that of items far apart. Only a sort
    fixes both.
    """
    by_user = np.argsort(log.user, kind="stable")
    user, item = log.user[by_user], log.item[by_user]
    half = np.maximum(np.bincount(user)[user] // 2, 2)
    for lag in 1, half:
        later = np.arange(len(user)) + lag
        first = np.flatnonzero(later < len(user))
        first = first[user[first] == user[later[first]]]
        counts, agreement = pair_agreement(item[first], item[later[first]])
        recurrences = (counts - 1).sum()
        if recurrences < FEWEST_PAIRS or (counts - 1) @ agreement < SORTED_AGREEMENT * recurrences:
            return False
    return True
