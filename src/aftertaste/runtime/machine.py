"""The cores and the memory that this process may use, inside any container or batch job."""

from functools import cache
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By the controller that a line of the membership file names: none in version 2 of cgroups.
_MEMORY_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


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


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
