"""The units of a reconstruction's poses and depth, which come from two sources and may differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import listed
from objecttwin.captures.capture import MM_PER_M, Frame, Source, in_units, is_plausible
from objecttwin.captures.deriving.unit_search import best_stretch, frames_to_compare
from objecttwin.captures.domains import Domain
from objecttwin.captures.pairing import corrected
from objecttwin.formats.fields import AUTO
from objecttwin.geometry.arrays import Floats32

# A tracker's metres and a depth camera's differ by less than this.
_SAME_UNIT = 0.02
# Depth that a network gave with the poses, or that was scaled to them, misses by less than this.
_NEARLY_SAME_UNIT = 0.25
# A lens with an unstated k1 of -0.1 misses by 2%, and a fitted unit then hides it from `check`.
_LIKE_A_LENS = 0.1
_LEAST_JOINED_SHARE = 0.2
_WORDS: dict[float, str] = {1: "in metres", MM_PER_M: "in millimetres"}


class Units(NamedTuple):
    """What stored values are divided by."""

    pose: float
    depth: float
    is_depth_stated: bool = False  # to give metres. Otherwise it is in the poses' unit
    is_pose_open: bool = False  # the poses are COLMAP's, and in metres only if made so
    is_certain: bool = False  # that the two fit, as one program gave both

    def applied(self, frame: Frame) -> Frame:
        pose = frame.camera_from_world.copy()
        pose[:3, 3] /= self.pose
        read_depth = partial(in_units, frame.read_depth, self.depth)
        return replace(frame, camera_from_world=pose, read_depth=read_depth)


class UnitsDiffer(InputError):
    """The poses and the depth do not fit, but would under these study keys."""

    def __init__(self, message: str, keys: dict[str, Any]) -> None:
        super().__init__(message)
        self.keys = keys


class UnitsUnknown(InputError):
    """The poses' unit is not stated, and the frames do not tell it."""


def tested_units(
    frames: Sequence[Frame], units: Units, domain: Domain, place: Path
) -> tuple[Units, tuple[Source, ...]]:
    """Refuses units under which the frames disagree, or fits the poses' where that is `auto`.

    It also gives all that it read.
    """
    typed = dict(domain)["pose_units_per_m"]
    is_auto = typed == AUTO
    if is_auto and not units.is_depth_stated:
        raise InputError(
            f"{place}: `pose_units_per_m: auto` needs depth images in metric units, as `depth` and "
            "`depth_units_per_m` give. For other depth, remove it and give `scale`."
        )
    if units.is_certain:
        return units, ()
    few, _ = corrected([*map(units.applied, frames_to_compare(frames))], domain)
    sources = tuple(source for frame in few for source in frame.sources)
    depths_m = [frame.read_depth().metres() for frame in few]
    _refuse_scattered(depths_m, few[0].sources[0].path)
    stretch = best_stretch(few, depths_m)
    is_assumed = typed is None and units.is_pose_open and units.is_depth_stated and len(frames) > 1
    if not stretch and (is_auto or is_assumed):
        raise UnitsUnknown(
            f"{place}: the poses' unit is not known, and none is found under which the frames "
            "agree. They may overlap too little, or the camera only turn. Set `pose_units_per_m` "
            "to a number, 1 if the poses are in metres, and run `objecttwin check`."
        )
    if stretch and is_auto:
        if not is_plausible(typical_m := _median(depths_m)):
            raise InputError(
                f"{place}: the median depth is {typical_m:.3g} m, which no depth camera measures. "
                "Check `depth_units_per_m`: 1000 is for millimetres, and 1 for metres."
            )
        return units._replace(pose=_rounded(units.pose / stretch.factor)), sources
    if not (stretch and stretch.is_needed and abs(np.log(stretch.factor)) > _SAME_UNIT):
        return units, sources
    if not units.is_depth_stated and abs(np.log(stretch.factor)) < _NEARLY_SAME_UNIT:
        raise _drifting(units, stretch.factor, domain, place)
    raise _differing(units, stretch.factor, _median(depths_m), place, place == domain.root)


def _median(depths_m: Sequence[Floats32]) -> float:
    return float(np.median(np.concatenate([one[one > 0] for one in depths_m])))


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")  # as printed, so that it can be typed in


def _refuse_scattered(depths_m: Sequence[Floats32], path: Path) -> None:
    measured = sum(np.count_nonzero(one) for one in depths_m)
    joined = sum(np.count_nonzero((one[:, 1:] > 0) & (one[:, :-1] > 0)) for one in depths_m)
    if joined < _LEAST_JOINED_SHARE * measured:
        raise InputError(
            f"{path}: holds only scattered points, as `ns-process-data --use-sfm-depth` writes, "
            "and no surface to score against. Set `depth` to dense depth images, or with a `mesh`, "
            "set `depth_origin: rendered`."
        )


def _disagreeing(factor: float, place: Path) -> str:
    lens = " First rule out a wrong focal length or an unstated `distortion`, which look alike."
    return (
        f"{place}: its poses and its depth are in different units: the frames agree only if the "
        f"cameras' steps are multiplied by {factor:.4g}."
        + (lens if abs(np.log(factor)) < _LIKE_A_LENS else "")
    )


def _drifting(units: Units, factor: float, domain: Domain, place: Path) -> UnitsDiffer:
    """Words the refusal of depth that nearly fits the poses. The mend must not make it metric."""
    pose = _rounded(units.pose / factor) if place == domain.root else AUTO
    keys: dict[str, Any] = {"depth_units_per_m": units.depth, "pose_units_per_m": pose}
    keys |= {} if domain.depth_origin else {"depth_origin": "predicted"}
    keys |= {"scale": {}} if domain.scale is None and not dict(domain)["pose_units_per_m"] else {}
    return UnitsDiffer(
        f"{_disagreeing(factor, place)} Set {_typed(keys)}. If a depth camera measured it in that "
        "unit, set only the first two.",
        keys,
    )


def _differing(
    units: Units, factor: float, median_m: float, place: Path, is_alone: bool
) -> UnitsDiffer:
    """Words the refusal. Either unit may be the wrong one, but an absurd depth shows which."""
    likely = [units.depth] * units.is_depth_stated + [MM_PER_M, 1]
    depth = next((one for one in likely if is_plausible(median_m * units.depth / one)), likely[0])
    pose = _rounded(units.pose / factor * depth / units.depth)
    pose = next((one for one in (1, MM_PER_M) if abs(np.log(pose / one)) < _SAME_UNIT), pose)
    # Each scene of several has a unit of its own.
    keys: dict[str, Any] = {"pose_units_per_m": pose if is_alone or pose == 1 else AUTO}
    if not (units.is_depth_stated and depth == units.depth):
        keys = {"depth_units_per_m": depth, **keys}
    word = _WORDS.get(depth, "in the unit stated")
    return UnitsDiffer(
        f"{_disagreeing(factor, place)} If the depth is {word}, set {_typed(keys)}. If it is not, "
        "set `depth_units_per_m` to its unit first.",
        keys,
    )


def _typed(keys: Mapping[str, Any]) -> str:
    return listed(f"`{key}: {value}`" for key, value in keys.items())
