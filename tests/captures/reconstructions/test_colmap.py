"""`colmap`: its models, its depth maps, and the unit of its poses."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import layouts_room as room
from support import layouts_sfm as sfm
from support.checking import check, paste, write_study
from support.layouts import LAYOUTS, as_domain, open_only
from support.layouts_files import put, put_array, put_image
from support.layouts_room import SHAPE, TRACKED
from support.layouts_sfm import SCENE, UNITS_PER_M
from support.reconstructions import assert_is_the_room

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import read_depth
from objecttwin.captures.formats.colmap import model_files
from objecttwin.captures.formats.reconstructions.units import UnitsDiffer
from objecttwin.captures.instances import masks
from objecttwin.captures.scale import NoScale
from objecttwin.init.instances import _sources
from objecttwin.init.study import _recognize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_largest_model_is_read_unless_one_is_named(kept):
    assert "sparse/1 (11 images) is read, and not sparse/0" in open_only(kept("colmap")).notes[0]
    assert [one.id for one in open_only(kept("colmap"), model="sparse\\0").frames] == [98]


def test_photometric_maps_serve_where_stereo_stopped_early(copied):
    mapping, scene = copied("dense")
    for path in sorted(scene.rglob("*.geometric.bin"))[2:]:
        path.unlink()
    capture = open_only(mapping)
    assert len(capture.frames) == 11 and "photometric" in capture.notes[0]
    expected_m = room.depth_m(0) + 1 / UNITS_PER_M
    np.testing.assert_allclose(capture.frames[0].read_depth().metres(), expected_m, atol=1e-5)


@pytest.mark.parametrize("text", [False, True])
def test_every_camera_model_projects_as_in_colmap_or_is_refused_by_name(tmp_path, text):
    pycolmap = pytest.importorskip("pycolmap")
    points, read = np.array([[0.4, -0.3, 1], [-0.1, 0.5, 1]]), []
    for name, number in pycolmap.CameraModelId.__members__.items():
        if name == "INVALID":
            continue
        camera = pycolmap.Camera.create_from_model_id(1, number, 90, 160, 120)
        if name in model_files.LENS_MODELS:
            camera.params = camera.params + np.linspace(0.01, 0.04, len(camera.params))
        described = name, tuple(camera.params), SHAPE
        sfm.put_model(tmp_path, ["a.png"], [described], [np.eye(4)], text=text)
        if name not in model_files.LENS_MODELS:
            with pytest.raises(InputError, match=f"cameras.*the camera model {name} is not"):
                model_files.read_model(tmp_path)
            continue
        ((intrinsics, _, lens),) = model_files.read_model(tmp_path).cameras
        bent = np.stack(lens.bent(*points.T[:2]), axis=1) if lens else points[:, :2]
        pixels = bent * intrinsics.diagonal()[:2] + intrinsics[:2, 2]
        np.testing.assert_allclose(pixels + 0.5, camera.img_from_cam(points), atol=1e-9)
        read.append(name)
    assert len(read) == 11


def test_millimetres_beside_poses_in_another_unit_are_refused_with_the_factor(kept, tmp_path):
    mapping = kept("colmap") | {"root": f"{kept('colmap')['root']}/{SCENE}"}
    told = r"different units.*`pose_units_per_m: 3\.(2|199)"
    for wrong, may_be_the_lens in ((None, False), (UNITS_PER_M * 1.04, True)):
        with pytest.raises(InputError, match=told) as refusal:
            open_only(mapping, pose_units_per_m=wrong)
        assert ("`distortion`" in str(refusal.value)) == may_be_the_lens
    with pytest.raises(
        InputError, match=r"`depth_units_per_m: 1000` and `pose_units_per_m: 3\.(2|199)"
    ):
        open_only(mapping, pose_units_per_m=None, depth_units_per_m=None)
    with pytest.raises(InputError, match="which no depth camera measures"):
        open_only(mapping, pose_units_per_m="auto", depth_units_per_m=1)
    several = kept("colmap") | {"pose_units_per_m": None}
    study = write_study(tmp_path / "study.yaml", {"domains": {"flat": several}})
    assert paste(study, check(study).output) == ["pose_units_per_m: auto"]
    assert_is_the_room(open_only(mapping, pose_units_per_m="Auto"), atol=1e-3)


def test_colmaps_unit_is_not_taken_for_metres_unconfirmed(kept):
    with pytest.raises(InputError, match="the poses' unit is not known"):
        open_only(kept("text"), camera_axes="opengl")


def test_mending_a_network_s_depth_does_not_make_it_metric(copied):
    mapping, scene = copied("text")
    for path in [*scene.glob("depth/*/*.png")]:
        put_array(path.with_suffix(".npy"), read_depth(path, 1000 / 1.06).metres())
    mapping |= {"root": scene, "depth": "depth/*/*.npy", "depth_units_per_m": None}
    with pytest.raises(UnitsDiffer) as refusal:
        open_only(mapping)
    with pytest.raises(NoScale):
        open_only(mapping | refusal.value.keys)
    capture = open_only(mapping | refusal.value.keys, scale={SCENE: 1 / 1.06})
    assert capture.depth_origin == "predicted"
    assert_is_the_room(capture, atol=2e-3)


def test_a_model_with_no_depth_says_how_to_add_it_or_is_rendered(kept):
    bare = kept("text") | {"depth": None, "depth_units_per_m": None}
    with pytest.raises(InputError, match=r"holds no depth\. Set `depth`"):
        open_only(bare)
    frame = open_only(bare, depth_origin="rendered", pose_units_per_m=1).frames[0]
    assert np.median(np.abs(frame.read_depth().metres() - room.depth_m(0))) < 1e-4


def test_a_text_model_as_a_script_on_windows_writes_it(tmp_path):
    put(tmp_path / "cameras.txt", "1 SIMPLE_PINHOLE 4 3 2 2 1.5".encode("utf-16"))
    put(tmp_path / "images.txt", "\ufeff1 1 0 0 0 0 0 5 1 a\\é 1.png\r\n2 0 1 0 0 0 0 6 1 b.png")
    model = model_files.read_model(tmp_path)
    assert (model.names, model.poses[:, 2, 3].tolist()) == (["a/é 1.png", "b.png"], [5, 6])


def test_a_models_points_are_not_held(tmp_path):
    sfm.put_room_model(tmp_path, {frame: f"{frame}.png" for frame in TRACKED}, points=20_000)
    tracemalloc.start()
    assert len(model_files.read_model(tmp_path).names) == len(TRACKED)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "images.bin").stat().st_size / 20


def test_masks_pair_with_photographs_whose_numbers_repeat(copied):
    mapping, scene = copied("text")
    for name in ("cam1/0.png.png", "cam0/4.png", "cam0/3.png"):
        put_image(scene / "masks/jar" / name, np.ones(SHAPE, np.uint8))
    domain = as_domain(mapping, objects=None, masks="masks/{instance}/*/*.png")
    files, notes = masks._paired(captures.reader_of(domain, SCENE))
    named = {frame: file.path.name for frame, file in files["jar"].items()}
    assert named == {TRACKED.index(6): "0.png.png", TRACKED.index(4): "4.png"}
    assert notes[0].startswith("masks/jar/cam0/3.png: matches no posed frame. Name it")


def test_init_does_not_take_a_cameras_folder_of_masks_for_an_object(copied, tmp_path):
    mapping, scene = copied("text")
    put_image(scene / "masks/cam1/0.png", np.ones(SHAPE, np.uint8))
    reader = captures.reader_of(as_domain(mapping), SCENE)
    assert [*_sources(reader, tmp_path)] == [("masks", "masks/*/*.png")]


def test_a_model_beside_whole_frames_leaves_them_to_that_format(tmp_path):
    (scene,) = Path(LAYOUTS["frames"](tmp_path)["root"]).iterdir()
    sfm.put_room_model(scene / "sparse/0", {0: "0.png"}, text=True)
    assert _recognize(scene).keys["format"] == "frames"
    shutil.rmtree(scene / "poses")
    assert _recognize(scene).keys["images"] == "color"
