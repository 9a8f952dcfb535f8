"""Putting a window in a whole image, which is written past the processor's caches.

An ordinary store first reads the memory that it overwrites, and that is most of its cost here.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, int64, types
from numba.extending import intrinsic

from objecttwin.geometry.arrays import Floats32
from objecttwin.geometry.compiled.compiling import kernel, read, written
from objecttwin.geometry.compiled.lanes import load
from objecttwin.geometry.compiled.vectors import address

_LANES, _LANE_BYTES = 4, 4


@intrinsic
def _stream(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Stores lanes at an address that is a multiple of their size."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = address(context, builder, array, lanes, args)
        stored = builder.store(args[3], place, align=_LANES * _LANE_BYTES)
        stored.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.none(array, types.intp, types.intp, lanes), emit


@intrinsic
def _publish(_: Any) -> Any:
    """Waits until other threads can see what was streamed."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        builder.fence("seq_cst")

    return types.none(), emit


@kernel(read(float32), int64, int64, int64, int64, written(float32))
def paste(
    depth_m: Floats32, top: int, bottom: int, left: int, right: int, image_m: Floats32
) -> None:
    """Fills an image with inf, but for a window that it takes from the start of `depth_m`."""
    width = image_m.shape[1]
    lines_m = np.empty((2, width), np.float32)  # an empty row, and the window's
    for column in range(width):
        lines_m[0, column] = lines_m[1, column] = np.inf
    for row in range(len(image_m)):
        line = np.int64(top <= row < bottom)
        if line:
            for column in range(right - left):
                lines_m[1, np.uint64(left + column)] = depth_m[np.uint64(row - top), column]
        before = np.int64(image_m.ctypes.data) // _LANE_BYTES + row * width
        start = min(-before % _LANES, width)
        stop = width - (width - start) % _LANES
        for column in range(start):
            image_m[row, column] = lines_m[line, column]
        for column in range(start, stop, _LANES):
            _stream(image_m, row, column, load(lines_m, line, column, _LANES))
        for column in range(stop, width):
            image_m[row, column] = lines_m[line, column]
    _publish()
