"""Giving a trained model new events, users and items."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from aftertaste.holdout.splits import in_history_order
from aftertaste.holdout.targets import target_events
from aftertaste.log.clock import clock_of
from aftertaste.log.log import Log
from aftertaste.log.names import find
from aftertaste.reading.alignment import align
from aftertaste.reading.attributes import read_attributes
from aftertaste.reading.clauses import clauses
from aftertaste.reading.events import with_origin
from aftertaste.reading.item_columns import usual_values
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.options import hold_memory
from aftertaste.serving.askers import rows_left_out
from aftertaste.serving.inputs import are_sessions, events_of
from aftertaste.serving.records import Records
from aftertaste.serving.storage import Contents

_COPIES = 5  # of the events: the old model's, the new one's, and those on the way


def update(contents: Contents, given: Any, attributes: Any) -> tuple[Contents, list[str]]:
    """The new model, and notes on what it took."""
    records, old = contents.records, contents.records.events
    if not old.n_users or "sample" in contents.outline:
        raise InputError(
            "This model lacks some or all of its users' histories, so it cannot tell which events "
            "it has. Train it again or, if it is anonymous, update the one that it was saved from."
        )
    new = _read(given, records)
    files, notes = new.origin.files, list(rows_left_out(new))
    new = align(in_history_order(new, records.settings.ties, records.settings.seed), old)
    new = _described_by_events(new)
    if attributes is not None:
        new, more_files = _with_attributes(new, attributes, records)
        files += more_files
    hold_memory(_COPIES * (old.nbytes + new.nbytes), f"Updating a model of {len(old):,} events")
    files = tuple(dict.fromkeys((*old.origin.files, *files)))  # which saving must not replace
    events = with_origin(records.extended(records.bare(new)), files=files)
    added = len(events) - len(old), events.n_users - old.n_users, events.n_items - old.n_items
    notes.append("New to the model: events {:,}, users {:,}, items {:,}.".format(*added))
    if known := len(new) - added[0]:
        notes.append(f"Events that it had already: {known:,}.")

    records = replace(
        records, events=events, clock=clock_of(events), offered=_offered(records, new)
    )
    log, fitted, popularity = records.linking, contents.fitted, contents.popularity
    if any(added) or attributes is not None:
        fitted = fitted.updated(log) or Fitted.train(contents.method, log)
        popularity = popularity.updated(log) or popularity
    sizes = {"events": len(events), "users": events.n_users, "items": events.n_items}
    outline = {**contents.outline, **sizes}
    return Contents(contents.method, fitted, popularity, records, outline, contents.notes), notes


def _read(given: Any, records: Records) -> Log:
    old = records.events
    new, named = events_of(given, old, records.items, None)
    if not named or are_sessions(new, old):
        raise InputError(
            "The new events name no user of the model's kind. Give them a column of users, as the "
            "log had, with a new id for each new visitor."
        )
    if len(new) and old.time is not None and (new.time is None or new.order != old.order):
        what = "times" if old.order == "time" else "a counter"
        raise InputError(
            f"The model's log has {what}, and the new events do not. Give them that column, "
            f"{old.origin.roles.get('time', 'time')!r}."
        )
    new = new.compact()
    if len(new) and (records.items.find(new.item_ids) < 0).all():
        users = records.users.find(new.user_ids)
        if (users < 0).all() and (records.items.find(new.user_ids) >= 0).all():
            raise InputError(
                f"The users of the new events, such as {new.user_ids[0]!r}, are the model's items. "
                "Check that their user and item columns are not exchanged."
            )
    return new


def _described_by_events(new: Log) -> Log:
    """An item that lacks an attribute takes it from its events, if they have such a column."""
    columns = new.item_attributes.to_dict()
    for name, kept in columns.items():
        if kept.has_nulls() and (found := find(name, new.columns.columns)):
            given = usual_values(new, new.columns[found])
            columns[name] = kept.fill_null(given.cast(kept.dtype, strict=False))
    return replace(new, item_attributes=pl.DataFrame(columns))


def _with_attributes(new: Log, source: Any, records: Records) -> tuple[Log, tuple[Any, ...]]:
    """The table's values replace those that its items had. Its unknown items join the catalogue."""
    column = records.events.origin.roles.get("item", "item")
    table = read_attributes(source, "item", column, None)
    new = table.listed_in(new)
    columns, given = new.item_attributes.to_dict(), table.joined(new).item_attributes
    for values in given:
        name = find(values.name, list(columns)) or values.name
        kept = columns.get(name, values.clear(len(values)))
        both = pl.DataFrame({"new": _like(values, kept), "old": kept})
        columns[name] = both.select(pl.coalesce("new", "old").alias(name)).to_series()
    return replace(new, item_attributes=pl.DataFrame(columns)), table.files


def _like(values: pl.Series, kept: pl.Series) -> pl.Series:
    """In the type that the column had, unless that would lose something."""
    with suppress(pl.exceptions.PolarsError):
        if (cast := values.cast(kept.dtype)).cast(values.dtype).equals(values):
            return cast
    return values


def _offered(records: Records, new: Log) -> Bools | None:
    """An item is allowed once an event shows that it meets the target's conditions on items."""
    if records.offered is None:
        return None
    offered = np.pad(records.offered, (0, new.n_items - len(records.offered)))
    kinds = [records.kind_column or ""]
    on_items = [x for x in clauses(records.settings.target or ()) if not find(x[0], kinds)]
    with suppress(InputError):  # no new event meets them
        offered[new.item[target_events(new, list(map("".join, on_items)))]] = True
    return offered
