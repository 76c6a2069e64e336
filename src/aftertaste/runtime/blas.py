"""The threads of native libraries: BLAS and OpenMP."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import RLock, get_ident
from typing import Any

from threadpoolctl import ThreadpoolController

_LIMITING = RLock()
# What each lowered library had, by its file and, as OpenMP's count is a thread's own, by thread.
_lowered: dict[tuple[str, int | None], int] = {}
_bounded_runs = _serial_blocks = 0
_serial_limits = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Linear algebra whose last bits do not depend on the number of cores.

    The limit is the whole process's, so it stays until the last block on any thread has ended.
    """
    global _serial_blocks
    with _LIMITING:
        blas = _libraries(len(sys.modules)).select(user_api="blas")
        _serial_limits.enter_context(blas.limit(limits=1))
        _serial_blocks += 1
    try:
        yield
    finally:
        with _LIMITING:
            _serial_blocks -= 1
            if not _serial_blocks:
                _serial_limits.close()
                if not _bounded_runs:
                    _restore()


@contextmanager
def bounded_threads(most: int) -> Iterator[None]:
    """Hold the libraries to `most` threads, until the last of the runs that overlap has ended."""
    global _bounded_runs
    with _LIMITING:
        _bounded_runs += 1
    try:
        lower_threads(most)
        yield
    finally:
        with _LIMITING:
            _bounded_runs -= 1
            _restore()


def lower_threads(most: int) -> None:
    """Extend `bounded_threads` to this thread, and to libraries that were loaded since."""
    for key, library in _pools():
        if (library.num_threads or 0) > most:
            with _LIMITING:
                if _bounded_runs:  # or this is a task that has outlived its run
                    _lowered.setdefault(key, library.num_threads)
                    library.set_num_threads(most)


def _restore() -> None:
    """Lift this thread's own bounds and, once nothing needs them, those of the process."""
    is_last = not (_bounded_runs or _serial_blocks)
    for key, library in _pools():
        if key in _lowered and (key[1] is not None or is_last):
            library.set_num_threads(_lowered.pop(key))
    if is_last:
        _lowered.clear()


def _pools() -> Iterator[tuple[tuple[str, int | None], Any]]:
    for library in _libraries(len(sys.modules)).lib_controllers:
        yield (library.filepath, get_ident() if library.user_api == "openmp" else None), library


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only when more modules are imported."""
    return ThreadpoolController()
