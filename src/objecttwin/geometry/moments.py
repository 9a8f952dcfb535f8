"""Exact integrals over a surface, weighted by area, so that tessellation changes nothing."""

from itertools import product

import numpy as np
from numba import njit
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices, Mask
from objecttwin.geometry.mesh import Mesh

ORDERS = (2, 3, 4)
_LANES = 96
# A six-point rule that is exact to degree 4 (Dunavant 1985): two orbits of (a, a, 1 - 2a).
_ORBITS = (
    (0.44594849091596488632, 0.22338158967801146570),
    (0.09157621350977074346, 0.10995174365532186764),
)


@njit(cache=True)
def _areas(vertices: Floats, faces: Indices) -> Floats:
    areas = np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        areas[face] = np.sqrt(x * x + y * y + z * z) / 2
    return areas


@njit(cache=True)
def _corner_weights(faces: Indices, areas: Floats, n_vertices: int) -> Floats:
    weights = np.zeros(n_vertices)
    for face in range(len(faces)):
        for corner in range(3):
            weights[faces[face, corner]] += areas[face] / 3
    return weights


@njit(cache=True)
def _power_integrals(points: Floats, faces: Indices, areas: Floats) -> Floats:
    """[i, j, k] sums to the integral of x^i y^j z^k, where i + j + k <= 4."""
    # One running sum a lane lets the inner loops use SIMD, in an order that is still fixed.
    sums = np.zeros((5, 5, 5, _LANES))
    nodes, terms = np.zeros((3, _LANES)), np.zeros((3, _LANES))
    for first in range(0, len(faces), _LANES // 6):
        terms[0] = 0
        lane = 0
        for face in range(first, min(first + _LANES // 6, len(faces))):
            for axis in range(3):
                corners = (
                    points[faces[face, 0], axis],
                    points[faces[face, 1], axis],
                    points[faces[face, 2], axis],
                )
                total = corners[0] + corners[1] + corners[2]
                for orbit, (shared, weight) in enumerate(_ORBITS):
                    for corner in range(3):
                        at = lane + 3 * orbit + corner
                        nodes[axis, at] = shared * total + (1 - 3 * shared) * corners[corner]
                        terms[0, at] = weight * areas[face]
            lane += 6
        for i in range(5):
            for lane in range(_LANES):
                terms[1, lane] = terms[0, lane]
                terms[0, lane] *= nodes[0, lane]
            for j in range(5 - i):
                for lane in range(_LANES):
                    terms[2, lane] = terms[1, lane]
                    terms[1, lane] *= nodes[1, lane]
                for k in range(5 - i - j):
                    for lane in range(_LANES):
                        sums[i, j, k, lane] += terms[2, lane]
                        terms[2, lane] *= nodes[2, lane]
    return sums


def face_areas(mesh: Mesh) -> Floats:
    return _areas(mesh.vertices, mesh.faces)


def centroid(mesh: Mesh, areas: Floats) -> tuple[Floats, Mask]:
    """The surface's (3,) centroid, and which vertices belong to a face that has an area."""
    weights = _corner_weights(mesh.faces, areas, len(mesh.vertices))
    used = weights > 0
    return np.einsum("n,nk->k", weights[used], mesh.vertices[used]) / weights.sum(), used


def moment_tensors(centred: Mesh, areas: Floats) -> list[Floats]:
    """The moment tensors of `ORDERS` about the origin, with the surface at unit RMS radius."""
    means = _power_integrals(centred.vertices, centred.faces, areas).sum(axis=3) / areas.sum()
    rms_radius = np.sqrt(means[2, 0, 0] + means[0, 2, 0] + means[0, 0, 2])
    tensors = []
    for order in ORDERS:
        entries = [
            means[axes.count(0), axes.count(1), axes.count(2)]
            for axes in product(range(3), repeat=order)
        ]
        tensors.append(np.reshape(entries, (3,) * order) / rms_radius**order)
    return tensors


def ground_harmonics(centred: Mesh, areas: Floats, highest: int) -> NDArray[np.complex128]:
    """The mean of w^m for m = 1 to `highest`, where w = x + iy and the largest |w| is 1.

    The m-th turns m times as fast as the surface, so it is the first to see m-fold symmetry.
    """
    corners = (centred.vertices[:, 0] + 1j * centred.vertices[:, 1])[centred.faces[areas > 0]]
    a, b, c = (corners / np.abs(corners).max()).T
    weights = areas[areas > 0] / areas.sum()
    # A triangle's mean of w^m is the sum of all monomials of degree m in its corners, divided
    # by their number. These are those sums in a, in a and b, and in all three.
    in_a = in_ab = in_abc = np.ones_like(a)
    means = []
    for m in range(1, highest + 1):
        in_a = in_a * a
        in_ab = in_ab * b + in_a
        in_abc = in_abc * c + in_ab
        means.append((weights * in_abc).sum() * 2 / ((m + 1) * (m + 2)))
    return np.array(means)
