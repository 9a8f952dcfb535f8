"""Seeded points on a surface."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.transforms import unit


class SurfaceSample(NamedTuple):
    points: Floats  # (n, 3)
    normals: Floats  # (n, 3), unit
    area_each: float


def sample_surface(mesh: Mesh, count: int, seed: int = 0) -> SurfaceSample:
    """Draws a point in each of `count` equal shares of the area, which beats independent draws."""
    # RandomState's stream, unlike Generator's, is fixed across numpy releases.
    jitter, first, second = np.random.RandomState(seed).random_sample((3, count))
    cumulative = np.cumsum(face_areas(mesh))
    chosen = np.searchsorted(cumulative, (np.arange(count) + jitter) / count * cumulative[-1])
    a, b, c = mesh.vertices[mesh.faces[chosen]].transpose(1, 0, 2)
    reach = np.sqrt(first)[:, None]
    points = a + reach * (b - a) + reach * second[:, None] * (c - b)
    return SurfaceSample(points, unit(np.cross(b - a, c - a)), cumulative[-1] / count)
