"""Short vectors for numba kernels, which LLVM maps onto the SIMD registers of any processor.

Numba vectorizes only simple loops. These give a kernel values of several lanes, with IEEE
arithmetic in each: `+ - * /`, comparisons, `& |` and the functions here. A scalar operand stands
for all lanes. Integers compare as signed. Nothing checks an index, and nothing can be called from
Python.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

from objecttwin.geometry.compiled.vectors import (
    Vector,
    address,
    called,
    comparing,
    define,
    either,
    filled,
    keeping,
    picked,
    spread,
)

Lanes = Any  # in a kernel's annotations
_INT32 = ir.IntType(32)


@intrinsic
def pack(_: Any, numbers: Any) -> Any:
    """Gives the float64 lanes that hold a tuple of numbers."""
    kind = Vector(types.float64, len(numbers))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return filled(context, builder, kind, cgutils.unpack_tuple(builder, args[0]), numbers)

    return kind(numbers), emit


@intrinsic(prefer_literal=True)
def repeated(_: Any, number: Any, count: Any) -> Any:
    """Gives a constant count of lanes that hold one number, in its own type."""
    kind = Vector(types.unliteral(number), count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return spread(context, builder, kind, args[0], kind.dtype)

    return kind(kind.dtype, count), emit


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.intp), emit


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    """Loads `array[row, column : column + count]`, for a constant count."""
    kind = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, kind, args), align=1)

    return kind(array, types.intp, types.intp, count), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Writes the lanes to an array of their type, from `array[row, column]` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[3], address(context, builder, array, lanes, args), align=1)

    return types.none(array, types.intp, types.intp, Vector(array.dtype, lanes.count)), emit


@intrinsic
def store_least(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Stores the lesser of each lane and what the array has. Neither may be NaN."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = address(context, builder, array, lanes, args)
        # LLVM would turn a choice into a masked store, which is very slow on AMD's Zen 3.
        least = called(builder, "minnum", args[3], builder.load(place, align=1))
        least.fastmath.add("nnan")
        builder.store(least, place, align=1)

    return types.none(array, types.intp, types.intp, Vector(array.dtype, lanes.count)), emit


@intrinsic(prefer_literal=True)
def with_columns(_: Any, array: Any, count: Any) -> Any:
    """Gives the same 2-D array with its width known to the compiler, for cheaper indexing."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        width = context.get_constant(types.intp, count.literal_value)
        shape = context.data_model_manager[array].get_field_position("shape")
        known = builder.insert_value(args[0], width, [shape, 1])
        return impl_ret_borrowed(context, builder, array, known)

    return array(array, count), emit


@intrinsic
def halves(_: Any, lanes: Any) -> Any:
    count = lanes.count // 2
    pair = types.UniTuple(Vector(lanes.dtype, count), 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        parts = [picked(builder, args[0], args[0], range(at, at + count)) for at in (0, count)]
        return context.make_tuple(builder, pair, parts)

    return pair(lanes), emit


@intrinsic
def where(_: Any, mask: Any, lanes: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(*args[:2], spread(context, builder, lanes, args[2], otherwise))

    return lanes(mask, lanes, otherwise), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Gives a comparison's results as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        packed = builder.bitcast(args[0], ir.IntType(mask.count))
        return builder.zext(packed, context.get_value_type(types.intp))

    return types.intp(mask), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Starts to bring `array[row, column]` into the processor's cache."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = address(context, builder, array, Vector(array.dtype, 1), args)
        operands = [builder.bitcast(place, cgutils.voidptr_t), _INT32(0), _INT32(2), _INT32(1)]
        signature = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), operands
        )

    return types.none(array, types.intp, types.intp), emit


@intrinsic
def converted(_: Any, lanes: Any, dtype: Any) -> Any:
    """Gives the lanes in a type like `np.int32`.

    A float must fit the integer, and is truncated. An integer can only be widened.
    """
    kind = Vector(dtype.instance_type, lanes.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if kind == lanes:
            return args[0]
        if isinstance(lanes.dtype, types.Integer) and isinstance(kind.dtype, types.Integer):
            convert = builder.sext if lanes.dtype.signed else builder.zext
        elif isinstance(lanes.dtype, types.Integer):
            convert = builder.sitofp if lanes.dtype.signed else builder.uitofp
        elif isinstance(kind.dtype, types.Integer):
            convert = builder.fptosi if kind.dtype.signed else builder.fptoui
        else:
            convert = builder.fptrunc if kind.dtype == types.float32 else builder.fpext
        return convert(args[0], context.get_value_type(kind))

    return kind(lanes, dtype), emit


@intrinsic
def fused(_: Any, lanes: Any, factor: Any, term: Any) -> Any:
    """Gives `lanes * factor + term`. Its last bit depends on the processor: use it for bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, signature.args, strict=True)
        return called(builder, "fmuladd", *(spread(context, builder, lanes, *o) for o in operands))

    return lanes(lanes, factor, term), emit


def _each_lane(name: str) -> Any:
    def function(_: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda _, builder, __, args: called(builder, name, *args)

    function.__name__ = name
    return intrinsic(function)


ceil, rint, magnitude = (_each_lane(name) for name in ("ceil", "rint", "fabs"))


def minimum(first: Lanes, second: Lanes) -> Lanes:
    """Gives the lesser in each lane; the second where either is NaN."""


def maximum(first: Lanes, second: Lanes) -> Lanes:
    """Gives the greater in each lane; the second where either is NaN."""


define(operator.add, either(ir.IRBuilder.fadd, ir.IRBuilder.add))
define(operator.sub, either(ir.IRBuilder.fsub, ir.IRBuilder.sub))
define(operator.mul, either(ir.IRBuilder.fmul, ir.IRBuilder.mul))
define(operator.truediv, ir.IRBuilder.fdiv)
define(operator.lshift, ir.IRBuilder.shl)
define(operator.and_, ir.IRBuilder.and_)
define(operator.or_, ir.IRBuilder.or_)
define(operator.lt, comparing("<"), types.boolean)
define(operator.le, comparing("<="), types.boolean)
define(operator.gt, comparing(">"), types.boolean)
define(operator.ge, comparing(">="), types.boolean)
define(minimum, keeping("<"))
define(maximum, keeping(">"))
