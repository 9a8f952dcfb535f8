"""The axes of the box of least volume round a convex hull, by branch and bound over rotations.

A box's turns are those of a cube, so its rotation has a Gibbs vector (axis times the tangent of
half the angle) within tan(pi / 8) of zero on each axis. That cube is halved again and again, and
a cell is dropped once no box in it can beat the best so far.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices

# Which spare each look-up a test for a negative index.
Unsigned = NDArray[np.uint32]

_LEVELS = 28
# By this level a cell is a quarter of a degree wide, and a sixth as many are followed. A long or
# flat body gets there later, since its volume has narrow valleys.
_FINE_LEVEL = 8
# A cell must promise this share of the volume to be searched.
_GAIN = 1e-8


@njit(inline="always")
def _measure(
    points: Floats,
    starts: Unsigned,
    neighbours: Unsigned,
    axes: Floats,
    ends: Unsigned,
    spans: Floats,
) -> None:
    """Climbs from `ends` to the farthest vertex each way along each row of `axes`.

    Row i of `spans` becomes the step between axis i's two ends, in the box's own axes.
    """
    for end in range(6):
        sign = 1.0 - 2 * (end % 2)
        x, y, z = sign * axes[end // 2, 0], sign * axes[end // 2, 1], sign * axes[end // 2, 2]
        at, last = ends[end], np.uint32(len(points))
        reach = x * points[at, 0] + y * points[at, 1] + z * points[at, 2]
        while at != last:
            last = at
            for edge in range(starts[last], starts[last + np.uint32(1)]):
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
    """Gives a floor under the volume's share that is left after any turn of up to this angle.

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


@njit(inline="always")
def _turn(x: float, y: float, z: float, axes: Floats) -> None:
    s = 2 / (1 + x * x + y * y + z * z)
    axes[0, 0], axes[1, 1] = 1 - s * (y * y + z * z), 1 - s * (x * x + z * z)
    axes[2, 2] = 1 - s * (x * x + y * y)
    axes[0, 1], axes[1, 0] = s * (x * y + z), s * (x * y - z)
    axes[0, 2], axes[2, 0] = s * (x * z - y), s * (x * z + y)
    axes[1, 2], axes[2, 1] = s * (y * z + x), s * (y * z - x)


@njit(cache=True, error_model="numpy")
def _split(
    hull: tuple[Floats, Unsigned, Unsigned],
    cells: Floats,
    ends: Unsigned,
    half: float,
    best: Floats,
    volume: float,
) -> tuple[Floats, Unsigned, float]:
    """Gives the cells' eighths still in doubt, their ends, and the least volume, at axes `best`.

    A cell is its Gibbs vector, its volume and its lower bound.
    """
    parts, their_ends = np.empty((8 * len(cells), 5)), np.empty((8 * len(cells), 6), np.uint32)
    axes, spans, near = np.empty((3, 3)), np.empty((3, 3)), np.empty(6, np.uint32)
    count, turn_rad = 0, 2 * math.sqrt(3) * half
    for cell in range(len(cells)):
        for end in range(6):
            near[end] = ends[cell, end]
        for part in range(8):
            x = cells[cell, 0] + (half if part & 4 else -half)
            y = cells[cell, 1] + (half if part & 2 else -half)
            z = cells[cell, 2] + (half if part & 1 else -half)
            _turn(x, y, z, axes)
            _measure(hull[0], hull[1], hull[2], axes, near, spans)
            own = spans[0, 0] * spans[1, 1] * spans[2, 2]
            if own < volume * (1 - 1e-12):
                volume = own
                _turn(x, y, z, best)
            bound = own * _least_share(spans, turn_rad)
            if bound < volume * (1 - _GAIN):
                parts[count, 0], parts[count, 1], parts[count, 2] = x, y, z
                parts[count, 3], parts[count, 4] = own, bound
                for end in range(6):
                    their_ends[count, end] = near[end]
                count += 1
    return parts[:count], their_ends[:count], volume


def least_axes(points: Floats, faces: Indices, most_cells: int) -> Floats:
    """Finds (3, 3) rows for a hull's (n, 3) vertices. Its own axes stand unless others beat them.

    The result is proved to `_GAIN` unless more cells stay in doubt than may be followed, as
    for a ball. The search then goes on among the most promising.
    """
    edges = np.concatenate([faces[:, pair] for pair in ([0, 1], [1, 2], [2, 0])]).astype(np.int64)
    both = np.sort(np.concatenate([edges, edges[:, ::-1]]).dot([len(points), 1]))
    both = both[np.diff(both, prepend=-1) > 0]
    starts = np.searchsorted(both, np.arange(len(points) + 1) * len(points)).astype(np.uint32)
    neighbours = (both % len(points)).astype(np.uint32)

    sides = np.ptp(points, axis=0)
    best, volume = np.eye(3), float(sides.prod())
    fine_level = _FINE_LEVEL + 3 * int(math.log2(sides.max() / sides.min()))
    cells, ends, half = np.zeros((1, 5)), np.zeros((1, 6), np.uint32), math.tan(math.pi / 8)
    for level in range(_LEVELS):
        most_cells //= 6 if level == fine_level else 1
        half /= 2
        cells, ends, volume = _split((points, starts, neighbours), cells, ends, half, best, volume)
        kept = (cells[:, 4] < volume * (1 - _GAIN)).nonzero()[0]
        if len(kept) > most_cells:
            promise = (cells[:, 3] + cells[:, 4])[kept]
            cut = np.partition(promise, most_cells - 1)[most_cells - 1]
            kept = kept[promise <= cut][:most_cells]
        if not len(kept):
            break
        cells, ends = cells.take(kept, axis=0), ends.take(kept, axis=0)
    return best
