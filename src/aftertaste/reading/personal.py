"""Which values in conditions and paths name users, and so must stay out of what is shared."""

import re

import polars as pl

from aftertaste.log.ids import as_text
from aftertaste.log.names import PLACEHOLDER, is_key, may_identify_people, plain, rank
from aftertaste.log.recipe import HIDDEN, Clause
from aftertaste.reading.columns.values import ROUNDED

_USERS_A_LABEL = 20  # a column with so many users for each value holds kinds, and not people
_PARTITION = r"([^/\\=]+)=([^/\\]+)"


def may_name_a_user(clause: Clause) -> bool:
    """A comparison does not, and nor does a test for empty or rounded cells."""
    return clause[1] in ("=", "!=") and clause[2] not in ("", ROUNDED)


def names_a_user(clause: Clause, values: pl.Series, users: pl.Series) -> bool:
    """By the column's name, as an address, or as most filled cells have a value of one user's."""
    column, _, value = clause
    # `member` and `client` may also hold "yes" or "web", which many users share.
    is_shared = _USERS_A_LABEL * values.n_unique() <= users.n_unique()
    if "@" in value or (_holds_people(column) and (is_key(column) or not is_shared)):
        return True
    if re.search(PLACEHOLDER, value):
        return False
    rows = pl.DataFrame({"value": as_text(values), "user": users})
    rows = rows.filter(pl.col("value") != "", ~pl.col("value").str.contains(PLACEHOLDER))
    alone = rows.select(pl.col("user").n_unique().over("value") == 1).to_series()
    return bool(2 * alone.sum() >= len(rows))


def without_users(path: str, user_column: str | None = None) -> str:
    """With a stand-in for the id in a partition such as `user_id=7`."""

    def shown(partition: re.Match[str]) -> str:
        column, value = partition.groups()
        is_personal = column == user_column or _holds_people(column) or "@" in value
        return f"{column}={HIDDEN}" if is_personal and value != "*" else partition[0]

    return re.sub(_PARTITION, shown, path)


def _holds_people(column: str) -> bool:
    """`device_id` does, where `device` may be a phone or a tablet."""
    is_id = is_key(column) or plain(column).endswith("email")
    return rank(column, "user") is not None or (is_id and may_identify_people(column))
