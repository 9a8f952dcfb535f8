"""The poses that the search starts from."""

from functools import cache

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import cube_rotations
from objecttwin.geometry.transforms import times, unit, yaw
from objecttwin.protocol.fitting.axes import spread
from objecttwin.protocol.fitting.body import Body
from objecttwin.protocol.fitting.kernels.poses import LEAST_SCALE, MOST_SCALE
from objecttwin.protocol.fitting.sighting import Sighting

_YAWS, _SPREAD = 3, 72
_POINTS = 128
_TOP_SHARE = 0.25
_STRAY = 2.5  # times the median distance from the middle


@cache
def _turns() -> tuple[Floats, Floats]:
    """Gives the 24 ways to lay axes along axes; and upright turns, then ones spread over all."""
    cube = cube_rotations()
    upright = [times(yaw(np.pi / 2 * at / _YAWS)[:3, :3].round(12), cube) for at in range(_YAWS)]
    return cube, np.concatenate([*upright, spread(_SPREAD)])


def starts(sighting: Sighting, body: Body) -> Floats:
    """Gives three poses a rotation: by the sides that face the cameras, the boxes, and the top."""
    cube, others = _turns()
    turns = np.concatenate([times(sighting.axes, cube), others])
    ours, our_normals = (
        np.einsum("nij,jm->nim", turns, body.sample[:_POINTS, part : part + 3].T.copy())
        for part in (0, 3)
    )
    theirs, their_normals = (
        sighting.sample[None, :1024, at : at + 3].transpose(0, 2, 1) for at in (0, 3)
    )
    # A scan that was cut by a mask often holds far patches of the background.
    offsets = theirs[0] - np.median(theirs[0], axis=1, keepdims=True)
    distances = np.sqrt((offsets * offsets).sum(axis=0))
    is_near = distances <= _STRAY * np.median(distances)
    toward = unit(sighting.eyes).sum(axis=0) / max(len(sighting.eyes), 1)

    def facing(points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        weights = np.einsum("nim,i->nm", normals, toward).clip(0, None) + 0.02
        weights /= weights.sum(axis=1, keepdims=True)
        middle = np.einsum("nim,nm->ni", points, weights)
        squares = np.einsum("nim,nim,nm->n", points, points, weights) - (middle * middle).sum(
            axis=1
        )
        return middle, np.sqrt(squares.clip(1e-12, None))

    def boxed(points: Floats) -> tuple[Floats, Floats]:
        low, high = points.min(axis=2), points.max(axis=2)
        return (low + high) / 2, np.sqrt(((high - low) ** 2).sum(axis=1)) + 1e-6

    # A table or a neighbour may have hidden all but the object's top, as of a tucked-in chair.
    highest = np.argsort(-ours[:, 2], kind="stable")[:, None, : int(_POINTS * _TOP_SHARE)]
    poses = []
    for (our_middle, our_size), (middle, size) in (
        (facing(ours, our_normals), facing(theirs[..., is_near], their_normals[..., is_near])),
        (boxed(ours), boxed(theirs)),
        (boxed(np.take_along_axis(ours, highest, axis=2)), boxed(theirs[..., is_near])),
    ):
        scales = (size / our_size).clip(LEAST_SCALE, MOST_SCALE)[:, None]
        poses.append(np.hstack([turns.reshape(-1, 9), middle - scales * our_middle, scales]))
    return np.concatenate(poses)
