"""4x4 transforms, named `a_from_b`, and batches of small matrices.

Products go through `einsum`, whose order of summation is fixed; `@` would leave it to BLAS.
"""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.geometry.arrays import Floats, Mask


def affine(linear: ArrayLike | None = None, translation: ArrayLike = (0, 0, 0)) -> Floats:
    """Builds the (4, 4) transform that applies a (3, 3) map, then a translation."""
    matrix = np.eye(4)
    if linear is not None:
        matrix[:3, :3] = linear
    matrix[:3, 3] = translation
    return matrix


def affines(linear: Floats, translation: Floats) -> Floats:
    """Builds (n, 4, 4) transforms from (n, 3, 3) maps and (n, 3) translations."""
    matrices = np.tile(np.eye(4), (len(linear), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = linear, translation
    return matrices


def compose(*matrices: Floats) -> Floats:
    """Multiplies left to right: `compose(a_from_b, b_from_c)` is `a_from_c`."""
    return reduce(times, matrices)


def invert(a_from_b: Floats) -> Floats:
    """Inverts an affine (4, 4) by cofactors: stored rotations are rarely orthonormal."""
    (a, b, c), (d, e, f), (g, h, i) = a_from_b[:3, :3].tolist()
    cofactors = [
        [e * i - f * h, c * h - b * i, b * f - c * e],
        [f * g - d * i, a * i - c * g, c * d - a * f],
        [d * h - e * g, b * g - a * h, a * e - b * d],
    ]
    linear = np.array(cofactors) / (a * cofactors[0][0] + b * cofactors[1][0] + c * cofactors[2][0])
    return affine(linear, -(linear * a_from_b[:3, 3]).sum(axis=1))


def transform_points(a_from_b: Floats, points_b: Floats) -> Floats:
    """Carries (..., 3) points from frame b to frame a by (..., 4, 4) transforms that broadcast."""
    x, y, z = (points_b[..., axis] for axis in range(3))
    rows = ([a_from_b[..., row, column] for column in range(4)] for row in range(3))
    return np.stack([a * x + b * y + c * z + d for a, b, c, d in rows], axis=-1)


def mirrors(matrices: Floats) -> Mask:
    """Tells which of (k, 3, 3) or (k, 4, 4) transforms turn a surface inside out."""
    x, y, z = np.moveaxis(matrices[:, :3, :3], 1, 0)
    return (np.cross(x, y) * z).sum(axis=1) < 0


def yaw(angle_rad: float) -> Floats:
    """Gives the (4, 4) counter-clockwise turn about +z."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return affine([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def unit(vector: ArrayLike) -> Floats:
    """Scales the vector, or each row, to length 1."""
    array = np.asarray(vector, dtype=np.float64)
    return array / np.sqrt((array * array).sum(axis=-1, keepdims=True))


def upright_from(up: ArrayLike) -> Floats:
    """Gives the (4, 4) rotation that turns `up` to +z and the frame's front to -y.

    The front is +z, as in glTF, or -y for a frame whose up is nearest the z axis.
    """
    z = unit(up)
    front = np.array([0.0, -1.0, 0.0] if np.abs(z).argmax() == 2 else [0.0, 0.0, 1.0])
    y = -unit(front - (front * z).sum() * z)
    return affine([np.cross(y, z), y, z])


def times(left: Floats, right: Floats) -> Floats:
    """Multiplies matrices over any leading axes."""
    return np.einsum("...ij,...jk->...ik", left, right)


def solve(matrices: Floats, right: Floats) -> Floats:
    """Solves positive definite systems by Gauss-Jordan. LAPACK's last bits vary by processor."""
    rows = np.concatenate([matrices, right[..., None]], axis=2)
    for at in range(right.shape[1]):
        pivot = rows[:, at] / rows[:, at, at, None]
        rows = rows - rows[:, :, at, None] * pivot[:, None]
        rows[:, at] = pivot
    return rows[:, :, -1]


def cross(a: Floats, b: Floats) -> Floats:
    """Gives the cross products of (3, ...) vectors. On a few, `np.cross` takes 5 times as long."""
    (x, y, z), (u, v, w) = a, b
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u])
