"""A room, in the world's frame and in metres."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh


class Panel(NamedTuple):
    """A flat rectangle: the floor, or a wall."""

    corners_m: Floats  # (4, 3), in order round it
    normal: Floats  # into the room


class Holder(NamedTuple):
    """What holds an instance. `rest` is scanned surface that is no instance, such as a counter."""

    kind: Literal["floor", "instance", "rest", "wall", "ceiling", "unknown"]
    instance: str | None = None

    @property
    def is_hanging(self) -> bool:
        return self.kind in ("wall", "ceiling")


@dataclass(frozen=True, eq=False)
class Room:
    up: Floats
    floor: Panel | None
    walls: Sequence[Panel]
    rest: Mesh  # all that is neither of those nor an included instance; it may have no faces
    scans: Mapping[str, Mesh]  # by included instance; one stands in for an asset that is missing
    holders: Mapping[str, Holder]  # likewise

    def holders_under(self, name: str) -> list[str]:
        """Lists the instance that holds this one, the one that holds that, and so on."""
        holder = self.holders[name].instance
        return [] if holder is None else [holder, *self.holders_under(holder)]

    def solid_scans(self, placed: Collection[str], moving: Collection[str]) -> list[str]:
        """Lists the instances whose scans stand in for an asset, given those that have one.

        One that rides on a `moving` asset is left out, unless it holds an asset: it would push
        aside or pin what is under it.
        """
        holding = {holder for name in placed for holder in self.holders_under(name)}
        return [
            name
            for name in self.scans
            if name not in placed
            and (name in holding or not any(one in moving for one in self.holders_under(name)))
        ]
