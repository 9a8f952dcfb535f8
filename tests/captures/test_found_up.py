"""`up: auto`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.layouts import as_domain, open_only
from support.tiny_study import TinyStudy, furniture, write_scene

from objecttwin import InputError
from objecttwin.captures import list_scenes, reader_of
from objecttwin.captures.deriving.vertical import find_up


def world_turn(seed):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    return turn


def rolled(frame):
    """The same view, from a camera that lies on its side."""
    depth, ((fx, _, cx), (_, fy, cy), _) = frame.read_depth(), frame.intrinsics
    new_from_old = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    return replace(
        frame,
        camera_from_world=new_from_old @ frame.camera_from_world,
        intrinsics=np.array([[fy, 0, cy], [0, fx, depth.values.shape[1] - 1 - cx], [0, 0, 1]]),
        read_depth=lambda: replace(depth, values=np.rot90(depth.values)),
    )


@pytest.mark.parametrize(("layout", "axis"), [("bop", 2), ("replica_vmap", 2), ("polycam", 1)])
def test_every_format_finds_its_own_up(written, layout, axis):
    domain = as_domain(written(layout), up="Auto")
    assert reader_of(domain, *list_scenes(domain)).up.tolist() == np.eye(3)[axis].tolist()


@pytest.mark.parametrize("quarters", [0, 3])
def test_up_turns_with_the_world_however_the_camera_is_held(written, quarters):
    turn, frames = world_turn(quarters), open_only(written("frames")).frames
    frames = [replace(one, camera_from_world=one.camera_from_world @ turn.T) for one in frames]
    for _ in range(quarters):
        frames = [*map(rolled, frames)]
    np.testing.assert_allclose(find_up(frames, "room"), turn[:3, 2], atol=0.005)


def test_wrong_poses_and_a_camera_upside_down_are_refused(written):
    upside_down = [rolled(rolled(one)) for one in open_only(written("frames")).frames]
    inverted = open_only(written("frames"), pose_direction="camera_from_world").frames
    for frames in (upside_down, inverted):
        with pytest.raises(InputError, match=r"room: `up: auto` finds no sure.*`up: z`"):
            find_up(frames, "room")


def test_the_depth_that_gave_up_is_among_the_sources(written):
    given, found = (open_only(written("frames"), up=up) for up in ("z", "auto"))
    assert {*found.sources} - {*given.sources} == {s for f in given.frames for s in f.sources}


def test_the_frozen_scene_records_what_was_found_and_can_be_adopted(tmp_path):
    study, turn = TinyStudy(tmp_path, "a"), world_turn(5)
    write_scene(tmp_path / "captures/a", furniture(), new_from_world=turn)
    study.content["domains"]["room"]["up"] = "auto"
    study.run("inventory")
    record = json.loads((study.results / "frozen/room/a/scene.json").read_text())
    assert record["is_up_found"] is True
    np.testing.assert_allclose(record["up"], turn[:3, 2], atol=0.005)

    shutil.copytree(study.results / "frozen/room", tmp_path / "copy")
    study.content["domains"]["room"] = {"format": "frozen", "root": "copy", "up": "auto"}
    assert study.run("inventory").started
    study.content["domains"]["room"]["up"] = "z"
    with pytest.raises(InputError, match="was frozen with up"):
        study.run("inventory")
