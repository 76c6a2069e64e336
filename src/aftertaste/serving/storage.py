"""A trained model as an archive.

index         the method, its parameters, the settings, and how the log was read
*.arrows      the events, the ids of users and items, and the items' attributes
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
from aftertaste.log.log import Log, Origin
from aftertaste.log.recipe import Recipe
from aftertaste.recommenders.auto import trained
from aftertaste.recommenders.checks import check_array, require
from aftertaste.recommenders.methods import Method
from aftertaste.recommenders.models.builtin import BUILT_IN
from aftertaste.recommenders.models.popularity import Popularity
from aftertaste.recommenders.operators.migration import operators_from_format_1
from aftertaste.recommenders.ranking.engine import Fitted
from aftertaste.recommenders.ranking.scorers import BuiltIn
from aftertaste.results.archive import (
    from_a_newer_release,
    kind_of,
    open_archive,
    write_archive,
)
from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.version import VERSION
from aftertaste.serving.records import Records
from aftertaste.serving.settings import Settings

FORMAT_VERSION = 2
_TABLES = "events", "users", "items", "id_types", "attributes"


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
    last_time = records.clock
    if anonymous:
        log = replace(log.take(slice(0)), user_ids=pl.Series("id", [], pl.String))
        recipe = recipe.without_users()
        last_time = last_time and coarse(last_time)  # the first format kept the exact time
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
        "whole_days": records.whole_days,
        "kind_column": records.kind_column,
        "notes": contents.notes,
        "arrays": list(arrays),
    }
    tables = {f"{name}.arrows": table for name, table in _tables(log).items()}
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
        suffix = ".parquet" if index["format_version"] == 1 else ".arrows"
        tables = {x: archive.table(x + suffix) for x in _TABLES if x + suffix in archive}
        states: dict[str, Arrays] = {"method": {}, "popularity": {}, "target": {}}
        for member in index["arrays"]:
            part, _, key = member.partition("/")
            states[part][key] = archive.array(f"{member}.npy")
        if index["format_version"] == 1:
            index = _from_format_1(index, tables, states)
        return _contents(index, _log(index, tables), states, path.resolve())


def _parameters(method: Method) -> dict[str, Any]:
    """With the defaults filled in, so that a later change of them leaves the model as it is."""
    assert isinstance(method.make, partial)
    bound = inspect.signature(method.make.func).bind(*method.make.args, **method.make.keywords)
    bound.apply_defaults()
    return dict(bound.arguments)


def _tables(log: Log) -> dict[str, pl.DataFrame]:
    return {
        "events": pl.DataFrame(log.arrays()),
        "users": log.user_ids.to_frame("id"),
        "items": log.item_ids.to_frame("id"),
        "id_types": pl.DataFrame(schema={"text": pl.String, **log.id_types}),
        **({"attributes": log.item_attributes} if log.item_attributes.width else {}),
    }


def _log(index: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> Log:
    about, recipe = index["log"], Recipe.from_json(index["recipe"])
    arrays: dict[str, Any] = {each.name: each.to_numpy() for each in tables["events"]}
    return Log(
        **arrays,
        user_ids=tables["users"]["id"],
        item_ids=tables["items"]["id"],
        order=about["order"],
        item_attributes=tables.get("attributes", pl.DataFrame()),
        origin=Origin(
            about["name"],
            about["format"],
            about["roles"],
            no_order=about["no_order"],
            recipe=recipe,
        ),
        id_types={name: kind for name, kind in tables["id_types"].schema.items() if name != "text"},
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
        distinct = set(ids.to_list()) - {None}
        require(ids.dtype == pl.String and len(distinct) == len(ids), "distinct ids")
    check_array(log.user, np.int32, None, least=0, below=log.n_users)
    check_array(log.item, np.int32, None, least=0, below=log.n_items)
    require(np.all(log.user[1:] >= log.user[:-1]), "one user's events after another's")
    if about["has_ratings"] or log.rating is not None:
        require(log.rating is not None and log.rating.dtype == np.float64, "ratings")
    if log.order in ("time", "counter") or log.time is not None:
        require(log.time is not None and log.time.dtype == np.int64, "times")
    for hashes in (log.session_hashes, log.kind_hashes):
        require(hashes is None or hashes.dtype == np.uint64, "hashes")
    require(isinstance(index["last_time"], int | None), "a time")
    require(isinstance(index["kind_column"], str | None), "a column")


def _contents(
    index: Mapping[str, Any], events: Log, states: Mapping[str, Arrays], source: Path
) -> Contents:
    _check_tables(events, index)
    if (offered := states["target"].get("items")) is not None:
        check_array(offered, np.bool_, events.n_items)
    settings = Settings(**index["settings"])
    clock = index["last_time"] if events.order == "time" else None
    days = bool(index["whole_days"])
    degrees = None if events.n_users else states["popularity"]["degrees"]
    records = Records(events, settings, clock, days, index["kind_column"], offered, degrees)
    linking = records.linking
    make = partial(BUILT_IN[index["method"]].make, **index["parameters"])
    method = Method(settings.method, make).for_task(settings.task())
    model, popularity = method.build(), Popularity()
    assert isinstance(model, BuiltIn)
    for part, each in {"method": model, "popularity": popularity}.items():
        each.check(states[part], linking, index["log"]["users"])
        each.restore(states[part])
    return Contents(
        method,
        Fitted(method.name, model, linking),
        Fitted("popularity", popularity, linking),
        records,
        index["log"],
        tuple(index["notes"]),
        (source,),
    )


# Migrations. Everything above reads and writes today's format.


def _from_format_1(
    index: dict[str, Any], tables: dict[str, pl.DataFrame], states: dict[str, Arrays]
) -> dict[str, Any]:
    """The new index. The tables and the arrays are changed in place.

    It had no recipe: only the columns and the form of dates, as reports word them. Its events had
    their sessions' ids.
    """
    if "session" in (events := tables["events"]):
        sessions = events["session"].fill_null("")
        hashes = hash_ids(sessions) * (sessions != "").to_numpy()
        tables["events"] = events.drop("session").with_columns(session_hashes=hashes)
    if index["method"] == "auto":
        states["method"] = trained.from_format_1(operators_from_format_1(states["method"]))
    about = index["log"]
    columns = {
        role: name.partition(" and ")[0] if role == "time" else name
        for role, name in about["roles"].items()
    }
    dates = re.fullmatch(r"dates \((.+)\)", str(about["time_unit"]))
    recipe = Recipe(columns=columns, clock=dates and {"unit": dates[0], "formats": [dates[1]]})
    index = index | {"recipe": asdict(recipe), "kind_column": None}
    return index | {"whole_days": _log(index, tables).whole_days}
