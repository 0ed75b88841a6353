"""What numba lacks, as portable LLVM: vector scans of bytes, a prefetch, and a call of a C function.

Callers of the scans pad their arrays by `LANES`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from dedup_assets.kernels.jit import Bytes, Hashes, Keys

LANES, FEW_LANES = 64, 16
intrinsic: Any = extending.intrinsic  # numba's own annotation describes the builder, not the function that it makes

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, LANES)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, target: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


def _spread(builder: Any, byte: Any, count: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(_BYTE, count), None), byte, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, count), None))


def _scan(count: int) -> Any:
    """Make a scan of `count` bytes, whose bit k is set where `array[index + k] & bits == value`."""

    def lanes_where(_: Any, array: Any, index: Any, bits: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
            address = _address(context, builder, array, given[0], given[1], ir.VectorType(_BYTE, count))
            masked = builder.and_(builder.load(address, align=1), _spread(builder, given[2], count))
            equal = builder.icmp_unsigned("==", masked, _spread(builder, given[3], count))
            return builder.zext(builder.bitcast(equal, ir.IntType(count)), _WORD)

        return types.uint64(array, types.int64, types.uint8, types.uint8), build

    return intrinsic(lanes_where)


def _copy_lanes(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy `LANES` bytes."""

    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        lanes = builder.load(_address(context, builder, source, given[0], given[1], _VECTOR), align=1)
        builder.store(lanes, _address(context, builder, target, given[2], given[3], _VECTOR), align=1)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), build


def _word_at(_: Any, array: Any, index: Any) -> Any:
    """Read eight bytes, aligned or not."""

    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, given[0], given[1], _WORD), align=1)

    return types.uint64(array, types.int64), build


def _trailing_zeros(_: Any, word: Any) -> Any:
    """Return the place of the lowest set bit, or 64."""
    return types.int64(types.uint64), lambda _, builder, __, given: builder.cttz(given[0], ir.IntType(1)(0))


def _popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, given: builder.ctpop(given[0])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the cache. Any index is safe."""

    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        address = _address(context, builder, array, given[0], given[1], _BYTE)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


def _call_c(_: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Call a C function of up to three 64-bit integers. A kernel that is given one this way can still be cached."""

    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        function = builder.inttoptr(given[0], ir.FunctionType(_WORD, [_WORD] * 3).as_pointer())
        return builder.call(function, given[1:])

    return types.int64(types.int64, types.int64, types.int64, types.int64), build


lanes_where: Callable[[Bytes, int, int, int], np.uint64] = _scan(LANES)
few_lanes_where: Callable[[Bytes, int, int, int], np.uint64] = _scan(FEW_LANES)  # seldom spans two cache lines
copy_lanes: Callable[[Bytes, int, Bytes, int], None] = intrinsic(_copy_lanes)
word_at: Callable[[Bytes, int], np.uint64] = intrinsic(_word_at)
trailing_zeros: Callable[[np.uint64], int] = intrinsic(_trailing_zeros)
popcount: Callable[[np.uint64], int] = intrinsic(_popcount)
prefetch: Callable[[Hashes | Keys, int], None] = intrinsic(_prefetch)
call_c: Callable[[int, int, int, int], int] = intrinsic(_call_c)
