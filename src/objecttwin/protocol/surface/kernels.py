"""Compiled work on clouds of points: making them from renders, thinning them and matching them.

A cloud has a row a point: its position, its normal, and its distance from its cell's centre.
Lengths are in cells, whose centres are at whole numbers.
"""

import numpy as np
from numba import boolean, float32, float64, int32, int64, types

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers, Mask
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    lane,
    load,
    maximum,
    minimum,
    store,
    where,
)

NORMAL, OFF_CENTRE, COLUMNS = 3, 6, 7
# A tree's leaf holds this many points, and a node this many children.
FAN = 16
_NUMBERS = types.Array(int64, 1, "C")
_FARTHEST_CELLS = 2**20 - 1


def _strided(dtype: types.Type) -> types.Array:
    return types.Array(dtype, 2, "A", readonly=True)


@inlined
def _spread(coordinate: float) -> int:
    """Sets the 21 bits of a cell's coordinate two zeros apart, for a Morton code."""
    number = int(min(max(np.rint(coordinate), -_FARTHEST_CELLS), _FARTHEST_CELLS)) + 2**20
    number = (number | number << 32) & 0x1F00000000FFFF
    number = (number | number << 16) & 0x1F0000FF0000FF
    number = (number | number << 8) & 0x100F00F00F00F00F
    number = (number | number << 4) & 0x10C30C30C30C30C3
    return (number | number << 2) & 0x1249249249249249


@kernel(read(float64), _NUMBERS)
def find_cells(cloud: Floats, cells: Integers) -> None:
    """Fills in each point's cell, as a Morton code: near cells mostly have near codes."""
    for at in range(len(cloud)):
        cells[at] = _spread(cloud[at, 0]) | _spread(cloud[at, 1]) << 1 | _spread(cloud[at, 2]) << 2


@kernel(
    *(_strided(float32), _strided(int32), _strided(boolean)),
    *(read(float64), read(float64), read(int32), read(float64), written(float64)),
)
def carry_out(
    depth_m: Floats32,
    seen: Indices,
    counted: Mask,
    from_pixel: Floats,
    vertices: Floats,
    faces: Indices,
    normal_from_mesh: Floats,
    cloud: Floats,
) -> None:
    """Fills in a point for each counted pixel. `from_pixel` takes (u z, v z, z, 1) to it."""
    count, previous, nx, ny, nz = 0, -1, 0.0, 0.0, 0.0
    for v in range(depth_m.shape[0]):
        for u in range(depth_m.shape[1]):
            if not counted[v, u]:
                continue
            if seen[v, u] != previous:
                previous = seen[v, u]
                a, b, c = faces[previous, 0], faces[previous, 1], faces[previous, 2]
                px, qx = vertices[b, 0] - vertices[a, 0], vertices[c, 0] - vertices[a, 0]
                py, qy = vertices[b, 1] - vertices[a, 1], vertices[c, 1] - vertices[a, 1]
                pz, qz = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
                x, y, z, m = (
                    py * qz - pz * qy,
                    pz * qx - px * qz,
                    px * qy - py * qx,
                    normal_from_mesh,
                )
                nx = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z
                ny = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z
                nz = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z
                length = max(np.sqrt(nx * nx + ny * ny + nz * nz), 1e-300)
                nx, ny, nz = nx / length, ny / length, nz / length
            off_centre = 0.0
            for axis in range(3):
                ray = from_pixel[axis, 0] * u + from_pixel[axis, 1] * v + from_pixel[axis, 2]
                cloud[count, axis] = along = ray * depth_m[v, u] + from_pixel[axis, 3]
                off_centre += (along - np.rint(along)) * (along - np.rint(along))
            cloud[count, NORMAL], cloud[count, NORMAL + 1], cloud[count, NORMAL + 2] = nx, ny, nz
            cloud[count, OFF_CENTRE] = off_centre
            count += 1


@kernel(read(float64), _NUMBERS, _NUMBERS)
def keep_central(cloud: Floats, cells: Integers, order: Integers) -> int:
    """Leaves at the start of `order`, which sorts `cells`, each cell's most central point."""
    count = 0
    for at in order:
        best = order[count - 1] if count else at
        if not count or cells[at] != cells[best]:
            order[count], count = at, count + 1
        elif (cloud[at, OFF_CENTRE], at) < (cloud[best, OFF_CENTRE], best):
            order[count - 1] = at
    return count


@kernel(read(float64), written(float32), written(float32))
def build_tree(cloud: Floats, leaves: Floats32, nodes: Floats32) -> int:
    """Fills in a tree over points that are in their cells' order, and gives its root.

    A leaf's row is its points' x, y and z, `FAN` of each. A node's is its children's boxes, as
    six runs of `FAN`; node n has the leaves from `FAN` n on, and later nodes have nodes.
    """
    for at in range(len(leaves) * FAN):
        for axis in range(3):
            leaves[at // FAN, axis * FAN + at % FAN] = cloud[min(at, len(cloud) - 1), axis]
    below, first, count, start = leaves, 0, len(leaves), 0
    while True:
        for child in range(count):
            node, slot, high_run = start + child // FAN, child % FAN, 3 if start else 0
            for axis in range(3):
                low, high = np.inf, -np.inf
                for one in range(FAN):
                    low = min(low, below[first + child, axis * FAN + one])
                    high = max(high, below[first + child, (high_run + axis) * FAN + one])
                nodes[node, axis * FAN + slot], nodes[node, (3 + axis) * FAN + slot] = low, high
            nodes[node, 6 * FAN] = first + child - slot
        below, first, count = nodes, start, (count + FAN - 1) // FAN
        start += count
        if count == 1:
            return first


@inlined
def _gap(nodes: Floats32, node: int, axis: int, low: float, high: float) -> Lanes:
    """Gives the squared gaps along one axis between a node's children and an interval."""
    before = load(nodes, node, axis * FAN, FAN) - high
    gap = maximum(maximum(before, low - load(nodes, node, (3 + axis) * FAN, FAN)), 0)
    return gap * gap


@inlined
def _try_leaf(
    leaves: Floats32, leaf: int, x: Lanes, y: Lanes, z: Lanes, best: Lanes, found: Lanes
) -> tuple[Lanes, Lanes]:
    for one in range(FAN):
        dx, dy = x - leaves[leaf, one], y - leaves[leaf, FAN + one]
        dz = z - leaves[leaf, 2 * FAN + one]
        squared = dx * dx + dy * dy + dz * dz
        found, best = where(best <= squared, found, leaf), minimum(squared, best)
    return best, found


@inlined
def _reaches(
    nodes: Floats32, node: int, slot: int, x: Lanes, y: Lanes, z: Lanes, best: Lanes
) -> bool:
    """Whether a child's box is within any of the points' best distance."""
    dx = maximum(maximum(nodes[node, slot] - x, x - nodes[node, 3 * FAN + slot]), 0)
    dy = maximum(maximum(nodes[node, FAN + slot] - y, y - nodes[node, 4 * FAN + slot]), 0)
    dz = maximum(maximum(nodes[node, 2 * FAN + slot] - z, z - nodes[node, 5 * FAN + slot]), 0)
    return bits(dx * dx + dy * dy + dz * dz <= best) != 0


@kernel(
    *(read(float64), read(float32), read(float32)),
    *(read(float64), read(float32), read(float32), int64, written(float64)),
)
def match(
    ours: Floats,
    our_leaves: Floats32,
    our_nodes: Floats32,
    theirs: Floats,
    leaves: Floats32,
    nodes: Floats32,
    root: int,
    nearest: Floats,
) -> None:
    """Fills in (2, n): each of our points' distance to their nearest, and the normals' |cosine|.

    A leaf of ours is searched for at once, starting at the leaves that the one before it found.
    """
    waiting, hints = np.empty(8 * FAN, np.int64), np.zeros((1, FAN), np.float32)
    lowest_nodes = (len(leaves) + FAN - 1) // FAN
    for own in range(len(our_leaves)):
        x, y = load(our_leaves, own, 0, FAN), load(our_leaves, own, FAN, FAN)
        z, hint = load(our_leaves, own, 2 * FAN, FAN), int(hints[0, FAN - 1])
        best, found = _try_leaf(leaves, hint, x, y, z, x * 0 + np.inf, x * 0 + hint)
        box, place = own // FAN, own % FAN
        waiting[0], count = root, 1
        while count:
            count -= 1
            node = waiting[count]
            gaps = _gap(nodes, node, 0, our_nodes[box, place], our_nodes[box, 3 * FAN + place])
            for axis in range(1, 3):
                low = our_nodes[box, axis * FAN + place]
                gaps = gaps + _gap(nodes, node, axis, low, our_nodes[box, (3 + axis) * FAN + place])
            first, worst = int(nodes[node, 6 * FAN]), lane(best, 0)
            for one in range(1, FAN):
                worst = max(worst, lane(best, one))
            # Touching children go first, since they shrink the search.
            touching = bits(gaps <= 0)
            apart = bits(gaps <= min(worst, 1e37)) & ~touching
            is_lowest = node < lowest_nodes
            for chosen in (touching, apart) if is_lowest else (apart, touching):
                for slot in range(FAN if chosen else 0):
                    if not (chosen >> slot & 1 and _reaches(nodes, node, slot, x, y, z, best)):
                        continue
                    if not is_lowest:
                        waiting[count], count = first + slot, count + 1
                    elif first + slot != hint:
                        best, found = _try_leaf(leaves, first + slot, x, y, z, best, found)
        store(hints, 0, 0, found)
        for at in range(own * FAN, min((own + 1) * FAN, len(ours))):
            leaf, one = int(hints[0, at % FAN]), at % FAN
            dx = our_leaves[own, one] - load(leaves, leaf, 0, FAN)
            dy = our_leaves[own, FAN + one] - load(leaves, leaf, FAN, FAN)
            dz = our_leaves[own, 2 * FAN + one] - load(leaves, leaf, 2 * FAN, FAN)
            is_best, near = bits(dx * dx + dy * dy + dz * dz <= lane(best, one)), leaf * FAN
            while is_best and not is_best & 1:
                is_best, near = is_best >> 1, near + 1
            squared = cosine = 0.0
            for axis in range(3):
                offset = ours[at, axis] - theirs[near, axis]
                squared += offset * offset
                cosine += ours[at, NORMAL + axis] * theirs[near, NORMAL + axis]
            nearest[0, at], nearest[1, at] = np.sqrt(squared), min(abs(cosine), 1.0)
