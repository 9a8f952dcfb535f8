"""A light copy of a mesh, to search with. No score is ever taken on it."""

import numpy as np

from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas

# About how many cells the surface passes through. By area, so that a far floater coarsens nothing.
_WELD_CELLS = 80_000
_BITS = 20


def simplified(mesh: Mesh, faces: int) -> Mesh:
    """With about so many faces, or the mesh itself if it has not many more."""
    if len(mesh.faces) <= 1.5 * faces:
        return mesh
    from fast_simplification import simplify

    welded = _welded(mesh)
    if len(welded.faces) <= faces:  # slivers, all thinner than a cell
        return mesh
    # Its error thresholds are absolute, so the mesh is brought to one size.
    middle, size = np.median(welded.vertices, axis=0), face_areas(welded).sum() ** 0.5 / 2
    vertices, kept = simplify((welded.vertices - middle) / size, welded.faces, target_count=faces)
    return (
        Mesh(vertices * size + middle, kept)
        if len(kept) and np.isfinite(vertices).all()
        else welded
    )


def _welded(mesh: Mesh) -> Mesh:
    """One vertex for each cell of a fine grid. Texture seams would otherwise open into cracks."""
    axes = np.ascontiguousarray(mesh.vertices.T)
    low = axes.min(axis=1, keepdims=True)
    side = max((face_areas(mesh).sum() / _WELD_CELLS) ** 0.5, (axes - low).max() / (2**_BITS - 1))
    keys = np.ravel_multi_index(tuple(((axes - low) / side).astype(np.intp)), (2**_BITS,) * 3)
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(cell, axis) / counts for axis in axes], axis=1)
    faces = cell.astype(np.int32)[mesh.faces]
    a, b, c = faces.T
    return Mesh(means, faces[(a != b) & (b != c) & (c != a)])
