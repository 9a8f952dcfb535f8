"""Projecting vertices, and drawing one triangle.

A projected vertex, a "point", is (u, v, 1/z, z); the lanes of a box's corners are in that order.
A depth buffer's pixel (0, 0) is the image's (top, left), and it has room for a block to run
past its last row and column.
"""

import numpy as np
from numba import float64

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import NEAR_PLANE_M
from objecttwin.geometry.compiled.compiling import helper, inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    halves,
    lane,
    load,
    maximum,
    minimum,
    pack,
    store,
    store_least,
    to_float32,
    where,
)

Face = tuple[int, int, int]

U, V, INVERSE_Z, Z = range(4)
BLOCK_HEIGHT, BLOCK_WIDTH = 2, 4

# Points snap to this grid, so an edge through pixel centres stays there in spite of rounding.
STEPS_PER_PX = 2.0**28
# A vertex in the camera's own plane is moved this far, to give it a projection.
LEAST_Z_M = 1e-12
# Boxes have slack, so that only `face_depths` decides a pixel.
CLIP_M = NEAR_PLANE_M * (1 - 1e-6)
SLACK_PX = 0.01


@inlined
def _snapped(px: float) -> float:
    return np.rint(px * STEPS_PER_PX) / STEPS_PER_PX


@kernel(read(float64), read(float64), written(float64))
def project(vertices: Floats, projection: Floats, points: Floats) -> None:
    """Fills in (n, 4) `points`.

    Three rows of `projection` take (x, y, z, 1) to (u - cx) z, (v - cy) z and z. The fourth is
    (cx, cy, 0, 0), added last so that rounding is symmetric about the principal point.
    """
    (ux, uy, uz, u1), (vx, vy, vz, v1) = projection[0], projection[1]
    zx, zy, zz, z1 = projection[2]
    cx, cy = _snapped(projection[3, U]), _snapped(projection[3, V])
    # Flat, so that the compiler knows the strides and vectorizes the loop.
    source, target = vertices.reshape(-1), points.reshape(-1)
    for i in range(len(vertices)):
        x, y, z = source[3 * i], source[3 * i + 1], source[3 * i + 2]
        depth = zx * x + zy * y + zz * z + z1
        depth = LEAST_Z_M if abs(depth) < LEAST_Z_M else depth
        inverse = 1 / depth
        target[4 * i + U] = _snapped((ux * x + uy * y + uz * z + u1) * inverse) + cx
        target[4 * i + V] = _snapped((vx * x + vy * y + vz * z + v1) * inverse) + cy
        target[4 * i + INVERSE_Z] = inverse
        target[4 * i + Z] = depth


@inlined
def face_box(points: Floats, face: Face) -> tuple[Lanes, Lanes]:
    """Gives the least and greatest of a face's points: its box, if all past the near plane."""
    a, b, c = load(points, face[0], 0, 4), load(points, face[1], 0, 4), load(points, face[2], 0, 4)
    return minimum(minimum(a, b), c), maximum(maximum(a, b), c)


@inlined
def draw_tiny(
    points: Floats, face: Face, u: float, v: float, depth_m: Floats32, top: int, left: int
) -> None:
    """Draws a face in the 2 x 2 pixels that start at (u, v)."""
    z = face_depths(points, face, pack((0, 1, 0, 1)) + u, pack((0, 0, 1, 1)) + v)
    _keep_nearest(z, depth_m, int(v) - top, int(u) - left)


@inlined
def draw_block(
    points: Floats, face: Face, u: float, v: float, depth_m: Floats32, top: int, left: int
) -> None:
    """Draws a face in the block of pixels that starts at (u, v)."""
    us, vs = pack((0, 1, 2, 3, 0, 1, 2, 3)) + u, pack((0, 0, 0, 0, 1, 1, 1, 1)) + v
    _keep_nearest(face_depths(points, face, us, vs), depth_m, int(v) - top, int(u) - left)


@inlined
def _keep_nearest(z: Lanes, depth_m: Floats32, row: int, column: int) -> None:
    upper, lower = halves(z)
    store_least(depth_m, row, column, upper)
    store_least(depth_m, row + 1, column, lower)


@inlined
def face_depths(points: Floats, face: Face, us: Lanes, vs: Lanes) -> Lanes:
    """Gives a face's float32 z at some pixels, inf where it misses. Every pixel is decided here.

    With the pixel as origin, each corner's weight is the area of the opposite edge over the
    corner's z. The ray meets the face where no two weights differ in sign, even if a corner is
    behind the camera. Rounding can make an area zero but never flips it, so there are no cracks.
    """
    a, b, c = face
    au, av = points[a, U] - us, points[a, V] - vs
    bu, bv = points[b, U] - us, points[b, V] - vs
    cu, cv = points[c, U] - us, points[c, V] - vs
    area_a, area_b, area_c = bu * cv - bv * cu, cu * av - cv * au, au * bv - av * bu
    area = _ranked_sum(area_a, area_b, area_c)[0]
    weight, least, greatest = _ranked_sum(
        area_a * points[a, INVERSE_Z], area_b * points[b, INVERSE_Z], area_c * points[c, INVERSE_Z]
    )
    z = to_float32(area / weight)
    hit = ((least >= 0.0) | (greatest <= 0.0)) & (z >= NEAR_PLANE_M)
    return where(hit, z, np.inf)


@inlined
def _ranked_sum(a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Gives (sum, least, greatest), rounded alike for any order of corners and either winding."""
    low, high = minimum(a, b), maximum(a, b)
    least, middle, greatest = minimum(low, c), maximum(low, minimum(high, c)), maximum(high, c)
    return least + greatest + middle, least, greatest


@helper
def clip(points: Floats, face: Face, outline: Floats) -> tuple[int, Lanes, Lanes]:
    """Puts the face's part past the near plane in (4, 4) `outline`: its corner count and box."""
    count = 0
    for corner in range(3):
        a, b = load(points, face[corner - 1], 0, 4), load(points, face[corner], 0, 4)
        az, bz = lane(a, Z), lane(b, Z)
        if (az >= CLIP_M) != (bz >= CLIP_M):
            crossing = (a * az * (bz - CLIP_M) + b * bz * (CLIP_M - az)) / (bz - az)
            store(outline, count, 0, crossing / CLIP_M)
            count += 1
        if bz >= CLIP_M:
            store(outline, count, 0, b)
            count += 1
    low, high = empty_box()
    for corner in range(count):
        point = load(outline, corner, 0, 4)
        low, high = minimum(point, low), maximum(point, high)
    return count, low - SLACK_PX, high + SLACK_PX


@inlined
def empty_box() -> tuple[Lanes, Lanes]:
    low = pack((np.inf, np.inf, np.inf, np.inf))
    return low, 0.0 - low


@helper
def draw_large(
    points: Floats, face: Face, first: Lanes, last: Lanes, outline: Floats, depth_m: Floats32
) -> None:
    """Draws a face of any size and place, in only those blocks that its outline reaches.

    `first` and `last` are the depth buffer's corner pixels.
    """
    count, low, high = clip(points, face, outline)
    top, left = int(lane(first, V)), int(lane(first, U))
    v = np.ceil(lane(maximum(low, first), V))
    while v <= lane(minimum(high, last), V):
        start, stop = span_of(outline, count, v - SLACK_PX, v + (BLOCK_HEIGHT - 1) + SLACK_PX)
        u = np.ceil(lane(maximum(start - SLACK_PX, first), U))
        while u <= lane(minimum(stop + SLACK_PX, last), U):
            draw_block(points, face, u, v, depth_m, top, left)
            u += BLOCK_WIDTH
        v += BLOCK_HEIGHT


@inlined
def span_of(outline: Floats, count: int, v0: float, v1: float) -> tuple[float, float]:
    """Gives the least and greatest u of a convex outline between two values of v."""
    start, stop = np.inf, -np.inf
    au, av = outline[count - 1, U], outline[count - 1, V]
    for corner in range(count):
        bu, bv = outline[corner, U], outline[corner, V]
        enters, leaves = max(min(av, bv), v0), min(max(av, bv), v1)
        if enters <= leaves and av != bv:
            slope = (bu - au) / (bv - av)
            u0, u1 = au + (enters - av) * slope, au + (leaves - av) * slope
            start, stop = min(start, min(u0, u1)), max(stop, max(u0, u1))
        au, av = bu, bv
    return start, stop
