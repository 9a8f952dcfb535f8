"""Rooms that are stated, not found, and shapes to put in them."""

import numpy as np
import trimesh
from support.tiny_study import block

from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.contacts.measuring import contacts
from objecttwin.protocol.contacts.scenery import Scenery
from objecttwin.protocol.contacts.weights import Weight
from objecttwin.protocol.room.model import Holder, Panel, Room
from objecttwin.protocol.room.points import NO_MESH

UP = np.array([0.0, 0, 1])
FLOOR = Panel(np.array([(-3.0, -3, 0), (3, -3, 0), (3, 3, 0), (-3, 3, 0)]), UP)
# At x = 2, facing the origin.
WALL = Panel(np.array([(2.0, -3, 0), (2, 3, 0), (2, 3, 3), (2, -3, 3)]), np.array([-1.0, 0, 0]))


def as_mesh(shape):
    return Mesh(shape.vertices, shape.faces)


def table(height=0.7, at=(0, 0, 0)):
    """A top of 1.2 x 0.8 x 0.04, whose upper face is at `height`, on four legs."""
    leg = height - 0.04
    legs = [block((0.05, 0.05, leg), (x, y, leg / 2)) for x in (-0.5, 0.5) for y in (-0.3, 0.3)]
    top = block((1.2, 0.8, 0.04), (0, 0, height - 0.02))
    return trimesh.util.concatenate([top, *legs]).apply_translation(at)


def turned(shape, angle_deg, axis):
    turn = trimesh.transformations.rotation_matrix(np.radians(angle_deg), axis, shape.centroid)
    return shape.copy().apply_transform(turn)


def room_with(scans, rest=None, **held):
    """Each of `held` names an instance or a kind of holder. The others are on the floor."""
    holders = {name: held.get(name, "floor") for name in scans}
    return Room(
        UP,
        FLOOR,
        [WALL],
        NO_MESH if rest is None else as_mesh(rest),
        {name: as_mesh(scan) for name, scan in scans.items()},
        {n: Holder("instance", by) if by in scans else Holder(by) for n, by in holders.items()},
    )


def contacts_in(room, assets):
    weights = {name: Weight.of(as_mesh(asset)) for name, asset in assets.items()}
    rows = contacts(Scenery(room, assets), weights, dict.fromkeys(assets, np.eye(4)))
    return {row["instance"]: row for row in rows}
