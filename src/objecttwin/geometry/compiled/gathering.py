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
def gather(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """Gives `array[rows, column]`, for lanes of rows."""
    kind = Vector(array.dtype, rows.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        runs = _runs(context, builder, array, 1, args)
        values = [builder.extract_element(run, ir.IntType(32)(0)) for run in runs]
        return filled(context, builder, kind, values, [kind.dtype] * kind.count)

    return kind(array, rows, types.intp), emit


@intrinsic
def gather_along(_: Any, array: Any, row: Any, columns: Any) -> Any:
    """Gives `array[row, columns]`, for lanes of columns."""
    kind = Vector(array.dtype, columns.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = []
        for column in _each(builder, args[2], args[1].type):
            place = address(context, builder, array, Vector(array.dtype, 1), (*args[:2], column))
            values.append(builder.extract_element(builder.load(place), ir.IntType(32)(0)))
        return filled(context, builder, kind, values, [kind.dtype] * kind.count)

    return kind(array, types.intp, columns), emit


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
        runs = _runs(context, builder, array, 2, args)
        even, odd = joined(builder, runs[::2]), joined(builder, runs[1::2])
        firsts = [at + side for at in range(0, count, 2) for side in (0, count)]
        columns = [picked(builder, even, odd, [at + step for at in firsts]) for step in (0, 1)]
        return context.make_tuple(builder, both, columns)

    return both(array, rows, types.intp), emit


def _runs(context: Any, builder: Any, array: Any, length: int, args: Any) -> list[Any]:
    """Loads so many elements from each row; `args` are the array, the rows and the first column."""
    table, rows, column = args
    kind = Vector(array.dtype, length)
    return [
        builder.load(address(context, builder, array, kind, (table, row, column)), align=1)
        for row in _each(builder, rows, column.type)
    ]


def _each(builder: Any, indices: Any, wide: Any) -> list[Any]:
    """Takes lanes of indices apart."""
    lanes = map(ir.IntType(32), range(indices.type.count))
    return [builder.zext(builder.extract_element(indices, at), wide) for at in lanes]
