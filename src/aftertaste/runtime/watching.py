"""Which files outside code reads, so that a result is not reused once one of them is edited."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from aftertaste.runtime.fingerprints import is_installed, is_users_module

_Stamp = tuple[int, int, int] | None  # size and times of change; None if there is no such file

_NOT_THE_USERS = ("/proc/", "/sys/", "/dev/", sysconfig.get_path("stdlib"))
_COMPILED = (".pyc", ".nbi", ".nbc")
_OPENED: ContextVar[tuple[dict[Path, _Stamp], set[Path]] | None] = ContextVar("files", default=None)


@contextmanager
def files_read() -> Iterator[dict[str, str]]:
    """Yield a dictionary that ends up with a digest for each file that the block depends on.

    Those are the files that it opens through Python and does not write, whether or not they exist,
    and the user's imported modules. A library that opens files in native code goes unseen.
    """
    _listen()
    read: dict[Path, _Stamp] = {}
    written: set[Path] = set()
    digests: dict[str, str] = {}
    token = _OPENED.set((read, written))
    try:
        yield digests
    finally:
        _OPENED.reset(token)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and name not in ("__main__", "__mp_main__") and is_users_module(name):
            read.setdefault(Path(file), _stamp(Path(file)))
    for path in read.keys() - written:
        digests[str(path)] = _digest(path, read[path]) if _stamp(path) == read[path] else "changed"


def are_unchanged(digests: Mapping[str, str]) -> bool:
    return all(_digest(Path(file), _stamp(Path(file))) == each for file, each in digests.items())


@cache
def _listen() -> None:
    sys.addaudithook(_note_opening)  # which cannot be removed, so it is added only when needed


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (opened := _OPENED.get()) is None or isinstance(arguments[0], int):
        return
    (read, written), (name, _, flags) = opened, arguments
    path = Path(os.fsdecode(name)).absolute()
    if is_installed(str(path)) or str(path).startswith(_NOT_THE_USERS) or path.suffix in _COMPILED:
        return
    if flags & (os.O_WRONLY | os.O_RDWR):
        written.add(path)
    elif path not in read:
        read[path] = _stamp(path)


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if path.is_file() else None


@lru_cache(maxsize=4096)
def _digest(path: Path, stamp: _Stamp) -> str:
    """Of the contents, so that a copy on another machine counts as the same file."""
    if stamp is None or not os.access(path, os.R_OK):
        return "absent"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
