"""Joining depth images to their colour images and cameras, so that none goes missing unremarked."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import finite_rigid, opencv_cameras, read_pose
from objecttwin.captures.capture import Frame, Source
from objecttwin.captures.images import read_color, read_depth
from objecttwin.geometry.arrays import Floats

T = TypeVar("T")


def nearest(wanted: Collection[int], offered: Mapping[int, T], max_gap: float) -> dict[int, T]:
    """For each wanted time, what is offered nearest to it, if that is near enough."""
    times = sorted(offered)
    paired = {}
    for time in wanted:
        after = bisect_left(times, time)
        gap, best = min((abs(near - time), near) for near in times[max(after - 1, 0) : after + 1])
        if gap <= max_gap:
            paired[time] = offered[best]
    return paired


def complete_frames(
    depths: Mapping[int, Path],
    partners: Mapping[str, Collection[int]],
    notes: list[str],
    *,
    skip: bool,
    fix: str = "Restore what is missing",
) -> list[int]:
    """The ids of the depth images that have every partner, such as "pose" and "colour image"."""
    ids = list(depths)
    for what, present in partners.items():
        lacking = [frame for frame in ids if frame not in present]
        if not lacking:
            continue
        fault = f"{len(lacking)} of {len(depths)} depth images have no {what}"
        if len(lacking) == len(ids):
            raise InputError(f"{depths[lacking[0]]}: {fault}. {fix}.")
        if not skip:
            raise InputError(
                f"{depths[lacking[0]]}: {fault}, this one first. {fix}, or set "
                "`skip_unpaired: true` to go on without them."
            )
        notes.append(f"{fault} and are not used, {depths[lacking[0]].name} first.")
        ids = [frame for frame in ids if frame in present]
    return ids


def tracked_cameras(
    ids: Sequence[int],
    poses: Floats,
    name: Callable[[int], object],
    notes: list[str],
    *,
    inverted: bool = False,
    opengl: bool = False,
) -> dict[int, Floats]:
    """`camera_from_world` for the frames whose pose is finite. `name` says where a frame's is."""
    finite = finite_rigid(poses, lambda index: name(ids[index]))
    if not finite.any():
        raise InputError(f"{name(ids[0])}: neither this pose nor any other is finite.")
    if not finite.all():
        notes.append(f"{(~finite).sum()} of {len(ids)} frames lost tracking and are not used.")
    cameras = opencv_cameras(poses[finite], inverted=inverted, opengl=opengl)
    return dict(zip(np.array(ids)[finite].tolist(), cameras, strict=True))


def read_poses(paths: Sequence[Path]) -> Floats:
    return np.reshape([read_pose(path) for path in paths], (-1, 4, 4))


def file_frame(
    frame: int,
    camera_from_world: Floats,
    depth: Path,
    units_per_m: float,
    color: Path,
    intrinsics: Floats,
    color_intrinsics: Floats | None = None,
) -> Frame:
    """A frame whose images are two files."""
    return Frame(
        frame,
        camera_from_world,
        intrinsics,
        color_intrinsics,
        (Source(depth), Source(color)),
        partial(read_depth, depth, units_per_m),
        partial(read_color, color),
    )
