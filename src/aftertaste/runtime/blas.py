"""Limits on the threads of native libraries, such as BLAS and OpenMP.

A library has one count of threads, for the process or for each calling thread. Blocks that limit it
can overlap on several threads and end in any order, so the lowest limit in force holds, and a count
is put back only when the limit that lowered it has ended.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from threading import RLock, get_ident
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController


@dataclass(frozen=True, eq=False)
class _Block:
    """An open `with` block, and the limits that it asks for."""

    thread: int
    blas: float = math.inf  # the most threads of a BLAS
    others: float = math.inf  # and of any other library


class _Lowering(NamedTuple):
    """A count that was lowered to `limit`, and what to put back when that ends."""

    limit: float
    count_before: int


_LOCK = RLock()
_blocks: list[_Block] = []  # those that are open, on any thread
# By the library's file and, if each thread has its own count, by thread. The latest comes last.
_lowerings: dict[tuple[str, int | None], list[_Lowering]] = {}


def serial_blas() -> AbstractContextManager[None]:
    """Linear algebra whose last bits do not depend on the number of cores."""
    return _limited(blas=1)


def bounded_threads(most: int) -> AbstractContextManager[None]:
    return _limited(blas=most, others=most)


def inherited_limits() -> AbstractContextManager[None]:
    """Extend the limits in force to this thread, and to libraries that were loaded since."""
    return _limited() if _blocks else nullcontext()


@contextmanager
def _limited(**limits: int) -> Iterator[None]:
    block = _Block(get_ident(), **limits)
    _blocks.append(block)
    try:
        _apply_limits()
        yield
    finally:
        _blocks.remove(block)
        _apply_limits()


def _apply_limits() -> None:
    with _LOCK:
        blocks = list(_blocks)
        in_a_block = any(block.thread == get_ident() for block in blocks)
        for library in _libraries(len(sys.modules)).lib_controllers:
            thread = get_ident() if _counts_by_thread(library) else None
            binding = blocks if thread is None or in_a_block else []
            limits = [x.blas if library.user_api == "blas" else x.others for x in binding]
            _limit(library, thread, min(limits, default=math.inf))


def _limit(library: Any, thread: int | None, limit: float) -> None:
    """Undo the lowerings whose limits have ended, and lower the count to `limit` if it is above."""
    lowerings = _lowerings.pop((library.filepath, thread), [])
    count = current = library.num_threads or 1
    while lowerings and lowerings[-1].limit < limit:
        count = lowerings.pop().count_before
    if count > limit:
        lowerings.append(_Lowering(limit, count))
        count = int(limit)
    if lowerings:
        _lowerings[library.filepath, thread] = lowerings
    if count != current:
        _set_count(library, count)


def _set_count(library: Any, count: int) -> None:
    if library.internal_api != "openblas":
        library.set_num_threads(count)
        return
    # threadpoolctl ignores every thread but the first that set OpenBLAS' count, until it is told to
    # forget that thread. Forgetting ours too leaves the caller's other threads free to set it.
    library.clear_controlling_thread(force=True)
    library.set_num_threads(count)
    library.clear_controlling_thread()


def _counts_by_thread(library: Any) -> bool:
    """MKL and OpenMP do, and so a BLAS that is built on OpenMP. Microsoft's OpenMP does not."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return library.internal_api in ("mkl", "openmp") and library.prefix != "vcomp"


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only when more modules are imported."""
    return ThreadpoolController()
