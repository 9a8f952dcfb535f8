"""Oriented boxes round points."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.matrices import times
from objecttwin.geometry.rotations import rotations, spread_rotations

_MOST_POINTS = 400
# The points' own axes are kept unless others give a box that is this much smaller.
_WORTH_TURNING = 0.93


def sides(points: Floats, axes: Floats) -> Floats:
    """(n, 3): the box's sides along the columns of each of (n, 3, 3) rotations."""
    return np.ptp(np.einsum("nji,jm->nim", axes, np.ascontiguousarray(points.T)), axis=2)


def box_axes(points: Floats) -> Floats:
    """A (3, 3) rotation whose columns lie along a box of nearly the least area."""
    points = points[:: max(len(points) // _MOST_POINTS, 1)]

    def areas(axes: Floats) -> Floats:
        x, y, z = sides(points, axes).T
        return x * y + y * z + z * x

    tried = spread_rotations(150)
    nudges = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    for step_rad in 0.2 * 0.8 ** np.arange(18):
        best = tried[areas(tried).argmin()]
        tried = times(best, rotations(nudges * step_rad))
    is_smaller = areas(tried).min() < _WORTH_TURNING * areas(np.eye(3)[None])[0]
    return tried[areas(tried).argmin()] if is_smaller else np.eye(3)
