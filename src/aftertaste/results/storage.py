"""A result on disk: a zip of one JSON index and a Parquet file for each table. No pickle."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.results.result import Result
from aftertaste.runtime.errors import InputError

FORMAT_VERSION = 1
_INDEX = "result.json"


def store(result: Result, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        index = {"format_version": FORMAT_VERSION, "result": _index(result, archive)}
        archive.writestr(_INDEX, json.dumps(index, indent=1), zipfile.ZIP_DEFLATED)


def load(path: str | Path) -> Result:
    """Open a result that was saved with the extension `.aftertaste`."""
    path = Path(path).expanduser()
    try:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read(_INDEX))
            if index["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was saved by a newer aftertaste. Upgrade to open it.")
            return _result(index["result"], archive, path.resolve())
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a saved result, or is damaged. Save one as NAME.aftertaste."
        ) from error


def _index(result: Result, archive: zipfile.ZipFile) -> dict[str, Any]:
    def put(table: pl.DataFrame) -> str:
        member, data = f"tables/{len(archive.filelist)}.parquet", io.BytesIO()
        table.write_parquet(data)
        archive.writestr(member, data.getbuffer())
        return member

    return {
        "kind": result.kind,
        "version": result.version,
        "settings": dict(result.settings),
        "log": dict(result.log),
        "notes": result.notes,
        "skipped": dict(result.skipped),
        "summary": put(result.summary),
        "tables": {name: put(table) for name, table in result.tables.items()},
        "parts": {name: _index(part, archive) for name, part in result.parts.items()},
    }


def _result(index: dict[str, Any], archive: zipfile.ZipFile, source: Path) -> Result:
    def get(member: str) -> pl.DataFrame:
        return pl.read_parquet(archive.read(member))

    return Result(
        kind=index["kind"],
        summary=get(index["summary"]),
        tables={name: get(member) for name, member in index["tables"].items()},
        settings=index["settings"],
        log=index["log"],
        notes=tuple(index["notes"]),
        skipped=index["skipped"],
        parts={name: _result(part, archive, source) for name, part in index["parts"].items()},
        version=index["version"],
        inputs=(source,),
    )
