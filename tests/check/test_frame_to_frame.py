"""What `check` tells from the frames alone, before there are any instances."""

import shutil

import numpy as np
import pytest
from support import layouts_room as room
from support.checking import check, paste, write_study
from support.layouts import frames
from support.layouts_files import lines, put

from objecttwin.check import calibration


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """The scene's folder, and a domain that declares no instances."""
    monkeypatch.setattr(calibration, "find_color_fix", lambda *_: None)  # slow, and tested apart
    domain = frames(tmp_path)
    del domain["objects"]
    return next((tmp_path / "captures").iterdir()), domain


def study_of(tmp_path, domain):
    return write_study(tmp_path / "study.yaml", {"domains": {"d": domain}})


@pytest.mark.parametrize("source", [{}, {"clicks": "clicks.csv"}])
def test_right_frames_pass_and_are_told_what_is_next(tmp_path, bare, source):
    result = check(study_of(tmp_path, bare[1] | source | {"up": "auto"}))
    assert result.exit_code == 0
    assert "Faults: 0. Warnings: 0." in result.stdout
    assert "Up is found to be z." in result.stdout
    assert "objecttwin label" in result.stdout


@pytest.mark.parametrize(
    ("planted", "mending"),
    [
        ({"intrinsics_size": [320, 240]}, ["intrinsics_size: [160, 120]"]),
        ({"up": "y"}, ["up: z"]),
        (
            {"pose_direction": "camera_from_world", "camera_axes": "opengl"}
            | {"depth_units_per_m": 5000, "up": "auto"},
            ["pose_direction: world_from_camera", "camera_axes: opencv", "depth_units_per_m: 1000"],
        ),
    ],
)
def test_the_printed_lines_undo_what_was_planted(tmp_path, bare, planted, mending):
    study = study_of(tmp_path, bare[1] | planted)
    result = check(study)
    assert result.exit_code == (planted != {"up": "y"})
    assert paste(study, result.stdout) == mending


@pytest.mark.parametrize(
    ("still", "why"),
    [
        (("depth", "poses"), "the camera hardly moves"),
        (("depth",), "the view stands still while the poses move"),
        ((), "there is only one frame"),
    ],
)
def test_frames_that_cannot_tell_say_so_and_advise_no_convention(tmp_path, bare, still, why):
    scene, domain = bare
    for kind in still:
        (first,) = (scene / kind).glob("0.*")
        for frame in range(1, room.FRAMES):
            shutil.copy(first, first.with_stem(str(frame)))
    study = study_of(tmp_path, domain | ({} if still else {"depth": "depth/0.png"}))
    result = check(study)
    assert result.exit_code == 0
    assert f"the frames cannot test the calibration: {why}" in result.stdout
    assert not paste(study, result.stdout)


def test_poses_that_no_convention_mends_are_a_fault_with_no_line(tmp_path, bare):
    scene, domain = bare
    for frame, shift_m in enumerate(np.random.default_rng(0).normal(0, 0.4, (room.FRAMES, 3))):
        pose = room.world_from_camera(frame)
        pose[:3, 3] += shift_m
        put(scene / "poses" / f"{frame}.txt", lines(pose))
    result = check(study := study_of(tmp_path, domain))
    assert result.exit_code == 1
    assert "No usual mistake explains it" in result.stdout
    assert not paste(study, result.stdout)
