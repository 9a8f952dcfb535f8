"""Telling from the capture what holds each instance. Here z is up.

Scans are partial: legs are hidden or lost, and nobody sees the table under a vase. So an instance
stands on the highest surface that lies round its base, however far below, unless it plainly hangs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.footprint import outline
from objecttwin.protocol.room.depth import Views
from objecttwin.protocol.room.model import Holder, Panel
from objecttwin.protocol.room.panels import UP, is_over, plane_of
from objecttwin.protocol.room.points import Cloud, Plane, area_m2, inside_m

_LEVEL_COSINE = 0.8
# A surface that an instance does not touch holds it only if it has this share of its footprint.
_LEAST_AREA_SHARE = 0.5
# Nothing that stands is hidden up to here.
_OVERHEAD_M = 1.2
# What is this flat against a wall, and this far over anything, hangs even if its lower edge is hid.
_FLAT_M, _FLAT_GAP_M = 0.15, 0.3
# What is as flat and this tall, like a door, would not stand by itself.
_FLAT_TALL_M = 0.6
_SEEN_SHARE = 0.7
_PROBES = 200


class Ledge(NamedTuple):
    """The level surface under an instance, which the instance itself hid from the scan."""

    plane: Plane
    corners_m: Floats  # (n, 2), convex


class Holding(NamedTuple):
    holder: Holder
    ledge: Ledge | None = None  # on an instance, or on the rest


@dataclass(frozen=True, eq=False)
class Surroundings:
    scans: Mapping[str, Cloud]
    rest: Cloud
    floor: Panel | None
    walls: Sequence[Panel]
    views: Views

    def holding(self, name: str) -> Holding:
        scan_m, tolerance_m = self.scans[name].points_m, self.views.tolerance_m
        footprint_m, bottom_m = outline(scan_m[:, :2]), _bottom_m(scan_m)
        middle_m = scan_m[:, :2].mean(axis=0, keepdims=True)
        under, level_m = Holding(Holder("unknown")), -np.inf
        if self.floor:
            under, level_m = Holding(Holder("floor")), plane_of(self.floor).lifted(middle_m)[0, 2]
        floor_m = level_m
        # Only what reaches lower can hold it, so no two hold each other.
        others = {
            Holder("instance", other): cloud
            for other, cloud in self.scans.items()
            if _bottom_m(cloud.points_m) < bottom_m - tolerance_m / 4
        }
        for holder, cloud in (others | {Holder("rest"): self.rest}).items():
            # An instance wins a tie with the rest, which may hold scraps of it.
            above_m = level_m + (tolerance_m if holder.kind == "rest" else tolerance_m / 4)
            if ledge := self._ledge(scan_m, footprint_m, cloud, above_m):
                under, level_m = Holding(holder, ledge), ledge.plane.lifted(middle_m)[0, 2]
        gap_m = bottom_m - level_m
        is_overhead = self.floor is not None and bottom_m - floor_m > _OVERHEAD_M
        is_clear = gap_m > 2 * tolerance_m and self._is_clear_under(scan_m, bottom_m, gap_m)
        is_high = gap_m > max(2 * tolerance_m, _FLAT_GAP_M)
        is_tall = scan_m[:, 2].max() - bottom_m > _FLAT_TALL_M
        for wall in self.walls:
            out_m = plane_of(wall).heights_m(scan_m)
            if np.abs(out_m).min() < 2 * tolerance_m and is_over(wall, scan_m, _FLAT_GAP_M).any():
                is_flat = np.quantile(out_m, 0.98) < _FLAT_M
                if is_clear or (is_high and (is_flat or is_overhead)) or (is_flat and is_tall):
                    return Holding(Holder("wall"))
        if is_clear and is_overhead:
            return Holding(Holder("wall" if self._is_beside_rest(scan_m) else "ceiling"))
        return under

    def _ledge(
        self, scan_m: Floats, footprint_m: Floats, cloud: Cloud, above_m: float
    ) -> Ledge | None:
        """Finds the cloud's highest level that the scan can stand on, over the height `above_m`."""
        tolerance_m, bottom_m = self.views.tolerance_m, _bottom_m(scan_m)
        width_m = np.ptp(footprint_m, axis=0).max()
        z_m = cloud.points_m[:, 2]
        is_level = np.abs(cloud.normals[:, 2]) > _LEVEL_COSINE
        level_m = cloud.points_m[is_level & (z_m > above_m) & (z_m < bottom_m + tolerance_m)]
        outside_m = -inside_m(footprint_m, level_m[:, :2])
        is_round = outside_m < width_m / 2 + 4 * tolerance_m
        level_m, outside_m = level_m[is_round], outside_m[is_round]
        middle_m = scan_m[:, :2].mean(axis=0, keepdims=True)
        least = max(4, (2 * tolerance_m) ** 2 / cloud.area_each_m2)
        while len(level_m) >= least:
            top_m = level_m[:, 2].max()
            height_m = np.median(level_m[level_m[:, 2] > top_m - tolerance_m, 2])
            on = np.abs(level_m[:, 2] - height_m) < tolerance_m / 2
            if np.count_nonzero(on) >= least and outside_m[on].min() < 3 * tolerance_m:
                corners_m = outline(level_m[on, :2])
                is_touched = bottom_m - height_m < 2 * tolerance_m
                seen_m2 = np.count_nonzero(on) * cloud.area_each_m2
                share = min(area_m2(corners_m), 4 * seen_m2) / max(area_m2(footprint_m), 1e-12)
                is_wide = share > _LEAST_AREA_SHARE * (0.5 if is_touched else 1)
                if is_wide and inside_m(corners_m, middle_m)[0] > -tolerance_m * is_touched:
                    close = on & (outside_m < width_m / 4 + 2 * tolerance_m)
                    base_m = scan_m[scan_m[:, 2] < bottom_m + tolerance_m, :2]
                    return Ledge(
                        Plane(UP, height_m).refitted(level_m[on], 2 * tolerance_m),
                        outline(np.concatenate([level_m[close, :2], base_m])),
                    )
            lower = level_m[:, 2] < top_m - tolerance_m / 2
            level_m, outside_m = level_m[lower], outside_m[lower]
        return None

    def _is_clear_under(self, scan_m: Floats, bottom_m: float, gap_m: float) -> bool:
        """Tells whether the views show nothing just under a scan: no legs, and nothing in front."""
        tolerance_m = self.views.tolerance_m
        probes_m = scan_m[:: 1 + len(scan_m) // _PROBES].copy()
        drop_m = min(3 * tolerance_m, gap_m / 2)
        probes_m[:, 2] = bottom_m - drop_m
        at, past = self.views.sightings(probes_m)
        on_wall = np.zeros(len(probes_m), bool)
        for wall in self.walls:
            on_wall |= np.abs(plane_of(wall).heights_m(probes_m)) < tolerance_m
        rest_m = self.rest.points_m
        slab_m = rest_m[np.abs(rest_m[:, 2] - bottom_m + drop_m) < tolerance_m / 2]
        has_legs = (inside_m(outline(scan_m[:, :2]), slab_m[:, :2]) > 0).any()
        return bool(((past > at) | (on_wall & (at > 0))).mean() > _SEEN_SHARE and not has_legs)

    def _is_beside_rest(self, scan_m: Floats) -> bool:
        """Tells whether a scan touches something upright: a wall that was too little seen."""
        rest_m = self.rest.points_m[np.abs(self.rest.normals[:, 2]) < 0.5]
        rest_m = rest_m[(rest_m[:, 2] > scan_m[:, 2].min()) & (rest_m[:, 2] < scan_m[:, 2].max())]
        outside_m = -inside_m(outline(scan_m[:, :2]), rest_m[:, :2])
        return bool((outside_m < 2 * self.views.tolerance_m).any())


def _bottom_m(scan_m: Floats) -> float:
    return float(np.quantile(scan_m[:, 2], 0.002))
