"""Files that hold every pose of a capture."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.cameras import pose_matrices
from objecttwin.captures.number_files import read_rows
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import from_quaternions
from objecttwin.geometry.transforms import affines


class Trajectory(NamedTuple):
    poses: Floats  # (n, 4, 4), as stored
    times_s: Floats | None = None  # (n,), in a TUM file


def read_trajectory(path: Path) -> Trajectory:
    """One pose a line, stacked matrices, Open3D's `.log` or TUM's `groundtruth.txt`."""
    rows = read_rows(path)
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
    """Lines of `time tx ty tz qx qy qz qw`."""
    quaternions = np.where(np.isfinite(rows[:, 4:]), rows[:, 4:].clip(-2, 2), np.nan)
    lengths = np.sqrt((quaternions**2).sum(axis=1))
    faulty = (np.abs(lengths - 1) > 0.01) | ~(np.abs(rows[:, 0]) < 1e12)
    if faulty.any():
        raise InputError(
            f"{path}, pose {faulty.argmax()}: not `time tx ty tz qx qy qz qw` with a time in "
            "seconds and a unit quaternion. Correct the line."
        )
    x, y, z, w = quaternions.T / lengths
    return Trajectory(affines(from_quaternions(w, x, y, z), rows[:, 1:4]), rows[:, 0])
