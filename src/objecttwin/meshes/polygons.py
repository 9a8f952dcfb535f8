"""Polygons to triangles."""

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices, Integers
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.faults import check_counts


def triangle_counts(sizes: NDArray[np.integer]) -> Integers:
    """Counts how many triangles each polygon gives, from its number of corners."""
    return np.maximum(sizes.astype(np.int64) - 2, 0)


def fan(sizes: NDArray[np.integer]) -> Indices:
    """Gives (m, 3) places in the polygons' joined corner lists: a,b,c,d gives a,b,c and a,c,d."""
    if (sizes == 3).all():
        check_counts(triangles=len(sizes))
        return np.arange(3 * len(sizes), dtype=np.int32).reshape(-1, 3)
    counts = triangle_counts(sizes)
    check_counts(triangles=int(counts.sum()))
    first_corner = (np.cumsum(sizes, dtype=np.int64) - sizes).astype(np.int32)
    first_triangle = (np.cumsum(counts) - counts).astype(np.int32)
    corners = np.empty((counts.sum(), 3), np.int32)
    corners[:, 0] = np.repeat(first_corner, counts)
    corners[:, 1] = np.repeat(first_corner - first_triangle + 1, counts)
    corners[:, 1] += np.arange(len(corners), dtype=np.int32)
    corners[:, 2] = corners[:, 1] + 1
    return corners


def triangulate(
    vertices: Floats, indices: NDArray[np.integer], sizes: NDArray[np.integer]
) -> Indices:
    """Fans polygons, but cuts a concave one so that no triangle falls outside it."""
    corners = fan(sizes)
    if sizes.max() <= 3:
        return corners
    counts = triangle_counts(sizes)
    counts = counts[counts > 0]
    firsts = np.cumsum(counts) - counts
    normals = Mesh(vertices, indices[corners].astype(np.int32)).area_normals()
    whole = np.add.reduceat(normals, firsts)
    # A fan covers its polygon exactly unless one of its triangles faces backward.
    facing = (normals * np.repeat(whole, counts, axis=0)).sum(axis=1)
    folded = np.minimum.reduceat(facing, firsts) < -1e-9 * (whole * whole).sum(axis=1)
    for first, count, normal in zip(firsts[folded], counts[folded], whole[folded], strict=True):
        start = corners[first, 0]
        ears = _clip_ears(vertices[indices[start : start + count + 2]], normal)
        if 0 < len(ears) <= count:
            # Earcut drops corners that lie on an edge; triangles of no area keep the count.
            corners[first : first + count] = start
            corners[first : first + len(ears)] += ears
    return corners


def _clip_ears(outline: Floats, normal: Floats) -> Indices:
    from mapbox_earcut import triangulate_float64

    flat = np.ascontiguousarray(np.delete(outline, np.abs(normal).argmax(), axis=1))
    ears = triangulate_float64(flat, np.array([len(flat)], np.uint32))
    triangles = ears.reshape(-1, 3).astype(np.int32)
    turned = (Mesh(outline, triangles).area_normals() * normal).sum() < 0
    return triangles[:, ::-1] if turned else triangles
