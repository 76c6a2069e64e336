"""Attribution for recommenders that run elsewhere: logs go out as files, and lists come back."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aftertaste.evaluation.attribution.ladder import Ladder, Plan, Variant
from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.splits import Split, log_of_links
from aftertaste.log.log import Log
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import replacing
from aftertaste.runtime.fingerprints import array_digest
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.tasks import map_threads
from aftertaste.runtime.version import VERSION

_MANIFEST = "manifest.json"
_FORMAT = {"format": "aftertaste attribution logs", "format_version": 1}
_FILES = ("train", "probe", "lists")


def write_folder(path: Path, plan: Plan, ladders: Mapping[str, Ladder]) -> pl.DataFrame:
    """Write every run's files, and last of all the manifest, which marks the folder as whole."""
    path = path.expanduser()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"--write-logs needs a new or empty folder, and {path} is neither.")
    runs: list[dict[str, Any]] = []
    for name, ladder in ladders.items():
        runs += map_threads(
            partial(_write_run, path, name, ladder), list(ladder.variants(plan.has_order)),
            label="Writing", task_bytes=ladder.task_bytes,
        )  # fmt: skip
    manifest = _FORMAT | {"version": VERSION, "log": _log_digest(plan.log)}
    manifest |= {"settings": plan.settings(), "runs": runs}
    with replacing(path / _MANIFEST) as temporary:
        temporary.write_text(_as_json(manifest), "utf-8")
    return pl.DataFrame(runs).select("run", *_FILES)


@dataclass(frozen=True)
class Folder:
    """A written folder that is known to belong to the log and settings at hand."""

    path: Path
    runs: Mapping[str, Mapping[str, Any]]
    unlisted: list[int] = field(default_factory=list)  # users without a list, in each run read

    @classmethod
    def open(cls, path: Path, plan: Plan) -> "Folder":
        path = path.expanduser()
        try:
            manifest = json.loads((path / _MANIFEST).read_text("utf-8"))
            known = {name: manifest[name] for name in _FORMAT} == _FORMAT
            digest, settings = manifest["log"], dict(manifest["settings"])
            runs = {run["run"]: run for run in manifest["runs"]}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} has no readable {_MANIFEST}. --score-lists takes a folder that "
                "--write-logs has made."
            ) from error
        if not known:
            raise InputError(f"{path} is in a format that this version cannot read. Write it anew.")
        if digest != _log_digest(plan.log):
            raise InputError(f"{path} was written from another log. Give that log, read as then.")
        for name, value in json.loads(_as_json(plan.settings())).items():
            if settings.get(name) != value:
                raise InputError(
                    f"{path} was written with {name} = {settings.get(name)}, and this call has "
                    f"{value}. Give the options that --write-logs had."
                )
        return cls(path, runs)

    def has_lists(self, ladder: str, *, shuffled: bool = False) -> bool:
        pattern = f"{ladder}/*{'-shuffled-*' * shuffled}/lists.csv"
        return any(self.path.glob(pattern))

    def ranks(self, name: str, ladder: Ladder, variant: Variant, k: int) -> Ranks:
        """A probe item that its user's list lacks gets a place beyond the list."""
        run, split = f"{name}/{variant.name}", ladder.draw(variant)
        if self.runs.get(run, {}).get("digest") != _split_digest(split):
            raise InputError(
                f"The run {run} in {self.path} is not the one that this version draws. Write the "
                "logs anew, or use the version that wrote them."
            )
        lists = _read_lists(self.path / run / "lists.csv", split, k)
        probe = pl.DataFrame({"user": split.probe.users(), "item": split.probe.items})
        self.unlisted.append(probe.join(lists, on="user", how="anti")["user"].n_unique())
        places = probe.join(lists, on=["user", "item"], how="left", maintain_order="left")["place"]
        greater = places.fill_null(split.train.n_items).cast(pl.Int32).to_numpy()
        chance = ladder.chance()
        return Ranks(
            chance.user, split.probe.items, greater, np.ones_like(greater), chance.candidates
        )

    def remarks(self) -> list[str]:
        most = max(self.unlisted)
        return [f"Up to {most:,} users a run have no list, and count as misses."] if most else []


def _write_run(path: Path, name: str, ladder: Ladder, variant: Variant) -> dict[str, Any]:
    from aftertaste.reading.writing import write

    run, split = f"{name}/{variant.name}", ladder.draw(variant)
    try:
        (path / run).mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Could not make {path / run}: {error.strerror}.") from error
    files = {part: f"{run}/{part}.csv" for part in _FILES}
    write(split.train, path / files["train"])
    write(log_of_links(split.train, split.probe), path / files["probe"])
    return {"run": run, **files, "digest": _split_digest(split)}


def _read_lists(file: Path, split: Split, k: int) -> pl.DataFrame:
    """The columns `user`, `item` and `place`, from 0, in the log's own numbers."""
    log, lists = split.train, _best_first(file)
    for side, ids in (("user", log.user_ids), ("item", log.item_ids)):
        codes = lists[side].cast(pl.Enum(ids), strict=False).to_physical().cast(pl.Int32)
        if codes.has_nulls():
            stranger = lists[side].filter(codes.is_null())[0]
            raise InputError(
                f"{file} names the {side} {stranger!r}, which the log does not have. Lists must "
                "use the ids of train.csv, as text."
            )
        lists = lists.with_columns(codes)
    if lists.is_duplicated().any():
        raise InputError(f"{file} lists an item twice for one user. List each once.")
    own = log.links.find(lists["user"].to_numpy(), lists["item"].to_numpy()) >= 0
    if own.any() and not split.repeats:
        raise InputError(
            f"{file} lists {own.sum():,} items that their users have in this run's train.csv. "
            "Make each run's lists from its own training file, and leave users' own items out."
        )
    lists = lists.with_columns(place=pl.int_range(pl.len()).over("user"))
    longest = lists["user"].unique_counts().to_numpy().max(initial=0)
    if longest < min(k, log.n_items - log.links.user_degrees.max()) or not longest:
        raise InputError(
            f"The longest list in {file} has {longest} items, and -k is {k}. Make longer lists, "
            "or lower -k."
        )
    return lists


def _best_first(file: Path) -> pl.DataFrame:
    if not file.is_file():
        raise InputError(f"{file} is missing. Train on the train.csv beside it, and write lists.")
    try:
        lists = pl.read_csv(file, infer_schema=False, glob=False)
        lists = lists.rename(lambda name: name.strip().lower())
        for column in {"rank", "score"} & set(lists.columns):
            lists = lists.with_columns(pl.col(column).cast(pl.Float64))
        if by := next((column for column in ("rank", "score") if column in lists), None):
            if not lists[by].is_not_nan().fill_null(False).all():
                raise InputError(f"A {by} in {file} is missing. Give every row a number.")
            lists = lists.sort(by, descending=by == "score", maintain_order=True)
        return lists.select("user", "item")
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(
            f"{file} must be a CSV file with the columns user and item, and numbers under rank or "
            f"score unless the best come first ({str(error).splitlines()[0]})."
        ) from error


def _as_json(value: object) -> str:
    return json.dumps(value, indent=2, default=np.generic.item)


def _log_digest(log: Log) -> str:
    ids = hash_ids(log.user_ids), hash_ids(log.item_ids)
    return _digest(*ids, log.user, log.item, log.rating, log.time)


def _split_digest(split: Split) -> str:
    return _digest(split.train.user, split.train.item, split.probe.starts, split.probe.items)


def _digest(*arrays: np.ndarray | None) -> str:
    parts = "".join(array_digest(array) for array in arrays if array is not None)
    return hashlib.sha256(parts.encode()).hexdigest()
