"""Clouds of points with normals, laid out as `kernels` describes."""

from collections.abc import Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.protocol.surface import kernels
from objecttwin.protocol.surface.kernels import COLUMNS
from objecttwin.render.faces import FacesSeen


def cloud_of(
    mesh: Mesh,
    camera: Camera,
    seen: FacesSeen,
    counted: Mask,
    grid_from_world: Floats,
    world_from_mesh: Floats,
) -> Floats:
    """Carries the `counted` pixels of a render's window into a grid, with their faces' normals."""
    pixel_from_window = affine([[1, 0, seen.columns.start], [0, 1, seen.rows.start], [0, 0, 1]])
    world_from_pixel = invert(compose(affine(camera.intrinsics), camera.camera_from_world))
    from_pixel = compose(grid_from_world, world_from_pixel, pixel_from_window)
    from_mesh = compose(grid_from_world, world_from_mesh)
    cloud = np.empty((np.count_nonzero(counted), COLUMNS))
    kernels.carry_out(
        seen.depth_m,
        seen.faces,
        counted,
        from_pixel,
        mesh.vertices,
        mesh.faces,
        from_mesh,
        cloud,
    )
    return cloud


def thinned(clouds: Sequence[Floats], are_thinned: bool = False) -> Floats:
    """Pools clouds, and keeps the point nearest each cell's centre, in the cells' order."""
    size, count = sum(map(len, clouds)), 0
    table = np.full(2 << size.bit_length(), -1, np.int32)
    cells, kept = np.empty(size, np.int64), np.empty((size + 1, COLUMNS))
    for cloud in map(np.ascontiguousarray, clouds):
        count = kernels.keep_central(cloud, _cells(cloud), table, kept, cells, count)
    order = cells[:count].argsort(kind="stable" if are_thinned else None)  # merges sorted runs
    return kept.take(order, axis=0)


def in_order(cloud: Floats) -> Floats:
    """Puts all of a cloud's points in their cells' order."""
    return cloud.take(_cells(cloud).argsort(kind="stable"), axis=0)


def _cells(cloud: Floats) -> Integers:
    cells = np.empty(len(cloud), np.int64)
    kernels.find_cells(cloud, cells)
    return cells
