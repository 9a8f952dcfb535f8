"""`nerfstudio` and `colmap`: their files' variants, their lenses, and the units of their poses."""

import json
import shutil
import tracemalloc
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from support import layouts_room as room
from support import layouts_sfm as sfm
from support.checking import check, paste, write_study
from support.clicking import ByColour, middle_of
from support.layouts import LAYOUTS, as_domain, open_only
from support.layouts_files import ply, put, put_array, put_image
from support.layouts_room import SHAPE, TRACKED
from support.layouts_sfm import SCENE, UNITS_PER_M

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.deriving.unit_search import best_stretch
from objecttwin.captures.files import inflating
from objecttwin.captures.files.images import read_depth
from objecttwin.captures.files.npz import Npz
from objecttwin.captures.formats.colmap import model_files
from objecttwin.captures.formats.reconstructions.units import UnitsDiffer
from objecttwin.captures.image_names import frame_ids, frames_of
from objecttwin.captures.instances import masks
from objecttwin.captures.instances.segmenting import sam
from objecttwin.captures.scale import NoScale
from objecttwin.check.diagnosis import find_geometry_fix
from objecttwin.check.scene import Scene
from objecttwin.formats.settings import Protocol
from objecttwin.init.instances import _sources
from objecttwin.init.study import _recognize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FITTED = pytest.approx(UNITS_PER_M, rel=1e-3)
WRITERS = {
    "text": sfm.colmap_text,
    "dense": sfm.colmap_dense,
    "npz": sfm.depth_anything,
    "mini_npz": partial(sfm.depth_anything, kind="mini_npz"),
}


@pytest.fixture(scope="module")
def kept(written, tmp_path_factory):
    """A layout's mapping, written once."""
    own = cache(lambda name: WRITERS[name](tmp_path_factory.mktemp(name)))
    return lambda name: own(name) if name in WRITERS else written(name)


@pytest.fixture(scope="module", autouse=True)
def _search_each_capture_once():
    found = {}

    def search(frames, depths_m):
        cameras = [(*one.camera_from_world.flat, *one.intrinsics.flat) for one in frames]
        if (key := (*cameras, *(one.tobytes() for one in depths_m))) not in found:
            found[key] = best_stretch(frames, depths_m)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("objecttwin.captures.formats.reconstructions.units.best_stretch", search)
        yield


@pytest.fixture
def copied(kept, tmp_path):
    """A layout's mapping and its scene's folder, for a test to change."""

    def copy(name):
        root = shutil.copytree(kept(name)["root"], tmp_path / "captures")
        return kept(name) | {"root": str(root)}, root / SCENE

    return copy


def edit(scene, top=(), each=(), drop=()):
    content = json.loads((scene / "transforms.json").read_text()) | dict(top)
    content["frames"] = [frame | dict(each) for frame in content["frames"]]
    for keys in (content, *content["frames"]):
        for key in drop:
            keys.pop(key, None)
    put(scene / "transforms.json", content)


def assert_is_the_room(capture, atol=2e-5):
    for frame, number in zip(capture.frames, TRACKED, strict=True):
        pose = frame.camera_from_world @ room.world_from_camera(number)
        np.testing.assert_allclose(pose, np.eye(4), atol=atol)
        np.testing.assert_allclose(frame.intrinsics, room.INTRINSICS, atol=1e-9)
    np.testing.assert_allclose(frame.read_depth().metres(), room.depth_m(number), atol=5.01e-4)
    color = frame.read_color()
    assert np.abs(color - room.color(number, color.shape[:2]).astype(int)).mean() < 2
    chair = next(one for one in capture.read_scan().instances if one.label == "chair")
    np.testing.assert_allclose(chair.mesh.vertices, room.surface("chair").vertices, atol=atol)


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_export_is_the_room_and_watches_what_it_reads(kept, name):
    capture = open_only(kept(name))
    assert_is_the_room(capture)
    assert capture.depth_origin == ("sensor" if name == "text" else "predicted")
    watched = captures.watched_paths(as_domain(kept(name)), SCENE)
    for source in (*capture.sources, *capture.frames[-1].sources):
        assert any(source.path.is_relative_to(place) for place in watched)
    if name != "text":
        with pytest.raises(NoScale):
            open_only(kept(name), scale=None)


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


def test_millimetres_beside_poses_in_another_unit_are_refused_with_the_factor(kept, tmp_path):
    mapping = kept("colmap") | {"root": f"{kept('colmap')['root']}/{SCENE}"}
    for wrong in (None, UNITS_PER_M * 1.04):
        with pytest.raises(InputError, match=r"different units.*`pose_units_per_m: 3\.(2|199)"):
            open_only(mapping, pose_units_per_m=wrong)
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


@pytest.mark.parametrize("source", ["clicks", "predictions"])
def test_clicks_and_predictions_name_the_object_that_gives_the_scale(copied, monkeypatch, source):
    mapping, scene = copied("npz")
    whole = room.surface()
    put(scene / "room.ply", ply(whole.vertices * UNITS_PER_M, whole.triangles))
    if source == "clicks":
        monkeypatch.setattr(sam, "require_installed", lambda: None)
        monkeypatch.setattr(sam, "fetch", lambda: None)
        monkeypatch.setattr(sam, "Sam", lambda _: ByColour())
        x, y = middle_of("chair", TRACKED[5])
        sheet = put(scene / "clicks.csv", f"scene,instance,frame,x,y\n{SCENE},0,5,{x},{y}")
        mapping |= {"clicks": sheet, "click_frames": 3}
    else:
        is_chair = whole.vertex_ids == room.LABELS.index("chair")
        put_array(scene / f"predicted/{SCENE}.npy", is_chair[:, None])
        mapping |= {"predictions": scene / "predicted"}
    scale = {SCENE: {"instance": "0", "height_m": 0.85}}
    capture = open_only(mapping, objects=None, mesh="room.ply", scale=scale)
    assert capture.scale["m_per_unit"] == pytest.approx(1 / UNITS_PER_M, rel=1e-4)


def test_a_model_with_no_depth_says_how_to_add_it_or_is_rendered(kept):
    bare = kept("text") | {"depth": None, "depth_units_per_m": None}
    with pytest.raises(InputError, match=r"holds no depth\. Set `depth`"):
        open_only(bare)
    frame = open_only(bare, depth_origin="rendered", pose_units_per_m=1).frames[0]
    assert np.median(np.abs(frame.read_depth().metres() - room.depth_m(0))) < 1e-4


@pytest.mark.parametrize(
    ("name", "pattern", "cause"),
    [
        ("colmap", "1/images.bin", "cut short"),
        ("colmap", "1/cameras.bin", "cut short"),
        ("text", "images.txt", "cut short|not `IMAGE_ID"),
        ("text", "cameras.txt", "cut short|not `CAMERA_ID"),
        ("dense", "000.png.geometric.bin", "cut short"),
        ("npz", "results.npz", "cut short"),
        ("nerfstudio", "transforms.json", "not nerfstudio's"),
    ],
)
def test_a_file_that_is_cut_short_is_named(copied, name, pattern, cause):
    mapping, scene = copied(name)
    content = (path := next(scene.rglob(pattern))).read_bytes()
    for size in (len(content) * 9 // 10, len(content) * 19 // 20):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=f"{path.name}.*({cause})"):
            open_only(mapping).frames[0].read_depth()


@pytest.mark.parametrize(
    ("name", "change", "told"),
    [
        ("text", lambda s: (s / "images/cam1/2.png").unlink(), "2.png: is absent.*skip_unpaired"),
        ("text", lambda s: shutil.rmtree(s / "images"), "is absent.*Set `images`"),
        ("text", lambda s: put(s / "sparse/cameras.txt", "9 PINHOLE 4 3 2 2 2 1"), "has camera 2"),
        (
            "text",
            lambda s: put_image(s / "depth/cam0/0.png", np.ones((99, 99), np.uint16)),
            "0.png: is 99 x 99.*not cropped, padded",
        ),
        ("mini_npz", lambda s: (s / "input_images/000004.png").unlink(), "holds 10 photographs"),
        ("npz", lambda s: np.savez(next(s.rglob("*.npz")), depth=[[[1.0]]]), "no array `extr"),
        ("nerfstudio", lambda s: edit(s, {"camera_model": "FISHEYE624"}), "model FISHEYE624 is"),
        ("nerfstudio", lambda s: edit(s, each={"file_path": "images/frame_00001"}), "twice"),
    ],
)
def test_files_that_do_not_match_are_named(copied, name, change, told):
    mapping, scene = copied(name)
    change(scene)
    with pytest.raises(InputError, match=told):
        open_only(mapping)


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


def test_compressed_rows_are_read_in_any_order_and_damage_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(inflating, "_MARK_EVERY", 20_000)
    rows = np.random.default_rng(0).integers(0, 256, (9, 30_000), np.uint8)
    rows[3:6] = 0
    np.savez_compressed(path := tmp_path / "a.npz", depth=rows)
    archive = Npz(path)
    for at in (4, 1, 8, 5, 0, 7, 8):
        np.testing.assert_array_equal(archive.row("depth", at), rows[at])
    content = bytearray(path.read_bytes())
    content[50_000] ^= 1
    with pytest.raises(InputError, match=r"a\.npz: damaged"):
        Npz(put(path, bytes(content))).row("depth", 8)


@pytest.mark.parametrize(
    ("photographs", "files", "expected"),
    [
        ("door.jpg hall.jpg", "hall.jpg.png mask_Door.png attic.png", [1, 0, None]),
        ("a/1.jpg b/1.jpg b/2.jpg", "m/b/1.png m/a/1.png m/1.png m/a/2.png", [1, 0, None, None]),
        ("f-07.color.jpg f-20.color.jpg", "f-20.depth.png 7/_.png", [20, 7]),
        ("f_1.jpg f_2.jpg", "0.png 1.png", [None, None]),
        ("f_1.jpg f_3.jpg f_4.jpg", "0.png 1.png 2.png 3.png", [None] * 4),
        ("1.jpg 5.jpg", "cam_1_5.png", [5]),
    ],
)
def test_files_find_their_photographs_by_name(photographs, files, expected):
    listed, paths = ([*map(Path, names.split())] for names in (photographs, files))
    found = frames_of(paths, dict(zip(frame_ids(listed), listed, strict=True)))
    assert [found.get(path) for path in paths] == expected


def test_masks_pair_with_photographs_whose_numbers_repeat(copied):
    mapping, scene = copied("text")
    for name in ("cam1/0.png.png", "cam0/4.png", "cam0/3.png"):
        put_image(scene / "masks/jar" / name, np.ones(SHAPE, np.uint8))
    domain = as_domain(mapping, objects=None, masks="masks/{instance}/*/*.png")
    files, notes = masks._paired(captures.reader_of(domain, SCENE))
    named = {frame: file.path.name for frame, file in files["jar"].items()}
    assert named == {TRACKED.index(6): "0.png.png", TRACKED.index(4): "4.png"}
    assert notes[0].startswith("masks/jar/cam0/3.png: matches no posed frame. Name it")


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("nerfstudio", {}),
        ("dense", {}),
        ("mini_npz", {}),
        ("text", {"depth": "depth/**/*.png", "depth_units_per_m": 1000}),
        ("colmap", {"depth": "depth/*.png", "depth_units_per_m": 1000, "pose_units_per_m": FITTED}),
    ],
)
def test_init_recognizes_each_with_its_depth_and_units(kept, name, keys):
    scene = Path(kept(name)["root"]) / SCENE
    expected = {"format": kept(name)["format"], "root": scene, "up": "auto"} | keys
    assert _recognize(scene).keys == expected


def test_init_does_not_take_a_cameras_folder_of_masks_for_an_object(copied, tmp_path):
    mapping, scene = copied("text")
    put_image(scene / "masks/cam1/0.png", np.ones(SHAPE, np.uint8))
    reader = captures.reader_of(as_domain(mapping), SCENE)
    assert [*_sources(reader, tmp_path)] == [("masks", "masks/*/*.png")]


def test_depth_maps_are_preferred_to_a_conversion_that_has_no_depth(copied):
    _, scene = copied("dense")
    put(scene / "transforms.json", {"frames": [{"file_path": "images/000.png"}]})
    assert _recognize(scene).keys["format"] == "colmap"
    shutil.rmtree(scene / "dense")
    assert _recognize(scene).keys["format"] == "nerfstudio"


def test_a_model_beside_whole_frames_leaves_them_to_that_format(tmp_path):
    (scene,) = Path(LAYOUTS["frames"](tmp_path)["root"]).iterdir()
    sfm.put_room_model(scene / "sparse/0", {0: "0.png"}, text=True)
    assert _recognize(scene).keys["format"] == "frames"
    shutil.rmtree(scene / "poses")
    assert _recognize(scene).keys["images"] == "color"
