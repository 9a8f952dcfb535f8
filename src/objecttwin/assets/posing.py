"""From a generator's mesh to its placement at each endpoint."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.assets.debris import find_debris
from objecttwin.assets.up_advice import declared_up
from objecttwin.formats.fields import Vector
from objecttwin.generators.keys import Generator
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.points import moved
from objecttwin.geometry.transforms import affine, compose, invert, upright_from
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.placement import Placements, place


class PosedAsset(NamedTuple):
    mesh: Mesh
    world_from_asset: dict[str, Floats]  # by endpoint
    yaw_ambiguous: bool | None
    debris: str | None


def pose_asset(
    instance: FrozenInstance,
    mesh: Mesh,
    generator: Generator,
    own_up: Vector | None = None,
    own_pose: Sequence[float] | None = None,
    m_per_unit: float | None = None,
) -> PosedAsset:
    """Places a mesh at each endpoint.

    `own_up` is this asset's, where a sheet gives one, and `own_pose` its scene's alignment.
    `m_per_unit` is the capture's scale, if it has one.
    """
    given = world_from_given(instance, generator, own_pose, m_per_unit)
    if declared := declared_up(generator, own_up):
        up = np.array(declared)
    else:
        assert given is not None
        up = instance.anchor.up_in(given)
    debris = None
    if not generator.baseline:
        found = find_debris(mesh, up)
        debris = found.note or None
        if debris and generator.remove_debris:
            mesh, debris = mesh.select(~found.faces), f"removed: {debris}"
    placed, ambiguous = place_asset(instance, mesh, up, generator.mirrored)
    if given is not None:
        placed["as_given"] = given
    return PosedAsset(mesh, placed, ambiguous, debris)


def place_asset(instance: FrozenInstance, mesh: Mesh, up: Floats, mirrored: bool) -> Placements:
    """Places a mesh at both anchors, flipped back if it is a mirror image."""
    unmirror, upstanding = np.eye(4), mesh
    if mirrored:  # left to right
        upright = upright_from(up)
        unmirror = compose(invert(upright), affine(np.diag([-1, 1, 1])), upright)
        upstanding = moved(mesh, unmirror)
    placed, ambiguous = place(instance.anchor, upstanding, up, instance.settings)
    return Placements({name: compose(one, unmirror) for name, one in placed.items()}, ambiguous)


def world_from_given(
    instance: FrozenInstance,
    generator: Generator,
    own_pose: Sequence[float] | None,
    m_per_unit: float | None,
) -> Floats | None:
    """Gives the placement that a mesh comes with, if any."""
    given = np.reshape(own_pose, (4, 4)) if own_pose else _world_from_frame(instance, generator)
    if given is not None and m_per_unit and generator.unit == "capture":
        return compose(given, affine(np.eye(3) * m_per_unit))
    return given


def _world_from_frame(instance: FrozenInstance, generator: Generator) -> Floats | None:
    if generator.frame == "source_camera":
        return invert(instance.color_from_world)
    return np.eye(4) if generator.frame == "world" else None
