"""Which frames an instance is seen through."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.transforms import unit


class Candidate(NamedTuple):
    frame: int
    merit: float
    direction: Floats  # (3,), unit, from the camera to the instance's centroid


class ChosenViews(NamedTuple):
    scoring: list[Candidate]  # by falling merit
    evidence: list[Candidate]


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
