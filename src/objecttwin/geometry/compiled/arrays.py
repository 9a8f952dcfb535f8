"""Arrays whose references numba does not count: counting them costs a tight loop dearly."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_CACHE_LINE = 64


@intrinsic(prefer_literal=True)
def scratch(_: Any, rows: Any, columns: Any, dtype: Any) -> Any:
    """Gives a small array of a constant shape, on the stack. It ends when its function returns."""
    kind = types.Array(dtype.instance_type, 2, "C")
    height, width = rows.literal_value, columns.literal_value

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        element = context.get_data_type(kind.dtype)
        with builder.goto_entry_block():
            data = builder.alloca(element, height * width)
        data.align, size = _CACHE_LINE, context.get_abi_sizeof(element)
        array, model = (
            cgutils.get_null_value(context.get_value_type(kind)),
            context.data_model_manager[kind],
        )
        array = builder.insert_value(array, data, model.get_field_position("data"))
        numbers = {
            "nitems": height * width,
            "itemsize": size,
            "shape": (height, width),
            "strides": (width * size, size),
        }
        for name, value in numbers.items():
            place = model.get_field_position(name)
            array = builder.insert_value(array, array.type.elements[place](value), place)
        return array

    return kind(rows, columns, dtype), emit


@intrinsic
def borrowed(_: Any, array: Any, columns: Any) -> Any:
    """Gives a 2-D argument of a kernel, or some of its rows, uncounted: the caller keeps it alive.

    `columns` is its width. If that is a constant, indexing gets cheaper.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = context.data_model_manager[array].get_field_position
        nobody = cgutils.get_null_value(args[0].type.elements[place("meminfo")])
        uncounted = builder.insert_value(args[0], nobody, place("meminfo"))
        return builder.insert_value(uncounted, args[1], [place("shape"), 1])

    return array(array, types.intp), emit
