"""Surfaces as points, and the plane figures that a room is reasoned about with. Here z is up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import solve, unit

NO_MESH = Mesh(np.zeros((0, 3)), np.zeros((0, 3), np.int32))
_NORMAL_NEIGHBOURS = 9  # odd, so that faces wound either way cannot cancel
_LEAST_POINTS = 200


class Cloud(NamedTuple):
    points_m: Floats  # (n, 3)
    normals: Floats  # (n, 3), unit, of either sign
    area_each_m2: float

    def where(self, kept: Mask | Integers) -> "Cloud":
        return Cloud(self.points_m[kept], self.normals[kept], self.area_each_m2)


def points_of(mesh: Mesh, spacing_m: float, most: int) -> Cloud:
    """Samples a surface, which may have no faces."""
    if not len(mesh.faces) or not mesh.has_area:
        return Cloud(np.zeros((0, 3)), np.zeros((0, 3)), spacing_m**2)
    count = int(np.clip(face_areas(mesh).sum() / spacing_m**2, _LEAST_POINTS, most))
    return Cloud(*sample_surface(mesh, count))


def cloud_of(mesh: Mesh, spacing_m: float, most: int) -> Cloud:
    """Samples a surface, and evens out the sensor's noise in its normals."""
    points_m, normals, area_each_m2 = points_of(mesh, spacing_m, most)
    if len(points_m):
        neighbours = KDTree(points_m).query(points_m, _NORMAL_NEIGHBOURS)[1]
        normals = unit(normals[neighbours].sum(axis=1) + 1e-3 * normals)
    return Cloud(points_m, normals, area_each_m2)


def is_near(points_m: Floats, others_m: Sequence[Floats], reach_m: float) -> Mask:
    tree = KDTree(np.concatenate([np.zeros((0, 3)), *others_m]))
    return np.isfinite(tree.query(points_m, distance_upper_bound=reach_m)[0])


def without(mesh: Mesh, vertices: Mask, corners: int) -> Mesh:
    """Drops the faces that have at least this many corners among the marked vertices."""
    return mesh.select(vertices[mesh.faces].sum(axis=1) < corners)


class Plane(NamedTuple):
    normal: Floats  # unit
    offset_m: float

    def heights_m(self, points_m: Floats) -> Floats:
        """Gives each point's signed distance."""
        return (points_m * self.normal).sum(axis=-1) - self.offset_m

    def lifted(self, plan_m: Floats) -> Floats:
        """Gives the (n, 3) points of the plane that lie over (n, 2) points."""
        z_m = (self.offset_m - (plan_m * self.normal[:2]).sum(axis=1)) / self.normal[2]
        return np.column_stack([plan_m, z_m])

    def refitted(self, points_m: Floats, stiffness_m: float = 1e-3) -> "Plane":
        """Fits points near it. Over a spread of less than `stiffness_m` it keeps its slope."""
        centre_m = points_m.mean(axis=0)
        offsets_m = points_m - centre_m
        above_m = (offsets_m * self.normal).sum(axis=1)
        along_m = offsets_m - above_m[:, None] * self.normal
        spread = np.einsum("ni,nj->ij", along_m, along_m) / len(points_m)
        pull = (along_m * above_m[:, None]).mean(axis=0)
        slope = solve((spread + stiffness_m**2 * np.eye(3))[None], pull[None])[0]
        normal = unit(self.normal - slope)
        return Plane(normal, float((centre_m * normal).sum()))


def inside_m(corners_m: Floats, plan_m: Floats) -> Floats:
    """Gives how far each of (n, 2) points lies inside a convex outline; negative outside it."""
    edges_m = np.roll(corners_m, -1, axis=0) - corners_m
    if len(corners_m) < 3:  # a point or a line
        length_m2 = max(float((edges_m[0] ** 2).sum()), 1e-24)
        share = np.clip(((plan_m - corners_m[0]) * edges_m[0]).sum(axis=1) / length_m2, 0, 1)
        return -np.hypot(*(plan_m - corners_m[0] - share[:, None] * edges_m[0]).T)
    depth_m = np.minimum(plan_m - corners_m.min(axis=0), corners_m.max(axis=0) - plan_m).min(axis=1)
    for corner_m, (x, y) in zip(corners_m, unit(edges_m), strict=True):
        depth_m = np.minimum(depth_m, ((plan_m - corner_m) * (-y, x)).sum(axis=1))
    return np.asarray(depth_m)


def area_m2(corners_m: Floats) -> float:
    """Gives the area inside a counter-clockwise outline."""
    x, y = (corners_m - corners_m[0]).T
    return float((x * np.roll(y, -1) - y * np.roll(x, -1)).sum() / 2)
