"""Finding a room in depth that is rendered from a known one."""

import numpy as np
import pytest
import trimesh
from support.rooms import as_mesh, table
from support.tiny_study import INTRINSICS, SHAPE, block, looking_at

from objecttwin import render_depth
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.protocol.anchor import freeze_anchor
from objecttwin.protocol.contacts.bodies import Body, ray_lengths_m
from objecttwin.protocol.instance import FrozenInstance, FrozenView
from objecttwin.protocol.room.finding import find_room

FLOOR, WALL = block((4, 4, 0.1), (0, 0, -0.05)), block((4, 0.1, 3), (0, 1.55, 1.5))
EYES = [((x, -1.8, 1.7), (x / 2, 1, z)) for x in (-1, 1) for z in (0.2, 1.4)]


def found_in(scans, others, world_from_room=None):
    frame = np.eye(4) if world_from_room is None else world_from_room
    scans = {name: scan.copy().apply_transform(frame) for name, scan in scans.items()}
    others = [one.copy().apply_transform(frame) for one in others]
    whole = trimesh.util.concatenate([*scans.values(), *others])
    poses = np.array([looking_at(*eye) @ np.linalg.inv(frame) for eye in EYES])
    depths = render_depth(whole.vertices, whole.faces, INTRINSICS, poses, SHAPE)
    views = [
        FrozenView(at, "novel", Camera(INTRINSICS, pose, *SHAPE), DepthImage(depth, 1), depth > 0)
        for at, (pose, depth) in enumerate(zip(poses, np.nan_to_num(depths, posinf=0), strict=True))
    ]
    anchor = freeze_anchor(as_mesh(whole), frame[:3, 2], views[0].camera)
    return find_room(
        [FrozenInstance(n, n, as_mesh(scans[n]), anchor, views, 0.05, Protocol()) for n in scans]
    )


def test_the_capture_tells_what_holds_each_instance_in_any_frame():
    scans = {
        "table": table(at=(-0.8, 0.3, 0)),
        "vase": block((0.15, 0.15, 0.3), (-0.8, 0.3, 0.85)),
        "seat": block((0.4, 0.4, 0.1), (0.3, -0.1, 0.45)),  # whose leg was not labelled
        "kettle": block((0.25, 0.25, 0.25), (1.1, 1.15, 1.025)),
        "picture": block((0.5, 0.03, 0.4), (-0.2, 1.48, 1.4)),
        "door": block((0.5, 0.04, 1.9), (-1.65, 1.48, 0.95)),  # which reaches the floor
        "pendant": block((0.3, 0.3, 0.2), (0.3, 0.5, 1.7)),
    }
    counter, leg = (
        block((1.2, 0.7, 0.9), (1.1, 1.15, 0.45)),
        block((0.1, 0.1, 0.4), (0.3, -0.1, 0.2)),
    )
    frame = trimesh.transformations.rotation_matrix(1.0, (1, 2, 0.5), (3, 0, 1))
    room = found_in(scans, [FLOOR, WALL, counter, leg], frame)
    assert {name: holder.instance or holder.kind for name, holder in room.holders.items()} == {
        "table": "floor",
        "vase": "table",
        "seat": "floor",
        "kettle": "rest",
        "picture": "wall",
        "door": "wall",
        "pendant": "ceiling",
    }
    back, (wall,) = np.linalg.inv(frame), room.walls  # the counter's front is none
    floor_m, wall_m = (trimesh.transform_points(one.corners_m, back) for one in (room.floor, wall))
    assert floor_m[:, 2] == pytest.approx(0, abs=0.003)
    assert wall_m[:, 1] == pytest.approx(1.5, abs=0.005)
    assert back[:3, :3] @ wall.normal == pytest.approx([0, -1, 0], abs=0.005)
    # No view saw the counter under the kettle, and the leg is the seat's own.
    rest, down = Body.of(room.rest.transformed(back)), np.array([0.0, 0, -1])
    drops_m = ray_lengths_m(np.array([(1.1, 1.15, 1), (0.3, -0.1, 1)]), down, rest)
    assert drops_m == pytest.approx([0.1, np.inf], abs=0.01)


def test_unlabelled_clutter_on_an_instance_is_in_nobodys_way_unless_it_holds_one():
    scans = {"table": table(), "cup": block((0.15, 0.15, 0.2), (0.3, 0, 1.1))}
    bag, stand = block((0.3, 0.3, 0.3), (-0.4, 0, 0.85)), block((0.55, 0.6, 0.3), (0.3, 0, 0.85))
    room = found_in(scans, [FLOOR, bag, stand, block((0.3, 0.3, 1), (-0.9, 0, 0.5))])
    assert room.holders["cup"].kind == "rest"
    # At the bag, the stand and the bin beside the table, from the front.
    starts_m = np.array([(x, -1, 0.88) for x in (-0.4, 0.3, -0.9)])
    lengths_m = ray_lengths_m(starts_m, np.array([0.0, 1, 0]), Body.of(room.rest))
    assert lengths_m == pytest.approx([np.inf, 0.7, 0.85], abs=0.02)


def test_with_no_floor_in_sight_none_is_invented():
    room = found_in({"cube": block((0.3, 0.3, 0.3), (0, 0, 0.8))}, [])
    assert (room.floor, room.walls, room.holders["cube"].kind) == (None, [], "unknown")
