"""Setting each asset on what holds it, clear of all else, by the least rigid move.

Holders go first, and then the larger before the smaller; each keeps clear of those before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert, upright_from
from objecttwin.protocol.contacts.bodies import STEP_M, UNMOVED, ray_lengths_m
from objecttwin.protocol.contacts.measuring import away_from, height_over, rise_onto
from objecttwin.protocol.contacts.scenery import Scenery, Thing
from objecttwin.protocol.contacts.weights import Weight
from objecttwin.protocol.room.model import Room
from objecttwin.protocol.room.panels import UP
from objecttwin.protocol.room.points import Plane

# A simulator's convex pieces stand proud of a mesh by about this share of its size, or this much.
_PROUD_SHARE, _MOST_PROUD_M = 0.01, 0.01
# The farthest move aside, as a share of the asset's size and of what it must get on or out of.
_REACH_SHARE = 0.6
_RINGS, _SPOKES, _HALVINGS = 16, 24, 6
_YAWS_DEG = (0, 5, -5, 12, -12, 25, -25)
# A holder that slopes more is taken to be level, and what hangs is not turned more.
_MOST_SLOPE_RAD = np.radians(15)
# Of the margin that it would have on the floor, so that it does not teeter on an edge.
_MARGIN_SHARE = 0.5
_ALL = ("floor", "wall", "rest", "scan", "instance")


class Grounded(NamedTuple):
    moved_from_world: Floats  # (4, 4), rigid
    evidence: dict[str, Any]


def ground(room: Room, assets: Mapping[str, Mesh]) -> dict[str, Grounded]:
    """Finds a move for each asset, which is given as it stands in the world."""
    scenery = Scenery(room, assets)
    frame = scenery.upright_from_world
    weights = {name: Weight.of(asset.transformed(frame)) for name, asset in assets.items()}

    def place_in_line(name: str) -> tuple[int, bool, float, str]:
        is_standing = not room.holders[name].is_hanging
        return len(room.holders_under(name)), is_standing, -weights[name].size_m, name

    things, found = [*scenery.things], {}
    proud_m = {name: min(_PROUD_SHARE * one.size_m, _MOST_PROUD_M) for name, one in weights.items()}
    for name in sorted(assets, key=place_in_line):
        holder, others = scenery.holder_of(name, things), scenery.others(name, things)
        clearances_m = [proud_m[name] + proud_m.get(one.instance or "", 0) for one in others]
        is_standing = holder is not None and not room.holders[name].is_hanging
        site = _Site(holder, is_standing, others, clearances_m)
        move, unmended = _set_down(weights[name], site, scenery.floor_normal)
        if room.holders[name].kind == "unknown":
            unmended.insert(0, "the capture does not show what holds it")
        moved = weights[name].transformed(move)
        things.append(Thing("instance", name, moved.body))
        shift_m, cosine = moved.centre_m - weights[name].centre_m, (np.trace(move) - 2) / 2
        evidence = {
            "rests_on": room.holders[name].instance or room.holders[name].kind,
            "raised_m": round(float(shift_m[2]), 4) + 0.0,
            "slid_m": round(float(np.hypot(*shift_m[:2])), 4),
            "turned_deg": round(float(np.degrees(np.arccos(np.clip(cosine, -1, 1)))), 2),
            "unmended": unmended,
        }
        found[name] = Grounded(compose(invert(frame), move, frame), evidence)
    return found


@dataclass(frozen=True, eq=False)
class _Site:
    """What an asset must rest on, and keep clear of."""

    holder: Thing | None
    must_balance: bool
    things: Sequence[Thing]
    clearances_m: Sequence[float]

    @property
    def way(self) -> Floats:
        return away_from(self.holder) if self.holder else UP

    @property
    def is_flat(self) -> bool:
        return self.holder is None or self.holder.panel is not None

    def eased(self, *ignored: str) -> "_Site":
        """Asks for no clearance, and lets the asset overlap these kinds of thing."""
        kept = [one for one in self.things if one.kind not in ignored]
        return _Site(self.holder, self.must_balance, kept, [0] * len(kept))

    def landing(self, weight: Weight, shift_m: Floats) -> Floats | None:
        """Moves a shifted asset onto the holder's nearest surface, above it or below."""
        if not self.holder:
            return shift_m
        body, holder, way = weight.body, self.holder.body, self.way
        if panel := self.holder.panel:
            heights_m = ((weight.hull.vertices + shift_m - panel.corners_m[0]) * panel.normal).sum(
                1
            )
            return shift_m + way * (STEP_M - heights_m.min() / (way * panel.normal).sum())
        if (height_m := height_over(body, holder, shift_m, way)) is None:
            return None
        if height_m > 0 and (rise_m := rise_onto(body, holder, shift_m, way)) is not None:
            height_m = min(height_m, -rise_m, key=abs)
        return shift_m + way * (STEP_M - height_m)

    def admits(self, weight: Weight, shift_m: Floats) -> bool:
        # The last to be set down are the likeliest to be in the way.
        for thing, clearance_m in zip(self.things[::-1], self.clearances_m[::-1], strict=True):
            if thing is not self.holder:
                gap_m = 0 if thing.kind == "floor" else clearance_m  # it may be on a thin rug
                is_blocked = weight.body.overlaps(thing.body, shift_m, gap_m)
            else:  # lifted, so as to keep clear of only its sides
                lifted_m, is_tested = (
                    shift_m + 2 * clearance_m * UP,
                    clearance_m and not self.is_flat,
                )
                is_blocked = bool(is_tested) and weight.body.overlaps(
                    thing.body, lifted_m, clearance_m
                )
            if is_blocked:
                return False
        if self.holder is None or self.is_flat or not self.must_balance:
            return True
        margin_m = weight.margin_m(self.holder.body, shift_m)
        return margin_m >= 0 and margin_m >= _MARGIN_SHARE * weight.level_margin_m

    def nearest(self, weight: Weight, reach_m: float) -> Floats | None:
        """Finds the shortest shift that it admits, of those that go less than `reach_m` aside."""
        best, least_m = None, np.inf

        def tried(aside_m: Floats) -> Floats | None:
            shift_m = self.landing(weight, aside_m)
            if shift_m is None or _length(shift_m) >= least_m or not self.admits(weight, shift_m):
                return None
            return shift_m

        for inner_m, ring_m, spokes in _rings(self.way, reach_m):
            # Once it has a place, only one on another level of the holder could be nearer.
            if best is not None and (
                self.is_flat or abs(best[2]) < weight.size_m / 2 or inner_m > weight.size_m
            ):
                break
            found, outer_m = [], ring_m
            for spoke in spokes:
                if (shift_m := tried(outer_m * spoke)) is None:
                    continue
                low_m, high_m = inner_m, outer_m
                for _ in range(_HALVINGS if outer_m else 0):
                    middle_m = (low_m + high_m) / 2
                    if (nearer_m := tried(middle_m * spoke)) is None:
                        low_m = middle_m
                    else:
                        shift_m, high_m = nearer_m, middle_m
                found.append(shift_m)
                if self.is_flat or abs(shift_m[2]) < weight.size_m / 2:  # only a better one counts
                    outer_m = high_m
            if found:
                best = min(found, key=_length)
                least_m = _length(best) - weight.size_m / 4  # or it is not worth another search
        return best

    def reach_m(self, weight: Weight) -> float:
        """Gives how far aside it may go: enough to get onto its holder, or out of an asset."""
        shift_m = self.landing(weight, UNMOVED)
        sizes_m = (
            _length(np.ptp(one.body.box_m, axis=0))
            for one in self.things
            if (one is self.holder and one.instance is not None)
            or (
                one.kind == "instance"
                and shift_m is not None
                and weight.body.overlaps(one.body, shift_m)
            )
        )
        return _REACH_SHARE * (weight.size_m + max(sizes_m, default=0))


def _rings(way: Floats, reach_m: float) -> Iterator[tuple[float, float, Floats]]:
    """Yields ever wider rings across `way`: two radii, and unit vectors."""
    x, y, _ = upright_from(way)[:3, :3]
    turns_rad = np.arange(_SPOKES)[:, None] * 2 * np.pi / _SPOKES
    yield 0, 0, UNMOVED[None]
    for inner_m, outer_m in pairwise(reach_m * np.linspace(0, 1, _RINGS + 1) ** 2):
        yield inner_m, outer_m, np.cos(turns_rad) * x + np.sin(turns_rad) * y


def _set_down(weight: Weight, site: _Site, floor_normal: Floats) -> tuple[Floats, list[str]]:
    """Gives the move, and says what it leaves unmended."""
    unmended, turn, normal = [], np.eye(4), UP
    if site.holder:
        panel = site.holder.panel
        normal = panel.normal if panel else _slope(weight, site.holder, floor_normal)
        turn_rad = weight.turn_to_rest(normal)
        if turn_rad is not None and (site.must_balance or _length(turn_rad) < _MOST_SLOPE_RAD):
            turn = weight.turned(turn_rad)
        elif site.must_balance:
            unmended.append("it has no stable pose")
    level = weight.transformed(turn)
    # What is only scanned gives way first, since it may be noise or a part of this very object.
    for eased in (site, site.eased(), site.eased("rest", "scan"), site.eased(*_ALL)):
        if (move := _least_move(level, eased, normal)) is not None:
            break
    else:
        shift_m = site.landing(level, UNMOVED)
        move = affine(translation=UNMOVED if shift_m is None else shift_m)
        unmended.append("it finds no place on its holder in which it balances")
    if eased is not site:
        body = level.body.transformed(move)
        others = (one for one in site.things if one is not site.holder)
        names = dict.fromkeys(one.name for one in others if body.overlaps(one.body, UNMOVED))
        unmended += [f"it still overlaps {name}" for name in names]
    return compose(move, turn), unmended


def _least_move(weight: Weight, site: _Site, normal: Floats) -> Floats | None:
    """Finds the least shift and turn about `normal` that the site admits."""
    best, least_m, aside_m = None, np.inf, site.reach_m(weight)
    for angle_rad in np.radians(_YAWS_DEG if site.must_balance else (0,)):
        # A turn costs about what it moves the average point.
        cost_m = abs(angle_rad) * weight.size_m / 3
        if cost_m >= aside_m:
            break
        yaw = weight.turned(angle_rad * normal)
        turned = weight.transformed(yaw) if angle_rad else weight
        shift_m = site.nearest(turned, float(np.sqrt(aside_m**2 - cost_m**2)))
        if shift_m is not None and (total_m := np.hypot(_length(shift_m), cost_m)) < least_m:
            best, least_m = compose(affine(translation=shift_m), yaw), total_m
            aside_m = np.hypot(_length(shift_m[:2]), cost_m)
    return best


def _slope(weight: Weight, holder: Thing, floor_normal: Floats) -> Floats:
    """Gives the normal of the holder's surface, under the asset or at the nearest place to it."""
    alone = _Site(holder, False, [holder], [0])
    shift_m = alone.nearest(weight, alone.reach_m(weight))
    if shift_m is None:
        return floor_normal
    points_m = weight.probes_m + shift_m
    points_m[:, 2] = points_m[:, 2].min() + weight.size_m / 8
    lengths_m = ray_lengths_m(points_m, -UP, holder.body)
    is_hit = lengths_m < weight.size_m / 3
    hits_m = points_m[is_hit] - lengths_m[is_hit, None] * UP
    if len(hits_m) < 3:
        return floor_normal
    plane = Plane(floor_normal, float(np.median((hits_m * floor_normal).sum(axis=1))))
    for _ in range(4):
        errors_m = np.abs(plane.heights_m(hits_m))
        plane = plane.refitted(hits_m[errors_m <= np.quantile(errors_m, 0.7)], weight.size_m / 1000)
    return plane.normal if plane.normal[2] > np.cos(_MOST_SLOPE_RAD) else floor_normal


def _length(vector: Floats) -> float:
    return float(np.sqrt((vector**2).sum()))
