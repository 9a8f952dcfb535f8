"""Drawing faces exactly, in blocks of pixels.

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
    store,
    store_least,
    where,
)
from objecttwin.render.kernels.clusters import pixels
from objecttwin.render.kernels.triangles import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    CLIP_M,
    INVERSE_Z,
    SHY,
    SLACK_PX,
    Corner,
    U,
    V,
    Z,
    clip,
    depths_of,
    face_box,
    face_sums,
    span_of,
)

# The depth, the faces seen, and the faces' (n, 1) numbers. The last two are empty if not wanted.
Canvas = tuple[Floats32, Indices, Indices]

# Up to this width, it is quicker to draw in all of a face's box than to follow its outline.
NARROW_PX = 16


@inlined
def _corner(points: Floats, row: int, at: int) -> Corner:
    return points[row + U, at], points[row + V, at], points[row + INVERSE_Z, at]


@inlined
def _between(px: Lanes, a: float, b: float, c: float) -> Lanes:
    return (px >= min(a, b, c)) & (px <= max(a, b, c))


@inlined
def _note(z_m: Lanes, number: int, depth_m: Floats32, seen: Indices, row: int, column: int) -> None:
    before_m, before = load(depth_m, row, column, BLOCK_WIDTH), load(seen, row, column, BLOCK_WIDTH)
    stays = (before_m < z_m) | ((before_m <= z_m) & (before < number))
    store(seen, row, column, where(stays, before, number))


@inlined
def block_sums(
    points: Floats, at: int, row: int, column: int, first: Lanes, end: Lanes | None = None
) -> tuple[Lanes, Lanes]:
    """Gives `face_sums` of a projected face in the block that starts at this pixel of the canvas.

    Outside the face's box, or past `end`, is a miss: there, a hit is an error of rounding.
    """
    us = pack((0, 1, 2, 3, 0, 1, 2, 3)) + lane(first, U) + column
    vs = pack((0, 0, 0, 0, 1, 1, 1, 1)) + lane(first, V) + row
    place = np.uint64(at)
    a, b, c = _corner(points, 0, place), _corner(points, 4, place), _corner(points, 8, place)
    area, weight, is_on_edge = face_sums(a, b, c, us, vs)
    if is_on_edge and min(a[INVERSE_Z], b[INVERSE_Z], c[INVERSE_Z]) > 0:
        area = where(_between(us, a[U], b[U], c[U]) & _between(vs, a[V], b[V], c[V]), area, np.nan)
    if end is not None:
        area = where((us <= lane(end, U)) & (vs <= lane(end, V)), area, np.nan)
    return area, weight


@inlined
def paint_block(
    z_m: Lanes, listed: Indices, at: int, row: int, column: int, canvas: Canvas
) -> None:
    """Draws a listed face's depths in the block that starts at this pixel of the canvas."""
    depth_m, seen, numbers = canvas
    upper_m, lower_m = halves(z_m)
    if len(numbers):
        number = numbers[np.uint32(listed[0, np.uint64(at)]), 0]
        _note(upper_m, number, depth_m, seen, row, column)
        _note(lower_m, number, depth_m, seen, row + 1, column)
    store_least(depth_m, row, column, upper_m)
    store_least(depth_m, row + 1, column, lower_m)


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
                z_m = depths_of(*block_sums(points, at, row, column, first, high))
                paint_block(z_m, listed, at, row, column, canvas)
            u += BLOCK_WIDTH
