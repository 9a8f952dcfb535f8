"""How the colour images lie over the depth: the reading under which their edges coincide."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from objecttwin.captures.capture import Frame, Shape, evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.pairing import corrected
from objecttwin.check.registration import fit_registration, fits_as_well
from objecttwin.check.scene import Keys
from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import resize_intrinsics

_FRAMES = 6
_SIDE_PX = 160
# A step in depth of this share is an object's outline.
_STEP_SHARE = 0.05
# In correlation: by how much a reading must lead, to be offered and to overrule one that can be.
_LEAD, _CLEAR_LEAD = 0.03, 0.15
_TURNED = "the colour images are turned"


class ColorFix(NamedTuple):
    name: str
    keys: Keys


def gray_in_depth_camera(
    photograph: Image.Image, color_intrinsics: Floats, intrinsics: Floats, shape: Shape
) -> Floats32:
    """Resamples a photograph to the depth camera's pixels: NaN where it shows nothing."""
    # Pillow puts a pixel's centre at a half.
    scale = np.diag(color_intrinsics)[:2] / np.diag(intrinsics)[:2]
    shift = color_intrinsics[:2, 2] + 0.5 - scale * (intrinsics[:2, 2] + 0.5)
    mapping = scale[0], 0, shift[0], 0, scale[1], shift[1]
    gray = photograph.convert("L").convert("F")
    size = shape[1], shape[0]
    warped = gray.transform(size, Image.Transform.AFFINE, mapping, fillcolor=np.nan)
    return np.asarray(warped, np.float32)


def find_color_fix(
    frames: Sequence[Frame], domain: Domain, earlier: Iterable[Keys] = ()
) -> ColorFix | None:
    """Finds the turn and the camera under which the colour's edges clearly fit the depth's best.

    `frames` are as `domain` reads them. No two fits are equal, so keys that were given for an
    `earlier` scene are given again if they mend this one too.
    """
    names, keys, is_clear = _best_framing(frames)
    frames = _under(keys, frames)
    if "color_turn_deg" in keys:
        keys["color_turn_deg"] = (keys["color_turn_deg"] + (domain.color_turn_deg or 0)) % 360
    fitted = fit_registration(frames)
    if not fitted:
        return ColorFix("; ".join(names), keys) if is_clear and keys else None
    (fx, _, cx), (_, fy, cy), _ = fitted.color_intrinsics.round(1).tolist()
    camera: Keys = {"color_intrinsics": (fx, fy, cx, cy)}
    if fitted.color_from_depth is not None:
        camera["color_from_depth"] = tuple(
            (fitted.color_from_depth.round(4) + 0.0).ravel().tolist()
        )
    for other in earlier:
        known: Keys = {
            key: other[key] for key in ("color_intrinsics", "color_from_depth") if key in other
        }
        if known and fits_as_well(_under(known, frames), fitted):
            camera = known
            break
    names = [name for name in names if name == _TURNED]
    names.append(f"the colour is not registered to the depth, but {fitted.moved_px:.0f} px off")
    return ColorFix("; ".join(names), keys | camera)


def _under(keys: Keys, frames: Sequence[Frame]) -> list[Frame]:
    """Applies colour keys to frames that are read already."""
    return corrected(list(frames), Domain.model_construct(**keys))[0]


def _best_framing(frames: Sequence[Frame]) -> tuple[list[str], Keys, bool]:
    """Gives the best further turn and framing, and whether they lead clearly."""
    views = [_View(frame) for frame in evenly_spaced(frames, _FRAMES)]
    first = views[0]
    fits = {}
    for turn_deg, framing in product((0, 90, 180, 270), ("same view", "same width", "same height")):
        is_upright = first.is_upright(turn_deg)
        if is_upright and (framing == "same view" or first.needs_camera(turn_deg)):
            fits[turn_deg, framing] = np.mean([view.fit(turn_deg, framing) for view in views])
    best, *others = sorted(fits, key=fits.__getitem__, reverse=True)
    rival, lead = (others[0], _LEAD) if first.has_fault else ((0, "same view"), _CLEAR_LEAD)
    is_clear = bool(fits[best] > fits.get(rival, np.inf) + lead)
    if not (is_clear or first.has_fault):
        return [], {}, False
    turn_deg, framing = best
    names: list[str] = []
    keys: Keys = {}
    if turn_deg:
        names.append(_TURNED)
        keys["color_turn_deg"] = turn_deg
    if first.needs_camera(turn_deg):
        (fx, _, cx), (_, fy, cy), _ = first.camera(turn_deg, framing).round(3).tolist()
        names.append(f"the colour seems to show the {framing} as the depth, about one centre")
        keys["color_intrinsics"] = fx, fy, cx, cy
    return names, keys, is_clear


class _View:
    """One frame's photograph, and the outlines in its depth, at a low resolution."""

    def __init__(self, frame: Frame) -> None:
        depth, self._frame = frame.read_depth().values, frame
        self._photograph, self._depth_shape = (
            Image.fromarray(frame.read_color()).convert("L"),
            depth.shape,
        )
        self.has_fault = bool(frame.color_fault(depth.shape, self._color_shape(0)))
        step = max(max(depth.shape) // _SIDE_PX, 1)
        self._photograph = self._photograph.filter(
            ImageFilter.BoxBlur(max(self._photograph.size) / _SIDE_PX / 2)
        )
        coarse = depth[::step, ::step].astype(np.float32)
        self._intrinsics, self._shape = frame.intrinsics / [[step], [step], [1]], coarse.shape
        # A hole counts as an outline: sensors leave them along edges.
        self._outlines = _slopes(np.log(np.maximum(coarse, 1e-9))) > _STEP_SHARE

    def _color_shape(self, turn_deg: int) -> Shape:
        return self._photograph.size[:: 1 if turn_deg % 180 else -1]

    def is_upright(self, turn_deg: int) -> bool:
        (height, width), (rows, columns) = self._color_shape(turn_deg), self._depth_shape
        return (width - height) * (columns - rows) >= 0

    def needs_camera(self, turn_deg: int) -> bool:
        frame = replace(self._frame, is_color_turn_stated=True)
        return bool(frame.color_fault(self._depth_shape, self._color_shape(turn_deg)))

    def camera(self, turn_deg: int, framing: str) -> Floats:
        if self._frame.color_intrinsics is not None:
            return self._frame.color_intrinsics
        shape, (rows, columns) = self._color_shape(turn_deg), self._depth_shape
        if framing == "same view":
            return resize_intrinsics(self._frame.intrinsics, self._depth_shape, shape)
        scale = shape[1] / columns if framing == "same width" else shape[0] / rows
        camera = self._frame.intrinsics * [[scale], [scale], [1]]
        camera[:2, 2] += (np.array(shape[::-1]) - 1 - scale * np.array([columns - 1, rows - 1])) / 2
        return camera

    def fit(self, turn_deg: int, framing: str) -> float:
        """Correlates the photograph's edges with the depth's outlines."""
        photograph = self._photograph.rotate(turn_deg, expand=True)
        camera = self.camera(turn_deg, framing)
        edges = _slopes(gray_in_depth_camera(photograph, camera, self._intrinsics, self._shape))
        shown = np.isfinite(edges)
        pair = np.sqrt(edges[shown]), self._outlines[shown].astype(float)
        return float(np.corrcoef(*pair)[0, 1]) if shown.any() and all(map(np.ptp, pair)) else 0.0


def _slopes(image: Floats32) -> Floats32:
    return np.hypot(image[2:, 1:-1] - image[:-2, 1:-1], image[1:-1, 2:] - image[1:-1, :-2])
