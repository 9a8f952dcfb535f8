import csv

import pytest
import trimesh
from support.tiny_study import (
    TinyStudy,
    block,
    furniture,
    looking_at,
    read_rows,
    write_asset,
    write_scene,
)
from support.twins import assert_reproduces_the_tables, export, nodes


def shelf(height=0.9):
    """Open toward -y, with a back."""
    boards = [block((0.8, 0.4, 0.04), (0, 0, z)) for z in (0.02, height - 0.02)]
    sides = [block((0.04, 0.4, height), (x, 0, height / 2)) for x in (-0.38, 0.38)]
    back = block((0.8, 0.04, height), (0, 0.18, height / 2))
    return trimesh.util.concatenate([*boards, *sides, back])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("picks"), scenes=())
    scans = {"007": shelf(), "crate": furniture()["crate_1"].apply_translation((0.5, 0, 0))}
    poses = [looking_at((x, -2.6, 0.9), (0.3, 0, 0.4)) for x in (-0.5, 0.4)]
    write_scene(study.folder / "captures" / "a", scans, poses)
    write_asset(study.folder / "open/007.glb", shelf(0.8))
    write_asset(study.folder / "solid/007.glb", shelf().convex_hull)
    write_asset(study.folder / "solid/crate.glb", block((0.7, 0.5, 0.5), (0, 0, 0)))
    study.content["generators"] = {
        **{name: {"assets": f"{name}/{{instance}}.glb"} for name in ("open", "solid")},
        "box": {"baseline": "box"},
    }
    study.content["controls"] = {"best_pose": {"effort": 0.5}}
    study.run()
    return study


def test_depth_decides_against_a_solid_hull_and_no_baseline_is_picked(study, tmp_path):
    rows = study.table("instances", endpoint="best_pose")
    scores = {(row["instance"], row["generator"]): row for row in rows}
    assert scores["007", "solid"]["mask_iou"] > scores["007", "open"]["mask_iou"]
    assert scores["crate", "box"]["mask_iou"] > scores["crate", "solid"]["mask_iou"]
    export(study.results, "--best", "--out", tmp_path)
    first, second = csv.DictReader((tmp_path / "picks.csv").read_text().splitlines())
    assert (first["generator"], first["runner_up"]) == ("open", "solid")
    assert (second["generator"], second["runner_up"], second["margin"]) == ("solid", "", "")
    merits = [
        row["mask_iou"] / (1 + row["depth_l1_m"] / 0.05)
        for row in (scores["007", "open"], scores["007", "solid"])
    ]
    assert float(first["margin"]) == pytest.approx(merits[0] - merits[1], abs=1e-4)
    assert len(assert_reproduces_the_tables(study.results, tmp_path)) == 2


def test_an_edited_sheet_is_honoured_and_left_alone(study, tmp_path):
    export(study.results, "--best", "--out", tmp_path)
    assert "as you edited" not in export(study.results, "--best", "--out", tmp_path)
    # As a spreadsheet would save it, with the id's zeros gone.
    edited = "\ufeffMy picks\r\nDomain;Scene;Instance;Generator;Endpoint\r\n\r\nroom;a;7;Box;anchor"
    (tmp_path / "picks.csv").write_bytes(edited.encode())
    for _ in range(2):
        assert "no row for room/a/crate" in export(study.results, "--best", "--out", tmp_path)
        assert (tmp_path / "picks.csv").read_bytes() == edited.encode()
    assert list(nodes(tmp_path / "room/a.glb")) == ["007"]
    rows = read_rows(tmp_path / "transforms.parquet")
    assert [(row["generator"], row["endpoint"]) for row in rows] == [("box", "anchor"), (None,) * 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("room,a,crate,open", "line 2: open has no usable asset for crate"),
        ("room,a,crate,solis", "line 2: room has no generator 'solis'. Did you mean 'solid'?"),
        ("room,a,crat,solid", "line 2: a has no scored instance 'crat'"),
        ("room,b,crate,solid", "line 2: room has no scene 'b'"),
        ("room,a,crate,solid\nroom,a,crate,", "line 3: contradicts line 2"),
    ],
)
def test_a_pick_that_cannot_be_honoured_is_refused(study, tmp_path, rows, message):
    (tmp_path / "picks.csv").write_text(f"domain,scene,instance,generator\n{rows}")
    assert message in export(study.results, "--best", "--out", tmp_path, code=1)
    assert [path.name for path in tmp_path.iterdir()] == ["picks.csv"]


def test_best_needs_best_pose(tmp_path):
    (plain := TinyStudy(tmp_path, scenes=("a",))).run()
    assert "Add `controls: [best_pose]`" in export(plain.results, "--best", code=1)
