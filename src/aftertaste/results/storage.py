"""A result on disk: a zip of one JSON index and a Parquet file for each table. No pickle."""

import io
import json
import zipfile
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.results.decision import Decision
from aftertaste.results.result import Result
from aftertaste.results.saved_files import RESULT_INDEX, refuse_other_kind
from aftertaste.runtime.paths import expand_home
from aftertaste.runtime.stored import from_a_newer_release, opening_saved

FORMAT_VERSION = 2
_FIELDS = {
    "kind": str, "version": str, "settings": dict, "log": dict, "notes": list, "skipped": dict,
    "summary": str, "tables": dict, "parts": dict,
}  # fmt: skip


def store(result: Result, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        index = {"format_version": FORMAT_VERSION, "result": _index(result, archive)}
        archive.writestr(RESULT_INDEX, json.dumps(index, indent=1), zipfile.ZIP_DEFLATED)


def read(path: str | Path) -> tuple[Result, int]:
    """A result as it was stored, and the version of its format. `migrations.load` updates it."""
    path = expand_home(path)
    refuse_other_kind(path, "saved result")
    with opening_result(path), zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read(RESULT_INDEX))
        if index["format_version"] > FORMAT_VERSION:
            raise from_a_newer_release(path)
        return _result(index["result"], archive, path.resolve()), index["format_version"]


def opening_result(path: str | Path) -> AbstractContextManager[None]:
    return opening_saved(path, "result", "Save one as NAME.aftertaste.")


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
        "decisions": {name: asdict(each) for name, each in result.decisions.items()},
        "summary": put(result.summary),
        "tables": {name: put(table) for name, table in result.tables.items()},
        "parts": {name: _index(part, archive) for name, part in result.parts.items()},
    }


def _result(index: dict[str, Any], archive: zipfile.ZipFile, source: Path) -> Result:
    def get(member: str) -> pl.DataFrame:
        return pl.read_parquet(archive.read(member))

    if not all(isinstance(index[name], kind) for name, kind in _FIELDS.items()) or not all(
        isinstance(text, str) for text in (*index["notes"], *index["skipped"].values())
    ):
        raise TypeError("a field of the index has the wrong type")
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
        decisions={
            name: Decision(**fields | {"about": tuple(fields["about"])})
            for name, fields in index.get("decisions", {}).items()
        },
    )
