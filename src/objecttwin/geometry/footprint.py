"""The convex outline of points in the ground plane."""

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.compiled.compiling import kernel
from objecttwin.geometry.compiled.lanes import lane, load, maximum, pack, store

# Thinner than this share of its length, an outline is a line and its area is rounding noise.
_LINE = 1e-5
_COLUMNS = 2048


@kernel()
def _upper_chain(x: Floats, y: Floats) -> Integers:
    """Finds the hull's top corners, from right to left, of points sorted by x and then y."""
    chain, length = np.empty(len(x), np.int64), 0
    for new in range(len(x) - 1, -1, -1):
        while length >= 2:
            a, b = chain[length - 2], chain[length - 1]
            if (x[b] - x[a]) * (y[new] - y[a]) > (y[b] - y[a]) * (x[new] - x[a]):
                break
            length -= 1
        chain[length] = new
        length += 1
    return chain[:length]


@kernel()
def _may_be_corners(x: Floats, y: Floats) -> Mask:
    """Rules out most points: those with a higher and a lower one on each side."""
    ends = pack((-np.inf, -np.inf))
    for value in x:
        ends = maximum(pack((-value, value)), ends)
    left, right = -lane(ends, 0), lane(ends, 1)
    columns = np.empty(len(x), np.uint16)
    # The greatest y and -y in each column, and then in all the columns up to it and from it on.
    before = np.full((_COLUMNS + 3, 2), -np.inf)
    for at in range(len(x)):
        share = (x[at] - left) / (right - left)  # NaN if they are equal, or not finite
        column = columns[at] = 1 + (int(share * _COLUMNS) if 0 <= share <= 1 else 0)
        store(before, column, 0, maximum(pack((y[at], -y[at])), load(before, column, 0, 2)))
    after = before.copy()
    for column in range(1, len(before)):
        for side in range(2):
            before[column, side] = max(before[column, side], before[column - 1, side])
            after[-column - 1, side] = max(after[-column - 1, side], after[-column, side])
    least = np.empty_like(before)
    for column in range(1, len(before) - 1):
        for side in range(2):
            least[column, side] = min(before[column - 1, side], after[column + 1, side])
    kept = np.empty(len(x), np.bool_)
    for at in range(len(x)):
        kept[at] = (y[at] >= least[columns[at], 0]) | (-y[at] >= least[columns[at], 1])
    return kept


def outline(points: Floats) -> Floats:
    """Gives the corners of the convex hull of (n, 2) points, counter-clockwise; two for a line.

    Qhull refuses a line, and importing it would cost every scoring job half a second.
    """
    x, y = points.T
    kept = np.flatnonzero(_may_be_corners(x, y))
    kept = kept[np.lexsort((y[kept], x[kept]))]
    halves = ((kept, 1), (kept[::-1], -1))  # the bottom is the top, half a turn round
    return points[np.concatenate([at[_upper_chain(s * x[at], s * y[at])[:-1]] for at, s in halves])]


@kernel()
def _squared_reaches(corners: Floats) -> Floats:
    """Gives each corner's squared distance from the one that is furthest from it."""
    reaches = np.zeros(len(corners))
    for other in range(len(corners)):
        for own in range(len(corners)):
            x, y = corners[other, 0] - corners[own, 0], corners[other, 1] - corners[own, 1]
            reaches[own] = max(reaches[own], x * x + y * y)
    return reaches


def longest_chord(corners: Floats) -> tuple[Floats, Floats]:
    """Finds the two corners that lie furthest apart."""
    start = corners[_squared_reaches(np.ascontiguousarray(corners)).argmax()]
    return start, corners[((corners - start) ** 2).sum(axis=1).argmax()]


def area_centroid(corners: Floats, chord: tuple[Floats, Floats]) -> Floats:
    """Gives the (2,) centroid of the outline's inside, or the middle of a line."""
    middle = (chord[0] + chord[1]) / 2
    here = corners - middle
    after = np.roll(here, -1, axis=0)
    double_areas = here[:, 0] * after[:, 1] - here[:, 1] * after[:, 0]
    if double_areas.sum() <= 2 * _LINE * ((chord[1] - chord[0]) ** 2).sum():
        return middle
    return middle + ((here + after) * double_areas[:, None]).sum(axis=0) / (3 * double_areas.sum())


def smallest_rectangle_angle_rad(corners: Floats) -> float:
    """Finds the angle of a side of the smallest enclosing rectangle; of equals, nearest to x."""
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
