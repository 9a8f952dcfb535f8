"""When a moving surface meets a still one: triangle by triangle, under two trees of boxes.

It asks nothing of a surface but its triangles, so holes and winding do not matter. A tree halves
a run of faces down to one. Its nodes are in preorder, each (least x, y, z, greatest x, y, z).
"""

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import helper, kernel

_Vector = tuple[float, float, float]
_Triangle = tuple[_Vector, _Vector, _Vector]
_Span = tuple[float, float]
# A meeting that is no sooner than one already found, by this many metres, is not looked for.
_SOONER_M = 1e-6


@kernel()
def fit_boxes(vertices: Floats, faces: Indices, boxes: Floats32) -> None:
    """Fills the 2 n - 1 boxes of n faces, rounding outward."""
    first, count = np.zeros(len(boxes), np.int32), np.zeros(len(boxes), np.int32)
    count[0] = len(faces)
    for node in range(len(boxes)):
        half = count[node] // 2
        if half:
            first[node + 1], count[node + 1] = first[node], half
            first[node + 2 * half], count[node + 2 * half] = first[node] + half, count[node] - half
    for node in range(len(boxes) - 1, -1, -1):
        right, face = node + count[node] // 2 * 2, first[node]
        for axis in range(3):
            if count[node] > 1:
                boxes[node, axis] = min(boxes[node + 1, axis], boxes[right, axis])
                boxes[node, axis + 3] = max(boxes[node + 1, axis + 3], boxes[right, axis + 3])
            else:
                a, b = vertices[faces[face, 0], axis], vertices[faces[face, 1], axis]
                c = vertices[faces[face, 2], axis]
                low, high = min(a, b, c), max(a, b, c)
                boxes[node, axis] = low - 2e-7 * abs(low)
                boxes[node, axis + 3] = high + 2e-7 * abs(high)


@kernel()
def sweep(
    moving: tuple[Floats, Indices, Floats32],
    still: tuple[Floats, Indices, Floats32],
    shifts_m: Floats,
    ways: Floats,
    reach_m: float,
    clearance_m: float,
    spans_m: Floats,
) -> None:
    """Moves a surface from each of its shifts along the unit vector beside it, at most `reach_m`.

    Each span gets the travel at which two triangles first come within the clearance, 0 if some
    start so, and the travel at which those two part. Both are inf if none meet.
    """
    (own_vertices, own_faces, own_boxes), (vertices, faces, boxes) = moving, still
    waiting = np.empty((128, 6), np.int64)  # for each tree: a node, its first face and its count
    for at in range(len(shifts_m)):
        shift = shifts_m[at, 0], shifts_m[at, 1], shifts_m[at, 2]
        way = ways[at, 0], ways[at, 1], ways[at, 2]
        spans_m[at, 0] = spans_m[at, 1] = np.inf
        waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, 0, len(own_faces)
        waiting[0, 3], waiting[0, 4], waiting[0, 5] = 0, 0, len(faces)
        top, latest_m = 0, reach_m
        while top >= 0 and latest_m >= 0:
            own, other = waiting[top, 0], waiting[top, 3]
            (own_middle, own_half), (middle, half) = _box(own_boxes, own), _box(boxes, other)
            apart, span = _minus(_minus(middle, own_middle), shift), (0.0, latest_m)
            for axis in range(3):
                width = own_half[axis] + half[axis] + clearance_m
                span = _narrowed(span, apart[axis] - width, apart[axis] + width, way[axis])
            # A large, slanted triangle has a box that holds much of the other surface.
            is_own_one, is_other_one = waiting[top, 2] == 1, waiting[top, 5] == 1
            if span[0] <= span[1] and (is_own_one or is_other_one):
                a = _triangle(own_vertices, own_faces, waiting[top, 1], shift)
                b = _triangle(vertices, faces, waiting[top, 4], (0.0, 0.0, 0.0))
                if is_own_one and is_other_one:
                    span = _meeting(a, b, way, clearance_m)
                    if span[0] <= min(span[1], latest_m):
                        spans_m[at, 0], spans_m[at, 1] = span
                        latest_m = span[0] - _SOONER_M
                    top -= 1
                    continue
                normal = _normal(a if is_own_one else b)
                extent = half if is_own_one else own_half
                between = (
                    _minus(middle, a[0]) if is_own_one else _minus(_minus(b[0], own_middle), shift)
                )
                width = clearance_m * np.sqrt(_dot(normal, normal))
                width += _dot(extent, (abs(normal[0]), abs(normal[1]), abs(normal[2])))
                gap = _dot(between, normal)
                span = _narrowed(span, gap - width, gap + width, _dot(way, normal))
            if span[0] > span[1]:
                top -= 1
                continue
            is_own_split = is_other_one or (
                not is_own_one and _dot(own_half, own_half) > _dot(half, half)
            )
            side, tree = (0, own_boxes) if is_own_split else (3, boxes)
            node, count = waiting[top, side], waiting[top, side + 2]
            right = node + count // 2 * 2
            # The child that is met sooner goes on top.
            lead = _dot(_minus(_box(tree, right)[0], _box(tree, node + 1)[0]), way)
            left_at, right_at = (top, top + 1) if (lead > 0) == is_own_split else (top + 1, top)
            for column in range(6):
                waiting[top + 1, column] = waiting[top, column]
            waiting[left_at, side], waiting[left_at, side + 2] = node + 1, count // 2
            waiting[right_at, side], waiting[right_at, side + 2] = right, count - count // 2
            waiting[right_at, side + 1] += count // 2
            top += 1


@helper
def _meeting(a: _Triangle, b: _Triangle, way: _Vector, clearance_m: float) -> _Span:
    """Gives the travel over which no axis separates two triangles by more than the clearance."""
    span, a_normal, b_normal = (0.0, np.inf), _normal(a), _normal(b)
    for axis in (a_normal, b_normal, (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
        span = _along(span, a, b, axis, way, clearance_m)
    for corner in range(3):
        if span[0] > span[1]:
            break
        edge = _minus(a[(corner + 1) % 3], a[corner])
        span = _along(span, a, b, _cross(edge, a_normal), way, clearance_m)
        for other in range(3):
            other_edge = _minus(b[(other + 1) % 3], b[other])
            axis = _cross(edge, other_edge)
            span = _along(span, a, b, axis, way, clearance_m)
        axis = _cross(_minus(b[(corner + 1) % 3], b[corner]), b_normal)
        span = _along(span, a, b, axis, way, clearance_m)
    return span


@helper
def _along(
    span: _Span, a: _Triangle, b: _Triangle, axis: _Vector, way: _Vector, clearance_m: float
) -> _Span:
    a0, a1, a2 = _dot(a[0], axis), _dot(a[1], axis), _dot(a[2], axis)
    b0, b1, b2 = _dot(b[0], axis), _dot(b[1], axis), _dot(b[2], axis)
    margin = (clearance_m + 1e-9) * np.sqrt(_dot(axis, axis))
    low, high = min(b0, b1, b2) - max(a0, a1, a2), max(b0, b1, b2) - min(a0, a1, a2)
    return _narrowed(span, low - margin, high + margin, _dot(way, axis))


@helper
def _narrowed(span: _Span, low: float, high: float, speed: float) -> _Span:
    """Keeps the part of a span in which `speed` times the travel is between `low` and `high`."""
    if speed == 0:
        return span if low <= 0 <= high else (np.inf, -np.inf)
    first, second = low / speed, high / speed
    return max(span[0], min(first, second)), min(span[1], max(first, second))


@helper
def _box(boxes: Floats32, node: int) -> tuple[_Vector, _Vector]:
    """Gives a box's middle and half its sides."""
    low = np.float64(boxes[node, 0]), np.float64(boxes[node, 1]), np.float64(boxes[node, 2])
    x, y, z = boxes[node, 3] - low[0], boxes[node, 4] - low[1], boxes[node, 5] - low[2]
    return (low[0] + x / 2, low[1] + y / 2, low[2] + z / 2), (x / 2, y / 2, z / 2)


@helper
def _triangle(vertices: Floats, faces: Indices, face: int, shift: _Vector) -> _Triangle:
    (x, y, z), a, b, c = shift, faces[face, 0], faces[face, 1], faces[face, 2]
    return (
        (vertices[a, 0] + x, vertices[a, 1] + y, vertices[a, 2] + z),
        (vertices[b, 0] + x, vertices[b, 1] + y, vertices[b, 2] + z),
        (vertices[c, 0] + x, vertices[c, 1] + y, vertices[c, 2] + z),
    )


@helper
def _normal(corners: _Triangle) -> _Vector:
    return _cross(_minus(corners[1], corners[0]), _minus(corners[2], corners[0]))


@helper
def _minus(a: _Vector, b: _Vector) -> _Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def _dot(a: _Vector, b: _Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _cross(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
