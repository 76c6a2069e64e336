"""Machine instructions that Numba does not expose. LLVM lowers them for whatever the CPU has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 16  # 32-bit numbers in a cache line
OCTET = 8  # floats that `add_products` takes at once


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to load `array[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, into every level, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@intrinsic
def add_products(
    typing_context: Any, sums: Any, row: Any, left: Any, left_row: Any, right: Any, right_row: Any
) -> Any:
    """`sums[row] += left[left_row] * right[right_row]`, for arrays with rows of eight floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        octets = ir.VectorType(ir.FloatType(), OCTET).as_pointer()
        addresses = [
            builder.gep(
                builder.bitcast(context.make_array(kind)(context, builder, array).data, octets),
                [at],
            )
            for kind, array, at in zip(
                (sums, left, right), arguments[::2], arguments[1::2], strict=True
            )
        ]
        total, first, second = (builder.load(address, align=4) for address in addresses)
        builder.store(builder.fadd(total, builder.fmul(first, second)), addresses[0], align=4)
        return context.get_dummy_value()

    return types.void(sums, types.int64, left, types.int64, right, types.int64), generate


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic
def matches(typing_context: Any, array: Any, start: Any, value: Any) -> Any:
    """One bit for each of `array[start : start + LINE]`, set where it equals the value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = ir.VectorType(cgutils.int32_t, LINE)
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), line.as_pointer())
        first = builder.insert_element(line(None), arguments[2], cgutils.int32_t(0))
        repeated = builder.shuffle_vector(first, first, line(None))
        equal = builder.icmp_signed("==", builder.load(address, align=4), repeated)
        return builder.zext(builder.bitcast(equal, ir.IntType(LINE)), ir.IntType(64))

    return types.uint64(array, types.int64, types.int32), generate
