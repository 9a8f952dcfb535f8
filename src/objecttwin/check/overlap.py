"""Whether a scene's frames agree with each other: depth carried from one into another.

It needs no scan and no instance. As in the agreement test, a carried point is confirmed where the
other frame measured it too, and contradicted where that frame saw through it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import pixels_hit, rays
from objecttwin.geometry.transforms import compose, invert, transform_points
from objecttwin.protocol.agreement import Shot

_CANDIDATES, _PAIRS, _COLUMNS = 48, 8, 28
# A pair's cameras are turned this far apart, if any are: they still overlap, and errors show.
_TURN_DEG, _FAR_DEG = 10, 50
# Of the depth, so that no unit gains by making the scene small.
_TOLERANCE_SHARE = 0.025
LEAST_AGREEMENT, _LEAST_SHARED = 0.8, 0.1


class Overlap(NamedTuple):
    """Shares of the carried points."""

    confirmed: float
    contradicted: float

    @property
    def agreement(self) -> float:
        return self.confirmed / (self.confirmed + self.contradicted or 1)

    @property
    def fit(self) -> float:
        """Scores a reading, so that neither looking away nor hiding points helps."""
        return self.confirmed * self.agreement

    @property
    def is_shared(self) -> bool:
        return self.confirmed + self.contradicted >= _LEAST_SHARED

    @property
    def passes(self) -> bool:
        return self.is_shared and self.agreement >= LEAST_AGREEMENT


def paired_places(frames: Sequence[Frame]) -> list[int]:
    """Picks pairs of frames, and lists their places two by two.

    It goes by the turn between two cameras, which is the same under every convention.
    """
    # Inner frames, where there are enough, so that each has a neighbour on both sides.
    usable = range(1, len(frames) - 1) if len(frames) > 3 else range(len(frames))
    turns = np.array([frame.camera_from_world[:3, :3] for frame in frames])
    pairs = []
    for first in evenly_spaced(usable[:-1], _CANDIDATES):
        turns_deg = _turns_deg(turns[first], turns[first + 1 : usable.stop])
        is_turned = turns_deg >= _TURN_DEG
        gap = int(is_turned.argmax()) if is_turned.any() else len(turns_deg) - 1
        # A sparse capture leaps between some frames, which then have nothing in common.
        rank = (0, turns_deg[gap] // _TURN_DEG) if is_turned.any() else (1, -gap)
        pairs.append((rank, first, first + 1 + gap))
    worst = max(sorted(rank for rank, _, _ in pairs)[:_PAIRS], default=None)
    chosen = [pair for rank, *pair in pairs if worst and rank <= worst]
    return [place for pair in evenly_spaced(chosen, _PAIRS) for place in pair]


def shot_alone(frame: Frame) -> Shot:
    """Reads a frame as a shot of no instance."""
    return Shot(frame.read_depth(), frame.intrinsics, frame.camera_from_world[None])


def are_far_apart(shots: Sequence[Shot]) -> bool:
    """Tells whether most pairs are turned so far that right poses may show nothing in common."""
    turns = np.array([shot.camera_from_world[0, :3, :3] for shot in shots])
    return bool(np.median(_turns_deg(turns[::2], turns[1::2])) > _FAR_DEG)


def _turns_deg(first: Floats, second: Floats) -> Floats:
    """Measures the angles between (..., 3, 3) rotations."""
    cosines = ((first * second).sum(axis=(-2, -1)) - 1) / 2
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def measure_overlap(shots: Sequence[Shot]) -> Overlap:
    """Carries each pair of shots into each other, both ways."""
    counts = np.zeros(3)
    for first, second in zip(shots[::2], shots[1::2], strict=True):
        counts += np.add(_carry(first, second), _carry(second, first))
    confirmed, contradicted, carried = counts.tolist()
    return Overlap(confirmed / (carried or 1), contradicted / (carried or 1))


def _carry(source: Shot, target: Shot) -> tuple[int, int, int]:
    """Counts the points of a grid that are confirmed, contradicted, and carried at all."""
    step = max(max(source.depth.values.shape) // _COLUMNS, 1)
    depth_m = source.depth.metres(np.s_[step // 2 :: step, step // 2 :: step])
    v, u = np.nonzero(depth_m)
    points = rays(source.intrinsics, u * step + step // 2, v * step + step // 2)
    target_from_source = compose(target.camera_from_world[0], invert(source.camera_from_world[0]))
    points = transform_points(target_from_source, points * depth_m[v, u, None])
    rows, u, v = pixels_hit(target.intrinsics, points, target.depth.values.shape)
    measured_m = target.depth.metres((v, u))
    behind = points[rows[measured_m > 0], 2] / measured_m[measured_m > 0] - 1
    confirmed, contradicted = np.abs(behind) <= _TOLERANCE_SHARE, behind < -_TOLERANCE_SHARE
    return int(confirmed.sum()), int(contradicted.sum()), len(points)
