"""When glibc hands freed memory back to the system. With any other allocator, nothing is done."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # parameters of mallopt(3)
_USUAL_MMAP_THRESHOLD = 128 * 1024


def release_freed_memory() -> None:
    """glibc keeps small freed blocks, which the next step's large arrays cannot use."""
    if _GLIBC is not None:
        _GLIBC.malloc_trim(0)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Dask has its workers hand every array back at once, which doubles the time of a shuffle."""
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
