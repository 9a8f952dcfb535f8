"""The convex outline of points in the ground plane."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from objecttwin.geometry.arrays import Floats

# Thinner than this share of its length, an outline is a line and its area is rounding noise.
_LINE = 1e-5


def outline(points: Floats) -> Floats:
    """The corners of the convex hull of (n, 2) points, counter-clockwise; two for a line."""
    try:
        return points[ConvexHull(points).vertices]
    except QhullError:
        along = points[:, np.ptp(points, axis=0).argmax()]
        return points[[along.argmin(), along.argmax()]]


def longest_chord(corners: Floats) -> tuple[Floats, Floats]:
    """The two corners that lie furthest apart."""
    x, y = corners.T
    reach = [((x - one[0]) ** 2 + (y - one[1]) ** 2).max() for one in corners]
    start = corners[np.argmax(reach)]
    return start, corners[((corners - start) ** 2).sum(axis=1).argmax()]


def area_centroid(corners: Floats, chord: tuple[Floats, Floats]) -> Floats:
    """The (2,) centroid of the outline's inside, or the middle of a line."""
    middle = (chord[0] + chord[1]) / 2
    here = corners - middle
    after = np.roll(here, -1, axis=0)
    double_areas = here[:, 0] * after[:, 1] - here[:, 1] * after[:, 0]
    if double_areas.sum() <= 2 * _LINE * ((chord[1] - chord[0]) ** 2).sum():
        return middle
    return middle + ((here + after) * double_areas[:, None]).sum(axis=0) / (3 * double_areas.sum())


def smallest_rectangle_angle_rad(corners: Floats) -> float:
    """The direction of a side of the smallest enclosing rectangle; of equals, the nearest to x."""
    x, y = corners.T
    edges = np.roll(corners, -1, axis=0) - corners
    angles = np.arctan2(edges[:, 1], edges[:, 0])
    areas = np.array(
        [
            np.ptp(x * cos + y * sin) * np.ptp(y * cos - x * sin)
            for cos, sin in zip(np.cos(angles), np.sin(angles), strict=True)
        ]
    )
    smallest = angles[areas <= areas.min() * (1 + 1e-6)]
    return float(smallest[np.cos(4 * smallest).argmax()])
