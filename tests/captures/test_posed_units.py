"""Meshes that a generator poses, in a capture that has a unit of its own."""

import json

import pytest
import trimesh
from support.checking import check, write_study
from support.own_units import in_own_unit
from support.tiny_study import TinyStudy

from objecttwin.base.errors import InputError
from objecttwin.study.loading import load_study


def test_the_scans_own_files_are_posed_right_in_either_unit(tmp_path):
    study = TinyStudy(tmp_path, scenes=("a",))
    in_own_unit(study, "room", 1.25, scale={"a": 1.25})
    parts = [tmp_path / f"room/a/objects/{name}.obj" for name in ("chair_1", "crate_1")]
    trimesh.Scene([*map(trimesh.load, parts)]).export(tmp_path / "whole.glb")
    sources = {
        "own": {"assets": "room/a/objects/{instance}.obj", "unit": "capture"},
        "metric": {"assets": "captures/a/objects/{instance}.obj", "unit": "metre"},
        "whole": {"scene": "whole.glb", "unit": "capture"},
    }
    study.content["generators"] = {name: one | {"frame": "world"} for name, one in sources.items()}
    for name in sources:
        study.run("score", "room", "a", name)
        record = json.loads((study.results / f"provenance/score/room/a/{name}.json").read_text())
        rows = [row for row in record["rows"]["instances"] if row["endpoint"] == "as_given"]
        assert len(rows) == 2 and min(row["mask_iou"] for row in rows) > 0.99


def test_check_warns_of_the_wrong_unit_alone(tmp_path, no_colour_fit):
    study = TinyStudy(tmp_path, scenes=("a",))
    in_own_unit(study, "room", 0.1, scale={"a": 0.1})
    posed = {"assets": "captures/a/objects/{instance}.obj", "frame": "world"}
    study.content["generators"] = {unit: posed | {"unit": unit} for unit in ("capture", "metre")}
    told = check(write_study(study.file, study.content)).stdout
    assert "generators.capture: 2 of 2 meshes come posed away" in told
    assert told.count("posed away") == 1


@pytest.mark.parametrize(
    ("domain", "generator", "told"),
    [
        ({"scale": {}}, {"assets": "a.glb", "frame": "world"}, "needs `unit`"),
        ({"scale": {}}, {"assets": "a.glb", "frame": "source_camera"}, "needs `unit`"),
        ({"scale": {}}, {"scene": "a.glb", "frame": "world"}, "needs `unit`"),
        ({"pose_units_per_m": "auto"}, {"scene": "a.glb", "frame": "world"}, "say `unit: metre`"),
        (
            {"pose_units_per_m": 3},
            {"scene": "a.glb", "frame": "world", "unit": "capture"},
            "say `unit: metre`",
        ),
        ({}, {"assets": "a.glb", "unit": "metre"}, "goes with `frame"),
    ],
)
def test_a_unit_that_is_in_doubt_is_refused(tmp_path, domain, generator, told):
    domains = {"room": {"format": "colmap", "root": ".", **domain}}
    content = {"domains": domains, "generators": {"posed": generator}}
    (tmp_path / "study.yaml").write_text(repr(content))
    with pytest.raises(InputError, match=told):
        load_study(tmp_path / "study.yaml")
