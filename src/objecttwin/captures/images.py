"""Depth and colour images. Sizes are checked before anything is decoded."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_PIXELS
from objecttwin.geometry.arrays import Pixels
from objecttwin.geometry.camera import DepthImage

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "BMP", "WEBP")
_DEPTH_FORMS = "Depth must be a 16-bit PNG, PGM or TIFF, or a float TIFF or .npy"


def check_size(name: object, height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise InputError(
            f"{name}: an image of {width} x {height} pixels; from 1 to {MAX_PIXELS:,} are allowed."
        )


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator["Image"]:
    from PIL import Image

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of sizes that `check_size` refuses
            Image.open(path if content is None else io.BytesIO(content), "r", _FORMATS) as image,
        ):
            check_size(path, image.height, image.width)
            yield image
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files
        raise InputError(f"{path}: not a readable image ({error}). Restore the file.") from error


def map_array(path: Path) -> NDArray[Any]:
    """Maps a .npy file rather than read it, so that a header that claims too much costs nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy parses the header as Python, with as many ways to fail
        raise InputError(
            f"{path}: not a whole .npy file of plain numbers ({error}). Save it with numpy.save."
        ) from error


def _depth_array(path: Path) -> NDArray[Any]:
    values = map_array(path)
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        values = values[..., 0] if values.shape[2] == 1 else values[0]
    if values.ndim != 2 or values.dtype.kind not in "fiu" or values.dtype.itemsize < 2:
        raise InputError(f"{path}: {values.dtype} of shape {values.shape}. {_DEPTH_FORMS}.")
    check_size(path, *values.shape)
    return values


def image_shape(path: Path) -> tuple[int, int]:
    """Reads (height, width), from the header alone."""
    if path.suffix.lower() == ".npy":
        return _depth_array(path).shape
    with _opened(path) as image:
        return image.height, image.width


def _depth_image(path: Path) -> NDArray[Any]:
    with _opened(path) as image:
        if image.mode[0] not in "IF":
            raise InputError(
                f"{path}: an 8-bit or colour image, which is only a picture of depth. "
                f"{_DEPTH_FORMS}; check `depth`."
            )
        codec, _, _, arguments = vars(image)["tile"][0]
        values = np.asarray(image)
    if codec in ("ppm", "ppm_plain"):  # Pillow stretched the PGM's stated maximum to 65535
        return np.rint(values * (arguments[-1] / 65535)).astype(np.uint16)
    return values


def read_depth(path: Path, units_per_m: float) -> DepthImage:
    values = _depth_array(path) if path.suffix.lower() == ".npy" else _depth_image(path)
    if values.dtype == np.uint16 and not isinstance(values, np.memmap):
        return DepthImage(values, units_per_m)
    if values.dtype.kind != "f" and values.min() >= 0 and values.max() < 2**16:
        return DepthImage(np.array(values, np.uint16, order="C"), units_per_m)
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.array(values, np.float32, order="C")
    floats[~(np.isfinite(floats) & (floats > 0))] = 0
    return DepthImage(floats, units_per_m)


def read_color(path: Path, content: bytes | None = None) -> Pixels:
    """Reads (h, w, 3) as stored, since cameras know nothing of EXIF; from `content` if given."""
    with _opened(path, content) as image:
        if image.mode[0] not in "IF":
            return np.array(image.convert("RGB"))
        gray = np.nan_to_num(np.asarray(image, np.float64), posinf=0).clip(0)
    gray = np.rint(gray * (255 / (gray.max() or 1))).astype(np.uint8)
    return np.stack([gray] * 3, axis=2)
