"""A mesh with its colours and textures, in glTF's conventions whichever file it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Mask
from objecttwin.geometry.mesh import Mesh, join, renumber
from objecttwin.geometry.transforms import mirrors
from objecttwin.meshes.finish import Finish, with_lengths
from objecttwin.meshes.normals import carry

NO_MATERIAL = -1
BY_CORNER = ("corner_uvs", "normals", "tangents", "uv_sets")
_STEP_SHARE = 1e-5  # of a mesh's extent, for a warp's slopes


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
    # Read only for export, which writes it in place of the above.
    finish: Finish | None = field(default=None, compare=False)

    def resized(self, a_from_b: Floats, *lengths: str) -> "Material":
        """Scales those of its finish's lengths as the transform scales a cube's side."""
        if self.finish is None:
            return self
        x, y, z = a_from_b[:3, :3]
        scale = float(np.cbrt(abs((np.cross(x, y) * z).sum())))
        return replace(self, finish=with_lengths(self.finish, scale, *lengths))


@dataclass(frozen=True, eq=False)
class Appearance:
    """A point's colour is the product of whichever of these the file has; the others are None.

    `vertex_colours` is (n, 4) linear RGBA. `corner_uvs` is (m, 3, 2), with (0, 0) at the image's
    top left. `face_materials` is (m,): a position in `materials`, or `NO_MATERIAL`.

    The rest is read only for export, and is 0 at a corner that has none.
    """

    mesh: Mesh
    vertex_colours: Floats32 | None = None
    corner_uvs: Floats32 | None = None
    face_materials: Indices | None = None
    materials: tuple[Material, ...] = ()
    normals: Floats32 | None = None  # (m, 3, 3), of unit length
    tangents: Floats32 | None = None  # (m, 3, 4); the last is the bitangent's sign
    uv_sets: Floats32 | None = None  # (m, 3, k, 2): a glTF's own, before any texture's transform

    def without_unused_vertices(self) -> "Appearance":
        used, faces = renumber(self.mesh.faces, len(self.mesh.vertices))
        colours = None if self.vertex_colours is None else self.vertex_colours[used]
        return replace(self, mesh=Mesh(self.mesh.vertices[used], faces), vertex_colours=colours)

    def select(self, faces: Mask | Indices) -> "Appearance":
        """Gives these faces alone, with only the vertices that they use."""
        kept = self._changing(("face_materials", *BY_CORNER), lambda values: values[faces])
        mesh = Mesh(self.mesh.vertices, self.mesh.faces[faces])
        return replace(kept, mesh=mesh).without_unused_vertices()

    def transformed(self, a_from_b: Floats) -> "Appearance":
        """Moves the surface. A reflection reverses each face's corners, so that it faces out."""
        moved = self.carried(self.mesh.transformed(a_from_b).vertices, a_from_b[:3, :3])
        if any(one.finish for one in self.materials):
            lengths = "thicknessFactor", "attenuationDistance"
            resized = tuple(one.resized(a_from_b, *lengths) for one in self.materials)
            moved = replace(moved, materials=resized)
        if not mirrors(a_from_b[None])[0]:
            return moved
        turned = moved._changing(BY_CORNER, lambda values: values[:, ::-1])
        return replace(turned, mesh=Mesh(moved.mesh.vertices, moved.mesh.faces[:, ::-1]))

    def warped(self, warp: Callable[[Floats], Floats]) -> "Appearance":
        """Moves the vertices by a smooth function of (n, 3) points, and turns the normals too."""
        points = self.mesh.vertices
        moved = warp(points)
        if self.normals is None:
            return replace(self, mesh=Mesh(moved, self.mesh.faces))
        # Inwards, since a warp may end at the mesh's bounds.
        inwards = np.where(points > points.mean(axis=0), -1, 1)
        steps = inwards * _STEP_SHARE * np.ptp(points, axis=0).max()
        slopes = [(warp(points + steps * np.eye(3)[i]) - moved) / steps[:, [i]] for i in range(3)]
        return self.carried(moved, np.stack(slopes, axis=-1))

    def carried(self, vertices: Floats, jacobians: Floats) -> "Appearance":
        """Gives it new vertices, from a map with this (3, 3) Jacobian, or one for each vertex."""
        faces = self.mesh.faces
        normals, tangents = carry(self.normals, self.tangents, jacobians, faces)
        return replace(self, mesh=Mesh(vertices, faces), normals=normals, tangents=tangents)

    def _changing(self, names: Sequence[str], change: Callable[[Any], Any]) -> "Appearance":
        arrays = {name: getattr(self, name) for name in names}
        return replace(self, **{name: change(a) for name, a in arrays.items() if a is not None})


@dataclass(frozen=True, eq=False)
class Model:
    """What a reader gives: the surface, and the name and face count of each part, in face order."""

    surface: Appearance
    parts: Sequence[tuple[str, int]] = ()


def with_texture(material: Material, texture: bytes | None, name: str) -> Material:
    """Gives the material the texture that its file names, which is None if it could not be had."""
    return replace(material, texture=texture, lacks=None if texture else f"the texture {name}")


def join_surfaces(surfaces: Sequence[Appearance]) -> Appearance:
    """Makes one surface of several, with all their materials. A shared list is listed once."""
    if len(surfaces) == 1:
        return surfaces[0]
    materials: list[Material] = []
    starts: dict[int, int] = {}
    numbers = []
    for surface in surfaces:
        if id(surface.materials) not in starts:
            starts[id(surface.materials)] = len(materials)
            materials += surface.materials
        own, start = surface.face_materials, starts[id(surface.materials)]
        numbers.append(None if own is None else np.where(own == NO_MATERIAL, own, own + start))
    vertices = [len(surface.mesh.vertices) for surface in surfaces]
    faces = [len(surface.mesh.faces) for surface in surfaces]
    return Appearance(
        join([surface.mesh for surface in surfaces]),
        _join_known([surface.vertex_colours for surface in surfaces], vertices, 1),
        face_materials=_join_known(numbers, faces, NO_MATERIAL),
        materials=tuple(materials),
        **{name: _join_known([getattr(s, name) for s in surfaces], faces, 0) for name in BY_CORNER},
    )


def _join_known(
    arrays: Sequence[NDArray[Any] | None], lengths: Sequence[int], fill: int
) -> NDArray[Any] | None:
    known = [array for array in arrays if array is not None]
    if not known:
        return None
    widest = max(array.shape[1:] for array in known)
    joined = np.full((sum(lengths), *widest), fill, np.result_type(*{a.dtype for a in known}))
    for array, end in zip(arrays, accumulate(lengths), strict=True):
        if array is not None:
            joined[(slice(end - len(array), end), *map(slice, array.shape[1:]))] = array
    return joined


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
