"""The anchor record: the scan's centroid, extent and axis, frozen before any asset is read."""

from dataclasses import dataclass

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import (
    affine,
    compose,
    invert,
    upright_from,
    yaw,
)
from objecttwin.protocol.shape import Shape, describe


@dataclass(frozen=True, eq=False)
class Anchor:
    """What is frozen of an instance's place. It depends on no asset."""

    up: Floats  # (3,), in the world
    scan: Shape  # in `upright_from(up)`, in metres
    toward_camera_rad: float  # from the scan to the source camera, in that frame's ground plane

    @property
    def world_from_facing(self) -> Floats:
        """From the frame at the scan's centroid with z up and the source camera toward -y."""
        return compose(
            invert(upright_from(self.up)),
            affine(translation=self.scan.centroid),
            yaw(self.toward_camera_rad + np.pi / 2),
        )


def freeze_anchor(scan: Mesh, up: Floats, source: Camera) -> Anchor:
    upright_from_world = upright_from(up)
    shape = describe(scan.transformed(upright_from_world))
    upright_from_camera = compose(upright_from_world, invert(source.camera_from_world))
    toward = (upright_from_camera[:3, 3] - shape.centroid)[:2]
    if np.hypot(*toward) < 1e-6 * shape.extent:
        toward = upright_from_camera[:2, 1]  # seen from straight above, the front is image-down
    return Anchor(up, shape, float(np.arctan2(toward[1], toward[0])))
