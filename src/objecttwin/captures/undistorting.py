"""Turning a lens's images into those of a pinhole camera with the same intrinsics and size."""

from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.captures.capture import Frame, Shape
from objecttwin.captures.distortion import Distortion
from objecttwin.geometry.arrays import Floats, Floats32, Indices, Mask, Pixels
from objecttwin.geometry.camera import DepthImage, project, rays, resize_intrinsics

# A surface that is seen at over 80 degrees cannot be told from a run of edges.
_STEEPEST = np.tan(np.radians(80))


class _Places(NamedTuple):
    """Where each of the pinhole's pixels lies in the lens's image. Each is (h, w)."""

    nearest: Indices  # into the flattened image
    right_px: Floats32  # from that pixel's centre
    down_px: Floats32
    is_shown: Mask


class _Stored:
    """A frame as its lens took it. Its depth is not decoded again for the sake of its size."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def read_depth(self) -> DepthImage:
        depth = self.frame.read_depth()
        self.depth_shape = depth.values.shape
        return depth

    @cached_property
    def depth_shape(self) -> Shape:
        return self.read_depth().values.shape

    def places(self, distortion: Distortion) -> _Places:
        return _places(distortion, self.frame.intrinsics.astype(float).tobytes(), self.depth_shape)


def undistorted(frame: Frame) -> Frame:
    """Gives a frame whose images are undistorted as they are read.

    What the lens does not show is ignored, so that no crop or rendered depth takes it for seen.
    """
    if not (frame.distortion or frame.color_distortion):
        return frame
    stored, changes = _Stored(frame), dict[str, Any]()
    if lens := frame.distortion:
        changes["read_depth"] = partial(_read_depth, stored, lens)
        changes["read_ignored"] = partial(_read_ignored, stored, lens)
    if lens := frame.color_distortion:
        changes["read_color"] = partial(_read_color, stored, lens)
    return replace(frame, **changes)


def undistorted_mask(frame: Frame, mask: Mask, color_shape: Shape) -> Mask:
    """Undistorts a mask of any size that was drawn on the frame's colour image as it is stored."""
    if not frame.color_distortion:
        return mask
    lens = frame.intrinsics_of_color(frame.read_depth().values.shape, color_shape)
    lens = resize_intrinsics(lens, color_shape, mask.shape)
    return _warped(mask, frame.color_distortion, lens)


def _bent(
    distortion: Distortion, lens: Floats, u: NDArray[Any], v: NDArray[Any]
) -> tuple[Floats, Floats, Mask]:
    """Gives where a pinhole's pixels lie in the lens's image, and which of them it can show."""
    points = rays(lens, u.ravel(), v.ravel())
    radius = np.sqrt(points[:, 0] ** 2 + points[:, 1] ** 2).reshape(u.shape)
    with np.errstate(all="ignore"):
        points[:, 0], points[:, 1] = distortion.bent(points[:, 0], points[:, 1])
        u, v = (one.reshape(u.shape) for one in project(lens, points))
        return u, v, radius <= _unfolded_radius(distortion, radius.max())


@lru_cache(2)
def _places(distortion: Distortion, intrinsics: bytes, shape: Shape) -> _Places:
    lens, (height, width) = np.frombuffer(intrinsics).reshape(3, 3), shape
    u, v, is_shown = _bent(distortion, lens, *np.indices(shape)[::-1])
    column, row = np.rint(u), np.rint(v)
    is_shown &= (column >= 0) & (column < width) & (row >= 0) & (row < height)
    nearest, right_px, down_px = (
        np.where(is_shown, one, 0).astype(kind)
        for one, kind in ((row * width + column, np.int32), (u - column, "f4"), (v - row, "f4"))
    )
    return _Places(nearest, right_px, down_px, is_shown)


def _unfolded_radius(distortion: Distortion, greatest: float) -> float:
    """Finds where a polynomial turns back, beyond which it would show the picture a second time."""
    radii = np.linspace(0, greatest, 1000)
    folds = np.flatnonzero(~(np.diff(distortion.bent(radii, np.zeros_like(radii))[0]) > 0))
    return float(radii[folds[0]]) if len(folds) else np.inf


def _read_depth(stored: _Stored, distortion: Distortion) -> DepthImage:
    """Takes each depth from the nearest pixel, carried along that pixel's own surface."""
    depth, places, lens = stored.read_depth(), stored.places(distortion), stored.frame.intrinsics
    bent = depth.values.astype(np.float32)
    values = bent.take(places.nearest)
    values += _slopes(bent.T, lens[0, 0]).T.take(places.nearest) * places.right_px
    values += _slopes(bent, lens[1, 1]).take(places.nearest) * places.down_px
    values *= places.is_shown
    if depth.values.dtype == np.uint16:
        values = np.rint(values.clip(0, np.iinfo(np.uint16).max))
    return replace(depth, values=values.clip(0).astype(depth.values.dtype))


def _read_ignored(stored: _Stored, distortion: Distortion) -> Mask:
    places, read = stored.places(distortion), stored.frame.read_ignored
    return np.asarray(~places.is_shown | read().take(places.nearest) if read else ~places.is_shown)


def _slopes(depth: Floats32, focal_px: float) -> Floats32:
    """Gives the change a row where the rows above and below agree on it, and 0 beside an edge."""
    steps, slopes = np.diff(depth, axis=0), np.zeros_like(depth)
    mean = (steps[:-1] + steps[1:]) / 2
    is_even = np.abs(steps[:-1] - steps[1:]) <= np.abs(mean)
    slopes[1:-1] = mean * (is_even & (np.abs(mean) <= depth[1:-1] * float(_STEEPEST / focal_px)))
    return slopes


def _read_color(stored: _Stored, distortion: Distortion) -> Pixels:
    frame, color, depth_shape = stored.frame, stored.frame.read_color(), stored.depth_shape
    if frame.color_fault(depth_shape, color.shape):  # which `check` must see to explain
        return color
    lens = frame.intrinsics_of_color(depth_shape, color.shape)
    return _warped(color, distortion, lens)


def _warped(pixels: NDArray[Any], distortion: Distortion, lens: Floats) -> NDArray[Any]:
    """Undistorts a photograph or a mask cell by cell, since a table of its pixels would be huge."""
    from PIL import Image

    height, width = pixels.shape[:2]
    cell_px = int(np.sqrt(lens[0, 0]) / 2) + 1  # within which a lens bends by under 0.05 px
    columns, rows = (np.append(np.arange(0, side, cell_px), side) for side in (width, height))
    corners = np.stack(np.meshgrid(columns, rows), axis=2)
    u, v, is_unfolded = _bent(distortion, lens, corners[..., 0] - 0.5, corners[..., 1] - 0.5)
    bent = np.stack([u, v], axis=2) + 0.5  # PIL counts from a pixel's corner
    quads = np.concatenate([bent[:-1, :-1], bent[1:, :-1], bent[1:, 1:], bent[:-1, 1:]], axis=2)
    boxes = np.concatenate([corners[:-1, :-1], corners[1:, 1:]], axis=2)
    kept = is_unfolded[:-1, :-1] | is_unfolded[1:, :-1] | is_unfolded[1:, 1:] | is_unfolded[:-1, 1:]
    kept &= (np.abs(quads) < 1e9).all(axis=2)
    cells = [*zip(boxes[kept].tolist(), quads[kept].tolist(), strict=True)]
    image = Image.fromarray(pixels)
    resampling = Image.Resampling.NEAREST if pixels.dtype == bool else Image.Resampling.BILINEAR
    return np.array(image.transform(image.size, Image.Transform.MESH, cells, resampling))
