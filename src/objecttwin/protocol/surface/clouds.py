"""Clouds of points with normals, laid out as `kernels` describes."""

from collections.abc import Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.protocol.surface import kernels
from objecttwin.protocol.surface.kernels import COLUMNS
from objecttwin.render.interface import FacesSeen
from objecttwin.render.kernels.triangles import CLIP_M, STEPS_PER_PX
from objecttwin.render.projections import projections_of


def cloud_of(
    mesh: Mesh,
    camera: Camera,
    seen: FacesSeen,
    counted: Mask,
    grid_from_world: Floats,
    world_from_mesh: Floats,
) -> Floats:
    """Carries the `counted` pixels of a render's window into a grid, with their faces' normals."""
    left, top = _first_pixel(mesh, camera, world_from_mesh)
    pixel_from_corner = affine([[1, 0, left], [0, 1, top], [0, 0, 1]])
    world_from_pixel = invert(compose(affine(camera.intrinsics), camera.camera_from_world))
    from_pixel = compose(grid_from_world, world_from_pixel, pixel_from_corner)
    from_mesh = compose(grid_from_world, world_from_mesh)
    cloud = np.empty((np.count_nonzero(counted), COLUMNS))
    kernels.carry_out(
        seen.depth_m,
        seen.faces,
        counted,
        seen.columns.start - left,
        seen.rows.start - top,
        from_pixel,
        mesh.vertices,
        mesh.faces,
        from_mesh,
        cloud,
    )
    return cloud


def _first_pixel(mesh: Mesh, camera: Camera, world_from_mesh: Floats) -> tuple[int, int]:
    """Gives the left and top of the vertices' box in the image, which pixels are counted from.

    A window's own corner would not do: its margin would show in the last bits, and move a fit.
    """
    projection = projections_of([camera], world_from_mesh[None])[0]
    *least, z_m = kernels.least_projected(mesh.vertices, projection)
    if z_m < CLIP_M:
        return 0, 0
    snapped = np.rint(np.array([least, projection[3, :2]]) * STEPS_PER_PX) / STEPS_PER_PX
    left, top = np.ceil(snapped.sum(axis=0)).clip(0, (camera.width, camera.height))
    return int(left), int(top)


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
