"""A box round an object, and the ground that it stands on, in glTF's y-up frame."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.transforms import affine, invert

_PROBES = 64
_PROBE_MARGIN_M = 0.01
# The ground may lie a little below a box that was drawn tightly.
BELOW_M = 0.1
LEVEL_COSINE = 0.8
# The share of a box's outline that the ground must border. Less will do near the box's foot,
# since little floor shows round what stands in a corner, and a neighbour's seat is higher.
_LEAST_SURROUND = 1 / 3
_LEAST_SURROUND_AT_FOOT = 1 / 8


class Box(NamedTuple):
    """Any convex shape."""

    volume_m3: float
    name: str
    corners: Floats
    planes: Floats  # (n, 4), negative inside

    @property
    def bottom_m(self) -> float:
        return float(self.corners[:, 1].min())


def outside_m(planes: Floats, points: Floats) -> Floats:
    x, y, z = points.T
    distances = np.full(len(points), -np.inf)
    for a, b, c, d in planes:
        np.maximum(distances, a * x + b * y + c * z + d, out=distances)
    return distances


def faces_near(box: Box, low: list[Floats], high: list[Floats], reach_m: float) -> Indices:
    """Lists the faces, of these extents, that come within reach of the box's own extents."""
    near = np.ones(len(low[0]), bool)
    for axis, values in enumerate(box.corners.T):
        near &= (high[axis] >= values.min() - reach_m) & (low[axis] <= values.max() + reach_m)
    return np.flatnonzero(near).astype(np.int32)


def face_extents(points: Floats, faces: Indices) -> tuple[list[Floats], list[Floats]]:
    """Gives each face's least and greatest coordinate, an axis at a time to spare memory."""
    low, high = [], []
    for values in points.T:
        corners = values[faces.T]
        low.append(corners.min(axis=0))
        high.append(corners.max(axis=0))
    return low, high


def above_m(plane: Floats, points: Floats) -> Floats:
    """Measures the height over the plane `y = a x + b z + c`."""
    return points[..., 1] - (plane[0] * points[..., 0] + plane[1] * points[..., 2] + plane[2])


def fit_ground(box: Box, triangles: Floats, clearance_m: float) -> Floats | None:
    """Fits the floor or bench: the level surface, under mid-height, that most surrounds the box.

    An object's own level surfaces end inside its box, so only plumb lines outside it are asked.
    """
    bottom, top = box.corners[:, 1].min(), box.corners[:, 1].max()
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    level = normals[:, 1] ** 2 > LEVEL_COSINE**2 * (normals**2).sum(axis=1)
    probes, hits = _plumb(_probes(box), triangles[level])
    within = (hits[:, 1] > bottom - BELOW_M) & (hits[:, 1] < (bottom + top) / 2)
    order = np.argsort(hits[within, 1], kind="stable")
    probes, hits = probes[within][order], hits[within][order]
    together = np.abs(hits[:, 1, None] - hits[:, 1]) <= clearance_m
    surround = np.array([len(set(probes[row].tolist())) for row in together])
    at_foot = hits[:, 1] < bottom + (top - bottom) / 4
    surround[surround < _PROBES * np.where(at_foot, _LEAST_SURROUND_AT_FOOT, _LEAST_SURROUND)] = 0
    if not surround.any():
        return None
    # Of two surfaces that surround it alike, such as a bench's top and underside, the upper.
    chosen = together[np.flatnonzero(surround == surround.max())[-1]]
    for _ in range(2):  # the floor may slope a little against `up`
        plane = _fit_plane(hits[chosen])
        chosen = np.abs(above_m(plane, hits)) <= clearance_m
        if not chosen.any():
            break
    return plane


def _probes(box: Box) -> Floats:
    """Gives (x, z) points, evenly spaced just outside the box's footprint."""
    from scipy.spatial import ConvexHull

    footprint = box.corners[:, ::2]
    ring = footprint[ConvexHull(footprint).vertices]
    outward = ring - ring.mean(axis=0)
    ring = ring + 2 * _PROBE_MARGIN_M * outward / np.hypot(*outward.T)[:, None]
    ring = np.vstack([ring, ring[:1]])
    along = np.cumsum([0, *np.hypot(*np.diff(ring, axis=0).T)])
    wanted = (np.arange(_PROBES) + 0.5) / _PROBES * along[-1]
    return np.stack([np.interp(wanted, along, values) for values in ring.T], axis=1)


def _plumb(probes: Floats, triangles: Floats) -> tuple[Indices, Floats]:
    """Finds where vertical lines meet triangles, none of which is upright: (line, (x, y, z))."""
    flat = triangles[:, :, ::2]
    (west, south), (east, north) = flat.min(axis=1).T.copy(), flat.max(axis=1).T.copy()
    lines, hits = [], []
    for line, (x, z) in enumerate(probes):
        over = np.flatnonzero((west <= x) & (x <= east) & (south <= z) & (z <= north))
        b, c = (np.roll(flat[over] - (x, z), shift, axis=1) for shift in (-1, -2))
        weights = b[..., 0] * c[..., 1] - b[..., 1] * c[..., 0]
        weights /= weights.sum(axis=1, keepdims=True)
        heights = (weights * triangles[over, :, 1]).sum(axis=1)[(weights >= 0).all(axis=1)]
        lines += [line] * len(heights)
        hits += [(x, y, z) for y in heights]
    return np.array(lines, np.int32), np.reshape(hits, (-1, 3))


def _fit_plane(points: Floats) -> Floats:
    """Fits (a, b, c) by least squares, drawn toward level where the points lie along a line."""
    centre = points.mean(axis=0)
    offsets = points - centre
    moments = np.einsum("ni,nj->ij", offsets, offsets) / len(points)
    spread = np.eye(3)
    spread[:2, :2] = moments[::2, ::2] + 1e-4 * np.eye(2)
    a, b = (invert(affine(spread))[:2, :2] * moments[1, ::2]).sum(axis=1)
    return np.array([a, b, centre[1] - a * centre[0] - b * centre[2]])
