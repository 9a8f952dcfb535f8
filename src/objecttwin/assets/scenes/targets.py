"""The instances as the search sees them: clouds in the *level frame*, in metres and with z up."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.clouds import Gaps, Outline, draw, gaps, posed
from objecttwin.assets.scenes.kernels.registering import ALONG, CROSSED
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import pixels_hit
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.transforms import affine, compose, invert, transform_points, upright_from
from objecttwin.protocol.instance import FrozenInstance, FrozenView

_POINTS = 1024
# How many points are asked for a partner, and among how many.
ASKED, OFFERED = 160, 512
# The distances at which a surface counts as half missed, and as half exact, in scan extents.
_REACH, _CLOSE = 0.08, 0.015
# A shift of this many extents leaves a third of an agreement, as does a stretch whose logarithm is
# this. Either leaves no more than `_MOVED`.
_SHIFT, _STRETCH, _MOVED = 0.5, 0.9, 0.9


class Agreement(NamedTuple):
    """How a surface agrees with a scan. All run from 0 to 1."""

    recall: float  # of the scan
    precision: float  # of the surface, whose hidden sides no scan has
    exact: Floats  # for each of the scan's first points, whether the surface passes through it

    @property
    def fit(self) -> float:
        return float(self.recall**0.6 * self.precision**0.4)


class Target:
    def __init__(self, instance: FrozenInstance, level_from_world: Floats) -> None:
        areas = face_areas(instance.scan)
        self.instance, self.area = instance, float(areas.sum())
        self.cloud = posed(level_from_world, draw(instance.scan, areas, _POINTS)[0])
        self.outline = Outline.of(self.cloud)
        self.centre, self.extent = self.outline.centre, self.outline.extent
        self.reach = _REACH * self.extent
        self._world_from_level = invert(level_from_world)

    def agreement(self, cloud: Floats) -> Agreement:
        ours = gaps(self.cloud[:ASKED], cloud[:OFFERED], self.reach)
        theirs = gaps(cloud[:ASKED], self.cloud[:OFFERED], self.reach)
        near = self._near(ours)
        exact = near / (1 + ours.across2 / (_CLOSE * self.extent) ** 2)
        return Agreement(near.sum() / ASKED, self._near(theirs).mean(), exact)

    def lenient_agreement(self, cloud: Floats, outline: Outline, slack_m: float) -> Agreement:
        """Gives the better of a surface's agreement where it is and, at a price, once it is moved
        and stretched to the scan's outline. A move costs less in a layout with more slack."""
        found, shift = self.agreement(cloud), self.centre - outline.centre
        tolerance = np.hypot(_SHIFT * min(self.extent, outline.extent), slack_m)
        wide, high = self.outline.sizes / outline.sizes
        price = (shift * shift).sum() / tolerance**2 + (np.log([wide, high]) ** 2).sum() / _STRETCH**2
        left = float(_MOVED * np.exp(-price))
        if 0.85 * left > max(found.fit, 0.2):
            points = (cloud[:OFFERED, :3] - outline.centre) * (wide, wide, high) + self.centre
            moved = self.agreement(np.hstack([points, cloud[:OFFERED, 3:]]))
            if left * moved.fit > found.fit:
                return Agreement(left * moved.recall, left * moved.precision, found.exact)
        return found

    def seen_through(self, cloud: Floats) -> float:
        """Gives the share of a cloud that lies where a source or evidence view saw empty space."""
        points, is_empty = cloud[:ASKED, :3], np.zeros(min(len(cloud), ASKED), bool)
        for view, camera_from_level in self._views:
            seen = transform_points(camera_from_level, points)
            at, u, v = pixels_hit(view.camera.intrinsics, seen, view.support.shape)
            is_empty[at] |= seen[at, 2] + self.instance.tolerance_m < view.depth.metres((v, u))
        return float(is_empty.mean())

    @cached_property
    def _views(self) -> list[tuple[FrozenView, Floats]]:
        return [
            (view, compose(view.camera.camera_from_world, self._world_from_level))
            for view in self.instance.views
            if view.role != "novel"
        ]

    def _near(self, found: Gaps) -> Floats:
        squared = (1 - ALONG) * found.across2 + ALONG * found.whole2
        return (CROSSED + (1 - CROSSED) * found.cosine2) / (1 + squared / self.reach**2)


def level_frame(instances: Sequence[FrozenInstance]) -> Floats:
    """Gives `level_from_world`, whose origin is amid the instances."""
    middle = np.mean([one.anchor.scan.centroid for one in instances], axis=0)
    return compose(affine(translation=-middle), upright_from(instances[0].anchor.up))
