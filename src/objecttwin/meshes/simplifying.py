"""A light copy of a mesh that keeps its thin parts and sharp edges."""

from threading import Lock

import numpy as np

from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas

# About how many cells the surface passes through. By area, so that a far floater coarsens nothing.
_WELD_CELLS = 80_000
_BITS = 20
_simplifying = Lock()  # fast_simplification holds its mesh in global variables


def simplified(mesh: Mesh, faces: int) -> Mesh:
    """Gives a copy with about so many faces, unless it has few more. No score is taken on it."""
    if len(mesh.faces) <= 1.5 * faces:
        return mesh
    from fast_simplification import simplify

    welded = _welded(mesh)
    if len(welded.faces) <= faces:  # slivers, all thinner than a cell
        return mesh
    # Its error thresholds are absolute, so the mesh is brought to one size.
    middle, size = np.median(welded.vertices, axis=0), face_areas(welded).sum() ** 0.5 / 2
    with _simplifying:
        vertices, kept = simplify(
            (welded.vertices - middle) / size, welded.faces, target_count=faces
        )
    is_usable = len(kept) and np.isfinite(vertices).all()
    return Mesh(vertices * size + middle, kept) if is_usable else welded


def _welded(mesh: Mesh) -> Mesh:
    """Welds the vertices in each cell of a fine grid, or texture seams would open into cracks."""
    axes = np.ascontiguousarray(mesh.vertices.T)
    low = axes.min(axis=1, keepdims=True)
    side = max((face_areas(mesh).sum() / _WELD_CELLS) ** 0.5, (axes - low).max() / (2**_BITS - 1))
    keys = np.ravel_multi_index(tuple(((axes - low) / side).astype(np.intp)), (2**_BITS,) * 3)
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(cell, axis) / counts for axis in axes], axis=1)
    faces = cell.astype(np.int32)[mesh.faces]
    a, b, c = faces.T
    return Mesh(means, faces[(a != b) & (b != c) & (c != a)])
