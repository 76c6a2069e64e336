"""The threads of native libraries: BLAS and OpenMP."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import RLock, get_ident
from typing import Any

from threadpoolctl import ThreadpoolController

_LIMITING = RLock()
# What each lowered library had, by its file and, as OpenMP's count is a thread's own, by thread.
_lowered: dict[tuple[str, int | None], int] = {}
_bounded_runs = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Linear algebra whose last bits do not depend on the number of cores.

    The limit is the whole process's, so only one thread may hold it at a time.
    """
    with _LIMITING, _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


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
            for key, library in _pools():
                if key in _lowered and (key[1] is not None or not _bounded_runs):
                    library.set_num_threads(_lowered.pop(key))
            if not _bounded_runs:
                _lowered.clear()


def lower_threads(most: int) -> None:
    """Extend `bounded_threads` to this thread, and to libraries that were loaded since."""
    for key, library in _pools():
        if (library.num_threads or 0) > most:
            with _LIMITING:
                if _bounded_runs:  # or this is a task that has outlived its run
                    _lowered.setdefault(key, library.num_threads)
                    library.set_num_threads(most)


def _pools() -> Iterator[tuple[tuple[str, int | None], Any]]:
    for library in _libraries(len(sys.modules)).lib_controllers:
        yield (library.filepath, get_ident() if library.user_api == "openmp" else None), library


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only when more modules are imported."""
    return ThreadpoolController()
