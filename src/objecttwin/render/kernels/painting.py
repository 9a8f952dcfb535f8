"""Drawing large faces exactly, in blocks of pixels.

A canvas is a depth buffer whose pixel (0, 0) is the image's `first`, with spare rows and columns.
It may also note which face each pixel sees: of those at its depth, the one with the least number.
"""

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    halves,
    lane,
    load,
    maximum,
    pack,
    repeated,
    store,
    store_least,
    where,
)
from objecttwin.render.kernels.clusters import pixels
from objecttwin.render.kernels.triangles import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    CLIP_M,
    EXACT_LANES,
    INVERSE_Z,
    SHY,
    SLACK_PX,
    Corner,
    U,
    V,
    Z,
    clip,
    depths_at,
    face_box,
    span_of,
)

# The depth, the faces seen, and the faces' (n, 1) numbers. The last two are empty if not wanted.
Canvas = tuple[Floats32, Indices, Indices]

# Up to this width, it is quicker to draw in all of a face's box than to follow its outline.
NARROW_PX = 16


@inlined
def _corner(points: Floats, row: int, at: int) -> Corner:
    u, v, inverse_z = points[row + U, at], points[row + V, at], points[row + INVERSE_Z, at]
    return repeated(u, EXACT_LANES), repeated(v, EXACT_LANES), repeated(inverse_z, EXACT_LANES)


@inlined
def nearer_face(before_m: Lanes, before: Lanes, z_m: Lanes, number: int) -> Lanes:
    """Gives the number of the face that pixels see, once one more is drawn."""
    return where((before_m < z_m) | ((before_m <= z_m) & (before < number)), before, number)


@inlined
def _paint(z_m: Lanes, face: int, row: int, column: int, canvas: Canvas) -> None:
    """Draws a face's depths in a row of a block."""
    depth_m, seen, numbers = canvas
    if len(numbers):
        number = numbers[np.uint32(face), 0]
        before_m = load(depth_m, row, column, BLOCK_WIDTH)
        before = load(seen, row, column, BLOCK_WIDTH)
        store(seen, row, column, nearer_face(before_m, before, z_m, number))
    store_least(depth_m, row, column, z_m)


@inlined
def paint_face(
    points: Floats,
    listed: Indices,
    at: int,
    first: Lanes,
    last: Lanes,
    outline: Floats,
    canvas: Canvas,
) -> None:
    """Draws a face of any size and place, in the blocks of its outline that are not yet hidden."""
    low, high = face_box(points, at)
    depth_m, nearest_m, corners = canvas[0], lane(low, Z) * SHY, 0
    if lane(low, Z) < CLIP_M or lane(high - low, U) > NARROW_PX:
        corners, low, high = clip(points, at, outline)
    low, high, in_view = pixels(low, high, first, last)
    if not in_view:
        return
    a, b, c = _corner(points, 0, at), _corner(points, 4, at), _corner(points, 8, at)
    top, left = int(lane(first, V)), int(lane(first, U))
    for v in range(int(lane(low, V)), int(lane(high, V)) + 1, BLOCK_HEIGHT):
        u, stop, row = lane(low, U), lane(high, U), v - top
        if corners:
            reach = span_of(outline, corners, v - SLACK_PX, v + (BLOCK_HEIGHT - 1) + SLACK_PX)
            u, stop = max(u, np.ceil(reach[0] - SLACK_PX)), min(stop, reach[1] + SLACK_PX)
        while u <= stop:
            column = int(u) - left
            upper_m = load(depth_m, row, column, BLOCK_WIDTH)
            if bits(maximum(upper_m, load(depth_m, row + 1, column, BLOCK_WIDTH)) >= nearest_m):
                us, vs = pack((0, 1, 2, 3, 0, 1, 2, 3)) + u, pack((0, 0, 0, 0, 1, 1, 1, 1)) + v
                # Past the face's box, a hit is an error of rounding.
                us = where((us <= lane(high, U)) & (vs <= lane(high, V)), us, np.nan)
                upper_m, lower_m = halves(depths_at(a, b, c, us, vs))
                _paint(upper_m, listed[0, at], row, column, canvas)
                _paint(lower_m, listed[0, at], row + 1, column, canvas)
            u += BLOCK_WIDTH
