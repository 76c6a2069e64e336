"""Reading a table of ids beside a log: items that are in stock or banned, perhaps user by user."""

from collections.abc import Callable, Sequence

import polars as pl

from aftertaste.log.ids import Index
from aftertaste.log.names import is_key, is_known, listed, may_identify_people
from aftertaste.reading.assembly import GUEST
from aftertaste.reading.columns.choices import meaning_of
from aftertaste.reading.columns.values import BadValue, as_ids, share_numeric, try_numbers, unpadded
from aftertaste.reading.side_inputs import SideInput, count_known, flat_columns, is_row_number
from aftertaste.reading.sources.opening import explained
from aftertaste.reading.sources.table import Table
from aftertaste.runtime.errors import InputError


def read_item_ids(side: SideInput, users: Index | None) -> pl.DataFrame:
    """The column `item` as text and, if the source has users or sessions, `user`.

    `users` are the log's, if the items may be given user by user.
    """
    with explained(side.source):
        if (table := side.table) is None:
            return pl.DataFrame(schema={"item": pl.String})
        item = item_column(side, table, may_have_users=users is not None)
        user, session = side.column(table, "user"), side.column(table, "session")
        if users is not None and not (user or session):
            user = _column_of_users(table, item, users)
        columns = {"item": item, "user": user or session, "session": user and session}
        ids = id_rows(table, {role: x for role, x in columns.items() if x}).drop_nulls("item")
        if not len(ids):
            raise InputError(f"Its column {item!r} is empty. Fill in the items.")
    if "session" in ids:
        ids = ids.select("item", pl.col("user").fill_null(GUEST + pl.col("session")))
    if table.named or side.known_items(ids["item"][:1]):
        return ids
    is_header = is_known(first := ids["item"][0]) or first in side.log.origin.recipe.header
    return ids[1:] if is_header else ids


def item_column(side: SideInput, table: Table, may_have_users: bool = False) -> str:
    """The one so named, or else one that holds the log's items.

    Small numbers, such as units in stock, pass for items too. Of such columns the first is right,
    unless it may hold users or number the rows.
    """
    if named := side.column(table, "item"):
        return named
    sample, names = table.sample, flat_columns(table)
    if table.named:
        names = [x for x in names if not (is_row_number(x) or is_known(x) or meaning_of(x))]
    counts = {name: side.known_items(sample[name]) for name in names}
    if names and counts[first := names[0]]:
        numbers_rows = try_numbers(sample[first]).to_list() in (
            [*range(start, start + len(sample))] for start in (0, 1)
        )
        if is_key(first) or not (may_have_users or numbers_rows):
            return first
    most = max(counts.values(), default=0)
    likely = [name for name in names if 2 * counts[name] > most] or names[:1]
    if len(likely) != 1:
        raise InputError(
            f"It is not clear which of {listed(likely or sample.columns)} holds the items. "
            "Head that column item, and any column of users user."
        )
    return likely[0]


def _column_of_users(table: Table, item: str, users: Index) -> str | None:
    """One without a usual name. Numbers that are users' ids may be so by chance."""
    for name in flat_columns(table):
        values = table.sample[name]
        may_be = name != item and (may_identify_people(name) or share_numeric(values) < 1)
        if may_be and 2 * count_known(values, users) >= len(values):
            return name
    return None


def id_rows(
    table: Table,
    columns: dict[str, str],
    others: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None,
    reading: Sequence[str] = (),
) -> pl.DataFrame:
    """Each role's column as ids in text, null where empty.

    `others` may check or extend a batch's ids, given its cells, which include those of `reading`.
    """
    parts = [pl.DataFrame(schema=dict.fromkeys(columns, pl.String))]
    for name in columns.values():
        table.check_ids(name)
    for batch in table.batches(list(dict.fromkeys([*columns.values(), *reading]))):
        cells = {role: batch.cells[name] for role, name in columns.items()}
        try:
            ids = pl.DataFrame(
                {role: as_ids(unpadded(x) if table.padded else x) for role, x in cells.items()}
            )
            parts.append(ids if others is None else others(ids, batch.cells))
        except BadValue as bad:
            raise InputError(f"At {batch.place(bad.position)}, {bad.problem}") from None
    return pl.concat(parts, how="diagonal")
