"""A frame that the study names: its camera, and the instances that it shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO

import numpy as np
from PIL import Image

from objecttwin.base.errors import InputError
from objecttwin.captures import FORMATS, reader_of
from objecttwin.captures.capture import Frame, Source
from objecttwin.captures.domains import Domain
from objecttwin.formats.frozen.files import read_arrays
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.generators.scene_keys import CAMERA_SIGNS
from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.geometry.camera import Camera, DepthImage, pixels_hit, unproject
from objecttwin.geometry.transforms import affine, compose, invert, transform_points, yaw
from objecttwin.protocol.instance import FrozenInstance, color_pose


def named_frames(
    domain: Domain, scene: str, ids: Sequence[int], index: SceneIndex | None
) -> dict[int, Frame]:
    """Finds frames in the capture, each with all its sources. A frozen copy needs its `index`."""
    if not ids:
        return {}
    shared: tuple[Source, ...] = ()
    if FORMATS[domain.format].is_frozen:
        assert index
        frames = source_frames(index)
        lack = "is the source view of no instance, and a frozen copy has no other photograph"
    else:
        stream = reader_of(domain, scene).stream
        frames, shared = {frame.id: frame for frame in stream.frames}, stream.sources
        lack = "is not in the capture, or has no pose"
    for frame in ids:
        if frame not in frames:
            nearest = min(frames, key=lambda one: abs(one - frame), default=None)
            raise InputError(
                f"frame {frame} of {scene} {lack}; the nearest is {nearest}. Correct the "
                "generator's `seen_frame` or `camera_frame`."
            )
    return {one: replace(frames[one], sources=frames[one].sources + shared) for one in ids}


def source_frames(index: SceneIndex) -> dict[int, Frame]:
    """Rebuilds the frames of which a frozen scene has both the depth and the photograph."""
    frames = {}
    for record in index.instances.values():
        crop = record["crop"]
        view = next(one for one in record["views"] if one["role"] == "source")
        frames[view["frame"]] = Frame(
            view["frame"],
            np.array(view["camera_from_world"]),
            np.array(view["intrinsics"]),
            np.array(crop["color_intrinsics"]),
            (),
            partial(_stored_depth, index, view["depth"], view["depth_units_per_m"]),
            partial(_stored_photograph, index, crop["photograph"]),
            is_color_turn_stated=True,
            color_from_depth=np.array(pose) if (pose := crop.get("color_from_depth")) else None,
        )
    return frames


def _stored_depth(index: SceneIndex, file: str, units_per_m: float) -> DepthImage:
    return DepthImage(read_arrays(index.read(file))["values"], units_per_m)


def _stored_photograph(index: SceneIndex, file: str) -> Pixels:
    return np.array(Image.open(BytesIO(index.read(file))))


def world_from_camera(frame: Frame, axes: str, color_turn_deg: int = 0) -> Floats:
    """Gives the pose of the camera that took the photograph, for axes of `CAMERA_SIGNS`.

    A method sees the photograph as it is stored, before the domain's `color_turn_deg`.
    """
    turned_from_stored = yaw(-np.radians(color_turn_deg)).round()
    opencv_from_axes = affine(np.diag(CAMERA_SIGNS[axes]))
    return compose(invert(frame.color_from_world), turned_from_stored, opencv_from_axes)


def shown_in(frame: Frame, instances: Sequence[FrozenInstance]) -> list[str]:
    """Lists the instances that have a view's support in the frame, within its photograph."""
    from objecttwin.protocol.freeze import support_mask
    from objecttwin.render.cpu import CpuRenderer

    depth, color_shape = frame.read_depth(), frame.read_color().shape
    shape = depth.values.shape
    intrinsics = frame.intrinsics_of_color(shape, color_shape)
    shown = []
    for one in instances:
        # An object that moves has a camera of its own.
        own = (view.camera for view in one.views if view.frame == frame.id)
        camera = next(own, Camera(frame.intrinsics, frame.camera_from_world, *shape))
        support = support_mask(CpuRenderer(one.scan).window(camera), depth, one.tolerance_m)
        v, u = np.nonzero(support)
        depth_m = depth.metres(support).astype(float)
        points_m = unproject(camera, u.astype(float), v.astype(float), depth_m)
        color_from_world = color_pose(camera, frame.color_from_depth)
        hit = pixels_hit(intrinsics, transform_points(color_from_world, points_m), color_shape)[0]
        if len(hit) >= max(one.settings.min_support_share * support.size, 1):
            shown.append(one.id)
    return shown
