"""Intrinsics and poses in JSON and NumPy files, and what such files say of themselves."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import layouts_room as room
from support.layouts import FLIP_AXES, as_domain, open_only
from support.layouts_files import put, put_array

from objecttwin.base.errors import InputError
from objecttwin.captures.distortion import Distortion
from objecttwin.captures.files.intrinsics import read_cameras

K = np.array([[500, 0, 320.5], [0, 510, 241], [0, 0, 1]])
NAMED = {"fx": 500, "fy": 510, "cx": 320.5, "cy": 241}
TERMS = [-0.1, 0.02, 0.001, 0.002, 0.03]
BENT = Distortion("opencv", (*TERMS, 0, 0, 0))
SIZE = {"width": 640, "height": 480}
REALSENSE = {"fx": 500, "fy": 510, "ppx": 320.5, "ppy": 241, **SIZE}
ROS = {"K": K.ravel(), "R": np.eye(3).ravel(), "P": np.eye(4)[:3].ravel(), "binning_x": 0, **SIZE}
POSES = np.array([room.world_from_camera(frame) for frame in range(room.FRAMES)])
INVERSES = np.linalg.inv(POSES)


@pytest.fixture(scope="module")
def domain(written, tmp_path_factory):
    mapping = written("frames")
    return mapping | {"root": shutil.copytree(mapping["root"], tmp_path_factory.mktemp("c") / "c")}


@pytest.fixture
def scene(domain):
    return next(Path(domain["root"]).iterdir())


def saved(path, content):
    if path.suffix == ".npz":
        np.savez(path, **content)
        return path
    return put_array(path, content) if path.suffix == ".npy" else put(path, content)


def poses_of(domain, **keys):
    return np.linalg.inv([frame.camera_from_world for frame in open_only(domain, **keys).frames])


@pytest.mark.parametrize(
    ("suffix", "content", "size", "lens"),
    [
        (".json", K, None, None),
        (".json", [*NAMED.values()], None, None),
        (".json", NAMED | {"K": K, "model": "D435i", "dist": 1.5}, None, None),
        (".json", {"camera": NAMED | {"w": 640, "h": 480}}, (640, 480), None),
        (".json", {"intrinsics": K.T.ravel(), "imageSize": [480, 640]}, (640, 480), None),
        (".json", NAMED | {"k1": -0.1}, None, Distortion("opencv", (-0.1, *[0] * 7))),
        (".json", ROS | {"distortion_model": "plumb_bob", "D": TERMS}, (640, 480), BENT),
        (
            ".json",
            REALSENSE | {"model": "distortion.brown_conrady", "coeffs": TERMS},
            (640, 480),
            BENT,
        ),
        (".json", REALSENSE | {"model": 2, "coeffs": [0] * 5}, (640, 480), None),
        (
            ".json",
            {"camera_matrix": {"rows": 3, "cols": 3, "data": K.ravel()}}
            | {"distortion": {"model": "equidistant", "coeffs": TERMS[:4]}},
            None,
            Distortion("fisheye", tuple(TERMS[:4])),
        ),
        (".npy", np.stack([K, K]), None, None),
        (".npz", {"mtx": K, "dist": [TERMS], "rvecs": np.ones((9, 3))}, None, BENT),
    ],
)
def test_a_camera_comes_with_its_size_and_lens(tmp_path, suffix, content, size, lens):
    (camera,), _ = read_cameras(saved(tmp_path / f"a{suffix}", content))
    np.testing.assert_array_equal(camera.intrinsics, K)
    assert (camera.size, camera.distortion) == (size, lens)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (REALSENSE | {"model": 2, "coeffs": TERMS}, "camera model inverse_brown_conrady"),
        (NAMED | {"camera_model": "FISHEYE624"}, "camera model FISHEYE624"),
        (NAMED | {"dist": [0] * 8 + [0.1] * 4}, "opencv with 12 terms"),
        (NAMED | {"dist": [0.1] * 3}, "k3 or p1"),
        (ROS | {"binning_x": 2}, "`binning` or `roi`"),
        ({"color": NAMED, "depth": NAMED}, "several cameras, color and depth"),
        (NAMED | {"K": K * [[2], [2], [1]]}, "several cameras, K and fx"),
        ({"focal": 500, "fov": 60}, "but focal, fov"),
        (json.dumps(NAMED)[:-9], "line 1 column"),
    ],
)
def test_a_camera_that_cannot_be_taken_at_its_word_is_refused(tmp_path, content, words):
    with pytest.raises(InputError, match=rf"a\.json: .*{words}"):
        read_cameras(put(tmp_path / "a.json", content))


def test_a_pickle_is_never_opened(tmp_path):
    np.savez(tmp_path / "a.npz", K=np.array(NAMED))
    with pytest.raises(InputError, match=r"a\.npz: its array K is pickled"):
        read_cameras(tmp_path / "a.npz")


def test_images_beside_the_cameras_are_not_read(tmp_path):
    np.savez(tmp_path / "a.npz", K=K, images=np.full((20, 20), None))  # reading a pickle fails
    assert len(read_cameras(tmp_path / "a.npz")[0]) == 1


def test_a_stated_size_is_scaled_to_the_images_or_refused(domain, scene):
    camera = {"fx": 320, "fy": 320, "cx": 319.5, "cy": 239.5, **SIZE}
    put(scene / "a.json", camera)
    frame = open_only(domain, intrinsics="a.json", color_intrinsics="a.json").frames[0]
    np.testing.assert_allclose([frame.intrinsics, frame.color_intrinsics], [room.INTRINSICS] * 2)
    put(scene / "a.json", camera | {"height": 360})
    with pytest.raises(InputError, match=r"0\.png: is 160 x 120.* for 640 x 360"):
        open_only(domain, intrinsics="a.json")
    frame = open_only(domain, intrinsics="a.json", intrinsics_size=[640, 480]).frames[0]
    np.testing.assert_allclose(frame.intrinsics, room.INTRINSICS)


def test_a_stated_lens_is_both_images_unless_a_key_overrules_it(domain, scene):
    put(scene / "a.json", {"K": room.INTRINSICS, "D": TERMS})
    frame = open_only(domain, intrinsics="a.json").frames[0]
    assert frame.distortion == frame.color_distortion == BENT
    put(scene / "a.json", {"K": room.INTRINSICS, "D": TERMS, "distortion_model": "ftheta"})
    assert open_only(domain, intrinsics="a.json", distortion="none").frames[0].distortion is None


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".npy", POSES),
        (".npy", POSES[:, :3].reshape(-1, 12).astype(">f4")),
        (".npy", POSES.reshape(-1, 4)),
        (".npz", {"arr_0": POSES}),
        (".npz", {f"{at:06}": POSES[at] for at in reversed(range(room.FRAMES))}),
        (".npz", {"world_to_cam": INVERSES, "K": K}),
        (".npz", {"R": POSES[:, :3, :3], "t": POSES[:, :3, 3]}),
        (".npz", {"poses": POSES[::-1], "frame_ids": np.arange(12.0)[::-1]}),
        (".json", POSES),
        (".json", {"extrinsics": INVERSES, "convention": "world-to-camera"}),
        (".json", {f"frame_{at}.png": POSES[at] for at in reversed(range(room.FRAMES))}),
        (".json", [{"matrix_world": pose @ FLIP_AXES} for pose in POSES]),
        (
            ".json",
            {"frames": [{"id": at, "c2w": POSES[at], "w2c": INVERSES[at]} for at in range(12)]},
        ),
        (".json", "\n".join(json.dumps({"pose": pose.tolist()}) for pose in POSES)),
    ],
    ids=lambda value: value if value.__class__ is str and len(value) < 9 else "",
)
def test_all_poses_in_one_file(domain, scene, suffix, content):
    path = saved(scene / f"all{suffix}", content)
    np.testing.assert_allclose(poses_of(domain, poses=path.name), POSES, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"pose": POSES, "extrinsic": INVERSES}, "which of pose and extrinsic"),
        ({"a": POSES, "b": POSES}, "none of its fields is named as a pose is.*a, b"),
        ({"left": {"pose": POSES}, "right": {"pose": POSES}}, "which of left and right"),
        (np.ones((12, 7)), "where the quaternion's w is"),
        (POSES.mT, "column-major"),
        (POSES[:-1], "numbered 0 to 10, but the 12 depth images"),
        ({"poses": POSES, "frames": [1, 2]}, "12 matrices, but 2 frames' names"),
        ({"frames": [{"file_path": "0.png", "transform_matrix": POSES[0]}]}, "format: nerfstudio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_poses_that_are_not_clear_are_refused(domain, scene, content, words):
    put(scene / "all.json", content)
    with pytest.raises(InputError, match=rf"all\.json.*{words}"):
        open_only(domain, poses="all.json")


@pytest.mark.parametrize(
    ("content", "key", "typed"),
    [
        ({"cam2world": POSES}, "pose_direction", "camera_from_world"),
        ({"w2c": INVERSES}, "pose_direction", "world_from_camera"),
        ({"matrix_world": POSES @ FLIP_AXES}, "camera_axes", "opencv"),
    ],
)
def test_a_key_may_not_contradict_the_file_even_with_its_default(
    domain, scene, content, key, typed
):
    put(scene / "all.json", content)
    unset, contradicting = (
        as_domain(domain, poses="all.json", **keys).model_dump()  # as a job gets it
        for keys in ({}, {key: typed})
    )
    np.testing.assert_allclose(poses_of(unset), POSES, atol=1e-6)
    with pytest.raises(InputError, match=f"and `{key}` says {typed}"):
        open_only(contradicting)


def test_times_may_be_text_but_must_be_seconds(domain, scene):
    listed = [{"timestamp": f"{at}.0", "pose": POSES[at]} for at in reversed(range(room.FRAMES))]
    keys = {"poses": put(scene / "all.json", listed).name, "pair_by": "time"}
    np.testing.assert_allclose(poses_of(domain, **keys), POSES, atol=1e-6)
    put(scene / "all.json", [*listed, {"timestamp": np.nan, "pose": POSES[0]}])
    with pytest.raises(InputError, match=r"all\.json: one of its times is no number"):
        open_only(domain, **keys)


def test_a_stack_of_cameras_follows_the_offset_of_its_poses(domain, scene):
    focals = 100.0 + np.arange(room.FRAMES)
    saved(scene / "all.npz", {"c2w": POSES, "fx": focals, "fy": 90, "cx": 80, "cy": 60})
    frames = open_only(domain, poses="all.npz", intrinsics="all.npz", pose_offset=1).frames
    assert [frame.intrinsics[0, 0] for frame in frames] == focals[1:].tolist()


def test_open3ds_own_files(domain, scene):
    o3d = pytest.importorskip("open3d", reason="needs the extra `open3d`")
    lens = o3d.camera.PinholeCameraIntrinsic(160, 120, room.INTRINSICS)
    trajectory, graph = o3d.camera.PinholeCameraTrajectory(), o3d.pipelines.registration.PoseGraph()
    cameras = [o3d.camera.PinholeCameraParameters() for _ in POSES]
    for at, camera in enumerate(cameras):
        camera.intrinsic, camera.extrinsic = lens, INVERSES[at]
        o3d.io.write_pinhole_camera_parameters(str(scene / f"view_{at}.json"), camera)
        graph.nodes.append(o3d.pipelines.registration.PoseGraphNode(POSES[at]))
    graph.edges.append(o3d.pipelines.registration.PoseGraphEdge(0, 1))
    trajectory.parameters = cameras
    o3d.io.write_pinhole_camera_intrinsic(str(scene / "lens.json"), lens)
    o3d.io.write_pinhole_camera_trajectory(str(scene / "path.json"), trajectory)
    o3d.io.write_pose_graph(str(scene / "graph.json"), graph)
    for intrinsics, poses in ("lens", "graph"), ("path", "path"), ("view_*", "view_*"):
        keys = {"intrinsics": f"{intrinsics}.json", "poses": f"{poses}.json"}
        np.testing.assert_allclose(poses_of(domain, **keys), POSES, atol=1e-9)
        np.testing.assert_array_equal(
            open_only(domain, **keys).frames[5].intrinsics, room.INTRINSICS
        )
