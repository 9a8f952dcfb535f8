"""Partial scans: only the surface that the cameras saw."""

from collections.abc import Sequence

import numpy as np

from objecttwin.demo.imaging import Shot
from objecttwin.demo.shapes import Shape
from objecttwin.geometry.camera import pixels_hit
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import transform_points

# A cell's centre falls between pixel centres, so its depth is not quite the image's.
_DEPTH_SLACK_M = 0.01
_WELD_M = 1e-5


def scan(shape: Shape, shots: Sequence[Shot], cell_m: float) -> Mesh:
    """The cells of a shape whose centres some camera saw from the front. It may have none."""
    cells = shape.subdivided(cell_m)
    a, b, c, d = cells.quads.transpose(1, 0, 2)
    centres, normals = (a + b + c + d) / 4, np.cross(c - a, d - b)
    seen = np.zeros(len(centres), bool)
    for camera, _, depth_m, _ in shots:
        facing = np.einsum("ni,ni->n", camera.position_m - centres, normals) > 0
        candidates = np.flatnonzero(facing & ~seen)
        points_m = transform_points(camera.camera_from_world, centres[candidates])
        inside, u, v = pixels_hit(camera.intrinsics, points_m, depth_m.shape)
        seen[candidates[inside]] = points_m[inside, 2] - depth_m[v, u] < _DEPTH_SLACK_M
    return _welded(Shape(cells.quads[seen], cells.colors[seen]).mesh())


def _welded(mesh: Mesh) -> Mesh:
    # One integer for each position, since sorting rows is slow. A room spans under 2**21 steps.
    x, y, z = np.rint(mesh.vertices / _WELD_M).astype(np.int64).T
    _, first, merged = np.unique((x << 42) + (y << 21) + z, return_index=True, return_inverse=True)
    return Mesh(mesh.vertices[first], merged[mesh.faces].astype(np.int32))
