"""A lattice as a system of springs, and the offsets at which they balance."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from objecttwin.controls.reshaping.kernels.springs import resist
from objecttwin.controls.reshaping.traits import Symmetry
from objecttwin.geometry.arrays import Floats, Indices, Integers
from objecttwin.meshes.deformation import spline

_STEPS = 20


class Places(NamedTuple):
    """Each moves by a weighted sum of some control points' offsets."""

    controls: Indices  # (n, k)
    weights: Floats  # (n, k)

    @classmethod
    def at(cls, shares: Floats, size: Sequence[int]) -> Self:
        """Ties (3, n) points of the unit cube to a lattice."""
        (i, by_i), (j, by_j), (k, by_k) = map(spline, shares, size)
        around = np.ravel_multi_index(tuple(np.indices((3, 3, 3)).reshape(3, -1)), size)
        controls = np.ravel_multi_index((i, j, k), size)[:, None] + around
        weights = np.einsum("an,bn,cn->nabc", by_i, by_j, by_k, order="C")
        return cls(controls.astype(np.int32), weights.reshape(-1, 27))

    def moves(self, offsets: Floats) -> Floats:
        return np.einsum("nk,nki->ni", self.weights, offsets.take(self.controls, axis=0))

    def spread(self, forces: Floats, count: int) -> Floats:
        """Hands (n, 3) forces on the places to the `count` control points."""
        return summed(self.controls, [self.weights * one[:, None] for one in forces.T], count)


class Springs(NamedTuple):
    places: Places
    stiffness: Floats  # (n, 9)


def along(ways: Floats, weights: Floats) -> Floats:
    """Gives the (n, 9) stiffness of springs that resist only along these ways."""
    return ((ways * weights[:, None])[:, :, None] * ways[:, None]).reshape(-1, 9)


def summed(at: Indices | Integers, parts: Sequence[Floats] | Floats, count: int) -> Floats:
    """Gives (count, len(parts)): each part's values, summed by where they are `at`."""
    return np.stack([np.bincount(at.ravel(), part.ravel(), count) for part in parts], axis=1)


def resistance(springs: Sequence[Springs], offsets: Floats) -> Floats:
    forces = np.zeros_like(offsets)
    for places, stiffness in springs:
        resist(*places, stiffness, offsets, forces)
    return forces


class Freedom:
    """The offsets that keep a symmetry: each of their numbers is a multiple of one unknown."""

    def __init__(self, size: Sequence[int], symmetry: Symmetry) -> None:
        places = np.indices(size).reshape(3, -1).T
        from_middle = places - (np.array(size) - 1) / 2
        self._factors, components = np.ones(places.shape), np.arange(3)
        for axis in symmetry.mirrors:
            places[:, axis] = np.minimum(places[:, axis], size[axis] - 1 - places[:, axis])
            self._factors[:, axis] = np.sign(from_middle[:, axis])
        if symmetry.round_about is not None:  # then each level only rises, and widens
            across = components != symmetry.round_about
            places[:, across], self._factors[:, across] = 0, from_middle[:, across]
            components = across.astype(int)
        controls = np.ravel_multi_index(tuple(places.T), size)
        self._unknowns = 3 * np.reshape(controls, (-1, 1)) + components

    def _shared(self, values: Floats) -> Floats:
        return np.bincount(self._unknowns.ravel(), values.ravel())[self._unknowns]

    def balanced(self, springs: Sequence[Springs], forces: Floats) -> Floats:
        """Finds such offsets at which the springs about balance the forces, by conjugate gradients.

        scipy's takes its products from BLAS, whose last bits vary by processor.
        """
        own = sum(
            Places(controls, weights * weights).spread(stiffness[:, ::4], len(forces))
            for (controls, weights), stiffness in springs
        )
        ease = self._factors / (self._shared(own * self._factors * self._factors) + 1e-12)
        offsets, way, last = np.zeros_like(forces), np.zeros_like(forces), 1.0
        for _ in range(_STEPS):
            eased = self._shared(forces * self._factors) * ease
            if not (left := (eased * forces).sum()) > 1e-12:
                break
            way, last = eased + way * (left / last), left
            resisted = resistance(springs, way)
            length = left / (way * resisted).sum()
            offsets, forces = offsets + length * way, forces - length * resisted
        return offsets
