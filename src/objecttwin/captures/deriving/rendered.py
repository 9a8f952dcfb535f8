"""Depth for a capture that has none, rendered from its scan as each frame is read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import EMPTY_M, Frame, Scan
from objecttwin.captures.instances.objects import labelled_scan
from objecttwin.captures.labels import NoInstances
from objecttwin.captures.reader import Reader
from objecttwin.captures.scale import frames_for_scale, scaled_pose
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import transform_points

if TYPE_CHECKING:
    from objecttwin.render.cpu import CpuRenderer

_SAMPLES = 1000


class _Part(NamedTuple):
    mesh: Mesh
    camera_from_world: Mapping[int, Floats] | None = None  # as an `Instance` has it

    def pose_in(self, frame: Frame) -> Floats | None:
        own = self.camera_from_world
        return frame.camera_from_world if own is None else own.get(frame.id)


class Rendering:
    """What is rendered, in the capture's own unit: the scene's mesh, or else the instances'."""

    def __init__(self, reader: Reader[Any]) -> None:
        # Finding up, or guessing the scale, would read the very depth that is to be rendered.
        keys = {"up": (0.0, 0.0, 1.0), "scale": None}
        plain = type(reader)(reader.domain.model_copy(update=keys), reader.scene)
        plain.stream = plain.stored_stream = reader.stored_stream
        try:
            self._scan = plain.scene_mesh() or labelled_scan(plain)
        except NoInstances:
            raise InputError(
                f"{reader.folder}: `depth_origin: rendered` needs a scan to render, and there is "
                "none. Set `mesh` to the whole scene's or `objects` to each object's, in the "
                "cameras' world."
            ) from None
        self.sources = self._scan.sources

    @cached_property
    def _parts(self) -> list[_Part]:
        if not isinstance(scan := self._scan.read(), Scan):
            return [_Part(scan)]
        parts = [_Part(one.mesh, one.camera_from_world) for one in scan.instances]
        still = [one.mesh for one in parts if one.camera_from_world is None]
        posed = [one for one in parts if one.camera_from_world is not None]
        return [_Part(join(still)), *posed] if still else posed

    def median_distance(self, frames: Sequence[Frame]) -> float:
        """Measures how far the scan lies from the cameras. It stands in for the median depth."""
        offsets = [
            transform_points(pose, sample_surface(part.mesh, _SAMPLES).points)
            for part in self._parts
            for frame in frames_for_scale(frames)
            if (pose := part.pose_in(frame)) is not None
        ]
        return float(np.median(np.sqrt((np.concatenate(offsets) ** 2).sum(axis=1))))

    def frames(self, frames: Sequence[Frame], m_per_unit: float) -> list[Frame]:
        """Brings frames to metres, and has each one's depth rendered at the size that it had."""

        @cache
        def renderers() -> list["CpuRenderer"]:
            from objecttwin.render.cpu import CpuRenderer

            meshes = (part.mesh for part in self._parts)
            return [CpuRenderer(Mesh(one.vertices * m_per_unit, one.faces)) for one in meshes]

        def render(frame: Frame) -> DepthImage:
            height, width = frame.read_depth().values.shape
            depth_m = np.full((height, width), EMPTY_M, np.float32)
            for part, renderer in zip(self._parts, renderers(), strict=True):
                if (pose := part.pose_in(frame)) is not None:
                    camera = Camera(frame.intrinsics, scaled_pose(pose, m_per_unit), height, width)
                    rows, columns, window_m = renderer.window(camera)
                    depth_m[rows, columns] = np.minimum(depth_m[rows, columns], window_m)
            return DepthImage(depth_m, 1)

        return [
            replace(
                frame,
                camera_from_world=scaled_pose(frame.camera_from_world, m_per_unit),
                read_depth=partial(render, frame),
            )
            for frame in frames
        ]
