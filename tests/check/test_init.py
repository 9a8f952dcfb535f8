"""`objecttwin init`. What it writes must read each fixture as the fixture's own keys do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from support import layouts_room as room
from support.layouts import LAYOUTS, open_only
from support.layouts_files import put, put_image
from support.tiny_study import file_bytes

from objecttwin.captures import FORMATS, list_scenes, reader_of
from objecttwin.cli import main
from objecttwin.init import calibrating, study
from objecttwin.study.loading import load_study


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(calibrating, "find_color_fix", lambda *_: None)  # slow, and tested apart


@pytest.fixture
def bare(tmp_path):
    """One scene's folder, with no instances."""
    (scene,) = Path(LAYOUTS["frames"](tmp_path)["root"]).iterdir()
    shutil.rmtree(scene / "objects")
    return scene


def init(*arguments):
    return CliRunner().invoke(main, ["init", *map(str, arguments)], catch_exceptions=False)


def written_keys():
    (keys,) = yaml.safe_load(Path("study.yaml").read_text("utf-8"))["domains"].values()
    return keys


def test_every_format_can_be_recognized():
    assert all(one.recognize for one in FORMATS.values())


@pytest.mark.parametrize(
    "layout",
    [
        "frames_trajectory",
        "frames_tum",
        "frames_numpy",
        "frames_video",
        "bop",
        "scannet_cpp",
        "replica_vmap",
        "scannetpp",
        "stray",
    ],
)
def test_the_study_reads_the_capture_as_its_own_keys_do(tmp_path, layout):
    mapping = LAYOUTS[layout](tmp_path / "data")
    before = file_bytes(tmp_path / "data")
    assert init(mapping["root"]).stdout.endswith("Next:\n  objecttwin run study.yaml\n")
    assert file_bytes(tmp_path / "data") == before
    (domain,) = load_study(Path("study.yaml")).domains.values()
    assert domain.format == mapping["format"]
    frames = reader_of(domain, *list_scenes(domain)).stream.frames
    for frame, true in zip(frames, open_only(mapping).frames, strict=True):
        np.testing.assert_array_equal(frame.camera_from_world, true.camera_from_world)
        np.testing.assert_array_equal(frame.read_depth().metres(), true.read_depth().metres())


def test_a_bare_scene_with_an_odd_name_is_ready_to_label(bare):
    odd = bare.rename(bare.with_name('~it\'s: #1 "*" {é}'))
    said = init(odd, "--study", "my study.yaml").stdout
    assert said.endswith("  objecttwin label 'my study.yaml'\n  objecttwin run 'my study.yaml'\n")
    Path("my study.yaml").rename("study.yaml")
    (domain,) = load_study(Path("study.yaml")).domains.values()
    assert domain.root.resolve() == odd
    assert (domain.up, domain.clicks) == ("auto", Path("clicks.csv").absolute())
    assert "UNDECIDED" not in Path("study.yaml").read_text("utf-8")


def test_what_one_frame_cannot_tell_is_marked(bare):
    for path in bare.glob("*/[1-9]*"):
        path.unlink()
    assert "objecttwin check study.yaml" in init(bare).stdout
    text = Path("study.yaml").read_text("utf-8")
    for key in ("pose_direction", "camera_axes", "depth_units_per_m"):
        assert f"# UNDECIDED: a guess, as there is only one frame.\n    {key}:" in text


def test_a_frozen_scene_is_recognized_by_its_records(tmp_path):
    for name in ("scene.json", "study.json"):
        put(tmp_path / "lab" / "001" / name, "{}")
    init(tmp_path / "lab" / "001")
    assert written_keys() == {"format": "frozen", "root": "../lab", "scenes": ["001"]}


def test_intrinsics_that_no_file_gives_are_not_made_up(bare):
    (bare / "intrinsics.txt").unlink()
    assert "UNDECIDED intrinsics: no camera matrix" in init(bare).stdout
    assert "intrinsics" not in written_keys()


def test_instances_that_are_there_are_found_and_other_folders_are_no_scenes(bare):
    put_image(bare / "masks" / "jar" / "0.png", np.ones(room.SHAPE, np.uint8))
    put(bare.parent / "notes" / "a.txt", "text")
    put(Path("boxes.csv"), "scene,instance")
    assert "could also come from `boxes: boxes.csv`" in init(bare.parent).stdout
    keys = written_keys()
    assert (keys["masks"], keys["scenes"]) == ("masks/{instance}/*.png", [bare.name])


def test_masks_that_may_be_of_classes_and_an_earlier_sheet_are_marked(bare, monkeypatch):
    monkeypatch.setattr(study, "calibrate", lambda _, scenes: scenes[0])
    put(sheet := Path("clicks.csv"), "scene,instance,frame,x,y")
    assert "UNDECIDED clicks: this sheet was there already" in init(bare).stdout
    sheet.unlink()
    put_image(bare / "semantic_masks" / "0.png", np.ones(room.SHAPE, np.uint8))
    assert "UNDECIDED masks: their values" in init(bare, "--study", "other.yaml").stdout


def test_nothing_is_overwritten_or_put_into_the_capture(bare, monkeypatch):
    Path("study.yaml").write_text("mine")
    assert "is there already" in init(bare).output
    assert Path("study.yaml").read_text() == "mine"
    assert "holds no capture" in init(bare / "poses", "--study", "other.yaml").output
    monkeypatch.chdir(bare)
    assert "is part of the capture" in init(".").output
    assert not Path("study.yaml").exists()
