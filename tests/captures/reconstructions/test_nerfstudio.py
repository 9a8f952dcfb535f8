"""`nerfstudio`: its lenses, its masks, its worlds and its depth's unit."""

import numpy as np
import pytest
from support import layouts_room as room
from support import layouts_sfm as sfm
from support.layouts import as_domain, open_only
from support.layouts_files import put, put_array, put_image
from support.layouts_room import SHAPE
from support.layouts_sfm import SCENE
from support.reconstructions import edit

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.scale import NoScale
from objecttwin.check.diagnosis import find_geometry_fix
from objecttwin.check.scene import Scene
from objecttwin.formats.settings import Protocol
from objecttwin.init.instances import _sources

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("model", "coefficients", "keys"),
    [
        ("OPENCV", (-0.06, 0.01, 0.004, 0), {"distortion_params": [-0.06, 0.01, 0, 0, 0.004, 0]}),
        ("OPENCV_FISHEYE", (0.2, 0, 0, 0.01), {"k1": 0.2, "k4": 0.01}),
    ],
)
def test_each_frames_own_lens_is_taken_out(tmp_path, model, coefficients, keys):
    lenses = {0: (80, 80, 80, 60), 1: (90, 85, 78, 63)}
    frames = []
    for frame, lens in lenses.items():
        depth_m, color = sfm.through_lens(frame, model, (*lens, *coefficients))
        put_array(tmp_path / f"{frame}.npy", (depth_m * 1000).astype("f4"))
        put_image(tmp_path / f"{frame}.png", color)
        entry = dict(zip(("fl_x", "fl_y", "cx", "cy"), lens, strict=True)) | keys
        entry |= {"file_path": f"{frame}.png", "depth_file_path": f"{frame}.npy"}
        pose = room.world_from_camera(frame) @ sfm.FLIP_AXES
        frames.append(entry | {"transform_matrix": pose[:3], "camera_model": model})
    put(tmp_path / "transforms.json", {"frames": frames})
    domain = as_domain({"format": "nerfstudio", "root": tmp_path})
    for frame in captures.reader_of(domain, tmp_path.name).stream.frames:
        fx, fy, cx, cy = lenses[frame.id]
        pinhole = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
        true_m, ids = room.cast(room.world_from_camera(frame.id), pinhole)
        assert (np.abs(frame.read_depth().metres() - true_m) < 0.005).mean() > 0.95
        assert (frame.read_color() == room.PALETTE[ids]).all(axis=2).mean() > 0.9


def test_black_in_a_mask_is_ignored_and_is_no_instance(copied, tmp_path):
    mapping, scene = copied("nerfstudio")
    put_image(scene / "masks/all.png", np.indices((240, 320))[1] < 200)
    edit(scene, each={"mask_path": "masks/all.png"})
    reader = captures.reader_of(as_domain(mapping), SCENE)
    depth = reader.stream.frames[0].read_depth().values
    assert not depth[:, 100:].any()
    np.testing.assert_array_equal(depth[:, :99], room.stored_depth(0)[:, :99])
    assert not [*_sources(reader, tmp_path)]


def test_check_finds_a_scan_in_the_saved_world(copied):
    mapping, scene = copied("nerfstudio")
    sfm.put_objects(scene, sfm.scaling(0.25) @ sfm.APPLIED)
    fix = find_geometry_fix(Scene(as_domain(mapping), SCENE, None, Protocol()))
    assert fix.keys == {"world": "saved"}


def test_the_turn_of_early_versions_is_undone(copied):
    mapping, scene = copied("nerfstudio")
    edit(scene, drop=["applied_transform"])
    saved = open_only(mapping).frames[0].camera_from_world
    put(scene / "colmap/sparse/0/cameras.bin", b"")
    original = open_only(mapping).frames[0].camera_from_world
    np.testing.assert_allclose(original[:3, :3], saved[:3, [1, 0, 2]] * (1, 1, -1))


def test_depth_that_was_scaled_to_colmaps_poses_is_not_metric(copied):
    mapping, scene = copied("nerfstudio")
    edit(scene, each={"colmap_im_id": 1})
    with pytest.raises(NoScale):
        open_only(mapping)
    halved = open_only(mapping, pose_units_per_m=2)
    assert halved.depth_origin == "predicted"
    np.testing.assert_allclose(halved.frames[0].read_depth().metres(), room.depth_m(0) / 2, 0, 1e-3)
    assert open_only(mapping, depth_units_per_m=1000).depth_origin == "sensor"
    for path in (scene / "depth").iterdir():
        put_image(path, room.stored_depth(0) * (np.indices(SHAPE).sum(axis=0) % 50 == 0))
    with pytest.raises(InputError, match=r"depth/.*only scattered points"):
        open_only(mapping, depth_units_per_m=1000)
