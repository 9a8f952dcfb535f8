"""What a view asks of a render's outline: to move to the support's."""

import numpy as np
from numba import float32, float64, int64, types

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.compiled.compiling import kernel, written

# How far along a row or column an outline looks for the support's edge.
_SOUGHT_PX = 4
_IMAGE = types.Array(float32, 2, "A", readonly=True)


@kernel(_IMAGE, int64, int64, _IMAGE, _IMAGE, written(float64))
def list_outline(
    depth_m: Floats32, top: int, left: int, scanned_m: Floats32, limits_m: Floats32, edges: Floats
) -> int:
    """Lists and counts the edges of a render's window that show, for as long as there is room.

    A row is the pixel's u, v and depth; the step in u and v that leaves the render; and how many
    such steps the edge should move.
    """
    (rows, columns), (height, width), count = depth_m.shape, scanned_m.shape, 0
    for row in range(rows):
        for column in range(columns):
            z, u, v = depth_m[row, column], left + column, top + row
            inside = scanned_m[v, u] > 0
            if z == np.inf or not (inside or z <= limits_m[v, u]):
                continue
            for du, dv in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                in_window = 0 <= row + dv < rows and 0 <= column + du < columns
                if in_window and depth_m[row + dv, column + du] < np.inf:
                    continue
                shift, is_found = 0, False
                while abs(shift) <= _SOUGHT_PX and not is_found:
                    steps = shift + 1 if inside else shift
                    x, y = u + steps * du, v + steps * dv
                    if not (0 <= x < width and 0 <= y < height):
                        break
                    is_found = (scanned_m[y, x] > 0) != inside
                    if is_found and inside and not shift and z > limits_m[y, x]:
                        is_found = False  # the object may go on behind something, or unmeasured
                        break
                    shift += 0 if is_found else 1 if inside else -1
                if is_found and count < len(edges):
                    edges[count, 0], edges[count, 1], edges[count, 2] = u, v, z
                    edges[count, 3], edges[count, 4], edges[count, 5] = du, dv, shift
                    count += 1
    return count
