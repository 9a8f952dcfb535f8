"""Projecting a cluster's rough corners in float32, 16 faces at once, with a bound on the error."""

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    converted,
    fused,
    lane,
    load,
    magnitude,
    pack,
    store,
)
from objecttwin.render.kernels.clusters import CLUSTER_FACES, HIGH, LOW, ROUGH_STEPS, Columns
from objecttwin.render.kernels.triangles import CLIP_M, U, V, Z

ROUGH_LANES = 16
# As shares of a sum's terms: half a step with float32's roundings, and float64's roundings.
_ROUGH_ERROR, _EXACT_ERROR = 1e-5, 1e-15
_LEAST_SLACK_PX, _MOST_SLACK_PX = 1e-4, 0.05
_FARTHEST_M = 1e30


@inlined
def aim(
    mesh_boxes: Floats, cluster: int, columns: Columns, origin: Lanes, near_m: float, lens: Floats32
) -> tuple[float, float]:
    """Fills in (4, 4) `lens`, whose rows take a rough (x, y, z, 1) to (u z, v z, 0, z).

    Here u and v count from the pixel `origin`, which keeps them small. Gives how far a corner may
    then lie from its exact point, in pixels and in depth. The first is inf where rough corners are
    of no use: in a cluster that reaches the near plane, or is vast.
    """
    centre, corner = columns[4] - origin, columns[3]
    # The summed sizes of the terms, in the rough sums and in the exact ones.
    rough, exact = pack((0, 0, 0, 0)), magnitude(corner)
    for axis in range(3):
        low, high = mesh_boxes[cluster, LOW + axis], mesh_boxes[cluster, HIGH + axis]
        term, side = columns[axis] * low, columns[axis] * (high - low)
        side = fused(centre, lane(side, Z), side)
        store(lens, axis, 0, converted(side * (1 / ROUGH_STEPS), np.float32))
        corner, rough, exact = corner + term, rough + magnitude(side), exact + magnitude(term)
    corner = fused(centre, lane(corner, Z), corner)
    store(lens, 3, 0, converted(corner, np.float32))
    rough, exact = rough + magnitude(corner), fused(magnitude(centre), lane(exact, Z), exact)
    error = _ROUGH_ERROR * rough + _EXACT_ERROR * exact
    slack_m, inverse = lane(error, Z), 1 / near_m
    slack = fused(rough, slack_m * inverse, error) * inverse
    slack_px = lane(slack, U) + lane(slack, V) + _LEAST_SLACK_PX
    is_fit = CLIP_M < near_m < _FARTHEST_M and slack_m < near_m / 100 and slack_px < _MOST_SLACK_PX
    return slack_px if is_fit else np.inf, slack_m


@inlined
def rough_points(
    rough: Indices, cluster: int, at: int, lens: Floats32
) -> tuple[Lanes, Lanes, Lanes]:
    """Gives (u, v, z) of one corner, of the faces whose x starts at this column of `rough`."""
    x = converted(load(rough, cluster, at, ROUGH_LANES), np.float32)
    y = converted(load(rough, cluster, at + CLUSTER_FACES, ROUGH_LANES), np.float32)
    z = converted(load(rough, cluster, at + 2 * CLUSTER_FACES, ROUGH_LANES), np.float32)
    u = fused(x, lens[0, U], fused(y, lens[1, U], fused(z, lens[2, U], lens[3, U])))
    v = fused(x, lens[0, V], fused(y, lens[1, V], fused(z, lens[2, V], lens[3, V])))
    depth = fused(x, lens[0, Z], fused(y, lens[1, Z], fused(z, lens[2, Z], lens[3, Z])))
    inverse = 1 / depth
    return u * inverse, v * inverse, depth
