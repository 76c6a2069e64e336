"""A preference model on disk: JSON, whose long tables are Parquet files in base 64. No pickle."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from aftertaste.log.log import Log, Order, Origin
from aftertaste.runtime.arrays import Int32s
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import replacing
from aftertaste.runtime.version import VERSION
from aftertaste.simulation.model import PreferenceModel

FORMAT = "aftertaste-model"
FORMAT_VERSION = 1


def save_model(model: PreferenceModel, path: str | Path) -> Path:
    log = model.template
    events = {"user": log.user, "item": log.item, "rating": log.rating, "time": log.time}
    frames = {
        "events": pl.DataFrame({name: each for name, each in events.items() if each is not None}),
        "user_ids": log.user_ids.to_frame("id"),
        "item_ids": log.item_ids.to_frame("id"),
    }
    if log.session_column is not None:
        frames["sessions"] = log.columns.select(log.session_column)
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": VERSION,
        "model": model.name,
        "parameters": dict(model.parameters),
        "settings": dict(model.settings),
        "log": {"name": log.origin.name, "order": log.order, "time_unit": log.origin.time_unit},
        "template": _packed(frames),
        "tables": _packed(model.tables),
    }
    with replacing(path, log.origin.files) as temporary, temporary.open("w") as file:
        json.dump(record, file, indent=1, allow_nan=False, default=np.generic.item)
    return Path(path).expanduser()


def open_model(path: Path) -> PreferenceModel:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise ValueError("another format")
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer aftertaste. Upgrade to open it.")
        return _model(record, path.resolve())
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the name.") from error
    except (OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{path} is not a saved model, or is damaged or unreadable. Fit one and save it again."
        ) from error


def _model(record: Mapping[str, Any], source: Path) -> PreferenceModel:
    """Compiled code trusts its indices and ranges, so all that it will be given is checked."""
    frames, tables = _unpacked(record["template"]), _unpacked(record["tables"])
    events, about = frames["events"], record["log"]
    user_ids, item_ids = (frames[name]["id"].cast(pl.String) for name in ("user_ids", "item_ids"))
    sessions = frames.get("sessions", pl.DataFrame())
    log = Log(
        user=_codes(events["user"], len(user_ids)),
        item=_codes(events["item"], len(item_ids)),
        user_ids=user_ids,
        item_ids=item_ids,
        rating=events["rating"].cast(pl.Float64).to_numpy() if record["model"] == "mood" else None,
        time=events["time"].cast(pl.Int64).to_numpy() if "time" in events else None,
        order=about["order"],
        columns=sessions,
        session_column=next(iter(sessions.columns), None),
        origin=Origin(about["name"], "model", time_unit=about["time_unit"], files=(source,)),
    )
    lengths = {"sessions": len(log), "users": log.n_users, "items": log.n_items}
    if (
        log.order not in get_args(Order)
        or "paper" not in record["settings"]
        or any(
            len(each) != lengths.get(name, len(each)) for name, each in (frames | tables).items()
        )
        or (record["model"] == "markov" and not _can_walk(tables))
    ):
        raise ValueError("the parts disagree")
    parameters, settings = dict(record["parameters"]), dict(record["settings"])
    return PreferenceModel(record["model"], parameters, settings, log, tables)


def _can_walk(tables: Mapping[str, pl.DataFrame]) -> bool:
    scale, quality = tables["scale"]["rating"].to_numpy(), tables["items"]["quality"].to_numpy()
    return bool(np.isfinite(scale).all() and scale[0] < scale[-1] and np.isfinite(quality).any())


def _codes(column: pl.Series, count: int) -> Int32s:
    codes = column.cast(pl.Int32).fill_null(-1).to_numpy()
    if not 0 <= codes.min() <= codes.max() < count:
        raise ValueError("a number without an id")
    return codes


def _packed(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    def text(table: pl.DataFrame) -> str:
        data = io.BytesIO()
        table.write_parquet(data)
        return base64.b64encode(data.getbuffer()).decode()

    return {name: text(table) for name, table in tables.items()}


def _unpacked(texts: Mapping[str, str]) -> dict[str, pl.DataFrame]:
    return {name: pl.read_parquet(base64.b64decode(texts[name])) for name in texts}
