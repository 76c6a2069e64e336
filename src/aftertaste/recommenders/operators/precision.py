"""Half precision, in which `auto` keeps its operators. Sums are still taken in single precision.

A *narrow* number is a bfloat16, held as a uint16: the upper half of a float32. Unlike a float16 it
has the range of a float32, which squared cosines need, and any processor widens it by one shift.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from aftertaste.recommenders.checks import check_array
from aftertaste.runtime.arrays import Float32s, Out, UInt16s, UInt32s, aligned_zeros
from aftertaste.runtime.jit import kernel

_INFINITY, _SIGN = 0x7F80, 0x8000  # as bits


def narrow(values: NDArray[np.floating[Any]]) -> UInt16s:
    """The nearest narrow numbers to finite values."""
    out = aligned_zeros(values.size, np.uint16)
    _round(np.ascontiguousarray(values, np.float32).reshape(-1).view(np.uint32), out)
    return out.reshape(values.shape)


def widen(values: UInt16s) -> Float32s:
    return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)


@intrinsic
def widened(typing: Any, value: Any) -> Any:
    """`widen` of one number, for kernels."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(32)
        return builder.bitcast(builder.shl(builder.zext(values[0], word), word(16)), ir.FloatType())

    return (types.float32(value), emit) if value == types.uint16 else None


def check_narrow(values: NDArray[Any], *shape: int, signed: bool) -> None:
    """Require finite narrow numbers of this shape. Their bits rise with their size."""
    check_array(values, np.uint16, *shape, below=_INFINITY + _SIGN * signed)
    if signed:
        check_array(values.view(np.int16), np.int16, *shape, below=_INFINITY)


@kernel
def _round(bits: UInt32s, out: Out[UInt16s]) -> None:
    """The upper halves of float32s, rounded to the nearest, and at a tie to the even one."""
    for place in range(len(bits)):
        out[place] = (bits[place] + 0x7FFF + ((bits[place] >> 16) & 1)) >> 16
