"""Batches of small matrices, in an order of arithmetic that is the same on every processor."""

import numpy as np

from objecttwin.geometry.arrays import Floats


def times(left: Floats, right: Floats) -> Floats:
    """Matrix products over any leading axes."""
    return np.einsum("...ij,...jk->...ik", left, right)


def cross(a: Floats, b: Floats) -> Floats:
    """Gives the cross products of (3, ...) vectors. On a few, `np.cross` takes 5 times as long."""
    (x, y, z), (u, v, w) = a, b
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u])


def solve(matrices: Floats, right: Floats) -> Floats:
    """Gauss-Jordan on positive definite matrices. LAPACK's last bits vary with the processor."""
    rows = np.concatenate([matrices, right[..., None]], axis=2)
    for at in range(right.shape[1]):
        pivot = rows[:, at] / rows[:, at, at, None]
        rows = rows - rows[:, :, at, None] * pivot[:, None]
        rows[:, at] = pivot
    return rows[:, :, -1]
