"""Finished tasks kept on disk, so that a run that is killed can resume.

A task is a function of one *spec*, its own argument. An *entry* is the file with its result.
"""

import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

from aftertaste.runtime.arrays import Arrays
from aftertaste.runtime.files import make_folder, replacing
from aftertaste.runtime.fingerprints import are_unchanged, files_read, fingerprint, package_digest

_Spec = TypeVar("_Spec")
_Task = Callable[[_Spec], Arrays]

_COUNTING = Lock()
_FILES = "files that the task read"  # an array of an entry: their digests, as JSON
_EDITED = "A file that the model reads has changed, so its tasks were run again."
_DIFFERENT = (
    "The model did not give its stored numbers again, so its tasks were run again. Either "
    "something that it reads has changed, or it needs a fixed seed."
)


@dataclass
class Checkpoint:
    """A folder of finished tasks, and an account of what one run took from it."""

    folder: Path
    counts: dict[str, tuple[int, int]] = field(default_factory=dict)  # by label: reused, all
    remarks: set[str] = field(default_factory=set)

    def resume(
        self,
        task: _Task[_Spec],
        specs: Sequence[_Spec],
        compute: Callable[[_Task[_Spec], Sequence[_Spec]], Iterator[Arrays]],
        label: str,
    ) -> Iterator[Arrays]:
        """Yield each spec's result: from the folder if it is there, else computed and then stored.

        An entry is named by a digest of the task with its shared data, the spec and the code.
        Outside code, such as a user's model, may depend on more than that. Its entries also list
        the files that it read, and one of them is computed again as a check on all.
        """
        make_folder(self.folder)
        paths, external = self._entries(task, specs)
        if None in paths:
            self.remarks.add(f"{label} was not kept, because it holds what cannot be pickled.")
        stored = {index: path for index, path in enumerate(paths) if path and _is_whole(path)}
        fresh: dict[int, Arrays] = {}
        if external:
            task = partial(_watched, task)
            for index, path in list(stored.items()):
                if not _has_same_files(path):
                    self.remarks.add(_EDITED)
                    del stored[index]
        if external and stored:
            first = min(stored)
            [fresh[first]] = compute(task, [specs[first]])
            if _are_equal(fresh[first], _load(stored[first])):
                del stored[first]
            else:
                self.remarks.add(_DIFFERENT)
                while stored:  # now, or a run that is killed would leave them to be trusted
                    stored.popitem()[1].unlink(missing_ok=True)
        with _COUNTING:
            reused, total = self.counts.get(label, (0, 0))
            self.counts[label] = reused + len(stored), total + len(specs)
        known = stored.keys() | fresh.keys()
        computed = compute(task, [spec for index, spec in enumerate(specs) if index not in known])
        for index, entry in enumerate(paths):
            if index in stored:
                arrays = _load(stored[index])
            else:
                arrays = fresh.pop(index) if index in fresh else next(computed)
                if entry:
                    with replacing(entry) as temporary:
                        np.savez(temporary, **cast(dict[str, Any], arrays))
            yield {name: array for name, array in arrays.items() if name != _FILES}

    def account(self) -> str:
        reused, total = (sum(count[side] for count in self.counts.values()) for side in (0, 1))
        parts = [f"{label} {n:,} of {of:,}" for label, (n, of) in self.counts.items() if n]
        detail = f" ({', '.join(parts)})" if parts else ""
        opening = f"Checkpoint {self.folder}: reused {reused:,} of {total:,} tasks{detail}."
        return " ".join([opening, *sorted(self.remarks)])

    def _entries(self, task: object, specs: Sequence[object]) -> tuple[list[Path | None], bool]:
        """Each spec's file, or None if it has no digest; and whether outside code is involved."""
        common = fingerprint((package_digest("aftertaste"), np.__version__, task))
        if common is None:
            return [None] * len(specs), False
        keys = [fingerprint((common.digest, spec)) for spec in specs]
        paths = [self.folder / f"{key.digest}.npz" if key else None for key in keys]
        return paths, any(key.external for key in (common, *keys) if key)


def _watched(task: _Task[_Spec], spec: _Spec) -> Arrays:
    with files_read() as digests:
        arrays = task(spec)
    return {**arrays, _FILES: np.array(json.dumps(digests))}


def _has_same_files(path: Path) -> bool:
    with np.load(path) as stored:
        return _FILES in stored and are_unchanged(json.loads(stored[_FILES].item()))


def _are_equal(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(
        np.asarray(first[name]).tobytes() == second[name].tobytes()
        for name in first.keys() - {_FILES}
    )


def _load(path: Path) -> Arrays:
    with np.load(path) as stored:
        return dict(stored)


def _is_whole(path: Path) -> bool:
    """A power cut can leave a file that was renamed before its bytes reached the disk."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False
