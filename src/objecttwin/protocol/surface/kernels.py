"""Compiled work on clouds of points: making them from renders, and thinning them.

A cloud has a row a point: its position, its normal, and its squared distance from its cell's
centre. Lengths are in cells, whose centres are at whole numbers.
"""

import numpy as np
from numba import boolean, float32, float64, int32, int64, types

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers, Mask
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.gathering import gather, gather_two
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    halves,
    lane,
    load,
    minimum,
    repeated,
    store,
    with_columns,
)

NORMAL, OFF_CENTRE, COLUMNS = 3, 6, 7
NUMBERS = int64[::1]
# Farther points share the outermost cells.
_FARTHEST_CELLS = 2.0**20 - 1
# Each number of 11 bits, with its bits set two zeros apart.
_SPREAD = np.sum([(np.arange(2**11) >> bit & 1) << 3 * bit for bit in range(11)], axis=0)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_LANES = 8
_STEPS = np.arange(_LANES, dtype=np.int32)[None]


def _strided(dtype: types.Type) -> types.Array:
    return types.Array(dtype, 2, "A", readonly=True)


@kernel(read(float64), NUMBERS)
def find_cells(cloud: Floats, cells: Integers) -> None:
    """Fills in each point's cell, as a Morton code: near cells mostly have near codes."""
    for at in range(len(cloud)):
        code = 0
        for axis in range(3):
            cell = min(max(-_FARTHEST_CELLS, np.rint(cloud[at, axis])), _FARTHEST_CELLS)
            number = int(cell) + 2**20
            code |= (_SPREAD[number & 2047] | _SPREAD[number >> 11 & 2047] << 33) << axis
        cells[at] = code


@inlined
def _edge(vertices: Floats, start: int, end: int, linear: Floats) -> tuple[float, float, float]:
    x, y = vertices[end, 0] - vertices[start, 0], vertices[end, 1] - vertices[start, 1]
    z = vertices[end, 2] - vertices[start, 2]
    return (
        linear[0, 0] * x + linear[0, 1] * y + linear[0, 2] * z,
        linear[1, 0] * x + linear[1, 1] * y + linear[1, 2] * z,
        linear[2, 0] * x + linear[2, 1] * y + linear[2, 2] * z,
    )


@inlined
def _least(lanes: Lanes) -> float:
    return lane(minimum(*halves(minimum(*halves(minimum(*halves(lanes)))))), 0)


@kernel(read(float64), read(float64))
def least_projected(vertices: Floats, projection: Floats) -> tuple[float, float, float]:
    """Gives the vertices' least u - cx, v - cy and z, under one of `projections_of`."""
    (ux, uy, uz, u1), (vx, vy, vz, v1) = projection[0], projection[1]
    zx, zy, zz, z1 = projection[2]
    least_u = least_v = least_z = repeated(np.inf, _LANES)
    vertices, steps = with_columns(vertices, 3), load(_STEPS, 0, 0, _LANES)
    for first in range(0, len(vertices), _LANES):
        rows = minimum(steps + first, len(vertices) - 1)
        (x, y), z = gather_two(vertices, rows, 0), gather(vertices, rows, 2)
        depth = zx * x + zy * y + zz * z + z1
        inverse = 1 / depth
        u, v = (ux * x + uy * y + uz * z + u1) * inverse, (vx * x + vy * y + vz * z + v1) * inverse
        least_u, least_v = minimum(u, least_u), minimum(v, least_v)
        least_z = minimum(depth, least_z)
    return _least(least_u), _least(least_v), _least(least_z)


@kernel(
    *(_strided(float32), _strided(int32), _strided(boolean), int64, int64),
    *(read(float64), read(float64), read(int32), read(float64), written(float64)),
)
def carry_out(
    depth_m: Floats32,
    seen: Indices,
    counted: Mask,
    left: int,
    top: int,
    from_pixel: Floats,
    vertices: Floats,
    faces: Indices,
    from_mesh: Floats,
    cloud: Floats,
) -> None:
    """Fills in a point for each counted pixel of a window that starts at (left, top).

    `from_pixel` takes (u z, v z, z, 1) to the point.
    """
    count, face, nx, ny, nz = 0, -1, 0.0, 0.0, 0.0
    for v in range(depth_m.shape[0]):
        for u in range(depth_m.shape[1]):
            if not counted[v, u]:
                continue
            if seen[v, u] != face:
                # From the placed edges, since a placement that flattens a mesh has no inverse.
                face = seen[v, u]
                px, py, pz = _edge(vertices, faces[face, 0], faces[face, 1], from_mesh)
                qx, qy, qz = _edge(vertices, faces[face, 0], faces[face, 2], from_mesh)
                nx, ny, nz = py * qz - pz * qy, pz * qx - px * qz, px * qy - py * qx
                length = max(np.sqrt(nx * nx + ny * ny + nz * nz), 1e-300)
                nx, ny, nz = nx / length, ny / length, nz / length
            z, off_centre, row = depth_m[v, u], 0.0, np.uint64(count)
            across, down = left + u, top + v
            for axis in range(3):
                ray = (
                    from_pixel[axis, 0] * across + from_pixel[axis, 1] * down + from_pixel[axis, 2]
                )
                cloud[row, axis] = along = ray * z + from_pixel[axis, 3]
                off_centre += (along - np.rint(along)) * (along - np.rint(along))
            cloud[row, NORMAL], cloud[row, NORMAL + 1], cloud[row, NORMAL + 2] = nx, ny, nz
            cloud[row, OFF_CENTRE] = off_centre
            count += 1


@kernel(read(float64), NUMBERS, int32[::1], written(float64), NUMBERS, int64)
def keep_central(
    cloud: Floats, cells: Integers, table: Indices, kept: Floats, kept_cells: Integers, count: int
) -> int:
    """Adds a cloud to the `count` points in `kept`, which holds one a cell, and counts anew.

    The more central point takes a cell, or else the earlier. `table` finds a cell's row by its
    hash. It starts as all -1, and its length is a power of two above that of `kept`.
    """
    last = np.uint64(len(table) - 1)
    for at, cell in enumerate(cells):
        slot = np.uint64(cell ^ cell >> 32) * _SCRAMBLE >> np.uint64(32) & last
        while table[slot] >= 0 and kept_cells[np.uint64(table[slot])] != cell:
            slot = (slot + np.uint64(1)) & last
        if table[slot] < 0:
            table[slot], kept_cells[count], kept[count, OFF_CENTRE] = count, cell, np.inf
            count += 1
        # A loser goes to the spare last row, since the processor could not predict a branch.
        row = table[slot]
        row = row if cloud[at, OFF_CENTRE] < kept[np.uint64(row), OFF_CENTRE] else len(kept) - 1
        store(kept, row, 0, load(cloud, at, 0, COLUMNS))
    return count
