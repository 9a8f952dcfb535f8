"""Drawing a mesh: rough arithmetic picks the pixels, and exact arithmetic fills them."""

import numpy as np
from numba import float32, float64, int32, int64, uint16, uint32

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers
from objecttwin.geometry.compiled.arrays import borrowed, scratch
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.gathering import first_bit
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    lane,
    pack,
    prefetch,
    repeated,
    store,
)
from objecttwin.render.kernels.clusters import (
    CLUSTER_FACES,
    LOW,
    ROUGH_COLUMNS,
    box_at,
    columns_of,
    pixels,
)
from objecttwin.render.kernels.culling import (
    DEPTH_SLABS,
    STRIP_WIDTH,
    is_hidden,
    sort_clusters,
)
from objecttwin.render.kernels.painting import Canvas, paint_face
from objecttwin.render.kernels.rough import aim
from objecttwin.render.kernels.samples import list_samples, paint_samples
from objecttwin.render.kernels.spans import MOST_SPANS, SMALL_PX, trace
from objecttwin.render.kernels.triangles import (
    BLOCK_HEIGHT,
    EXACT_LANES,
    POINTS_COLUMNS,
    POINTS_ROWS,
    U,
    V,
    Z,
    project,
)

# The spare rows and columns of a depth buffer: blocks and scans may run past a window's edge.
PADDING = (BLOCK_HEIGHT - 1, STRIP_WIDTH - 1)
# Faces wait to be painted, while their vertices are fetched, until there are so many of them or of
# their samples. The tables have room for one cluster more.
WAITING_FACES, WAITING_SAMPLES = POINTS_COLUMNS - CLUSTER_FACES - EXACT_LANES, 192
_SAMPLE_COLUMNS = WAITING_SAMPLES + MOST_SPANS * SMALL_PX + EXACT_LANES
_SPAN_COLUMNS, _PLACES = MOST_SPANS + 16, WAITING_FACES * CLUSTER_FACES


@inlined
def _draw_clusters(
    mesh: tuple[Floats, Indices, Floats, Indices],
    projection: Floats,
    boxes: Floats,
    clusters: Indices,
    first: Lanes,
    last: Lanes,
    canvas: Canvas,
    samples: Indices,
) -> None:
    (vertices, faces, mesh_boxes, rough), columns = mesh, columns_of(projection)
    lens, outline = scratch(4, 4, np.float32), scratch(4, 4, np.float64)
    spans, nearest_m = scratch(4, _SPAN_COLUMNS, np.int32), scratch(1, _SPAN_COLUMNS, np.float32)
    samples = borrowed(samples, _SAMPLE_COLUMNS)
    points = scratch(POINTS_ROWS, POINTS_COLUMNS, np.float64)
    # The waiting faces, then where among them the large ones are, and where each sample's face is.
    waiting, places = scratch(2, POINTS_COLUMNS, np.int32), scratch(1, _PLACES, np.uint8)
    base = sample_count = face_count = large_count = np.int64(0)  # a literal would compile twice
    for turn in range(len(clusters)):
        cluster = np.int64(clusters[turn])
        ahead = np.int64(clusters[min(turn + 2, len(clusters) - 1)])
        prefetch(mesh_boxes, ahead, 0)
        prefetch(boxes, ahead, 0)
        low, _, _ = pixels(*box_at(boxes, cluster), first, last)
        low = pack((lane(low, U), lane(low, V), 0, 0))
        slack = aim(mesh_boxes, cluster, columns, low, boxes[cluster, LOW + Z], lens)
        if slack[0] < np.inf:
            used, large = trace(
                rough,
                faces,
                cluster,
                ahead,
                lens,
                slack,
                low - first,
                last - low,
                canvas[0],
                spans,
                nearest_m,
                base,
            )
            sample_count, small = list_samples(
                spans, nearest_m, used, canvas[0], samples, sample_count
            )
        else:
            members = len(faces) - cluster * CLUSTER_FACES
            small, large = 0, -1 if members >= CLUSTER_FACES else (1 << members) - 1

        chosen = small | large
        while chosen:
            member = first_bit(chosen)
            face = cluster * CLUSTER_FACES + member
            waiting[0, np.uint64(face_count)] = face
            places[0, np.uint64(base + member)] = face_count
            for corner in range(3):
                # Both ends, since one vertex in four lies across two cache lines.
                vertex = faces[np.uint64(face), corner]
                prefetch(vertices, vertex, 0)
                prefetch(vertices, vertex, 2)
            if large >> member & 1:
                waiting[1, large_count], large_count = face_count, large_count + 1
            face_count, chosen = face_count + 1, chosen & chosen - 1
        base = base + CLUSTER_FACES if small | large else base
        has_room = face_count < WAITING_FACES and sample_count < WAITING_SAMPLES
        if has_room and turn + 1 < len(clusters):
            continue

        store(waiting, 0, face_count, repeated(waiting[0, 0], EXACT_LANES))
        project(vertices, faces, projection, waiting, face_count, points)
        if sample_count:
            paint_samples(points, waiting, places, samples, sample_count, first, canvas)
        for at in range(large_count):
            paint_face(points, waiting, np.int64(waiting[1, at]), first, last, outline, canvas)
        base = sample_count = face_count = large_count = np.int64(0)


@kernel(
    *(read(float64), read(uint32), read(float64), read(uint16), read(int32)),
    *(read(float64), read(float64), read(int64), written(float32), written(int32)),
)
def draw(
    vertices: Floats,
    faces: Indices,
    mesh_boxes: Floats,
    rough: Indices,
    numbers: Indices,
    projections: Floats,
    all_boxes: Floats,
    windows: Integers,
    depths_m: Floats32,
    all_seen: Indices,
) -> None:
    """Draws each view's window, given the boxes and windows from `frame`.

    Each view has an equal share of the rows of `depths_m`, and of `all_seen` if there are
    `numbers`, with room for its window and `PADDING`.
    """
    mesh = (
        borrowed(vertices, 3),
        borrowed(faces, 3),
        borrowed(mesh_boxes, 8),
        borrowed(rough, ROUGH_COLUMNS),
    )
    clusters, rows = len(rough), len(depths_m) // len(windows)
    queue, ends = np.empty((3, clusters), np.uint32), scratch(1, DEPTH_SLABS, np.int64)
    samples = np.empty((2, _SAMPLE_COLUMNS), np.int32)  # too large for a thread's stack
    for view in range(len(windows)):
        projection = borrowed(projections[4 * view :], 4)
        boxes = borrowed(all_boxes[view * clusters : (view + 1) * clusters], 8)
        depth_m = borrowed(depths_m[view * rows :], depths_m.shape[1])
        canvas = depth_m, borrowed(all_seen[view * rows :], depths_m.shape[1]), borrowed(numbers, 1)
        first = pack((windows[view, 2], windows[view, 0], 0, 0))
        last = pack((windows[view, 3] - 1, windows[view, 1] - 1, 0, 0))
        sort_clusters(boxes, first, last, queue, ends)
        for slab in range(DEPTH_SLABS):
            count = 0
            for at in range(ends[0, slab - 1] if slab else 0, ends[0, slab]):
                queue[1, count] = queue[0, at]
                count += not is_hidden(boxes, queue[0, at], first, last, depth_m)
            _draw_clusters(mesh, projection, boxes, queue[1, :count], first, last, canvas, samples)
