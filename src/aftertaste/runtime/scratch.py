"""A temporary folder that tasks share, and that is gone when the run ends."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from aftertaste.runtime.errors import InputError

_PREFIX = "_aftertaste-"  # readers of a folder of Parquet skip names that start with an underscore
_REMOVALS = 3


@dataclass(frozen=True)
class Scratch:
    """Its path is new in each run, and so is no part of a checkpoint's name."""

    path: Path


@contextmanager
def scratch_folder(second_choice: Path, is_usable: Callable[[Path], bool]) -> Iterator[Scratch]:
    """In the system's temporary folder or, if that one is not usable, in `second_choice`."""
    for parent in (None, second_choice):
        with ExitStack() as stack:
            try:
                path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            except OSError:
                continue
            stack.callback(_remove, path)
            if is_usable(path):
                with _unwinding_when_terminated():
                    yield Scratch(path)
                return
    raise InputError(
        "Regrouping the log by user needs a temporary folder that this process and every worker "
        "can write to under the same path. Name one in the environment variable TMPDIR."
    )


def _remove(path: Path) -> None:
    for _ in range(_REMOVALS):  # after an error, a task that is still running may add a file
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """Job queues and containers stop a run with SIGTERM, on which Python cleans up nothing."""

    def stop(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    with ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield
