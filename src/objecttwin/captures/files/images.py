"""Depth and colour images. Sizes are checked before anything is decoded."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.limits import MAX_PIXELS
from objecttwin.captures.files.exr import open_exr
from objecttwin.captures.files.image_ends import (
    png_pixel_stream,
    require_all_rows,
    require_jpeg_end,
)
from objecttwin.captures.files.npy import DepthStack, map_array, open_stack
from objecttwin.geometry.arrays import Pixels
from objecttwin.geometry.camera import DepthImage

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "BMP", "WEBP")
_DEPTH_FORMS = (
    "Depth must be a 16-bit PNG, PGM or TIFF, a float TIFF, or an .exr, .npy or .npz file"
)
_CONVERT = f"Convert it, or correct its suffix. {_DEPTH_FORMS}, and colour a PNG or JPEG."
_GREATEST = 2**16 - 1


def check_size(name: object, height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise InputError(
            f"{name}: an image of {width} x {height} pixels; from 1 to {MAX_PIXELS:,} are allowed."
        )


@contextmanager
def _opened(path: Path, file: BinaryIO) -> Iterator["Image"]:
    from PIL import Image, UnidentifiedImageError

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of sizes that `check_size` refuses
            Image.open(file, "r", _FORMATS) as image,
        ):
            check_size(path, image.height, image.width)
            yield image
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the decoders raise many kinds on damaged files
        refuse_other_kind(path, _CONVERT)
        if not isinstance(error, UnidentifiedImageError):
            fault = f"damaged or cut short ({error}). Restore the file."
        elif samples := _tiff_samples(path):
            fault = f"is a TIFF of a kind that is not read ({samples}). {_CONVERT}"
            fault += " A float TIFF must have one channel of 32 bits."
        else:
            fault = "does not begin as a PNG, JPEG, TIFF, PGM, BMP or WebP image does. Convert it "
            fault += "if it is of another kind, or else restore it."
        raise InputError(f"{path}: {fault}") from error


def _tiff_samples(path: Path) -> str | None:
    """Describes the samples of a TIFF whose directory is sound."""
    from PIL import TiffImagePlugin as tiff

    with suppress(Exception), warnings.catch_warnings(action="error"), path.open("rb") as file:
        head = file.read(16)
        tags = tiff.ImageFileDirectory_v2(head if head[2] == ord("+") else head[:8])
        file.seek(tags.next)
        tags.load(file)
        bits = tags[tiff.BITSPERSAMPLE]
        return f"{len(bits)} x {bits[0]} bits a pixel, compression {tags.get(tiff.COMPRESSION, 1)}"
    return None


def _open_file(path: Path) -> io.BufferedReader:
    with must_be("read", path, "Restore the file."):
        return path.open("rb")


@contextmanager
def _whole(path: Path, content: bytes | None = None) -> Iterator["Image"]:
    """Opens an image for the block to decode, and refuses one that ends early or in zeros."""
    file = _open_file(path) if content is None else io.BytesIO(content)
    with file, _opened(path, file) as image:
        pixels_at = file.tell()
        file.seek(0)
        content = file.read() if image.format in ("PNG", "JPEG", "MPO") else b""
        if image.format == "PNG":
            png_pixel_stream(content)
        elif content:
            require_jpeg_end(content, pixels_at)
        yield image
        # Pillow leaves absent rows black, so no other image is inflated twice.
        last_row = 0, image.height - 1, image.width, image.height
        if image.format == "PNG" and not any(image.crop(last_row).tobytes()):
            require_all_rows(content)


def depth_stack(path: Path) -> DepthStack | None:
    """Opens the depth in a NumPy or EXR file, which Pillow does not read."""
    if (suffix := path.suffix.lower()) not in (".npy", ".npz", ".exr"):
        return None
    stack = open_exr(path) if suffix == ".exr" else open_stack(path, _DEPTH_FORMS)
    check_size(path, *stack.shape)
    return stack


def image_shape(path: Path) -> tuple[int, int]:
    """Reads (height, width), from the header alone."""
    if stack := depth_stack(path):
        return stack.shape
    with _open_file(path) as file, _opened(path, file) as image:
        return image.height, image.width


def _depth_image(path: Path) -> NDArray[Any]:
    with _open_file(path) as file, _opened(path, file) as image:
        # The usual form of depth. Pillow takes twice as long, which is half of freezing's time.
        if image.format == "PNG" and image.mode[0] == "I":
            from kornia_rs import io as decoders

            shape = image.height, image.width
            return decoders.decode_image_png_u16(path.read_bytes(), shape, "mono")[..., 0]
    with _whole(path) as image:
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
    """Reads a file's one depth image."""
    if stack := depth_stack(path):
        if stack.length != 1:
            raise InputError(
                f"{path}: holds {stack.length} depth images. Save one a file, or all in one file."
            )
        return measured_depth(stack.read(0), units_per_m)
    return measured_depth(_depth_image(path), units_per_m)


def measured_depth(stored: NDArray[Any], units_per_m: float) -> DepthImage:
    """Gives stored depth with 0 for all that is no measurement, however it was marked."""
    fits = stored.dtype == np.uint16
    if fits or (stored.dtype.kind != "f" and stored.min() >= 0 and stored.max() <= _GREATEST):
        # What is not writeable is a mapped file or a buffer, and is copied.
        values: NDArray[Any] = np.require(stored, np.uint16, ["C", "ENSUREARRAY", "WRITEABLE"])
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.array(stored, np.float32, order="C")
        values[~(np.isfinite(values) & (values > 0))] = 0
    # Also in a wider type: a 16-bit image that was saved again keeps its marks.
    has_marks = bool(values.max() == _GREATEST)
    if has_marks:
        values = values * (values != _GREATEST)
    return DepthImage(values, units_per_m, has_marks)


def read_color(path: Path, content: bytes | None = None) -> Pixels:
    """Reads (h, w, 3) as stored, since cameras know nothing of EXIF; from `content` if given."""
    with _whole(path, content) as image:
        if image.mode[0] not in "IF":
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
        gray = np.nan_to_num(np.asarray(image, np.float64), posinf=0).clip(0)
    gray = np.rint(gray * (255 / (gray.max() or 1))).astype(np.uint8)
    return np.stack([gray] * 3, axis=2)


def read_stored(path: Path) -> tuple[NDArray[Any], bool]:
    """Reads an image's values unconverted, so a palette's indices, and whether they are lossy."""
    if path.suffix.lower() == ".npy":
        values = np.squeeze(map_array(path, "Save it with numpy.save."))
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise InputError(f"{path}: {values.dtype} of shape {values.shape} is no (h, w) image.")
        check_size(path, *values.shape)
        return values, False
    with _whole(path) as image:
        return np.array(image), image.format in ("JPEG", "MPO")
