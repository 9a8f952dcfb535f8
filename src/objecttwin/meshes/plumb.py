"""The axis along which a surface is built: floors and tops face it, and walls run along it."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import solve, unit, upright_from


def angle_deg(a: Floats, b: Floats) -> Floats:
    """Measures the angle between unit vectors, over any leading axes."""
    return np.degrees(np.arccos(np.clip((a * b).sum(axis=-1), -1, 1)))


def plumb_shares(normals: Floats, axes: Floats, within_deg: float) -> Floats:
    """Gives, for each of (k, 3) axes, the share of (n, 3) normals along it or square to it."""
    cosines, within_rad = np.abs(np.einsum("ki,ni->kn", axes, normals)), np.radians(within_deg)
    return ((cosines > np.cos(within_rad)) | (cosines < np.sin(within_rad))).mean(axis=1)


def fit_plumb(normals: Floats, axis: Floats, within_deg: tuple[float, ...]) -> Floats:
    """Turns an axis to fit the normals that are nearly along it or square to it, in rounds."""
    for within_rad in np.radians(within_deg):
        basis = upright_from(axis)[:3, :3]
        local = np.einsum("ij,nj->ni", basis, normals)
        flat = local[np.abs(local[:, 2]) > np.cos(within_rad)]
        steep = local[np.abs(local[:, 2]) < np.sin(within_rad)]
        # Least squares for the small turn; the 1 holds a direction that no normal fixes.
        stiffness = np.einsum("ni,nj->ij", steep[:, :2], steep[:, :2]) + (len(flat) + 1) * np.eye(2)
        pull = (flat[:, :2] * flat[:, 2:]).sum(axis=0) - (steep[:, :2] * steep[:, 2:]).sum(axis=0)
        turn = solve(stiffness[None], pull[None])[0]
        axis = unit(basis[2] + (basis[:2] * turn[:, None]).sum(axis=0))
    return axis
