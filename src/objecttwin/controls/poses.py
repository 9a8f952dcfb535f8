"""Batches of poses, as the searches move them: a rotation, three scales and a centre."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.rotations import rotations
from objecttwin.geometry.transforms import times

# A step is a turn about the world's axes (radians), a shift (metres) and the log of three scales.
TURN, SHIFT, GROW = slice(0, 3), slice(3, 6), slice(6, 9)
# Growing all three together is a step of its own, since few random steps would do that.
STRETCHES = np.vstack([np.eye(3), np.ones(3) / 2])


@dataclass(frozen=True, eq=False)
class Poses:
    """Each takes a body's point x to `centre_m + rotation (scales * x)`."""

    rotation: Floats  # (n, 3, 3)
    scales: Floats  # (n, 3)
    centre_m: Floats  # (n, 3)

    @classmethod
    def of(cls, world_from_body: Floats) -> "Poses":
        """Splits (n, 4, 4) matrices that have no shear."""
        linear = world_from_body[:, :3, :3]
        scales = np.sqrt((linear * linear).sum(axis=1))
        return cls(linear / scales[:, None], scales, world_from_body[:, :3, 3])

    def __len__(self) -> int:
        return len(self.rotation)

    def __getitem__(self, chosen: Integers | list[int]) -> "Poses":
        return Poses(self.rotation[chosen], self.scales[chosen], self.centre_m[chosen])

    def matrices(self) -> Floats:
        world_from_body = np.tile(np.eye(4), (len(self), 1, 1))
        world_from_body[:, :3, :3] = self.rotation * self.scales[:, None]
        world_from_body[:, :3, 3] = self.centre_m
        return world_from_body

    def moved(self, steps: Floats) -> "Poses":
        """Moves the poses by (n, 9) steps; a single pose is moved by each."""
        return Poses(
            times(rotations(steps[:, TURN]), self.rotation),
            self.scales * np.exp(steps[:, GROW]),
            self.centre_m + steps[:, SHIFT],
        )


def joined(batches: Sequence[Poses]) -> Poses:
    return Poses(
        np.concatenate([one.rotation for one in batches]),
        np.concatenate([one.scales for one in batches]),
        np.concatenate([one.centre_m for one in batches]),
    )


@dataclass(frozen=True, eq=False)
class Freedom:
    """How a pose may move, and how far."""

    basis: Floats  # (k, 9): the steps that it may combine, each about as large as the body
    centre_m: Floats  # (3,)
    reach_m: float  # of the centre from there
    most_scale: float  # every scale stays within this factor of 1

    def confine(self, poses: Poses) -> Poses:
        # A hair inside, so that rounding a stored pose cannot take it past a limit.
        reach_m, most = self.reach_m * (1 - 1e-6), max(self.most_scale * (1 - 1e-6), 1)
        offset_m = poses.centre_m - self.centre_m
        distance_m = np.sqrt((offset_m * offset_m).sum(axis=1, keepdims=True))
        centre_m = self.centre_m + offset_m * (reach_m / np.maximum(distance_m, reach_m))
        return Poses(poses.rotation, poses.scales.clip(1 / most, most), centre_m)


def basis_of(turns: ArrayLike, shifts_m: ArrayLike, grows: ArrayLike = ()) -> Floats:
    """Makes steps that each do one thing, from three lists of 3-vectors."""
    blocks = []
    for part, vectors in ((TURN, turns), (SHIFT, shifts_m), (GROW, grows)):
        rows = np.reshape(vectors, (-1, 3))
        blocks.append(np.zeros((len(rows), 9)))
        blocks[-1][:, part] = rows
    return np.concatenate(blocks)
