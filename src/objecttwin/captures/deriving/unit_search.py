"""Measuring the poses' unit against the depth's, by carrying depth from frame to frame.

Structure from motion leaves its unit open, and only at the right one do the frames' surfaces meet.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.captures.carried_depth import TOLERANCE_SHARE, Overlap, grid_points, shares_behind
from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import DepthImage
from objecttwin.geometry.transforms import affine, compose, invert, transform_points

_ANCHORS, _PAIRS = 6, 32
# Of the grid that is carried. The first, wide search takes only every so many of its points.
_COLUMNS, _COARSE_STEP = 28, 5
# Cosines of the angle between two cameras' axes: far enough for a partner, and too far to overlap.
_TURNED, _APART = np.cos(np.radians([10, 65]))
# The median step between cameras, as a share of the median depth, is sought among these.
_STEPS = np.geomspace(0.004, 4, 140)
_LEAST_AGREEMENT, _LEAST_CONFIRMED = 0.7, 0.05
# By these shares, a fit must lead that of half and twice the factor, and that of no factor.
_CLEARLY, _NOTICEABLY = 0.06, 0.02


class Stretch(NamedTuple):
    factor: float  # on the poses' translations, at which the frames agree best
    is_needed: bool  # they agree better than with none


class _Pair(NamedTuple):
    turned: Floats  # (n, 3) points of one frame, in the other's axes
    shift: Floats  # (3,), which completes the change of cameras
    intrinsics: Floats
    depth: DepthImage  # the other frame's


def frames_to_compare(frames: Sequence[Frame]) -> list[Frame]:
    """Picks a few frames throughout, each with a later one that is turned a little from it."""
    axes = np.array([frame.camera_from_world[2, :3] for frame in frames])
    places = set()
    for at in evenly_spaced(range(len(frames)), _ANCHORS):
        is_turned = (axes[at:] * axes[at]).sum(axis=1) < _TURNED
        places |= {at, at + int(is_turned.argmax())}
    return [frames[at] for at in sorted(places)]


def best_stretch(frames: Sequence[Frame], depths_m: Sequence[Floats32]) -> Stretch | None:
    """Finds the factor under which these frames agree. Gives None if they do not tell one."""
    pairs = _pairs(frames, depths_m)
    steps = [step for pair in pairs if (step := np.sqrt((pair.shift**2).sum())) > 0]
    if not steps:
        return None
    depth_m = np.median([np.median(np.abs(pair.turned[:, 2])) for pair in pairs])
    factors = _STEPS * depth_m / np.median(steps)
    few = [one._replace(turned=one.turned[::_COARSE_STEP]) for one in pairs]
    best = factors[np.argmax([Overlap.of(row).fit for row in _misses(few, factors)])]
    for reach in (0.06, 0.012, 0.002):
        factors = best * (1 + np.linspace(-reach, reach, 11))
        best = factors[_closeness(_misses(pairs, factors)).argmax()]
    found, *others = map(Overlap.of, _misses(pairs, np.array([best, best / 2, best * 2])))
    is_peak = max(one.fit for one in others) < (1 - _CLEARLY) * found.fit
    if not (
        is_peak and found.confirmed >= _LEAST_CONFIRMED and found.agreement >= _LEAST_AGREEMENT
    ):
        return None
    stretched, unstretched = (_closeness(_misses(pairs, np.array([one])))[0] for one in (best, 1))
    return Stretch(float(best), bool(unstretched < (1 - _NOTICEABLY) * stretched))


def _pairs(frames: Sequence[Frame], depths_m: Sequence[Floats32]) -> list[_Pair]:
    depths = [DepthImage(one, 1) for one in depths_m]
    grids = (grid_points(depths[at], one.intrinsics, _COLUMNS) for at, one in enumerate(frames))
    points = {at: grid for at, grid in enumerate(grids) if len(grid)}
    pairs = []
    for source, target in permutations(points, 2):
        change = compose(frames[target].camera_from_world, invert(frames[source].camera_from_world))
        if change[2, 2] > _APART:
            turned = transform_points(affine(change[:3, :3]), points[source])
            pairs.append(_Pair(turned, change[:3, 3], frames[target].intrinsics, depths[target]))
    return evenly_spaced(pairs, _PAIRS)


def _misses(pairs: Sequence[_Pair], factors: Floats) -> Floats:
    """Gives (factors, points): the share by which each lands behind the other frame's surface."""
    misses = []
    for turned, shift, intrinsics, depth in pairs:
        points = (turned + factors[:, None, None] * shift).reshape(-1, 3)
        behind = shares_behind(points, depth, intrinsics, between_pixels=True)
        misses.append(behind.reshape(len(factors), -1))
    return np.hstack(misses)


def _closeness(misses: Floats) -> Floats:
    """Scores near factors, on the points that all of them show."""
    shown = misses[:, np.isfinite(misses).all(axis=0)]
    return np.asarray((1 - np.abs(shown) / TOLERANCE_SHARE).clip(0).sum(axis=1))
