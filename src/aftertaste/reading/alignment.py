"""Giving a second table, such as a test file or new histories, the ids and numbers of a log."""

from dataclasses import replace

import polars as pl

from aftertaste.log.ids import positions
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Int32s


def align(second: Log, log: Log) -> Log:
    """The events of `second`, numbered as `log` numbers its users and items.

    Ids that `log` lacks come after its own, so `aligned.item < log.n_items` marks the events on
    known items. An id matches however it was typed or saved: `5.0` is `5`. Ids take the types of
    `log`, and items its attributes.
    """
    users, user_ids = _extended(log.user_ids, second.user_ids)
    items, item_ids = _extended(log.item_ids, second.item_ids)
    attributes = log.item_attributes
    if attributes.width:
        attributes = pl.concat([attributes, attributes.clear(len(item_ids) - log.n_items)])
    return replace(
        second,
        user=users[second.user],
        item=items[second.item],
        user_ids=user_ids,
        item_ids=item_ids,
        id_types=log.id_types,
        item_attributes=attributes,
    )


def _extended(known: pl.Series, ids: pl.Series) -> tuple[Int32s, pl.Series]:
    """The number of each of `ids`, and `known` followed by those that are new."""
    numbers = positions(ids, known).copy()
    new = numbers < 0
    added = ids.filter(new).unique(maintain_order=True)
    numbers[new] = len(known) + positions(ids.filter(new), added)
    return numbers, pl.concat([known, added], rechunk=True)
