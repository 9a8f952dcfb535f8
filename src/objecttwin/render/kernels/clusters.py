"""Drawing a mesh by clusters: runs of consecutive faces, skipped whole if off screen or hidden.

A box is a row of eight numbers: the four lanes of its low corner, then those of its high one.
"""

from typing import Any

import numpy as np
from numba import float32, float64, int64, uint32

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.render.kernels.compiling import helper, inlined, kernel, read, written
from objecttwin.render.kernels.lanes import (
    Lanes,
    bits,
    ceil,
    lane,
    load,
    maximum,
    minimum,
    pack,
    store,
)
from objecttwin.render.kernels.triangles import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    CLIP_M,
    SLACK_PX,
    U,
    V,
    Z,
    clip,
    corner_bounds,
    draw_block,
    draw_large,
    empty_box,
)

CLUSTER_FACES = 64
LOW, HIGH = 0, 4
# Clusters are drawn from near to far, in this many steps, so that the near ones hide the rest.
DEPTH_SLABS = 8
# Up to this size, it is quicker to draw in all of a face's box than to follow its outline.
SMALL_FACE_PX = 16
# Above this size, a cluster's box is measured on its faces, if it would widen the window.
LOOSE_BOX_PX = 96


@inlined
def _members(faces: Indices, cluster: int) -> range:
    return range(cluster * CLUSTER_FACES, min((cluster + 1) * CLUSTER_FACES, len(faces)))


@inlined
def _face(faces: Indices, index: int) -> Any:
    row = np.uint64(index)  # unsigned, to spare the test for a negative index
    return faces[row, 0], faces[row, 1], faces[row, 2]


@inlined
def _vertex(vertices: Floats, index: int) -> Lanes:
    return pack((vertices[index, 0], vertices[index, 1], vertices[index, 2], 0))


@inlined
def _pixels(low: Lanes, high: Lanes, first: Lanes, last: Lanes) -> tuple[Lanes, Lanes, bool]:
    """A box cut to the pixels from `first` to `last`, and whether it holds a pixel's centre."""
    low, high = ceil(maximum(low, first)), minimum(high, last)
    return low, high, bits(low <= high) & 0b11 == 0b11


@kernel(read(float64), read(uint32), written(float64))
def bound(vertices: Floats, faces: Indices, mesh_boxes: Floats) -> None:
    """Fills in each cluster's box in the mesh's own frame, with lanes (x, y, z, 0)."""
    for cluster in range(len(mesh_boxes)):
        low, high = empty_box()
        for index in _members(faces, cluster):
            a, b, c = _face(faces, index)
            pa, pb, pc = _vertex(vertices, a), _vertex(vertices, b), _vertex(vertices, c)
            low = minimum(minimum(minimum(pa, pb), pc), low)
            high = maximum(maximum(maximum(pa, pb), pc), high)
        store(mesh_boxes, cluster, LOW, low)
        store(mesh_boxes, cluster, HIGH, high)


@inlined
def _projected(mesh_boxes: Floats, cluster: int, projection: Floats) -> tuple[Lanes, Lanes]:
    """A box that holds the points of all in a cluster that is past the near plane."""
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
    centre, slack = load(projection, 3, 0), pack((SLACK_PX, SLACK_PX, 0, 0))
    return (
        minimum(low * by_near, low * by_far) + centre - slack,
        maximum(high * by_near, high * by_far) + centre + slack,
    )


@helper
def _measured(
    points: Floats, faces: Indices, cluster: int, first: Lanes, last: Lanes, outline: Floats
) -> tuple[Lanes, Lanes]:
    """The box of those pixels that a cluster's faces can touch."""
    all_low, all_high = empty_box()
    for index in _members(faces, cluster):
        face = _face(faces, index)
        low, high = corner_bounds(points, face)
        if lane(low, Z) < CLIP_M:
            if lane(high, Z) < CLIP_M:
                continue
            _, low, high = clip(points, face, outline)
        if bits(maximum(low, first) <= minimum(high, last)) & 0b11 == 0b11:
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
    """Fills in each cluster's box in the image; gives their union as (top, bottom, left, right)."""
    first, last = pack((0, 0, 0, 0)), pack((width - 1, height - 1, 0, 0))
    outline = np.empty((4, 4))
    all_low, all_high = empty_box()
    for cluster in range(len(boxes)):
        low, high = _projected(mesh_boxes, cluster, projection)
        store(boxes, cluster, LOW, low)
        store(boxes, cluster, HIGH, high)
        low, high, seen = _pixels(low, high, first, last)
        widens = bits((low >= all_low) & (high <= all_high)) & 0b11 != 0b11
        if seen and widens and bits(high - low >= LOOSE_BOX_PX) & 0b11:
            low, high = _measured(points, faces, cluster, first, last, outline)
            low, high, seen = _pixels(low, high, first, last)
        if seen:
            all_low, all_high = minimum(low, all_low), maximum(high, all_high)
    if lane(all_low, U) == np.inf:
        return 0, 0, 0, 0
    top, left = int(lane(all_low, V)), int(lane(all_low, U))
    return top, int(lane(all_high, V)) + 1, left, int(lane(all_high, U)) + 1


@inlined
def _hidden(
    low: Lanes, high: Lanes, nearest_m: float, depth_m: Floats32, top: int, left: int
) -> bool:
    """Whether every pixel in a box already has something nearer than `nearest_m`."""
    columns = range(int(lane(low, U)) - left, int(lane(high, U)) - left + 1, BLOCK_WIDTH)
    for row in range(int(lane(low, V)) - top, int(lane(high, V)) - top + 1):
        farthest = load(depth_m, row, columns.start)
        for column in columns:
            farthest = maximum(load(depth_m, row, column), farthest)
        if bits(farthest >= nearest_m):
            return False
    return True


@inlined
def _sift(
    points: Floats,
    faces: Indices,
    cluster: int,
    first: Lanes,
    last: Lanes,
    kept: Any,
    boxes: Floats,
) -> int:
    """Lists the faces whose box holds a pixel's centre, with no branch to mispredict."""
    count = 0
    for index in _members(faces, cluster):
        low, high = corner_bounds(points, _face(faces, index))
        if lane(low, Z) < CLIP_M:
            if lane(high, Z) < CLIP_M:
                continue
            low, high = first, last
        low, high, seen = _pixels(low, high, first, last)
        kept[np.uint64(count)] = index
        store(boxes, count, LOW, low)
        store(boxes, count, HIGH, high)
        count += seen
    return count


@helper
def _near_to_far(boxes: Floats, first: Lanes, last: Lanes) -> Any:
    """The clusters in view, by slabs of depth; within one, in the order that memory has them."""
    seen, count = np.empty(len(boxes), np.int64), 0
    near, far = np.inf, -np.inf
    for cluster in range(len(boxes)):
        if _pixels(load(boxes, cluster, LOW), load(boxes, cluster, HIGH), first, last)[2]:
            seen[count], count = cluster, count + 1
            near, far = min(near, boxes[cluster, LOW + Z]), max(far, boxes[cluster, LOW + Z])
    order, placed = np.empty(count, np.int64), 0
    for slab in range(1, DEPTH_SLABS + 1):
        limit, waiting = near + (far - near) * slab / DEPTH_SLABS, 0
        for cluster in seen[: count - placed]:
            if slab < DEPTH_SLABS and boxes[cluster, LOW + Z] > limit:
                seen[waiting], waiting = cluster, waiting + 1
            else:
                order[placed], placed = cluster, placed + 1
    return order


@kernel(read(float64), read(uint32), read(float64), int64, int64, written(float32))
def draw(
    points: Floats, faces: Indices, boxes: Floats, top: int, left: int, depth_m: Floats32
) -> None:
    """Draws the mesh in a padded depth buffer."""
    height, width = depth_m.shape[0] - BLOCK_HEIGHT + 1, depth_m.shape[1] - BLOCK_WIDTH + 1
    first, last = pack((left, top, 0, 0)), pack((left + width - 1, top + height - 1, 0, 0))
    kept, face_boxes = np.empty(CLUSTER_FACES, np.int64), np.empty((CLUSTER_FACES, 8))
    outline = np.empty((4, 4))
    for cluster in _near_to_far(boxes, first, last):
        low, high, _ = _pixels(load(boxes, cluster, LOW), load(boxes, cluster, HIGH), first, last)
        if _hidden(low, high, boxes[cluster, LOW + Z] * (1 - 1e-6), depth_m, top, left):
            continue
        for at in range(_sift(points, faces, cluster, first, last, kept, face_boxes)):
            face = _face(faces, kept[at])
            u0, v = face_boxes[at, LOW + U], face_boxes[at, LOW + V]
            u1, v1 = face_boxes[at, HIGH + U], face_boxes[at, HIGH + V]
            if u1 - u0 < BLOCK_WIDTH and v1 - v < BLOCK_HEIGHT:
                draw_block(points, face, u0, v, depth_m, top, left)
            elif u1 - u0 > SMALL_FACE_PX and v1 - v > SMALL_FACE_PX:
                draw_large(points, face, first, last, outline, depth_m)
            else:
                while v <= v1:
                    u = u0
                    while u <= u1:
                        draw_block(points, face, u, v, depth_m, top, left)
                        u += BLOCK_WIDTH
                    v += BLOCK_HEIGHT
