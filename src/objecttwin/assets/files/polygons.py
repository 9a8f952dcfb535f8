"""Polygons to triangles."""

import numpy as np
from numpy.typing import NDArray

from objecttwin.assets.files.faults import check_counts
from objecttwin.geometry.arrays import Indices, Integers


def triangle_counts(sizes: NDArray[np.integer]) -> Integers:
    """How many triangles each polygon gives, from its number of corners."""
    return np.maximum(sizes.astype(np.int64) - 2, 0)


def fan(sizes: NDArray[np.integer]) -> Indices:
    """(m, 3) positions in the polygons' joined corner lists: a,b,c,d gives a,b,c and a,c,d."""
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
