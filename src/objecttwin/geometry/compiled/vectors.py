"""The numba type of lanes, and the pieces of LLVM code that their functions are made of."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# Takes LLVM's builder and two vectors, and emits the code for a result.
Build = Callable[[Any, Any, Any], Any]
_INT32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def filled(context: Any, builder: Any, kind: Vector, values: Any, kinds: Iterable[Any]) -> Any:
    vector = context.get_value_type(kind)(ir.Undefined)
    for index, (value, given) in enumerate(zip(values, kinds, strict=True)):
        element = context.cast(builder, value, given, kind.dtype)
        vector = builder.insert_element(vector, element, _INT32(index))
    return vector


def spread(context: Any, builder: Any, kind: Vector, value: Any, given: Any) -> Any:
    """Puts a scalar in every lane, and leaves a vector as it is."""
    if isinstance(given, Vector):
        return value
    one = filled(context, builder, Vector(kind.dtype, 1), [value], [given])
    return picked(builder, one, one, [0] * kind.count)


def picked(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Gives these lanes of two vectors, numbered on from the first's into the second's."""
    picks = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(picks))(picks))


def address(context: Any, builder: Any, array: Any, kind: Vector, args: Any) -> Any:
    """Points at the vector that starts at an element; `args` are its array, row and column."""
    fields = context.make_array(array)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, array, fields, args[1:3])
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


def called(builder: Any, name: str, *vectors: Any) -> Any:
    """Calls one of LLVM's own functions of float vectors."""
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, vectors)


def either(of_floats: Build, of_integers: Build) -> Build:
    def build(builder: Any, a: Any, b: Any) -> Any:
        return (of_integers if isinstance(a.type.element, ir.IntType) else of_floats)(builder, a, b)

    return build


def comparing(sign: str) -> Build:
    return either(
        lambda builder, a, b: builder.fcmp_ordered(sign, a, b),
        lambda builder, a, b: builder.icmp_signed(sign, a, b),
    )


def keeping(sign: str) -> Build:
    """Keeps the first operand where the comparison holds, and the second elsewhere."""
    return lambda builder, a, b: builder.select(comparing(sign)(builder, a, b), a, b)


def define(function: Any, build: Build, dtype: Any = None) -> None:
    """Makes a function of two operands work on lanes, giving lanes of `dtype` or of their own."""

    def result(first: Any, second: Any) -> Any:
        kind = first if isinstance(first, Vector) else second
        return Vector(dtype or kind.dtype, kind.count) if isinstance(kind, Vector) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = next(given for given in signature.args if isinstance(given, Vector))
        operands = zip(args, signature.args, strict=True)
        return build(builder, *(spread(context, builder, kind, *operand) for operand in operands))

    type_callable(function)(lambda _: result)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(emit)
