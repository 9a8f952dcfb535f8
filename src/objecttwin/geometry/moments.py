"""Exact integrals over a surface, weighted by area, so that tessellation changes nothing.

Faces are taken `_LANES` at a time, with a running sum for each lane: the order of a sum is then
fixed, whatever the processor's own width.
"""

from itertools import combinations_with_replacement, product

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices, Mask
from objecttwin.geometry.compiled.compiling import inlined, kernel
from objecttwin.geometry.compiled.lanes import Lanes, load, store, with_columns
from objecttwin.geometry.mesh import Mesh

ORDERS = (2, 3, 4)
_LANES, _BATCH = 8, 64
# Monomials as their axes, in the order that `_monomial_sums` meets them: xx, xxx, xxxx, xxxy, ...
_MONOMIALS = sorted(
    axes for order in ORDERS for axes in combinations_with_replacement(range(3), order)
)
# A six-point rule that is exact to degree 4 (Dunavant 1985): two orbits of (a, a, 1 - 2a).
_ORBITS = (
    (0.44594849091596488632, 0.22338158967801146570),
    (0.09157621350977074346, 0.10995174365532186764),
)
_AREA = 9  # the row of a batch after its corners' coordinates
_Three = tuple[Lanes, Lanes, Lanes]


def face_areas(mesh: Mesh) -> Floats:
    return _areas(mesh.vertices, mesh.faces)


def centroid(mesh: Mesh, areas: Floats) -> tuple[Floats, Mask]:
    """Gives the surface's (3,) centroid, and which vertices belong to a face that has an area."""
    weights = _corner_weights(mesh.faces, areas, len(mesh.vertices))
    return np.array(_weighted_sum(mesh.vertices, weights)) / weights.sum(), weights > 0


def centre(mesh: Mesh, areas: Floats) -> tuple[Floats, Mesh]:
    """Gives the centroid, and the surface about it. Vertices of no face with area go there."""
    middle, used = centroid(mesh, areas)
    return middle, Mesh(_shifted(mesh.vertices, middle, used), mesh.faces)


def moment_tensors(centred: Mesh, areas: Floats) -> list[Floats]:
    """Gives the moment tensors of `ORDERS` about the origin, at unit RMS radius."""
    sums, batch = _aligned_zeros(len(_MONOMIALS), _LANES), _aligned_zeros(_AREA + 1, _BATCH)
    _monomial_sums(centred.vertices, centred.faces, areas, batch, sums)
    means = dict(zip(_MONOMIALS, sums.sum(axis=1) / areas.sum(), strict=True))
    rms_radius = np.sqrt(means[0, 0] + means[1, 1] + means[2, 2])
    tensors = []
    for order in ORDERS:
        entries = [means[tuple(sorted(axes))] for axes in product(range(3), repeat=order)]
        tensors.append(np.reshape(entries, (3,) * order) / rms_radius**order)
    return tensors


def ground_harmonics(centred: Mesh, areas: Floats, highest: int) -> NDArray[np.complex128]:
    """Gives the mean of w^m for m = 1 to `highest`, where w = x + iy and the largest |w| is 1.

    The m-th turns m times as fast as the surface, so it is the first to see m-fold symmetry.
    `centred` is as `centre` gives it.
    """
    x, y, _ = centred.vertices.T
    sums = np.zeros((highest, 2 * _LANES))
    _power_sums(centred.vertices / np.sqrt((x * x + y * y).max()), centred.faces, areas, sums)
    real, imaginary = sums.reshape(highest, 2, _LANES).sum(axis=2).T
    m = np.arange(1, highest + 1)
    return (real + 1j * imaginary) / areas.sum() * 2 / ((m + 1) * (m + 2))


def _aligned_zeros(rows: int, columns: int) -> Floats:
    """Gives zeros that start on a cache line, so that no run of `_LANES` straddles two."""
    room = np.zeros(rows * columns + _LANES)
    start = -room.ctypes.data // room.itemsize % _LANES
    return room[start : start + rows * columns].reshape(rows, columns)


@kernel()
def _areas(vertices: Floats, faces: Indices) -> Floats:
    vertices, faces, areas = with_columns(vertices, 3), with_columns(faces, 3), np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ax, ay, az = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        ux, uy, uz = vertices[b, 0] - ax, vertices[b, 1] - ay, vertices[b, 2] - az
        vx, vy, vz = vertices[c, 0] - ax, vertices[c, 1] - ay, vertices[c, 2] - az
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        areas[face] = np.sqrt(x * x + y * y + z * z) / 2
    return areas


@kernel()
def _corner_weights(faces: Indices, areas: Floats, n_vertices: int) -> Floats:
    faces, weights = with_columns(faces, 3), np.zeros(n_vertices)
    for face in range(len(faces)):
        third = areas[face] / 3
        for corner in range(3):
            weights[np.uint32(faces[face, corner])] += third
    return weights


@kernel()
def _weighted_sum(points: Floats, weights: Floats) -> tuple[float, float, float]:
    x = y = z = 0.0
    for at, weight in enumerate(weights):
        if weight > 0:  # or the point may not be finite
            x += weight * points[at, 0]
            y += weight * points[at, 1]
            z += weight * points[at, 2]
    return x, y, z


@kernel()
def _shifted(points: Floats, origin: Floats, used: Mask) -> Floats:
    points, shifted = with_columns(points, 3), np.empty((len(points), 3))
    for at in range(len(points)):
        for axis in range(3):
            shifted[at, axis] = points[at, axis] - origin[axis] if used[at] else 0.0
    return shifted


@inlined
def _gather(points: Floats, faces: Indices, areas: Floats, first: int, batch: Floats) -> None:
    """Fills a column for each face from `first` on: its corners, then its area; then zeros."""
    points, faces = with_columns(points, 3), with_columns(faces, 3)
    count = min(_BATCH, len(faces) - first)
    for at in range(count):
        for corner in range(3):
            vertex = np.uint32(faces[np.uint64(first + at), corner])
            for axis in range(3):
                batch[3 * corner + axis, at] = points[vertex, axis]
        batch[_AREA, at] = areas[np.uint64(first + at)]
    for at in range(count, _BATCH):
        for row in range(len(batch)):
            batch[row, at] = 0


@inlined
def _coordinates(batch: Floats, axis: int, at: int) -> _Three:
    """Loads one coordinate of the three corners of `_LANES` faces."""
    return (
        load(batch, axis, at, _LANES),
        load(batch, 3 + axis, at, _LANES),
        load(batch, 6 + axis, at, _LANES),
    )


@inlined
def _add(sums: Floats, row: int, column: int, term: Lanes) -> None:
    store(sums, row, column, load(sums, row, column, _LANES) + term)


@kernel()
def _monomial_sums(
    points: Floats, faces: Indices, areas: Floats, batch: Floats, sums: Floats
) -> None:
    """Adds to each row of `sums` the integral of one of `_MONOMIALS`."""
    sums, batch = with_columns(sums, _LANES), with_columns(batch, _BATCH)
    for first in range(0, len(faces), _BATCH):
        _gather(points, faces, areas, first, batch)
        for at in range(0, _BATCH, _LANES):
            for shared, weight in _ORBITS:
                x, y = _orbit(batch, 0, at, shared), _orbit(batch, 1, at, shared)
                weighted = weight * load(batch, _AREA, at, _LANES)
                _add_monomials(sums, weighted, (x, y, _orbit(batch, 2, at, shared)))


@inlined
def _orbit(batch: Floats, axis: int, at: int, shared: float) -> _Three:
    """Gives one coordinate of an orbit's three points."""
    a, b, c = _coordinates(batch, axis, at)
    common, own = shared * (a + b + c), 1 - 3 * shared
    return common + own * a, common + own * b, common + own * c


@inlined
def _add_monomials(sums: Floats, weight: Lanes, axes: tuple[_Three, _Three, _Three]) -> None:
    row = 0
    for i in range(3):
        first = weight * axes[i][0], weight * axes[i][1], weight * axes[i][2]
        for j in range(i, 3):
            second, row = _add_product(sums, row, first, axes[j])
            for k in range(j, 3):
                third, row = _add_product(sums, row, second, axes[k])
                for last in range(k, 3):
                    _, row = _add_product(sums, row, third, axes[last])


@inlined
def _add_product(sums: Floats, row: int, left: _Three, right: _Three) -> tuple[_Three, int]:
    """Gives the product at each of the three points, and the next row."""
    a, b, c = left[0] * right[0], left[1] * right[1], left[2] * right[2]
    _add(sums, row, 0, a + b + c)
    return (a, b, c), row + 1


@inlined
def _times(z: tuple[Lanes, Lanes], x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """Gives the complex product of z and x + iy."""
    return z[0] * x - z[1] * y, z[0] * y + z[1] * x


@kernel()
def _power_sums(points: Floats, faces: Indices, areas: Floats, sums: Floats) -> None:
    """Adds to row m - 1 each face's area times all the monomials of degree m in its corners' w.

    Over their number, those sum to the face's mean of w^m. A row is real lanes, then imaginary.
    """
    batch = np.empty((_AREA + 1, _BATCH))
    for first in range(0, len(faces), _BATCH):
        _gather(points, faces, areas, first, batch)
        for at in range(0, _BATCH, _LANES):
            x, y = _coordinates(batch, 0, at), _coordinates(batch, 1, at)
            area = load(batch, _AREA, at, _LANES)
            in_a = in_ab = in_abc = area, area * 0.0
            for row in range(len(sums)):
                in_a, in_ab = _times(in_a, x[0], y[0]), _times(in_ab, x[1], y[1])
                in_abc = _times(in_abc, x[2], y[2])
                in_ab = in_ab[0] + in_a[0], in_ab[1] + in_a[1]
                in_abc = in_abc[0] + in_ab[0], in_abc[1] + in_ab[1]
                _add(sums, row, 0, in_abc[0])
                _add(sums, row, _LANES, in_abc[1])
