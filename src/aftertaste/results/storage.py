"""A result as an archive: its fields in the index, and a member for each table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.results.archive import Archive, open_archive, write_archive
from aftertaste.results.decision import Decision
from aftertaste.results.result import Result
from aftertaste.runtime.paths import expand_home

FORMAT_VERSION = 2
_FIELDS = {
    "kind": str, "version": str, "settings": dict, "log": dict, "notes": list, "skipped": dict,
    "summary": str, "tables": dict, "parts": dict,
}  # fmt: skip


def store(result: Result, path: Path) -> None:
    members: dict[str, pl.DataFrame] = {}
    index = {"result": _index(result, members)}
    write_archive(path, "saved result", FORMAT_VERSION, index, members)


def read(path: str | Path) -> tuple[Result, int]:
    """A result as it was stored, and the version of its format. `migrations.load` updates it."""
    path = expand_home(path)
    with open_archive(path, "saved result", FORMAT_VERSION) as archive:
        result = _result(archive.index["result"], archive, path.resolve())
        return result, archive.index["format_version"]


def _index(result: Result, members: dict[str, pl.DataFrame]) -> dict[str, Any]:
    """The result's fields. Its tables are added to `members`, and stand here by their names."""

    def put(table: pl.DataFrame) -> str:
        name = f"tables/{len(members)}.parquet"
        members[name] = table
        return name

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
        "parts": {name: _index(part, members) for name, part in result.parts.items()},
    }


def _result(index: dict[str, Any], archive: Archive, source: Path) -> Result:
    if not all(isinstance(index[name], kind) for name, kind in _FIELDS.items()) or not all(
        isinstance(text, str) for text in (*index["notes"], *index["skipped"].values())
    ):
        raise TypeError("a field of the index has the wrong type")
    return Result(
        kind=index["kind"],
        summary=archive.table(index["summary"]),
        tables={name: archive.table(member) for name, member in index["tables"].items()},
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
