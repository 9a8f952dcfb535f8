"""Bringing a capture that has a unit of its own to metres."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Frame, evenly_spaced, is_plausible
from objecttwin.captures.domains import Domain, Scale
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage

# Until the scale is known, a scene is taken to be as far away as suits its tolerance: 2 m for 5 cm.
GUESSED_TOLERANCES = 40
_FRAMES = 5
D = TypeVar("D", bound=Domain)


class NoScale(InputError):
    """The scene has no scale yet. That stops a run, but it can be checked, exported and clicked."""


def how_to_scale(scene: str) -> str:
    name = scene if scene.replace("_", "").isalnum() else json.dumps(scene, ensure_ascii=False)
    return (
        f"Give one object's height, as in `scale: {{{name}: {{instance: chair_1, height_m: "
        f"0.82}}}}`, or the metres in one unit, as in `scale: {{{name}: 2.5}}`. To name the "
        "objects first, `objecttwin label` and `objecttwin export-scan` need no scale."
    )


def no_scale(place: Path, scene: str) -> NoScale:
    return NoScale(f"{place}: has no metric scale. {how_to_scale(scene)}")


def with_scale(domain: D, scene: str, m_per_unit: float | None) -> D:
    """Gives the domain with the scale that was found for this scene, if any was."""
    scales = {scene: Scale(m_per_unit=m_per_unit)} if m_per_unit else domain.scale
    return domain.model_copy(update={"scale": scales})


def scaled_pose(camera_from_world: Floats, m_per_unit: float) -> Floats:
    pose = camera_from_world.copy()
    pose[:3, 3] *= m_per_unit
    return pose


def scaled_frame(frame: Frame, m_per_unit: float) -> Frame:
    return replace(
        frame,
        camera_from_world=scaled_pose(frame.camera_from_world, m_per_unit),
        read_depth=partial(_scaled_depth, frame.read_depth, m_per_unit),
    )


def _scaled_depth(read: Callable[[], DepthImage], m_per_unit: float) -> DepthImage:
    depth = read()
    return replace(depth, units_per_m=depth.units_per_m / m_per_unit)


def frames_for_scale(frames: Sequence[Frame]) -> list[Frame]:
    """Picks the frames that `median_depth` reads."""
    return evenly_spaced(frames, _FRAMES)


def median_depth(frames: Sequence[Frame], place: Path) -> float:
    depths = [frame.read_depth().metres() for frame in frames_for_scale(frames)]
    measured = np.concatenate([np.zeros(0), *(one[one > 0] for one in depths)])
    if not len(measured):
        raise InputError(f"{place}: its depth images hold no measurement. Check them.")
    return float(np.median(measured))


def require_plausible(distance_m: float, m_per_unit: float, place: Path) -> None:
    """Refuses a scale that puts the scene at an absurd distance from the cameras."""
    if not is_plausible(distance_m):
        raise InputError(
            f"{place}: at {m_per_unit:.3g} m to a unit, the cameras would be {distance_m:.3g} m "
            "from what they show. Check `scale`: a height is in metres, and a number is the metres "
            "in one unit, not the units in a metre."
        )
