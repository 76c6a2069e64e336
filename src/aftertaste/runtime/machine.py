"""The cores and the memory that this process may use, and when freed memory goes back.

The limits are those of any container or batch job. Freed memory is managed only under glibc.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By the controller that a line of the membership file names: none in version 2 of cgroups.
_MEMORY_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # parameters of mallopt(3)
_USUAL_MMAP_THRESHOLD = 128 * 1024


@cache
def usable_cores() -> int:
    from joblib import cpu_count  # which heeds CPU affinity and a container's quota

    return cpu_count()


@cache
def usable_memory() -> int:
    """In bytes: the machine's, or the lowest limit on this process's cgroup and those above it."""
    limits = [psutil.virtual_memory().total]
    for line in _text(_MEMBERSHIP).splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _MEMORY_FILES:
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                limit = _text(_CGROUPS / controller / group / _MEMORY_FILES[controller])
                limits += [int(limit)] if limit.isdigit() else []
    return min(limits)


def release_freed_memory() -> None:
    """glibc keeps small freed blocks, which the next step's large arrays cannot use.

    Without this, a report on MovieLens-1M peaks at 1.5 GB in place of 1.2 to 1.3.
    """
    if _GLIBC is not None:
        _GLIBC.malloc_trim(0)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Dask has its workers hand every freed array back at once, so each new one faults in afresh.

    Under that setting, 40 shuffles of 4 million simulated events take 0.9 CPU seconds without this
    and 0.4 with it.
    """
    eager = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if _GLIBC is None or not eager.isdecimal() or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        yield
        return
    _GLIBC.mallopt(_TRIM_THRESHOLD, 2**27)
    _GLIBC.mallopt(_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        _GLIBC.mallopt(_TRIM_THRESHOLD, int(eager))
        _GLIBC.mallopt(_MMAP_THRESHOLD, _USUAL_MMAP_THRESHOLD)


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
