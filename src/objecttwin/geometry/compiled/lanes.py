"""Short vectors for numba kernels, which LLVM maps onto the SIMD registers of any processor.

Numba vectorizes only simple loops. These give a kernel values of several lanes, with IEEE
arithmetic in each: `+ - * /`, comparisons, `& |` and the functions here. A scalar operand stands
for all lanes. Nothing checks an index, and nothing can be called from Python.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any  # in a kernel's annotations
_INT32 = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


@intrinsic
def pack(_: Any, numbers: Any) -> Any:
    """Gives the float64 lanes that hold a tuple of numbers."""
    kind = _Vector(types.float64, len(numbers))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _filled(context, builder, kind, cgutils.unpack_tuple(builder, args[0]), numbers)

    return kind(numbers), emit


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.intp), emit


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    """Loads `array[row, column : column + count]`, for a constant count."""
    kind = _Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, kind, args), align=1)

    return kind(array, types.intp, types.intp, count), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Writes the lanes to an array of their type, from `array[row, column]` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, array, lanes, args), align=1)

    return types.none(array, types.intp, types.intp, _Vector(array.dtype, lanes.count)), emit


@intrinsic
def store_least(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Stores as `store` does, but only where a lane is less than what the array has."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, lanes, args)
        builder.store(_least(builder, args[3], builder.load(address, align=1)), address, align=1)

    return types.none(array, types.intp, types.intp, _Vector(array.dtype, lanes.count)), emit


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
    pair = types.UniTuple(_Vector(lanes.dtype, count), 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        picks = (ir.VectorType(_INT32, count)(list(range(at, at + count))) for at in (0, count))
        parts = [builder.shuffle_vector(args[0], args[0], pick) for pick in picks]
        return context.make_tuple(builder, pair, parts)

    return pair(lanes), emit


@intrinsic
def where(_: Any, mask: Any, lanes: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(*args[:2], _spread(context, builder, lanes, args[2], otherwise))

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
        address = _address(context, builder, array, _Vector(array.dtype, 1), args)
        operands = [builder.bitcast(address, cgutils.voidptr_t), _INT32(0), _INT32(3), _INT32(1)]
        signature = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), operands
        )

    return types.none(array, types.intp, types.intp), emit


@intrinsic
def to_float32(_: Any, lanes: Any) -> Any:
    kind = _Vector(types.float32, lanes.count)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fptrunc(args[0], context.get_value_type(kind))

    return kind(lanes), emit


@intrinsic
def ceil(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"llvm.ceil.v{lanes.count}f{lanes.dtype.bitwidth}"
        signature = ir.FunctionType(args[0].type, [args[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)

    return lanes(lanes), emit


def minimum(first: Lanes, second: Lanes) -> Lanes:
    """Gives the lesser in each lane; the second where either is NaN."""


def maximum(first: Lanes, second: Lanes) -> Lanes:
    """Gives the greater in each lane; the second where either is NaN."""


def _filled(context: Any, builder: Any, kind: _Vector, values: Any, kinds: Iterable[Any]) -> Any:
    vector = context.get_value_type(kind)(ir.Undefined)
    for index, (value, given) in enumerate(zip(values, kinds, strict=True)):
        element = context.cast(builder, value, given, kind.dtype)
        vector = builder.insert_element(vector, element, _INT32(index))
    return vector


def _spread(context: Any, builder: Any, kind: _Vector, value: Any, given: Any) -> Any:
    if isinstance(given, _Vector):
        return value
    return _filled(context, builder, kind, [value] * kind.count, [given] * kind.count)


def _address(context: Any, builder: Any, array: Any, kind: _Vector, args: Any) -> Any:
    fields = context.make_array(array)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, array, fields, args[1:3])
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _define(function: Any, build: Callable[..., Any], dtype: Any = None) -> None:
    """Makes a function of two operands work on lanes, giving lanes of `dtype` or of their own."""

    def result(first: Any, second: Any) -> Any:
        kind = first if isinstance(first, _Vector) else second
        return _Vector(dtype or kind.dtype, kind.count) if isinstance(kind, _Vector) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = next(given for given in signature.args if isinstance(given, _Vector))
        operands = zip(args, signature.args, strict=True)
        return build(builder, *(_spread(context, builder, kind, *operand) for operand in operands))

    type_callable(function)(lambda _: result)
    for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *kinds)(emit)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.le, lambda builder, a, b: builder.fcmp_ordered("<=", a, b), types.boolean)
_define(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), types.boolean)
_define(minimum, _least)
_define(maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
