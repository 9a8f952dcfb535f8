"""Where in an image a mesh's clusters lie, and so which window of it they can touch."""

import numpy as np
from numba import float64, int64, uint32

from objecttwin.geometry.arrays import Floats, Indices, Integers
from objecttwin.geometry.compiled.arrays import borrowed, scratch
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    lane,
    maximum,
    minimum,
    pack,
    store,
)
from objecttwin.render.kernels.clusters import (
    CLUSTER_FACES,
    HIGH,
    LOW,
    U_AND_V,
    Columns,
    box_at,
    columns_of,
    pixels,
)
from objecttwin.render.kernels.triangles import (
    CLIP_M,
    POINTS_COLUMNS,
    POINTS_ROWS,
    SLACK_PX,
    U,
    V,
    Z,
    clip,
    empty_box,
    face_box,
    project,
)

# A cluster above this size is measured face by face, if it would widen the window by this share.
LOOSE_BOX_PX, LOOSE_SHARE = 96, 0.15


@inlined
def _projected(mesh_boxes: Floats, cluster: int, columns: Columns) -> tuple[Lanes, Lanes]:
    """Finds, by interval arithmetic, a box round all of a cluster that is past the near plane."""
    low = high = pack((0, 0, 0, 0))
    for axis in range(3):
        column = columns[axis]
        a, b = column * mesh_boxes[cluster, LOW + axis], column * mesh_boxes[cluster, HIGH + axis]
        low, high = low + minimum(a, b), high + maximum(a, b)
    low, high = low + columns[3], high + columns[3]
    near, far = max(lane(low, Z), CLIP_M), lane(high, Z)
    if far < near:
        return empty_box()
    by_near, by_far = pack((1 / near, 1 / near, 1, 1)), pack((1 / far, 1 / far, 1, 1))
    centre, slack = columns[4], pack((SLACK_PX, SLACK_PX, 0, 0))
    return (
        minimum(low * by_near, low * by_far) + centre - slack,
        maximum(high * by_near, high * by_far) + centre + slack,
    )


@inlined
def _list_members(faces: Indices, cluster: int, listed: Indices) -> int:
    """Lists a cluster's faces, and gives how many. The mesh's last one fills any spare places."""
    start = cluster * CLUSTER_FACES
    for at in range(CLUSTER_FACES):
        listed[0, at] = min(start + at, len(faces) - 1)
    return min(CLUSTER_FACES, len(faces) - start)


@inlined
def _measured(
    points: Floats, count: int, first: Lanes, last: Lanes, outline: Floats
) -> tuple[Lanes, Lanes]:
    """Gives the box of those projected faces that reach into the image."""
    all_low, all_high = empty_box()
    for face in range(count):
        low, high = face_box(points, face)
        if lane(low, Z) < CLIP_M:
            _, low, high = clip(points, face, outline)
        if bits(maximum(low, first) <= minimum(high, last)) & U_AND_V == U_AND_V:
            all_low, all_high = minimum(low, all_low), maximum(high, all_high)
    return all_low, all_high


@kernel(
    *(read(float64), read(uint32), read(float64), read(float64), int64, int64),
    *(written(float64), written(int64)),
)
def frame(
    vertices: Floats,
    faces: Indices,
    mesh_boxes: Floats,
    projections: Floats,
    height: int,
    width: int,
    boxes: Floats,
    windows: Integers,
) -> None:
    """Fills in each view's window, as (top, bottom, left, right), and its clusters' image boxes.

    The views' rows follow each other, in `projections` and in `boxes`.
    """
    vertices, faces, mesh_boxes = borrowed(vertices, 3), borrowed(faces, 3), borrowed(mesh_boxes, 8)
    first, last = pack((0, 0, 0, 0)), pack((width - 1, height - 1, 0, 0))
    outline, points = scratch(4, 4, np.float64), scratch(POINTS_ROWS, POINTS_COLUMNS, np.float64)
    listed, loose = scratch(1, CLUSTER_FACES, np.int32), np.empty(len(mesh_boxes), np.int64)
    for view in range(len(windows)):
        projection = borrowed(projections[4 * view :], 4)
        columns = columns_of(projection)
        own, count = borrowed(boxes[view * len(mesh_boxes) :], 8), 0
        all_low, all_high = empty_box()
        for cluster in range(len(mesh_boxes)):
            low, high = _projected(mesh_boxes, cluster, columns)
            store(own, cluster, LOW, low)
            store(own, cluster, HIGH, high)
            low, high, seen = pixels(low, high, first, last)
            if seen and bits(high - low >= LOOSE_BOX_PX) & U_AND_V:
                loose[count], count = cluster, count + 1
            elif seen:
                all_low, all_high = minimum(low, all_low), maximum(high, all_high)
        margin = maximum(all_high - all_low, 0) * LOOSE_SHARE
        least, most = all_low - margin, all_high + margin
        for at in range(count):
            low, high, seen = pixels(*box_at(own, loose[at]), first, last)
            if bits((low >= least) & (high <= most)) & U_AND_V != U_AND_V:
                members = _list_members(faces, loose[at], listed)
                project(vertices, faces, projection, listed, members, points)
                low, high = _measured(points, members, first, last, outline)
                low, high, seen = pixels(low, high, first, last)
            if seen:
                all_low, all_high = minimum(low, all_low), maximum(high, all_high)
                least, most = minimum(low, least), maximum(high, most)
        if lane(all_low, U) == np.inf:
            all_low, all_high = first, first - 1
        windows[view, 0], windows[view, 1] = lane(all_low, V), lane(all_high, V) + 1
        windows[view, 2], windows[view, 3] = lane(all_low, U), lane(all_high, U) + 1
