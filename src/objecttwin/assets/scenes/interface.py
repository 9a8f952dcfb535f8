"""What aligning and matching a method's scene is given, and what it gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.mesh import Mesh

# What a part is, if no instance's: the room, or something that the inventory does not have.
Fate = Literal["matched", "background", "extra"]


class Part(NamedTuple):
    name: str  # unique in its scene
    mesh: Mesh  # in the scene's own frame


@dataclass(frozen=True, eq=False)
class Stated:
    """What the user says of a scene."""

    world_from_scene: Floats | None = None
    is_scale_known: bool = False  # or else the scene may grow about its own origin
    up: Floats | None = None  # in the scene's frame
    # By part: the instances that it is, or what else.
    overrides: Mapping[str, Sequence[str] | Fate] = field(default_factory=dict)
    shown: Collection[str] = ()  # the instances in the one image that it was made from, if so


class Match(NamedTuple):
    """A part's share in one instance. A part that merges several has a match for each."""

    part: str
    fate: Fate
    instance: str | None = None
    faces: Indices | None = None  # of the part; None for all
    distance_m: float | None = None  # how far it lies from the instance's scan, once aligned


@dataclass(frozen=True, eq=False)
class Solution:
    world_from_scene: Floats  # a similarity
    estimated: Literal["nothing", "scale", "pose_and_scale"]
    matches: Sequence[Match]  # at least one for each part
    doubt: str | None = None  # what speaks against the pose


class Unaligned(Exception):
    """No pose lays the scene on the capture. The message is the scene's note."""
