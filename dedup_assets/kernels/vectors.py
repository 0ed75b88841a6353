"""What numba lacks, as portable LLVM: vector scans of bytes, a prefetch, and a call of a C function.

Callers of the scans pad their arrays by `LANES`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dedup_assets.kernels.jit import Bytes, Hashes, Keys

LANES, FEW_LANES = 64, 16

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, LANES)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, target: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


def _spread(builder: Any, byte: Any, count: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(_BYTE, count), None), byte, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), count), None))


def _scan(count: int) -> Any:
    def lanes_where(_: Any, array: Any, index: Any, bits: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
            address = _address(context, builder, array, given[0], given[1], ir.VectorType(_BYTE, count))
            masked = builder.and_(builder.load(address, align=1), _spread(builder, given[2], count))
            equal = builder.icmp_unsigned("==", masked, _spread(builder, given[3], count))
            return builder.zext(builder.bitcast(equal, ir.IntType(count)), _WORD)

        return types.uint64(array, types.int64, types.uint8, types.uint8), build

    return intrinsic(lanes_where)


def _copy_lanes(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        lanes = builder.load(_address(context, builder, source, given[0], given[1], _VECTOR), align=1)
        builder.store(lanes, _address(context, builder, target, given[2], given[3], _VECTOR), align=1)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), build


def _word_at(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, given[0], given[1], _WORD), align=1)

    return types.uint64(array, types.int64), build


def _trailing_zeros(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, given: builder.cttz(given[0], ir.IntType(1)(0))


def _set_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, given: builder.ctpop(given[0])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        address, small = _address(context, builder, array, given[0], given[1], _BYTE), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, small, small, small])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind),
            [address, small(0), small(3), small(1)],
        )
        return context.get_dummy_value()

    return types.none(array, types.int64), build


def _ask(_: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, given: Any) -> Any:
        function = builder.inttoptr(given[0], ir.FunctionType(_WORD, [_WORD] * 3).as_pointer())
        return builder.call(function, given[1:])

    return types.int64(types.int64, types.int64, types.int64, types.int64), build


if TYPE_CHECKING:

    def prefetch(array: Hashes | Keys, index: int) -> None:
        """Start to bring an element into the cache. Any index is safe."""

    def ask(address: int, first: int, second: int, third: int) -> int:
        """Call a C function of up to three 64-bit integers. A kernel that is given one this way can still be cached."""

    def lanes_where(array: Bytes, index: int, bits: int, value: int) -> np.uint64:
        """Bit k is set where `array[index + k] & bits == value`."""

    def few_lanes_where(array: Bytes, index: int, bits: int, value: int) -> np.uint64:
        """Do the same for `FEW_LANES` bytes, which seldom span two cache lines."""

    def copy_lanes(source: Bytes, start: int, target: Bytes, place: int) -> None:
        """Copy `LANES` bytes."""

    def word_at(array: Bytes, index: int) -> np.uint64:
        """Read eight bytes, aligned or not."""

    def trailing_zeros(word: np.uint64) -> int:
        """Return the place of the lowest set bit, or 64."""

    def set_bits(word: np.uint64) -> int:
        """Count the set bits."""

else:
    lanes_where, few_lanes_where = _scan(LANES), _scan(FEW_LANES)
    copy_lanes, word_at, prefetch = intrinsic(_copy_lanes), intrinsic(_word_at), intrinsic(_prefetch)
    ask, trailing_zeros, set_bits = intrinsic(_ask), intrinsic(_trailing_zeros), intrinsic(_set_bits)
