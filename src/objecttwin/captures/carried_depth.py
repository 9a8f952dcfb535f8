"""Depth carried from one frame into another, to test the cameras with no scan.

As in the agreement test, a carried point is confirmed where the other frame measured it too, and
contradicted where that frame saw through it.
"""

from typing import NamedTuple, Self

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.camera import DepthImage, pixels_hit, project, rays

# Of the depth, so that no unit gains by making the scene small.
TOLERANCE_SHARE = 0.025
LEAST_AGREEMENT, _LEAST_SHARED = 0.8, 0.1


def grid_points(depth: DepthImage, intrinsics: Floats, columns: int) -> Floats:
    """Gives the (n, 3) measured points of a grid about this wide, in the camera's frame."""
    step = max(max(depth.values.shape) // columns, 1)
    depth_m = depth.metres(np.s_[step // 2 :: step, step // 2 :: step])
    v, u = np.nonzero(depth_m)
    return rays(intrinsics, u * step + step // 2, v * step + step // 2) * depth_m[v, u, None]


def shares_behind(
    points: Floats, depth: DepthImage, intrinsics: Floats, *, between_pixels: bool = False
) -> Floats:
    """Measures how far (n, 3) points in a camera's frame lie behind its depth, as a share of it.

    It is NaN where nothing was measured. `between_pixels` is finer on a plane, and blends edges.
    """
    shape, behind = depth.values.shape, np.full(len(points), np.nan)

    def inverse(v: Integers, u: Integers) -> Floats:
        depth_m = depth.metres((v, u)).astype(float)
        return 1 / np.where(depth_m > 0, depth_m, np.nan)

    if between_pixels:  # on a plane, inverse depth is linear
        with np.errstate(all="ignore"):
            places = np.array(project(intrinsics, points))
        is_inside = (places >= 0) & (places < [[shape[1] - 1], [shape[0] - 1]])
        at = np.flatnonzero((points[:, 2] > 0) & is_inside.all(axis=0))
        (u, v), (right, down) = places[:, at].astype(int), places[:, at] % 1
        upper, lower = (
            inverse(row, u) * (1 - right) + inverse(row, u + 1) * right for row in (v, v + 1)
        )
        found = upper * (1 - down) + lower * down
    else:
        at, u, v = pixels_hit(intrinsics, points, shape)
        found = inverse(v, u)
    behind[at] = points[at, 2] * found - 1
    return behind


class Overlap(NamedTuple):
    """Shares of the carried points."""

    confirmed: float
    contradicted: float

    @classmethod
    def of(cls, behind: Floats) -> Self:
        """Counts what `shares_behind` gives."""
        kinds = np.abs(behind) <= TOLERANCE_SHARE, behind < -TOLERANCE_SHARE
        return cls(*(int(one.sum()) / (len(behind) or 1) for one in kinds))

    @property
    def agreement(self) -> float:
        return self.confirmed / (self.confirmed + self.contradicted or 1)

    @property
    def fit(self) -> float:
        """Scores a reading, so that neither looking away nor hiding points helps."""
        return self.confirmed * self.agreement

    @property
    def is_shared(self) -> bool:
        return self.confirmed + self.contradicted >= _LEAST_SHARED

    @property
    def passes(self) -> bool:
        return self.is_shared and self.agreement >= LEAST_AGREEMENT
