"""What an iPhone's recordings share: depth of the colour's view, smaller, with a confidence."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import MM_PER_M
from objecttwin.captures.files.images import read_color, read_depth
from objecttwin.captures.files.video import Video
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage, resize_intrinsics

# Depth that is rendered from the scan need not be as coarse as the LiDAR's.
_RENDERED_PX = 640
# A phone's principal point is within a few hundredths of its image's middle.
_OFF_CENTRE = 0.1


def rendered_shape(color_shape: tuple[int, int]) -> tuple[int, int]:
    """Gives the size at which depth is rendered for a recording that has none."""
    scale = min(_RENDERED_PX / max(color_shape), 1)
    return round(color_shape[0] * scale), round(color_shape[1] * scale)


def depth_intrinsics(
    stored: Floats, place: object, video: Video, depth_shape: tuple[int, int]
) -> Floats:
    """Scales the video's (3, 3) intrinsics to the depth, and refuses those of another size."""
    (height, width), (across, down) = video.shape, 2 * stored[:2, 2] + 1
    if max(abs(across - width), abs(down - height)) > _OFF_CENTRE * max(height, width):
        raise InputError(
            f"{video.path}: is {width} x {height}, but the camera in {place} is for about "
            f"{across:.0f} x {down:.0f}. Use the video as it was recorded, "
            "neither resized nor turned."
        )
    return resize_intrinsics(stored, video.shape, depth_shape)


def confident_depth(
    path: Path, shape: tuple[int, int], confidence: Path | None, least: int, fix: str
) -> DepthImage:
    """Reads millimetres, less those whose confidence is under `least`."""
    depth = read_depth(path, MM_PER_M)
    levels = read_color(confidence)[..., 0] if confidence else np.zeros(shape, np.uint8)
    for file, image in ((path, depth.values), (confidence, levels)):
        if image.shape != shape:
            raise InputError(
                f"{file}: is not {shape[1]} x {shape[0]}, as the first depth is. {fix}"
            )
    return replace(depth, values=depth.values * (levels >= least))
