"""Joining depth images to their colour images and cameras, so that none goes missing unremarked.

Study keys may then overrule a format's conventions, for data that has been converted since.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import finite_rigid, invert_poses, opencv_cameras, pinhole
from objecttwin.captures.capture import Frame, Source, blank_depth, in_units
from objecttwin.captures.domains import DatasetDomain, Domain, TrackedDomain
from objecttwin.captures.files.images import read_color, read_depth
from objecttwin.captures.folders import by_number, find, matches
from objecttwin.captures.ray_depth import z_from_ray
from objecttwin.captures.undistorting import undistorted
from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.geometry.camera import DepthImage, resize_intrinsics

T = TypeVar("T")
OR_RENDER = "With no depth, set `depth_origin: rendered` to draw it from the scan."


def nearest(wanted: Collection[int], offered: Mapping[int, T], max_gap: float) -> dict[int, T]:
    """Picks, for each wanted time, what is offered nearest to it, if that is near enough."""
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
    kind: str = "depth",
) -> list[int]:
    """Lists the ids of the depth images that have every partner, such as a "pose"."""
    ids = list(depths)
    for what, present in partners.items():
        lacking = [frame for frame in ids if frame not in present]
        if not lacking:
            continue
        fault = f"{len(lacking)} of {len(depths)} {kind} images have no {what}"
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


def lead_images(
    folder: Path, depth: str, color: str, fix: str, domain: Domain
) -> tuple[dict[int, Path], str]:
    """Finds the images that list a scene's frames, by one of two globs, and names their kind."""
    if domain.is_rendered:
        return by_number(find(folder, color, fix)), "colour"
    if not matches(folder, depth) and matches(folder, color):
        fix = f"{fix} {OR_RENDER}"
    return by_number(find(folder, depth, fix)), "depth"


def tracked_cameras(
    ids: Sequence[int],
    poses: Floats,
    name: Callable[[int], object],
    notes: list[str],
    direction: str = "world_from_camera",
    axes: str = "opencv",
) -> dict[int, Floats]:
    """Gives `camera_from_world` where a frame's pose is finite. `name` says where a pose is."""
    finite = finite_rigid(poses, lambda index: name(ids[index]))
    if not finite.any():
        raise InputError(f"{name(ids[0])}: neither this pose nor any other is finite.")
    if not finite.all():
        notes.append(f"{(~finite).sum()} of {len(ids)} frames lost tracking and are not used.")
    cameras = opencv_cameras(poses[finite], direction, axes)
    return dict(zip(np.array(ids)[finite].tolist(), cameras, strict=True))


def file_frame(
    frame: int,
    camera_from_world: Floats,
    depth: Path,
    units_per_m: float,
    color: Path,
    intrinsics: Floats,
    color_intrinsics: Floats | None = None,
) -> Frame:
    """Builds a frame whose images are two files."""
    return Frame(
        frame,
        camera_from_world,
        intrinsics,
        color_intrinsics,
        (Source(depth), Source(color)),
        partial(read_depth, depth, units_per_m),
        partial(read_color, color),
    )


def photograph_frame(
    frame: int,
    camera_from_world: Floats,
    shape: tuple[int, int],
    color: Path,
    intrinsics: Floats,
    color_intrinsics: Floats | None = None,
) -> Frame:
    """Builds a frame that has only a colour file. Its depth is to be rendered at `shape`."""
    images = partial(blank_depth, shape), partial(read_color, color)
    return Frame(frame, camera_from_world, intrinsics, color_intrinsics, (Source(color),), *images)


def corrected(frames: list[Frame], domain: Domain) -> tuple[list[Frame], tuple[Source, ...]]:
    """Applies the keys that overrule the format, and gives what was read to do so."""
    sources: tuple[Source, ...] = ()
    if isinstance(domain, TrackedDomain):
        frames = _reposed(frames, domain)
    if isinstance(domain, DatasetDomain) and (units := domain.depth_units_per_m):
        frames = [replace(f, read_depth=partial(in_units, f.read_depth, units)) for f in frames]
    if isinstance(domain, DatasetDomain) and domain.intrinsics_size and frames:
        shapes = domain.intrinsics_size[::-1], frames[0].read_depth().values.shape
        sources = frames[0].sources
        frames = [replace(f, intrinsics=resize_intrinsics(f.intrinsics, *shapes)) for f in frames]
    if (turn_deg := domain.color_turn_deg) is not None:
        frames = [
            replace(f, read_color=partial(_turned, f, turn_deg), is_color_turn_stated=True)
            for f in frames
        ]
    if isinstance(lens := domain.color_intrinsics, tuple):
        frames = [replace(f, color_intrinsics=pinhole(*lens)) for f in frames]
    if domain.color_from_depth:
        pose = np.reshape(domain.color_from_depth, (4, 4)).astype(np.float64)
        frames = [replace(f, color_from_depth=pose) for f in frames]
    if keys := domain.distortion:
        frames = [replace(f, distortion=keys.lens) for f in frames]
    if keys := domain.color_distortion or domain.distortion:
        frames = [replace(f, color_distortion=keys.lens) for f in frames]
    frames = [*map(undistorted, frames)]
    if domain.depth_along == "ray":
        frames = [replace(f, read_depth=partial(_as_z, f)) for f in frames]
    return frames, sources


def _as_z(frame: Frame) -> DepthImage:
    return z_from_ray(frame.read_depth(), frame.intrinsics)


def _turned(frame: Frame, turn_deg: int) -> Pixels:
    return np.ascontiguousarray(np.rot90(frame.read_color(), turn_deg // 90))


def _reposed(frames: list[Frame], domain: TrackedDomain) -> list[Frame]:
    convention = domain.pose_direction, domain.camera_axes
    is_converted = convention != ("world_from_camera", "opencv")
    if not (frames and (is_converted or domain.pose_offset)):
        return frames
    cameras = np.array([frame.camera_from_world for frame in frames])
    if is_converted:
        cameras = opencv_cameras(invert_poses(cameras), *convention)
    taken = {
        frame.id - domain.pose_offset: camera for frame, camera in zip(frames, cameras, strict=True)
    }
    paired = [replace(f, camera_from_world=taken[f.id]) for f in frames if f.id in taken]
    if not paired:
        raise InputError(
            f"`pose_offset: {domain.pose_offset}` leaves no frame with a pose. It is added to "
            f"frame ids, which start {', '.join(str(frame.id) for frame in frames[:3])}."
        )
    return paired
