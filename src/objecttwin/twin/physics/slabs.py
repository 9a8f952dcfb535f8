"""Paving an open, scanned surface with thin boxes.

A simulator collides convex shapes, and the hulls of a room's parts would fill its free space. So
the surface is halved until each patch is flat and has no hole, and a box goes behind each patch.
"""

from collections.abc import Iterator

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.footprint import outline, smallest_rectangle_angle_rad
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import yaw
from objecttwin.twin.physics.model import Slab

# In grains. No patch is halved below `_SMALLEST`, and a hole under one grain is paved over.
_SPACING, _FLAT, _THICKNESS, _SMALLEST = 0.25, 0.2, 0.4, 1.5
_MOST_POINTS, _LEAST_POINTS = 500_000, 4
_LEVEL_COSINE = 0.7


def slabs_of(surface: Mesh, grain_m: float) -> list[Slab]:
    """Paves a surface whose z is up. One too large for its grain gets a coarser one."""
    if not surface.has_area:
        return []
    area_m2 = face_areas(surface).sum()
    grain_m = max(grain_m, np.sqrt(area_m2 / _MOST_POINTS) / _SPACING)
    points_m, normals, _ = sample_surface(surface, int(area_m2 / (_SPACING * grain_m) ** 2) + 1)
    # Tops are paved apart from sides and undersides, which would bevel their edges and sink them.
    facing = np.digitize(normals[:, 2], (-_LEVEL_COSINE, _LEVEL_COSINE))
    return [
        slab
        for way in range(3)
        for slab in _paved(points_m[facing == way], normals[facing == way], grain_m)
    ]


def _paved(points_m: Floats, normals: Floats, grain_m: float) -> Iterator[Slab]:
    if len(points_m) < _LEAST_POINTS:
        return
    middle_m = points_m.mean(axis=0)
    about_m = points_m - middle_m
    axes = np.linalg.eigh(np.einsum("ni,nj->ij", about_m, about_m))[1][:, ::-1]
    # A level box goes underneath, whichever way the scan's faces are wound.
    is_level = abs(axes[2, 2]) > _LEVEL_COSINE
    axes[:, 2] *= np.copysign(1, axes[2, 2] if is_level else (normals * axes[:, 2]).sum())
    axes[:, 1] = np.cross(axes[:, 2], axes[:, 0])
    local_m = np.einsum("ni,ij->nj", about_m, axes)
    is_small = np.ptp(local_m[:, 0]) < _SMALLEST * grain_m
    if is_small or np.abs(local_m[:, 2]).max() < _FLAT * grain_m:
        turn = yaw(smallest_rectangle_angle_rad(outline(local_m[:, :2])))[:3, :3]
        axes, local_m = np.einsum("ij,jk->ik", axes, turn), np.einsum("ni,ij->nj", local_m, turn)
        if is_small or _has_no_hole(local_m[:, :2], grain_m):
            low_m, high_m = local_m.min(axis=0), local_m.max(axis=0)
            high_m[2] = np.median(local_m[:, 2])
            low_m[2] = high_m[2] - _THICKNESS * grain_m
            # The samples stop short of the patch's edges.
            half_m = (high_m - low_m) / 2 + np.array([1, 1, 0]) * _SPACING * grain_m / 4
            yield Slab(middle_m + (axes * (low_m + high_m) / 2).sum(axis=1), axes, half_m)
            return
    along_m = local_m[:, np.ptp(local_m, axis=0).argmax()]
    is_first = along_m < (along_m.min() + along_m.max()) / 2
    for half in (is_first, ~is_first):
        yield from _paved(points_m[half], normals[half], grain_m)


def _has_no_hole(plan_m: Floats, grain_m: float) -> bool:
    cells = np.maximum(np.ptp(plan_m, axis=0) // grain_m, 1).astype(int)
    return bool(cells.prod() < len(plan_m) and np.histogramdd(plan_m, cells.tolist())[0].all())
