"""`frames` with colour in a video, depth in a stack or none at all, and FoundationPose's layout."""

from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from support import layouts_room as room
from support.clicking import overlap, true_ids, unlabelled
from support.layouts import as_domain, open_only
from support.layouts_files import lines, obj, put, put_array, put_image
from support.videos import write_video

from objecttwin.base.errors import InputError
from objecttwin.captures.files import inflating
from objecttwin.captures.formats.frames.naming import recognize_frames

EVERY = range(room.FRAMES)


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    return unlabelled(tmp_path_factory.mktemp("series")) | {"objects": "objects/*.ply"}


@pytest.fixture
def scene(domain):
    return next(Path(domain["root"]).iterdir())


def filmed(scene, frames):
    return write_video(scene / f"take_{len(frames)}.mp4", map(room.color, frames)).name


def shows(frame, number):
    color = frame.read_color().astype(int)
    return min(EVERY, key=lambda at: np.abs(color - room.color(at)).sum()) == number


def test_a_video_that_is_short_of_frames_is_named(domain, scene):
    color = filmed(scene, EVERY[:-1])
    for pair_by in ("id", "order"):
        with pytest.raises(InputError, match=r"take_11\.mp4: has 11 frames, and `depth` gives 12"):
            open_only(domain, color=color, pair_by=pair_by)
    capture = open_only(domain, color=color, skip_unpaired=True)
    assert capture.frames[-1].id == 10 and shows(capture.frames[-1], 10)
    assert "has 11 frames" in capture.notes[0]


def test_some_depth_images_take_their_own_frames_of_a_video(domain, scene):
    frames = open_only(domain, color=filmed(scene, EVERY), depth="depth/[048].png").frames
    assert [shows(frame, frame.id) for frame in frames] == [True] * 3


def test_depth_that_counts_from_one_is_not_shifted_against_a_video(written):
    with pytest.raises(InputError, match=r"numbered 1 to 12. Set `pair_by: order`"):
        open_only(written("frames_video"), pair_by="id", skip_unpaired=True)


def test_masks_are_numbered_as_the_videos_frames(written, scene, tmp_path):
    for frame in EVERY[::2]:
        put_image(tmp_path / f"{frame:05}.png", true_ids(frame) == room.LABELS.index("chair"))
    keys = {"masks": str(tmp_path / "*.png"), "mesh": str(tmp_path / "room.ply"), "objects": None}
    put(tmp_path / "room.ply", (scene / "room.ply").read_bytes())
    (chair,) = open_only(written("frames_video"), **keys).read_scan().instances
    assert min(overlap(chair.mesh, "chair")) > 0.85
    assert chair.mask_in(2) is None and chair.mask_in(3) is not None  # its depth counts from 1


def test_depth_in_one_stack(domain, scene):
    put_array(scene / "all.npy", np.stack([room.stored_depth(frame) for frame in EVERY]))
    frames = open_only(domain, depth="all.npy").frames
    assert [frame.id for frame in frames] == room.TRACKED
    np.testing.assert_array_equal(frames[4].read_depth().values, room.stored_depth(5))


def test_a_compressed_stack_is_read_from_a_bookmark(domain, scene, monkeypatch):
    monkeypatch.setattr(inflating, "_MARK_EVERY", 1)
    path, depths = scene / "all.npz", np.stack([room.stored_depth(frame) for frame in EVERY])
    np.savez_compressed(path, depths[None])
    frames, content = open_only(domain, depth=path.name).frames, bytearray(path.read_bytes())
    frames[-2].read_depth()
    content[len(content) // 2 : len(content) // 2 + 99] = bytes(99)
    path.write_bytes(content)
    np.testing.assert_array_equal(frames[-1].read_depth().values, depths[-1])


@pytest.mark.parametrize("is_filmed", [False, True])
def test_with_no_depth_the_colour_numbers_the_frames(domain, scene, is_filmed):
    keys = {"depth": None, "depth_units_per_m": None}
    with pytest.raises(ValidationError, match="depth_origin: rendered"):
        as_domain(domain, **keys)
    keys |= {"depth_origin": "rendered"} | ({"color": filmed(scene, EVERY)} if is_filmed else {})
    frames = open_only(domain, **keys).frames
    assert [frame.id for frame in frames] == room.TRACKED and shows(frames[4], 5)
    assert np.median(np.abs(frames[4].read_depth().metres() - room.depth_m(5))) < 1e-3
    with pytest.raises(InputError, match=r"is 160 x 120.*far from its middle"):
        open_only(domain, **keys, intrinsics=[320, 320, 319.5, 239.5])


def test_posed_photographs_with_scans_are_recognized_and_marked(scene, tmp_path):
    for name in ("color", "poses", "objects", "intrinsics.txt"):
        (tmp_path / name).symlink_to(scene / name)
    found = recognize_frames(tmp_path)
    assert found.keys["depth_origin"] == "rendered" and "depth_origin" in found.doubts
    assert len(open_only(found.keys, format="frames", up="z").frames) == len(room.TRACKED)
    (tmp_path / "range").symlink_to(scene / "depth")
    assert recognize_frames(tmp_path) is None


def test_objects_are_no_list_and_no_file_is_two_instances(domain):
    with pytest.raises(ValidationError, match="each id with its file"):
        as_domain(domain, objects=["chair.ply"])
    with pytest.raises(InputError, match=r"chair.*\.ply: is the scan of two instances"):
        open_only(domain, objects=dict.fromkeys("ab", "objects/chair*.ply"))


def test_foundationposes_layout(tmp_path):
    """Depth for every time, and colour and poses for some, with the poses numbered otherwise."""
    kept, chair = [0, 4, 5, 9], room.surface("chair")
    for frame in EVERY:
        name = f"{1581120424100262102 + frame * 48_270_194}.png"
        put_image(tmp_path / "depth" / name, room.stored_depth(frame))
        if frame in kept:
            put_image(tmp_path / "rgb" / name, room.color(frame))
            pose = np.linalg.inv(room.world_from_camera(frame))
            put(tmp_path / "annotated_poses" / f"{frame:07}.txt", lines(pose))
    put(tmp_path / "cam_K.txt", lines(room.INTRINSICS))
    put(tmp_path / "mesh" / "textured_simple.obj", obj([("a", chair.vertices, chair.triangles)]))
    keys = recognize_frames(tmp_path).keys
    assert (keys["pair_by"], keys["objects"]) == ("order", "mesh/*.obj")
    keys |= {"format": "frames", "pose_direction": "camera_from_world", "up": "z"}
    with pytest.raises(InputError, match=r"8 of 12 depth images.*skip_unpaired"):
        open_only(keys, skip_unpaired=False)
    capture = open_only(keys, objects={"chair_1": "mesh/*.obj"})
    assert [(one.id, one.label) for one in capture.read_scan().instances] == [("chair_1", "chair")]
    for frame, number in zip(capture.frames, kept, strict=True):
        pose = room.world_from_camera(number)
        np.testing.assert_allclose(frame.camera_from_world @ pose, np.eye(4), atol=1e-6)
        np.testing.assert_array_equal(frame.read_depth().values, room.stored_depth(number))
        assert shows(frame, number)
