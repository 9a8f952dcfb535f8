"""Measuring the poses' unit against the depth's, by carrying depth from frame to frame.

Structure from motion leaves its unit open, and only at the right one do the frames' surfaces meet.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import project, rays
from objecttwin.geometry.transforms import affine, compose, invert, transform_points

_ANCHORS, _PAIRS = 6, 32
_COARSE_POINTS, _FINE_POINTS = 100, 600
# Cosines of the angle between two cameras' axes: far enough for a partner, and too far to overlap.
_TURNED, _APART = np.cos(np.radians([10, 65]))
# The median step between cameras, as a share of the median depth, is sought among these.
_STEPS = np.geomspace(0.004, 4, 140)
# Of the depth, as in `check`'s test from frame to frame.
_TOLERANCE_SHARE = 0.025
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
    inverse_depth: Floats  # the other frame's; NaN where it has none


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
    few = [one._replace(turned=one.turned[:: _FINE_POINTS // _COARSE_POINTS]) for one in pairs]
    best = factors[_fits(_misses(few, factors)).argmax()]
    for reach in (0.06, 0.012, 0.002):
        factors = best * (1 + np.linspace(-reach, reach, 11))
        best = factors[_closeness(_misses(pairs, factors)).argmax()]
    misses = _misses(pairs, np.array([best, best / 2, best * 2]))
    fit, *others = _fits(misses)
    confirmed, agreement = _shares(misses[:1])
    is_peak = max(others) < (1 - _CLEARLY) * fit
    if not (is_peak and confirmed[0] >= _LEAST_CONFIRMED and agreement[0] >= _LEAST_AGREEMENT):
        return None
    stretched, unstretched = (_closeness(_misses(pairs, np.array([one])))[0] for one in (best, 1))
    return Stretch(float(best), bool(unstretched < (1 - _NOTICEABLY) * stretched))


def _pairs(frames: Sequence[Frame], depths_m: Sequence[Floats32]) -> list[_Pair]:
    points, inverses = {}, {}
    for at, (frame, depth_m) in enumerate(zip(frames, depths_m, strict=True)):
        if len(measured := np.flatnonzero(depth_m)) and min(depth_m.shape) > 1:
            # By the golden ratio, so that every nth point is spread over the image too.
            places = np.arange(_FINE_POINTS) * (5**0.5 - 1) / 2 % 1 * len(measured)
            v, u = np.divmod(measured[places.astype(int)], depth_m.shape[1])
            points[at] = rays(frame.intrinsics, u, v) * depth_m[v, u, None]
            inverses[at] = 1 / np.where(depth_m > 1e-20, depth_m, np.nan)
    pairs = []
    for source, target in permutations(points, 2):
        change = compose(frames[target].camera_from_world, invert(frames[source].camera_from_world))
        if change[2, 2] > _APART:
            turned = transform_points(affine(change[:3, :3]), points[source])
            pairs.append(_Pair(turned, change[:3, 3], frames[target].intrinsics, inverses[target]))
    return evenly_spaced(pairs, _PAIRS)


def _misses(pairs: Sequence[_Pair], factors: Floats) -> Floats:
    """Gives (factors, points): how far behind the other frame's surface each lands, in tolerances.

    It is NaN where that frame measured nothing.
    """
    misses = []
    for turned, shift, intrinsics, inverse in pairs:
        points = (turned + factors[:, None, None] * shift).reshape(-1, 3)
        with np.errstate(all="ignore"):
            u, v = project(intrinsics, points)
        height, width = inverse.shape
        seen = (points[:, 2] > 0) & (u >= 0) & (u < width - 1) & (v >= 0) & (v < height - 1)
        column, row = u[seen].astype(int), v[seen].astype(int)
        right, down = u[seen] - column, v[seen] - row
        # On a plane, inverse depth is linear between pixels.
        upper, lower = (
            inverse[at, column] * (1 - right) + inverse[at, column + 1] * right
            for at in (row, row + 1)
        )
        behind = np.full(len(points), np.nan)
        behind[seen] = points[seen, 2] * (upper * (1 - down) + lower * down) - 1
        misses.append(behind.reshape(len(factors), -1) / _TOLERANCE_SHARE)
    return np.hstack(misses)


def _shares(misses: Floats) -> tuple[Floats, Floats]:
    """Gives the share that is confirmed: of all points, and of those that are not hidden."""
    confirmed = (np.abs(misses) <= 1).sum(axis=1)
    return confirmed / misses.shape[1], confirmed / (misses <= 1).sum(axis=1).clip(1)


def _fits(misses: Floats) -> Floats:
    """Scores each factor, so that neither looking away nor hiding points helps."""
    confirmed, agreement = _shares(misses)
    return confirmed * agreement


def _closeness(misses: Floats) -> Floats:
    """Scores near factors, on the points that all of them show."""
    shown = misses[:, np.isfinite(misses).all(axis=0)]
    return np.asarray((1 - np.abs(shown)).clip(0).sum(axis=1))
