"""Which face each pixel sees. The depth renderer's kernels decide every pixel, so the two agree."""

import numpy as np
from numba import float32, float64, int32, int64, uint32

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    halves,
    lane,
    load,
    maximum,
    minimum,
    pack,
    store,
    where,
)
from objecttwin.render.kernels.clusters import face_at, pixels
from objecttwin.render.kernels.triangles import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    CLIP_M,
    SLACK_PX,
    U,
    V,
    Z,
    clip,
    empty_box,
    face_box,
    face_depths,
    span_of,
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


@inlined
def _keep_first(
    z: Lanes, face: int, depth_m: Floats32, seen: Indices, row: int, column: int
) -> None:
    before = load(depth_m, row, column, BLOCK_WIDTH)
    store(depth_m, row, column, minimum(z, before))
    store(seen, row, column, where(before <= z, load(seen, row, column, BLOCK_WIDTH), face))


@kernel(read(float64), read(uint32), int64, int64, written(float32), written(int32))
def find_faces(
    points: Floats, faces: Indices, top: int, left: int, depth_m: Floats32, seen: Indices
) -> None:
    """Draws in `depth_m`, and notes in `seen` the first face to reach each pixel's depth.

    `points` are as `project` gives them. Both images start at (top, left), and have room for a
    block to run past their last row and column.
    """
    first = pack((left, top, 0, 0))
    last = first + pack((seen.shape[1] - BLOCK_WIDTH, seen.shape[0] - BLOCK_HEIGHT, 0, 0))
    outline = np.empty((4, 4))
    for index in range(len(faces)):
        face, corners = face_at(faces, index), 0
        low, high = face_box(points, face)
        if lane(low, Z) < CLIP_M or lane(high - low, U) > 3 * BLOCK_WIDTH:
            corners, low, high = clip(points, face, outline)
        low, high, in_view = pixels(low, high, first, last)
        if not in_view:
            continue
        for v in range(int(lane(low, V)), int(lane(high, V)) + 1, BLOCK_HEIGHT):
            u, stop = lane(low, U), lane(high, U)
            if corners:
                reach = span_of(outline, corners, v - SLACK_PX, v + (BLOCK_HEIGHT - 1) + SLACK_PX)
                u, stop = max(u, np.ceil(reach[0] - SLACK_PX)), min(stop, reach[1] + SLACK_PX)
            vs = pack((0, 0, 0, 0, 1, 1, 1, 1)) + v
            while u <= stop:
                upper, lower = halves(
                    face_depths(points, face, pack((0, 1, 2, 3, 0, 1, 2, 3)) + u, vs)
                )
                _keep_first(upper, index, depth_m, seen, v - top, int(u) - left)
                _keep_first(lower, index, depth_m, seen, v - top + 1, int(u) - left)
                u += BLOCK_WIDTH
