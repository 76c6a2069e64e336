"""Whether a log's users are really anonymous sessions."""

import numpy as np

from aftertaste.log import names
from aftertaste.log.log import Log
from aftertaste.runtime.arrays import Int64s

_VISIT_SIZE = 5  # distinct items; the anonymous sessions of Diginetica have a median of fewer


def one_visit_each(log: Log) -> bool:
    """Whether each history may be a single visit, so that nothing in it can be called lasting."""
    return why_one_visit(log, log.links.user_degrees) is not None


def why_one_visit(log: Log, distinct_items: Int64s) -> str | None:
    """The table's `reason`, if the user's column is named as a session's, or if the log marks no
    visits and its histories are as short as one. `distinct_items` has one entry a user."""
    if names.rank(log.origin.roles.get("user", ""), "session") is not None:
        return "one-visit"
    lengths = distinct_items[distinct_items > 1]
    if log.order == "time" or log.session_column is not None or not len(lengths):
        return None
    by_user, by_choice = np.median(lengths), np.median(np.repeat(lengths, lengths))
    return "like-one-visit" if by_user < _VISIT_SIZE and by_choice < 2 * _VISIT_SIZE else None
