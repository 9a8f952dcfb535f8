"""Which frames an instance is seen through, by a merit that is estimated with no render."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera, DepthImage
from objecttwin.geometry.compiled.compiling import kernel
from objecttwin.geometry.sampling import SurfaceSample

# A support estimated at under this share of the eligible size is not worth an exact render.
_ESTIMATE_SLACK = 0.2


@kernel()
def _seen_and_facing(
    points: Floats,
    normals: Floats,
    pose: Floats,
    intrinsics: Floats,
    position_m: Floats,
    depth: NDArray[Any],
    units_per_m: float,
    tolerance_m: float,
) -> tuple[int, float]:
    """Counts the points that agree with the depth, and sums their `|normal . ray| / z^3`."""
    seen, toward, away = 0, 0.0, 0.0
    for at in range(len(points)):
        px, py, pz = points[at, 0], points[at, 1], points[at, 2]
        z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
        if z < NEAR_PLANE_M:
            continue
        x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
        y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
        u = np.rint((intrinsics[0, 0] * x + intrinsics[0, 1] * y) / z + intrinsics[0, 2])
        v = np.rint(intrinsics[1, 1] * y / z + intrinsics[1, 2])
        if not (0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]):
            continue
        recorded_m = np.float32(depth[int(v), int(u)]) / np.float32(units_per_m)
        if recorded_m > 0 and abs(z - recorded_m) <= tolerance_m:
            facing = 0.0
            for axis in range(3):
                facing += (points[at, axis] - position_m[axis]) * normals[at, axis] / z**3
            seen, toward, away = seen + 1, toward - min(facing, 0), away + max(facing, 0)
    # Both sides of a thin part agree with the depth, but they cover the same pixels.
    return seen, max(toward, away)


def estimate_merit(
    sample: SurfaceSample, camera: Camera, depth: DepthImage, tolerance_m: float, settings: Protocol
) -> float:
    """Estimates `seen share * sqrt(support)`, or 0 where the support is surely too small."""
    arrays = sample.points, sample.normals, camera.camera_from_world, camera.intrinsics
    seen, facing = _seen_and_facing(
        *(np.ascontiguousarray(array, np.float64) for array in (*arrays, camera.position_m)),
        depth.values,
        float(depth.units_per_m),
        float(tolerance_m),
    )
    support_px = sample.area_each * camera.intrinsics[0, 0] * camera.intrinsics[1, 1] * facing
    if support_px < _ESTIMATE_SLACK * settings.min_support_share * depth.values.size:
        return 0.0
    return float(seen / len(sample.points) * np.sqrt(support_px))


class Candidate(NamedTuple):
    frame: int
    merit: float
    direction: Floats  # (3,), unit, from the camera to the instance's centroid


def choose_views(
    candidates: Sequence[Candidate],
    is_eligible: Callable[[int], bool],
    settings: Protocol,
    first: int | None = None,
) -> tuple[list[Candidate], list[Candidate]]:
    """Takes scoring, then evidence views by falling merit, after the frame `first` if given.

    `is_eligible` costs a render.
    """
    ranked = sorted(candidates, key=lambda one: (one.frame != first, -one.merit, one.frame))
    taken: dict[int, Candidate] = {}

    def take(most: int, separation_deg: float) -> list[Candidate]:
        nearest_cos = np.cos(np.radians(separation_deg))
        before = len(taken)
        for one in ranked:
            if len(taken) - before == most:
                break
            too_near = separation_deg > 0 and any(
                (one.direction * other.direction).sum() > nearest_cos for other in taken.values()
            )
            if one.frame not in taken and not too_near and is_eligible(one.frame):
                taken[one.frame] = one
        return list(taken.values())[before:]

    scoring = take(settings.views, settings.view_separation_deg)
    return scoring, take(settings.evidence_views, settings.evidence_separation_deg)
