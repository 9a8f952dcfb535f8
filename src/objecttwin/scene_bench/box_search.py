"""The axes of the box of least volume round a convex hull, by branch and bound over rotations.

A box's turns are those of a cube, so its rotation has a Gibbs vector (axis times the tangent of
half the angle) within tan(pi / 8) of zero on each axis. That cube is halved again and again, and
a cell is dropped once no box in it can beat the best so far.
"""

import math

import numpy as np
from numba import njit

from objecttwin.geometry.arrays import Floats, Indices

_LEVELS = 28
# By this level a cell is a quarter of a degree wide, and a sixth as many are followed. A long or
# flat body gets there later, since its volume has narrow valleys.
_FINE_LEVEL = 8
# A cell must promise this share of the volume to be searched.
_GAIN = 1e-8


@njit(inline="always")
def _measure(
    points: Floats, starts: Indices, neighbours: Indices, axes: Floats, ends: Indices, spans: Floats
) -> None:
    """Climbs from `ends` to the farthest vertex each way along each row of `axes`.

    Row i of `spans` becomes the step between axis i's two ends, in the box's own axes.
    """
    for end in range(6):
        sign = 1.0 - 2 * (end % 2)
        x, y, z = sign * axes[end // 2, 0], sign * axes[end // 2, 1], sign * axes[end // 2, 2]
        at, last = ends[end], -1
        reach = x * points[at, 0] + y * points[at, 1] + z * points[at, 2]
        while at != last:
            last = at
            for edge in range(starts[last], starts[last + 1]):
                other = neighbours[edge]
                further = x * points[other, 0] + y * points[other, 1] + z * points[other, 2]
                if further > reach:
                    at, reach = other, further
        ends[end] = at
    for i in range(3):
        high, low = ends[2 * i], ends[2 * i + 1]
        x, y = points[high, 0] - points[low, 0], points[high, 1] - points[low, 1]
        z = points[high, 2] - points[low, 2]
        for j in range(3):
            spans[i, j] = x * axes[j, 0] + y * axes[j, 1] + z * axes[j, 2]


@njit(inline="always")
def _least_share(spans: Floats, turn_rad: float) -> float:
    """A lower bound on the volume's share that is left after any turn of up to this angle.

    The box must still hold the same six vertices, so each side keeps at least its span's
    projection. The bound is that product's slope, less all that its curvature could add.
    """
    xy, xz = spans[0, 1] / spans[0, 0], spans[0, 2] / spans[0, 0]
    yx, yz = spans[1, 0] / spans[1, 1], spans[1, 2] / spans[1, 1]
    zx, zy = spans[2, 0] / spans[2, 2], spans[2, 1] / spans[2, 2]
    tx, ty = math.sqrt(xy * xy + xz * xz), math.sqrt(yx * yx + yz * yz)
    tz = math.sqrt(zx * zx + zy * zy)
    bend = turn_rad * turn_rad / 2
    a, b = tx * turn_rad + bend * (1 + tx), ty * turn_rad + bend * (1 + ty)
    c = tz * turn_rad + bend * (1 + tz)
    if a >= 1 or b >= 1 or c >= 1:
        return 0.0
    slope = math.sqrt((yz - zy) * (yz - zy) + (zx - xz) * (zx - xz) + (xy - yx) * (xy - yx))
    together = 1 - slope * turn_rad - bend * (3 + tx + ty + tz) - a * b - b * c - c * a - a * b * c
    return max(together, (1 - a) * (1 - b) * (1 - c))


@njit(cache=True, error_model="numpy")
def _survey(
    points: Floats,
    starts: Indices,
    neighbours: Indices,
    gibbs: Floats,
    turn_rad: float,
    ends: Indices,
    found: Floats,
) -> None:
    """Fills `found` with each cell's volume, its lower bound and its nine axes' numbers."""
    axes, spans, near = np.empty((3, 3)), np.empty((3, 3)), np.empty(6, np.int32)
    for cell in range(len(gibbs)):
        x, y, z = gibbs[cell, 0], gibbs[cell, 1], gibbs[cell, 2]
        s = 2 / (1 + x * x + y * y + z * z)
        axes[0, 0], axes[1, 1] = 1 - s * (y * y + z * z), 1 - s * (x * x + z * z)
        axes[2, 2] = 1 - s * (x * x + y * y)
        axes[0, 1], axes[1, 0] = s * (x * y + z), s * (x * y - z)
        axes[0, 2], axes[2, 0] = s * (x * z - y), s * (x * z + y)
        axes[1, 2], axes[2, 1] = s * (y * z + x), s * (y * z - x)
        if cell % 8 == 0:  # eight cells share a parent, and climb from where it ended
            for end in range(6):
                near[end] = ends[cell, end]
        _measure(points, starts, neighbours, axes, near, spans)
        for end in range(6):
            ends[cell, end] = near[end]
        found[cell, 0] = spans[0, 0] * spans[1, 1] * spans[2, 2]
        found[cell, 1] = found[cell, 0] * _least_share(spans, turn_rad)
        for number in range(9):
            found[cell, 2 + number] = axes[number // 3, number % 3]


def least_axes(points: Floats, faces: Indices, most_cells: int) -> Floats:
    """(3, 3) rows, for a hull's (n, 3) vertices. Its own axes stand unless others are better.

    The result is proved to `_GAIN` unless more cells stay in doubt than may be followed, as
    for a ball. The search then goes on among the most promising.
    """
    edges = np.concatenate([faces[:, pair] for pair in ([0, 1], [1, 2], [2, 0])]).astype(np.int64)
    both = np.unique(np.concatenate([edges, edges[:, ::-1]]).dot([len(points), 1]))
    starts = np.searchsorted(both, np.arange(len(points) + 1) * len(points)).astype(np.int32)
    neighbours = (both % len(points)).astype(np.int32)
    corners = np.array(list(np.ndindex(2, 2, 2))) * 2.0 - 1

    sides = np.ptp(points, axis=0)
    best, volume = np.eye(3), float(sides.prod())
    fine_level = _FINE_LEVEL + 3 * int(math.log2(sides.max() / sides.min()))
    gibbs, ends, half = np.zeros((1, 3)), np.zeros((1, 6), np.int32), math.tan(math.pi / 8)
    for level in range(_LEVELS):
        most_cells //= 6 if level == fine_level else 1
        half /= 2
        gibbs, ends = (gibbs[:, None] + half * corners).reshape(-1, 3), ends.repeat(8, axis=0)
        found = np.empty((len(gibbs), 11))
        _survey(points, starts, neighbours, gibbs, 2 * math.sqrt(3) * half, ends, found)
        if (least := found[found[:, 0].argmin()])[0] < volume * (1 - 1e-12):
            best, volume = least[2:].reshape(3, 3), least[0]
        kept = np.flatnonzero(found[:, 1] < volume * (1 - _GAIN))
        if len(kept) > most_cells:
            promise = found[kept, 0] + found[kept, 1]
            cut = np.partition(promise, most_cells - 1)[most_cells - 1]
            kept = kept[promise <= cut][:most_cells]
        if not len(kept):
            break
        gibbs, ends = gibbs[kept], ends[kept]
    return best
