"""Trivial stand-ins for a generator, built from a frozen instance alone.

Each is built in the anchor's facing frame (z up), so that no choice of world axes reaches it.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from objecttwin.geometry import footprint, moments
from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.camera import unproject
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import invert, transform_points, unit, yaw
from objecttwin.protocol.instance import FrozenInstance

BASELINE_UP = (0.0, 0.0, 1.0)


def _convex(points: Floats) -> Mesh:
    from scipy.spatial import ConvexHull  # slow to import, and few jobs need it

    return Mesh(points, ConvexHull(points).simplices)


def _facing_scan(instance: FrozenInstance) -> Mesh:
    with_area = instance.scan.select(moments.face_areas(instance.scan) > 0)
    return with_area.transformed(invert(instance.anchor.world_from_facing))


def _least_thickness_m(instance: FrozenInstance) -> float:
    return instance.settings.baseline_min_thickness * instance.anchor.scan.extent


def box(instance: FrozenInstance) -> Mesh:
    """Builds the scan's smallest upright box."""
    points = _facing_scan(instance).vertices
    facing_from_box = yaw(footprint.smallest_rectangle_angle_rad(footprint.outline(points[:, :2])))
    points = transform_points(invert(facing_from_box), points)
    low, high = points.min(axis=0), points.max(axis=0)
    size_m = np.maximum(high - low, _least_thickness_m(instance))
    corners = (low + high) / 2 + np.array(list(product((-0.5, 0.5), repeat=3))) * size_m
    return _convex(corners).transformed(facing_from_box)


def hull(instance: FrozenInstance) -> Mesh:
    """Builds the scan's convex hull."""
    scan = _facing_scan(instance)
    points = scan.vertices
    second_moment = moments.moment_tensors(scan, moments.face_areas(scan))[0]
    for axis in np.linalg.eigh(second_moment).eigenvectors.T.round(12):
        lacking_m = _least_thickness_m(instance) - np.ptp((points * axis).sum(axis=1))
        if lacking_m > 0:
            points = np.concatenate([points + axis * lacking_m / 2, points - axis * lacking_m / 2])
    whole = _convex(points)
    return whole.select(np.ones(len(whole.faces), bool))


def _runs(mask: Mask) -> tuple[Integers, Integers, Integers]:
    """Gives the row, first column and end column of each horizontal run."""
    steps = np.diff(mask.astype(np.int8), axis=1, prepend=0, append=0)
    rows, starts = np.nonzero(steps == 1)
    return rows, starts, np.nonzero(steps == -1)[1]


def _prism_quads(mask: Mask) -> Floats:
    """Extrudes the mask's pixels to (n, 4, 3) of (column, row, 0 at the front or 1 at the back)."""

    def quads(*corners: tuple[Integers, Integers, int]) -> Floats:
        return np.array([np.broadcast_arrays(*one) for one in corners], float).transpose(2, 0, 1)

    def walls(inside: Mask) -> Floats:
        row, start, end = _runs(np.diff(inside, axis=0, prepend=False, append=False))
        return quads((start, row, 0), (end, row, 0), (end, row, 1), (start, row, 1))

    row, start, end = _runs(mask)
    caps = [
        quads((start, row, side), (end, row, side), (end, row + 1, side), (start, row + 1, side))
        for side in (0, 1)
    ]
    return np.concatenate([*caps, walls(mask), walls(mask.T)[:, :, [1, 0, 2]]])


def extrusion(instance: FrozenInstance) -> Mesh:
    """Sets the source view's support at its median depth, and extrudes it by its smaller side."""
    view = instance.source_view
    depth_m = float(np.median(view.depth.metres()[view.support]))
    column, row, is_back = _prism_quads(view.support).reshape(-1, 3).T
    # A pixel's corner is half a pixel from its centre.
    front = unproject(view.camera, column - 0.5, row - 0.5, np.full(len(row), depth_m))
    sides_m = (
        np.array([np.ptp(column), np.ptp(row)]) * depth_m / view.camera.intrinsics.diagonal()[:2]
    )
    thickness_m = max(sides_m.min(), instance.settings.baseline_min_thickness * np.hypot(*sides_m))
    rows, columns = np.nonzero(view.support)
    middle = unproject(view.camera, *np.array([[columns.mean()], [rows.mean()], [depth_m]]))[0]
    vertices = front + is_back[:, None] * thickness_m * unit(middle - view.camera.position_m)
    faces = np.arange(0, len(vertices), 4)[:, None] + np.array([0, 1, 2, 0, 2, 3])
    return Mesh(vertices, faces.reshape(-1, 3)).transformed(
        invert(instance.anchor.world_from_facing)
    )


BASELINES: dict[str, Callable[[FrozenInstance], Mesh]] = {
    "box": box,
    "hull": hull,
    "extrusion": extrusion,
}
