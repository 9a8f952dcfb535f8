"""Putting neighbouring faces together, in a mesh whose own order does not.

These kernels run before the mesh's values are checked, so they take any index and any number.
"""

import numpy as np
from numba import float64, int32, uint32

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    converted,
    lane,
    maximum,
    minimum,
    pack,
    prefetch,
    store,
    with_columns,
)
from objecttwin.render.kernels.clusters import CLUSTER_FACES, HIGH, LOW, box_at
from objecttwin.render.kernels.triangles import empty_box

SAMPLED_CLUSTERS = 100
CELL_BITS = 5  # an axis
# A number's bits, each moved to three times its place.
_SPREAD = np.array([int(f"{number:b}", 8) for number in range(1 << CELL_BITS)], np.uint16)


@inlined
def _vertex(vertices: Floats, index: int) -> Lanes:
    row = np.uint64(min(index, len(vertices) - 1))
    return pack((vertices[row, 0], vertices[row, 1], vertices[row, 2], 0))


@kernel(read(float64), read(uint32), written(float64))
def scatter(vertices: Floats, faces: Indices, mesh_box: Floats) -> float:
    """Gives the mean size of some clusters, as a share of their joint box, which it fills in."""
    clusters = len(faces) // CLUSTER_FACES
    count, sizes = min(clusters, SAMPLED_CLUSTERS), pack((0, 0, 0, 0))
    all_low, all_high = empty_box()
    for sample in range(count):
        start = sample * clusters // count * CLUSTER_FACES
        low, high = empty_box()
        for face in range(start, start + CLUSTER_FACES):
            vertex = _vertex(vertices, faces[face, 0])
            low, high = minimum(vertex, low), maximum(vertex, high)
        sizes = sizes + (high - low)
        all_low, all_high = minimum(low, all_low), maximum(high, all_high)
    store(mesh_box, 0, LOW, all_low)
    store(mesh_box, 0, HIGH, all_high)
    whole = (all_high - all_low) * count
    size = lane(sizes, 0) + lane(sizes, 1) + lane(sizes, 2)
    return size / (lane(whole, 0) + lane(whole, 1) + lane(whole, 2))


@kernel(read(float64), read(uint32), read(float64), written(uint32), written(int32))
def regroup(
    vertices: Floats, faces: Indices, mesh_box: Floats, grouped: Indices, numbers: Indices
) -> None:
    """Sorts the faces by cells on a Z-order curve through a box, and notes their (n, 1) numbers."""
    vertices, faces = with_columns(vertices, 3), with_columns(faces, 3)
    grouped, numbers = with_columns(grouped, 3), with_columns(numbers, 1)
    low, high = box_at(mesh_box, 0)
    scale, last = len(_SPREAD) / (high - low), len(_SPREAD) - 1
    of_vertex, of_face = np.empty(len(vertices), np.uint16), np.empty(len(faces), np.uint16)
    for index in range(len(vertices)):
        place = minimum(maximum((_vertex(vertices, index) - low) * scale, 0), last)
        steps = converted(place, np.uint32)
        x, y, z = _SPREAD[lane(steps, 0)], _SPREAD[lane(steps, 1)], _SPREAD[lane(steps, 2)]
        of_vertex[index] = x | y << 1 | z << 2
    starts, places = np.zeros(1 << 3 * CELL_BITS, np.uint32), np.empty(len(faces), np.uint32)
    for face in range(len(faces)):
        of_face[face] = of_vertex[np.uint64(min(faces[face, 0], len(vertices) - 1))]
        places[face] = starts[of_face[face]]
        starts[of_face[face]] += 1
    total = 0
    for cell in range(len(starts)):
        starts[cell], total = total, total + starts[cell]
    for face in range(len(faces)):
        places[face] += starts[of_face[face]]
    for face in range(len(faces)):
        place, later = places[face], places[np.uint64(min(face + 48, len(faces) - 1))]
        prefetch(grouped, later, 2)
        prefetch(numbers, later, 0)
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        grouped[place, 0], grouped[place, 1], grouped[place, 2], numbers[place, 0] = a, b, c, face
