"""A mesh's connected pieces, and their boxes and areas."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import helper, inlined, kernel
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    lane,
    load,
    maximum,
    minimum,
    pack,
    store,
    with_columns,
)
from objecttwin.geometry.mesh import Mesh

# The columns of a piece's row: its box's corners, each (x, y, z, 0), then its two areas.
_LOW, _HIGH, _AREA = 0, 4, 8


class Pieces(NamedTuple):
    """What each piece has above some height: its (2, 3) box, area, and area in plan."""

    boxes: Floats
    areas: Floats
    plan_areas: Floats


def label_vertices(mesh: Mesh) -> Indices:
    """Gives the first vertex of each vertex's piece, with vertices at one position welded."""
    return _join(mesh.vertices, mesh.faces).view(np.int32)


def label_pieces(mesh: Mesh, vertex_labels: Indices | None = None) -> Indices:
    """Gives each face's piece, numbered from 0 in the order that the faces meet the pieces."""
    return _number(label_vertices(mesh) if vertex_labels is None else vertex_labels, mesh.faces)


def measure_above(mesh: Mesh, piece_of_face: Indices, cut: float) -> Pieces:
    """Measures each piece, with its triangles clipped at the height `cut`."""
    rows = np.zeros((piece_of_face.max() + 1, 10))
    rows[:, _LOW:_HIGH], rows[:, _HIGH:_AREA] = np.inf, -np.inf
    _measure(mesh.vertices, mesh.faces, piece_of_face, float(cut), rows)
    return Pieces(rows[:, :_AREA].reshape(-1, 2, 4)[..., :3].copy(), *rows[:, _AREA:].T.copy())


def plan_area_reaching(mesh: Mesh, cut: float) -> float:
    """Sums the area in plan of the whole faces that reach down to the height `cut`."""
    return _plan_area(mesh.vertices, mesh.faces, float(cut))


@inlined
def _root(parents: Indices, vertex: int) -> int:
    at = np.uint32(vertex)  # unsigned, to spare the test for a negative index
    while parents[parents[at]] != parents[at]:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return parents[at]


@inlined
def _unite(parents: Indices, first: int, second: int) -> None:
    a, b = _root(parents, first), _root(parents, second)
    if a != b:
        parents[max(a, b)] = min(a, b)


@helper
def _weld(vertices: Floats, parents: Indices) -> None:
    """Unites the vertices at each position, found through a hash table."""
    bits = int(np.log2(len(vertices))) + 2
    slots = np.full(1 << bits, -1, np.int32)
    for vertex in range(len(vertices)):
        digest = np.uint64(0)
        for axis in range(3):
            # Adding zero turns -0.0 into 0.0, so that equal positions have equal bits.
            digest ^= np.float64(vertices[vertex, axis] + 0.0).view(np.uint64)
            digest = (digest ^ digest >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(digest >> np.uint64(64 - bits))
        while slots[slot] >= 0 and not (
            vertices[slots[slot], 0] == vertices[vertex, 0]
            and vertices[slots[slot], 1] == vertices[vertex, 1]
            and vertices[slots[slot], 2] == vertices[vertex, 2]
        ):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = vertex
        else:
            _unite(parents, slots[slot], vertex)


@helper
def _flatten(parents: Indices) -> bool:
    """Points each vertex at its root, and tells whether there are several."""
    roots = 0
    for vertex in range(len(parents)):
        parents[vertex] = parents[parents[vertex]]  # which comes earlier, so is a root by now
        roots += parents[vertex] == vertex
    return roots > 1


@kernel()
def _join(vertices: Floats, faces: Indices) -> NDArray[np.uint32]:
    faces, parents = with_columns(faces, 3), np.empty(len(vertices), np.uint32)
    for vertex in range(len(parents)):
        parents[vertex] = vertex
    for face in range(len(faces)):
        _unite(parents, faces[face, 0], faces[face, 1])
        _unite(parents, faces[face, 0], faces[face, 2])
    if _flatten(parents):
        _weld(vertices, parents)
        _flatten(parents)
    return parents


@kernel()
def _number(roots: Indices, faces: Indices) -> Indices:
    numbers, labels, count = np.full(len(roots), -1, np.int32), np.empty(len(faces), np.int32), 0
    for face in range(len(faces)):
        root = roots[faces[face, 0]]
        if numbers[root] < 0:
            numbers[root] = count
            count += 1
        labels[face] = numbers[root]
    return labels


@inlined
def _point(vertices: Floats, vertex: int) -> Lanes:
    at = np.uint32(vertex)
    return pack((vertices[at, 0], vertices[at, 1], vertices[at, 2], 0))


@inlined
def _include(rows: Floats, piece: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    """Adds a flat quadrilateral to a piece's row. For a triangle, `d` is `a`."""
    low, high = minimum(minimum(a, b), minimum(c, d)), maximum(maximum(a, b), maximum(c, d))
    store(rows, piece, _LOW, minimum(low, load(rows, piece, _LOW, 4)))
    store(rows, piece, _HIGH, maximum(high, load(rows, piece, _HIGH, 4)))
    # Half the cross product of the diagonals.
    ux, uy, uz = lane(c - a, 0), lane(c - a, 1), lane(c - a, 2)
    vx, vy, vz = lane(d - b, 0), lane(d - b, 1), lane(d - b, 2)
    nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    areas = pack((np.sqrt(nx * nx + ny * ny + nz * nz), abs(nz))) / 2
    store(rows, piece, _AREA, load(rows, piece, _AREA, 2) + areas)


@kernel()
def _measure(
    vertices: Floats, faces: Indices, piece_of_face: Indices, cut: float, rows: Floats
) -> None:
    vertices, faces, outline = with_columns(vertices, 3), with_columns(faces, 3), np.empty((4, 4))
    for face in range(len(faces)):
        a, b = _point(vertices, faces[face, 0]), _point(vertices, faces[face, 1])
        c = _point(vertices, faces[face, 2])
        d = a
        if lane(minimum(minimum(a, b), c), 2) <= cut:
            size = 0
            for start, end in ((a, b), (b, c), (c, a)):
                if lane(start, 2) > cut:
                    store(outline, size, 0, start)
                    size += 1
                if (lane(start, 2) > cut) != (lane(end, 2) > cut):
                    along = (cut - lane(start, 2)) / lane(end - start, 2)
                    store(outline, size, 0, start + along * (end - start))
                    size += 1
            if size == 0:
                continue
            a, b = load(outline, 0, 0, 4), load(outline, 1, 0, 4)
            c, d = load(outline, 2, 0, 4), load(outline, 3 % size, 0, 4)
        _include(rows, piece_of_face[face], a, b, c, d)


@kernel()
def _plan_area(vertices: Floats, faces: Indices, cut: float) -> float:
    vertices, faces, twice = with_columns(vertices, 3), with_columns(faces, 3), 0.0
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        if (vertices[a, 2] <= cut) | (vertices[b, 2] <= cut) | (vertices[c, 2] <= cut):
            ux, uy = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1]
            vx, vy = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1]
            twice += abs(ux * vy - uy * vx)
    return twice / 2
