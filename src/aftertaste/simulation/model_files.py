"""A preference model as a JSON file: its parameters, and the totals from which users are drawn.

The parameters can be read in an editor. Long tables are Parquet in base 64, which keeps their
types and every digit. The file holds no pickle.
"""

import base64
import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import polars as pl

from aftertaste.log.columns import Columns
from aftertaste.log.ids import as_text
from aftertaste.log.log import Log, Order, Origin
from aftertaste.results.archive import (
    PREFERENCE_FORMAT,
    from_a_newer_release,
    parquet_bytes,
    refuse_other_kind,
    refusing_damage,
)
from aftertaste.runtime.arrays import Int32s, Int64s
from aftertaste.runtime.files import replacing
from aftertaste.runtime.paths import expand_home
from aftertaste.runtime.version import VERSION
from aftertaste.simulation.model import PreferenceModel, without_events
from aftertaste.simulation.population import QUANTILES, ChoiceTotals, Timelines

FORMAT_VERSION = 2

_Totals = TypeVar("_Totals", Timelines, ChoiceTotals)


def save_model(model: PreferenceModel, path: str | Path) -> Path:
    log, tables = model.blank, dict(model.tables)
    if "users" in tables:
        tables["users"] = model.anonymous_users()
    record = {
        "format": PREFERENCE_FORMAT,
        "format_version": FORMAT_VERSION,
        "version": VERSION,
        "model": model.name,
        "parameters": dict(model.parameters),
        "settings": dict(model.settings),
        "log": {
            "name": log.origin.name,
            "order": log.order,
            "time_unit": log.origin.time_unit,
            "session_column": log.session_column,
        },
        "item_ids": _packed(log.items_of().to_frame()),
        "timelines": _record_of(model.timelines),
        "choices": model.choices and _record_of(model.choices),
        "tables": {name: _packed(table) for name, table in tables.items()},
    }
    with replacing(path, log.origin.files) as temporary, temporary.open("w") as file:
        json.dump(record, file, indent=1, allow_nan=False, default=np.generic.item)
    return expand_home(path)


def open_model(path: Path) -> PreferenceModel:
    refuse_other_kind(path, "preference model")
    with refusing_damage(path, "preference model"):
        record = json.loads(path.read_bytes())
        if record["format"] != PREFERENCE_FORMAT:
            raise ValueError("another format")
        if record["format_version"] > FORMAT_VERSION:
            raise from_a_newer_release(path)
        about = record["log"]
        origin = Origin(
            about["name"], "model", time_unit=about["time_unit"], files=(path.resolve(),)
        )
        return (_from_format_1 if record["format_version"] == 1 else _model)(record, origin)


def _model(record: Mapping[str, Any], origin: Origin) -> PreferenceModel:
    ids, nobody = _unpacked(record["item_ids"]).to_series(), np.empty(0, np.int32)
    blank = Log(
        user=nobody,
        item=nobody,
        user_ids=pl.Series("id", dtype=pl.String),
        item_ids=as_text(ids).alias("id"),
        order=record["log"]["order"],
        session_column=record["log"]["session_column"],
        origin=origin,
        id_types={} if ids.dtype == pl.String else {"item": ids.dtype},
    )
    choices = _totals(ChoiceTotals, record["choices"]) if record["model"] == "mood" else None
    tables = {name: _unpacked(text) for name, text in record["tables"].items()}
    return _checked(record, blank, _totals(Timelines, record["timelines"]), choices, tables)


def _checked(
    record: Mapping[str, Any],
    blank: Log,
    timelines: Timelines,
    choices: ChoiceTotals | None,
    tables: Mapping[str, pl.DataFrame],
) -> PreferenceModel:
    """Compiled code trusts its indices and ranges, so all that it will be given is checked."""
    if choices is None:
        scale, quality = tables["scale"]["rating"].to_numpy(), tables["items"]["quality"].to_numpy()
        is_sound = len(quality) == blank.n_items and np.isfinite(quality).any()
        is_sound &= bool(np.isfinite(scale).all() and scale[0] < scale[-1])
    else:
        is_sound = len(choices.item_degrees) == len(choices.item_effects) == blank.n_items
        is_sound &= choices.item_degrees.min() >= 0 and choices.item_degrees.max() > 0
        is_sound &= len(choices.scale) == len(choices.scale_shares)
        most = np.minimum(timelines.lengths, blank.n_items)
        is_sound &= len(most) == len(choices.user_degrees) and choices.user_degrees.min() > 0
        is_sound &= bool(np.all(choices.user_degrees <= most))
    is_sound &= blank.order in get_args(Order) and "paper" in record["settings"]
    is_sound &= bool(np.all(np.diff(timelines.lengths, prepend=1) >= 0))
    is_sound &= len(timelines.lengths) == len(timelines.tie_shares) == len(timelines.break_shares)
    is_sound &= len(timelines.arrivals) == len(QUANTILES) and timelines.tick > 0
    if not is_sound:
        raise ValueError("the parts disagree")
    parameters, settings = dict(record["parameters"]), dict(record["settings"])
    return PreferenceModel(record["model"], parameters, settings, blank, timelines, choices, tables)


def _record_of(totals: Timelines | ChoiceTotals) -> dict[str, object]:
    return {
        name: _packed(pl.DataFrame({name: value})) if isinstance(value, np.ndarray) else value
        for name, value in vars(totals).items()
    }


def _totals(kind: type[_Totals], record: Mapping[str, Any]) -> _Totals:
    values: dict[str, Any] = {}
    for each in fields(kind):
        if each.type in (int, float):
            values[each.name] = each.type(record[each.name])  # type: ignore[operator]
        else:
            dtype = pl.Int64 if each.type == Int64s else pl.Float64
            values[each.name] = _unpacked(record[each.name])[each.name].cast(dtype).to_numpy()
        if not np.size(values[each.name]) or not np.isfinite(np.float64(values[each.name])).all():
            raise ValueError("a missing number")
    return kind(**values)


def _packed(table: pl.DataFrame) -> str:
    return base64.b64encode(parquet_bytes(table)).decode()


def _unpacked(text: str) -> pl.DataFrame:
    return pl.read_parquet(base64.b64decode(text))


# Migrations. Everything above reads and writes today's format.


def _from_format_1(record: Mapping[str, Any], origin: Origin) -> PreferenceModel:
    """It held the log itself, from which the totals are now taken."""
    frames, tables = (
        {name: _unpacked(text) for name, text in record[part].items()}
        for part in ("template", "tables")
    )
    events, is_mood = frames["events"], record["model"] == "mood"
    user_ids, item_ids = (frames[name]["id"].cast(pl.String) for name in ("user_ids", "item_ids"))
    sessions = frames.get("sessions", pl.DataFrame())
    if sessions.width and len(sessions) != len(events):
        raise ValueError("events without a session")
    log = Log(
        user=_codes(events["user"], len(user_ids)),
        item=_codes(events["item"], len(item_ids)),
        user_ids=user_ids,
        item_ids=item_ids,
        rating=events["rating"].cast(pl.Float64).to_numpy() if is_mood else None,
        time=events["time"].cast(pl.Int64).to_numpy() if "time" in events else None,
        order=record["log"]["order"],
        columns=Columns.of(sessions),
        session_column=next(iter(sessions.columns), None),
        origin=origin,
    )
    if "users" in tables:
        lengths = pl.Series("events", np.bincount(log.user, minlength=log.n_users), pl.Int64)
        tables["users"] = tables["users"].hstack([lengths])
    choices = ChoiceTotals.of(log, 0) if is_mood else None
    return _checked(record, without_events(log), Timelines.of(log, 0), choices, tables)


def _codes(column: pl.Series, count: int) -> Int32s:
    codes = column.cast(pl.Int32).fill_null(-1).to_numpy()
    if not 0 <= codes.min() <= codes.max() < count:
        raise ValueError("a number without an id")
    return codes
