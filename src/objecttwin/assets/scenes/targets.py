"""The instances as the search sees them: clouds in the *level frame*, in metres and with z up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.clouds import Gaps, Outline, draw, gaps, posed
from objecttwin.assets.scenes.kernels.registering import ALONG, CROSSED
from objecttwin.assets.scenes.sight import Sight
from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.transforms import affine, compose, invert, upright_from
from objecttwin.protocol.instance import FrozenInstance

_POINTS = 1024
# How many points are asked for a partner, and among how many.
ASKED, OFFERED = 160, 512
# The distances at which a surface counts as half missed, and as half exact, in scan extents.
_REACH, _CLOSE = 0.08, 0.015
# A shift of this many extents leaves a third of an agreement, as does a stretch whose logarithm is
# this. Either leaves no more than `_MOVED`.
_SHIFT, _STRETCH, _MOVED = 0.5, 0.9, 0.9
_SLIDING = 0.8, 3  # the extents, in the scan's, of a surface that is tried at a shift alone
_HIDDEN = 0.25  # how much a point that is far from the scan counts, if no view could see it


class Agreement(NamedTuple):
    """How a surface agrees with a scan. All run from 0 to 1."""

    recall: float  # of the scan
    precision: float  # of the surface, with less regard to what is hidden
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
        self._sight = Sight(instance, invert(level_from_world))

    def agreement(self, cloud: Floats) -> Agreement:
        ours = gaps(self.cloud[:ASKED], cloud[:OFFERED], self.reach)
        near, is_near = (
            self._near(ours),
            self._near(gaps(cloud[:ASKED], self.cloud[:OFFERED], self.reach)),
        )
        exact = near / (1 + ours.across2 / (_CLOSE * self.extent) ** 2)
        is_seen = self._sight.clearance_m(cloud[:ASKED]) > -self.instance.tolerance_m
        missed = (1 - is_near) * np.where(is_seen, 1, _HIDDEN)
        return Agreement(near.mean(), is_near.sum() / (is_near + missed).sum(), exact)

    def lenient_agreement(self, cloud: Floats, outline: Outline, slack_m: float) -> Agreement:
        """Gives the best of a surface's agreement where it is and, at a price, once it is moved
        onto the scan. A move costs less in a layout with more slack."""
        best = found = self.agreement(cloud)
        tolerance_m = np.hypot(_SHIFT * min(self.extent, outline.extent), slack_m)
        moves = [(self.centre - outline.centre, self.outline.sizes / outline.sizes)]
        if _SLIDING[0] < outline.extent / self.extent < _SLIDING[1] and 0.15 < found.fit < 0.6:
            moves.append((self._slide(cloud), np.ones(2)))
        for shift, (wide, high) in moves:
            price = ((shift / tolerance_m) ** 2).sum() + (
                (np.log([wide, high]) / _STRETCH) ** 2
            ).sum()
            left = float(_MOVED * np.exp(-price))
            if 0.85 * left > max(best.fit, 0.2):
                points = (cloud[:OFFERED, :3] - outline.centre) * (wide, wide, high)
                moved = self.agreement(
                    np.hstack([points + outline.centre + shift, cloud[:OFFERED, 3:]])
                )
                if left * moved.fit > best.fit:
                    best = Agreement(left * moved.recall, left * moved.precision, found.exact)
        return best

    def partners_in(self, cloud: Floats) -> tuple[Integers, Floats]:
        """Gives the partners of the scan's first points, and how well each agrees."""
        found = gaps(self.cloud[:ASKED], cloud[: 4 * OFFERED], self.reach)
        return found.partners, self._near(found)

    def seen_through(self, cloud: Floats) -> float:
        """Gives the share of a cloud that lies where a view saw empty space."""
        return float((self._sight.clearance_m(cloud[:ASKED]) > self.instance.tolerance_m).mean())

    def _slide(self, cloud: Floats) -> Floats:
        """Gives the shift that lays a surface on the scan, which may be a small part of it."""
        scan = self.cloud[:64].copy()
        for _ in range(4):
            partners = gaps(scan, cloud[:OFFERED], 2 * self.reach).partners
            scan[:, :3] += 1.5 * (cloud[partners, :3] - scan[:, :3]).mean(axis=0)
        return self.cloud[0, :3] - scan[0, :3]

    def _near(self, found: Gaps) -> Floats:
        squared = (1 - ALONG) * found.across2 + ALONG * found.whole2
        return (CROSSED + (1 - CROSSED) * found.cosine2) / (1 + squared / self.reach**2)


def level_frame(instances: Sequence[FrozenInstance]) -> Floats:
    """Gives `level_from_world`, whose origin is amid the instances."""
    middle = np.mean([one.anchor.scan.centroid for one in instances], axis=0)
    return compose(affine(translation=-middle), upright_from(instances[0].anchor.up))
