"""Batches of 3x3 rotations."""

from itertools import permutations, product

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import mirrors


def rotations(turns_rad: Floats) -> Floats:
    """Builds (n, 3, 3) from (n, 3) rotation vectors."""
    angle_rad = np.sqrt((turns_rad * turns_rad).sum(axis=1))
    vector = turns_rad * np.sinc(angle_rad / (2 * np.pi))[:, None] / 2
    return from_quaternions(np.cos(angle_rad / 2), *vector.T)


def spread_rotations(count: int) -> Floats:
    """Spreads (count, 3, 3) evenly over SO(3), by Alexa's super-Fibonacci spiral (CVPR 2022)."""
    position = np.arange(count) + 0.5
    inner, outer = np.sqrt(position / count), np.sqrt(1 - position / count)
    first, second = (2 * np.pi * position / ratio for ratio in (2**0.5, 1.533751168755204))
    return from_quaternions(
        inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)
    )


def cube_symmetries() -> Floats:
    """Gives the (48, 3, 3) ways to lay axes along axes, the identity first."""
    ways = product(permutations(range(3)), product((1, -1), repeat=3))
    return np.array([np.eye(3)[list(order)] * signs for order, signs in ways])


def cube_rotations() -> Floats:
    """Gives the (24, 3, 3) of `cube_symmetries` that do not mirror."""
    symmetries = cube_symmetries()
    return symmetries[~mirrors(symmetries)]


def from_quaternions(w: Floats, x: Floats, y: Floats, z: Floats, s: Floats | int = 2) -> Floats:
    """Builds (n, 3, 3) from the (n,) parts of quaternions. `s` is 2 over each squared length."""
    rows = [
        [1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
        [s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)],
        [s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)],
    ]
    return np.ascontiguousarray(np.array(rows).transpose(2, 0, 1))
