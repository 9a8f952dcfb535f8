"""`fitted` as a study has it, by default."""

from weakref import ref

import numpy as np
import pytest
import trimesh
from support.auditing import Audit
from support.tiny_study import TinyStudy, chair, write_asset

from objecttwin import load_mesh
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.protocol.reading import FrozenScene

pytestmark = pytest.mark.usefixtures("recalling")


@pytest.fixture
def study(tmp_path):
    study = TinyStudy(tmp_path / "study", scenes=["a"])
    del study.content["scoring"]
    return study


def fitted_rows(study):
    return {row["instance"]: row for row in study.table("instances", endpoint="fitted")}


def test_a_wrong_up_costs_the_anchor_and_not_fitted(study):
    chair().export(study.asset("a", "chair_1"))  # z up, where y is declared
    study.asset("a", "crate_1").unlink()
    study.run()
    (anchored,) = study.table("instances", endpoint="anchor", instance="chair_1")
    there, missing = fitted_rows(study).values()
    assert anchored["mask_iou"] < 0.8 < 0.99 < there["mask_iou"]
    assert there["novel_fscore"] > 0.999
    placed = load_mesh(study.asset("a", "chair_1")).transformed(
        np.reshape(there["world_from_asset"], (4, 4))
    )
    scan = trimesh.load(study.folder / "captures/a/objects/chair_1.obj")
    assert [placed.vertices.min(0), placed.vertices.max(0)] == pytest.approx(scan.bounds, abs=0.005)
    assert (missing["status"], missing["fscore"], missing["chamfer_m"]) == ("missing", 0, None)
    (gap,) = study.table("gaps", endpoint="fitted", measure="fscore", population="complete")
    assert gap["gap"] == pytest.approx(0.5, abs=0.001)
    Audit(study.results, "--recompute", 1).passes()


def test_turning_it_off_changes_no_other_row(study):
    study.run()
    others = [row for row in study.table("instances") if row["endpoint"] != "fitted"]
    assert len(fitted_rows(study)) == 2
    study.content["scoring"] = {"fitted": False}
    study.save()
    assert Audit(study.results).code == 1
    study.run()
    assert study.table("instances") == others


def test_other_evidence_views_give_a_new_fit(study):
    study.run()
    study.content["protocol"] = {"evidence_views": 1}
    assert "score room/a/made chair_1" in study.run().computed


def test_an_asset_that_cannot_be_fitted_is_told_and_stops_nothing(study):
    write_asset(study.asset("a", "crate_1"), trimesh.creation.box((1, 1e-5, 1e-5)))
    study.run()
    row = fitted_rows(study)["crate_1"]
    assert (row["status"], row["note"]) == (
        "failed",
        "a/crate_1.glb: it is a needle, with no width to fit",
    )
    assert study.table("availability", endpoint="fitted")[0]["n_failed"] == 1
    assert "a/crate_1 was not fitted" in (study.results / "summary.json").read_text()


def test_a_scene_keeps_only_the_scorer_in_use(study):
    study.content["scoring"] = {"fitted": False, "surface": False}
    study.run()
    scene = FrozenScene(SceneIndex(study.results / "frozen/room/a"))
    first = ref(scene["chair_1"])
    assert first() is scene["chair_1"]
    assert scene["crate_1"].id == "crate_1"
    assert first() is None
