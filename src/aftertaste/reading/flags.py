"""Ids that may not be one person or one item: bots, and placeholders for all guests."""

import numpy as np
import polars as pl

from aftertaste.log.ids import blocks
from aftertaste.log.log import NO_TIME, SECOND, Log
from aftertaste.log.names import PLACEHOLDER
from aftertaste.runtime.arrays import Bools, Int64s

_BOT = r"(?i)(^|[\W_]|google|bing|yandex)(bot|crawler|spider|scraper)([\W_\d]|$)"

# A user is outlying who reaches all of these three.
_FEWEST_EVENTS = 100
_OUTLYING = 20  # times the events of all but the busiest hundredth of users
_OUTLYING_SHARE = 0.01  # of all events
_HURRIED_EVENTS = 500  # the fewest at which a user's pace is judged


def flagged_ids(log: Log, user_events: Int64s, item_events: Int64s, hurried: Bools) -> pl.DataFrame:
    """A row for each flagged user or item, with its events and the first reason that applies.

    Of `log`, only the ids are used.
    """
    placeholder = "is named like a placeholder"
    users = {
        placeholder: _named(log.user_ids, PLACEHOLDER),
        "is named like a bot": _named(log.user_ids, _BOT),
        "has far more events than other users": _outlying(user_events),
        "has more than one event a second throughout": hurried,
    }
    items = {placeholder: _named(log.item_ids, PLACEHOLDER)}
    flagged = pl.concat(
        [
            _rows("user", log, user_events, users),
            _rows("item", log, item_events, items),
        ],
        how="diagonal",
    )
    ordered = flagged.sort("events", descending=True, maintain_order=True)
    return ordered.select("user", "item", "events", "reason")


def _rows(side: str, log: Log, events: Int64s, marks: dict[str, Bools]) -> pl.DataFrame:
    texts, ids = (
        (log.user_ids, log.users_of()) if side == "user" else (log.item_ids, log.items_of())
    )
    reason = pl.coalesce(pl.when(pl.Series(mark)).then(pl.lit(why)) for why, mark in marks.items())
    table = pl.DataFrame({side: ids, "text": texts, "events": events}).with_columns(reason=reason)
    table = table.filter(pl.col("reason").is_not_null(), pl.col("events") > 0)
    return table.sort(pl.col("text").str.len_bytes(), "text")  # however the log was cut into parts


def _named(ids: pl.Series, pattern: str) -> Bools:
    return ids.str.contains(pattern).to_numpy()


def _outlying(events: Int64s) -> Bools:
    """Heavy tails are normal, so a user must also hold a noticeable share of the log."""
    busiest = np.sort(events[events > 0])[::-1]
    if len(busiest) < 2:
        return np.zeros(len(events), bool)
    yardstick = busiest[max(len(busiest) // 100, min(3, len(busiest) // 2))]
    return events >= max(_FEWEST_EVENTS, _OUTLYING * yardstick, _OUTLYING_SHARE * events.sum())


def hurried_users(log: Log, events: Int64s, whole_days: bool) -> Bools:
    """Those with more than one event a second throughout."""
    busy = events >= _HURRIED_EVENTS
    if log.time is None or log.order != "time" or whole_days or not busy.any():
        return np.zeros(len(events), bool)
    first, last = np.full(len(events), np.inf), np.full(len(events), -np.inf)
    for block in blocks(len(log)):
        chosen = busy[log.user[block]] & (log.time[block] != NO_TIME)
        users, seconds = log.user[block][chosen], log.time[block][chosen] / SECOND
        np.minimum.at(first, users, seconds)
        np.maximum.at(last, users, seconds)
    return np.isfinite(first) & (last - first < events - 1)
