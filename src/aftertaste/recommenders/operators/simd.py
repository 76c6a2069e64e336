"""A vector of 32 floats that kernels keep in registers, so that one link is one vector add.

LLVM splits it into whatever the processor has. Lanes never mix, so each lane's result is that of
the plain scalar loop, and does not depend on its neighbours.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def padded(n_items: int) -> int:
    """Rounded up to whole vectors."""
    return -(-n_items // LANES) * LANES


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("aftertaste.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def zero(typing: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """From float32s, or from narrow numbers (`precision.py`), which it widens."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, *values)
        if array.dtype == types.float32:
            return builder.load(pointer, align=4)
        words = ir.VectorType(ir.IntType(32), LANES)
        bits = builder.zext(builder.load(pointer, align=2), words)
        return builder.bitcast(builder.shl(bits, ir.Constant(words, [16] * LANES)), _VECTOR)

    return _LANES(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, _LANES), emit


@intrinsic
def add(typing: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, _, values: builder.fadd(*values)


@intrinsic
def add_scaled(typing: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), values[2], ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        form = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = get_or_insert_function(builder.module, form, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [values[1], factors, values[0]])

    return _LANES(_LANES, _LANES, types.float32), emit
