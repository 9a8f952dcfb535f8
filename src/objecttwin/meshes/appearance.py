"""A mesh with its colours and textures, in glTF's conventions whichever file it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats32, Indices
from objecttwin.geometry.mesh import Mesh, join, renumber

NO_MATERIAL = -1


class Wrap(IntEnum):
    """What a texture shows beyond 0 to 1, by glTF's numbers."""

    REPEAT = 10497
    CLAMP = 33071
    MIRROR = 33648


@dataclass(frozen=True)
class Material:
    """`base_colour` is linear RGBA. `texture` is an image file's bytes, None if it is missing."""

    base_colour: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    texture: bytes | None = None
    wrap: tuple[Wrap, Wrap] = (Wrap.REPEAT, Wrap.REPEAT)  # along u, and along v
    # Names the texture or the definition that the file refers to, and that could not be had.
    lacks: str | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Appearance:
    """A point's colour is the product of whichever of these the file has; the others are None.

    `vertex_colours` is (n, 4) linear RGBA. `corner_uvs` is (m, 3, 2), with (0, 0) at the image's
    top left. `face_materials` is (m,): a position in `materials`, or `NO_MATERIAL`.
    """

    mesh: Mesh
    vertex_colours: Floats32 | None = None
    corner_uvs: Floats32 | None = None
    face_materials: Indices | None = None
    materials: tuple[Material, ...] = ()

    def without_unused_vertices(self) -> "Appearance":
        used, faces = renumber(self.mesh.faces, len(self.mesh.vertices))
        colours = None if self.vertex_colours is None else self.vertex_colours[used]
        return replace(self, mesh=Mesh(self.mesh.vertices[used], faces), vertex_colours=colours)


@dataclass(frozen=True, eq=False)
class Model:
    """What a reader gives: the surface, and the name and face count of each part, in face order."""

    surface: Appearance
    parts: Sequence[tuple[str, int]] = ()


def with_texture(material: Material, texture: bytes | None, name: str) -> Material:
    """Gives the material the texture that its file names, which is None if it could not be had."""
    return replace(material, texture=texture, lacks=None if texture else f"the texture {name}")


def join_surfaces(surfaces: Sequence[Appearance]) -> Appearance:
    """Makes one surface of several that share their list of materials."""
    if len(surfaces) == 1:
        return surfaces[0]
    vertices = [len(surface.mesh.vertices) for surface in surfaces]
    faces = [len(surface.mesh.faces) for surface in surfaces]
    return Appearance(
        join([surface.mesh for surface in surfaces]),
        _join_known([surface.vertex_colours for surface in surfaces], vertices, 1),
        _join_known([surface.corner_uvs for surface in surfaces], faces, 0),
        _join_known([surface.face_materials for surface in surfaces], faces, NO_MATERIAL),
    )


def _join_known(
    arrays: Sequence[NDArray[Any] | None], lengths: Sequence[int], fill: int
) -> NDArray[Any] | None:
    known = next((array for array in arrays if array is not None), None)
    if known is None:
        return None
    return np.concatenate(
        [
            np.full((length, *known.shape[1:]), fill, known.dtype) if array is None else array
            for array, length in zip(arrays, lengths, strict=True)
        ]
    )


def with_alpha(colours: NDArray[Any]) -> Floats32:
    """Gives (n, 3) or (n, 4) colours as (n, 4)."""
    rgba = np.ones((len(colours), 4), np.float32)
    rgba[:, : colours.shape[1]] = colours
    return rgba


def linear_from_srgb(colours: NDArray[Any]) -> Floats32:
    """Gives (n, 4) linear RGBA from PLY's or OBJ's colours: integers, or 0 to 1, or 0 to 255."""
    if colours.dtype == np.uint16:
        full = 65535
    else:
        full = 255 if colours.dtype == np.uint8 or (colours > 2).any() else 1
    rgba = with_alpha(np.nan_to_num(colours / full, nan=1).clip(0, 1))
    rgb = rgba[:, :3]
    rgb[:] = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return rgba


def uvs_from_bottom_left(uvs: NDArray[Any]) -> Floats32:
    return np.stack([uvs[..., 0], 1 - uvs[..., 1]], axis=-1).astype(np.float32)
