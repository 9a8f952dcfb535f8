"""A room as bodies, in a frame with z up and its origin among the instances."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, transform_points, upright_from
from objecttwin.protocol.contacts.bodies import Body
from objecttwin.protocol.room.model import Panel, Room
from objecttwin.protocol.room.panels import UP, is_over

# The floor and the walls are solid this far back. The floor goes on as far beyond what was seen.
_SLAB_M, _BEYOND_M = 5.0, 20.0
# A wall that is farther from a scan is not the one that it hangs on.
_TOUCHED_M = 0.3
_SLAB_FACES = np.array(
    [(0, 1, 2), (0, 2, 3), (4, 6, 5), (4, 7, 6)]
    + [(at, at + 4, (at + 1) % 4) for at in range(4)]
    + [(at + 4, (at + 1) % 4 + 4, (at + 1) % 4) for at in range(4)]
)


class Thing(NamedTuple):
    """Something in the way. A `scan` stands in for an instance that has no asset."""

    kind: str  # floor, wall, rest, scan or instance
    instance: str | None
    body: Body
    panel: Panel | None = None

    @property
    def name(self) -> str:
        return self.kind if self.instance is None else self.instance


class Scenery:
    """What stands still, given which instances have an asset."""

    def __init__(self, room: Room, placed: Collection[str]) -> None:
        self.room = room
        middles_m = [scan.vertices.mean(axis=0) for scan in room.scans.values()]
        to_middle = affine(translation=-np.mean(middles_m or [np.zeros(3)], axis=0).round())
        self.upright_from_world = frame = compose(upright_from(room.up), to_middle)
        self._scans = {name: scan.transformed(frame) for name, scan in room.scans.items()}
        self.things = [self._slab("floor", room.floor, _BEYOND_M)] if room.floor else []
        self.floor_normal = next((one.panel.normal for one in self.things if one.panel), UP)
        self.things += [self._slab("wall", wall, 0) for wall in room.walls]
        if len(room.rest.faces):
            self.things.append(Thing("rest", None, Body.of(room.rest.transformed(frame), True)))
        self.things += [
            Thing("scan", name, Body.of(self._scans[name], is_open=True))
            for name in room.solid_scans(placed, moving=placed)
        ]

    def others(self, name: str, things: Iterable[Thing]) -> list[Thing]:
        """Leaves out an instance itself, and the scans of what it carries."""
        return [
            one
            for one in things
            if one.instance != name
            and not (one.kind == "scan" and name in self.room.holders_under(one.name))
        ]

    def holder_of(self, name: str, things: Collection[Thing]) -> Thing | None:
        """Picks what holds an instance. Of the walls, that is the one nearest to its scan."""
        holder = self.room.holders[name]
        if holder.kind == "instance":
            return next((one for one in things if one.instance == holder.instance), None)
        if holder.kind != "wall":
            return next((one for one in things if one.kind == holder.kind), None)
        scan_m = self._scans[name].vertices
        gaps_m = {
            at: np.abs(((scan_m - panel.corners_m[0]) * panel.normal).sum(axis=1))
            for at, one in enumerate(self.things)
            if one.kind == "wall" and (panel := one.panel) and is_over(panel, scan_m, 0.3).any()
        }
        touched = [at for at in gaps_m if gaps_m[at].min() < _TOUCHED_M]
        return self.things[min(touched, key=lambda at: gaps_m[at].mean())] if touched else None

    def _slab(self, kind: str, panel: Panel, beyond_m: float) -> Thing:
        corners_m = transform_points(self.upright_from_world, panel.corners_m)
        normal: Floats = (self.upright_from_world[:3, :3] * panel.normal).sum(axis=1)
        outward_m = corners_m - corners_m.mean(axis=0)
        shortest_m = np.sqrt(((corners_m[[1, 3]] - corners_m[0]) ** 2).sum(axis=1).min())
        face_m = corners_m + outward_m * 2 * beyond_m / max(shortest_m, 0.1)
        slab = Mesh(np.concatenate([face_m, face_m - _SLAB_M * normal]), _SLAB_FACES)
        return Thing(kind, None, Body.of(slab), Panel(corners_m, normal))
