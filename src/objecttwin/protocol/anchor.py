"""The anchor record: the scan's centroid, extent and axis, frozen before any asset is read."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from objecttwin.geometry import footprint, moments
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.points import bounds
from objecttwin.geometry.transforms import affine, compose, invert, unit, upright_from, yaw

_HIGHEST_HARMONIC = 64
# Only a surface this round can have a symmetry that moments up to order 4 do not see.
_HARMONICS_FROM_ROUNDNESS = 0.99


@dataclass(frozen=True, eq=False)
class Shape:
    """The few numbers that a surface's placement depends on, in its own unit and with z up."""

    centroid: Floats  # (3,)
    bounds_centre: Floats  # (3,): the centroid of the footprint's outline, at mid-height
    extent: float  # hypot(height, greatest distance across the footprint)
    moments: list[Floats]  # central tensors of orders 2, 3 and 4, at unit RMS radius
    harmonics: Floats  # (m, 2), real and imaginary; empty unless the surface is round

    @property
    def axis_rad(self) -> float:
        """The direction of the principal axis in the ground plane."""
        (xx, xy), (_, yy) = self.moments[0][:2, :2]
        return float(np.arctan2(2 * xy, xx - yy) / 2)

    @property
    def roundness(self) -> float:
        return _roundness(self.moments[0])

    def to_json(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            return [*map(plain, value)] if isinstance(value, list) else np.asarray(value).tolist()

        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Shape":
        return cls(
            np.array(record["centroid"]),
            np.array(record["bounds_centre"]),
            record["extent"],
            [np.array(tensor) for tensor in record["moments"]],
            np.reshape(record["harmonics"], (-1, 2)),
        )


def _roundness(second_moment: Floats) -> float:
    """Gives the smaller ground-plane eigenvalue over the larger."""
    (xx, xy), (_, yy) = second_moment[:2, :2]
    spread = np.hypot(xx - yy, 2 * xy)
    return float((xx + yy - spread) / (xx + yy + spread))


def describe(upright: Mesh) -> Shape:
    """Measures the shape of a surface that has an area, and whose up axis is z."""
    areas = moments.face_areas(upright)
    centroid, centred = moments.centre(upright, areas)
    points = centred.vertices
    corners = footprint.outline(points[:, :2])
    chord = footprint.longest_chord(corners)
    low, high = bounds(points)[:, 2]
    tensors = moments.moment_tensors(centred, areas)
    middle = np.append(footprint.area_centroid(corners, chord), (low + high) / 2)
    harmonics = np.zeros(0, complex)
    if _roundness(tensors[0]) >= _HARMONICS_FROM_ROUNDNESS:
        harmonics = moments.ground_harmonics(centred, areas, _HIGHEST_HARMONIC)
    return Shape(
        centroid=centroid,
        bounds_centre=centroid + middle,
        extent=float(np.hypot(high - low, np.hypot(*(chord[1] - chord[0])))),
        moments=tensors,
        harmonics=np.stack([harmonics.real, harmonics.imag], axis=1),
    )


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

    def up_in(self, world_from_asset: Floats) -> Floats:
        """Gives the world's up in the coordinates of an asset that is placed so."""
        return unit((invert(world_from_asset)[:3, :3] * self.up).sum(axis=1))


def freeze_anchor(scan: Mesh, up: Floats, source: Camera) -> Anchor:
    upright_from_world = upright_from(up)
    shape = describe(scan.transformed(upright_from_world))
    upright_from_camera = compose(upright_from_world, invert(source.camera_from_world))
    toward = (upright_from_camera[:3, 3] - shape.centroid)[:2]
    if np.hypot(*toward) < 1e-6 * shape.extent:
        toward = upright_from_camera[:2, 1]  # seen from straight above, the front is image-down
    return Anchor(up, shape, float(np.arctan2(toward[1], toward[0])))
