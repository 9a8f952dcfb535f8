"""Exact integrals over a surface, weighted by area, so that tessellation changes nothing."""

from itertools import combinations_with_replacement, product

import numpy as np
from numba import njit
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices, Integers, Mask
from objecttwin.geometry.mesh import Mesh

ORDERS = (2, 3, 4)
_LANES = 128
# Monomials as their axes: 1, x, y, z, xx, xy, ... Any up to order 4 is a product of two of these.
_QUADRATICS = [
    axes for order in range(3) for axes in combinations_with_replacement(range(3), order)
]
_FACTORS = np.array(
    [[_QUADRATICS.index(axes[:1]), _QUADRATICS.index(axes[1:])] for axes in _QUADRATICS]
)
_MONOMIALS = [axes for order in ORDERS for axes in combinations_with_replacement(range(3), order)]
_PAIRS = np.array(
    [[_QUADRATICS.index(axes[:2]), _QUADRATICS.index(axes[2:])] for axes in _MONOMIALS]
)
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
def _product_integrals(points: Floats, faces: Indices, areas: Floats, pairs: Integers) -> Floats:
    """Row n sums to the integral of the product of the two `_QUADRATICS` that `pairs[n]` names."""
    # One running sum a lane lets the inner loops use SIMD, in an order that is still fixed.
    sums, corners = np.zeros((len(pairs), _LANES)), np.zeros((3, 3, _LANES))
    terms, weighted = np.ones((10, _LANES)), np.zeros((10, _LANES))
    lane_areas = np.zeros(_LANES)
    for first in range(0, len(faces), _LANES):
        lane_areas[:] = 0
        for lane in range(min(_LANES, len(faces) - first)):
            lane_areas[lane] = areas[first + lane]
            for corner in range(3):
                for axis in range(3):
                    corners[corner, axis, lane] = points[faces[first + lane, corner], axis]
        for shared, weight in _ORBITS:
            for corner in range(3):
                for axis in range(3):
                    a, b, c = corners[0, axis], corners[1, axis], corners[2, axis]
                    own, node = corners[corner, axis], terms[1 + axis]
                    for lane in range(_LANES):
                        total = a[lane] + b[lane] + c[lane]
                        node[lane] = shared * total + (1 - 3 * shared) * own[lane]
                for row in range(4, 10):
                    left, right, both = terms[_FACTORS[row, 0]], terms[_FACTORS[row, 1]], terms[row]
                    for lane in range(_LANES):
                        both[lane] = left[lane] * right[lane]
                for row in range(10):
                    plain, scaled = terms[row], weighted[row]
                    for lane in range(_LANES):
                        scaled[lane] = weight * lane_areas[lane] * plain[lane]
                for row in range(len(pairs)):
                    left, right, running = weighted[pairs[row, 0]], terms[pairs[row, 1]], sums[row]
                    for lane in range(_LANES):
                        running[lane] += left[lane] * right[lane]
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
    integrals = _product_integrals(centred.vertices, centred.faces, areas, _PAIRS).sum(axis=1)
    means = dict(zip(_MONOMIALS, integrals / areas.sum(), strict=True))
    rms_radius = np.sqrt(means[0, 0] + means[1, 1] + means[2, 2])
    tensors = []
    for order in ORDERS:
        entries = [means[tuple(sorted(axes))] for axes in product(range(3), repeat=order)]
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
