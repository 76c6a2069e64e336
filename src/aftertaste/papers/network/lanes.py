"""SIMD loops over rows of 32 counters, in vectors that LLVM fits to any CPU's registers.

`table` is a flat int32 array with `LANES` counters a row, `rows` lists row numbers, and bit k of
`mask` marks lane k. With the table as a matrix, and `lanes` for the marked ones, the two loops are

    add_to_rows   table[rows[start:stop]][:, lanes] += 1, in place
    sum_of_rows   table[rows[start:stop]][:, lanes].sum()
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
_ROW = ir.VectorType(ir.IntType(32), LANES)
_ZEROS = ir.Constant(_ROW, None)


@intrinsic
def add_to_rows(
    typing_context: Any, table: Any, rows: Any, start: Any, stop: Any, mask: Any
) -> Any:
    """Add one to the lanes that `mask` marks, in each of `rows[start:stop]` of the table."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones = builder.zext(_marked(builder, arguments[-1]), _ROW)
        with cgutils.for_range(builder, arguments[3], start=arguments[2]) as loop:
            row = _row(context, builder, signature, arguments, loop.index)
            builder.store(builder.add(builder.load(row, align=4), ones), row, align=4)
        return context.get_dummy_value()

    return types.void(table, rows, types.int64, types.int64, types.uint32), generate


@intrinsic
def sum_of_rows(
    typing_context: Any, table: Any, rows: Any, start: Any, stop: Any, mask: Any
) -> Any:
    """The sum of those same counters. Each lane's own sum must fit in 32 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = cgutils.alloca_once(builder, _ROW)
        builder.store(_ZEROS, sums)
        with cgutils.for_range(builder, arguments[3], start=arguments[2]) as loop:
            row = _row(context, builder, signature, arguments, loop.index)
            builder.store(builder.add(builder.load(sums), builder.load(row, align=4)), sums)
        wide = ir.VectorType(ir.IntType(64), LANES)
        kept = builder.select(_marked(builder, arguments[-1]), builder.load(sums), _ZEROS)
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(wide.element, [wide]),
            f"llvm.vector.reduce.add.v{LANES}i64",
        )
        return builder.call(reduce, [builder.zext(kept, wide)])

    return types.int64(table, rows, types.int64, types.int64, types.uint32), generate


def _marked(builder: Any, mask: Any) -> Any:
    """The mask as a vector of one bit a lane."""
    return builder.bitcast(mask, ir.VectorType(ir.IntType(1), LANES))


def _row(context: Any, builder: Any, signature: Any, arguments: Any, position: Any) -> Any:
    """A pointer to row `rows[position]` of the table."""
    table, rows = (
        context.make_array(signature.args[index])(context, builder, arguments[index]).data
        for index in (0, 1)
    )
    row = builder.zext(builder.load(builder.gep(rows, [position])), position.type)
    return builder.gep(builder.bitcast(table, _ROW.as_pointer()), [row])
