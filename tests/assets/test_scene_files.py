"""Reading a method's scene: its files, parts, poses and matrices."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support.tiny_study import INTRINSICS, SHAPE, block, chair, furniture, looking_at, ring

from objecttwin import render_depth
from objecttwin.assets.scenes.cameras import world_from_camera
from objecttwin.assets.scenes.files import choose, distinct
from objecttwin.assets.scenes.loading import load_scene
from objecttwin.assets.scenes.matrices import read_matrix
from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Frame
from objecttwin.generators.keys import Generator


def listing(files, base="", pattern="*"):
    return {"base": str(base), "pattern": pattern, "files": files}


def written(folder, meshes):
    for name, mesh in meshes.items():
        mesh.export(folder / name)
    return listing(sorted(meshes), folder)


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        (
            "surface_90_2 surface_100_0 surface_100_1 surface_100_1_a surface_100_whole",
            "surface_100_0 surface_100_1",
        ),
        ("surface_90_whole surface_100_whole", "surface_100_whole"),
        ("0_sofa background full_scene", "0_sofa background"),
        ("background full_scene", "full_scene"),
    ],
)
def test_other_epochs_and_wholes_are_passed_over(files, kept):
    chosen = choose(listing([f"{name}.ply" for name in files.split()]))
    assert [*chosen.files] == kept.split()
    assert len(chosen.passed_over) == len(files.split()) - len(kept.split())


def test_parts_have_distinct_names():
    files = ["a/x/1/mesh.glb", "a/x/2/mesh.glb", "a/x/2/mesh.obj"]
    names = choose(listing(files, pattern="{scene}/x/*/mesh.*")).files
    assert [*names] == ["1/mesh", "2/mesh.glb", "2/mesh.obj"]
    assert distinct(["a", "a#2", "a", ""]) == ["a", "a#2", "a#3", "part_3"]


def test_a_lone_file_splits_by_node_or_else_into_pieces(tmp_path):
    objects = furniture()
    by_node = load_scene(written(tmp_path, {"a.glb": trimesh.Scene(objects)})).parts
    joined = trimesh.creation.icosphere(2) + trimesh.creation.icosphere(1).apply_translation(
        [3, 0, 0]
    )
    by_piece = load_scene(written(tmp_path, {"a.ply": joined})).parts
    assert {name: len(one.mesh.faces) for name, one in by_node.items()} == {
        "chair_1": 36,
        "crate_1": 12,
    }
    assert [len(one.mesh.faces) for one in by_piece.values()] == [320, 80]


def test_a_part_that_is_given_twice_counts_once_and_is_told(tmp_path):
    seat, crate = furniture().values()
    loaded = load_scene(written(tmp_path, {"1.glb": seat, "1_again.obj": seat, "2.glb": crate}))
    assert [*loaded.parts] == ["1", "2"]
    assert "1_again" in loaded.doubts[0]


def test_sam_3d_poses_follow_pytorch3d(tmp_path):
    mesh, turn = chair().apply_translation([0, 0, -0.45]), Rotation.from_rotvec([0.3, -1, 0.5])
    pose = {"part": "0.glb", "scale": [2, 3, 4], "translation": [0.1, 0.2, 3]}
    pose["rotation"] = np.roll(turn.as_quat(), 1).tolist()
    files = written(tmp_path, {"0.glb": mesh})
    # Row vectors, times the makers' turn to z up, their scale and the quaternion's matrix.
    local = mesh.vertices @ np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]).T
    expected = local * pose["scale"] @ turn.as_matrix() + pose["translation"]
    assert load_scene(files, [pose]).parts["0"].mesh.vertices == pytest.approx(expected, abs=1e-6)
    with pytest.raises(InputError, match="no row for the part 0"):
        load_scene(files, [])
    assert (
        "part_poses"
        in load_scene(written(tmp_path, {"0.glb": mesh, "1.glb": block([1] * 3, [0] * 3)})).doubts[
            0
        ]
    )
    with pytest.raises(InputError, match="already placed"):
        load_scene(written(tmp_path, {"0.glb": mesh.apply_translation([0, 0, -2])}), [pose])


@pytest.mark.parametrize(
    ("axes", "right_up_ahead"),
    [
        ("opencv_camera", (1, -2, 3)),
        ("opengl_camera", (1, 2, -3)),
        ("pytorch3d_camera", (-1, 2, 3)),
    ],
)
def test_a_named_camera_is_the_photographs(axes, right_up_ahead):
    beside = trimesh.transformations.translation_matrix([-0.05, 0, 0])
    along_y = looking_at((0, 0, 0), (0, 1, 0))
    frame = Frame(0, along_y, INTRINSICS, None, (), None, None, color_from_depth=beside)
    assert world_from_camera(frame, axes) @ [*right_up_ahead, 1] == pytest.approx([1.05, 3, 2, 1])


def test_a_photograph_that_is_stored_turned_has_a_turned_camera():
    mesh, pose = chair(), ring()[0]
    frame = Frame(0, pose, INTRINSICS, None, (), None, None)
    stored = np.linalg.inv(world_from_camera(frame, "opencv_camera", 90))
    portrait = np.array([[150.0, 0, 59.5], [0, 150.0, 79.5], [0, 0, 1]])
    (photograph,) = render_depth(mesh.vertices, mesh.faces, portrait, stored[None], SHAPE[::-1])
    (depth_m,) = render_depth(mesh.vertices, mesh.faces, INTRINSICS, pose[None], SHAPE)
    assert np.isclose(np.rot90(photograph), depth_m, atol=1e-4).mean() > 0.999


def test_a_matrix_is_read_from_text_or_numpy_and_must_be_a_similarity(tmp_path):
    matrix = np.array([[0, -2, 0, 1], [2, 0, 0, 2], [0, 0, 2, 3], [0, 0, 0, 1.0]])
    np.savetxt(tmp_path / "m.txt", matrix[:3])
    np.save(tmp_path / "m.npy", matrix)
    np.savez(tmp_path / "m.npz", world_mat_0=np.eye(4), scale_mat_0=matrix)
    for name in ("m.txt", "m.npy", "m.npz"):
        assert (read_matrix(tmp_path / name) == matrix).all()
    for wrong, told in [
        (matrix.T, "row by row"),
        (np.diag([1, 1, 2, 1]), "stretches"),
        (np.diag([0, 0, 0, 1]), "stretches"),
        (np.diag([1, 1, -1, 1]), "mirrors"),
        (np.zeros(10_000), "4x4"),
    ]:
        np.savez(tmp_path / "m.npz", scale_mat_0=wrong)
        with pytest.raises(InputError, match=told):
            read_matrix(tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"scene": "{instance}.glb"}, "no placeholder"),
        ({"scene": None, "assets": "a", "seen_frame": 0}, "goes with `scene`"),
        ({"frame": "opencv_camera"}, "needs the frame's id"),
        ({"frame": "source_camera"}, "opencv_camera"),
        ({"frame": "world", "world_from_scene": "m.txt"}, "either"),
        ({"metric": True}, "goes with `frame`"),
        ({"camera_frame": 3}, "needs `frame`"),
        ({"seen_frame": "1,000"}, "whole number"),
        ({"part_poses": "p.csv", "frame": "world"}, "pytorch3d_camera"),
    ],
)
def test_keys_that_contradict_are_refused(keys, told):
    with pytest.raises(ValueError, match=told):
        Generator(**{"scene": "a.glb"} | keys)
