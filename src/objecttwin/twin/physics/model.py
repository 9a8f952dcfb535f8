"""A scene for a simulator. Every frame has the scene's axes, so a pose is only an origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import Appearance


class Slab(NamedTuple):
    """A static box."""

    centre_m: Floats
    axes: Floats  # (3, 3), a rotation whose last column points out of the surface
    half_m: Floats  # (3,)


@dataclass(frozen=True, eq=False)
class Body:
    """An instance's asset. All but `origin_m`, the middle of its base, is in its own frame."""

    instance: str
    label: str | None
    origin_m: Floats
    is_fixed: bool
    surface: Appearance
    pieces: Sequence[Mesh]  # convex
    fallback: str | None  # why its one piece is its hull
    volume_m3: float
    mass_kg: float
    centre_m: Floats  # of mass
    inertia_kg_m2: Floats  # (3, 3), about that centre


@dataclass(frozen=True, eq=False)
class Statics:
    """All that is no body, about `origin_m`."""

    origin_m: Floats
    floor: Slab | None
    slabs: Sequence[Slab]
    surface: Appearance  # it may have no faces


class Scene(NamedTuple):
    name: str
    bodies: Sequence[Body]
    statics: Statics
