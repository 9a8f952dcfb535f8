"""A smooth deformation of a mesh's space, as the `deformations` table stores it."""

import json
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose, invert, transform_points
from objecttwin.meshes.appearance import Appearance

VERSION = 1


@dataclass(frozen=True, eq=False)
class Deformation:
    """A cubic B-spline of offsets, on a lattice whose knots stand at whole coordinates."""

    lattice_from_asset: Floats  # (4, 4)
    offsets: Floats  # (i, j, k, 3), in the lattice's coordinates

    def applied(self, surface: Appearance) -> Appearance:
        """Moves the vertices, and keeps the faces, texture coordinates and textures."""
        from scipy.ndimage import map_coordinates

        points = transform_points(self.lattice_from_asset, surface.mesh.vertices)
        moves = [
            map_coordinates(self.offsets[..., axis], points.T, mode="nearest", prefilter=False)
            for axis in range(3)
        ]
        moved = transform_points(invert(self.lattice_from_asset), points + np.transpose(moves))
        return replace(surface, mesh=Mesh(moved, surface.mesh.faces))

    def of_file(self, asset_from_file: Floats) -> Self:
        """Gives the same deformation for the mesh in its file's coordinates."""
        return replace(self, lattice_from_asset=compose(self.lattice_from_asset, asset_from_file))

    def as_text(self) -> str:
        parts = {name: array.tolist() for name, array in vars(self).items()}
        return json.dumps({"format_version": VERSION, **parts}, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> Self:
        parts = json.loads(text)
        if parts.pop("format_version") > VERSION:
            raise InputError("a deformation was stored by a later ObjectTwin. Upgrade this one.")
        return cls(**{name: np.array(values) for name, values in parts.items()})


def deformed(surface: Appearance, stored: str | None) -> Appearance:
    """Applies a stored deformation, if there is one."""
    return Deformation.from_text(stored).applied(surface) if stored else surface
