"""What is frozen of one instance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.formats.settings import Occlusion, Protocol
from objecttwin.geometry.arrays import Floats, Mask, Pixels
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose

if TYPE_CHECKING:
    from objecttwin.protocol.anchor import Anchor


@dataclass(frozen=True, eq=False)
class FrozenView:
    frame: int
    role: str  # source, novel or evidence
    camera: Camera
    depth: DepthImage
    support: Mask

    def thinned(self, support_px: int) -> "FrozenView":
        """Keeps every so many pixels, each as recorded, to leave about this much support."""
        step = max(1, round((np.count_nonzero(self.support) / support_px) ** 0.5))
        kept = np.s_[step // 2 :: step, step // 2 :: step]
        support = np.ascontiguousarray(self.support[kept])
        intrinsics = self.camera.intrinsics.astype(np.float64)
        intrinsics[:2, 2] -= step // 2
        intrinsics[:2] /= step
        camera = Camera(intrinsics, self.camera.camera_from_world, *support.shape)
        depth = replace(self.depth, values=self.depth.values[kept])
        return replace(self, camera=camera, depth=depth, support=support)


@dataclass(frozen=True, eq=False)
class FrozenInstance:
    id: str
    label: str
    scan: Mesh
    anchor: "Anchor"
    views: list[FrozenView]  # by frame id
    tolerance_m: float
    settings: Protocol
    color_from_depth: Floats | None = None  # of the source view; None for one pose

    @property
    def scoring_views(self) -> list[FrozenView]:
        return [view for view in self.views if view.role != "evidence"]

    def support_tolerance_m(self, occlusion: Occlusion) -> float:
        """Gives how far behind the recorded depth a render still counts inside the support."""
        return max(self.tolerance_m, self.anchor.scan.extent if occlusion == "others" else 0)

    @property
    def source_view(self) -> FrozenView:
        return next(view for view in self.views if view.role == "source")

    @property
    def color_from_world(self) -> Floats:
        """The pose of the camera that took the source photograph."""
        return color_pose(self.source_view.camera, self.color_from_depth)


def color_pose(depth_camera: Camera, color_from_depth: Floats | None) -> Floats:
    pose = depth_camera.camera_from_world
    return pose if color_from_depth is None else compose(color_from_depth, pose)


@dataclass(frozen=True, eq=False)
class SourceImages:
    photograph: Pixels  # (h, w, 3), the whole source frame
    camera: Camera  # the photograph's
    cutout: Pixels  # (side, side, 4), turned so that up is up
    crop: Mapping[str, Any]  # the cut-out's provenance, as `protocol/crops.py` wrote it
    color_from_depth: Floats | None = None  # None: `camera` has the source view's pose
