"""Pixels that a format says to ignore, such as anonymized ones. Their depth is not measured."""

from dataclasses import replace
from functools import partial

import numpy as np

from objecttwin.captures.capture import Frame
from objecttwin.geometry.arrays import Mask
from objecttwin.geometry.camera import DepthImage


def at_depth_size(ignored: Mask, shape: tuple[int, int]) -> Mask:
    """Marks the depth pixels that touch an ignored pixel of the same view, or lie beside one.

    The margin takes in what a codec or a filter smears past a mask's edge.
    """
    if not ignored.any():
        return np.zeros(shape, bool)
    for axis, size in enumerate(shape):
        starts = np.arange(size) * ignored.shape[axis] // size
        ignored = np.logical_or.reduceat(ignored, starts, axis)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(ignored, 1), (3, 3))
    return np.asarray(around.any(axis=(2, 3)))


def without_ignored(frame: Frame) -> Frame:
    """Gives a frame whose depth is 0 at its ignored pixels."""
    return replace(frame, read_depth=partial(_read_depth, frame)) if frame.read_ignored else frame


def _read_depth(frame: Frame) -> DepthImage:
    assert frame.read_ignored
    depth = frame.read_depth()
    return replace(depth, values=depth.values * ~frame.read_ignored())
