"""Filters that judge an event by the rest of the log."""

from collections.abc import Callable

import numpy as np

from aftertaste.log.grouping import count
from aftertaste.log.links import first_events
from aftertaste.log.log import Log
from aftertaste.reading.events import keep
from aftertaste.runtime.arrays import Bools


def filtered(log: Log, max_events: int | None, drop_repeats: bool, k_core: int | None) -> Log:
    """The core comes last, so that it holds of the log that is returned."""
    steps: list[tuple[str, object, Callable[[Log], Bools]]] = [
        ("--max-events", max_events, lambda log: _of_users_within(log, max_events or 0)),
        ("--drop-repeats", drop_repeats, _first_of_each_pair),
        ("--k-core", k_core, lambda log: _in_core(log, k_core or 0)),
    ]
    for option, given, select in steps:
        if given:
            log = keep(log, select(log), option)
    return log.compact()


def _of_users_within(log: Log, most: int) -> Bools:
    return (count(log.user, log.n_users) <= most)[log.user]


def _first_of_each_pair(log: Log) -> Bools:
    kept = np.zeros(len(log), bool)
    kept[first_events(log)] = True
    return kept


def _in_core(log: Log, k: int) -> Bools:
    """Events of the largest network in which every user and every item has k links or more."""
    user, item = log.links.users(), log.links.items
    while True:
        users, items = count(user, log.n_users) >= k, count(item, log.n_items) >= k
        kept = users[user] & items[item]
        if kept.all():
            return users[log.user] & items[log.item]
        user, item = user[kept], item[kept]
