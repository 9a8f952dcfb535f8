"""Finding a capture's scale from one object's known height."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.captures.capture import Instance, Scan
from objecttwin.captures.domains import Scale
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import upright_from

_ROUNDS = 5
# A scale that moves less than this would hardly change how the object is fused and cut.
_SETTLED = 0.02
_DIGITS = 6
# The ground is sought this far round the footprint, as a share of its longer side.
_MARGIN = 0.25
_LEVEL_COSINE = 0.9
_SAMPLES, _STRAY_SHARE, _SURROUNDING_SHARE = 1000, 0.15, 0.4
# Of the level surface below an object. A scrap of a neighbour, or of its own legs, is less.
_LEAST_GROUND_SHARE = 0.15
# Of that margin. Where the floor is hidden, a scrap is all the level surface that there is.
_LEAST_SHOWN_SHARE = 0.05
# Of its height. With less of it scanned, it may as well hang there.
_LEAST_SCANNED_SHARE = 0.5
_ELSE = "Choose another instance, or give `scale` as a number."


def scale_by_height(
    scan_at: Callable[[float], Scan],
    m_per_unit: float,
    known: Scale,
    tolerance_m: float,
    place: Path,
) -> float:
    """Finds the metres in one unit, starting from a guess.

    Fusing and cutting go by lengths in metres, so the object is measured again at each new scale.
    """
    assert known.instance and known.height_m
    for _ in range(_ROUNDS):
        scan = scan_at(m_per_unit)
        by_id = {one.id: one for one in scan.instances}
        lack = f"{place}: `scale` needs the height of an instance, but the scene has no"
        instance = by_id[Names(by_id).require(known.instance, lack)]
        if not (height_m := standing_height_m(instance, scan, tolerance_m)):
            raise InputError(
                f"{place}: the scan does not show {instance.id} standing on a level surface, so "
                f"its height cannot give `scale`. {_ELSE}"
            )
        change = known.height_m / height_m
        m_per_unit *= change
        if abs(change - 1) < _SETTLED:
            return float(f"{m_per_unit:.{_DIGITS}g}")  # as printed, so that it can be typed in
    raise InputError(
        f"{place}: the height of {known.instance} changes each time it is measured, by "
        f"{abs(change - 1):.0%} at last, so it cannot give `scale`. {_ELSE}"
    )


def standing_height_m(instance: Instance, scan: Scan, tolerance_m: float) -> float | None:
    """Measures from the surface that an object stands on to its top; None if it is not seen to.

    A scan that was cut from a scene lacks its foot, and often its thin legs.
    """
    from objecttwin.geometry.sampling import sample_surface  # which loads numba

    if not instance.mesh.has_area:
        return None
    upright = upright_from(scan.up)
    points, _, _ = sample_surface(piece := instance.mesh.transformed(upright), _SAMPLES)
    corners = piece.vertices[piece.faces.ravel()]
    low, high = corners.min(axis=0), corners.max(axis=0)
    ground_m: float | None = low[2]
    if scan.scene_mesh:
        below = _Levels(scan.scene_mesh.transformed(upright), low, high, tolerance_m)
        ground_m = below.ground_m(float(np.quantile(points[:, 2], _STRAY_SHARE)))
    if ground_m is None or high[2] - low[2] <= _LEAST_SCANNED_SHARE * (high[2] - ground_m):
        return None
    return float(high[2] - ground_m)


class _Levels:
    """The level surfaces under and around an object's box, from the top. Here z is up."""

    def __init__(self, scene: Mesh, low: Floats, high: Floats, tolerance_m: float) -> None:
        self._foot_m, self._slack_m = low[2], min(tolerance_m, (high - low)[2] / 10)
        margin_m, corners = _MARGIN * (high - low)[:2].max(), scene.vertices[scene.faces]
        starts, ends = corners[..., :2].min(axis=1), corners[..., :2].max(axis=1)

        def overlaps_m2(margin_m: float) -> Floats:
            sides_m = np.minimum(ends, high[:2] + margin_m) - np.maximum(starts, low[:2] - margin_m)
            return np.asarray(sides_m.clip(0).prod(axis=1))

        normals, near_m2 = scene.area_normals(), overlaps_m2(margin_m)
        is_level = np.abs(normals[:, 2]) > _LEVEL_COSINE * np.sqrt((normals**2).sum(axis=1))
        faces, levels_m = np.flatnonzero(is_level & (near_m2 > 0)), corners[..., 2].mean(axis=1)
        faces = faces[np.argsort(-levels_m[faces], kind="stable")]
        # A floor may be two huge triangles, which count only as far as they are near.
        filled = np.abs(normals[faces, 2]) / (ends - starts)[faces].prod(axis=1)
        self._levels_m, self._near_m2 = levels_m[faces], filled * near_m2[faces]
        self._around_m2 = self._near_m2 - filled * overlaps_m2(0)[faces]
        self._margin_m2 = ((high - low)[:2] + 2 * margin_m).prod() - (high - low)[:2].prod()

    def ground_m(self, body_m: float) -> float | None:
        """Finds what the object stands on. Nearly all of its scan lies above `body_m`."""
        # A scan may have taken some of the bench that it stands on, which then surrounds it.
        around_m2 = self._around_m2 * (self._levels_m <= body_m + self._slack_m)
        least_m2 = _SURROUNDING_SHARE * self._margin_m2
        level_m, area_m2 = self._highest(around_m2, least_m2)
        if area_m2 >= least_m2:
            return level_m
        below_m2 = self._near_m2 * (self._levels_m <= self._foot_m + self._slack_m)
        level_m, area_m2 = self._highest(below_m2, _LEAST_GROUND_SHARE * below_m2.sum())
        return level_m if area_m2 >= _LEAST_SHOWN_SHARE * self._margin_m2 else None

    def _highest(self, areas_m2: Floats, passed_m2: float) -> tuple[float | None, float]:
        """Gives the level and area of the surface at which so much of these has been passed."""
        if not areas_m2.sum() > passed_m2:
            return None, 0
        first_m = self._levels_m[np.searchsorted(np.cumsum(areas_m2), passed_m2)]
        own_m2 = np.cumsum(areas_m2 * (np.abs(self._levels_m - first_m) <= self._slack_m))
        return float(self._levels_m[np.searchsorted(own_m2, own_m2[-1] / 2)]), float(own_m2[-1])
