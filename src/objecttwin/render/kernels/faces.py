"""Which face each pixel sees. The depth renderer's kernels decide every pixel, so the two agree."""

import numpy as np
from numba import float32, float64, int32, int64, uint32

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import kernel, read, written
from objecttwin.geometry.compiled.lanes import lane, load, maximum, minimum, pack
from objecttwin.render.kernels.clusters import face_at, pixels
from objecttwin.render.kernels.triangles import (
    CLIP_M,
    U,
    V,
    Z,
    clip,
    draw_tiny,
    empty_box,
    face_box,
)


@kernel(read(float64), int64, int64)
def window_of(points: Floats, height: int, width: int) -> tuple[int, int, int, int]:
    """Gives the (top, bottom, left, right) of the pixels that these points' faces can touch."""
    first, last = pack((0, 0, 0, 0)), pack((width - 1, height - 1, 0, 0))
    low, high = empty_box()
    for index in range(len(points)):
        point = load(points, index, 0, 4)
        low, high = minimum(point, low), maximum(point, high)
    if lane(low, Z) < CLIP_M:
        return 0, height, 0, width
    low, high, in_view = pixels(low, high, first, last)
    if not in_view:
        return 0, 0, 0, 0
    return int(lane(low, V)), int(lane(high, V)) + 1, int(lane(low, U)), int(lane(high, U)) + 1


@kernel(read(float64), read(uint32), int64, int64, written(float32), written(int32))
def find_faces(
    points: Floats, faces: Indices, top: int, left: int, depth_m: Floats32, seen: Indices
) -> None:
    """Draws in `depth_m`, and notes in `seen` the first face to reach each pixel's depth.

    `points` are as `project` gives them. Both images start at (top, left), and have a spare last
    row and column.
    """
    first = pack((left, top, 0, 0))
    last = first + pack((seen.shape[1] - 2, seen.shape[0] - 2, 0, 0))
    outline, quad_m = np.empty((4, 4)), np.empty((2, 2), np.float32)
    for index in range(len(faces)):
        face = face_at(faces, index)
        low, high = face_box(points, face)
        if lane(low, Z) < CLIP_M:
            _, low, high = clip(points, face, outline)
        low, high, in_view = pixels(low, high, first, last)
        if not in_view:
            continue
        for v in range(int(lane(low, V)), int(lane(high, V)) + 1, 2):
            for u in range(int(lane(low, U)), int(lane(high, U)) + 1, 2):
                quad_m[0, 0] = quad_m[0, 1] = quad_m[1, 0] = quad_m[1, 1] = np.inf
                draw_tiny(points, face, float(u), float(v), quad_m, v, u)
                for row in range(2):
                    for column in range(2):
                        at = np.uint64(v + row - top), np.uint64(u + column - left)
                        if quad_m[row, column] < depth_m[at]:
                            depth_m[at], seen[at] = quad_m[row, column], index
