"""A private temporary folder that tasks share, and that is gone when the run ends.

A run that is killed outright cannot clean up. So each holds a lock on a file in its folder, which
the system releases when the process ends, and later runs remove the folders whose lock is free.
"""

import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from aftertaste.runtime.errors import InputError

_PREFIX = "_aftertaste-"  # readers of a folder of Parquet skip names that start with an underscore
_REMOVALS = 3
_LOCK = "owner.lock"  # it holds the name of the owner's machine
_WEEK = 7 * 86_400
_STOPPING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU")

if sys.platform != "win32":
    import fcntl


@dataclass(frozen=True)
class Scratch:
    """Its path is new in each run, and so is no part of a checkpoint's name."""

    path: Path


@contextmanager
def scratch_folder(second_choice: Path, is_usable: Callable[[Path], bool]) -> Iterator[Scratch]:
    """In the system's temporary folder or, if that one is not usable, in `second_choice`."""
    remove_abandoned(second_choice)
    for parent in (None, second_choice):
        with ExitStack() as stack:
            try:
                path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            except OSError:
                continue
            stack.callback(_remove, path)
            if is_usable(path):
                with _unwinding_when_terminated(), _locked(path):
                    yield Scratch(path)
                return
    raise InputError(
        "Regrouping the log by user needs a temporary folder that this process and every worker "
        "can write to under the same path. Name one in the environment variable TMPDIR."
    )


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove this user's folders whose run has died. The default is the system's temporary one."""
    with suppress(OSError):
        for path in list(Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*")):
            with suppress(OSError):  # such as a lock that is held
                if _is_abandoned(path):
                    _remove(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with (folder / _LOCK).open("wb", buffering=0) as lock:
        with suppress(OSError):  # a file system may have no locks
            if sys.platform != "win32":
                fcntl.flock(lock, fcntl.LOCK_EX)
            lock.write(socket.gethostname().encode())  # only now may others try the lock
        yield


def _is_abandoned(folder: Path) -> bool:
    """Raises OSError while its owner lives."""
    lock = folder / _LOCK
    if sys.platform != "win32" and folder.lstat().st_uid != os.getuid():
        return False
    machine, age = lock.read_bytes(), time.time() - lock.stat().st_mtime
    # On a shared disk, another machine's lock may not show.
    if not machine or (machine != socket.gethostname().encode() and age < _WEEK):
        return False
    if sys.platform == "win32":
        lock.unlink()  # which fails for an open file
    else:
        with lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return True


def _remove(path: Path) -> None:
    for _ in range(_REMOVALS):  # after an error, a task that is still running may add a file
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """Job queues and closed terminals stop a run with signals on which Python cleans up nothing."""

    def stop(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    with ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        for number in (getattr(signal, name, None) for name in _STOPPING_SIGNALS):
            if is_main and number and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield
