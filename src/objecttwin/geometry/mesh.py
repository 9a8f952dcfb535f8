"""A triangle mesh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices, Integers, Mask
from objecttwin.geometry.transforms import transform_points


@dataclass(frozen=True, eq=False)
class Mesh:
    """`vertices` is (n, 3) float64 and `faces` is (m, 3) int32, both C-contiguous."""

    vertices: Floats
    faces: Indices

    def __post_init__(self) -> None:
        object.__setattr__(self, "vertices", np.ascontiguousarray(self.vertices, np.float64))
        object.__setattr__(self, "faces", np.ascontiguousarray(self.faces, np.int32))

    def transformed(self, a_from_b: Floats) -> "Mesh":
        return replace(self, vertices=transform_points(a_from_b, self.vertices))

    def select(self, faces: Mask | Indices) -> "Mesh":
        """Gives these faces alone, with only the vertices that they use."""
        used, kept = renumber(_rows(self.faces, faces), len(self.vertices))
        return Mesh(_rows(self.vertices, used), kept)

    def area_normals(self) -> Floats:
        """Gives the faces' (m, 3) normals, each as long as its face's area."""
        a, b, c = (self.vertices[self.faces[:, corner]] for corner in range(3))
        return np.cross(b - a, c - a) / 2

    @property
    def has_area(self) -> bool:
        first = Mesh(self.vertices, self.faces[:100])  # nearly always enough
        return bool(first.area_normals().any() or self.area_normals().any())


def renumber(faces: Indices, count: int) -> tuple[Indices | Integers | slice, Indices]:
    """Gives which of `count` vertices the faces use, and the faces numbered among those alone."""
    # Many small glTF primitives may share one long vertex list.
    if faces.size * 16 < count:
        numbers, renumbered = np.unique(faces, return_inverse=True)
        return numbers, renumbered.reshape(faces.shape).astype(np.int32)
    # Indexing by 32-bit integers takes twice as long as widening them first.
    used, wide = np.zeros(count, bool), faces.astype(np.intp)
    used[wide] = True
    if used.all():
        return slice(None), faces
    kept, new_numbers = np.flatnonzero(used), np.empty(count, np.int32)
    new_numbers[kept] = np.arange(len(kept))
    return kept, new_numbers.take(wide)


def _rows(array: NDArray[Any], chosen: Mask | Indices | Integers | slice) -> NDArray[Any]:
    """Gives `array[chosen]`, in a third of the time that indexing takes over short rows."""
    if isinstance(chosen, np.ndarray) and chosen.dtype.kind in "iu":
        return array.take(chosen, axis=0)
    return array[chosen]


def join(meshes: Sequence[Mesh]) -> Mesh:
    """Makes one mesh of all their faces, in order."""
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + at for mesh, at in zip(meshes, offsets, strict=True)]),
    )
