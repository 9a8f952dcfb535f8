"""A pinhole camera in OpenCV axes: x right, y down, z forward, integer (u, v) a pixel centre."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from objecttwin.geometry.arrays import Floats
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
    """The (u, v) of (n, 3) points in front of the camera."""
    x, y, z = points_camera_m.T
    (fx, skew, cx), (_, fy, cy) = intrinsics[:2]
    return (fx * x + skew * y) / z + cx, fy * y / z + cy


def unproject(camera: Camera, u: Floats, v: Floats, depth_m: Floats) -> Floats:
    """The (n, 3) world points at these pixels and camera z."""
    (fx, skew, cx), (_, fy, cy) = camera.intrinsics[:2]
    y = (v - cy) / fy
    x = (u - cx - skew * y) / fx
    points_camera_m = np.stack([x * depth_m, y * depth_m, depth_m], axis=1)
    return transform_points(invert(camera.camera_from_world), points_camera_m)


def resize_intrinsics(
    intrinsics: Floats, old_shape: tuple[int, ...], new_shape: tuple[int, ...]
) -> Floats:
    """The intrinsics of the same view at another (height, width)."""
    scale = np.array([new_shape[1] / old_shape[1], new_shape[0] / old_shape[0]])
    resized = intrinsics.astype(np.float64)
    resized[:2] *= scale[:, None]
    resized[:2, 2] += (scale - 1) / 2
    return resized
