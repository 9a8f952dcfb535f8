"""Depth in OpenEXR files, as renderers write it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.limits import MAX_DECOMPRESSED_BYTES
from objecttwin.base.names import some_of
from objecttwin.captures.files.npy import DepthStack

EXTRAS = ("OpenEXR",)
_MAGIC = b"v/1\x01"
# Channels that hold depth, the surest first. Blender's layers are named as `ViewLayer.Depth.Z`.
_DEPTH_NAMES = (r"(?i)(.*\.)?(z[_ -]?)?depth(\.[zyvrgb])?", r"(?i)z", r"([^.]*\.)?[YVRGB]")
# Where a ray meets nothing, Blender writes 1e10, or as much as a half float holds.
_BACKGROUND = 1e9


class _Depth(NamedTuple):
    part: int
    channels: list[str]  # several only if they are one layer's red, green and blue
    shape: tuple[int, int]


def require_exr(place: object) -> None:
    if find_spec("OpenEXR") is None:
        install = 'In a checkout, run: pip install ".[exr]"'
        raise InputError(f"{place}: reading EXR needs an extra. {install}")


def open_exr(path: Path) -> DepthStack:
    """Reads the header alone, of a file that holds one depth image."""
    depth = _find_depth(path)
    return DepthStack(1, depth.shape, lambda _: _read(path, depth))


def _read(path: Path, depth: _Depth) -> NDArray[Any]:
    """Reads the (h, w) depth, with 0 for the background."""
    with _opened(path, header_only=False) as parts:
        # The library leaves out a part that it cannot decode, and raises nothing.
        found = {part.part_index: part.channels for part in parts}.get(depth.part, {})
        if not found.keys() >= {*depth.channels}:
            raise RuntimeError("its pixels cannot be decoded")
        values, *others = (np.array(found[name].pixels) for name in depth.channels)
    # Some programs fill only red.
    if any(one.any() and not np.array_equal(one, values, equal_nan=True) for one in others):
        raise InputError(
            f"{path}: its channels {', '.join(depth.channels)} differ, so it is a colour image. "
            "Save the depth pass itself, or check `depth`."
        )
    values[values >= (np.finfo(np.half).max if values.dtype == np.half else _BACKGROUND)] = 0
    return values


@contextmanager
def _opened(path: Path, *, header_only: bool) -> Iterator[list[Any]]:
    with must_be("read", path, "Restore the file."), path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            refuse_other_kind(path, "Give it the suffix of its kind, or convert it.")
            raise InputError(f"{path}: does not begin as an EXR image does. Restore the file.")
    require_exr(path)
    import OpenEXR

    try:
        with OpenEXR.File(str(path), separate_channels=True, header_only=header_only) as image:
            yield image.parts
    except (RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"{path}: damaged or cut short ({error}). Restore the file.") from error


def _shape(window: Any) -> tuple[int, int]:
    (left, top), (right, bottom) = (corner.tolist() for corner in window)
    return bottom - top + 1, right - left + 1


def _find_depth(path: Path) -> _Depth:
    with _opened(path, header_only=True) as parts:
        headers = [dict(part.header) for part in parts]
    offered = [(at, one.name) for at, header in enumerate(headers) for one in header["channels"]]
    shapes = [_shape(header["dataWindow"]) for header in headers]
    # All channels are decoded, whichever is wanted.
    if (size := sum(4 * shapes[at][0] * shapes[at][1] for at, _ in offered)) > (
        MAX_DECOMPRESSED_BYTES
    ):
        raise InputError(
            f"{path}: its channels take {size:,} bytes, and {MAX_DECOMPRESSED_BYTES:,} are "
            "allowed. Save the depth pass alone."
        )
    part, channels = _choose(path, offered)
    header = headers[part]
    if "deep" in str(header.get("type", "")).lower():
        raise InputError(f"{path}: is a deep image, of many depths a pixel. Save a flat one.")
    if not np.array_equal(header["dataWindow"], header["displayWindow"]):
        raise InputError(
            f"{path}: its data window is not its display window, so it is cropped or has "
            "overscan. Save exactly the camera's image."
        )
    if any((one.xSampling, one.ySampling) != (1, 1) for one in header["channels"]):
        raise InputError(f"{path}: has subsampled channels, as a colour image does. Check `depth`.")
    return _Depth(part, channels, shapes[part])


def _choose(path: Path, offered: list[tuple[int, str]]) -> tuple[int, list[str]]:
    """Picks the part and the channels of the depth, from each channel's part and name."""
    fitting = ([one for one in offered if re.fullmatch(form, one[1])] for form in _DEPTH_NAMES)
    chosen = offered if len(offered) == 1 else next(filter(None, fitting), [])
    layers = {(part, re.sub(r"(?i)(^|\.)[rgb]$", "", name)) for part, name in chosen}
    if len(layers) != 1:
        raise InputError(
            f"{path}: which of its channels is the depth is not clear "
            f"({some_of(name for _, name in chosen or offered)}). Save only one, or name it Z."
        )
    return chosen[0][0], sorted((name for _, name in chosen), reverse=True)
