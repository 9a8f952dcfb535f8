"""Boxes round points, and their exact intersection over union."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.footprint import outline, smallest_rectangle_angle_rad
from objecttwin.geometry.transforms import compose, cross, transform_points, unit, yaw
from objecttwin.scene_bench.box_search import least_axes

# Boxes whose volumes are within this share of each other are both the least.
_TIE = 1e-4
# Points thinner than this share of the least thickness lie in a plane, or on a line.
_FLAT = 0.1
_MOST_CELLS = 384
_SIGNS = np.array(list(np.ndindex(2, 2, 2))) * 2.0 - 1
EDGES = np.array([(at, at | bit) for at in range(8) for bit in (1, 2, 4) if not at & bit])


def along(axes: Floats, points: Floats) -> Floats:
    """Gives (n, 3) points' coordinates along the rows of `axes`."""
    return np.ascontiguousarray(np.einsum("ij,jn->in", axes, np.ascontiguousarray(points.T))).T


def _cross(a: Floats, b: Floats) -> Floats:
    return cross(a.T, b.T).T


@dataclass(frozen=True, eq=False)
class Box:
    axes: Floats  # (3, 3), a row a side
    middle: Floats  # along those axes
    half: Floats

    @property
    def volume(self) -> float:
        return float(8 * self.half.prod())

    @cached_property
    def corners(self) -> Floats:
        """(8, 3), which `EDGES` joins."""
        return along(self.axes.T, self.middle + _SIGNS * self.half)

    def in_own_units(self, points: Floats) -> Floats:
        """Gives points in the units in which the box is the cube from -1 to 1."""
        return (along(self.axes, points) - self.middle) / self.half


class Body:
    """Some points, and the boxes round them. No box is thinner than `thickness`."""

    def __init__(self, points: Floats, thickness: float) -> None:
        points, self._thickness = _once_each(points), thickness
        self._faces: Indices | None = None
        self._frame = frames_of(points[landmarks(points)][None])[0]
        self.points = points
        if np.ptp(along(self._frame, points), axis=0).min() > _FLAT * thickness:
            hull = ConvexHull(points - points[0], qhull_options="Qt Q12")
            used, faces = np.unique(hull.simplices, return_inverse=True)
            self.points, self._faces = points[used], faces.reshape(-1, 3).astype(np.int32)

    def moved(self, similarity: Floats, thickness: float) -> "Body":
        """Moves the body, with its hull and its least box, which a similarity keeps."""
        body = copy(self)
        body.points, body._thickness = transform_points(similarity, self.points), thickness
        body._axes = unit(along(similarity[:3, :3], self._axes))
        vars(body).pop("aligned", None)
        vars(body).pop("oriented", None)
        return body

    def box(self, axes: Floats) -> Box:
        own = along(axes, self.points)
        low, high = own.min(axis=0), own.max(axis=0)
        return Box(axes, (low + high) / 2, np.maximum(high - low, self._thickness) / 2)

    @cached_property
    def aligned(self) -> Box:
        return self.box(np.eye(3))

    @cached_property
    def oriented(self) -> Box:
        """The box of least volume; for flat points, that of least area."""
        return self.box(self._axes)

    @cached_property
    def _axes(self) -> Floats:
        centred = self.points - self.points[0]
        if self._faces is None:
            return self._resting_on(self._frame, centred)
        # Most things' boxes rest on the hull's largest face, and a good start prunes the search.
        a, b, c = corners = centred[self._faces.T]
        largest = (_cross(b - a, c - a) ** 2).sum(axis=1).argmax()
        start = self._resting_on(frames_of(corners[None, :, largest])[0], centred)
        turn = least_axes(np.ascontiguousarray(along(start, centred)), self._faces, _MOST_CELLS)
        return compose(turn, start)

    def _resting_on(self, frame: Floats, points: Floats) -> Floats:
        """Turns the frame about its third axis to the smallest rectangle."""
        plan = along(frame, points)[:, :2]
        if np.ptp(plan, axis=0).min() <= _FLAT * self._thickness:
            return frame
        turn = yaw(-smallest_rectangle_angle_rad(outline(plan)))[:3, :3]
        return compose(turn, frame)


def _once_each(points: Floats) -> Floats:
    """Drops repeated points, keeping the order. Files repeat vertices, which slows Qhull badly."""
    x, y, z = points.T
    order = np.argsort(x + 0.7548776662 * y + 0.569840291 * z)  # equal points become neighbours
    is_new = np.zeros(len(order), bool)
    is_new[0] = True
    for axis in (x, y, z):
        is_new[1:] |= np.diff(axis[order]) != 0
    return points.take(np.sort(np.minimum.reduceat(order, is_new.nonzero()[0])), axis=0)


class Bodies(NamedTuple):
    """A scene's objects and its whole, at each moment."""

    objects: list[list[Body]]
    wholes: list[Body]

    def moved(self, similarity: Floats, thickness: float) -> "Bodies":
        return Bodies(
            [[body.moved(similarity, thickness) for body in one] for one in self.objects],
            [body.moved(similarity, thickness) for body in self.wholes],
        )


def landmarks(points: Floats) -> list[int]:
    """Finds three points far apart: two ends, and the farthest from the line between them."""
    points = np.asfortranarray(points)  # rows of three are slow to work through

    def farthest(offsets: Floats) -> int:
        return int(np.einsum("ni,ni->n", offsets, offsets).argmax())

    first = farthest(points - points[0])
    second = farthest(offsets := points - points[first])
    return [first, second, farthest(_cross(offsets, offsets[second]))]


def frames_of(triples: Floats) -> Floats:
    """Gives (n, 3, 3) rotations with rows along each triangle's first side, across it and off it.

    Three points on a line, or at one place, get some frame that fits them.
    """
    x, other = triples[:, 1] - triples[:, 0], triples[:, 2] - triples[:, 0]
    x = unit(np.where(x.any(axis=1, keepdims=True), x, [1.0, 0, 0]))
    z = _cross(x, other)
    is_clear = (z * z).sum(axis=1) > 1e-18 * (other * other).sum(axis=1)
    z = np.where(is_clear[:, None], z, _cross(x, np.eye(3)[np.abs(x).argmin(axis=1)]))
    y = unit(_cross(z, x))
    return np.stack([x, y, _cross(x, y)], axis=1)


def iou(a: Box, b: Box) -> float:
    if np.array_equal(a.axes, b.axes):
        high = np.minimum(a.middle + a.half, b.middle + b.half)
        shared = (high - np.maximum(a.middle - a.half, b.middle - b.half)).clip(0).prod()
    elif _is_beyond_a_face(a, b) or _is_beyond_a_face(b, a):
        return 0
    else:
        # Every corner of the intersection is an end of the part of some edge in the other box.
        ends = a.in_own_units(np.concatenate([_edges_within(a, b), _edges_within(b, a)]))
        is_solid = len(ends) > 4 and np.ptp(ends, axis=0).min() > 1e-9
        # Joggled by about 1e-11, since many of these points coincide or share a plane.
        shared = ConvexHull(ends, qhull_options="QJ").volume * a.volume / 8 if is_solid else 0
    return min(float(shared / (a.volume + b.volume - shared)), 1)


def _is_beyond_a_face(box: Box, other: Box) -> bool:
    corners = other.in_own_units(box.corners)
    return bool(corners.min(axis=0).max() >= 1 or corners.max(axis=0).min() <= -1)


def _edges_within(box: Box, other: Box) -> Floats:
    """Gives both ends of what each of the box's edges has inside the other, as (n, 3)."""
    start, end = other.in_own_units(box.corners)[EDGES.T]
    step = np.where(end == start, 1e-200, end - start)
    crossings = (np.array([-1, 1])[:, None, None] * (1 + 1e-11) - start) / step
    enters = np.maximum(crossings.min(axis=0).max(axis=1), 0)
    leaves = np.minimum(crossings.max(axis=0).min(axis=1), 1)
    inside = enters <= leaves
    first, last = box.corners[EDGES[inside].T]
    return np.concatenate([first + t[inside, None] * (last - first) for t in (enters, leaves)])


def oriented_pair(a: Body, b: Body) -> tuple[float, Box, Box]:
    """Gives the IoU of two bodies' least boxes, and those boxes.

    A cylinder has many least boxes. Each body may therefore take the other's axes where that
    costs it no volume, so that a chance choice among equals does not count against a prediction.
    """
    pairs = [(a.oriented, b.oriented)]
    if (turned := b.box(a.oriented.axes)).volume <= b.oriented.volume * (1 + _TIE):
        pairs.append((a.oriented, turned))
    if (turned := a.box(b.oriented.axes)).volume <= a.oriented.volume * (1 + _TIE):
        pairs.append((turned, b.oriented))
    return max(((iou(*pair), *pair) for pair in pairs), key=lambda scored: scored[0])
