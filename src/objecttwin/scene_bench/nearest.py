"""The nearest point of a set of triangles."""

import numpy as np
from numba import njit

from objecttwin.geometry.arrays import Floats, Integers

_LEAF = 4
_BITS = 10
# Each number's bits, two zeros apart.
_SPREAD = np.sum([(np.arange(1 << _BITS) >> bit & 1) << 3 * bit for bit in range(_BITS)], axis=0)


class Triangles:
    """A tree of boxes over (m, 3, 3) corners. A triangle may be a single point."""

    def __init__(self, corners: Floats) -> None:
        middles = corners[:, 0] + corners[:, 1] + corners[:, 2]
        middles -= [axis.min() for axis in middles.T]
        x, y, z = _SPREAD[(middles.T * (((1 << _BITS) - 1) / (middles.max() or 1))).astype(np.intp)]
        codes = x | y << 1 | z << 2
        self._order = np.sort(codes << 32 | np.arange(len(codes))) & 0xFFFFFFFF  # a quick argsort
        self._corners = corners.take(self._order, axis=0)
        self._boxes = np.empty((2 * len(corners), 6))
        self._nodes = np.empty((2 * len(corners), 3), np.int64)
        _build(self._corners, codes[self._order], self._nodes, self._boxes)

    def nearest(self, points: Floats) -> tuple[Floats, Integers]:
        """Finds the nearest point and its triangle, for (..., 3) points."""
        flat = np.ascontiguousarray(points.reshape(-1, 3))
        near, faces = np.empty_like(flat), np.empty(len(flat), np.int64)
        _search(self._corners, self._nodes, self._boxes, flat, near, faces)
        return near.reshape(points.shape), self._order[faces].reshape(points.shape[:-1])


@njit(cache=True, error_model="numpy")
def _build(corners: Floats, codes: Integers, nodes: Integers, boxes: Floats) -> None:
    """Fills in the tree. A node is its triangles and first child, split where Morton codes part."""
    nodes[0, 0], nodes[0, 1] = 0, len(codes)
    node, count = 0, 1
    while node < count:
        first, last = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = 0
        if last - first > _LEAF:
            differ, split = codes[first] ^ codes[last - 1], (first + last) // 2
            if differ:
                while differ & (differ - 1):
                    differ &= differ - 1
                split = first
                while not codes[split] & differ:
                    split += 1
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1] = first, split
            nodes[count + 1, 0], nodes[count + 1, 1] = split, last
            count += 2
        node += 1
    for node in range(count - 1, -1, -1):
        child = nodes[node, 2]
        for axis in range(3):
            low, high = np.inf, -np.inf
            if child:
                low = min(boxes[child, axis], boxes[child + 1, axis])
                high = max(boxes[child, 3 + axis], boxes[child + 1, 3 + axis])
            else:
                for face in range(nodes[node, 0], nodes[node, 1]):
                    for corner in range(3):
                        value = corners[face, corner, axis]
                        low, high = value if value < low else low, value if value > high else high
            boxes[node, axis], boxes[node, 3 + axis] = low, high


@njit(inline="always")
def _weights(uu: float, uv: float, vv: float, up: float, vp: float) -> tuple[float, float]:
    """Gives the nearest point's shares of a triangle's sides u and v, from dot products with p."""
    area = uu * vv - uv * uv
    s, t = vv * up - uv * vp, uu * vp - uv * up
    if s >= 0 and t >= 0 and s + t <= area and area > 1e-14 * uu * vv:
        return s / area, t / area
    far = uu - 2 * uv + vv
    s = min(max(up / uu, 0.0), 1.0) if uu > 0 else 0.0
    t = min(max(vp / vv, 0.0), 1.0) if vv > 0 else 0.0
    r = min(max((vp - up + uu - uv) / far, 0.0), 1.0) if far > 0 else 0.0
    # Squared distances to the three sides, each less that to the first corner.
    on_u, on_v = s * (s * uu - 2 * up), t * (t * vv - 2 * vp)
    if uu - 2 * up + r * (r * far - 2 * (vp - up + uu - uv)) < min(on_u, on_v):
        return 1 - r, r
    return (s, 0.0) if on_u < on_v else (0.0, t)


@njit(cache=True, error_model="numpy")
def _search(
    corners: Floats, nodes: Integers, boxes: Floats, points: Floats, near: Floats, faces: Integers
) -> None:
    waiting, gaps = np.empty(128, np.int64), np.empty(128)
    for at in range(len(points)):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        best, count = np.inf, 1
        waiting[0], gaps[0], faces[at] = 0, 0.0, 0
        near[at, 0] = near[at, 1] = near[at, 2] = np.nan
        while count:
            count -= 1
            node = waiting[count]
            if gaps[count] >= best:
                continue
            child = nodes[node, 2]
            if child:
                for one in range(child, child + 2):
                    dx = max(boxes[one, 0] - x, x - boxes[one, 3], 0.0)
                    dy = max(boxes[one, 1] - y, y - boxes[one, 4], 0.0)
                    dz = max(boxes[one, 2] - z, z - boxes[one, 5], 0.0)
                    waiting[count], gaps[count] = one, dx * dx + dy * dy + dz * dz
                    count += 1
                if gaps[count - 2] < gaps[count - 1]:  # the nearer child goes first
                    waiting[count - 2], waiting[count - 1] = child + 1, child
                    gaps[count - 2], gaps[count - 1] = gaps[count - 1], gaps[count - 2]
                continue
            for face in range(nodes[node, 0], nodes[node, 1]):
                ax, ay, az = corners[face, 0, 0], corners[face, 0, 1], corners[face, 0, 2]
                ux, vx = corners[face, 1, 0] - ax, corners[face, 2, 0] - ax
                uy, vy = corners[face, 1, 1] - ay, corners[face, 2, 1] - ay
                uz, vz = corners[face, 1, 2] - az, corners[face, 2, 2] - az
                px, py, pz = x - ax, y - ay, z - az
                uu, vv = ux * ux + uy * uy + uz * uz, vx * vx + vy * vy + vz * vz
                if uu + vv > 0:
                    up, vp = ux * px + uy * py + uz * pz, vx * px + vy * py + vz * pz
                    s, t = _weights(uu, ux * vx + uy * vy + uz * vz, vv, up, vp)
                    px, py, pz = px - s * ux - t * vx, py - s * uy - t * vy, pz - s * uz - t * vz
                squared = px * px + py * py + pz * pz
                if squared < best:
                    best, faces[at] = squared, face
                    near[at, 0], near[at, 1], near[at, 2] = x - px, y - py, z - pz
