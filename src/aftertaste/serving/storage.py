"""A trained model as an archive.

index         the method, its parameters, the settings, and how the log was read
*.parquet     the events, the ids of users and items, and the items' attributes
method/*.npy  the fitted method's arrays, and likewise popularity/*.npy
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aftertaste.log.clock import coarse
from aftertaste.log.columns import Columns
from aftertaste.log.log import Log, Origin
from aftertaste.log.recipe import Recipe
from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.models.builtin import BUILT_IN
from aftertaste.recommenders.models.popularity import Popularity
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.results.archive import (
    Archive,
    from_a_newer_release,
    kind_of,
    open_archive,
    write_archive,
)
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.version import VERSION
from aftertaste.serving.audience import Records
from aftertaste.serving.settings import Settings

FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Contents:
    """All that a model is."""

    method: Method
    fitted: Fitted
    popularity: Fitted  # which stands in where the method has nothing to say
    records: Records
    outline: Mapping[str, Any]  # of the log
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # the file that it was loaded from


def savable_name(method: Method) -> str:
    """The name under which a method is listed. Loading runs no code but that of those."""
    make = getattr(method.make, "func", None)
    for name, builder in BUILT_IN.items():
        if builder.make is make and isinstance(method.build(), BuiltIn):
            return name
    raise InputError(
        f"{method.name} cannot be saved, since a model file holds no code. Train a built-in "
        f"method by its name: {', '.join(BUILT_IN)}."
    )


def store(contents: Contents, path: Path, anonymous: bool) -> None:
    name, records = savable_name(contents.method), contents.records
    log, recipe = records.events, records.events.origin.recipe
    last_time = records.last_time
    if anonymous:
        log = replace(log.take(slice(0)), user_ids=log.user_ids.clear())
        recipe = recipe.without_users()
        # The first format kept the last event's exact time, or its counter.
        last_time = coarse(last_time) if last_time is not None and log.order == "time" else None
    states = {"method": contents.fitted, "popularity": contents.popularity}
    arrays = {
        f"{part}/{key}": array
        for part, fitted in states.items()
        if isinstance(fitted.model, BuiltIn)
        for key, array in fitted.model.state(anonymous=anonymous).items()
    }
    if records.offered is not None:
        arrays["target/items"] = records.offered
    index = {
        "version": VERSION,
        "method": name,
        "parameters": _parameters(contents.method),
        "settings": asdict(records.settings),
        "log": dict(contents.outline),
        "recipe": asdict(recipe),
        "last_time": last_time,
        "notes": contents.notes,
        "arrays": list(arrays),
    }
    tables = {f"{name}.parquet": table for name, table in _tables(log).items()}
    members = tables | {f"{name}.npy": array for name, array in arrays.items()}
    write_archive(path, "trained model", FORMAT_VERSION, index, members)


def holds_model(path: Path) -> bool:
    """Whether a file is a trained model, or is named like one. A log can be a zip too."""
    return path.suffix == ".model" or kind_of(path) == "trained model"


def load(path: Path) -> Contents:
    with open_archive(path, "trained model", FORMAT_VERSION) as archive:
        index = archive.index
        if index["method"] not in BUILT_IN:
            raise from_a_newer_release(path)
        if index["format_version"] == 1:
            index = _from_format_1(index)
        return _contents(index, archive, path.resolve())


def _parameters(method: Method) -> dict[str, Any]:
    """With the defaults filled in, so that a later change of them leaves the model as it is."""
    assert isinstance(method.make, partial)
    bound = inspect.signature(method.make.func).bind(*method.make.args, **method.make.keywords)
    bound.apply_defaults()
    return dict(bound.arguments)


def _tables(log: Log) -> dict[str, pl.DataFrame]:
    events = {"user": log.user, "item": log.item, "rating": log.rating, "time": log.time}
    table = pl.DataFrame({name: values for name, values in events.items() if values is not None})
    if log.session_column is not None:
        table = table.with_columns(session=log.columns[log.session_column].cast(pl.String))
    return {
        "events": table,
        "users": log.user_ids.to_frame("id"),
        "items": log.item_ids.to_frame("id"),
        "id_types": pl.DataFrame(schema={"text": pl.String, **log.id_types}),
        **({"attributes": log.item_attributes} if log.item_attributes.width else {}),
    }


def _log(index: Mapping[str, Any], archive: Archive) -> Log:
    def table(name: str) -> pl.DataFrame:
        return archive.table(f"{name}.parquet")

    events, about = table("events"), index["log"]
    arrays = {name: events[name].to_numpy() for name in events.columns if name != "session"}
    has_sessions, has_attributes = "session" in events, "attributes.parquet" in archive
    recipe = Recipe.from_json(index["recipe"])
    return Log(
        **arrays,
        user_ids=table("users")["id"],
        item_ids=table("items")["id"],
        order=about["order"],
        columns=Columns.of(events.select("session") if has_sessions else pl.DataFrame()),
        session_column="session" if has_sessions else None,
        item_attributes=table("attributes") if has_attributes else pl.DataFrame(),
        origin=Origin(
            about["name"],
            about["format"],
            about["roles"],
            no_order=about["no_order"],
            recipe=recipe,
        ),
        id_types=dict(table("id_types").drop("text").schema),
    )


def _check_tables(log: Log, index: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless the tables agree with each other and with the index."""
    about, attributes = index["log"], log.item_attributes
    kept = about.get("sample", about)
    sizes = (0, 0), (kept["users"], kept["events"])  # of an anonymous file, and of any other
    require((log.n_users, len(log)) in sizes, "the log's users and events")
    require(log.n_items == about["items"], "the log's items")
    require(not attributes.width or attributes.height == log.n_items, "each item's attributes")
    for ids in (log.user_ids, log.item_ids):
        require(ids.dtype == pl.String and ids.drop_nulls().n_unique() == len(ids), "distinct ids")
    check_array(log.user, np.int32, None, least=0, below=log.n_users)
    check_array(log.item, np.int32, None, least=0, below=log.n_items)
    require(np.all(log.user[1:] >= log.user[:-1]), "one user's events after another's")
    if about["has_ratings"] or log.rating is not None:
        require(log.rating is not None and log.rating.dtype == np.float64, "ratings")
    if log.order in ("time", "counter") or log.time is not None:
        require(log.time is not None and log.time.dtype == np.int64, "times")
    require(isinstance(index["last_time"], int | None), "a time")


def _contents(index: Mapping[str, Any], archive: Archive, source: Path) -> Contents:
    settings, events = Settings(**index["settings"]), _log(index, archive)
    _check_tables(events, index)
    linking = events.rated_at_least(settings.min_rating)
    states: dict[str, Arrays] = {"method": {}, "popularity": {}, "target": {}}
    for member in index["arrays"]:
        part, _, key = member.partition("/")
        states[part][key] = archive.array(f"{member}.npy")
    make = partial(BUILT_IN[index["method"]].make, **index["parameters"])
    method = Method(settings.method, make).for_task(settings.task())
    model, popularity = method.build(), Popularity()
    assert isinstance(model, BuiltIn)
    for part, each in {"method": model, "popularity": popularity}.items():
        each.check(states[part], linking, index["log"]["users"])
        each.restore(states[part])
    if (offered := states["target"].get("items")) is not None:
        check_array(offered, np.bool_, events.n_items)
    return Contents(
        method,
        Fitted(method.name, model, linking),
        Fitted("popularity", popularity, linking),
        Records(events, linking, index["last_time"], settings, offered),
        index["log"],
        tuple(index["notes"]),
        (source,),
    )


# Migrations. Everything above reads and writes today's format.


def _from_format_1(index: dict[str, Any]) -> dict[str, Any]:
    """It had no recipe: only the columns and the form of dates, as reports word them."""
    about = index["log"]
    columns = {
        role: name.partition(" and ")[0] if role == "time" else name
        for role, name in about["roles"].items()
    }
    dates = re.fullmatch(r"dates \((.+)\)", str(about["time_unit"]))
    recipe = Recipe(columns=columns, clock=dates and {"unit": dates[0], "formats": [dates[1]]})
    return index | {"recipe": asdict(recipe)}
