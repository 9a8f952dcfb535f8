"""Each point's partner in another small cloud, by place and by facing."""

import numpy as np
from numba import boolean, float64, int64

from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.compiled.compiling import kernel, read, written

# A partner's number rides in the last bits of its cost, so that one minimum finds both.
MOST_POINTS = 4096


@kernel(read(float64), read(float64), float64, boolean, int64[::1], written(float64))
def find_partners(
    cloud: Floats,
    others: Floats,
    crossing: float,
    is_signed: bool,
    partners: Integers,
    gaps: Floats,
) -> None:
    """Tries every pair. A partner at right angles counts as `crossing` farther away, and if the
    normals' signs count, one that faces the other way as farther still.

    Fills in (3, n) `gaps`: the squared distance across the partner's plane, the whole squared
    distance, and the normals' squared cosine, which is 0 for one that faces the other way.
    """
    back = np.float32(-1 if is_signed else 1)
    count = min(len(others), MOST_POINTS)
    runs, costs = np.empty((6, count), np.float32), np.empty(count, np.float32)
    for other in range(count):
        for run in range(6):
            runs[run, other] = others[other, run]
    bits, penalty, one = costs.view(np.int32), np.float32(crossing * crossing), np.float32(1.001)
    xs, ys, zs, us, vs, ws = runs[0], runs[1], runs[2], runs[3], runs[4], runs[5]
    for at in range(len(cloud)):
        x, y, z = np.float32(cloud[at, 0]), np.float32(cloud[at, 1]), np.float32(cloud[at, 2])
        u, v, w = np.float32(cloud[at, 3]), np.float32(cloud[at, 4]), np.float32(cloud[at, 5])
        for other in range(count):
            dx, dy, dz = xs[other] - x, ys[other] - y, zs[other] - z
            cosine = us[other] * u + vs[other] * v + ws[other] * w
            alike = cosine * (cosine if cosine > 0 else back * cosine)
            costs[other] = dx * dx + dy * dy + dz * dz + penalty * (one - alike)
        least = np.int32(2**31 - 1)
        for other in range(count):
            least = min(least, np.int32(bits[other] & np.int32(-MOST_POINTS) | np.int32(other)))
        partners[at] = best = least & (MOST_POINTS - 1)
        across, whole, facing = 0.0, 0.0, 0.0
        for axis in range(3):
            offset = cloud[at, axis] - others[best, axis]
            across += offset * others[best, 3 + axis]
            whole += offset * offset
            facing += cloud[at, 3 + axis] * others[best, 3 + axis]
        gaps[0, at], gaps[1, at] = across * across, whole
        gaps[2, at] = facing * facing * (facing > 0 or not is_signed)
