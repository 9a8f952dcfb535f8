"""Depth that is stored as the distance along each pixel's ray: converting it, and noticing it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import DepthImage, rays

_COLUMNS = 48
# A run's pixels are this many of those columns apart: enough to bend beyond a real sensor's noise.
_GAP = 8
# A run counts as straight within this share of the bend that another reading gives it.
_STRAIGHT_SHARE = 0.3
_LEAST_RUNS, _LEAST_RUN_SHARE, _CLEARLY = 30, 0.015, 3


@lru_cache(2)
def _ray_lengths(intrinsics: bytes, shape: tuple[int, ...], step: int = 1) -> Floats32:
    """Gives the length of every `step`th pixel's ray, up to a camera z of 1."""
    v, u = np.mgrid[: shape[0] : step, : shape[1] : step]
    ends = rays(np.frombuffer(intrinsics).reshape(3, 3), u.ravel(), v.ravel())
    return np.sqrt((ends**2).sum(axis=1)).reshape(u.shape).astype(np.float32)


def z_from_ray(depth: DepthImage, intrinsics: Floats) -> DepthImage:
    lengths = _ray_lengths(intrinsics.astype(float).tobytes(), depth.values.shape)
    return replace(depth, values=depth.values / lengths)


def ray_from_z(depth: DepthImage, intrinsics: Floats) -> DepthImage:
    lengths = _ray_lengths(intrinsics.astype(float).tobytes(), depth.values.shape)
    return replace(depth, values=depth.values * lengths)


def bends_planes(images: Iterable[tuple[DepthImage, Floats]]) -> bool:
    """Tells whether far more of the depth is flat with ray length and camera z exchanged.

    On a plane, 1 / z is linear in the pixel. That needs no scan, pose or unit, and it shows at the
    image's rim even where the objects, near its middle, stay within the tolerance.
    """
    counts = np.zeros(4, int)
    for depth, intrinsics in images:
        step = max(max(depth.values.shape) // _COLUMNS, 1)
        values = depth.values[::step, ::step].astype(float)
        lengths = _ray_lengths(intrinsics.astype(float).tobytes(), depth.values.shape, step)
        inverse = 1 / np.where(values > 0, values, np.nan)
        readings = np.array([inverse, inverse * lengths, inverse / lengths])
        for lines in (readings, readings.swapaxes(1, 2)):
            if lines.shape[1] > 4 * _GAP:
                counts += _count_straight(lines)
    as_read, *exchanged, tested = counts
    return bool(max(exchanged) > max(_CLEARLY * as_read, _LEAST_RUNS, _LEAST_RUN_SHARE * tested))


def _count_straight(lines: Floats) -> list[int]:
    """Counts the straight runs of five pixels under each of three readings, and then all runs."""
    a, b, c, d, e = (lines[:, at * _GAP :][:, : lines.shape[1] - 4 * _GAP] for at in range(5))
    bends = np.array([(a + e) / c, (a + c) / b, (c + e) / d]) - 2
    slack = _STRAIGHT_SHARE * np.abs(bends[0, 1] - bends[0, 2]) / 2
    straight = (np.abs(bends) < slack).all(axis=0)
    return [*straight.sum(axis=(1, 2)), np.isfinite(bends[:, 0]).all(axis=0).sum()]
