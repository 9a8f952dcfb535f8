"""A scan's nearly flat patches, and how firmly each is joined to the next."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices, Integers, Mask
from objecttwin.geometry.mesh import Mesh

_SMOOTH_COSINE = 0.7  # a sharper edge is a crease, and not noise
_PATCH_COSINE = 0.85
_CREASE_SINE = 0.15
_FACING_UP = 0.9
# Objects meet in hollows, and above all where one stands on another. Each weighs a join's length.
_HOLLOW, _RESTING = 0.2, 0.01


class Patches(NamedTuple):
    """A y-up mesh's faces in patches, with the joins between patches from the firmest down."""

    of_face: Integers
    centres: Floats  # of the faces, as are the next two
    areas_m2: Floats
    normals: Floats  # unit, and smoothed
    totals_m2: Floats  # of the patches, as is the next
    facing: Floats  # the unit mean normal
    joins: Integers  # (n, 2)
    is_hollow: Mask  # of each join

    def shares(self, faces: Indices | Mask) -> Floats:
        """Measures the share of each patch that these faces make up."""
        areas_m2 = np.bincount(self.of_face[faces], self.areas_m2[faces], len(self.totals_m2))
        return areas_m2 / self.totals_m2


def find_patches(mesh: Mesh, flatness_m: float) -> Patches:
    """Splits a mesh into connected patches that each keep within `flatness_m` of a plane."""
    centres: Floats = np.add.reduce([mesh.vertices[corner] for corner in mesh.faces.T]) / 3
    area_normals = mesh.area_normals()
    areas_m2 = np.sqrt((area_normals**2).sum(axis=1))
    pairs, lengths_m = _neighbours(mesh)
    normals = _smoothed(area_normals, pairs)
    of_face = _grow(centres, normals, areas_m2, pairs, flatness_m)

    crossing = of_face[pairs[:, 0]] != of_face[pairs[:, 1]]
    (a, b), lengths_m = pairs[crossing].T, lengths_m[crossing]
    joins, of_edge = np.unique(np.sort(of_face[[a, b]].T, axis=1), axis=0, return_inverse=True)
    of_edge = of_edge.reshape(-1)
    facing = _unit(_sums(of_face, area_normals))
    step = _unit(centres[b] - centres[a])
    bend = ((facing[of_face[a]] - facing[of_face[b]]) * step).sum(axis=1)
    firmness = np.bincount(of_edge, lengths_m, len(joins))
    is_hollow = np.bincount(of_edge, bend * lengths_m, len(joins)) > _CREASE_SINE * firmness
    is_top = facing[:, 1] > _FACING_UP
    weights = np.where(is_top[joins].any(axis=1), _RESTING, _HOLLOW)
    order = np.argsort(-firmness * np.where(is_hollow, weights, 1), kind="stable")
    totals_m2 = np.bincount(of_face, areas_m2).astype(np.float64) + 1e-30
    return Patches(
        of_face, centres, areas_m2, normals, totals_m2, facing, joins[order], is_hollow[order]
    )


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt((vectors**2).sum(axis=1, keepdims=True)), 1e-30)


def _sums(groups: Integers | Indices, vectors: Floats, count: int = 0) -> Floats:
    return np.stack(
        [np.bincount(groups, values, count) for values in vectors.T], axis=1, dtype=float
    )


def _neighbours(mesh: Mesh) -> tuple[Integers, Floats]:
    """Gives the (n, 2) faces that share an edge, and its length. Texture seams are welded."""
    vertices, welded = np.unique(mesh.vertices.round(6) + 0.0, axis=0, return_inverse=True)
    starts = welded.reshape(-1)[mesh.faces].astype(np.int64)
    ends = np.roll(starts, 1, axis=1)
    edges = (np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends)).ravel()
    order = np.argsort(edges, kind="stable")
    shared = np.flatnonzero(np.diff(edges[order]) == 0)
    first, second = order[shared], order[shared + 1]
    along = vertices[starts.ravel()[first]] - vertices[ends.ravel()[first]]
    return np.stack([first, second], axis=1) // 3, np.sqrt((along**2).sum(axis=1))


def _smoothed(area_normals: Floats, pairs: Integers) -> Floats:
    """Averages each face's normal with its neighbours', but not across a crease."""
    normals = _unit(area_normals)
    a, b = pairs[(normals[pairs[:, 0]] * normals[pairs[:, 1]]).sum(axis=1) > _SMOOTH_COSINE].T
    for _ in range(2):
        count = len(area_normals)
        area_normals = (
            area_normals + _sums(a, area_normals[b], count) + _sums(b, area_normals[a], count)
        )
    return _unit(area_normals)


def _grow(
    centres: Floats, normals: Floats, areas_m2: Floats, pairs: Integers, flatness_m: float
) -> Integers:
    """Grows patches from the flattest faces out, a ring at a time, against each one's mean plane.

    Comparing only neighbours would leak round the fillet that fusion leaves at every crease.
    """
    count = len(centres)
    source, target = np.concatenate([pairs, pairs[:, ::-1]]).T
    roughness = np.bincount(source, 1 - (normals[source] * normals[target]).sum(axis=1), count)
    degrees = np.bincount(source, minlength=count)
    seeds = np.argsort((roughness + 1e-3) / np.maximum(degrees, 1e-3), kind="stable")
    # Views give Python's own numbers, which are quick, without a list's memory.
    starts = np.concatenate([[0], np.cumsum(degrees)]).data
    beside = target[np.argsort(source, kind="stable")].data
    x, y, z, u, v, w, areas = (np.array(one).data for one in (*centres.T, *normals.T, areas_m2))
    of_face = np.full(count, -1, np.int64)
    patch_of, patch = of_face.data, 0
    for seed in seeds.data:
        if patch_of[seed] >= 0:
            continue
        patch_of[seed], ring = patch, [seed]
        area = sx = sy = sz = su = sv = sw = 0.0
        while ring:
            for face in ring:
                share = areas[face] + 1e-30
                area += share
                sx, sy, sz = sx + share * x[face], sy + share * y[face], sz + share * z[face]
                su, sv, sw = su + share * u[face], sv + share * v[face], sw + share * w[face]
            length = (su * su + sv * sv + sw * sw) ** 0.5 or 1.0
            a, b, c = su / length, sv / length, sw / length
            offset = (a * sx + b * sy + c * sz) / area
            last, ring = ring, []
            for face in last:
                for other in beside[starts[face] : starts[face + 1]]:
                    if (
                        patch_of[other] < 0
                        and a * u[other] + b * v[other] + c * w[other] > _PATCH_COSINE
                        and abs(a * x[other] + b * y[other] + c * z[other] - offset) <= flatness_m
                    ):
                        patch_of[other] = patch
                        ring.append(other)
        patch += 1
    return of_face
