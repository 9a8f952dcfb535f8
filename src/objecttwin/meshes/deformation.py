"""A smooth deformation of a mesh's space, as the `deformations` table stores it."""

import json
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.transforms import compose, invert, transform_points
from objecttwin.meshes.appearance import Appearance

VERSION = 1


@dataclass(frozen=True, eq=False)
class Deformation:
    """A *warp* of each axis of a box, then a *lattice* of offsets. Both are quadratic B-splines.

    The box is the unit cube. Space outside it moves as the nearest point of the box does.
    """

    box_from_asset: Floats  # (4, 4)
    warp: Floats  # (3, n), rising: where each axis's n control points go
    lattice: Floats | None = None  # (3, i, j, k), over the warped box

    def moved(self, points: Floats) -> Floats:
        """Deforms (n, 3) points of the asset."""
        in_box = transform_points(self.box_from_asset, points).T
        inside = np.nan_to_num(in_box).clip(0, 1)
        moved = warped(self.warp, inside)
        if self.lattice is not None:
            low, high = warped(self.warp, np.tile([0.0, 1.0], (3, 1))).T[..., None]
            moved += offsets(self.lattice, (moved - low) / (high - low))
        return transform_points(invert(self.box_from_asset), (moved + (in_box - inside)).T)

    def applied(self, surface: Appearance) -> Appearance:
        """Moves the vertices and normals, and keeps the faces, texture coordinates and textures."""
        return surface.warped(self.moved)

    def of_file(self, asset_from_file: Floats) -> Self:
        """Gives the same deformation for the mesh in its file's coordinates."""
        return replace(self, box_from_asset=compose(self.box_from_asset, asset_from_file))

    def as_text(self) -> str:
        parts = {name: part.tolist() for name, part in vars(self).items() if part is not None}
        return json.dumps({"format_version": VERSION, **parts}, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> Self:
        try:
            parts = json.loads(text)
            if parts.pop("format_version") <= VERSION:
                return cls(**{name: np.array(values, float) for name, values in parts.items()})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError("a stored deformation is damaged. Run the study again.") from error
        raise InputError("a deformation was stored by a later ObjectTwin. Upgrade this one.")


def deformed(surface: Appearance, stored: str | None) -> Appearance:
    """Applies a stored deformation, if there is one."""
    return Deformation.from_text(stored).applied(surface) if stored else surface


def spline(shares: Floats, count: int) -> tuple[Integers, Floats]:
    """Gives the first of the three control points that move each place from 0 to 1, and their
    (3, ...) weights. Of `count` points, the i-th stands at `(i - 0.5) / (count - 2)`."""
    along = shares * (count - 2)
    first = along.astype(np.int64).clip(0, count - 3)
    after = along - first
    before = 1 - after
    return first, np.array([before * before / 2, 0.5 + before * after, after * after / 2])


def warped(warp: Floats, shares: Floats) -> Floats:
    """Carries (3, n) points of the unit cube through a warp."""
    first, weights = spline(shares, warp.shape[1])
    first += np.arange(3)[:, None] * warp.shape[1]
    return sum((warp.take(first + at) * weights[at] for at in range(3)), np.zeros(shares.shape))


def offsets(lattice: Floats, shares: Floats) -> Floats:
    """Gives a lattice's (3, n) offsets at (3, n) points of the unit cube."""
    _, _, rows, columns = lattice.shape
    (i, by_i), (j, by_j), (k, by_k) = map(spline, shares, lattice.shape[1:])
    first, flat = (i * rows + j) * columns + k, lattice.reshape(3, -1)
    total = np.zeros(shares.shape)
    for a, b, c in product(range(3), repeat=3):
        weight = by_i[a] * by_j[b] * by_k[c]
        total += flat.take(first + (a * rows + b) * columns + c, axis=1) * weight
    return total
