"""Reading, checking and converting poses and intrinsics, many at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.distortion import Distortion
from objecttwin.captures.files.numbers import read_rows
from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.rotations import from_quaternions
from objecttwin.geometry.transforms import affines, mirrors

# Annotated poses are orthonormal to a few thousandths; this is a scale error of 1%.
_RIGID_TOLERANCE = 0.02
_LAST_ROW = (0.0, 0.0, 0.0, 1.0)
_FARTHEST_M = 1e9
_WIDEST_PX = 100_000


def pose_matrices(rows: Floats) -> Floats:
    """Builds (n, 4, 4) from (n, 16) or (n, 12), row-major."""
    if rows.shape[1] == 12:
        rows = np.hstack([rows, np.tile(_LAST_ROW, (len(rows), 1))])
    return rows.reshape(-1, 4, 4)


def quaternion_poses(
    quaternions: Floats, order: str, translations: Floats, fault: Callable[[int], str]
) -> Floats:
    """Builds (n, 4, 4) from (n, 4) in an `order` such as "xyzw". NaN marks those not finite.

    `fault` words the error for a row whose quaternion is not of unit length.
    """
    quaternions = np.where(np.isfinite(quaternions), quaternions.clip(-2, 2), np.nan)
    lengths = np.sqrt((quaternions**2).sum(axis=1))
    if (faulty := np.abs(lengths - 1) > 0.01).any():
        raise InputError(fault(int(faulty.argmax())))
    w, x, y, z = (quaternions[:, order.index(part)] / lengths for part in "wxyz")
    return affines(from_quaternions(w, x, y, z), translations)


def read_poses(paths: Sequence[Path]) -> Floats:
    return np.reshape([_read_pose(path) for path in paths], (-1, 4, 4))


def _read_pose(path: Path) -> list[float]:
    """Reads the 16 numbers of a file that holds one 4x4 or 3x4 pose."""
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
    """Tells which of (n, 4, 4) poses are finite. A finite one that is not rigid is an error."""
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
    """Inverts (n, 4, 4) poses, as `transforms.invert` does one."""
    x, y, z = np.moveaxis(a_from_b[:, :3, :3], 2, 0)
    rows = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=1)
    linear = rows / (rows[:, 0] * x).sum(axis=1)[:, None, None]
    return affines(linear, -(linear * a_from_b[:, None, :3, 3]).sum(axis=2))


def opencv_cameras(poses: Floats, direction: str, axes: str) -> Floats:
    """Gives (n, 4, 4) `camera_from_world`, from poses in a study's direction and camera axes."""
    is_inverted = direction == "camera_from_world"
    cameras = affines(poses[:, :3, :3], poses[:, :3, 3]) if is_inverted else invert_poses(poses)
    if axes == "opengl":
        cameras[:, 1:3] *= -1
    return cameras


def pinhole(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


def checked_intrinsics(matrix: Floats, name: object) -> Floats:
    """Gives the top-left (3, 3), if that is a pinhole camera's."""
    intrinsics = np.array(matrix[:3, :3], np.float64)
    (fx, _, _), (below, fy, _), last = intrinsics
    if not (np.isfinite(intrinsics).all() and min(fx, fy) > 0 and [below, *last] == [0, 0, 0, 1]):
        raise InputError(
            f"{name}: not a camera matrix. Its rows must be `fx 0 cx`, `0 fy cy` and `0 0 1`, in "
            "pixels; if it is column-major, transpose it."
        )
    return intrinsics


class ImageCamera(NamedTuple):
    """A camera with the size of its image."""

    intrinsics: Floats
    shape: tuple[int, int]
    distortion: Distortion | None


def corner_camera(
    lens: Sequence[float], size: Sequence[int], distortion: Distortion | None, name: object
) -> ImageCamera:
    """Takes `fx fy cx cy` that put the first pixel's centre at 0.5, and `width height`."""
    (fx, fy, cx, cy), (width, height) = lens, size
    if not (min(size) > 0 and max(size) < _WIDEST_PX and min(fx, fy) > 0):
        raise InputError(f"{name}: a camera's size or focal length is absurd. Restore the file.")
    if not (np.abs(lens) < _WIDEST_PX * 100).all() or min(fx, fy) < max(size) / 100:
        raise InputError(f"{name}: a camera's focal length or centre is not in pixels. Correct it.")
    return ImageCamera(pinhole(fx, fy, cx - 0.5, cy - 0.5), (height, width), distortion)


def read_intrinsics(path: Path) -> Floats:
    numbers = np.array([number for row in read_rows(path) for number in row])
    if len(numbers) not in (9, 12, 16):
        raise InputError(
            f"{path}: {len(numbers)} numbers, but a camera matrix is 3x3 or 4x4. Restore the "
            "file if it is cut short, write them with no thousands separators, or check its path."
        )
    return checked_intrinsics(numbers.reshape(4 if len(numbers) == 16 else 3, -1), path)


class Trajectory(NamedTuple):
    poses: Floats  # (n, 4, 4), as stored
    times_s: Floats | None = None  # (n,), in a TUM file


def read_trajectory(path: Path) -> Trajectory:
    """Reads one pose a line, stacked matrices, Open3D's `.log` or TUM's `groundtruth.txt`."""
    return trajectory_of(path, read_rows(path))


def trajectory_of(path: Path, rows: Sequence[Sequence[float]]) -> Trajectory:
    """Takes a file's rows of numbers for one of those forms."""
    widths = [len(row) for row in rows]
    if set(widths) in ({16}, {12}):
        trajectory = Trajectory(pose_matrices(np.array(rows)))
    elif set(widths) == {8}:
        trajectory = _tum(path, np.array(rows))
    elif set(widths) == {4}:
        trajectory = _stacked(path, np.array(rows))
    elif widths == [3, 4, 4, 4, 4] * (len(rows) // 5):
        trajectory = Trajectory(np.reshape([row for row in rows if len(row) == 4], (-1, 4, 4)))
    else:
        raise InputError(
            f"{path}: its lines hold {' or '.join(map(str, sorted(set(widths))[:5]))} numbers. A "
            "trajectory has 16 or 12 on every line, or stacked 4x4 or 3x4 matrices, or is a TUM "
            "or Open3D .log file. Check `poses`, and that the file is whole."
        )
    if len(trajectory.poses) > MAX_FRAMES:
        raise InputError(f"{path}: more than the {MAX_FRAMES:,} poses allowed.")
    return trajectory


def _stacked(path: Path, rows: Floats) -> Trajectory:
    # No row of a rotation is zero, so such a row can only be the last of a 4x4.
    height = 4 if (np.abs(rows[3::4, :3]).max(axis=1) < 1e-4).any() or len(rows) % 3 else 3
    if len(rows) % height:
        raise InputError(f"{path}: {len(rows)} lines make no whole number of matrices. Restore it.")
    return Trajectory(pose_matrices(rows.reshape(-1, 4 * height)))


def _tum(path: Path, rows: Floats) -> Trajectory:
    """Reads lines of `time tx ty tz qx qy qz qw`."""

    def fault(at: int) -> str:
        return (
            f"{path}, pose {at}: not `time tx ty tz qx qy qz qw` with a time in seconds and a "
            "unit quaternion. Correct the line."
        )

    if not (is_timed := np.abs(rows[:, 0]) < 1e12).all():
        raise InputError(fault(int(is_timed.argmin())))
    return Trajectory(quaternion_poses(rows[:, 4:], "xyzw", rows[:, 1:4], fault), rows[:, 0])
