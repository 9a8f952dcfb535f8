"""The images that generators are given."""

import hashlib
import io

import numpy as np
from PIL import Image

from objecttwin.base.limits import MAX_PIXELS
from objecttwin.generators.faults import GenerationFailed

_OPAQUE = 128
# How far, in grey levels, a pixel of a plain background may be from its colour.
_BACKGROUND_SPREAD = 16
_LEAST_PLAIN_BORDER_SHARE = 0.5


def _decode(data: bytes) -> Image.Image:
    with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError("too many pixels")
        return image.convert("RGBA")


def _encode(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def is_image(data: bytes) -> bool:
    try:
        _decode(data)
    except Exception:  # Pillow's decoders raise many kinds on damaged files
        return False
    return True


def pixel_digest(data: bytes) -> str:
    """Digests the pixels, however compressed. Purchases are keyed by it: never change it."""
    image = _decode(data)
    return hashlib.sha256(b"%dx%d:" % image.size + image.tobytes()).hexdigest()


def size_px(data: bytes) -> tuple[int, int]:
    return _decode(data).size


def enlarged(data: bytes, min_side_px: int) -> bytes:
    """Enlarges a small image. Gives the very same bytes if it is large enough."""
    if not min_side_px or (side := min(size := size_px(data))) >= min_side_px:
        return data
    width, height = (-(-length * min_side_px // side) for length in size)
    return _as_cutout(np.array(_decode(data).resize((width, height), Image.Resampling.LANCZOS)))


def matted(data: bytes) -> bytes:
    """Cuts a completed image out: by its own alpha, or else from its plain background."""
    pixels = np.array(_decode(data))
    if (pixels[..., 3] >= _OPAQUE).all():
        from scipy import ndimage

        border = np.ones(pixels.shape[:2], bool)
        border[1:-1, 1:-1] = False
        colour = np.median(pixels[border, :3], axis=0)
        is_like = np.abs(pixels[..., :3] - colour).max(axis=2) <= _BACKGROUND_SPREAD
        if is_like[border].mean() < _LEAST_PLAIN_BORDER_SHARE:
            raise GenerationFailed("the image has neither alpha nor a plain background")
        pixels[ndimage.binary_propagation(border & is_like, mask=is_like), 3] = 0
    if (pixels[..., 3] < _OPAQUE).all():
        raise GenerationFailed("the image is blank")
    return _as_cutout(pixels)


def _as_cutout(pixels: "np.typing.NDArray[np.uint8]") -> bytes:
    is_object = pixels[..., 3] >= _OPAQUE
    pixels[is_object, 3], pixels[~is_object] = 255, (255, 255, 255, 0)
    return _encode(Image.fromarray(pixels))
