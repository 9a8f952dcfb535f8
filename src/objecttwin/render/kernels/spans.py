"""Finding, from rough corners, which pixels a cluster's small faces may cover.

Every test here has room for the corners' error, so no pixel that a face covers is left out.
A span is what a face may cover of a row of pixels. It is a column of the table `spans`.
"""

import numpy as np

from objecttwin.geometry.arrays import Floats32, Indices
from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.gathering import count_bits, set_bits
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    ceil,
    converted,
    fused,
    halves,
    lane,
    load,
    magnitude,
    maximum,
    minimum,
    prefetch,
    repeated,
    store,
    where,
)
from objecttwin.render.kernels.clusters import CLUSTER_FACES
from objecttwin.render.kernels.culling import is_covered
from objecttwin.render.kernels.rough import ROUGH_LANES, rough_points
from objecttwin.render.kernels.triangles import U, V

# An edge's slope, then the least and the greatest u that it allows in the face's first row.
Edge = tuple[Lanes, Lanes, Lanes]

# A span's first pixel, counted through the depth buffer's rows; its face; and a bit for each of its
# pixels. The last row is a list.
PIXEL, FACE, COVERED, USED = range(4)
# A face is small if its box is narrower and lower than this.
SMALL_PX = 30
MOST_SPANS = CLUSTER_FACES * SMALL_PX
# With a face this tall, it pays to test if all of a set of lanes are hidden.
_TALL_PX = 5.0
_LEAST_RISE_PX = 1e-6
_PLACES = np.arange(ROUGH_LANES, dtype=np.int32)[None]


@inlined
def _edge(u: Lanes, v: Lanes, run: Lanes, rise: Lanes, margin: Lanes) -> Edge:
    """Gives the edge from (u, v), moved outward by an area that has the sign of the face's own."""
    inverse = 1 / where(magnitude(rise) > _LEAST_RISE_PX, rise, _LEAST_RISE_PX)
    slope, shift = run * inverse, margin * inverse
    limit = u + shift - slope * v
    return slope, where(shift < 0, limit, -np.inf), where(shift > 0, limit, np.inf)


@inlined
def _reach(a: Edge, b: Edge, c: Edge, row: Lanes, left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """Gives the first and last u that a face may cover in a row: none if they cross."""
    start = maximum(fused(a[0], row, a[1]), fused(b[0], row, b[1]))
    start = ceil(maximum(start, maximum(fused(c[0], row, c[1]), left)))
    stop = minimum(fused(a[0], row, a[2]), fused(b[0], row, b[2]))
    return start, minimum(stop, minimum(fused(c[0], row, c[2]), right))


@inlined
def _bounds(a: Lanes, b: Lanes, c: Lanes, slack: float, last: float) -> tuple[Lanes, Lanes, Lanes]:
    """Gives the first pixel of the faces' boxes along one axis, their end, and their uncut size."""
    low, high = minimum(minimum(a, b), c) - slack, maximum(maximum(a, b), c) + slack
    return ceil(maximum(low, 0)), minimum(high, last), high - low


@inlined
def _least(lanes: Lanes) -> float:
    two = minimum(*halves(minimum(*halves(minimum(*halves(lanes))))))
    return min(lane(two, 0), lane(two, 1))


@inlined
def _range(low: Lanes, high: Lanes, origin: int) -> tuple[int, int]:
    """Gives the first and last pixel of all the faces' boxes along one axis."""
    return origin + int(_least(low)), origin + int(-_least(0 - high))


@inlined
def trace(
    rough: Indices,
    faces: Indices,
    cluster: int,
    ahead: int,
    lens: Floats32,
    slack: tuple[float, float],
    origin: Lanes,
    size: Lanes,
    depth_m: Floats32,
    spans: Indices,
    nearest_m: Floats32,
    base: int,
) -> tuple[int, int]:
    """Writes the small faces' spans, and each one's least z.

    `lens` and `slack` are from `aim`, whose origin is at `origin` in `depth_m` and `size` from
    the last pixel. A span's face is `base` plus its place in the cluster. Gives how many columns
    the row `USED` lists, and a bit for each large face that may show.
    """
    (slack_px, slack_m), column, count, large = slack, 0, 0, 0
    width_px, u0, v0 = depth_m.shape[1], int(lane(origin, U)), int(lane(origin, V))
    members = min(CLUSTER_FACES, len(faces) - cluster * CLUSTER_FACES)
    for at in range(0, members, ROUGH_LANES):
        for line in range(0, 9 * ROUGH_LANES, 32):
            prefetch(rough, ahead, 9 * at + line)
        au, av, az = rough_points(rough, cluster, at, lens)
        bu, bv, bz = rough_points(rough, cluster, at + 3 * CLUSTER_FACES, lens)
        cu, cv, cz = rough_points(rough, cluster, at + 6 * CLUSTER_FACES, lens)
        left, right, width = _bounds(au, bu, cu, slack_px, lane(size, U))
        top, bottom, height = _bounds(av, bv, cv, slack_px, lane(size, V))
        places = load(_PLACES, 0, 0, ROUGH_LANES) + at
        in_view = bits((left <= right) & (top <= bottom) & (places < members))
        if not in_view:
            continue
        z_m = minimum(minimum(az, bz), cz) - slack_m
        if bits(height > _TALL_PX) and is_covered(
            depth_m, _range(top, bottom, v0), _range(left, right, u0), _least(z_m)
        ):
            continue
        for line in range(0, 3 * ROUGH_LANES, 16):
            prefetch(faces, cluster * CLUSTER_FACES + at, line)
        going = in_view & bits(maximum(width, height) < SMALL_PX)
        large |= (in_view ^ going) << at
        # The area between an edge and a pixel is out by at most 2 (width + height) slack. So is the
        # face's own, which may turn its sign; a fifth is for rounding.
        margin = (width + height) * (5 * slack_px)
        margin = where((bu - au) * (cv - av) >= (bv - av) * (cu - au), margin, 0 - margin)
        a = _edge(au, av - top, bu - au, bv - av, margin)
        b = _edge(bu, bv - top, cu - bu, cv - bv, margin)
        c = _edge(cu, cv - top, au - cu, av - cv, margin)
        row = repeated(np.float32(0), ROUGH_LANES)
        pixels = (converted(top, np.int32) + v0) * width_px + u0
        while going:
            start, stop = _reach(a, b, c, row, left, right)
            store(spans, PIXEL, column, converted(start, np.int32) + pixels)
            store(spans, COVERED, column, (2 << converted(stop - start, np.int32)) - 1)
            store(spans, FACE, column, places + base)
            store(nearest_m, 0, column, z_m)
            used = going & bits(start <= stop)
            for byte in (used & 255, used >> 8):
                store(spans, USED, count, set_bits(byte) + column)
                count, column = count + count_bits(byte), column + 8
            row, pixels = row + 1, pixels + width_px
            going &= bits(row <= bottom - top)
    return count, large
