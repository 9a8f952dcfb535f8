"""Moving scattered values into lanes, and listing the lanes that a mask picks.

Processors' own gather and compress instructions are absent or slow on many, so none is used.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.lanes import Lanes, converted, load
from objecttwin.geometry.compiled.vectors import Vector, address, filled, picked

# In bytes, so that it stays in the nearest cache.
_SET_BITS = np.array(
    [sorted(range(8), key=lambda bit: not mask >> bit & 1) for mask in range(256)], np.uint8
)


@inlined
def set_bits(byte: int) -> Lanes:
    """Gives eight int32 lanes that start with the places of a byte's set bits."""
    return converted(load(_SET_BITS, byte, 0, 8), np.int32)


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return types.intp(types.intp), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def first_bit(_: Any, mask: Any) -> Any:
    """Gives the place of the lowest set bit."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.intp(types.intp), emit


@intrinsic
def gather(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Gives `array[row, column]`, for lanes of rows or lanes of columns."""
    indices = [one if isinstance(one, Vector) else types.intp for one in (row, column)]
    kind = Vector(array.dtype, (row if isinstance(row, Vector) else column).count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        runs = _runs(context, builder, array, 1, kind.count, args)
        values = [builder.extract_element(run, ir.IntType(32)(0)) for run in runs]
        return filled(context, builder, kind, values, [kind.dtype] * kind.count)

    return kind(array, *indices), emit


@intrinsic
def gather_two(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """Gathers a column and the next, at nearly the cost of one."""
    count = rows.count
    both = types.UniTuple(Vector(array.dtype, count), 2)

    def joined(builder: Any, runs: list[Any]) -> Any:
        while len(runs) > 1:
            pairs = zip(runs[::2], runs[1::2], strict=True)
            runs = [picked(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return runs[0]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        runs = _runs(context, builder, array, 2, count, args)
        even, odd = joined(builder, runs[::2]), joined(builder, runs[1::2])
        firsts = [at + side for at in range(0, count, 2) for side in (0, count)]
        columns = [picked(builder, even, odd, [at + step for at in firsts]) for step in (0, 1)]
        return context.make_tuple(builder, both, columns)

    return both(array, rows, types.intp), emit


def _runs(context: Any, builder: Any, array: Any, length: int, count: int, args: Any) -> list[Any]:
    """Loads so many elements for each of `count` lanes; `args` are the array, row and column."""

    def own(index: Any, at: int) -> Any:
        if not isinstance(index.type, ir.VectorType):
            return index
        one = builder.extract_element(index, ir.IntType(32)(at))
        return builder.zext(one, context.get_value_type(types.intp))

    (table, row, column), kind = args, Vector(array.dtype, length)
    places = ((table, own(row, at), own(column, at)) for at in range(count))
    return [builder.load(address(context, builder, array, kind, one), align=1) for one in places]
