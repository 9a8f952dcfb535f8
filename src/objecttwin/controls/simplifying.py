"""A light copy of a mesh, to search with. No score is ever taken on it."""

import numpy as np

from objecttwin.geometry.mesh import Mesh

_WELD_CELLS = 200  # along the longest side


def simplified(mesh: Mesh, faces: int) -> Mesh:
    """With about so many faces, or the mesh itself if it has not many more."""
    if len(mesh.faces) <= 1.5 * faces:
        return mesh
    from fast_simplification import simplify

    welded = _welded(mesh)
    if len(welded.faces) <= faces:
        return welded if len(welded.faces) else mesh
    # Its error thresholds are absolute, so the mesh is brought to one size.
    low, size = welded.vertices.min(axis=0), np.ptp(welded.vertices, axis=0).max()
    vertices, kept = simplify((welded.vertices - low) / size, welded.faces, target_count=faces)
    return Mesh(vertices * size + low, kept) if len(kept) else welded


def _welded(mesh: Mesh) -> Mesh:
    """One vertex for each cell of a fine grid. Texture seams would otherwise open into cracks."""
    axes = np.ascontiguousarray(mesh.vertices.T)
    low = axes.min(axis=1, keepdims=True)
    x, y, z = ((axes - low) * (_WELD_CELLS / np.ptp(axes, axis=1).max())).astype(np.int32)
    _, cell, counts = np.unique((x << 20) | (y << 10) | z, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(cell, axis) / counts for axis in axes], axis=1)
    faces = cell.astype(np.int32)[mesh.faces]
    a, b, c = faces.T
    return Mesh(means, faces[(a != b) & (b != c) & (c != a)])
