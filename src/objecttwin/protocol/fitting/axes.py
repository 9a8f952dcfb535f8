"""A surface's own axes: those that its faces most nearly face along."""

from functools import cache
from itertools import combinations, product

import numpy as np
from numba import float64, int32

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import kernel, read, written
from objecttwin.geometry.compiled.lanes import lane, load, pack, store
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.rotations import spread_rotations

_SWEEPS = 6
# Where each product of two of a normal's parts stands among xx, yy, zz, xy, xz and yz.
_PRODUCT = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


@kernel(read(float64), read(int32), written(float64))
def _sum_products(vertices: Floats, faces: Indices, sums: Floats) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        px, qx = vertices[b, 0] - vertices[a, 0], vertices[c, 0] - vertices[a, 0]
        py, qy = vertices[b, 1] - vertices[a, 1], vertices[c, 1] - vertices[a, 1]
        pz, qz = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
        x, y, z = py * qz - pz * qy, pz * qx - px * qz, px * qy - py * qx
        squared = x * x + y * y + z * z
        if squared > 0:
            products = pack((x * x, y * y, z * z, x * y, x * z, y * z, 0, 0)) / squared
            weighted = products * np.sqrt(squared)
            for row in range(6):
                store(sums, row, 0, load(sums, row, 0, 8) + weighted * lane(products, row))


@cache
def spread(count: int) -> Floats:
    """Gives `spread_rotations`, less the last bits, in which maths libraries differ."""
    return spread_rotations(count).round(12)


def own_axes(mesh: Mesh) -> Floats:
    """Finds the rotation whose columns maximize the area's sum of `(normal . column)^4`."""
    sums = np.zeros((6, 8))
    _sum_products(mesh.vertices, mesh.faces, sums)
    moment = (sums / np.abs(sums).max())[_PRODUCT[:, :, None, None], _PRODUCT]
    tried = spread(150)
    squares = np.einsum("nia,nja->naij", tried, tried)
    merits = np.einsum("naij,naij->n", squares, np.einsum("ijkl,nakl->naij", moment, squares))
    axes = tried[merits.argmax()].copy()
    for _, (first, second) in product(range(_SWEEPS), combinations(range(3), 2)):
        plane = axes[:, first] + 1j * axes[:, second]
        square = np.einsum("i,j->ij", plane, plane)
        harmonic = complex(np.einsum("ijkl,ij,kl->", moment, square, square))
        if abs(harmonic) > 1e-9:  # or else the surface is round in this plane
            plane = np.einsum("i,->i", plane, _root(_root(harmonic)).conjugate())
            axes[:, first], axes[:, second] = plane.real, plane.imag
    return axes


def _root(number: complex) -> complex:
    """Gives the unit number at half the angle, with no trigonometry, whose last bits vary."""
    half = number + _length(number)
    return half / _length(half) if _length(half) > 1e-9 * _length(number) else 1j


def _length(number: complex) -> float:
    return float(np.sqrt(number.real * number.real + number.imag * number.imag))
