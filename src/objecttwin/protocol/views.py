"""Which frames an instance is seen through."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera, project
from objecttwin.geometry.sampling import SurfaceSample
from objecttwin.geometry.transforms import transform_points, unit
from objecttwin.study.settings import Protocol

T = TypeVar("T")

# A support estimated at under this share of the eligible size is not worth an exact render.
_ESTIMATE_SLACK = 0.2


class Candidate(NamedTuple):
    frame: int
    merit: float
    direction: Floats  # (3,), unit, from the camera to the instance's centroid


class ChosenViews(NamedTuple):
    scoring: list[Candidate]  # by falling merit
    evidence: list[Candidate]


def evenly_spaced(frames: Sequence[T], most: int) -> list[T]:
    if len(frames) <= most:
        return list(frames)
    return [frames[round(at)] for at in np.linspace(0, len(frames) - 1, most)]


def estimate_merit(
    sample: SurfaceSample, camera: Camera, depth_m: Floats32, tolerance_m: float, settings: Protocol
) -> float:
    """`seen share * sqrt(support)`, or 0 where the support is surely too small."""
    points = transform_points(camera.camera_from_world, sample.points)
    ahead = np.flatnonzero(points[:, 2] >= NEAR_PLANE_M)
    u, v = np.rint(project(camera.intrinsics, points[ahead]))
    inside = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    ahead = ahead[inside]
    recorded_m = depth_m[v[inside].astype(int), u[inside].astype(int)]
    seen = ahead[(recorded_m > 0) & (np.abs(points[ahead, 2] - recorded_m) <= tolerance_m)]
    if not len(seen):
        return 0.0
    facing_m = ((sample.points[seen] - camera.position_m) * sample.normals[seen]).sum(axis=1)
    focal_px2 = camera.intrinsics[0, 0] * camera.intrinsics[1, 1]
    area_px = sample.area_each * focal_px2 * facing_m / points[seen, 2] ** 3
    # Both sides of a thin part agree with the depth, but they cover the same pixels.
    support_px = max(area_px[area_px > 0].sum(), -area_px[area_px < 0].sum())
    if support_px < _ESTIMATE_SLACK * settings.min_support_share * depth_m.size:
        return 0.0
    return float(len(seen) / len(sample.points) * np.sqrt(support_px))


def candidate(frame: int, merit: float, camera: Camera, centroid_m: Floats) -> Candidate:
    return Candidate(frame, merit, unit(centroid_m - camera.position_m))


def choose_views(
    candidates: Sequence[Candidate], is_eligible: Callable[[int], bool], settings: Protocol
) -> ChosenViews:
    """Greedily by merit. `is_eligible` costs a render, so it is asked last."""
    ranked = sorted(candidates, key=lambda one: (-one.merit, one.frame))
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
    return ChosenViews(scoring, take(settings.evidence_views, settings.evidence_separation_deg))


def source_contenders(scoring: Sequence[Candidate], settings: Protocol) -> list[int]:
    return [
        one.frame for one in scoring if one.merit >= settings.source_merit_share * scoring[0].merit
    ]


def choose_source(sharpness_by_frame: Mapping[int, float]) -> int:
    """The sharpest contender; of equals, the lower frame id."""
    return min(sharpness_by_frame, key=lambda frame: (-sharpness_by_frame[frame], frame))
