"""BOP's sets with several sensors."""

import json

import numpy as np
import pytest
from support import layouts_room as room
from support.layouts import as_domain, open_only
from support.layouts_datasets import bop_sensors
from support.layouts_files import put

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.distortion import Distortion
from objecttwin.captures.formats.bop.sensors import recognize_bop


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sensors")


@pytest.fixture(scope="module")
def domain(folder):
    return bop_sensors(folder)


def with_camera(folder, **fields):
    scene = folder / "test" / "000007"
    entries = json.loads((scene / "scene_camera_3dlong.json").read_text())
    for entry in entries.values():
        del entry["cam_K"], entry["depth_scale"]
        entry |= fields
    put(scene / "scene_camera_gray1.json", entries)
    return {"sensor": "gray1", "depth_origin": "rendered"}


def model(name, *numbers):
    return {"projection_model_type": name, "projection_params": numbers}


def test_a_sensor_reads_as_a_plain_scene_does_and_watches_its_files(domain, written):
    capture, plain = open_only(domain, sensor="3DLong"), open_only(written("bop"))
    for frame, true in zip(capture.frames, plain.frames, strict=True):
        np.testing.assert_array_equal(frame.camera_from_world, true.camera_from_world)
        np.testing.assert_array_equal(frame.read_depth().metres(), true.read_depth().metres())
        np.testing.assert_array_equal(frame.read_color()[..., 2], true.read_color()[..., 0])
    for one, true in zip(capture.read_scan().instances, plain.read_scan().instances, strict=True):
        np.testing.assert_array_equal(one.mesh.vertices, true.mesh.vertices)
    watched = captures.watched_paths(as_domain(domain, sensor="3DLong"), "000007")
    for source in (*capture.sources, *capture.frames[0].sources):
        assert any(map(source.path.is_relative_to, watched))


@pytest.mark.parametrize(
    ("sensor", "words"),
    [
        (None, r"has the sensors 3dlong and gray1 \(no depth\). Set `sensor`"),
        ("xyz", "has no sensor xyz, only 3dlong and gray1"),
        ("gray1", "has no folder depth_gray1.*`depth_origin: rendered`"),
    ],
)
def test_the_sensors_are_named(domain, sensor, words):
    with pytest.raises(InputError, match=words):
        open_only(domain, sensor=sensor)


def test_a_split_with_no_suffix_takes_no_sensor(written):
    with pytest.raises(InputError, match="Remove `sensor`"):
        open_only(written("bop"), sensor="xyz")


def test_a_sensor_with_no_depth_has_it_rendered(domain, folder):
    keys = with_camera(folder, cam_model=model("PinholePlane", 80, 80, 79.5, 59.5))
    depth_m = open_only(domain, **keys).frames[0].read_depth().metres()
    on_objects = room.cast(room.world_from_camera(0))[1] >= 2
    assert np.median(np.abs(depth_m - room.depth_m(0))[on_objects]) < 1e-3


def test_a_stated_lens_is_taken_or_refused_by_name(domain, folder):
    keys = with_camera(folder, cam_K=room.INTRINSICS.ravel(), dist_coeffs=[-0.1, 0, 0, 0])
    assert open_only(domain, **keys).frames[0].color_distortion is None  # no field of BOP's
    keys = with_camera(folder, cam_model=model("OpenCV", 80, 80, 79.5, 59.5, -0.1, 0, 0, 0, 0))
    lens = open_only(domain, **keys).frames[0].color_distortion
    assert lens == Distortion("opencv", (-0.1, *[0] * 7))
    aria = model("CameraModelType.FISHEYE624", 80, 79.5, 59.5, *[0.01] * 12)
    with pytest.raises(InputError, match=r"gray1\.json: the camera model .*FISHEYE624"):
        open_only(domain, **with_camera(folder, cam_model=aria))


def test_the_sensor_with_depth_is_recognized(domain, folder):
    for place in (folder, folder / "test", folder / "test" / "000007"):
        found = recognize_bop(place)
        assert (found.keys["root"], found.keys["sensor"]) == (folder, "3dlong")
        assert found.doubts["sensor"] == "there is also gray1 (no depth)"
