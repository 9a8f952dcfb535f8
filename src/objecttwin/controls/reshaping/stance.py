"""How a shape stands on the ground, and what pulls its feet there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from objecttwin.controls.reshaping.shapes import STRETCH, Shape, Shaper, even
from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, times, unit
from objecttwin.protocol.room.points import Plane

_TILT_COSINE = 0.93  # a base that slopes by over about 20 degrees is not what the body stands on
_LEAST_BASE = 0.1  # of the body's shadow: less is a rounded underside
_ON_BASE, _MOST_FEET = 0.003, 32
_WEIGHT = 3e4  # some ten times what all of a scan can pull
# The merit that standing is worth: a little, and this much for each height of the object by which
# it was under the ground, and by which a foot was over it, as far as the object is hidden.
_STANDING, _SINKING, _FLOATING = 0.01, 2, 1.5


class Feet(NamedTuple):
    points: Floats  # (n, 3), in the body's frame
    ground: Plane
    worth: float  # the merit that may be given up to have them on it

    def pulls(self, places: Floats) -> Floats:
        """Gives the pulls on the feet, which are at these places in the scan's frame."""
        count = len(places)
        ways, weights = np.tile(self.ground.normal, (count, 1)), np.full(count, _WEIGHT / count)
        return np.column_stack([ways, -self.ground.heights_m(places), weights, np.arange(count)])


def stray_feet(shaper: Shaper, shape: Shape, ground: Plane) -> Iterator[Feet]:
    """Gives what should be on the ground and is not: the base, or failing that the lowest point."""
    tolerance, points = shaper.capture.tolerance, shaper.carried(shape, shaper.corners)
    heights = ground.heights_m(points)
    gap, top = heights.min(), heights.max()
    bottom = np.quantile(ground.heights_m(shaper.capture.sample[:, :3]), 0.002)
    # If its part below the scan would have to double, it hangs, or is on something unseen.
    # If it would lose half of its height, that is not its ground.
    if gap > max(tolerance, bottom - gap) or top <= max(-gap, 0):
        return
    sunk, hidden = max(min(bottom, 0) - gap, 0), 1 - 1 / shaper.excess(shape)
    for chosen in (_base(points, ground), heights.argmin(axis=0, keepdims=True)):
        if len(chosen) and max(over := heights[chosen].max(initial=0), sunk) > tolerance / 2:
            worth = _STANDING + (_SINKING * sunk + _FLOATING * hidden * over) / top
            yield Feet(shaper.corners[chosen], ground, worth)


def standing_starts(shaper: Shaper, shape: Shape, ground: Plane) -> list[Shape]:
    """Gives two stretches: the shape's own, and the least that covers the scan and its shadow."""
    axes, scan = shape.pose[:3, :3], shaper.capture.sample[:, :3]
    shadow = scan - ground.heights_m(scan)[:, None] * ground.normal
    low, high = np.quantile(times(np.vstack([scan, shadow]), axes), [0.002, 0.998], axis=0)
    middle = (axes * (low + high) / 2).sum(axis=1)
    return [shape.evened(STRETCH), Shape(affine(axes, middle), even((high - low).clip(0.01)))]


def _base(points: Floats, ground: Plane) -> Integers:
    """Finds the corners of the hull's largest face that looks down; none if it has no such face."""
    try:
        hull = ConvexHull(points)
    except QhullError:  # it is flat
        return np.empty(0, np.int64)
    normals = Mesh(points, hull.simplices).area_normals()
    shadows = np.abs((normals * ground.normal).sum(axis=1))
    looks_down = (hull.equations[:, :3] * ground.normal).sum(axis=1) < -_TILT_COSINE
    face = (shadows * looks_down).argmax()
    corners = hull.simplices[face]
    is_on = np.abs(((points - points[corners[0]]) * unit(normals[face])).sum(axis=1)) < _ON_BASE
    area = shadows[is_on[hull.simplices].all(axis=1)].sum()
    if not looks_down[face] or area < _LEAST_BASE * shadows.sum() / 2:
        return np.empty(0, np.int64)
    on = hull.vertices[is_on[hull.vertices]]
    return np.union1d(corners, on[:: 1 + len(on) // _MOST_FEET])
