"""Warping the body's points, and the Gauss-Newton step of a warp.

A *stencil* has a row a point: for each axis, the first of the three control points that move it,
and their weights. A step's unknowns are the three axes' control points, then a small turn.
"""

import numpy as np
from numba import float64

from objecttwin.controls.reshaping.kernels.pulling import AMOUNT, POINT, WEIGHT
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.compiled.compiling import kernel, read, written


@kernel(*[read(float64)] * 5, written(float64))
def warp_cloud(
    body: Floats, stencil: Floats, warp: Floats, slopes: Floats, pose: Floats, cloud: Floats
) -> None:
    """Warps the first of the body's points, and carries them through the rigid (4, 4) `pose`."""
    own = np.empty(6)
    for at in range(len(cloud)):
        length = 0.0
        for axis in range(3):
            first, own[axis] = int(stencil[at, 4 * axis]), 0
            for one in range(3):
                own[axis] += stencil[at, 4 * axis + 1 + one] * warp[axis, first + one]
            own[3 + axis] = body[at, 3 + axis] / (slopes[axis, first] + slopes[axis, first + 1])
            length += own[3 + axis] * own[3 + axis]
        for axis in range(3):
            x, y, z = pose[axis, 0], pose[axis, 1], pose[axis, 2]
            cloud[at, axis] = x * own[0] + y * own[1] + z * own[2] + pose[axis, 3]
            cloud[at, 3 + axis] = (x * own[3] + y * own[4] + z * own[5]) / np.sqrt(length)


@kernel(*[read(float64)] * 4, written(float64))
def add_pulls(pulls: Floats, stencil: Floats, cloud: Floats, pose: Floats, system: Floats) -> None:
    """Adds to the upper half of the normal equations, whose last column is their right side."""
    count = (len(system) - 3) // 3
    row, columns = np.empty(13), np.empty(13, np.uint64)
    for at in range(len(pulls)):
        point = int(pulls[at, POINT])
        for axis in range(3):
            b, c = (axis + 1) % 3, (axis + 2) % 3
            way = 0.0
            for one in range(3):
                way += pose[one, axis] * pulls[at, one]
            for one in range(3):
                row[3 * axis + one] = way * stencil[point, 4 * axis + 1 + one]
                columns[3 * axis + one] = axis * count + int(stencil[point, 4 * axis]) + one
            row[9 + axis] = (cloud[point, b] - pose[b, 3]) * pulls[at, c]
            row[9 + axis] -= (cloud[point, c] - pose[c, 3]) * pulls[at, b]
            columns[9 + axis] = 3 * count + axis
        row[12], columns[12] = pulls[at, AMOUNT], len(system)
        for one in range(12):
            weighted = pulls[at, WEIGHT] * row[one]
            for other in range(one, 13):
                system[columns[one], columns[other]] += weighted * row[other]


@kernel(written(float64))
def solve(system: Floats) -> None:
    """Solves such equations by elimination, and leaves the answer in the last column."""
    size = len(system)
    for at in range(size):
        for row in range(at + 1, size):
            factor = system[at, row] / system[at, at]
            for column in range(row, size + 1):
                system[row, np.uint64(column)] -= factor * system[at, np.uint64(column)]
    for at in range(size - 1, -1, -1):
        for column in range(at + 1, size):
            system[at, size] -= system[at, column] * system[column, size]
        system[at, size] /= system[at, at]
