"""BOP's objects: their identity from image to image, and where up is."""

import json

import numpy as np
import pytest
from support import layouts_room as room
from support.layouts import open_only
from support.layouts_datasets import bop, bop_pose, world_from_model
from support.layouts_files import put, put_image

from objecttwin.base.errors import InputError

JAR = room.LABELS.index("jar")


def jar_at(x_m):
    pose = world_from_model("jar")
    pose[0, 3] += x_m
    return pose


def camera_from_jar(frame, x_m):
    return np.linalg.inv(room.world_from_camera(frame)) @ jar_at(x_m)


def with_jars(folder, shifts_m, **options):
    """Instances by id, where `shifts_m(frame)` says how far along x each copy of the jar stands."""
    domain = bop(folder, **options)
    path = folder / "test" / "000007" / "scene_gt.json"
    annotations = json.loads(path.read_text())
    for key, entries in annotations.items():
        jars = [bop_pose(camera_from_jar(int(key), x), "m2c") for x in shifts_m(int(key))]
        entries[:] = [entry for entry in entries if entry["obj_id"] != JAR]
        entries += [{"obj_id": JAR} | jar for jar in jars[:: (-1) ** int(key)]]
    put(path, annotations)
    return {instance.id: instance for instance in open_only(domain, up="z").read_scan().instances}


def shift_seen(instance, frame):
    """How far along x the instance stands in this frame, by its own camera."""
    seen = room.moved(instance.camera_from_world[frame], instance.mesh.vertices)
    shifts = room.moved(room.world_from_camera(frame), seen) - room.surface("jar").vertices
    np.testing.assert_allclose(shifts - (shifts[0, 0], 0, 0), 0, atol=1e-5)
    return round(shifts[0, 0], 4)


def test_a_moving_object_is_frozen_where_it_first_stood(tmp_path):
    jar = with_jars(tmp_path, lambda frame: [frame / 10] if frame >= 2 else [])["obj_000003"]
    expected = room.surface("jar").vertices + np.array([0.2, 0, 0])
    np.testing.assert_allclose(jar.mesh.vertices, expected, atol=1e-6)
    shifts = {frame: shift_seen(jar, frame) for frame in jar.camera_from_world}
    assert shifts == {frame: frame / 10 for frame in room.TRACKED if frame >= 2}


@pytest.mark.parametrize("world_poses", [True, False])
def test_copies_are_followed_by_position(tmp_path, world_poses):
    def shifts(frame):  # one stays, one comes late, and one jumps
        return [0, *[0.5] * (frame >= 2), 1 if frame < 6 else -2]

    instances = with_jars(tmp_path, shifts, world_poses=world_poses)
    jars = [instances[f"obj_000003{suffix}"] for suffix in ("", "_2", "_3")]
    assert {(jar.label, jar.left_out) for jar in jars} == {("obj_000003", None)}
    paths = sorted([shift_seen(jar, i) for i in sorted(jar.camera_from_world)] for jar in jars)
    assert paths == [[0] * 11, [0.5] * 9, [1] * 5 + [-2] * 6]


def test_copies_that_cannot_be_told_apart_are_left_out(tmp_path):
    instances = with_jars(tmp_path, lambda frame: [0, 1, 2] if frame < 6 else [0, -1, -2])
    jars = {shift_seen(i, 0): i.left_out for i in instances.values() if i.label == "obj_000003"}
    lost = "cannot be told from another copy of its model in image 6"
    assert jars == {0: None, 1: lost, 2: lost}


@pytest.mark.parametrize("world_poses", [True, False])
def test_up_is_the_floors_normal(tmp_path, world_poses):
    capture = open_only(bop(tmp_path, world_poses=world_poses), up=None)
    scan, last = capture.read_scan(), capture.frames[-1]
    world_from_scan = room.world_from_camera(last.id) @ last.camera_from_world
    np.testing.assert_allclose(world_from_scan[:3, :3] @ scan.up, (0, 0, 1), atol=2e-3)
    assert capture.frames[0].sources[0] in capture.sources


def test_a_worlds_up_is_doubted_where_there_is_no_world(tmp_path):
    domain = bop(tmp_path, world_poses=False)
    (note,) = open_only(domain, up="z").notes
    assert "first camera's frame" in note
    assert open_only(domain, up="-y").notes == open_only(domain).notes == ()
    assert open_only(bop(tmp_path / "posed")).notes == ()


def test_no_plane_asks_for_up(tmp_path):
    domain = bop(tmp_path, world_poses=False)
    put_image(tmp_path / "test/000007/depth/000000.png", np.zeros(room.SHAPE, np.uint16))
    with pytest.raises(InputError, match=r"000000\.png.*Set `up`"):
        open_only(domain).read_scan()


def test_wrong_folders_name_their_keys(written):
    with pytest.raises(InputError, match=r"`split`; `root` holds models, test"):
        open_only(written("bop"), split="val")
    with pytest.raises(InputError, match=r"obj_000002\.ply. Check `models`"):
        open_only(written("bop"), models="models_cad")
