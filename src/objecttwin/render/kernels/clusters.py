"""Clusters are runs of consecutive faces, each with a box and a rough copy of its corners.

A box is a row of eight numbers: the four lanes of its low corner, then those of its high one.
A cluster's row of `rough` holds where its faces' corners lie in its box, in 16-bit steps: first
every face's first x, then every first y, and so on to the third z.
"""

import numpy as np
from numba import float64, int64, uint16, uint32

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.arrays import borrowed, scratch
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.gathering import gather
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    ceil,
    converted,
    fused,
    halves,
    lane,
    load,
    maximum,
    minimum,
    pack,
    prefetch,
    store,
)
from objecttwin.render.kernels.triangles import EXACT_LANES, U, V, empty_box, vertices_at

# A projection, in a point's lanes.
Columns = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]

CLUSTER_FACES = 64
ROUGH_COLUMNS, ROUGH_STEPS = 9 * CLUSTER_FACES, 2**16 - 1
_CORNERS = 3 * CLUSTER_FACES
_MOST_STEPS_PER_M = np.finfo(np.float64).max  # for a flat box: any less would shrink a tiny one
LOW, HIGH = 0, 4
U_AND_V = 1 << U | 1 << V


@inlined
def box_at(boxes: Floats, index: int) -> tuple[Lanes, Lanes]:
    return load(boxes, index, LOW, 4), load(boxes, index, HIGH, 4)


@inlined
def pixels(low: Lanes, high: Lanes, first: Lanes, last: Lanes) -> tuple[Lanes, Lanes, bool]:
    """Cuts a box to the pixels `first` to `last`, and tells if it holds a pixel's centre."""
    low, high = ceil(maximum(low, first)), minimum(high, last)
    return low, high, bits(low <= high) & U_AND_V == U_AND_V


@inlined
def columns_of(projection: Floats) -> Columns:
    """Gives what each of x, y, z and 1 adds to (u - cx) z, (v - cy) z and z; then (cx, cy)."""
    u, v, z = projection[0], projection[1], projection[2]
    return (
        pack((u[0], v[0], 0, z[0])),
        pack((u[1], v[1], 0, z[1])),
        pack((u[2], v[2], 0, z[2])),
        pack((u[3], v[3], 0, z[3])),
        load(projection, 3, 0, 4),
    )


@inlined
def _widened(extent: tuple[Lanes, Lanes], values: Lanes) -> tuple[Lanes, Lanes]:
    first, second = halves(values)
    return minimum(minimum(first, second), extent[0]), maximum(maximum(first, second), extent[1])


@inlined
def _ends(extent: tuple[Lanes, Lanes]) -> tuple[float, float]:
    low, high = minimum(*halves(extent[0])), maximum(*halves(extent[1]))
    return min(lane(low, 0), lane(low, 1)), max(lane(high, 0), lane(high, 1))


@kernel(read(float64), read(uint32), int64, int64, written(float64), written(uint16))
def enclose(
    vertices: Floats, faces: Indices, part: int, parts: int, mesh_boxes: Floats, rough: Indices
) -> bool:
    """Fills in one part of `rough`, and of the boxes in the mesh's frame, with lanes (x, y, z, 0).

    False if that part of the faces has an index out of range, or of the vertices is not finite.
    """
    numbers, indices = vertices.reshape(-1), faces.reshape(-1)
    is_finite = True
    for at in range(len(numbers) * part // parts, len(numbers) * (part + 1) // parts):
        is_finite &= abs(numbers[np.uint64(at)]) < np.inf
    vertices, faces = borrowed(vertices, 3), borrowed(faces, 3)
    corners, own = scratch(9, CLUSTER_FACES, np.float64), scratch(1, _CORNERS, np.uint32)
    firsts = converted(pack((0, 3, 6, 9, 12, 15, 18, 21)), np.int32)  # of eight faces, in `own`
    for cluster in range(len(rough) * part // parts, len(rough) * (part + 1) // parts):
        start, greatest = _CORNERS * cluster, np.uint32(0)
        count = min(_CORNERS, len(indices) - start)
        for at in range(count):
            own[0, at] = indices[np.uint64(start + at)]
            greatest = max(greatest, own[0, at])
        if greatest >= len(vertices):
            return False
        for at in range(count, _CORNERS):
            own[0, at] = own[0, 0]
        ahead = min(start + _CORNERS, len(indices) - _CORNERS)
        xs = ys = zs = empty_box()
        for at in range(0, CLUSTER_FACES, EXACT_LANES):
            if ahead >= 0:
                for step in range(3 * EXACT_LANES):
                    prefetch(vertices, indices[np.uint64(ahead + 3 * at + step)], 1)
            for line in range(0, 9 * EXACT_LANES, 32):
                prefetch(rough, cluster + 2, 9 * at + line)
            for line in range(0, 3 * EXACT_LANES, 16):
                prefetch(faces, (cluster + 8) * CLUSTER_FACES + at, line)
            for corner in range(3):
                x, y, z = vertices_at(vertices, gather(borrowed(own, 1), firsts, 3 * at + corner))
                store(corners, 3 * corner, at, x)
                store(corners, 3 * corner + 1, at, y)
                store(corners, 3 * corner + 2, at, z)
                xs, ys, zs = _widened(xs, x), _widened(ys, y), _widened(zs, z)
        mesh_boxes[cluster, LOW + 3] = mesh_boxes[cluster, HIGH + 3] = 0
        for axis, (low, high) in enumerate((_ends(xs), _ends(ys), _ends(zs))):
            mesh_boxes[cluster, LOW + axis], mesh_boxes[cluster, HIGH + axis] = low, high
            scale = min(ROUGH_STEPS / (high - low), _MOST_STEPS_PER_M)
            for row in range(axis, 9, 3):
                for at in range(0, CLUSTER_FACES, 16):
                    steps = fused(load(corners, row, at, 16) - low, scale, 0.5)
                    store(rough, cluster, row * CLUSTER_FACES + at, converted(steps, np.uint16))
    return is_finite
