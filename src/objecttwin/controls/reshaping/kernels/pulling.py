"""What the capture asks of the body's points: to cover the scan, and to leave free space."""

import numpy as np
from numba import float32, float64, int32, int64

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers
from objecttwin.geometry.compiled.compiling import kernel, read, written

AMOUNT, WEIGHT, POINT = 3, 4, 5
# A squared distance's last bits give way to its point's number, so that one minimum finds both.
MOST_POINTS = 4096
_ALIKE = 0.8  # the cosine of normals that may be of one smooth surface


@kernel(read(float32), read(float32), written(float32), written(int32), int64[::1])
def _nearest(
    asked: Floats32, among: Floats32, squares: Floats32, bits: Indices, found: Integers
) -> None:
    for at in range(asked.shape[1]):
        x, y, z = asked[0, at], asked[1, at], asked[2, at]
        u, v, w = asked[3, at], asked[4, at], asked[5, at]
        for one in range(among.shape[1]):
            a, b, c = among[0, one] - x, among[1, one] - y, among[2, one] - z
            d, e, f = among[3, one] - u, among[4, one] - v, among[5, one] - w
            squares[0, one] = a * a + b * b + c * c + (d * d + e * e + f * f)
        least = np.int32(2**31 - 1)
        for one in range(among.shape[1]):
            least = min(least, np.int32(bits[0, one] & -MOST_POINTS | one))
        found[at] = least & (MOST_POINTS - 1)


def nearest(asked: Floats, among: Floats, turning: float) -> Integers:
    """Finds each point's nearest in a cloud. A difference in normals counts `turning` times.

    With so few points, in six dimensions, trying all is faster than a tree.
    """
    scales = np.array([1, 1, 1, turning, turning, turning])[:, None]
    ours, theirs = ((cloud.T * scales).astype(np.float32, order="C") for cloud in (asked, among))
    squares, found = np.empty((1, len(among)), np.float32), np.empty(len(asked), np.int64)
    _nearest(ours, theirs, squares, squares.view(np.int32), found)
    return found


@kernel(read(float64), read(float64), read(float32), int64[::1])
def list_exposed(cloud: Floats, views: Floats, limits: Floats32, exposed: Integers) -> int:
    """Lists and counts the points that some view of a `Space` would show."""
    count = 0
    for at in range(len(cloud)):
        for view in range(len(views)):
            u, v, z, facing = views[view, 3], views[view, 7], views[view, 11], 0.0
            for axis in range(3):
                u += views[view, axis] * cloud[at, axis]
                v += views[view, 4 + axis] * cloud[at, axis]
                z += views[view, 8 + axis] * cloud[at, axis]
                facing += (views[view, 12 + axis] - cloud[at, axis]) * cloud[at, 3 + axis]
            u, v, width = np.rint(u / z), np.rint(v / z), views[view, 15]
            in_image = z > 0 and 0 <= u < width and 0 <= v < views[view, 16]
            if facing > 0 and in_image and z < limits[int(views[view, 17] + v * width + u), 0]:
                exposed[count] = at
                count += 1
                break
    return count


@kernel(
    *(read(float64), int64[::1], read(float64), int64[::1]),
    *(float64, float64, float64, written(float64)),
)
def pull(
    body: Floats,
    ours: Integers,
    scan: Floats,
    theirs: Integers,
    slack: float,
    reach: float,
    area: float,
    pulls: Floats,
) -> float:
    """Pulls the body's points to their matches, and gives a cost of at most `area` each.

    A sampled point lies up to `slack` to one side of the nearest, which is no distance.
    """
    cost = 0.0
    for at in range(len(ours)):
        own, other = ours[at], theirs[at]
        across, aside, cosine = 0.0, 0.0, 0.0
        for axis in range(3):
            cosine += body[own, 3 + axis] * scan[other, 3 + axis]
        # Along one point's normal alone, every curved surface would seem to need shrinking.
        blend = 1.0 if cosine > _ALIKE else 0.0
        length = np.sqrt(1 + blend * (1 + 2 * cosine))
        for axis in range(3):
            offset = scan[other, axis] - body[own, axis]
            pulls[at, axis] = (body[own, 3 + axis] + blend * scan[other, 3 + axis]) / length
            across += offset * pulls[at, axis]
            aside += offset * offset
        aside = max(aside - across * across, 1e-18)
        beyond = max(1 - slack / np.sqrt(aside), 0.0)
        squared = across * across + beyond * beyond * aside
        amount = np.sqrt(squared) + 1e-12
        for axis in range(3):
            offset, normal = scan[other, axis] - body[own, axis], pulls[at, axis]
            way = (across * normal + beyond * (offset - across * normal)) / amount
            pulls[at, axis] = way if beyond else normal
        squared += max(_ALIKE - cosine, 0.0) * reach * reach
        share = 1 / (squared + reach * reach)
        pulls[at, AMOUNT], pulls[at, POINT] = amount if beyond else across, own
        pulls[at, WEIGHT] = area * reach * reach * share * share
        cost += area * squared * share
    return cost
