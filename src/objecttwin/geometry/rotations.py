"""Batches of 3x3 rotations."""

from itertools import permutations, product

import numpy as np

from objecttwin.geometry.arrays import Floats


def rotations(turns_rad: Floats) -> Floats:
    """(n, 3, 3) from (n, 3) rotation vectors."""
    angle_rad = np.sqrt((turns_rad * turns_rad).sum(axis=1))
    vector = turns_rad * np.sinc(angle_rad / (2 * np.pi))[:, None] / 2
    return from_quaternions(np.cos(angle_rad / 2), *vector.T)


def spread_rotations(count: int) -> Floats:
    """(count, 3, 3), evenly over SO(3): Alexa's super-Fibonacci spiral (CVPR 2022)."""
    position = np.arange(count) + 0.5
    inner, outer = np.sqrt(position / count), np.sqrt(1 - position / count)
    first, second = (2 * np.pi * position / ratio for ratio in (2**0.5, 1.533751168755204))
    return from_quaternions(
        inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)
    )


def cube_rotations() -> Floats:
    """The (24, 3, 3) ways to lay axes along axes, the identity first."""
    signed = (
        np.eye(3)[list(order)] * signs
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
    )
    return np.array([one for one in signed if (np.cross(one[0], one[1]) == one[2]).all()])


def from_quaternions(w: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
    """(n, 3, 3) from the (n,) parts of unit quaternions."""
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.ascontiguousarray(np.array(rows).transpose(2, 0, 1))
