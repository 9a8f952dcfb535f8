"""`export --format` and `--settle`, from a scored study."""

import json
import sys

import numpy as np
import pytest
import trimesh
from support.simulators import READERS
from support.tiny_study import (
    TinyStudy,
    block,
    file_bytes,
    posed,
    read_rows,
    write_asset,
    write_scene,
)
from support.twins import export, nodes

from objecttwin.base.sheets import read_sheet
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout
from objecttwin.geometry.transforms import upright_from
from objecttwin.protocol.room.stored import found_room, write_room

for package in ("vhacdx", "mujoco"):
    pytest.importorskip(package)

TILT = trimesh.transformations.euler_matrix(0.5, -0.9, 2.0)
TILT[:3, 3] = 900, -40, 7
CRATE, CASE = "crate_1", "case é_1"
Z_UP_FROM_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A tilted world, in which the case's asset is too flat, and floats at the anchor."""
    study = TinyStudy(tmp_path_factory.mktemp("twin"), scenes=())
    crate, case = block((0.7, 0.4, 0.3), (0, 0, 0.15)), block((0.6, 0.3, 0.6), (0, 0, 0.3))
    scans = {CRATE: posed(crate, 1.1, (0.55, -0.1, 0)), CASE: posed(case, 0.4, (-0.55, 0.1, 0))}
    write_scene(study.folder / "captures" / "a", scans, new_from_world=TILT)
    write_asset(study.asset("a", CRATE), crate)
    write_asset(study.asset("a", CASE), block((0.6, 0.3, 0.2), (0, 0, 0)))
    study.content["domains"]["room"]["up"] = TILT[:3, 2].tolist()
    study.content["protocol"] = {"views": 2}
    study.run("cell", "room", "made")
    # Stored, so that each export need not find it again.
    layout = Layout(study.results)
    index = SceneIndex(layout.frozen("room", "a"))
    layout.room("room", "a").mkdir(parents=True)
    write_room(layout.room("room", "a"), found_room(index), index)
    return study.results


def bodies(path):
    return {row.cells["instance"]: row.cells for row in read_sheet(path, ["instance"], ["stayed"])}


@pytest.mark.parametrize("format", READERS)
def test_each_body_is_where_it_was_scored_with_z_up(results, tmp_path, format):
    suffix, read = READERS[format]
    pytest.importorskip({"mjcf": "mujoco", "usd": "pxr", "urdf": "pybullet"}[format])
    export(results, "--format", format, "--density", "Crate=80", "--out", tmp_path)
    found = read(tmp_path / f"room/a{suffix}")
    assert {name: one.label for name, one in found.items()} == {CRATE: "crate", CASE: "case é"}
    assert found[CRATE].mass_kg == pytest.approx(80 * 0.7 * 0.4 * 0.3, rel=1e-3)
    scored = results / "cells/room/made/instances.parquet"
    for name, one in found.items():
        (row,) = read_rows(scored, instance=name, endpoint="anchor")
        asset = trimesh.load_mesh(results.parent / "assets/a" / f"{name}.glb")
        asset.apply_transform(
            upright_from(TILT[:3, 2]) @ np.reshape(row["world_from_asset"], (4, 4))
        )
        for points_m in (one.drawn_m, np.vstack(one.pieces_m)):
            apart_m = np.linalg.norm(points_m[:, None] - asset.vertices, axis=2)
            assert max(apart_m.min(axis=0).max(), apart_m.min(axis=1).max()) < 1e-4
    assert np.ptp(found[CRATE].drawn_m[:, 2]) == pytest.approx(0.3, abs=1e-3)


def test_settling_names_what_floats_and_formats_share_a_folder(results, tmp_path):
    printed = export(results, "--settle", "--out", tmp_path)
    assert "may float or overlap" in printed
    assert f"Settled room/a: 1 of 2 free objects moved\n  {CASE}: " in printed
    sheet = bodies(tmp_path / "bodies-glb.csv")
    assert {name: row["stayed"] for name, row in sheet.items()} == {CRATE: "true", CASE: "false"}

    before = file_bytes(tmp_path)
    export(results, "--format", "mjcf", "--with-scan", "--out", tmp_path)
    after = file_bytes(tmp_path)
    assert {name for name in before if after[name] != before[name]} == {"twin.json"}
    in_glb_m = nodes(tmp_path / "room/a.glb")[CRATE].bounds.mean(axis=0)
    centre_m = READERS["mjcf"][1](tmp_path / "room/a.xml")[CRATE].centre_m
    assert centre_m == pytest.approx(Z_UP_FROM_Y_UP @ in_glb_m, abs=1e-3)

    (tmp_path / "room/a.mjcf/crate_1-0.mtl").write_text("edited")
    for name in ("room/a.glb", "transforms.csv"):
        (tmp_path / name).write_text(f"my {name}")
    printed = export(results, "--endpoint", "bounds_anchor", "--out", tmp_path)
    assert "Removed the mjcf files" in printed and "Kept your a.glb as" in printed
    assert {
        name: text for name, text in file_bytes(tmp_path / "room").items() if name != "a.glb"
    } == {
        "a.yours.glb": b"my room/a.glb",
        "a.mjcf/crate_1-0.mtl": b"edited",
    }
    assert (tmp_path / "transforms.yours.csv").read_text() == "my transforms.csv"
    assert [*json.loads((tmp_path / "twin.json").read_text())["scenes"]] == ["room/a.glb"]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--settle", "--density", "crat=3"], 1, "Did you mean 'crate'"),
        (["--settle", "--density", "crate=nan"], 2, "give a number of kg/m3"),
        (["--settle", "--density", "3", "--density", "4"], 2, "contradicts"),
        (["--density", "300"], 2, "a GLB has no masses"),
    ],
)
def test_a_bad_density_is_told_before_anything_is_written(results, tmp_path, flags, code, message):
    assert message in export(results, *flags, "--out", tmp_path, code=code)
    assert not file_bytes(tmp_path)


def test_a_missing_extra_is_one_line(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "vhacdx", None)
    (line,) = export(results, "--format", "usd", "--settle", code=1).splitlines()
    assert line.endswith('pip install ".[usd,mjcf]"')
