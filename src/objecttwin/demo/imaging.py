"""What an ideal RGB-D camera sees of coloured shapes, and the partial scans that it gives."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.demo.shapes import Shape
from objecttwin.geometry.arrays import Floats32, Pixels
from objecttwin.geometry.camera import Camera, pixels_hit
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import transform_points, unit
from objecttwin.render.cpu import CpuRenderer

_TOWARD_THE_LIGHT = unit((0.45, 0.25, 0.85))
# A cell's centre falls between pixel centres, so its depth is not quite the image's.
_DEPTH_SLACK_M = 0.01
_WELD_M = 1e-5


class Shot(NamedTuple):
    camera: Camera
    color: Pixels  # (h, w, 3)
    depth_m: Floats32  # (h, w)
    facing: Floats32  # (h, w), the cosine between the surface's normal and the ray


def photograph(shapes: Iterable[Shape], cameras: Sequence[Camera]) -> Iterator[Shot]:
    """Takes one shot for each camera. The shapes must enclose the cameras."""
    parts = [part for shape in shapes for part in shape.by_color()]
    renderers = [CpuRenderer(part.mesh()) for part in parts]
    palette = np.array([part.colors[0] for part in parts], np.float32)
    for camera in cameras:
        depth_m = np.full((camera.height, camera.width), np.inf, np.float32)
        owner = np.zeros(depth_m.shape, np.uint8)
        for index, renderer in enumerate(renderers):
            rows, columns, part_depth_m = renderer.window(camera)
            np.copyto(owner[rows, columns], index, where=part_depth_m < depth_m[rows, columns])
            np.minimum(depth_m[rows, columns], part_depth_m, out=depth_m[rows, columns])
        facing, lit = _cosines(camera, depth_m)
        brightness = 0.52 + 0.22 * facing + 0.26 * lit
        color = (palette.take(owner, axis=0) * brightness[..., None]).astype(np.uint8)
        yield Shot(camera, color, depth_m, facing)


def _cosines(camera: Camera, depth_m: Floats32) -> tuple[Floats32, Floats32]:
    """Gives the cosines of each pixel's normal with the ways to the camera and to the light.

    On the plane n . p = 1, inverse depth is n . (x, y, 1), so its slopes give the normal.
    """
    (fx, _, cx), (_, fy, cy) = camera.intrinsics[:2].tolist()
    x = (np.arange(camera.width, dtype=np.float32) - cx) / fx
    y = (np.arange(camera.height, dtype=np.float32)[:, None] - cy) / fy
    inverse = np.reciprocal(depth_m)
    nx, ny = fx * _slope(inverse.T).T, fy * _slope(inverse)
    nz = inverse - nx * x - ny * y
    length = np.sqrt(nx * nx + ny * ny + nz * nz)
    lx, ly, lz = (camera.camera_from_world[:3, :3] * _TOWARD_THE_LIGHT).sum(axis=1).tolist()
    facing = inverse / (length * np.sqrt(x * x + y * y + 1))
    return facing, -(nx * lx + ny * ly + nz * lz) / length


def _slope(image: Floats32) -> Floats32:
    """Gives each row's gentler step, before or after it, which does not cross an edge."""
    steps = np.pad(np.diff(image, axis=0), ((1, 1), (0, 0)), mode="edge")
    sizes = np.abs(steps)
    return np.where(sizes[:-1] < sizes[1:], steps[:-1], steps[1:])


def scan(shape: Shape, shots: Sequence[Shot], cell_m: float) -> Mesh:
    """Keeps the cells of a shape whose centres some camera saw from the front. It may have none."""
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
