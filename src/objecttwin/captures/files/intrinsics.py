"""Intrinsics in text, JSON or NumPy files, with the image size and the lens that a file states."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import listed
from objecttwin.captures.cameras import checked_intrinsics, pinhole, read_intrinsics
from objecttwin.captures.distortion import MODELS, Distortion, distortion_of, unknown_model
from objecttwin.captures.files.cameras import (
    Fields,
    Labels,
    entries_of,
    is_object,
    is_structured,
    matching,
    numbers_of,
    plain,
)
from objecttwin.geometry.arrays import Floats

_MATRIX = r"(?!.*size).*(intrinsic|cameramatrix|calibrationmatrix).*|(cam)?(k|intr|mtx)s?(matrix)?"
_PARAMETERS = ("fx|flx", "fy|fly", "cx|ppx", "cy|ppy")
_SIDES = ("(image|img)?width|w", "(image|img)?height|h")
_SIZE = r"(image|img)(size|shape)|resolution|size"
_COEFFICIENTS = r"d|coeffs?|(?!.*(model|type)).*dist(ortion|coef.*|ortion(coef|param).*)?"
_MODEL = r"(distortion|lens)(model|type)"
_MODELS = {
    "opencv": r"plumbbob|rationalpolynomial|radtan|brownconrady|opencv|pinhole|perspective|none|",
    "fisheye": r"equidistant|(opencv)?fisheye|kannalabrandt4?",
}
# RealSense's two other polynomials, which are a pinhole only while their coefficients are 0.
_PLAIN_AT_ZERO = r"(inverse|modified)brownconrady"
# librealsense's `rs2_distortion`, which programs also write as its number.
_REALSENSE = (
    *("none", "modified_brown_conrady", "inverse_brown_conrady"),
    *("ftheta", "brown_conrady", "kannala_brandt4"),
)


class Camera(NamedTuple):
    intrinsics: Floats  # (3, 3)
    size: tuple[int, int] | None = None  # the (width, height) that they are for
    distortion: Distortion | None = None


def read_cameras(
    path: Path, key: str = "intrinsics", *, with_lens: bool = True
) -> tuple[list[Camera], Labels]:
    """Reads a file's camera, or that of each frame if they differ."""
    if not is_structured(path):
        return [Camera(read_intrinsics(path))], Labels()
    with entries_of(path, "a file of intrinsics", key) as (entries, labels):
        cameras = [one for entry in entries for one in _of_entry(path, entry, with_lens)]
        if len({(one.intrinsics.tobytes(), *one[1:]) for one in cameras}) == 1:
            return cameras[:1], Labels()
        if not cameras or (len(entries) > 1 and len(cameras) != len(entries)):
            raise ValueError("it does not hold one camera a frame")
        return cameras, matching(labels, len(cameras))


def _of_entry(path: Path, entry: Any, with_lens: bool) -> list[Camera]:
    if not isinstance(entry, Fields):
        return [Camera(matrix) for matrix in _matrices(path, entry)]
    names = entry.names(_MATRIX)
    parameters = [entry.first(form) for form in _PARAMETERS]
    has_parameters = all(map(entry.names, _PARAMETERS))
    if not (names or has_parameters):
        names = entry.names() if len(entry.names()) == 1 else _holders(entry)
    objects = [name for name in names if is_object(entry[name])]
    if len(objects) == 1:
        return _of_entry(path, entry.inner(objects[0]), with_lens)
    readings = {name: _matrices(path, entry[name]) for name in names if not objects}
    if has_parameters and not objects:
        rows = np.stack(np.broadcast_arrays(*map(numbers_of, parameters)), axis=-1).reshape(-1, 4)
        readings["fx"] = [checked_intrinsics(pinhole(*row), path) for row in rows]
    if not (readings or objects):
        raise ValueError(f"it has no `K`, `intrinsic_matrix`, or fx, fy, cx and cy, but {entry}")
    first, *others = [*readings.values()] or [[]]
    if objects or not all(np.allclose(first, other, atol=0.01) for other in others):
        raise ValueError(f"it has several cameras, {listed(objects or readings)}; keep one")
    _refuse_cropping(path, entry)
    lenses = _stated_lenses(path, entry, len(first)) if with_lens else [None] * len(first)
    return [Camera(one, _size(entry, one), lens) for one, lens in zip(first, lenses, strict=True)]


def _holders(entry: Fields) -> list[str]:
    """Lists the objects in this one that hold a camera."""
    form = f"{_MATRIX}|{_PARAMETERS[0]}"
    return [name for name in entry.objects() if Fields(entry[name]).names(form)]


def _matrices(path: Path, value: Any) -> list[Floats]:
    numbers = numbers_of(value)
    if numbers.shape == (4,):
        numbers = pinhole(*numbers)
    elif numbers.shape in ((12,), (16,)):
        numbers = numbers.reshape(-1, 4)
    elif numbers.shape[-1:] == (9,):
        numbers = numbers.reshape(-1, 3, 3)
    if numbers.shape[-2:] not in ((3, 3), (3, 4), (4, 4)):
        raise ValueError(f"its numbers have the shape {numbers.shape}, and a camera matrix is 3x3")
    matrices = numbers.reshape(-1, *numbers.shape[-2:])[:, :3, :3]
    # Open3D and ARKit write column by column, which shows in where the principal point is.
    return [checked_intrinsics(one if one[:2, 2].any() else one.T, path) for one in matrices]


def _size(entry: Fields, intrinsics: Floats) -> tuple[int, int] | None:
    sides = [entry.first(form) for form in _SIDES]
    if any(side is None for side in sides):
        if np.shape(pair := entry.first(_SIZE)) not in ((2,), (3,)):
            return None
        # Programs differ on which side comes first, but a principal point is near the middle.
        sides = sorted(numbers_of(pair)[:2], reverse=bool(intrinsics[0, 2] > intrinsics[1, 2]))
    width, height = (round(float(np.unique(numbers_of(side)).item())) for side in sides)
    return (width, height) if min(width, height) > 0 else None  # Open3D's -1 is "not known"


def _refuse_cropping(path: Path, entry: Fields) -> None:
    region = entry.first("roi")
    offsets = [region.get(f"{axis}_offset") for axis in "xy"] if isinstance(region, dict) else []
    if any(offsets) or any(int(entry[name]) > 1 for name in entry.names("binning[xy]")):
        raise InputError(
            f"{path}: its `binning` or `roi` says that the images are not of the whole sensor. "
            "Give their own [fx, fy, cx, cy] in its place."
        )


def _is_of_lens(name: str, value: Any) -> bool:
    """Tells coefficients from a lone number, which `d` or `dist` may be a distance."""
    if isinstance(value, list | dict) or np.ndim(value):
        return True
    return isinstance(value, float | int) and "distortion" in name.lower()


def _stated_lenses(path: Path, entry: Fields, count: int) -> list[Distortion | None]:
    """Reads the distortion of each of the entry's cameras."""
    names = [name for name in entry.names(_COEFFICIENTS) if _is_of_lens(name, entry[name])]
    if len(names) > 1:
        raise ValueError(f"it has several lists of distortion, {listed(names)}; keep one")
    if names and is_object(entry[names[0]]):
        return _stated_lenses(path, entry.inner(names[0]), count)
    named = {plain(name): float(entry[name]) for name in entry.names("[kps][1-9]")}
    stated = entry.first(_MODEL)
    if stated is None and isinstance(entry.first("distortion"), str):
        stated = entry["distortion"]
    if stated is None:
        stated = entry.first("(camera)?model")
        # Beside no coefficients, that may be the make of the camera.
        if not (names or named or re.search("(?i)fish|equi|omni|pano|spher", str(stated))):
            stated = None
    if isinstance(stated, int) and 0 <= stated < len(_REALSENSE):
        stated = _REALSENSE[stated]
    listing = numbers_of(entry[names[0]] if names else [])
    rows = listing.reshape(count, -1) if listing.ndim > 1 and len(listing) == count else None
    if rows is None:
        return [_lens(path, stated, listing.ravel(), named)] * count
    return [_lens(path, stated, row, named) for row in rows]


def _lens(path: Path, stated: Any, terms: Floats, named: dict[str, float]) -> Distortion | None:
    name = plain(re.sub(r"(?i)^(rs2_)?distortion[._]", "", str(stated or "")))
    if re.fullmatch(_PLAIN_AT_ZERO, name) and not (terms.any() or any(named.values())):
        return None
    model = next((one for one, form in _MODELS.items() if re.fullmatch(form, name)), None)
    if model is None:
        raise unknown_model(str(stated)[:40], path, "plumb_bob, rational_polynomial, equidistant")
    if terms[len(MODELS[model]) :].any():
        raise unknown_model(f"{model} with {len(terms)} terms", path, ", ".join(MODELS[model]))
    if len(terms) == 3 and terms[2]:
        raise ValueError("the last of three distortion coefficients may be k3 or p1; name them")
    return distortion_of(model, dict(zip(MODELS[model], terms, strict=False)) | named, path)
