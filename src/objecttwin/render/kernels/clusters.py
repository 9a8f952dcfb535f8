"""Clusters are runs of consecutive faces. Here are their boxes, in the mesh's frame and an image's.

A box is a row of eight numbers: the four lanes of its low corner, then those of its high one.
"""

import numpy as np
from numba import float64, int64, uint16, uint32

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import helper, inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    ceil,
    lane,
    load,
    maximum,
    minimum,
    pack,
    store,
    with_columns,
)
from objecttwin.render.kernels.triangles import (
    CLIP_M,
    SLACK_PX,
    Face,
    U,
    V,
    Z,
    clip,
    empty_box,
    face_box,
)

CLUSTER_FACES = 64
LOW, HIGH = 0, 4
U_AND_V = 1 << U | 1 << V
# Above this size, a cluster is measured face by face before it may widen the window.
LOOSE_BOX_PX = 96
CELL_BITS = 5  # an axis, in the grid that regroups scattered faces


@inlined
def members(faces: Indices, cluster: int) -> range:
    return range(cluster * CLUSTER_FACES, min((cluster + 1) * CLUSTER_FACES, len(faces)))


@inlined
def face_at(faces: Indices, index: int) -> Face:
    row = np.uint64(index)  # unsigned, to spare the test for a negative index
    return faces[row, 0], faces[row, 1], faces[row, 2]


@inlined
def box_at(boxes: Floats, index: int) -> tuple[Lanes, Lanes]:
    return load(boxes, index, LOW, 4), load(boxes, index, HIGH, 4)


@inlined
def pixels(low: Lanes, high: Lanes, first: Lanes, last: Lanes) -> tuple[Lanes, Lanes, bool]:
    """Cuts a box to the pixels `first` to `last`, and tells if it holds a pixel's centre."""
    low, high = ceil(maximum(low, first)), minimum(high, last)
    return low, high, bits(low <= high) & U_AND_V == U_AND_V


@inlined
def _vertex(vertices: Floats, index: int) -> Lanes:
    return pack((vertices[index, 0], vertices[index, 1], vertices[index, 2], 0))


@kernel(read(float64), read(uint32), int64, int64, written(float64))
def enclose(vertices: Floats, faces: Indices, part: int, parts: int, mesh_boxes: Floats) -> bool:
    """Fills in one part of the clusters' boxes in the mesh's own frame, with lanes (x, y, z, 0).

    False if that part of the faces has an index out of range, or of the vertices is not finite.
    """
    numbers, indices = vertices.reshape(-1), faces.reshape(-1)
    is_finite = True
    for at in range(len(numbers) * part // parts, len(numbers) * (part + 1) // parts):
        is_finite &= abs(numbers[np.uint64(at)]) < np.inf
    vertices, faces = with_columns(vertices, 3), with_columns(faces, 3)
    for cluster in range(len(mesh_boxes) * part // parts, len(mesh_boxes) * (part + 1) // parts):
        greatest = np.uint32(0)
        for at in range(3 * members(faces, cluster).start, 3 * members(faces, cluster).stop):
            greatest = max(greatest, indices[np.uint64(at)])
        if greatest >= len(vertices):
            return False
        low, high = empty_box()
        for index in members(faces, cluster):
            a, b, c = face_at(faces, index)
            pa, pb, pc = _vertex(vertices, a), _vertex(vertices, b), _vertex(vertices, c)
            low = minimum(minimum(minimum(pa, pb), pc), low)
            high = maximum(maximum(maximum(pa, pb), pc), high)
        store(mesh_boxes, cluster, LOW, low)
        store(mesh_boxes, cluster, HIGH, high)
    return is_finite


@kernel(read(float64), read(float64), written(uint16))
def locate(vertices: Floats, mesh_box: Floats, cells: Indices) -> None:
    """Fills in (n, 1) `cells` with each vertex's place on a Z-order curve through a box."""
    low, high = box_at(mesh_box, 0)
    last = (1 << CELL_BITS) - 1
    scale = (last + 1) / (high - low)
    for index in range(len(vertices)):
        place = minimum(maximum((_vertex(vertices, index) - low) * scale, 0), last)
        x, y, z = int(lane(place, 0)), int(lane(place, 1)), int(lane(place, 2))
        cell = 0
        for bit in range(CELL_BITS):
            cell |= (x >> bit & 1 | (y >> bit & 1) << 1 | (z >> bit & 1) << 2) << 3 * bit
        cells[index, 0] = cell


@inlined
def _projected(mesh_boxes: Floats, cluster: int, projection: Floats) -> tuple[Lanes, Lanes]:
    """Finds, by interval arithmetic, a box round all of a cluster that is past the near plane."""
    low = high = pack((0, 0, 0, 0))
    for axis in range(3):
        column = pack((projection[0, axis], projection[1, axis], 0, projection[2, axis]))
        a, b = column * mesh_boxes[cluster, LOW + axis], column * mesh_boxes[cluster, HIGH + axis]
        low, high = low + minimum(a, b), high + maximum(a, b)
    shift = pack((projection[0, 3], projection[1, 3], 0, projection[2, 3]))
    low, high = low + shift, high + shift
    near, far = max(lane(low, Z), CLIP_M), lane(high, Z)
    if far < near:
        return empty_box()
    by_near, by_far = pack((1 / near, 1 / near, 1, 1)), pack((1 / far, 1 / far, 1, 1))
    centre, slack = load(projection, 3, 0, 4), pack((SLACK_PX, SLACK_PX, 0, 0))
    return (
        minimum(low * by_near, low * by_far) + centre - slack,
        maximum(high * by_near, high * by_far) + centre + slack,
    )


@helper
def _measured(
    points: Floats, faces: Indices, cluster: int, first: Lanes, last: Lanes, outline: Floats
) -> tuple[Lanes, Lanes]:
    """Gives the box of those of a cluster's faces that reach into the image."""
    all_low, all_high = empty_box()
    for index in members(faces, cluster):
        face = face_at(faces, index)
        low, high = face_box(points, face)
        if lane(low, Z) < CLIP_M:
            _, low, high = clip(points, face, outline)
        if bits(maximum(low, first) <= minimum(high, last)) & U_AND_V == U_AND_V:
            all_low, all_high = minimum(low, all_low), maximum(high, all_high)
    return all_low, all_high


@kernel(read(float64), read(uint32), read(float64), read(float64), int64, int64, written(float64))
def frame(
    points: Floats,
    faces: Indices,
    mesh_boxes: Floats,
    projection: Floats,
    height: int,
    width: int,
    boxes: Floats,
) -> tuple[int, int, int, int]:
    """Fills in each cluster's box in the image; gives the window as (top, bottom, left, right)."""
    first, last = pack((0, 0, 0, 0)), pack((width - 1, height - 1, 0, 0))
    outline = np.empty((4, 4))
    all_low, all_high = empty_box()
    for cluster in range(len(boxes)):
        low, high = _projected(mesh_boxes, cluster, projection)
        store(boxes, cluster, LOW, low)
        store(boxes, cluster, HIGH, high)
        low, high, seen = pixels(low, high, first, last)
        widens = bits((low >= all_low) & (high <= all_high)) & U_AND_V != U_AND_V
        if seen and widens and bits(high - low >= LOOSE_BOX_PX) & U_AND_V:
            low, high = _measured(points, faces, cluster, first, last, outline)
            low, high, seen = pixels(low, high, first, last)
        if seen:
            all_low, all_high = minimum(low, all_low), maximum(high, all_high)
    if lane(all_low, U) == np.inf:
        return 0, 0, 0, 0
    top, left = int(lane(all_low, V)), int(lane(all_low, U))
    return top, int(lane(all_high, V)) + 1, left, int(lane(all_high, U)) + 1
