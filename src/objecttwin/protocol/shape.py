"""The few numbers of an upright surface that its placement depends on."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from objecttwin.geometry import footprint, moments
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh

_HIGHEST_HARMONIC = 64
# Only a surface this round can have a symmetry that moments up to order 4 do not see.
_HARMONICS_FROM_ROUNDNESS = 0.99


@dataclass(frozen=True, eq=False)
class Shape:
    """In a frame whose z is up, and in the surface's own unit."""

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
    """The smaller ground-plane eigenvalue over the larger."""
    (xx, xy), (_, yy) = second_moment[:2, :2]
    spread = np.hypot(xx - yy, 2 * xy)
    return float((xx + yy - spread) / (xx + yy + spread))


def describe(upright: Mesh) -> Shape:
    """The shape of a surface that has an area, and whose up axis is z."""
    areas = moments.face_areas(upright)
    centroid, centred = moments.centre(upright, areas)
    points = centred.vertices
    corners = footprint.outline(points[:, :2])
    chord = footprint.longest_chord(corners)
    low, high = points[:, 2].min(), points[:, 2].max()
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
