"""The arguments of `render_depth`, checked and turned into a mesh and cameras."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objecttwin.base.limits import MAX_PIXELS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh


def checked_mesh(vertices: ArrayLike, faces: ArrayLike) -> Mesh:
    """Checks shapes and types. The back end checks the values, which it may do on many threads."""
    points, corners = _numbers("vertices", vertices), np.asarray(faces)
    for name, array in (("vertices", points), ("faces", corners)):
        if array.shape != (0,) and (array.ndim != 2 or array.shape[1] != 3):
            raise ValueError(f"{name} must have shape (n, 3), not {array.shape}")
    if corners.size:
        if corners.dtype.kind not in "iu":
            raise ValueError(f"faces must be integers, not {corners.dtype}")
        if corners.dtype != np.int32:  # or the cast could wrap an index round to a valid one
            check_indices(corners, len(points))
    return Mesh(points.reshape(-1, 3), corners.reshape(-1, 3))


def not_finite(name: str) -> ValueError:
    return ValueError(f"{name} must be finite, but there is a NaN or an infinity")


def check_indices(faces: NDArray[np.integer], vertex_count: int) -> None:
    if not faces.size:
        return
    low, high = faces.min(), faces.max()
    if low < 0 or high >= vertex_count:
        raise ValueError(
            f"faces refer to vertex {low if low < 0 else high}, "
            f"but there are {vertex_count} vertices, counted from 0"
        )


def common_shape(cameras: Sequence[Camera]) -> tuple[int, int]:
    shapes = {(camera.height, camera.width) for camera in cameras} or {(0, 0)}
    if len(shapes) > 1:
        raise ValueError(f"cameras must have one image size, not {sorted(shapes)}")
    return shapes.pop()


def checked_cameras(
    intrinsics: ArrayLike, camera_from_world: ArrayLike, shape: tuple[int, int]
) -> list[Camera]:
    size = np.asarray(shape)
    if size.shape != (2,) or size.dtype.kind not in "iu" or size.min() < 1:
        raise ValueError(f"shape must be (height, width), two positive integers, not {shape!r}")
    height, width = size.tolist()
    if height * width > MAX_PIXELS:
        raise ValueError(f"shape {shape!r} is over the limit of {MAX_PIXELS:,} pixels")

    poses = _matrices("camera_from_world", camera_from_world, 4)
    lenses = _matrices("intrinsics", intrinsics, 3)
    if len(lenses) not in (1, len(poses)):
        raise ValueError(f"there are {len(lenses)} intrinsics for {len(poses)} poses")
    if (lenses[:, 1, 0] != 0).any() or (lenses[:, (0, 1), (0, 1)] == 0).any():
        raise ValueError("intrinsics must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]], fx, fy != 0")
    lenses = np.broadcast_to(lenses, (len(poses), 3, 3))
    return [Camera(lens, pose, height, width) for lens, pose in zip(lenses, poses, strict=True)]


def _matrices(name: str, values: ArrayLike, side: int) -> Floats:
    """Gives (n, side, side), from that or from a single matrix."""
    array = _numbers(name, values)
    if not np.isfinite(array).all():
        raise not_finite(name)
    if array.ndim not in (2, 3) or array.shape[-2:] != (side, side):
        raise ValueError(
            f"{name} must have shape ({side}, {side}) or (n, {side}, {side}), not {array.shape}"
        )
    last_row = np.eye(side)[-1]
    if (np.abs(array[..., -1, :] - last_row) > 1e-5).any():
        raise ValueError(f"the last row of {name} must be {last_row.tolist()}; is it transposed?")
    return array.reshape(-1, side, side)


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error
