"""BOP's `scene_camera.json`: each image's intrinsics, lens, depth unit and pose."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.captures.cameras import checked_intrinsics, pinhole
from objecttwin.captures.capture import MM_PER_M
from objecttwin.captures.distortion import MODELS, distortion_of, unknown_model
from objecttwin.captures.files.intrinsics import Camera
from objecttwin.captures.files.numbers import json_fields
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affines

# For each name in a `cam_model`, our model, and how many of its first terms are the same in both.
_CAM_MODELS = {
    r".*(pinhole|linear).*": ("opencv", 0),
    r"opencv": ("opencv", 5),
    r"rational": ("opencv", 8),
    r".*fisheye(62|624)?": ("fisheye", 4),
}


class Calibration(NamedTuple):
    cameras: dict[int, Camera]
    units_per_m: dict[int, float]  # empty where the depth is not read
    camera_from_world: dict[int, Floats]  # empty where the scene stores none


def poses_of(entries: Sequence[Any], kind: str) -> Floats:
    rotations = np.array([entry[f"cam_R_{kind}"] for entry in entries], np.float64)
    translations_mm = np.array([entry[f"cam_t_{kind}"] for entry in entries], np.float64)
    count = len(entries)
    return affines(rotations.reshape(count, 3, 3), translations_mm.reshape(count, 3) / MM_PER_M)


def read_calibration(path: Path, *, with_depth: bool, with_lens: bool) -> Calibration:
    @cache
    def matrix(*numbers: float) -> Floats:
        return checked_intrinsics(np.array(numbers, float).reshape(3, 3), path)

    def camera(entry: dict[str, Any]) -> Camera:
        if "cam_model" in entry and "cam_K" not in entry:
            return _modelled(path, entry["cam_model"], with_lens)
        # BOP defines `cam_K` as a pinhole's, so a converter's extra fields are of its raw images.
        return Camera(matrix(*entry["cam_K"]))

    with json_fields(path, "BOP's camera file") as content:
        images = {int(key): entry for key, entry in content.items()}
        scales = {i: float(entry["depth_scale"]) for i, entry in images.items() if with_depth}
        if not all(0 < scale < np.inf for scale in scales.values()):
            raise ValueError("a depth_scale is not a positive number")
        posed = any("cam_R_w2c" in entry for entry in images.values())
        return Calibration(
            {frame: camera(entry) for frame, entry in images.items()},
            {frame: MM_PER_M / scale for frame, scale in scales.items()},
            dict(zip(images, poses_of([*images.values()], "w2c"), strict=True)) if posed else {},
        )


def _modelled(path: Path, stated: dict[str, Any], with_lens: bool) -> Camera:
    name, numbers = stated["projection_model_type"], [*map(float, stated["projection_params"])]
    if name.endswith("624") and len(numbers) == 15:  # Aria's has one focal length
        numbers.insert(0, numbers[0])
    intrinsics, terms = checked_intrinsics(pinhole(*numbers[:4]), path), numbers[4:]
    if not with_lens:
        return Camera(intrinsics)
    for form, (model, count) in _CAM_MODELS.items():
        if re.fullmatch(form, name, re.IGNORECASE) and not any(terms[count:]):
            named = dict(zip(MODELS[model], terms, strict=False))
            return Camera(intrinsics, distortion=distortion_of(model, named, path))
    raise unknown_model(name[:40], path, "pinhole, OpenCV, or a fisheye of four radial terms")
