"""The Any6D adapter, against a stand-in. None of this has met the real one."""

import ast
import json
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import support
import trimesh
from support.planted_orientations import plant, textured_chair
from support.tiny_study import TinyStudy

from objecttwin import load_mesh, open_frozen
from objecttwin.base.errors import InputError
from objecttwin.controls import any6d_worker
from objecttwin.controls.any6d import CONTROL, PACKAGES, WEIGHTS, Any6dSettings
from objecttwin.controls.interface import Context, Failure, Pose
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import transform_points
from objecttwin.meshes.appearance import Appearance, Material, with_alpha

CHAIR, CRATE = "36 faces", "12 faces"
EXTENSION = "foundationpose/mycpp/build/mycpp.cpython-39.so"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "stand in [é] $HOME"
    placeholders = [f"{name}/__init__.py" for name in PACKAGES if name != "trimesh"]
    for name in (*WEIGHTS, EXTENSION, *placeholders):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    # trimesh starts three times as fast without these.
    for name in ("scipy", "networkx", "jsonschema", "httpx", "lxml", "PIL"):
        (folder / f"{name}.py").write_text("raise ImportError")
    shutil.copy(Path(*support.__path__, "any6d_stand_in.py"), folder / "estimater.py")
    script(folder, {})
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    return folder


@pytest.fixture
def study(tmp_path, checkout):
    study = TinyStudy(tmp_path, scenes=["a"])
    study.recalls = True
    study.content["controls"] = [{"any6d": {"checkout": checkout.name, "python": sys.executable}}]
    return study


@pytest.fixture(scope="module")
def case():
    return plant(textured_chair(), seed=1).case


def script(checkout, behaviour):
    (checkout / "stand_in.json").write_text(json.dumps(behaviour))


def run(checkout, cases, python=sys.executable, **more):
    settings = Any6dSettings(checkout=checkout, python=python, **more)
    return list(CONTROL.run(cases, settings, Context()))


def started(checkout):
    return [int(line) for line in (checkout / "starts").read_text().split()]


def with_surface(case, surface):
    return replace(case, asset=surface.mesh, appearance=surface)


def square(**paint):
    corners = np.array([[0, 0, 0], [0.4, 0, 0], [0.4, 0.2, 0], [0, 0.2, 0]])
    return Appearance(Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]])), **paint)


def test_the_stored_4x4_puts_the_file_where_the_stretched_copy_was(study, checkout):
    study.content["generators"]["made"]["mirrored"] = True
    study.run()

    for instance, faces in (("chair_1", 36), ("crate_1", 12)):
        (row,) = study.table("instances", instance=instance, endpoint="any6d")
        camera = open_frozen(study.results, "room", "a")[instance].instance.source_view.camera
        camera_from_file = camera.camera_from_world @ np.reshape(row["world_from_asset"], (4, 4))
        placed = load_mesh(study.asset("a", instance)).transformed(camera_from_file)
        expected = np.load(checkout / "calls" / f"{faces}.npz")["in_camera"]
        np.testing.assert_allclose(placed.vertices, expected, atol=1e-6)
        assert row["status"] == "visible"
        (told,) = study.table("control_evidence", instance=instance)
        evidence = json.loads(told["evidence"])
        assert evidence["scales"] == pytest.approx([0.99, 0.77, 1.69])
        assert evidence["score"] == 71.5
    assert len(started(checkout)) == 1
    assert not list(checkout.rglob("*.pyc")) and not list(checkout.rglob("*.obj"))

    assert not study.run().started
    (checkout / WEIGHTS[1]).write_bytes(b"retrained")
    assert sum(what.startswith("control") for what in study.run().computed) == 2


def test_what_it_is_given(case, checkout):
    # A photograph of 2.5 times the size, from another principal point. Red and green are u and v.
    view = case.source_view
    lens = np.array([[1000.0, 0, 820], [0, 1000, 610], [0, 0, 1]])
    v, u = np.indices((1250, 1650))
    photograph = np.rint(np.stack([u % 256, v % 256, 0 * u + 7], axis=-1)).astype(np.uint8)
    camera = Camera(lens, view.camera.camera_from_world, 1250, 1650)
    images = replace(case.images, photograph=photograph, camera=camera)
    flat = square(face_materials=np.int32([0, 0]), materials=(Material((1, 0.21586, 0, 1)),))

    chair, sheet = run(
        checkout, [replace(case, images=images), with_surface(case, flat)], iterations=3
    )

    seen = np.load(checkout / "calls" / "36.npz")
    assert seen["iteration"] == 3
    np.testing.assert_array_equal(seen["K"], view.camera.intrinsics)
    np.testing.assert_array_equal(seen["mask"], view.support)
    np.testing.assert_array_equal(seen["depth"], view.depth.metres())
    v, u = np.indices((480, 640))
    expected = np.stack([(u - 319.5) * 2.5 + 820, (v - 239.5) * 2.5 + 610], axis=-1) % 256
    error = (seen["rgb"][..., :2] - expected)[(expected > 4) & (expected < 251)]
    assert np.abs(error).max() <= 1 and (seen["rgb"][..., 2] == 7).all()
    assert len(np.unique(seen["colours"], axis=0)) > 12  # from the texture

    # At the anchor's size, unmirrored, and on the principal axes of its hull, widest first.
    passed = trimesh.Trimesh(seen["vertices"], case.asset.faces, process=False)
    anchored = transform_points(case.placed["anchor"], case.asset.vertices)
    assert passed.volume == pytest.approx(trimesh.Trimesh(anchored, case.asset.faces).volume)
    spread = np.cov(passed.convex_hull.vertices.T)
    np.testing.assert_allclose(spread, np.diag(np.linalg.eigvalsh(spread)[::-1]), atol=1e-9)
    assert chair.evidence["valid_px"] == chair.evidence["mask_px"] == view.support.sum()

    seen = np.load(checkout / "calls" / "2.npz")
    assert seen["colours"].tolist() == [[255, 128, 0, 255]] * 4
    placed = flat.mesh.transformed(view.camera.camera_from_world @ sheet.world_from_asset)
    np.testing.assert_allclose(placed.vertices, seen["in_camera"], atol=1e-6)


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("raise", "RuntimeError: the box of 3 points is flat"),
        ("crash", "crashed with signal"),
        ("give_up", "too few pixels"),
        ("diverge", "not finite"),
        ("reorder", "no stretch"),
    ],
)
def test_a_failure_is_that_instances_alone(case, checkout, how, reason):
    script(checkout, {CHAIR: how})
    other = with_surface(case, square(vertex_colours=with_alpha(np.ones((4, 3)))))
    failure, pose = run(checkout, [case, other])
    assert isinstance(failure, Failure) and reason in failure.reason
    assert isinstance(pose, Pose)


def test_a_hang_is_ended_even_behind_a_wrapper_script(case, checkout, tmp_path):
    wrapper = tmp_path / "in environment.sh"
    wrapper.write_text(f'#!/bin/sh\necho welcome\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    wrapper.chmod(0o755)
    script(checkout, {CHAIR: "hang"})
    (failure,) = run(checkout, [case], wrapper, timeout_s=3)
    assert failure.reason == "Any6D: no answer in 3 s"
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(started(checkout)[0]).status() == psutil.STATUS_ZOMBIE


def test_an_interrupt_ends_the_worker(case, checkout):
    script(checkout, {CHAIR: "interrupt"})
    with pytest.raises(KeyboardInterrupt):
        run(checkout, [case])
    assert not psutil.pid_exists(started(checkout)[0])


def test_too_few_pixels_never_reach_it(case, checkout):
    support = case.source_view.support.copy()
    support.ravel()[np.flatnonzero(support)[199:]] = False
    small = replace(case, views=[replace(case.source_view, support=support)])
    script(checkout, {"erode": "everything", "always": "raise"})
    tiny, eroded = run(checkout, [small, case])
    assert tiny.reason == "Any6D needs 200 pixels of support, not 199"
    assert "too few pixels" in eroded.reason and eroded.evidence["valid_px"] == 0


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ({"import": "lack_gpu"}, "does not start.*no NVIDIA driver"),
        ({"import": "lack_mycpp"}, "mycpp does not load"),
        ({"import": "lack_warp"}, "warp does not load"),
        ({CHAIR: "lack_module"}, "ModuleNotFoundError"),
        ({CHAIR: "lack_memory"}, "out of memory"),
        ({CHAIR: "be_killed"}, "was killed"),
        ({"always": "lack_gpu"}, "fails even on a plain block.*no NVIDIA driver"),
    ],
)
def test_a_fault_of_the_machine_is_an_error(case, checkout, behaviour, cause):
    script(checkout, behaviour)
    with pytest.raises(InputError, match=f"^Any6D cannot run: .*{cause}"):
        run(checkout, [case])


def test_a_failure_is_stored_and_a_fault_is_not(study, checkout):
    script(checkout, {CHAIR: "give_up", CRATE: "lack_memory"})
    with pytest.raises(InputError, match="out of memory"):
        study.run()

    script(checkout, {})
    computed = [what for what in study.run().computed if what.startswith("control")]
    assert computed == ["control any6d/room/a/made crate_1"]
    chair, crate = study.table("instances", endpoint="any6d")
    (anchored,) = study.table("instances", endpoint="anchor", instance="chair_1")
    assert (chair["status"], crate["status"]) == ("failed", "visible")
    assert chair["mask_iou"] == anchored["mask_iou"]


@pytest.mark.parametrize(
    ("absent", "message"),
    [
        ("estimater.py", "has no estimater.py"),
        (WEIGHTS[3], "has no foundationpose/weights/2024"),
        (EXTENSION, "has no foundationpose/mycpp"),
        ("pytorch3d", r"is not its environment's \(no pytorch3d\)"),
        ("python", "does not run"),
    ],
)
def test_a_missing_installation_is_told_before_any_work(study, checkout, absent, message):
    if absent == "python":
        study.content["controls"][0]["any6d"]["python"] = "env/bin/python"
    else:
        (checkout / absent).rename(checkout / "elsewhere")
    with pytest.raises(InputError, match=message):
        study.run()
    assert not (study.results / "frozen").exists()


def test_its_name_alone_asks_for_the_installation(study):
    study.content["controls"] = ["any6d"]
    with pytest.raises(InputError, match=r"controls\.any6d.*checkout"):
        study.run()


def test_the_worker_suits_python_3_9_without_objecttwin():
    source = Path(any6d_worker.__file__).read_text()
    nodes = list(ast.walk(ast.parse(source, feature_version=(3, 9))))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {one.name for node in nodes if isinstance(node, ast.Import) for one in node.names}
    assert imported - sys.stdlib_module_names == {"estimater", "numpy", "trimesh"}
    # `A | B` between types parses, and then fails to run.
    assert not any(isinstance(node, ast.BitOr) for node in nodes)
