"""Which assets to try under other up directions, and what the trials say of their generator."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from objecttwin.formats.fields import AXES, Vector, axis_text
from objecttwin.generators.keys import Generator
from objecttwin.geometry.transforms import unit
from objecttwin.meshes.plumb import angle_deg

GLTF_UP = AXES["y"]
_FIRST_TRIED, _MOST_TRIED = 2, 8  # of a scene
_MUCH_BETTER = 0.1
_LEAST_LEANING = 1 / 3
_ALIKE_DEG = 3


class Lean(TypedDict):
    angle_deg: float
    up: list[float]  # the axis that it is built along, in its own coordinates
    gain: float  # in MaskIoU, when stood straight


class UpTrial(TypedDict):
    mask_iou: float  # under the declared up
    gains: dict[str, float]  # under each of `AXES`
    lean: Lean | None
    has_own_up: NotRequired[bool]  # from a sheet, so the generator's `up` would not change it


class Advice(NamedTuple):
    text: str
    up: str | None  # the generator's value that would mend it


def declared_up(generator: Generator, own_up: Vector | None) -> Vector | None:
    """Gives an asset's up; None if that is the world's, in the pose that it comes with."""
    return own_up or generator.up or (None if generator.is_posed else GLTF_UP)


def wants_another(trials: Sequence[UpTrial]) -> bool:
    """Tells whether to try a scene's next asset: the first few, and more if those raise doubt."""
    if not _FIRST_TRIED <= len(trials) < _MOST_TRIED:
        return len(trials) < _FIRST_TRIED
    gain = max(fmean(trial["gains"][axis] for trial in trials) for axis in AXES)
    return gain >= _MUCH_BETTER / 2 or any(trial["lean"] for trial in trials)


def advise(trials: Sequence[UpTrial]) -> Advice | None:
    """Says what is wrong with how a generator's assets stand. One asset alone shows no habit."""
    return _other_axis([one for one in trials if not one.get("has_own_up")]) or _leaning(trials)


def _other_axis(trials: Sequence[UpTrial]) -> Advice | None:
    """Finds an axis that is much better on the whole, and better for most assets."""
    if len(trials) < 2:
        return None
    gains = {axis: [trial["gains"][axis] for trial in trials] for axis in AXES}
    axis = max(gains, key=lambda axis: round(fmean(gains[axis]), 6))
    gain, declared = fmean(gains[axis]), fmean(trial["mask_iou"] for trial in trials)
    if gain < _MUCH_BETTER or fmean(one > 0 for one in gains[axis]) <= 0.5:
        return None
    return Advice(
        f"its assets fit much better with {axis} up: MaskIoU {declared + gain:.2f} "
        f"against {declared:.2f}, over {len(trials)} of them.",
        axis,
    )


def _leaning(trials: Sequence[UpTrial]) -> Advice | None:
    leans = [lean for trial in trials if (lean := trial["lean"])]
    if len(leans) < max(2, _LEAST_LEANING * len(trials)):
        return None
    text = (
        f"its assets lean: {len(leans)} of the {len(trials)} tried, by about "
        f"{median(lean['angle_deg'] for lean in leans):.0f} degrees, which costs them "
        f"{fmean(lean['gain'] for lean in leans):.2f} of MaskIoU."
    )
    ups = np.array([lean["up"] for lean in leans])
    common = unit(np.median(ups, axis=0) + 1e-12)  # opposite axes have a median of 0
    is_common = (angle_deg(ups, common) <= _ALIKE_DEG).sum() > max(len(trials) / 2, 1)
    if is_common and not any(trial.get("has_own_up") for trial in trials):
        return Advice(text, axis_text(common, 1))
    return Advice(
        f"{text} Give each its own `up` in a sheet, or add the control `best_pose` to tell pose "
        "from shape.",
        None,
    )
