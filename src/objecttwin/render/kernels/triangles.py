"""The exact arithmetic: projecting faces, and finding a face's depth at a pixel.

A projected vertex, a "point", is (u, v, 1/z, z); the lanes of a box's corners are in that order.
A table of `points` has a column for each face, and four rows for each of its corners.
"""

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.camera import NEAR_PLANE_M
from objecttwin.geometry.compiled.compiling import helper, inlined
from objecttwin.geometry.compiled.gathering import gather, gather_two
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    converted,
    lane,
    load,
    magnitude,
    maximum,
    minimum,
    pack,
    repeated,
    rint,
    store,
    where,
)

# A corner's (u, v, 1/z), as lanes that may each belong to another face.
Corner = tuple[Lanes, Lanes, Lanes]

U, V, INVERSE_Z, Z = range(4)
POINTS_ROWS, POINTS_COLUMNS = 12, 136
EXACT_LANES = 8
BLOCK_HEIGHT, BLOCK_WIDTH = 2, 4

# Points snap to this grid, so an edge through pixel centres stays there in spite of rounding.
STEPS_PER_PX = 2.0**28
# A vertex in the camera's own plane is moved this far, to give it a projection.
LEAST_Z_M = 1e-12
# Boxes have slack, so that only `depths_at` decides a pixel.
CLIP_M = NEAR_PLANE_M * (1 - 1e-6)
SLACK_PX = 0.01
# With a corner beyond this, rounding may move an edge by more than the slack.
VAST_PX = 2.0**36
# Hidden means farther by more than any rounding.
SHY = 1 - 1e-6


@inlined
def vertices_at(vertices: Floats, rows: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    x, y = gather_two(vertices, rows, 0)
    return x, y, gather_two(vertices, rows, 1)[1]


@inlined
def _snapped(px: Lanes) -> Lanes:
    return rint(px * STEPS_PER_PX) / STEPS_PER_PX


@inlined
def _times(matrix: Floats, row: int, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3]


@inlined
def project(
    vertices: Floats,
    faces: Indices,
    projection: Floats,
    listed: Indices,
    count: int,
    points: Floats,
) -> None:
    """Fills in `points` for the faces `listed[0, :count]`, and on to a whole set of lanes.

    Three rows of `projection` take (x, y, z, 1) to (u - cx) z, (v - cy) z and z. The fourth is
    (cx, cy, 0, 0), added last so that rounding is symmetric about the principal point.
    """
    # In two loops, since a processor overlaps the turns of a short one better.
    for at in range(0, count, EXACT_LANES):
        chosen = load(listed, 0, at, EXACT_LANES)
        for corner in range(3):
            x, y, z = vertices_at(vertices, gather(faces, chosen, corner))
            u, v = _times(projection, 0, x, y, z), _times(projection, 1, x, y, z)
            depth = _times(projection, 2, x, y, z)
            depth = where(magnitude(depth) < LEAST_Z_M, repeated(LEAST_Z_M, EXACT_LANES), depth)
            store(points, 4 * corner + U, at, u)
            store(points, 4 * corner + V, at, v)
            store(points, 4 * corner + Z, at, depth)
    centre = _snapped(load(projection, 3, 0, 2))
    for at in range(0, count, EXACT_LANES):
        for row in range(0, POINTS_ROWS, 4):
            inverse = 1 / load(points, row + Z, at, EXACT_LANES)
            store(points, row + INVERSE_Z, at, inverse)
            for axis in range(2):
                px = _snapped(load(points, row + axis, at, EXACT_LANES) * inverse)
                store(points, row + axis, at, px + lane(centre, axis))


@inlined
def point_at(points: Floats, face: int, corner: int) -> Lanes:
    rows = converted(pack((U, V, INVERSE_Z, Z)), np.int32) + 4 * corner
    return gather(points, rows, face)


@inlined
def face_box(points: Floats, face: int) -> tuple[Lanes, Lanes]:
    """Gives the least and greatest of a face's points: its box, if all past the near plane."""
    a, b, c = point_at(points, face, 0), point_at(points, face, 1), point_at(points, face, 2)
    return minimum(minimum(a, b), c), maximum(maximum(a, b), c)


@inlined
def depths_at(a: Corner, b: Corner, c: Corner, us: Lanes, vs: Lanes) -> Lanes:
    """Gives the float32 z of faces at pixels: inf at a miss, or short of the near plane.

    With the pixel as origin, each corner's weight is the area of the opposite edge over the
    corner's z. The ray meets the face where no two weights differ in sign, even if a corner is
    behind the camera. Rounding can make an area zero but never flips it, so there are no cracks.
    """
    au, av = a[U] - us, a[V] - vs
    bu, bv = b[U] - us, b[V] - vs
    cu, cv = c[U] - us, c[V] - vs
    area_a, area_b, area_c = bu * cv - bv * cu, cu * av - cv * au, au * bv - av * bu
    area = _ranked_sum(area_a, area_b, area_c)[0]
    weight, least, greatest = _ranked_sum(
        area_a * a[INVERSE_Z], area_b * b[INVERSE_Z], area_c * c[INVERSE_Z]
    )
    # Negative at a miss, and zero where a hit rests on an area of zero.
    margin = maximum(least, 0.0 - greatest)
    z = where(margin >= 0.0, area / weight, np.nan)
    if bits(magnitude(margin) <= 0.0):  # such a hit is false outside the face's box
        is_behind = minimum(minimum(a[INVERSE_Z], b[INVERSE_Z]), c[INVERSE_Z]) <= 0.0
        z = where(is_behind | (_straddle(au, bu, cu) & _straddle(av, bv, cv)), z, np.nan)
    z = converted(z, np.float32)
    return where(z >= NEAR_PLANE_M, z, np.inf)


@inlined
def _straddle(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return (minimum(minimum(a, b), c) <= 0.0) & (maximum(maximum(a, b), c) >= 0.0)


@inlined
def _ranked_sum(a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Gives (sum, least, greatest), rounded alike for any order of corners and either winding."""
    low, high = minimum(a, b), maximum(a, b)
    least, middle, greatest = minimum(low, c), maximum(low, minimum(high, c)), maximum(high, c)
    return least + greatest + middle, least, greatest


@helper
def clip(points: Floats, face: int, outline: Floats) -> tuple[int, Lanes, Lanes]:
    """Puts the face's part past the near plane in (4, 4) `outline`: its corner count and box."""
    count = 0
    for corner in range(3):
        a, b = point_at(points, face, (corner + 2) % 3), point_at(points, face, corner)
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


@inlined
def span_of(outline: Floats, count: int, v0: float, v1: float) -> tuple[float, float]:
    """Gives the least and greatest u of a convex outline between two values of v."""
    start, stop = np.inf, -np.inf
    au, av = outline[count - 1, U], outline[count - 1, V]
    for corner in range(count):
        bu, bv = outline[corner, U], outline[corner, V]
        if max(abs(bu), abs(bv)) > VAST_PX:
            return -np.inf, np.inf
        enters, leaves = max(min(av, bv), v0), min(max(av, bv), v1)
        if enters <= leaves and av != bv:
            slope = (bu - au) / (bv - av)
            u0, u1 = au + (enters - av) * slope, au + (leaves - av) * slope
            start, stop = min(start, min(u0, u1)), max(stop, max(u0, u1))
        au, av = bu, bv
    return start, stop
