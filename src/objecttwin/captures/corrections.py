"""Study keys that overrule a format's conventions, for data that has been converted since."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import invert_poses, opencv_cameras
from objecttwin.captures.capture import Frame, Source
from objecttwin.captures.domains import DatasetDomain, Domain, TrackedDomain
from objecttwin.geometry.camera import resize_intrinsics
from objecttwin.geometry.depth import DepthImage


def corrected(frames: list[Frame], domain: Domain) -> tuple[list[Frame], tuple[Source, ...]]:
    """Applies those keys to the frames, and gives what was read to do so."""
    sources: tuple[Source, ...] = ()
    if isinstance(domain, TrackedDomain):
        frames = _reposed(frames, domain)
    if isinstance(domain, DatasetDomain) and (units := domain.depth_units_per_m):
        frames = [replace(f, read_depth=partial(_in_units, f.read_depth, units)) for f in frames]
    if isinstance(domain, DatasetDomain) and domain.intrinsics_size and frames:
        shapes = domain.intrinsics_size[::-1], frames[0].read_depth().values.shape
        sources = frames[0].sources
        frames = [replace(f, intrinsics=resize_intrinsics(f.intrinsics, *shapes)) for f in frames]
    return frames, sources


def _in_units(read_depth: Callable[[], DepthImage], units_per_m: float) -> DepthImage:
    return replace(read_depth(), units_per_m=units_per_m)


def _reposed(frames: list[Frame], domain: TrackedDomain) -> list[Frame]:
    inverted, opengl = domain.pose_direction == "camera_from_world", domain.camera_axes == "opengl"
    if not (frames and (inverted or opengl or domain.pose_offset)):
        return frames
    cameras = np.array([frame.camera_from_world for frame in frames])
    if inverted or opengl:
        cameras = opencv_cameras(invert_poses(cameras), inverted=inverted, opengl=opengl)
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
