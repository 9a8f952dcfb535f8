"""A coarse stand-in for a heavy mesh."""

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import kernel
from objecttwin.geometry.compiled.lanes import with_columns
from objecttwin.geometry.mesh import Mesh, renumber
from objecttwin.geometry.points import bounds


def simplified(mesh: Mesh, cubes: int) -> Mesh:
    """Merges the vertices in each cube of a grid that has `cubes` along the longest side.

    A mesh that is light already, or thinner than a cube throughout, is given back as it is.
    """
    if len(mesh.faces) <= 4 * cubes**2:
        return mesh
    sums, faces = np.zeros((cubes**3, 4)), np.empty_like(mesh.faces)
    kept = _merge(mesh.vertices, mesh.faces, *bounds(mesh.vertices), cubes, sums, faces)
    used, faces = renumber(faces[:kept], len(sums))
    coarse = Mesh(sums[used, :3] / sums[used, 3:], faces.copy())
    return coarse if coarse.has_area else mesh


@kernel()
def _merge(
    vertices: Floats,
    faces: Indices,
    low: Floats,
    high: Floats,
    cubes: int,
    sums: Floats,
    merged: Indices,
) -> int:
    """Sums each cube's (x, y, z, 1), and lists and counts the faces that span three cubes."""
    vertices, faces = with_columns(vertices, 3), with_columns(faces, 3)
    per_unit = (cubes - 0.5) / max(high[0] - low[0], high[1] - low[1], high[2] - low[2])
    cube_of = np.empty(len(vertices), np.int32)
    for vertex in range(len(vertices)):
        cube = 0
        for axis in range(3):
            cube = cube * cubes + int((vertices[vertex, axis] - low[axis]) * per_unit)
        cube_of[vertex] = cube
        for axis in range(3):
            sums[cube, axis] += vertices[vertex, axis]
        sums[cube, 3] += 1
    kept = 0
    for face in range(len(faces)):
        a, b = cube_of[np.uint32(faces[face, 0])], cube_of[np.uint32(faces[face, 1])]
        c = cube_of[np.uint32(faces[face, 2])]
        if (a != b) & (b != c) & (a != c):
            merged[kept, 0], merged[kept, 1], merged[kept, 2] = a, b, c
            kept += 1
    return kept
