"""An asset as something heavy: the poses in which it rests, and its base. Here z is up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.footprint import outline
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.rotations import rotations
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, transform_points, unit, upright_from
from objecttwin.meshes.mass import solid_of
from objecttwin.protocol.contacts.bodies import Body, ray_lengths_m
from objecttwin.protocol.room.panels import UP
from objecttwin.protocol.room.points import inside_m

# A pose is stable if tipping it this far, any way, does not lower the centre of mass.
_TIP_RAD = np.radians(4)
_TIP_WAYS = 24
# Shares of the size: what is this near to touching is part of the base; what is lost to rounding.
_BASE_SHARE, _LEVEL_SHARE = 0.01, 1e-4
_PROBES = 2000


@dataclass(frozen=True, eq=False)
class Weight:
    body: Body
    centre_m: Floats  # of mass
    hull: Mesh  # convex, wound outward
    probes_m: Floats  # (n, 3): on the surface, with the corners of the hull

    @classmethod
    def of(cls, mesh: Mesh) -> "Weight":
        body = Body.of(mesh)
        hull = _hull(body.mesh.vertices)
        corners_m = hull.vertices[:: 1 + len(hull.vertices) // _PROBES]
        probes_m = np.concatenate([corners_m, sample_surface(mesh, _PROBES).points])
        return cls(body, solid_of(mesh).centre, hull, probes_m)

    def transformed(self, a_from_b: Floats) -> "Weight":
        return Weight(
            self.body.transformed(a_from_b),
            transform_points(a_from_b, self.centre_m),
            self.hull.transformed(a_from_b),
            transform_points(a_from_b, self.probes_m),
        )

    @cached_property
    def size_m(self) -> float:
        """Twice the farthest reach from the centre of mass, which no turn changes."""
        return 2 * float(np.sqrt(((self.hull.vertices - self.centre_m) ** 2).sum(axis=1).max()))

    def turned(self, turn_rad: Floats) -> Floats:
        """Gives the (4, 4) turn about the centre of mass, for a rotation vector."""
        turn = affine(rotations(turn_rad[None])[0])
        return affine(turn[:3, :3], self.centre_m - transform_points(turn, self.centre_m))

    def turn_to_rest(self, normal: Floats) -> Floats | None:
        """Finds the least turn, as a rotation vector, after which it lies stably on a plane."""
        corners_m = self.hull.vertices - self.centre_m
        a, b, c = corners_m[self.hull.faces].transpose(1, 0, 2)
        across = np.cross(b - a, c - a)
        # The centre of mass is over a face if it is on the inner side of each of its edges.
        shares = np.array(
            [(np.cross(*edge) * across).sum(axis=1) for edge in [(a, b), (b, c), (c, a)]]
        )
        areas = (across**2).sum(axis=1)
        downs = unit(across[(shares.min(axis=0) >= -1e-6 * areas) & (areas > 0)])
        cosines = -(downs * normal).sum(axis=1)
        for at in np.argsort(-cosines.round(9), kind="stable"):
            if self._is_stable(corners_m, downs[at]):
                axis = np.cross(normal, downs[at])
                sine = np.sqrt((axis**2).sum())
                axis = axis / sine if sine > 1e-9 else upright_from(normal)[0, :3]
                return np.asarray(axis * np.arctan2(sine, cosines[at]))
        return None

    def margin_m(self, holder: Body, shift_m: Floats) -> float:
        """Gives how far the centre of mass lies inside the base; negative outside it.

        The base is the outline of what touches the holder, once `shift_m` has set it down there.
        """
        band_m = _BASE_SHARE * self.size_m
        # From a little above, so that a ray which starts on the holder still meets it.
        gaps_m = ray_lengths_m(self.probes_m + shift_m + UP * band_m / 2, -UP, holder, 1.5 * band_m)
        return self._margin_m(self.probes_m[gaps_m < np.inf])

    @cached_property
    def level_margin_m(self) -> float:
        """The margin that it has on a boundless, level plane."""
        heights_m = self.probes_m[:, 2]
        return self._margin_m(
            self.probes_m[heights_m <= heights_m.min() + _BASE_SHARE * self.size_m]
        )

    def _margin_m(self, base_m: Floats) -> float:
        if len(np.unique(base_m[:, :2], axis=0)) < 2:
            return -np.inf
        return float(inside_m(outline(base_m[:, :2]), self.centre_m[None, :2])[0])

    def _is_stable(self, corners_m: Floats, down: Floats) -> bool:
        x, y, z = transform_points(upright_from(down), corners_m).T
        least_m = z.max() - _LEVEL_SHARE * self.size_m
        cos, sin = np.cos(_TIP_RAD), np.sin(_TIP_RAD)
        return all(
            (cos * z + sin * (np.cos(turn) * x + np.sin(turn) * y)).max() >= least_m
            for turn in np.arange(_TIP_WAYS) * 2 * np.pi / _TIP_WAYS
        )


def _hull(points: Floats) -> Mesh:
    middle = points.mean(axis=0)
    try:
        found = ConvexHull(points - middle)
    except QhullError:  # it is flat, or a lone triangle
        found = ConvexHull(np.tile(points - middle, (2, 1)), qhull_options="QJ")
    hull = Mesh(points, found.simplices % len(points))
    is_inward = (hull.area_normals() * found.equations[:, :3]).sum(axis=1) < 0
    faces = np.where(is_inward[:, None], hull.faces[:, ::-1], hull.faces)
    return Mesh(points, faces).select(np.ones(len(faces), bool))
