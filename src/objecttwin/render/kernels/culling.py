"""Taking clusters from near to far, and finding what is already hidden."""

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.lanes import Lanes, bits, lane, load, maximum
from objecttwin.render.kernels.clusters import LOW, box_at, pixels
from objecttwin.render.kernels.triangles import SHY, U, V, Z

# More slabs hide more, but read memory in shorter runs.
DEPTH_SLABS = 32
# The pixels of a row that are read at once.
STRIP_WIDTH = 16


@inlined
def sort_clusters(boxes: Floats, first: Lanes, last: Lanes, queue: Indices, ends: Indices) -> None:
    """Lists the clusters in view, by slab, in the first of three rows. Notes each slab's end."""
    count, near_m, far_m = 0, np.inf, -np.inf
    for cluster in range(len(boxes)):
        low, high = box_at(boxes, cluster)
        if pixels(low, high, first, last)[2]:
            queue[1, count], count = cluster, count + 1
            near_m, far_m = min(near_m, lane(low, Z)), max(far_m, lane(low, Z))
    for slab in range(DEPTH_SLABS):
        ends[0, slab] = 0
    scale = DEPTH_SLABS / (far_m - near_m)
    for at in range(count):
        depth = (boxes[queue[1, at], LOW + Z] - near_m) * scale
        queue[2, at] = min(depth, DEPTH_SLABS - 1) if depth > 0 else 0
        ends[0, queue[2, at]] += 1
    total = 0
    for slab in range(DEPTH_SLABS):
        ends[0, slab], total = total, total + ends[0, slab]
    for at in range(count):
        queue[0, ends[0, queue[2, at]]] = queue[1, at]
        ends[0, queue[2, at]] += 1


@inlined
def is_hidden(boxes: Floats, cluster: int, first: Lanes, last: Lanes, depth_m: Floats32) -> bool:
    """Whether every pixel of a cluster's box already has something nearer."""
    low, high = box_at(boxes, cluster)
    nearest_m = lane(low, Z) * SHY
    low, high, _ = pixels(low, high, first, last)
    low, high = low - first, high - first
    rows, columns = (int(lane(low, V)), int(lane(high, V))), (int(lane(low, U)), int(lane(high, U)))
    return is_covered(depth_m, rows, columns, nearest_m)


@inlined
def is_covered(
    depth_m: Floats32, rows: tuple[int, int], columns: tuple[int, int], nearest_m: float
) -> bool:
    """Whether all pixels from the first to the last row and column have something nearer."""
    (top, bottom), (left, right) = rows, columns
    for column in range(left, right + 1, STRIP_WIDTH):
        wanted = (2 << min(right - column, STRIP_WIDTH)) - 1
        farthest_m = load(depth_m, bottom, column, STRIP_WIDTH)
        if bits(farthest_m >= nearest_m) & wanted:  # most that show do so in any row
            return False
        for row in range(top, bottom, 2):
            upper_m = load(depth_m, row, column, STRIP_WIDTH)
            lower_m = load(depth_m, row + 1, column, STRIP_WIDTH)
            farthest_m = maximum(maximum(upper_m, lower_m), farthest_m)
        if bits(farthest_m >= nearest_m) & wanted:
            return False
    return True
