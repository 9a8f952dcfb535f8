"""Batches of poses, as the searches move them: a rotation, three scales and a centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.geometry.arrays import Floats, Integers

# A step is a turn about the world's axes (radians), a shift (metres) and the log of three scales.
TURN, SHIFT, GROW = slice(0, 3), slice(3, 6), slice(6, 9)


@dataclass(frozen=True, eq=False)
class Poses:
    """Each takes a body's point x to `centre_m + rotation (scales * x)`."""

    rotation: Floats  # (n, 3, 3)
    scales: Floats  # (n, 3)
    centre_m: Floats  # (n, 3)

    @classmethod
    def of(cls, world_from_body: Floats) -> "Poses":
        """From (n, 4, 4) matrices with no shear."""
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
        """By (n, 9) steps; a single pose is moved by each."""
        return Poses(
            times(rotations(steps[:, TURN]), self.rotation),
            self.scales * np.exp(steps[:, GROW]),
            self.centre_m + steps[:, SHIFT],
        )

    def facing(self, rotation: Floats) -> "Poses":
        """The first pose, with each of these (n, 3, 3) rotations in place of its own."""
        copies = self[[0] * len(rotation)]
        return Poses(rotation, copies.scales, copies.centre_m)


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
    """Steps that each do one thing, from three lists of 3-vectors."""
    blocks = []
    for part, vectors in ((TURN, turns), (SHIFT, shifts_m), (GROW, grows)):
        rows = np.reshape(vectors, (-1, 3))
        blocks.append(np.zeros((len(rows), 9)))
        blocks[-1][:, part] = rows
    return np.concatenate(blocks)


def times(left: Floats, right: Floats) -> Floats:
    """Matrix products over any leading axes."""
    return np.einsum("...ij,...jk->...ik", left, right)


def rotations(turns_rad: Floats) -> Floats:
    """(n, 3, 3) from (n, 3) rotation vectors."""
    angle_rad = np.sqrt((turns_rad * turns_rad).sum(axis=1))
    vector = turns_rad * np.sinc(angle_rad / (2 * np.pi))[:, None] / 2
    return _from_quaternions(np.cos(angle_rad / 2), *vector.T)


def spread_rotations(count: int) -> Floats:
    """(count, 3, 3), evenly over SO(3): Alexa's super-Fibonacci spiral (CVPR 2022)."""
    position = np.arange(count) + 0.5
    inner, outer = np.sqrt(position / count), np.sqrt(1 - position / count)
    first, second = (2 * np.pi * position / ratio for ratio in (2**0.5, 1.533751168755204))
    return _from_quaternions(
        inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)
    )


def cube_rotations() -> Floats:
    """The (24, 3, 3) ways to lay axes along axes, the identity first."""
    signed = (
        np.eye(3)[list(order)] * signs
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
    )
    return np.array([one for one in signed if (np.cross(one[0], one[1]) == one[2]).all()])


def _from_quaternions(w: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.ascontiguousarray(np.array(rows).transpose(2, 0, 1))
