"""Placing an asset at an anchor. Nothing is fitted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.base.errors import InputError
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.points import moved
from objecttwin.geometry.transforms import (
    affine,
    compose,
    invert,
    transform_points,
    upright_from,
    yaw,
)
from objecttwin.protocol.anchor import Anchor, describe
from objecttwin.protocol.yaw import choose_yaw

# Beyond this, the 12 digits that `rounded` keeps move an asset by a thousandth of its extent.
_FARTHEST_EXTENTS = 100_000_000


class Placements(NamedTuple):
    world_from_asset: dict[str, Floats]  # by endpoint
    yaw_ambiguous: bool


def place(anchor: Anchor, asset: Mesh, asset_up: ArrayLike, settings: Protocol) -> Placements:
    """Gives the asset's `anchor` and `bounds_anchor` placements."""
    upright_from_asset = upright_from(asset_up)
    ours, theirs = describe(moved(asset, upright_from_asset)), anchor.scan
    if np.abs(ours.centroid).max() > _FARTHEST_EXTENTS * ours.extent:
        raise InputError(
            f"lies over {_FARTHEST_EXTENTS:,} times its size from its origin, too far to be placed "
            "exactly. Centre it, and export it again."
        )
    turn = choose_yaw(ours, theirs, anchor.toward_camera_rad, settings)
    fitted = compose(yaw(turn.angle_rad), affine(np.eye(3) * theirs.extent / ours.extent))

    def matching(our_point: Floats, their_point: Floats) -> Floats:
        shift = their_point - transform_points(fitted, our_point[None])[0]
        world_from_upright = invert(upright_from(anchor.up))
        return compose(world_from_upright, affine(translation=shift), fitted, upright_from_asset)

    by_centroid = matching(ours.centroid, theirs.centroid)
    by_box = matching(ours.bounds_centre, theirs.bounds_centre)
    return Placements({"anchor": by_centroid, "bounds_anchor": by_box}, turn.ambiguous)


def rounded(world_from_asset: Floats) -> Floats:
    """Drops the last bits, in which maths libraries differ. It keeps 12 digits, and nanometres."""
    linear = world_from_asset[:3, :3]
    decimals = 11 - int(np.floor(np.log10(np.abs(linear).max())))
    return affine(linear.round(decimals), world_from_asset[:3, 3].round(9)) + 0.0
