"""Comparing a render of the asset with the scan's, by outline and by depth."""

import numpy as np
from numba import float32, float64, int64, types

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.threes import Three, dot, plus, scaled, three
from objecttwin.protocol.fitting.kernels.poses import ask

# A row a pixel: the depth up to which a render counts there, or 0; the scan's depth in the
# support, or 0; and the scan's normal.
LIMIT, SCANNED, NORMAL = 0, 1, 2
# How far along a row or column an outline looks for the support's edge.
_SOUGHT_PX = 6
# What leaving a pixel outside the support gains, beside at most 1 for covering one inside it.
_LEAVING = 0.8
# What a covered pixel of the support is worth at any depth; agreeing in depth earns the rest.
_COVERING = 0.8


@inlined
def _ray(from_pixel: Floats, u: float, v: float) -> Three:
    pixel = u, v, 1.0
    x, y = dot(three(from_pixel, 0, 0), pixel), dot(three(from_pixel, 1, 0), pixel)
    return x, y, dot(three(from_pixel, 2, 0), pixel)


@inlined
def _run_px(image: Floats32, width: int, u: int, v: int, du: int, dv: int, inside: bool) -> int:
    """Counts the pixels from (u, v) on that are in the support, or that are not."""
    count = 0
    while count < _SOUGHT_PX and 0 <= u < width and 0 <= v * width < len(image):
        if (image[v * width + u, SCANNED] > 0) != inside:
            break
        u, v, count = u + du, v + dv, count + 1
    return count


@kernel(
    *(types.Array(float32, 2, "A", readonly=True), int64, int64, read(float32), int64),
    *(read(float64), read(float64), float64, written(float64)),
)
def compare(
    depth_m: Floats32,
    top: int,
    left: int,
    image: Floats32,
    width: int,
    from_pixel: Floats,
    to_pixel: Floats,
    reach: float,
    system: Floats,
) -> tuple[float, int]:
    """Gives the overlap, each pixel discounted for its depth error, and the pixels outside it.

    `from_pixel` takes (u z, v z, z, 1) to a point, from the pose's centre; `to_pixel` undoes its
    linear part. The system gets the slopes of what is lost, in pixels.
    """
    agreed, outside_px = 0.0, 0
    eye = from_pixel[0, 3], from_pixel[1, 3], from_pixel[2, 3]
    rows, columns = depth_m.shape
    for row in range(rows):
        for column in range(columns):
            z = depth_m[row, column]
            if z == np.inf:
                continue
            u, v = left + column, top + row
            pixel = np.uint64(v * width + u)
            scanned, gain = image[pixel, SCANNED], _LEAVING
            if scanned == 0 and z > image[pixel, LIMIT]:
                continue
            ray = _ray(from_pixel, float(u), float(v))
            arm = plus(eye, ray, z)
            if scanned > 0:
                normal = scaled(three(image, pixel, NORMAL), np.float64(1))
                distance = dot(normal, ray) * (scanned - z)
                near = reach * reach / (distance * distance + reach * reach)
                gain = _COVERING + (1 - _COVERING) * near
                ask(
                    system,
                    arm,
                    normal,
                    distance,
                    2 * (1 - _COVERING) * (near / reach) * (near / reach),
                )
                agreed += gain if z <= image[pixel, LIMIT] else 0.0
            else:
                outside_px += 1
            for du, dv in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                in_window = 0 <= row + dv < rows and 0 <= column + du < columns
                if in_window and depth_m[row + dv, column + du] < np.inf:
                    continue
                if not (0 <= u + du < width and 0 <= (v + dv) * width < len(image)):
                    continue
                if scanned == 0:
                    shift_px = -_run_px(image, width, u, v, -du, -dv, False)
                else:
                    shift_px = _run_px(image, width, u + du, v + dv, du, dv, True)
                    if not shift_px and z > image[(v + dv) * width + u + du, LIMIT]:
                        continue  # the object may go on behind something, or unmeasured
                way = plus(
                    three(to_pixel, abs(dv), 0), three(to_pixel, 2, 0), -float(v if dv else u)
                )
                ask(system, arm, scaled(way, (du + dv) / z), shift_px, gain / max(abs(shift_px), 1))
    return agreed, outside_px
