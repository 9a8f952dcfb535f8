"""Drawing a mesh: its clusters from near to far, skipping what is off screen or already hidden."""

import numpy as np
from numba import float32, float64, int64, uint32

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers
from objecttwin.geometry.compiled.compiling import helper, inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    lane,
    load,
    maximum,
    pack,
    prefetch,
    store,
    with_columns,
)
from objecttwin.render.kernels.clusters import (
    CLUSTER_FACES,
    HIGH,
    LOW,
    box_at,
    face_at,
    members,
    pixels,
)
from objecttwin.render.kernels.triangles import (
    BLOCK_HEIGHT,
    BLOCK_WIDTH,
    CLIP_M,
    Face,
    U,
    V,
    Z,
    draw_block,
    draw_large,
    draw_tiny,
    face_box,
)

SCAN_WIDTH = 8
# The spare rows and columns of a depth buffer: blocks and scans may run past a window's edge.
PADDING = (BLOCK_HEIGHT - 1, SCAN_WIDTH - 1)
# More slabs hide more, but read memory in shorter runs.
DEPTH_SLABS = 4
# Up to this size, it is quicker to draw in all of a face's box than to follow its outline.
SMALL_FACE_PX = 16
# Faces of up to about this width mostly fit in 2 x 2 pixels.
TINY_FACE_PX = 2.2
# Hidden means farther by more than any rounding.
SHY = 1 - 1e-6
# A sifted face's row: its box of pixels, then its least z.
NEAREST = 8


@inlined
def _hidden(boxes: Floats, cluster: int, first: Lanes, last: Lanes, depth_m: Floats32) -> bool:
    """Whether every pixel of a cluster's box already has something nearer."""
    low, high, _ = pixels(*box_at(boxes, cluster), first, last)
    low, high, nearest_m = low - first, high - first, boxes[cluster, LOW + Z] * SHY
    for row in range(int(lane(low, V)), int(lane(high, V)) + 1):
        farthest_m = load(depth_m, row, int(lane(low, U)), SCAN_WIDTH)
        for column in range(int(lane(low, U)) + SCAN_WIDTH, int(lane(high, U)) + 1, SCAN_WIDTH):
            farthest_m = maximum(load(depth_m, row, column, SCAN_WIDTH), farthest_m)
        if bits(farthest_m >= nearest_m):
            return False
    return True


@inlined
def _sift(
    points: Floats,
    faces: Indices,
    cluster: int,
    first: Lanes,
    last: Lanes,
    kept: Integers,
    sifted: Floats,
) -> tuple[int, bool]:
    """Lists the faces whose box holds a pixel's centre; gives how many, and if most are tiny."""
    count, sizes = 0, pack((0, 0, 0, 0))
    for index in members(faces, cluster):
        low, high = face_box(points, face_at(faces, index))
        sizes = sizes + (high - low)
        if lane(low, Z) < CLIP_M:
            if lane(high, Z) < CLIP_M:
                continue
            low, high = first, last
        # Every face is written, and the next overwrites a miss: a branch would be mispredicted.
        kept[np.uint64(count)], sifted[np.uint64(count), NEAREST] = index, lane(low, Z)
        low, high, seen = pixels(low, high, first, last)
        store(sifted, count, LOW, low)
        store(sifted, count, HIGH, high)
        count += seen
    return count, lane(sizes, U) + lane(sizes, V) < 2 * TINY_FACE_PX * CLUSTER_FACES


@inlined
def _draw_small(
    points: Floats, face: Face, sifted: Floats, at: int, depth_m: Floats32, top: int, left: int
) -> None:
    """Draws a face in each block of its box where it is not already hidden."""
    nearest_m, v = sifted[at, NEAREST] * SHY, sifted[at, LOW + V]
    while v <= sifted[at, HIGH + V]:
        u = sifted[at, LOW + U]
        while u <= sifted[at, HIGH + U]:
            row, column = int(v) - top, int(u) - left
            upper_m = load(depth_m, row, column, BLOCK_WIDTH)
            if bits(maximum(upper_m, load(depth_m, row + 1, column, BLOCK_WIDTH)) >= nearest_m):
                draw_block(points, face, u, v, depth_m, top, left)
            u += BLOCK_WIDTH
        v += BLOCK_HEIGHT


@inlined
def _look_ahead(points: Floats, faces: Indices, clusters: Integers, turn: int, at: int) -> None:
    """Fetches a face of the cluster after next, and the points of one in the next."""
    final = len(clusters) - 1
    prefetch(faces, clusters[min(turn + 2, final)] * CLUSTER_FACES + at, 0)
    index = clusters[min(turn + 1, final)] * CLUSTER_FACES + at
    a, _, c = face_at(faces, min(index, len(faces) - 1))
    prefetch(points, a, 0)
    prefetch(points, c, 0)


@helper
def _draw_clusters(
    points: Floats, faces: Indices, clusters: Integers, first: Lanes, last: Lanes, depth_m: Floats32
) -> None:
    points, faces = with_columns(points, 4), with_columns(faces, 3)
    top, left = int(lane(first, V)), int(lane(first, U))
    kept, sifted = np.empty(CLUSTER_FACES, np.int64), np.empty((CLUSTER_FACES, 12))
    outline = np.empty((4, 4))
    for turn in range(len(clusters)):
        count, mostly_tiny = _sift(points, faces, clusters[turn], first, last, kept, sifted)
        for at in range(count):
            _look_ahead(points, faces, clusters, turn, at)
            face, u, v = face_at(faces, kept[at]), sifted[at, LOW + U], sifted[at, LOW + V]
            size_px = load(sifted, at, HIGH, 2) - load(sifted, at, LOW, 2)
            if mostly_tiny and not bits(size_px >= 2):
                draw_tiny(points, face, u, v, depth_m, top, left)
            elif bits(size_px <= SMALL_FACE_PX):
                _draw_small(points, face, sifted, at, depth_m, top, left)
            else:
                draw_large(points, face, first, last, outline, depth_m)


@kernel(read(float64), read(uint32), read(float64), int64, int64, written(float32))
def draw(
    points: Floats, faces: Indices, boxes: Floats, top: int, left: int, depth_m: Floats32
) -> None:
    """Draws the mesh in a depth buffer with `PADDING`, given its clusters' boxes in the image."""
    height, width = depth_m.shape[0] - PADDING[0], depth_m.shape[1] - PADDING[1]
    first, last = pack((left, top, 0, 0)), pack((left + width - 1, top + height - 1, 0, 0))
    waiting, ready = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    count, near_m, far_m = 0, np.inf, -np.inf
    for cluster in range(len(boxes)):
        if pixels(*box_at(boxes, cluster), first, last)[2]:
            waiting[count], count = cluster, count + 1
            z_m = boxes[cluster, LOW + Z]
            near_m, far_m = min(near_m, z_m), max(far_m, z_m)

    for slab in range(1, DEPTH_SLABS + 1):
        limit_m = near_m + (far_m - near_m) * slab / DEPTH_SLABS if slab < DEPTH_SLABS else np.inf
        later = now = 0
        for cluster in waiting[:count]:
            if boxes[cluster, LOW + Z] > limit_m:
                waiting[later], later = cluster, later + 1
            elif not _hidden(boxes, cluster, first, last, depth_m):
                ready[now], now = cluster, now + 1
        _draw_clusters(points, faces, ready[:now], first, last, depth_m)
        count = later
