"""Each usual mistake is planted, named by `check`, and mended by pasting the printed line."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from support import layouts_room as room
from support.checking import change_depth, check, paste, write_study
from support.layouts import FLIP_AXES, LAYOUTS, Y_UP_FROM_Z_UP
from support.tiny_study import INTRINSICS, frames_domain, furniture, looking_at, write_scene

MILLIMETRES = np.diag([1000, 1000, 1000, 1.0])


def change_matrices(paths, change):
    for path in paths:
        if np.isfinite(matrix := np.loadtxt(path)).all():
            np.savetxt(path, change(matrix))


def on_poses(change):
    return lambda scene: change_matrices(scene.glob("pose*/*.txt"), change)


def on_meshes(matrix):
    def plant(scene):
        for path in scene.glob("objects/*"):
            trimesh.load(path, process=False).apply_transform(matrix).export(path)

    return plant


def in_fifths(scene):
    change_depth(scene.glob("depth/[0-9]*"), lambda depth: np.where(depth < 13_000, depth * 5, 0))


def for_a_larger_image(scene):
    larger = INTRINSICS * [[4], [4], [1]] + [[0, 0, 1.5], [0, 0, 1.5], [0, 0, 0]]
    np.savetxt(scene / "intrinsics.txt", larger)


def late_poses(scene):
    """Frame n's pose is in file n + 1."""
    paths = sorted(scene.glob("pose*/*.txt"), key=lambda path: int(path.stem))
    texts = [path.read_text() for path in paths]
    for path, text in zip(paths[1:], texts, strict=False):
        path.write_text(text)


inverted, opengl = on_poses(np.linalg.inv), on_poses(lambda pose: FLIP_AXES @ pose)
mesh_in_mm, y_up = on_meshes(MILLIMETRES), on_meshes(Y_UP_FROM_Z_UP)
poses_in_mm = on_poses(lambda pose: MILLIMETRES @ pose @ np.linalg.inv(MILLIMETRES))
Z_UP_AGAIN = 'world_from_mesh: {"a": [1, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1]}'
# How to plant it, words of its name, and its line.
MISTAKES = {
    "inverted": (inverted, "poses are inverted", "pose_direction: world_from_camera"),
    "opengl": (opengl, "OpenGL axes", "camera_axes: opengl"),
    "depth": (in_fifths, "depth unit is 5000", "depth_units_per_m: 5000"),
    "mm": (mesh_in_mm, "mesh is in millimetres", "mesh_units_per_m: 1000"),
    "poses_mm": (poses_in_mm, "poses are in millimetres", "pose_units_per_m: 1000"),
    "size": (for_a_larger_image, "640 x 480 image", "intrinsics_size: [640, 480]"),
    "late": (late_poses, "off by one", "pose_offset: 1"),
    "y_up": (y_up, "mesh is y-up", Z_UP_AGAIN),
}
TOGETHER = ["opengl+inverted", "opengl+depth", "mm+poses_mm", "mm+y_up", "size+late+inverted"]


def mended(study, exit_code=1):
    """What `check` first said, and the lines that were pasted to make it pass."""
    before = check(study)
    assert before.exit_code == exit_code, before.output
    lines = paste(study, before.stdout)
    after = check(study)
    assert "Faults: 0. Warnings: 0." in after.stdout, before.stdout + after.stdout
    return before.stdout, lines


def study_of(folder, domain):
    return write_study(folder / "study.yaml", {"domains": {"room": domain}})


def uneven_walk(count=7, step_rad=0.8):
    """No turn of the world takes one camera to the next, as it would on a ring."""
    angles = 0.2 + step_rad * np.arange(count)
    eyes = [(2.6 * np.cos(a), 2.2 * np.sin(a), 1.2 + a / 8) for a in angles]
    return [looking_at(eye, (0.1, 0, 0.3)) for eye in eyes]


@pytest.mark.parametrize("names", [*MISTAKES, *TOGETHER])
def test_a_mistake_in_frames(tmp_path, names, request):
    if "size" not in names:  # mended, the others give the colour fit the same frames
        request.getfixturevalue("no_colour_fit")
    write_scene(tmp_path / "captures/a", furniture(), uneven_walk())
    plants, words, lines = zip(*(MISTAKES[name] for name in names.split("+")), strict=True)
    for plant in plants:
        plant(tmp_path / "captures/a")
    said, pasted = mended(study_of(tmp_path, frames_domain()))
    assert sorted(pasted) == sorted(lines)
    assert all(some in said for some in words)


def test_a_small_lag_passes_with_a_warning(tmp_path):
    write_scene(tmp_path / "captures/a", furniture(), uneven_walk(step_rad=0.1))
    late_poses(tmp_path / "captures/a")
    said, pasted = mended(study_of(tmp_path, frames_domain()), exit_code=0)
    assert "WARNING" in said and pasted == ["pose_offset: 1"]


def test_keys_that_were_set_wrongly_are_set_back(tmp_path):
    write_scene(tmp_path / "captures/a", furniture(), uneven_walk())
    domain = frames_domain(mesh_units_per_m=1000, intrinsics_size=[640, 480])
    pasted = mended(study_of(tmp_path, domain))[1]
    assert sorted(pasted) == ["intrinsics_size: [160, 120]", "mesh_units_per_m: 1"]


def test_one_line_transforms_every_scene_that_needs_it(tmp_path, no_colour_fit):
    for name in ("000050", 'b: "é" #1'):
        write_scene(tmp_path / "captures" / name, furniture(), uneven_walk(4))
        y_up(tmp_path / "captures" / name)
    assert len(mended(study_of(tmp_path, frames_domain()))[1]) == 1


def test_a_line_that_would_break_other_scenes_says_so(tmp_path, no_colour_fit):
    for name in "ab":
        write_scene(tmp_path / "captures" / name, furniture(), uneven_walk(4))
    in_fifths(tmp_path / "captures/b")
    said = check(study_of(tmp_path, frames_domain())).stdout
    assert "Under a copy of domains.room for b alone" in said


def scannet_aligned(scene):
    text = (scene / f"{scene.name}.txt").read_text().splitlines()[0]
    alignment = np.array(text.split()[2:], float).reshape(4, 4)
    path, stored = scene / f"{scene.name}_vh_clean_2.ply", room.surface()
    trimesh.Trimesh(room.moved(alignment, stored.vertices), stored.triangles, process=False).export(
        path
    )


@pytest.mark.parametrize(
    ("plants", "words", "keys"),
    [
        ([scannet_aligned], "axisAlignment applied", ["world_from_mesh"]),
        ([late_poses, in_fifths], "off by one", ["depth_units_per_m", "pose_offset"]),
        ([inverted, opengl], "OpenGL", ["camera_axes", "pose_direction"]),
    ],
)
def test_a_mistake_in_a_data_set(tmp_path, plants, words, keys):
    study = study_of(tmp_path, LAYOUTS["scannet_python"](tmp_path))
    (scene,) = (tmp_path / "scans").iterdir()
    for plant in plants:
        plant(scene)
    said, pasted = mended(study)
    assert words in said
    assert sorted(line.partition(":")[0] for line in pasted) == keys


def test_a_wrong_depth_scale_in_real_bop_data(tmp_path, real_data):
    """With no `up`, so that the first sign of it is a missing support plane."""
    shutil.copytree(real_data / "lmo", tmp_path / "lmo", copy_function=shutil.copyfile)
    (path,) = tmp_path.glob("lmo/test/*/scene_camera.json")
    cameras = json.loads(path.read_text())
    path.write_text(json.dumps({i: one | {"depth_scale": 0.1} for i, one in cameras.items()}))
    pasted = mended(study_of(tmp_path, {"format": "bop", "root": "lmo"}))[1]
    assert pasted == ["depth_units_per_m: 1000"]


def test_bop_models_in_another_unit_and_intrinsics_for_another_size(tmp_path):
    domain = LAYOUTS["bop"](tmp_path) | {"mesh_units_per_m": 1}
    (path,) = tmp_path.rglob("scene_camera.json")
    larger = {"cam_K": room.color_intrinsics((480, 640)).ravel().tolist()}
    path.write_text(
        json.dumps({i: one | larger for i, one in json.loads(path.read_text()).items()})
    )
    pasted = mended(study_of(tmp_path, domain))[1]
    assert pasted == ["intrinsics_size: [640, 480]", "mesh_units_per_m: 1000"]


def test_an_unusual_mistake_gets_no_line(tmp_path):
    write_scene(tmp_path / "captures/a", furniture(), uneven_walk(4))
    on_meshes(trimesh.transformations.translation_matrix((0.3, 0.2, 0.25)))(tmp_path / "captures/a")
    result = check(study_of(tmp_path, frames_domain()))
    assert result.exit_code == 1
    assert "No usual mistake" in result.stdout and "Under" not in result.stdout
