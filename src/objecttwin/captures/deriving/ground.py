"""Finding up from the ground: the plane that objects stand on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage, rays
from objecttwin.geometry.transforms import invert, transform_points, unit

_ON_PLANE_M = 0.006
_CLEARANCE_M = 0.01
# Annotated poses and sensor depth disagree by a centimetre or two.
_RESTING_M = 0.025
_LEAST_SHARE = 0.1


class Effort(NamedTuple):
    pixels: int
    points: int
    trials: int


_THOROUGH = Effort(100_000, 4000, 1000)
# Enough to test an `up`, where several frames must agree.
QUICK = Effort(6000, 1000, 200)


def fit_up(
    depth: DepthImage,
    intrinsics: Floats,
    objects: Sequence[tuple[Floats, Floats]],
    effort: Effort = _THOROUGH,
) -> Floats | None:
    """Fits the ground's unit normal in the camera's frame, or None if there is no such plane.

    Each object is its model's (n, 3) vertices and its `camera_from_model`. A wall may fill more
    of the image than the table, so a plane counts for the objects that rest on it too.
    """
    rng = np.random.default_rng(0)
    points = _surroundings(depth, intrinsics, objects, effort.pixels)
    if len(points) < 50:
        return None
    points = points[rng.permutation(len(points))[: effort.points]]
    a, b, c = points[rng.integers(len(points), size=(3, effort.trials))]
    normals = np.cross(b - a, c - a)
    spanned = (normals**2).sum(axis=1) > 1e-16
    a, normals = a[spanned], unit(normals[spanned])
    normals *= np.where((normals * a).sum(axis=1) > 0, -1, 1)[:, None]  # the camera is above
    levels = (normals * a).sum(axis=1)

    def heights(points: Floats) -> Floats:
        return np.einsum("pk,nk->pn", normals, points) - levels[:, None]

    posed = (transform_points(pose, v[:: 1 + len(v) // 1000]) for v, pose in objects)
    lowest = np.array([heights(vertices).min(axis=1) for vertices in posed])
    resting = (np.abs(lowest) < _RESTING_M).sum(axis=0) - (lowest < -_RESTING_M).sum(axis=0)
    on_plane = np.abs(heights(points)) < _ON_PLANE_M
    share = on_plane.mean(axis=1)
    merit = np.where(share >= _LEAST_SHARE, share * resting, 0)
    if not (merit > 0).any():
        return None
    inliers = on_plane[merit.argmax()]
    for _ in range(5):
        offsets = points - points[inliers].mean(axis=0)
        normal = np.linalg.eigh(np.einsum("ni,nj->ij", offsets[inliers], offsets[inliers]))[1][:, 0]
        normal = np.round(normal, 9)  # LAPACK's last bits vary
        inliers = np.abs((offsets * normal).sum(axis=1)) < _ON_PLANE_M
    return unit(normal if (normal * normals[merit.argmax()]).sum() > 0 else -normal)


def _surroundings(
    depth: DepthImage, intrinsics: Floats, objects: Sequence[tuple[Floats, Floats]], pixels: int
) -> Floats:
    """Gives the measured points, in the camera's frame, near some object's box and in none."""
    measured = np.flatnonzero(depth.values > 0)[:: 1 + depth.values.size // pixels]
    v, u = np.divmod(measured, depth.values.shape[1])
    points = rays(intrinsics, u, v) * depth.metres((v, u))[:, None]
    near, clear = np.zeros(len(points), bool), np.ones(len(points), bool)
    for vertices, camera_from_model in objects:
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        local = transform_points(invert(camera_from_model), points)
        outside_m = np.maximum(low - local, local - high).max(axis=1)
        near |= outside_m < (high - low).max()
        clear &= outside_m > _CLEARANCE_M
    return points[near & clear]
