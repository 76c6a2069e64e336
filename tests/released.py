"""Results of simulated logs as release 949d7cd saved them, and variants with other numbers.

A variant is written in that release's format and opened with `at.load`, so a test that uses one
does not depend on how today's results are laid out.
"""

import io
import json
import re
import tarfile
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import aftertaste as at
from aftertaste.recommenders.signals import FAMILIES

FOLDER = Path(__file__).with_name("results")


@cache
def saved_files():
    """The bytes of each file, by name. Together they compress to a quarter of their size."""
    with tarfile.open(FOLDER / "949d7cd.tar.xz") as archive:
        return {Path(each.name).stem: archive.extractfile(each).read() for each in archive}


def opened(data):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "result.aftertaste")).write_bytes(data)
        return at.load(path)


def contents(name, *path):
    """What a file holds, or one of its parts, as dictionaries and tables."""
    archive = zipfile.ZipFile(io.BytesIO(saved_files()[name]))
    index = json.loads(archive.read("result.json"))["result"]
    for part in path:
        index = index["parts"][part]
    return _with_tables(index, lambda member: pl.read_parquet(archive.read(member)))


def variant(saved, **changes):
    """The result with these `contents`. Changes to a dictionary, such as `tables`, are merged."""
    for name, change in changes.items():
        saved = saved | {name: saved[name] | change if isinstance(change, dict) else change}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:

        def put(table):
            table.write_parquet(parquet := io.BytesIO())
            member = f"tables/{len(archive.filelist)}.parquet"
            archive.writestr(member, parquet.getvalue())
            return member

        index = {"format_version": 1, "result": _with_tables(saved, put)}
        archive.writestr("result.json", json.dumps(index))
    return opened(data.getvalue())


def advised_model(command):
    """The signals that a printed command trains, and whether it offers repeats."""
    signals = re.search(r"auto(?:\(signals=(.+?)\))?", command)[1]
    (flag,) = re.findall(r"--repeats|--no-repeats|repeats=\w+", command)
    return signals.split("+") if signals else list(FAMILIES), flag in ("--repeats", "repeats=True")


def _with_tables(index, convert):
    return index | {
        "summary": convert(index["summary"]),
        "tables": {name: convert(table) for name, table in index["tables"].items()},
        "parts": {name: _with_tables(part, convert) for name, part in index["parts"].items()},
    }
