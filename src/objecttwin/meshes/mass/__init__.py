"""The solid that a mesh bounds: its volume, centre of mass and inertia.

Signed volumes need a closed, consistently wound surface, which scans and generated meshes seldom
are. So points fill the mesh's box, and one is inside if the surface winds round it along most rays.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import transform_points
from objecttwin.meshes.mass.rays import count_winding_rays

_POINTS, _SURFACE_POINTS, _LINES = 65_536, 8_192, 8
_SHEET = 1e-3  # a sheet's thickness, as a share of its box's diagonal


class Solid(NamedTuple):
    """A body of even density, in its mesh's frame and units."""

    volume: float
    centre: Floats  # (3,)
    inertia: Floats  # (3, 3), about the centre, per unit of mass

    def transformed(self, a_from_b: Floats) -> "Solid":
        """Gives the solid under any affine map: stretched, sheared or mirrored."""
        linear = a_from_b[:3, :3]
        spread = np.trace(self.inertia) / 2 * np.eye(3) - self.inertia
        return Solid(
            self.volume * abs(float(np.linalg.det(linear))),
            transform_points(a_from_b, self.centre[None])[0],
            _inertia(np.einsum("ij,jk,lk->il", linear, spread, linear)),
        )


def solid_of(mesh: Mesh) -> Solid:
    """Measures a mesh that has an area. It may be holed, doubled, inside out or cross itself.

    One that holds less than a sheet of its area would is made up to that, evenly over its surface.
    """
    mesh = _without_doubles(mesh)
    surface = sample_surface(mesh, _SURFACE_POINTS)
    axes, low, high = _box(mesh, surface.points)
    shares = qmc.Sobol(3, scramble=False).random(_POINTS) + 0.5 / _POINTS
    points = np.einsum("ni,ij->nj", low + shares * (high - low), axes)
    inner = points[is_inside(mesh, points)]
    volume_each = float(np.prod(high - low)) / _POINTS
    sheet = surface.area_each * _SURFACE_POINTS * _SHEET * float(np.linalg.norm(high - low))
    lacking = max(sheet - len(inner) * volume_each, 0.0)
    points = np.vstack([inner, surface.points])
    volumes = np.repeat([volume_each, lacking / _SURFACE_POINTS], [len(inner), _SURFACE_POINTS])
    centre = np.average(points, axis=0, weights=volumes)
    spread = np.einsum("n,ni,nj->ij", volumes / volumes.sum(), points - centre, points - centre)
    return Solid(float(volumes.sum()), centre, _inertia(spread))


def _inertia(spread: Floats) -> Floats:
    return np.trace(spread) * np.eye(3) - spread


def _without_doubles(mesh: Mesh) -> Mesh:
    """Keeps one of the faces that share their corners, whose windings might cancel."""
    shares = (mesh.vertices - mesh.vertices[0]) / np.ptp(mesh.vertices, axis=0).max()
    marks = np.sin((shares * np.sqrt([2e6, 3e6, 5e6])).sum(axis=1))  # a hash of each place
    _, firsts = np.unique(np.sort(marks[mesh.faces], axis=1).sum(axis=1), return_index=True)
    firsts.sort()
    return mesh.select(firsts[face_areas(mesh)[firsts] > 0].astype(np.int32))


def _box(mesh: Mesh, surface_points: Floats) -> tuple[Floats, Floats, Floats]:
    """Gives the axes, as rows, and the ends of a box: the principal one if it is far smaller."""
    about = surface_points - surface_points.mean(axis=0)
    principal = np.linalg.eigh(np.einsum("ni,nj->ij", about, about))[1].T.round(6)
    plain, turned = (np.einsum("ij,nj->in", one, mesh.vertices) for one in (np.eye(3), principal))
    if np.ptp(turned, axis=1).prod() < np.ptp(plain, axis=1).prod() / 2:
        return np.linalg.inv(principal).T, turned.min(axis=1), turned.max(axis=1)
    return np.eye(3), plain.min(axis=1), plain.max(axis=1)


def is_inside(mesh: Mesh, points: Floats) -> Mask:
    """Marks the points round which the surface winds, along most rays."""
    winding = np.zeros(len(points), np.int32)
    for line in range(_LINES):
        # A spiral spreads the lines evenly, and none runs along an axis.
        z, turn = (line + 0.5) / _LINES, 0.3 + line * np.pi * (3 - np.sqrt(5))
        cos, sin, reach = np.cos(turn), np.sin(turn), np.sqrt(1 - z * z)
        frame = np.array(
            [[z * cos, z * sin, -reach], [-sin, cos, 0], [reach * cos, reach * sin, z]]
        )
        count_winding_rays(mesh.vertices, mesh.faces, points, frame, winding)
    return winding > _LINES
