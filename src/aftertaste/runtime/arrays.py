"""Array types. On a kernel's parameters they also give its one compiled signature."""

from itertools import pairwise
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64  # bytes

Bools: TypeAlias = NDArray[np.bool_]
UInt8s: TypeAlias = NDArray[np.uint8]
UInt16s: TypeAlias = NDArray[np.uint16]
UInt32s: TypeAlias = NDArray[np.uint32]
UInt64s: TypeAlias = NDArray[np.uint64]
Int32s: TypeAlias = NDArray[np.int32]
Int64s: TypeAlias = NDArray[np.int64]
Float32s: TypeAlias = NDArray[np.float32]
Float64s: TypeAlias = NDArray[np.float64]

_Array = TypeVar("_Array", bound=NDArray[Any])

# A kernel's arrays are contiguous, read-only and one-dimensional unless marked with these.
Out: TypeAlias = Annotated[_Array, "writable"]
Grid: TypeAlias = Annotated[_Array, "two-dimensional"]

# What a task returns: named arrays of numbers, which travel and are stored without pickle.
Arrays: TypeAlias = dict[str, NDArray[Any]]


def frozen(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


def starts_of(counts: NDArray[Any]) -> Int64s:
    """Where each group begins if groups of these sizes are laid end to end, then the total."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=starts[1:])
    return starts


def lengths_of(starts: NDArray[Any]) -> NDArray[Any]:
    """The inverse of `starts_of`. On the few numbers of one request, `np.diff` takes far longer."""
    return starts[1:] - starts[:-1]


def ranges(starts: NDArray[Any], lengths: Int64s) -> Int64s:
    """The positions of several ranges, laid end to end."""
    offsets = starts_of(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def blocks_of(starts: NDArray[Any], size: float) -> list[tuple[int, int]]:
    """Ranges of consecutive groups that cost about `size` each, given their cumulative cost.

    The bounds depend on the data alone, so the number of workers never changes a result.
    """
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size))
    bounds = np.unique([0, *cuts, len(starts) - 1]).tolist()
    return list(pairwise(bounds))


def opens(values: NDArray[Any]) -> Bools:
    """Whether each entry is the first of a run of equal values."""
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """`np.unique` of whole numbers. NumPy 2.3 hashes them, far more slowly than this sorts."""
    rising = np.sort(values)
    return rising[opens(rising)]


def slices(count: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, count)) for first in range(0, count, step)]


def bin_sums(bins: NDArray[Any], weights: NDArray[Any] | None, length: int = 0) -> Float64s:
    return np.bincount(bins, weights, length).astype(np.float64, copy=False)


def aligned_zeros(size: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line: a vector that straddles one more loads far slower."""
    spare = np.zeros(size + _CACHE_LINE, dtype)
    return spare[-spare.ctypes.data % _CACHE_LINE // spare.itemsize :][:size]
