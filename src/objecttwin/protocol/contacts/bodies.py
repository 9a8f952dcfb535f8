"""Surfaces that can be moved against each other. They may be open, holed and of any size."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import unit
from objecttwin.protocol.contacts.kernels.sweeping import fit_boxes, sweep

UNMOVED = np.zeros(3)
# The 26 ways out of a cube's middle: up first, which is most often the shortest way out.
WAYS = unit([(x, y, z) for z, x, y in product((1, 0, -1), (0, 1, -1), (0, 1, -1)) if x or y or z])
# A shorter move counts as none.
STEP_M = 1e-5


@dataclass(frozen=True, eq=False)
class Body:
    """A surface whose faces are in the order of its tree. A room's scan `is_open`: it encloses
    nothing, however it surrounds it."""

    mesh: Mesh
    is_open: bool = False

    @classmethod
    def of(cls, mesh: Mesh, is_open: bool = False) -> "Body":
        """Takes a mesh with at least one face."""
        mesh = mesh.select(np.ones(len(mesh.faces), bool))
        middles = sum(mesh.vertices[corner] for corner in mesh.faces.T)
        # Ties would make the k-d tree's halves uneven, and ours are even.
        noise = np.random.RandomState(0).random_sample(np.shape(middles)) * np.ptp(middles) * 1e-9
        order = KDTree(middles + noise, leafsize=1).indices
        return cls(Mesh(mesh.vertices, mesh.faces[order]), is_open)

    def transformed(self, a_from_b: Floats) -> "Body":
        return Body(self.mesh.transformed(a_from_b), self.is_open)

    @cached_property
    def _tree(self) -> tuple[Floats, Indices, Floats32]:
        boxes = np.empty((2 * len(self.mesh.faces) - 1, 6), np.float32)
        fit_boxes(self.mesh.vertices, self.mesh.faces, boxes)
        return self.mesh.vertices, self.mesh.faces, boxes

    @cached_property
    def box_m(self) -> Floats:
        """(2, 3): the least and the greatest corner."""
        return self._tree[2][0].reshape(2, 3).astype(np.float64)

    def spans_m(
        self, still: "Body", shifts_m: Floats, ways: Floats, reach_m: float, clearance_m: float
    ) -> Floats:
        """Gives (n, 2): the travel to the first meeting, and past it. Shifts and ways broadcast."""
        moves = np.empty((2, max(shifts_m.size, ways.size) // 3, 3))
        moves[0], moves[1], spans_m = shifts_m, ways, np.empty((moves.shape[1], 2))
        sweep(self._tree, still._tree, *moves, float(reach_m), float(clearance_m), spans_m)
        return spans_m

    def travel_m(self, still: "Body", shift_m: Floats, way: Floats) -> float:
        """Gives how far it can go before its surface meets the other's; inf if it never does."""
        return float(self.spans_m(still, shift_m, way, np.inf, 0)[0, 0])

    def overlaps(self, still: "Body", shift_m: Floats, clearance_m: float = 0) -> bool:
        """Tells whether the surfaces come within the clearance, or one encloses the other."""
        is_met = self.spans_m(still, shift_m, WAYS[0], 0, clearance_m)[0, 0] == 0
        return bool(is_met) or self._is_nested(still, shift_m)

    def way_out_m(
        self, still: "Body", shift_m: Floats, way: Floats, most_m: float = np.inf
    ) -> float:
        """Gives the least travel that ends an overlap; inf if that is more than `most_m`."""
        gone_m = 0.0
        while gone_m <= most_m:
            here_m = shift_m + gone_m * way
            met_m, parted_m = self.spans_m(still, here_m, way, 0, 0)[0]
            if met_m > 0:
                if not self._is_nested(still, here_m):
                    return gone_m
                parted_m = self.travel_m(still, here_m, way)
            gone_m += float(parted_m) + STEP_M
            if gone_m == np.inf:
                break
        return np.inf

    def penetration_m(self, still: "Body") -> float:
        """Gives the shortest shift that ends an overlap, of `WAYS` and some round the best."""
        if not self.overlaps(still, UNMOVED):
            return 0.0
        # The limit grows, so that no long way is followed to its end before a short one is tried.
        least_m, most_m, best = np.inf, 4 * STEP_M, WAYS[0]
        while least_m == np.inf and most_m < 1e6:
            for way in WAYS:
                if (out_m := self.way_out_m(still, UNMOVED, way, min(least_m, most_m))) < least_m:
                    least_m, best = out_m, way
            most_m *= 8
        for spread in (0.3, 0.15, 0.07, 0.03) if least_m > 4 * STEP_M else ():
            for way in unit(best + spread * WAYS[np.abs((WAYS * best).sum(axis=1)) < 0.5]):
                if (out_m := self.way_out_m(still, UNMOVED, way, least_m)) < least_m:
                    least_m, best = out_m, way
        return least_m - STEP_M

    def _is_nested(self, still: "Body", shift_m: Floats) -> bool:
        """Tells whether one of two surfaces that do not meet has no way out of the other."""
        sides_m = (self.box_m + shift_m - still.box_m).tolist()
        if not still.is_open and min(sides_m[0]) > 0 > max(sides_m[1]):
            rays_m = ray_lengths_m(self.mesh.vertices[0] + shift_m, _MANY_WAYS, still)
        elif not self.is_open and max(sides_m[0]) < 0 < min(sides_m[1]):
            rays_m = ray_lengths_m(still.mesh.vertices[0] - shift_m, -_MANY_WAYS, self)
        else:
            return False
        # Where a ray gets out, that may be through a hole that the whole would not pass.
        return all(
            self.travel_m(still, shift_m, way) < np.inf for way in _MANY_WAYS[rays_m == np.inf]
        )


# Finer than `WAYS`, for a book to find its way out of a shelf that stands at any angle.
_MANY_WAYS = np.concatenate(
    [WAYS, [(np.cos(turn), np.sin(turn), 0) for turn in np.radians(np.arange(5, 360, 10))]]
)
_POINT = Body(Mesh(np.zeros((1, 3)), np.zeros((1, 3), np.int32)))


def ray_lengths_m(points_m: Floats, way: Floats, still: Body, reach_m: float = np.inf) -> Floats:
    """Gives how far each ray goes to the surface; inf if it misses. Points and ways broadcast."""
    return _POINT.spans_m(still, points_m, way, reach_m, 0)[:, 0]
