"""The kernel that casts rays from many points through a mesh."""

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import helper, kernel

_CELLS = 256  # across the grid in which a face finds the points that it may cover


@kernel()
def count_winding_rays(
    vertices: Floats, faces: Indices, points: Floats, frame: Floats, winding: Indices
) -> None:
    """Casts a ray each way along the frame's last row, from every point. Adds one to its `winding`
    for each ray whose crossings, signed by the side that they meet, do not cancel."""
    corners, at = _turned(vertices, frame), _turned(points, frame)
    low_x, low_y = at[:, 0].min(), at[:, 1].min()
    per_unit = (_CELLS - 1) / max(at[:, 0].max() - low_x, at[:, 1].max() - low_y)
    first, following = np.full((_CELLS, _CELLS), -1, np.int32), np.empty(len(at), np.int32)
    for point in range(len(at)):
        row, column = _cell(at[point, 0] - low_x, per_unit), _cell(at[point, 1] - low_y, per_unit)
        following[point], first[row, column] = first[row, column], point
    crossings = np.zeros((len(at), 2), np.int32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, bx, cx = corners[a, 0], corners[b, 0], corners[c, 0]
        ay, by, cy = corners[a, 1], corners[b, 1], corners[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area == 0:
            continue
        top, left = min(ax, bx, cx) - low_x, min(ay, by, cy) - low_y
        bottom, right = max(ax, bx, cx) - low_x, max(ay, by, cy) - low_y
        for row in range(_cell(top, per_unit), _cell(bottom, per_unit) + 1):
            for column in range(_cell(left, per_unit), _cell(right, per_unit) + 1):
                point = first[row, column]
                while point >= 0:
                    x, y = at[point, 0] - ax, at[point, 1] - ay
                    u = (x * (cy - ay) - y * (cx - ax)) / area
                    v = (y * (bx - ax) - x * (by - ay)) / area
                    if u >= 0 and v >= 0 and u + v <= 1:
                        z = (1 - u - v) * corners[a, 2] + u * corners[b, 2] + v * corners[c, 2]
                        crossings[point, 1 if z > at[point, 2] else 0] += 1 if area > 0 else -1
                    point = following[point]
    for point in range(len(at)):
        winding[point] += (crossings[point, 0] != 0) + (crossings[point, 1] != 0)


@helper
def _cell(offset: float, per_unit: float) -> int:
    return int(min(max(offset * per_unit, 0.0), _CELLS - 1.0))


@helper
def _turned(points: Floats, frame: Floats) -> Floats:
    turned = np.zeros(points.shape)
    for point in range(len(points)):
        for axis in range(3):
            for along in range(3):
                turned[point, axis] += frame[axis, along] * points[point, along]
    return turned
