"""Passes over a heavy mesh's points. numpy gives the same numbers, but is slow on rows of three."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.compiled.compiling import kernel
from objecttwin.geometry.compiled.lanes import load, maximum, minimum, store, with_columns
from objecttwin.geometry.mesh import Mesh


def moved(mesh: Mesh, a_from_b: Floats) -> Mesh:
    """Gives `mesh.transformed(a_from_b)`, to the bit."""
    points = np.empty_like(mesh.vertices)
    _move(mesh.vertices, np.array(a_from_b.T, np.float64, order="C"), points)
    return Mesh(points, mesh.faces)


def bounds(points: Floats) -> Floats:
    """Gives the (2, 3) least and greatest coordinates of (n, 3) points. It passes over NaNs."""
    box = np.array([[np.inf] * 3, [-np.inf] * 3])
    _widen(np.ascontiguousarray(points, np.float64), box)
    return box


@kernel()
def _move(points: Floats, columns: Floats, result: Floats) -> None:
    points, result = with_columns(points, 3), with_columns(result, 3)
    a, b = load(columns, 0, 0, 3), load(columns, 1, 0, 3)
    c, shift = load(columns, 2, 0, 3), load(columns, 3, 0, 3)
    for at in range(len(points)):
        store(result, at, 0, a * points[at, 0] + b * points[at, 1] + c * points[at, 2] + shift)


@kernel()
def _widen(points: Floats, box: Floats) -> None:
    points, low, high = with_columns(points, 3), load(box, 0, 0, 3), load(box, 1, 0, 3)
    for at in range(len(points)):
        point = load(points, at, 0, 3)
        low, high = minimum(point, low), maximum(point, high)
    store(box, 0, 0, low)
    store(box, 1, 0, high)
