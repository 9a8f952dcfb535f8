"""Stray Scanner's recordings, of every version, whole or not."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import layouts_phones as phones
from support import layouts_room as room
from support.layouts import open_only
from support.layouts_files import put
from support.videos import write_video

from objecttwin.base.errors import InputError
from objecttwin.captures import FORMATS


@pytest.fixture
def copied(written, tmp_path):
    """A recording to spoil, and its domain."""
    root = shutil.copytree(written("stray")["root"], tmp_path / "phone")
    return root / phones.STRAY_SCENE, written("stray") | {"root": root}


def edit(path, change):
    path.write_text(change(path.read_text()))


@pytest.mark.parametrize("version", ["first", "timed"])
def test_older_versions_give_the_same_frames(written, tmp_path, version):
    domain = phones.stray(tmp_path, version)
    found = FORMATS["stray"].recognize(Path(domain["root"]))
    assert found.keys.get("min_confidence") == domain.get("min_confidence")
    old, new = open_only(domain), open_only(written("stray"))
    assert old.notes == new.notes == ("1 of 12 frames have no depth image and are not used.",)
    for one, other in zip(old.frames, new.frames, strict=True):
        np.testing.assert_array_equal(one.camera_from_world, other.camera_from_world)
        np.testing.assert_allclose(one.intrinsics, other.intrinsics)
        np.testing.assert_array_equal(one.read_depth().values, other.read_depth().values)


def test_confidence_chooses_the_depth(written):
    low, high = (
        open_only(written("stray"), min_confidence=least).frames[0].read_depth().values
        for least in ("low", "high")
    )
    true = phones.millimetres(phones.depth_m(0))
    np.testing.assert_array_equal(low, np.where(true, true, 900))
    np.testing.assert_array_equal(high, np.where(true > 2500, 0, true))


def test_a_recording_may_be_the_root_or_lie_one_folder_down(copied):
    scene, domain = copied
    assert len(open_only(domain, root=scene).frames) == len(room.TRACKED)
    shutil.move(scene, put(scene.parent / "unzipped" / ".DS_Store", "").parent)
    assert len(open_only(domain).frames) == len(room.TRACKED)


def without_poses(text):
    header, *rows = (line.split(", ") for line in text.splitlines())
    rows = [[*row[:2], *["nan"] * 7, *row[9:]] for row in rows]
    return "\n".join(", ".join(row) for row in [header, *rows])


FAULTS = {
    r"rgb\.mp4: has 11 frames, but odometry\.csv .* have 12": lambda scene: write_video(
        scene / "rgb.mp4", phones.colors()[1:]
    ),
    r"rgb\.mp4: is 160 x 120, but .* 320 x 240": lambda scene: write_video(
        scene / "rgb.mp4", [image[::2, ::2].copy() for image in phones.colors()]
    ),
    r"odometry\.csv, line 13: is cut short": lambda scene: edit(
        scene / "odometry.csv", lambda text: text[:-60]
    ),
    r"000010\.png: 2 of 11 depth images have no row in odometry\.csv": lambda scene: edit(
        scene / "odometry.csv", lambda text: "\n".join(text.splitlines()[:-2])
    ),
    r"odometry\.csv: frame 1 is listed twice": lambda scene: edit(
        scene / "odometry.csv", lambda text: text.replace(", 000002,", ", 000001,")
    ),
    r"odometry\.csv: holds no pose, as when the phone has no LiDAR": lambda scene: edit(
        scene / "odometry.csv", without_poses
    ),
    "depth: holds no depth image, as when the phone has no LiDAR": lambda scene: shutil.rmtree(
        scene / "depth"
    ),
    "no confidence image .`min_confidence: low` needs none": lambda scene: shutil.rmtree(
        scene / "confidence"
    ),
}


@pytest.mark.parametrize("said", FAULTS)
def test_a_fault_is_named_with_its_cause(copied, said):
    scene, domain = copied
    FAULTS[said](scene)
    with pytest.raises(InputError, match=said):
        open_only(domain)


def test_a_distortion_table_is_noted_and_not_applied(copied):
    scene, domain = copied
    put(scene / "distortion/000000.bin", np.linspace(0, 0.1, 42, dtype="<f4").tobytes())
    capture = open_only(domain)
    assert "are not applied" in capture.notes[-1] and capture.frames[0].distortion is None


def test_a_robots_odometry_beside_depth_images_is_no_recording(copied):
    scene, _ = copied
    assert FORMATS["stray"].recognize(scene).keys == {"root": scene}
    for name in ("rgb.mp4", "camera_matrix.csv"):
        (scene / name).unlink()
    assert FORMATS["stray"].recognize(scene) is None
