"""Pairing, poses and images of the `frames` format."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from support import layouts_room as room
from support.layouts import LAYOUTS, as_domain, open_only
from support.layouts_files import lines, pgm, put, put_array, put_image

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import read_depth
from objecttwin.captures.labels import label_of

POSES = np.array([room.world_from_camera(frame) for frame in range(room.FRAMES)])


@pytest.fixture
def domain(written, tmp_path):
    mapping = written("frames")
    return mapping | {"root": shutil.copytree(mapping["root"], tmp_path / "copy")}


@pytest.fixture
def scene(domain):
    return next(Path(domain["root"]).iterdir())


def poses_of(capture):
    return np.linalg.inv([frame.camera_from_world for frame in capture.frames])


@pytest.mark.parametrize(
    "text",
    [
        lines(POSES.reshape(-1, 16), separator="\t").replace("\n", "\r\n\r\n"),
        "\ufeff" + lines(POSES.reshape(-1, 16), separator=","),
        lines(POSES.reshape(-1, 16), separator=";").replace(".", ","),
        "Poses of run 2\nr00 r01 r02\n" + lines(POSES[:, :3].reshape(-1, 12)),
        lines(POSES.reshape(-1, 4)),
        lines(POSES[:, :3].reshape(-1, 4)),
        "\n".join(f"# frame {at}\n{pose}" for at, pose in enumerate(POSES)),
    ],
    ids=["tabs", "commas", "decimal commas", "title", "stacked", "stacked 3x4", "printed"],
)
def test_trajectories_as_people_save_them(domain, scene, text):
    put(scene / "all.txt", text)
    np.testing.assert_allclose(poses_of(open_only(domain, poses="all.txt")), POSES, atol=1e-6)


@pytest.mark.parametrize(
    ("pose", "reason"),
    [
        (POSES[5].T, "column-major"),
        (POSES[5] @ np.diag([1.05, 1.05, 1.05, 1]), "scales"),
        (POSES[5] @ np.diag([1, -1, 1, 1]), "mirrors"),
        (POSES[5, :3].T, "4x4 or 3x4"),
        (POSES[5, :2], "4x4 or 3x4"),
    ],
)
def test_a_pose_that_is_not_rigid_is_named(domain, scene, pose, reason):
    put(scene / "poses" / "5.txt", lines(pose))
    with pytest.raises(InputError, match=rf"5\.txt.*{reason}"):
        open_only(domain)


@pytest.mark.parametrize("cell", ["x", "#VALUE!", "#N/A", "(0.5)"])
def test_a_damaged_first_pose_is_no_title_or_comment(domain, scene, cell):
    put(scene / "all.txt", f"{cell} {lines(POSES.reshape(-1, 16)).partition(' ')[2]}")
    with pytest.raises(InputError, match="line 1"):
        open_only(domain, poses="all.txt")


@pytest.mark.parametrize("name", ["poses/10.txt", "color/10.png"])
def test_an_unpaired_depth_image_is_an_error_or_a_note(domain, scene, name):
    (scene / name).unlink()
    with pytest.raises(InputError, match=r"10\.png.*skip_unpaired"):
        open_only(domain)
    with pytest.raises(InputError, match=r"12 frames.*gives 11"):
        open_only(domain, pair_by="order")
    capture = open_only(domain, skip_unpaired=True)
    assert [frame.id for frame in capture.frames] == [i for i in room.TRACKED if i != 10]
    assert "10.png" in capture.notes[0] and "1 of 11 frames lost tracking" in capture.notes[1]


def test_two_files_for_one_frame(domain, scene):
    shutil.copy(scene / "depth" / "7.png", scene / "depth" / "007.png")
    with pytest.raises(InputError, match=r"007\.png and .*7\.png are both frame 7"):
        open_only(domain)


def test_a_trajectory_must_fit_the_frame_numbers(domain, scene):
    domain |= {"poses": "all.txt"}
    put(scene / "all.txt", lines(POSES.reshape(-1, 16)) * 2)
    with pytest.raises(InputError, match=r"0 to 23, but the 12 depth images 0 to 11"):
        open_only(domain)
    assert len(open_only(domain, pose_offset=0).frames) == room.FRAMES
    put(scene / "all.txt", lines(POSES[:-1].reshape(-1, 16)))
    with pytest.raises(InputError, match=r"0 to 10, but the 12 depth images 0 to 11"):
        open_only(domain)
    (scene / "depth" / "0.png").unlink()
    with pytest.raises(InputError, match="pose_offset: -1"):
        open_only(domain)
    np.testing.assert_allclose(poses_of(open_only(domain, pose_offset=-1)), POSES[:-1], atol=1e-6)


def test_a_tum_trajectory_is_not_paired_by_position(written):
    with pytest.raises(InputError, match="pair_by: time"):
        open_only(written("frames_tum"), pair_by="id")


@pytest.mark.parametrize("pair_by", ["id", "order"])
@pytest.mark.parametrize("offset", [-1, 1])
def test_an_offset_shifts_the_poses_and_drops_one_end(domain, pair_by, offset):
    capture = open_only(domain, pose_offset=offset, pair_by=pair_by)
    taken = [frame for frame in room.TRACKED if 0 <= frame - offset < room.FRAMES]
    assert [frame.id + offset for frame in capture.frames] == taken
    np.testing.assert_allclose(poses_of(capture), POSES[taken], atol=1e-6)


def test_intrinsics_for_another_size_or_for_each_frame(domain, scene):
    resized = open_only(domain, intrinsics=[320, 320, 319.5, 239.5], intrinsics_size=[640, 480])
    np.testing.assert_allclose(resized.frames[0].intrinsics, room.INTRINSICS)
    for frame in range(room.FRAMES):
        put(scene / "K" / f"{frame}.txt", f"{100 + frame} 0 80\n0 90 60\n0 0 1")
    focals = [frame.intrinsics[0, 0] for frame in open_only(domain, intrinsics="K\\*.txt").frames]
    assert focals == [100 + frame for frame in room.TRACKED]
    put(scene / "intrinsics.txt", lines(room.INTRINSICS.T))
    with pytest.raises(InputError, match=r"intrinsics\.txt.*transpose"):
        open_only(domain)


def test_a_misplaced_mesh_is_carried_into_the_world(domain, scene):
    shift = {scene.name: [1, 0, 0, 2, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]}
    scan = open_only(domain, mesh_units_per_m=2, world_from_mesh=shift).read_scan()
    expected = room.surface("bench").vertices / 2 + (2, 0, 0)
    np.testing.assert_allclose(scan.instances[0].mesh.vertices, expected)


def test_scenes_are_the_folders_or_the_root_itself(domain, scene):
    for name in ("broken", ".git", "__MACOSX"):
        (scene.parent / name).mkdir()
    assert captures.list_scenes(as_domain(domain)) == ["broken", scene.name]
    with pytest.raises(InputError, match=r"broken: no file matches .*`depth`"):
        captures.open_capture(as_domain(domain), "broken")
    assert len(open_only(domain, root=scene).frames) == len(room.TRACKED)


def test_instances_must_be_declared_once(domain, scene):
    with pytest.raises(InputError, match="no instances are declared"):
        open_only(domain, objects=None)
    with pytest.raises(ValidationError, match="remove one"):
        as_domain(domain, boxes="a", predictions="b")
    put(scene / "objects" / "jar_1.obj", "")
    with pytest.raises(InputError, match="both instance jar_1"):
        open_only(domain, objects="objects/*")


def test_a_wrong_property_lists_the_right_ones(tmp_path):
    with pytest.raises(InputError, match="no property id; it has instance, category"):
        open_only(LAYOUTS["frames_labelled"](tmp_path), instance_property="id").read_scan()


def test_labels_lose_only_a_copy_suffix():
    names = ["chair_2", "chair.001", "obj_000006", "obj_000005_2", "tv_stand", "12", "_1"]
    labels = ["chair", "chair", "obj_000006", "obj_000005", "tv_stand", "12", "_1"]
    assert list(map(label_of, names)) == labels


WHOLE = np.array([[0, 1, 255], [256, 3000, 9999]], np.uint16)
FRACTIONS = np.array([[np.nan, -1, np.inf], [0.25, 3, 0]], np.float32)


def test_depth_is_read_as_stored(tmp_path):
    paths = [put_image(tmp_path / f"a.{kind}", WHOLE) for kind in ("png", "tif")]
    paths += [put(tmp_path / f"{most}.pgm", pgm(WHOLE, most)) for most in (65535, 10000)]
    paths += [put_array(tmp_path / "a.npy", np.asfortranarray(WHOLE.astype(">i4")))]
    for path in paths:
        values = read_depth(path, 1000).values
        assert values.dtype == np.uint16 and values.tolist() == WHOLE.tolist(), path.name
    for path in (
        put_image(tmp_path / "f.tif", FRACTIONS),
        put_array(tmp_path / "f.npy", FRACTIONS[..., None]),
    ):
        assert read_depth(path, 1).metres().tolist() == [[0, 0, 0], [0.25, 3, 0]]


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_a_picture_of_depth_is_refused(tmp_path, mode):
    Image.new(mode, (4, 4)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png: an 8-bit or colour image"):
        read_depth(tmp_path / "a.png", 1000)
