"""Folders in which a log of commits says which files are live, so that a listing does not."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from aftertaste.runtime.errors import InputError

_SAVE = "Save its live rows, in Python with `polars.{}.sink_parquet('events.parquet')`"
_DEAD_ROWS = "whose files also hold rows that were deleted or rewritten"


def refuse_table_format(folder: Path, names: Collection[str] | None = None) -> None:
    """Refuse the top folder of a Delta, Iceberg or Hudi table. `names` are its entries."""

    def holds(name: str) -> bool:
        return os.access(folder / name, os.F_OK) if names is None else name in names

    if holds("_delta_log"):
        kind = "a Delta"
        cure = _SAVE.format(f"scan_delta({str(folder)!r})") + " and the package deltalake"
    elif holds("metadata") and (versions := _iceberg_versions(folder)):
        kind = "an Iceberg"
        cure = _SAVE.format(f"scan_iceberg({str(versions[-1])!r})") + " and the package pyiceberg"
    elif holds(".hoodie"):
        kind, cure = "a Hudi", "Export its live rows as Parquet, from Spark, Trino or Athena"
    else:
        return
    raise InputError(f"{folder.name!r} is {kind} table, {_DEAD_ROWS}. {cure}, and read that.")


def _iceberg_versions(folder: Path) -> list[Path]:
    """Its metadata files, oldest first: `v2.metadata.json`, or `00002-<uuid>.metadata.json`."""
    files = (folder / "metadata").glob("*.metadata.json*")
    numbered = ((re.match(r"v?(\d*)", file.name), file) for file in files if file.name[0] != ".")
    return [file for _, file in sorted((int(n[1] or 0), file) for n, file in numbered if n)]


def uncommitted(folder: Path, names: Sequence[str]) -> set[str]:
    """Of the names in a folder, the files that Databricks has replaced or never committed.

    A write with the id N leaves `_started_N`, files with `-tid-N-` in their names, and at last
    `_committed_N`, which lists the files that it `removed`. They stay until a vacuum.
    """
    dead: set[str] = set()
    present = set(names)
    for name in names:
        if name.startswith("_committed_"):
            removed = re.search(rb'"removed"\s*:\s*\[(.*?)\]', (folder / name).read_bytes(), re.S)
            dead.update(_strings(rb'("[^"]*")', removed[1] if removed else b""))
        elif name.startswith("_started_") and name.replace("started", "committed") not in present:
            dead.update(each for each in names if f"-tid-{name.removeprefix('_started_')}-" in each)
    return dead


def streamed(folder: Path) -> set[str]:
    """The names of the files that a Spark stream has committed. Empty if none writes here."""
    logs = (folder / "_spark_metadata").glob("[0-9]*")
    paths = (x for log in logs for x in _strings(rb'"path"\s*:\s*("[^"]*")', log.read_bytes()))
    return {unquote(path.rpartition("/")[2]) for path in paths}


def _strings(pattern: bytes, content: bytes) -> Iterable[str]:
    return (text[1:-1].decode().replace("\\/", "/") for text in re.findall(pattern, content))
