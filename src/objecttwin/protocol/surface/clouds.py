"""Clouds of points with normals, laid out as `kernels` describes."""

from collections.abc import Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.protocol.surface import kernels
from objecttwin.protocol.surface.kernels import COLUMNS, FAN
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
    normal_from_mesh = invert(compose(grid_from_world, world_from_mesh))[:3, :3].T.copy()
    cloud = np.empty((np.count_nonzero(counted), COLUMNS))
    kernels.carry_out(
        seen.depth_m,
        seen.faces,
        counted,
        from_pixel,
        mesh.vertices,
        mesh.faces,
        normal_from_mesh,
        cloud,
    )
    return cloud


def _cells(cloud: Floats) -> Integers:
    cells = np.empty(len(cloud), np.int64)
    kernels.find_cells(cloud, cells)
    return cells


def thinned(clouds: Sequence[Floats], are_thinned: bool = False) -> Floats:
    """Pools clouds, and keeps the point nearest each cell's centre, in the cells' order."""
    cloud = np.concatenate(clouds)
    cells = _cells(cloud)
    order = cells.argsort(kind="stable" if are_thinned else None)  # which merges sorted runs
    return cloud.take(order[: kernels.keep_central(cloud, cells, order)], axis=0)


def in_order(cloud: Floats) -> Floats:
    """Puts all of a cloud's points in their cells' order."""
    return cloud.take(_cells(cloud).argsort(kind="stable"), axis=0)


class Tree:
    """Finds nearest points in a cloud that is in its cells' order, and not empty.

    scipy's k-d tree gives the same distances, but takes several times as long.
    """

    def __init__(self, cloud: Floats) -> None:
        leaves = np.empty((-(-len(cloud) // FAN), 3 * FAN), np.float32)
        nodes = np.full((len(leaves) // (FAN - 1) + 8, 7 * FAN), np.inf, np.float32)
        nodes[:, 3 * FAN :] = -np.inf
        self._root = kernels.build_tree(cloud, leaves, nodes)
        self._arrays, self._size = (cloud, leaves, nodes), len(cloud)

    def nearest_in(self, other: "Tree") -> Floats:
        """Gives (2, n): each point's distance to the other's nearest, and their normals' |cos|."""
        nearest = np.empty((2, self._size))
        kernels.match(*self._arrays, *other._arrays, other._root, nearest)
        return nearest
