"""Poses in text, JSON or NumPy files, with what the file says of their convention."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.base.names import listed
from objecttwin.captures.cameras import pose_matrices, read_poses, read_trajectory, trajectory_of
from objecttwin.captures.files.cameras import (
    Fields,
    Labels,
    entries_of,
    is_object,
    is_structured,
    matching,
    numbers_of,
    plain,
)
from objecttwin.geometry.arrays import Floats

_DIRECTIONS = {
    "world_from_camera": r"c2w|cam(era)?(2|to)world|worldfromcam(era)?|matrixworld",
    "camera_from_world": r"w2c|world(2|to)cam(era)?|cam(era)?fromworld",
}
_DIRECTED = rf".*({'|'.join(_DIRECTIONS.values())}).*"
_UNDIRECTED = (
    r"(cam(era)?)?(pose|extrinsic|transform(ation)?|traj(ectory)?|rt|t(wc|cw))s?"
    r"(mat|matrix|matrices)?|matrix|matrices"
)
_ROTATION, _TRANSLATION = r"r|rot(ation)?s?(matrix)?", r"t|trans(lation)?s?|positions?"
_CONVENTION = r".*(convention|direction|type|format|axes|coordinate|system).*"
# By class, the field of an Open3D file that holds a pose, column by column.
_OPEN3D = {
    "PinholeCameraParameters": ("extrinsic", "camera_from_world"),
    "PoseGraphNode": ("pose", "world_from_camera"),
}


class Poses(NamedTuple):
    matrices: Floats  # (n, 4, 4), as stored, but row by row
    direction: str | None = None  # where the file says it
    axes: str | None = None
    labels: Labels = Labels()
    needs_times: bool = False  # as in a TUM file, whose rows are not frames


def read_pose_file(path: Path, *, is_single: bool = False) -> Poses:
    """Reads a file's poses. One that `is_single` must hold just one."""
    if not is_structured(path):
        if is_single:
            return Poses(read_poses([path]))
        matrices, times_s = read_trajectory(path)
        return Poses(matrices, labels=Labels(times_s=times_s), needs_times=times_s is not None)
    with entries_of(path, "a file of poses", "poses") as (entries, labels):
        found = [_of_entry(path, entry) for entry in entries]
        stated = {(one.direction, one.axes) for one in found if np.isfinite(one.matrices).any()}
        if len(stated) > 1:
            raise ValueError("its poses are not all of one direction and axes")
        matrices = np.concatenate([one.matrices for one in found])
        if not len(matrices) or (is_single and len(matrices) > 1):
            raise ValueError(f"it holds {len(matrices)}, in place of one")
        if len(found) > 1 and len(matrices) != len(found):
            raise ValueError("one of its frames has several")
        if found[0].needs_times:
            return found[0]
        return Poses(matrices, *next(iter(stated), (None, None)), matching(labels, len(matrices)))


def _of_entry(path: Path, entry: Any) -> Poses:
    if not isinstance(entry, Fields):
        return _of_numbers(path, entry)
    if open3d := _OPEN3D.get(str(entry.first("classname"))):
        return Poses(numbers_of(entry[open3d[0]]).reshape(1, 4, 4).mT, open3d[1], "opencv")
    words = [plain(str(entry[name])) for name in entry.names(_CONVENTION)]
    axes = next((word for word in words if word in ("opencv", "opengl")), None)
    if names := entry.names(_DIRECTED):
        # A pose and its inverse, side by side, say the same.
        names = [name for name in names if _direction([name]) == _direction(names[:1])]
    elif not (names := entry.names(_UNDIRECTED)):
        rotation, translation = entry.first(_ROTATION), entry.first(_TRANSLATION)
        if rotation is not None and translation is not None:
            return Poses(_joined(rotation, translation), _direction(words), axes)
        names = entry.names() if len(entry.names()) == 1 else _holders(entry)
    if not names:
        raise ValueError(f"none of its fields is named as a pose is, such as `pose`: {entry}")
    if len(names) > 1:
        raise ValueError(f"which of {listed(names)} to take is not clear; keep one")
    value = entry[names[0]]
    found = _of_entry(path, entry.inner(names[0]) if is_object(value) else value)
    if re.search("opengl|matrixworld", plain(names[0])):  # the latter is a Blender camera's
        axes = axes or "opengl"
    direction = _direction([*names, *words]) or found.direction
    return found._replace(direction=direction, axes=axes or found.axes)


def _holders(entry: Fields) -> list[str]:
    """Lists the objects in this one that hold a pose."""
    form = f"{_DIRECTED}|{_UNDIRECTED}|{_ROTATION}"
    return [name for name in entry.objects() if Fields(entry[name]).names(form)]


def _direction(words: list[str]) -> str | None:
    for word in words:
        for direction, form in _DIRECTIONS.items():
            if re.search(form, plain(word)):
                return direction
    return None


def _joined(rotation: Any, translation: Any) -> Floats:
    if isinstance(rotation, dict) or np.shape(rotation)[-1:] not in ((3,), (9,)):
        raise ValueError("its rotation is no 3x3 matrix; write quaternions as a TUM trajectory")
    parts = numbers_of(rotation).reshape(-1, 3, 3), numbers_of(translation).reshape(-1, 3, 1)
    return pose_matrices(np.concatenate(parts, axis=2).reshape(-1, 12))


def _of_numbers(path: Path, value: Any) -> Poses:
    """Reads matrices, or rows as a text file would hold them. A null is a pose that was lost."""
    if value is None:
        return Poses(np.full((1, 4, 4), np.nan))
    if isinstance(value, list) and (kept := [one for one in value if isinstance(one, list)]):
        value = [np.full(np.shape(kept[0]), np.nan) if one is None else one for one in value]
    numbers = numbers_of(value)
    if numbers.shape[-2:] in ((4, 4), (3, 4)):
        return Poses(pose_matrices(numbers.reshape(-1, 4 * numbers.shape[-2])))
    if numbers.shape[-1:] in ((16,), (12,)):
        return Poses(pose_matrices(numbers.reshape(-1, numbers.shape[-1])))
    if numbers.ndim == 2 and numbers.shape[1] in (4, 8) and len(numbers):
        matrices, times_s = trajectory_of(path, numbers.tolist())
        return Poses(matrices, labels=Labels(times_s=times_s), needs_times=times_s is not None)
    fault = f"its numbers have the shape {numbers.shape}, and a pose is a 4x4 or 3x4 matrix"
    if numbers.shape[-1:] == (7,):
        fault += "; seven numbers do not say where the quaternion's w is"
    raise ValueError(fault)
