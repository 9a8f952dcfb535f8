"""Whether a scene's frames agree with each other. It needs no scan and no instance."""

from collections.abc import Iterator, Sequence

import numpy as np

from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.captures.carried_depth import Overlap, grid_points, shares_behind
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import compose, invert, transform_points
from objecttwin.protocol.agreement import Shot

_CANDIDATES, _PAIRS, _COLUMNS = 48, 8, 28
# A pair's cameras are turned this far apart, if any are: they still overlap, and errors show.
_TURN_DEG, _FAR_DEG = 10, 50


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


def both_ways(shots: Sequence[Shot]) -> Iterator[tuple[Shot, Shot, Floats]]:
    """Yields each pair of shots in both orders, as source, target and `target_from_source`."""
    for pair in zip(shots[::2], shots[1::2], strict=True):
        for source, target in (pair, pair[::-1]):
            world_from_source = invert(source.camera_from_world[0])
            yield source, target, compose(target.camera_from_world[0], world_from_source)


def measure_overlap(shots: Sequence[Shot]) -> Overlap:
    """Carries each pair of shots into each other."""
    behind = [np.zeros(0)]
    for source, target, change in both_ways(shots):
        points = transform_points(change, grid_points(source.depth, source.intrinsics, _COLUMNS))
        behind.append(shares_behind(points, target.depth, target.intrinsics))
    return Overlap.of(np.concatenate(behind))
