import io
import json
import shutil
import subprocess

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.tiny_study import (
    TinyStudy,
    block,
    chair,
    file_bytes,
    furniture,
    read_rows,
    write_asset,
    write_scene,
)
from support.twins import (
    assert_reproduces_the_tables,
    document,
    export,
    nodes,
    validator_complaints,
)

from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.jobs.job import Job
from objecttwin.meshes import load_appearance, load_mesh
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_job

pytestmark = pytest.mark.usefixtures("recalling")
ODD = "=é chair & [1]"
TILT = trimesh.transformations.euler_matrix(0.5, -0.9, 2.0) + np.outer(
    [900, -40, 7, 0], [0, 0, 0, 1]
)
TWINS = {
    "made-anchor": ["--generator", "made"],
    "made-best_stretch": ["--generator", "made", "--endpoint", "best_stretch"],
    "mirror-bounds_anchor": ["--generator", "Mirror", "--endpoint", "bounds_anchor"],
    "hull-anchor": ["--generator", "hull", "--with-scan"],
}


@pytest.fixture(scope="module")
def tilted(tmp_path_factory):
    """A world that is tilted and far from its origin, exported in each way."""
    study = TinyStudy(tmp_path_factory.mktemp("twin") / "my study", scenes=())
    scans = dict(zip((ODD, "scan"), furniture().values(), strict=True))
    write_scene(study.folder / "captures" / "a", scans, new_from_world=TILT)
    write_asset(study.asset("a", ODD), chair(0.3))
    write_asset(study.asset("a", "scan"), block((0.7, 0.5, 0.4), (0, 0, 0)))
    floater = block((0.02, 0.02, 0.02), (0, 0, 3))
    mirrored = trimesh.util.concatenate([chair(), floater]).apply_scale((-1, 1, 1))
    write_asset(study.folder / "mirrored" / f"{ODD}.glb", mirrored)
    study.content["domains"]["room"]["up"] = TILT[:3, 2].tolist()
    study.content["protocol"] = {"views": 2}
    study.content["generators"] |= {
        "mirror": {"assets": "mirrored/{instance}.glb", "mirrored": True, "remove_debris": True},
        "hull": {"baseline": "hull"},
    }
    cheap = {"effort": 0.5, "cells": ["room/made"]}
    study.content["controls"] = {"best_pose": cheap, "best_stretch": cheap}
    study.run()
    for flags in TWINS.values():
        export(study.results, *flags)
    return study


@pytest.mark.parametrize("name", TWINS)
def test_rendering_the_glb_gives_the_scores_of_the_table(tilted, name):
    checked = assert_reproduces_the_tables(tilted.results, tilted.results / "twin" / name)
    assert len(checked) == (1 if name.startswith("mirror") else 2)


def test_khronos_finds_no_fault(tilted):
    files = list((tilted.results / "twin").glob("*/room/a.glb"))
    assert len(files) == len(TWINS)
    assert validator_complaints(files) == []


VERTICES_IN_BLENDER = """
import json, sys, bpy, numpy
vars(numpy).setdefault("bool", bool)  # for the importer of Blender 3.4
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.import_scene.gltf(filepath=sys.argv[-2])
points = {o.name: [o.matrix_world @ v.co for v in o.data.vertices] for o in bpy.data.objects}
with open(sys.argv[-1], "w") as file:
    json.dump({name: numpy.array(own).tolist() for name, own in points.items()}, file)
"""


@pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not installed")
def test_blender_imports_it_upright_and_in_metres(tilted, tmp_path):
    glb, found = tilted.results / "twin/hull-anchor/room/a.glb", tmp_path / "found.json"
    command = ["blender", "-b", "--factory-startup", "--python-exit-code", "1", "--python-expr"]
    subprocess.run([*command, VERTICES_IN_BLENDER, "--", glb, found], check=True, timeout=120)
    heights_m = {name: np.array(own)[:, 2] for name, own in json.loads(found.read_text()).items()}
    assert set(heights_m) == {ODD, "scan", "scan_"}
    assert np.ptp(heights_m["scan"]) == pytest.approx(0.3, abs=1e-3)  # the crate, on the floor
    assert heights_m["scan"].min() == pytest.approx(heights_m["scan_"].max(), abs=1e-3)


def test_it_is_metric_and_y_up_with_a_node_named_for_each_instance(tilted):
    placed = nodes(tilted.results / "twin/hull-anchor/room/a.glb")
    assert set(placed) == {ODD, "scan", "scan_"}
    assert placed["scan"].extents[1] == pytest.approx(0.3, abs=1e-4)  # the crate's height
    floor = placed["scan_"]
    assert (len(floor.faces), floor.extents[1]) == (12, pytest.approx(0.1, abs=1e-4))
    assert placed["scan"].bounds[0, 1] == pytest.approx(floor.bounds[1, 1], abs=1e-4)


def test_a_mirrored_asset_is_the_true_one_facing_outward_and_without_its_debris(tilted):
    folder = tilted.results / "twin/mirror-bounds_anchor"
    (row,) = read_rows(folder / "transforms.parquet", instance=ODD)
    assert np.linalg.det(np.reshape(row["gltf_from_asset"], (4, 4))) < 0
    ((name, mesh),) = nodes(folder / "room/a.glb").items()
    assert (name, len(mesh.faces)) == (ODD, len(chair().faces))
    assert mesh.volume == pytest.approx(chair().volume, rel=1e-3)
    assert read_rows(folder / "transforms.parquet", instance="scan")[0]["status"] == "missing"
    assert f"'{ODD}" in (folder / "transforms.csv").read_text(encoding="utf-8")


def test_the_table_takes_the_assets_own_file_to_the_same_place(tilted):
    folder = tilted.results / "twin/made-best_stretch"
    (row,) = read_rows(folder / "transforms.parquet", instance=ODD)
    matrix = np.reshape(row["gltf_from_asset"], (4, 4))
    assert np.ptp(np.linalg.svd(matrix[:3, :3]).S) > 0.05
    expected = trimesh.transform_points(load_mesh(tilted.asset("a", ODD)).vertices, matrix)
    assert nodes(folder / "room/a.glb")[ODD].vertices == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ([], 1, "--generator with one of: hull, made, mirror"),
        (["--generator", "maid"], 1, "Did you mean 'made'"),
        (["--generator", "hull", "--endpoint", "best_pose"], 1, "hull was not scored at"),
        (["--best", "--generator", "made"], 2, "takes no --generator"),
    ],
)
def test_what_cannot_be_exported_is_told(tilted, flags, code, message):
    assert message in export(tilted.results, *flags, code=code)


def _textured_obj(path, images):
    """A box with two faces of no material, and the others shared among the images."""
    mesh, lines = block((0.7, 0.4, 0.5), (0, 0, 0)), ["mtllib paint.mtl"]
    lines += [f"v {x} {y} {z}" for x, y, z in mesh.vertices]
    lines += [f"vt {u} {v}" for u, v in np.random.default_rng(0).random((36, 2))]
    for at, face in enumerate(mesh.faces):
        lines += [f"usemtl m{at % len(images)}"] if at >= 2 else []
        lines += ["f " + " ".join(f"{v + 1}/{3 * at + c + 1}" for c, v in enumerate(face))]
    path.write_text("\n".join(lines))
    paint = (f"newmtl m{at}\nKd 1 0.5 1\nmap_Kd {name}\n" for at, name in enumerate(images))
    path.with_name("paint.mtl").write_text("".join(paint))


def _texture_coordinates(surface, texture):
    own = [at for at, one in enumerate(surface.materials) if one.texture == texture]
    return surface.corner_uvs[np.isin(surface.face_materials, own)]


def test_textures_are_kept_and_a_changed_one_is_refused_by_name(tmp_path):
    study = TinyStudy(tmp_path, scenes=("a",))
    study.content["generators"]["made"]["assets"] = "assets/{scene}/{instance}.obj"
    asset = study.asset("a", "crate_1").with_suffix(".obj")
    pixels = np.random.default_rng(1).integers(0, 256, (8, 8, 3), np.uint8)
    for name in ("wood.jpg", "cloth.bmp"):
        Image.fromarray(pixels).save(asset.with_name(name))
    asset.with_name("torn.png").write_bytes(b"no image")
    _textured_obj(asset, ["wood.jpg", "cloth.bmp", "torn.png"])
    study.run("cell", "room", "made")  # alone, so that there is no tables/
    assert "a texture of crate_1 cannot be decoded" in export(study.results)
    glb = study.results / "twin/made-anchor/room/a.glb"
    assert [node["name"] for node in document(glb)["nodes"]] == ["crate_1"]
    ours, theirs, jpeg = load_appearance(glb), load_appearance(asset), asset.with_name("wood.jpg")
    uvs = [_texture_coordinates(one, jpeg.read_bytes()) for one in (ours, theirs)]
    assert len(uvs[0]) == 3 and np.array_equal(*uvs)
    (png,) = {one.texture for one in ours.materials} - {None, jpeg.read_bytes()}
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(png)))[..., :3], pixels)

    before = file_bytes(study.results / "twin")
    Image.fromarray(pixels // 2).save(jpeg)
    assert f"{jpeg} has changed since it was scored" in export(study.results, code=1)
    assert file_bytes(study.results / "twin") == before
    assert validator_complaints([glb]) == []


def test_a_moved_study_exports_the_same_and_a_scene_that_lost_its_assets_loses_its_file(tiny):
    tiny.run()
    export(tiny.results, "--with-scan")
    before = file_bytes(tiny.results / "twin")
    moved = tiny.folder.rename(tiny.folder.with_name("moved"))
    export(moved / "results", "--with-scan")
    moved.rename(tiny.folder)
    assert file_bytes(tiny.results / "twin") == before

    shutil.rmtree(tiny.asset("b", "any").parent)
    assert f"{tiny.asset('b', 'chair_1')} is gone" in export(tiny.results, code=1)
    planner = Planner(tiny.file, Layout(tiny.results))  # a run that stops after one job
    run_job(Job(planner.layout, planner.plan(job_name("score", "room", "b", "made"))))
    assert "room/made are out of date" in export(tiny.results, code=1)
    tiny.run()
    assert "room/b: no instance has an asset" in export(tiny.results)
    assert [path.name for path in (tiny.results / "twin").rglob("*.glb")] == ["a.glb"]


def test_the_rest_of_the_scan_needs_the_raw_capture(tmp_path):
    study = TinyStudy(tmp_path, scenes=("a",))
    study.run()
    shutil.rmtree(study.folder / "captures")
    assert "needs the raw capture of room/a" in export(study.results, "--with-scan", code=1)
    export(study.results)
    shutil.copytree(study.results / "frozen", study.folder / "copy")
    study.content["domains"]["room"] = {"format": "frozen", "root": "copy/room"}
    study.run()
    assert "came as `format: frozen`" in export(study.results, "--with-scan", code=1)


@pytest.mark.parametrize("subdivided", [False, True])
def test_the_scene_mesh_loses_only_what_was_replaced(tmp_path, subdivided):
    study = TinyStudy(tmp_path, scenes=("a",))
    kept = [furniture()["crate_1"], block((8, 8, 0.1), (0, 0, -0.05))]
    replaced = furniture()["chair_1"].subdivide() if subdivided else furniture()["chair_1"]
    whole = trimesh.util.concatenate([replaced, *kept])
    whole.export(study.folder / "captures/a/whole.obj", digits=12)
    study.content["domains"]["room"]["mesh"] = "whole.obj"
    study.asset("a", "crate_1").unlink()
    study.run()
    export(study.results, "--with-scan")
    placed = nodes(study.results / "twin/made-anchor/room/a.glb")
    assert set(placed) == {"chair_1", "scan"}
    assert placed["scan"].area == pytest.approx(sum(one.area for one in kept), abs=1e-4)
