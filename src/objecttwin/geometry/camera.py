"""A pinhole camera, and the depth image that it records.

The axes are OpenCV's: x right, y down, z forward, and an integer (u, v) is a pixel's centre.
`DepthImage` is not in `captures`, so that scoring imports no reader.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Integers
from objecttwin.geometry.transforms import invert, transform_points

NEAR_PLANE_M = 0.01


@dataclass(frozen=True, eq=False)
class Camera:
    """`intrinsics` is (3, 3) in pixels, skew allowed; `camera_from_world` is (4, 4) in metres."""

    intrinsics: Floats
    camera_from_world: Floats
    height: int
    width: int

    @cached_property
    def position_m(self) -> Floats:
        return invert(self.camera_from_world)[:3, 3]


def project(intrinsics: Floats, points_camera_m: Floats) -> tuple[Floats, Floats]:
    """Gives the (u, v) of (n, 3) points in front of the camera."""
    x, y, z = points_camera_m.T
    (fx, skew, cx), (_, fy, cy) = intrinsics[:2]
    return (fx * x + skew * y) / z + cx, fy * y / z + cy


def pixels_hit(
    intrinsics: Floats, points_camera_m: Floats, shape: tuple[int, ...]
) -> tuple[Integers, Integers, Integers]:
    """Gives the indices of those of (n, 3) points that fall in the image, and their (u, v)."""
    ahead = np.flatnonzero(points_camera_m[:, 2] > NEAR_PLANE_M)
    u, v = np.rint(project(intrinsics, points_camera_m[ahead]))
    inside = (u >= 0) & (u < shape[1]) & (v >= 0) & (v < shape[0])
    return ahead[inside], u[inside].astype(int), v[inside].astype(int)


def rays(intrinsics: Floats, u: Floats | Integers, v: Floats | Integers) -> Floats:
    """Gives the (n, 3) points that these pixels see at a camera z of 1."""
    (fx, skew, cx), (_, fy, cy) = intrinsics[:2]
    y = (v - cy) / fy
    return np.stack([(u - cx - skew * y) / fx, y, np.ones_like(y)], axis=1)


def unproject(camera: Camera, u: Floats, v: Floats, depth_m: Floats) -> Floats:
    """Gives the (n, 3) world points at these pixels and camera z."""
    points_camera_m = rays(camera.intrinsics, u, v) * depth_m[:, None]
    return transform_points(invert(camera.camera_from_world), points_camera_m)


def resize_intrinsics(
    intrinsics: Floats, old_shape: tuple[int, ...], new_shape: tuple[int, ...]
) -> Floats:
    """Gives the intrinsics of the same view at another (height, width)."""
    scale = np.array([new_shape[1] / old_shape[1], new_shape[0] / old_shape[0]])
    resized = intrinsics.astype(np.float64)
    resized[:2] *= scale[:, None]
    resized[:2, 2] += (scale - 1) / 2
    return resized


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Camera z as it was recorded: (h, w) uint16 or float32, finite, and 0 where not measured."""

    values: NDArray[Any]
    units_per_m: float
    had_holes_as_65535: bool = False  # which are 0 in `values`

    def metres(self, where: Any = ...) -> Floats32:
        """Gives the metres of the whole image, or of the pixels that an index picks."""
        return np.divide(self.values[where], self.units_per_m, dtype=np.float32)
