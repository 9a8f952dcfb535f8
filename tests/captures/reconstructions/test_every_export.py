"""What holds for each kind of export: reading it, recognizing it, and naming its faults."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.layouts import as_domain, open_only
from support.layouts_files import put, put_image
from support.layouts_sfm import SCENE, UNITS_PER_M
from support.reconstructions import WRITERS, assert_is_the_room, edit

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.image_names import frame_ids, frames_of
from objecttwin.captures.scale import NoScale
from objecttwin.init.study import _recognize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FITTED = pytest.approx(UNITS_PER_M, rel=1e-3)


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


def test_depth_maps_are_preferred_to_a_conversion_that_has_no_depth(copied):
    _, scene = copied("dense")
    put(scene / "transforms.json", {"frames": [{"file_path": "images/000.png"}]})
    assert _recognize(scene).keys["format"] == "colmap"
    shutil.rmtree(scene / "dense")
    assert _recognize(scene).keys["format"] == "nerfstudio"
