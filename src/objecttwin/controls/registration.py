"""Point-to-plane ICP of many poses at once, from points in the world to a body's surface."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from objecttwin.controls.poses import SHIFT, TURN, Freedom, Poses
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.sampling import SurfaceSample
from objecttwin.geometry.transforms import cross, solve

_CELLS = 56  # along the body's longest side
_MARGIN_CELLS = 4
# Of a step of one unit of the basis, against residuals as shares of the body's size.
_DAMPING = 2e-4


class Surface:
    """A point of the surface, with its normal, near each cell of a grid round the body."""

    def __init__(self, sample: SurfaceSample) -> None:
        low, high = sample.points.min(axis=0), sample.points.max(axis=0)
        self.size_m = float((high - low).max())
        self._cell_m = self.size_m / _CELLS
        self._origin_m = low - _MARGIN_CELLS * self._cell_m
        cells = ((sample.points - self._origin_m) / self._cell_m).astype(np.intp)
        owner = np.full(cells.max(axis=0) + _MARGIN_CELLS + 1, -1)
        np.maximum.at(owner, tuple(cells.T), np.arange(len(cells)))
        nearest = distance_transform_edt(owner < 0, return_distances=False, return_indices=True)
        self._owner = owner[tuple(nearest)]
        self._planes = np.vstack([sample.points.T, sample.normals.T])

    def near(self, points: Floats) -> tuple[Floats, Floats]:
        """Finds the surface's points and normals near (3, ...) points, in their shape."""
        cells = tuple(
            ((axis - origin_m) / self._cell_m).astype(np.intp)
            for axis, origin_m in zip(points, self._origin_m, strict=True)
        )
        flat = np.ravel_multi_index(cells, self._owner.shape, mode="clip")
        planes = self._planes.take(self._owner.take(flat), axis=1)
        return planes[:3], planes[3:]


def register(
    surface: Surface, points_m: Floats, poses: Poses, freedom: Freedom, rounds: int
) -> tuple[Poses, Floats]:
    """Gives the poses after so many rounds, and the (m, 3) points' mean distance from each."""
    in_world_m = np.ascontiguousarray(points_m.T)[:, None]
    for remaining in range(rounds, -1, -1):
        # Arrays are (3, poses, points), along the body's axes and in metres.
        scales = poses.scales.T[..., None]
        point = np.einsum("nji,jnm->inm", poses.rotation, in_world_m - poses.centre_m.T[..., None])
        near, normal = surface.near(point / scales)
        near, normal = near * scales, normal / scales
        normal /= np.sqrt((normal * normal).sum(axis=0))
        offset = point - near
        across_m = (offset * normal).sum(axis=0)
        # The nearest sample is up to a cell or so to one side, which is no distance.
        beside = offset - across_m * normal
        beside_m = np.sqrt((beside * beside).sum(axis=0))
        beyond = np.maximum(1 - 2 * surface.size_m / _CELLS / np.maximum(beside_m, 1e-12), 0)
        offset = across_m * normal + beyond * beside
        distance_m = np.sqrt((offset * offset).sum(axis=0))
        if not remaining:
            break
        direction = np.where(beyond > 0, offset / np.maximum(distance_m, 1e-12), normal)
        residual_m = np.where(beyond > 0, distance_m, across_m)
        steps = _steps(poses, near, direction, residual_m, freedom.basis, surface.size_m)
        poses = freedom.confine(poses.moved(steps))
    return poses, distance_m.mean(axis=1)


def _steps(
    poses: Poses, near: Floats, direction: Floats, residual_m: Floats, basis: Floats, size_m: float
) -> Floats:
    """Gives one damped Gauss-Newton step for each pose, with Cauchy weights."""
    slopes = np.array([*cross(near, direction), *direction, *(near * direction)])
    spread_m = 1.5 * np.abs(residual_m).mean(axis=1, keepdims=True) + 1e-4 * size_m
    weighted = slopes / (1 + (residual_m / spread_m) ** 2) / (size_m**2 * residual_m.shape[1])
    own = np.tile(basis, (len(poses), 1, 1))  # the basis along each body's axes
    for part in (TURN, SHIFT):
        own[:, :, part] = np.einsum("nji,kj->nki", poses.rotation, basis[:, part])
    full = np.einsum("anm,bnm->nab", weighted, slopes)
    normal = np.einsum("nkb,nlb->nkl", np.einsum("nka,nab->nkb", own, full), own)
    right = np.einsum("nka,na->nk", own, np.einsum("anm,nm->na", weighted, residual_m))
    amounts = solve(normal + _DAMPING * np.eye(len(basis)), right)
    return np.einsum("nk,ka->na", amounts.clip(-0.5, 0.5), basis)
