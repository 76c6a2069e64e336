"""Attribution for recommenders that run elsewhere: logs go out as files, and lists come back.

A folder has one run for each draw, such as `main/rewired-1`, with a training file and a *probe*
file of held-out links. To score its lists, every split is drawn again, and must match the digest in
`manifest.json`. So the draws' random streams and algorithms are part of the format.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from aftertaste.evaluation.attribution.experiment import Experiment
from aftertaste.evaluation.attribution.schedule import Schedule
from aftertaste.evaluation.attribution.windows import Windows
from aftertaste.evaluation.given_lists import GivenLists
from aftertaste.evaluation.metrics import Ranks
from aftertaste.evaluation.retraining import REAL, NullSplits, RanksByNull, SplitSampler
from aftertaste.holdout.splits import Split, log_of_links
from aftertaste.log.log import Log
from aftertaste.reading.read import read
from aftertaste.reading.writing import write
from aftertaste.runtime.arrays import Bools
from aftertaste.runtime.errors import InputError
from aftertaste.runtime.files import replacing
from aftertaste.runtime.fingerprints import array_digest
from aftertaste.runtime.streams import hash_ids
from aftertaste.runtime.tasks import map_threads
from aftertaste.runtime.version import VERSION

LogsFormat = Literal["csv", "parquet"]

_MANIFEST = "manifest.json"
_FORMAT = "aftertaste attribution logs"
_FORMAT_VERSION = 2
_FILES = ("train", "probe", "lists")
_LISTS = ("lists.csv", "lists.parquet")


def check_folder(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"--write-logs needs a new or empty folder, and {path} is neither.")


def write_folder(
    path: Path, experiment: Experiment, splits: Mapping[str, NullSplits], form: LogsFormat
) -> pl.DataFrame:
    """Write every run's files, and last of all the manifest, which marks the folder as whole."""
    runs: list[dict[str, Any]] = []
    for name, nulls in splits.items():
        samplers = nulls.samplers(experiment.schedule.shuffled)
        draws = [(sampler, index) for sampler in samplers for index in range(sampler.replicates)]
        task = partial(_write_runs, path, form, name)
        runs += chain(*map_threads(task, draws, label="Writing", task_bytes=nulls.drawing_bytes))
    manifest: dict[str, Any] = {
        "format": _FORMAT,
        "format_version": _FORMAT_VERSION,
        "version": VERSION,
        "log": _log_digest(experiment.log),
        "settings": experiment.settings(),
        "schedule": asdict(experiment.schedule),
        "windows": asdict(experiment.windows),
    }
    if (candidates := nulls.split.candidates) is not None:
        manifest["candidates"] = experiment.log.item_ids.filter(candidates).to_list()
    with replacing(path / _MANIFEST) as temporary:
        temporary.write_text(_as_json(manifest | {"runs": runs}), "utf-8")
    return pl.DataFrame(runs).select("run", *_FILES)


@dataclass(frozen=True)
class WrittenLogs:
    """A written folder that is known to belong to the log and settings at hand."""

    path: Path
    experiment: Experiment  # that it was written with
    runs: Mapping[str, Mapping[str, Any]]
    unlisted: list[int] = field(default_factory=list)  # users without a list, in each run read

    @classmethod
    def open(cls, path: Path, experiment: Experiment) -> "WrittenLogs":
        """The folder's own schedule and windows replace those of `experiment`."""
        try:
            manifest = json.loads((path / _MANIFEST).read_text("utf-8"))
            known = manifest["format"] == _FORMAT and manifest["format_version"] <= _FORMAT_VERSION
            digest, settings = manifest["log"], dict(manifest["settings"])
            runs = {run["run"]: run for run in manifest["runs"]}
            written = _as_written(experiment, manifest) if known else experiment
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} has no readable {_MANIFEST}. --score-lists takes a folder that "
                "--write-logs has made."
            ) from error
        if not known:
            raise InputError(f"{path} is in a format that this version cannot read. Write it anew.")
        if digest != _log_digest(experiment.log):
            raise InputError(f"{path} was written from another log. Give that log, read as then.")
        for name, value in json.loads(_as_json(experiment.settings())).items():
            if settings.get(name) != value:
                raise InputError(
                    f"{path} was written with {name} = {settings.get(name)}, and this call has "
                    f"{value}. Give the options that --write-logs had."
                )
        return cls(path, written, runs)

    def has_lists(self, split_name: str, *, shuffled: bool = False) -> bool:
        runs = f"{split_name}/*{'-shuffled-*' * shuffled}"
        return any(any(self.path.glob(f"{runs}/{name}")) for name in _LISTS)

    def scored_users(self, split_name: str) -> Bools | None:
        """The users that were sampled when the folder was written."""
        if self.experiment.exact or (run := self.runs.get(f"{split_name}/{REAL}")) is None:
            return None
        log = self.experiment.log
        numbers = log.user_numbers(read(self.path / run["probe"]).user_ids)
        return np.isin(np.arange(log.n_users), numbers)

    def ranks(self, name: str, nulls: NullSplits, with_shuffles: bool, k: int) -> RanksByNull:
        drawn: RanksByNull = defaultdict(list)
        for sampler in nulls.samplers(with_shuffles):
            for index in range(sampler.replicates):
                for null, split in sampler.draw(index):
                    drawn[null].append(self._ranks(_run_name(name, null, index), split, k))
        return dict(drawn)

    def remarks(self) -> list[str]:
        most = max(self.unlisted)
        return [f"Up to {most:,} users a run have no list, and count as misses."] if most else []

    def _ranks(self, run: str, split: Split, k: int) -> Ranks:
        if self.runs.get(run, {}).get("digest") != _split_digest(split):
            raise InputError(
                f"The run {run} in {self.path} is not the one that this version draws. Write the "
                "logs anew, or use the version that wrote them."
            )
        files = [file for name in _LISTS if (file := self.path / run / name).is_file()]
        if len(files) != 1:
            found = "is missing its lists" if not files else "has two files of lists"
            raise InputError(
                f"{self.path / run} {found}. Train on its training file, and write "
                f"{' or '.join(_LISTS)} beside that."
            )
        try:
            lists = GivenLists.read(files[0], split.train)
            _check_belonging(lists, split)
            ranking = lists.ranking(split, k)
        except InputError as error:
            raise error.about(str(self.path / run)) from error
        self.unlisted.append(lists.unlisted_users(split))
        return replace(Ranks.of(ranking, split.probe), complete=False)


def _as_written(experiment: Experiment, manifest: Mapping[str, Any]) -> Experiment:
    if manifest["format_version"] > 1:
        windows = manifest["windows"] | {"cycles": tuple(manifest["windows"]["cycles"])}
        schedule = Schedule(**manifest["schedule"])
        return replace(experiment, schedule=schedule, windows=Windows(**windows))
    # Version 1 had every null that the log allows, in 20 windows, and ranked every item.
    log, replicates = experiment.log, manifest["settings"]["replicates"]
    ordered = log.order != "none"
    schedule = Schedule(replicates, log.time is not None, ordered, replicates * ordered)
    return replace(experiment, schedule=schedule, windows=Windows(), whole_catalogue=True)


def _check_belonging(lists: GivenLists, split: Split) -> None:
    """Lists from another run or another log would be scored as poor ones, without a word."""
    entries = lists.entries
    for side, ids, unknown in (
        ("user", entries.user_ids.gather(entries.user), lists.unknown_users(split)),
        ("item", entries.item_ids.gather(entries.item), lists.unknown_items(split)),
    ):
        if unknown.any():
            raise InputError(
                f"The lists name the {side} {ids.filter(unknown)[0]!r}, which the log does not "
                "have. They must use the ids of the training file."
            )
    if not split.repeats and (own := np.count_nonzero(lists.own_items(split))):
        raise InputError(
            f"The lists hold {own:,} items that their users have in this run's training file. "
            "Make each run's lists from its own training file, and leave users' own items out."
        )
    if split.candidates is not None and not split.candidates[entries.item].all():
        raise InputError(
            f"The lists hold items that --target rules out. List only the candidates that "
            f"{_MANIFEST} names."
        )


def _run_name(split_name: str, null: str, index: int) -> str:
    return f"{split_name}/{null}" if null == REAL else f"{split_name}/{null}-{index + 1}"


def _write_runs(
    path: Path, form: LogsFormat, split_name: str, drawn: tuple[SplitSampler, int]
) -> list[dict[str, Any]]:
    sampler, index = drawn
    return [
        _write_run(path, form, _run_name(split_name, null, index), split)
        for null, split in sampler.draw(index)
    ]


def _write_run(path: Path, form: LogsFormat, run: str, split: Split) -> dict[str, Any]:
    try:
        (path / run).mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Could not make {path / run}: {error.strerror}.") from error
    files = {part: f"{run}/{part}.{form}" for part in _FILES}
    write(split.train, path / files["train"])
    write(log_of_links(split.train, split.probe), path / files["probe"])
    return {"run": run, **files, "digest": _split_digest(split)}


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
