"""A triangle mesh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices, Mask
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
        """These faces alone, with only the vertices that they use."""
        kept = self.faces[faces]
        is_used = np.zeros(len(self.vertices), bool)
        is_used[kept] = True
        used = np.flatnonzero(is_used)
        new_index = np.empty(len(self.vertices), np.int32)
        new_index[used] = np.arange(len(used))
        return Mesh(self.vertices[used], new_index[kept])

    def area_normals(self) -> Floats:
        """(m, 3): each face's normal, as long as the face's area."""
        a, b, c = (self.vertices[self.faces[:, corner]] for corner in range(3))
        return np.cross(b - a, c - a) / 2


def join(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh of all their faces, in order."""
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + at for mesh, at in zip(meshes, offsets, strict=True)]),
    )
