"""Processor instructions that Numba has no name for, spelt in portable LLVM terms."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start loading element `index` of a flat array into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(instruction, [address, word(0), word(3), word(1)])

    return types.void(array, index), emit


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero uint64."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.uint64), emit


@intrinsic
def nonzero_bits(_context: Any, array: Any, index: Any) -> Any:
    """A bit for each of the 32 uint32 elements from `index` on, set where it is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _load_lanes(context, builder, signature, arguments, ir.IntType(32), 32)
        flags = builder.icmp_unsigned("!=", values, values.type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(32)), ir.IntType(64))

    return types.uint64(array, index), emit


@intrinsic
def count_bits(_context: Any, word: Any) -> Any:
    """The number of set bits of a uint64."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), emit


def _comparing(operator: str) -> Any:
    """An intrinsic that compares the 64 float32 elements from `index` on with one number, and
    returns a bit for each. A comparison with NaN is false."""

    def compare(_context: Any, array: Any, index: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = _load_lanes(context, builder, signature, arguments, ir.FloatType(), 64)
            same = _repeated(builder, arguments[2], values.type)
            return builder.bitcast(builder.fcmp_ordered(operator, values, same), ir.IntType(64))

        return types.uint64(array, index, types.float32), emit

    return intrinsic(compare)


bits_above, bits_at_most = _comparing(">"), _comparing("<=")


@intrinsic
def first_not_below(_context: Any, array: Any, index: Any, number: Any) -> Any:
    """The offset of the first of the 16 float32 elements from `index` on that is not below
    `number`; 0 if that is NaN. There must be one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _load_lanes(context, builder, signature, arguments, ir.FloatType(), 16)
        flags = builder.fcmp_unordered(">=", values, _repeated(builder, arguments[2], values.type))
        bits = builder.zext(builder.bitcast(flags, ir.IntType(16)), ir.IntType(64))
        return builder.cttz(bits, ir.IntType(1)(1))

    return types.uint64(array, index, types.float32), emit


@intrinsic
def fill_where(_context: Any, array: Any, index: Any, bits: Any, number: Any) -> Any:
    """Set those of the 64 int32 elements from `index` on whose bit is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        old = _load_lanes(context, builder, signature, arguments, ir.IntType(32), 64)
        flags = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), 64))
        new = builder.select(flags, _repeated(builder, arguments[3], old.type), old)
        builder.store(new, old.operands[0], align=4)

    return types.void(array, index, types.uint64, types.int32), emit


@intrinsic
def count_below(_context: Any, array: Any, index: Any, number: Any) -> Any:
    """How many of the 32 int16 elements from `index` on are less than the number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _load_lanes(context, builder, signature, arguments, ir.IntType(16), 32)
        flags = builder.icmp_signed("<", values, _repeated(builder, arguments[2], values.type))
        return builder.ctpop(builder.bitcast(flags, ir.IntType(32)))

    return types.uint32(array, index, types.int16), emit


def _repeated(builder: Any, number: Any, lanes: Any) -> Any:
    one = builder.insert_element(lanes(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _load_lanes(
    context: Any, builder: Any, signature: Any, arguments: Any, element: Any, n: int
) -> Any:
    """As one vector, which the compiler cuts to the width of whatever processor it runs on."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    lanes = ir.VectorType(element, n).as_pointer()
    return builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), lanes), align=4)
