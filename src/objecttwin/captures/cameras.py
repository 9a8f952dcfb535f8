"""Checking and converting poses and intrinsics, many at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.number_files import read_rows
from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.transforms import affines, mirrors

# Annotated poses are orthonormal to a few thousandths; this is a scale error of 1%.
_RIGID_TOLERANCE = 0.02
_LAST_ROW = (0.0, 0.0, 0.0, 1.0)
_FARTHEST_M = 1e9


def pose_matrices(rows: Floats) -> Floats:
    """(n, 4, 4) from (n, 16) or (n, 12), row-major."""
    if rows.shape[1] == 12:
        rows = np.hstack([rows, np.tile(_LAST_ROW, (len(rows), 1))])
    return rows.reshape(-1, 4, 4)


def read_pose(path: Path) -> list[float]:
    """The 16 numbers of a file that holds one 4x4 or 3x4 pose."""
    rows = read_rows(path)
    if [len(row) for row in rows] not in ([4] * 4, [4] * 3, [16], [12]):
        raise InputError(
            f"{path}: {len(rows)} lines, the first of {len(rows[0])} numbers, but a pose is a 4x4 "
            "or 3x4 matrix. Restore the file, or check `poses`."
        )
    return [*(number for row in rows for number in row), *_LAST_ROW][:16]


def finite_rigid(
    poses: Floats, name: Callable[[int], object], tolerance: float = _RIGID_TOLERANCE
) -> Mask:
    """Which of (n, 4, 4) poses are finite. A finite one that is not rigid is an error."""
    finite = np.asarray(np.isfinite(poses).all(axis=(1, 2)))
    checked = np.where(finite[:, None, None], poses, np.eye(4)).clip(-_FARTHEST_M, _FARTHEST_M)
    gram = np.einsum("nji,njk->nik", checked[:, :3, :3], checked[:, :3, :3])
    faults = {
        "its last row is not 0 0 0 1. If it is column-major, transpose it": (
            np.abs(checked[:, 3] - _LAST_ROW).max(axis=1) > 1e-4
        ),
        "it scales or shears. Store a rotation, and a translation in metres": (
            np.abs(gram - np.eye(3)).max(axis=(1, 2)) > tolerance
        ),
        "it mirrors. Store right-handed axes": mirrors(checked),
        "its translation is absurdly long. Restore the file": (
            np.abs(checked[:, :3, 3]).max(axis=1) >= _FARTHEST_M
        ),
    }
    for fault, faulty in faults.items():
        if faulty.any():
            raise InputError(f"{name(int(faulty.argmax()))}: not a rigid pose, as {fault}.")
    return finite


def invert_poses(a_from_b: Floats) -> Floats:
    """`transforms.invert` for (n, 4, 4)."""
    x, y, z = np.moveaxis(a_from_b[:, :3, :3], 2, 0)
    rows = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=1)
    linear = rows / (rows[:, 0] * x).sum(axis=1)[:, None, None]
    return affines(linear, -(linear * a_from_b[:, None, :3, 3]).sum(axis=2))


def opencv_cameras(poses: Floats, *, inverted: bool, opengl: bool) -> Floats:
    """(n, 4, 4) `camera_from_world`; the poses are `world_from_camera` unless `inverted`."""
    cameras = pose_matrices(poses[:, :3].reshape(-1, 12)) if inverted else invert_poses(poses)
    if opengl:
        cameras[:, 1:3] *= -1
    return cameras


def pinhole(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


def checked_intrinsics(matrix: Floats, name: object) -> Floats:
    """The top-left (3, 3), if that is a pinhole camera's."""
    intrinsics = np.array(matrix[:3, :3], np.float64)
    (fx, _, _), (below, fy, _), last = intrinsics
    if not (np.isfinite(intrinsics).all() and min(fx, fy) > 0 and [below, *last] == [0, 0, 0, 1]):
        raise InputError(
            f"{name}: not a camera matrix. Its rows must be `fx 0 cx`, `0 fy cy` and `0 0 1`, in "
            "pixels; if it is column-major, transpose it."
        )
    return intrinsics


def read_intrinsics(path: Path) -> Floats:
    numbers = np.array([number for row in read_rows(path) for number in row])
    if len(numbers) not in (9, 12, 16):
        raise InputError(
            f"{path}: {len(numbers)} numbers, but a camera matrix is 3x3 or 4x4. Restore the "
            "file, or check `intrinsics`."
        )
    return checked_intrinsics(numbers.reshape(4 if len(numbers) == 16 else 3, -1), path)
