"""Controls in a study: what they are handed, what is stored, and what they leave alone."""

import gc
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import PurePath
from types import ModuleType

import numpy as np
import pytest
import trimesh
from support.tiny_study import TinyStudy, block, chair, write_asset

from objecttwin import load_mesh, open_frozen
from objecttwin.base.errors import InputError
from objecttwin.controls import best_pose, hybrid
from objecttwin.controls.interface import Failure, Pose, module_of
from objecttwin.controls.table import CONTROLS
from objecttwin.geometry.transforms import affine
from objecttwin.jobs import code

SCORES = ("mask_iou", "coverage", "depth_l1_m", "world_from_asset")


@pytest.fixture
def study(tmp_path):
    study = TinyStudy(tmp_path, scenes=["a"])
    study.recalls = True  # only controls are patched
    return study


@pytest.fixture
def spy(monkeypatch, study):
    """Puts a function of a case in a control's place. Returns the batches that it is handed."""

    def install(outcome_of, module=hybrid, **declared):
        batches = []

        def run(cases, settings, context):
            batches.append(cases)
            return map(outcome_of, cases)

        monkeypatch.setattr(module, "CONTROL", replace(module.CONTROL, run=run, **declared))
        study.content["controls"] = [module.__name__.rpartition(".")[2]]
        return batches

    return install


def unmoved(case):
    return Pose(case.placed["anchor"])


def lifted(case):
    return Pose(affine(translation=(0, 0, 0.05)) @ case.placed["anchor"], {"lift_m": 0.05})


def row_of(study, endpoint, instance="chair_1", table="instances"):
    (row,) = study.table(table, instance=instance, generator="made", endpoint=endpoint)
    return row


def reachable(root):
    seen, waiting = {}, [root]
    while waiting:
        one = waiting.pop()
        if id(one) not in seen and not isinstance(one, type):
            seen[id(one)] = one
            waiting += [one.base] if isinstance(one, np.ndarray) else gc.get_referents(one)
    return list(seen.values())


def test_a_method_can_reach_no_novel_view(study, spy):
    study.content["protocol"] = {"views": 3}
    batches = spy(unmoved, uses_colour=True)
    study.run()
    (batch,) = batches
    for case in batch:
        views = open_frozen(study.results, "room", "a")[case.instance].instance.views
        assert {view.role for view in views} == {"source", "novel", "evidence"}
        assert [v.frame for v in case.views] == [v.frame for v in views if v.role != "novel"]
        found = reachable(case)
        assert not [one for one in found if isinstance(one, PurePath | ModuleType) or callable(one)]
        assert not [one for one in found if isinstance(one, str) and "/" in one]
        arrays = [one for one in found if isinstance(one, np.ndarray)]
        for view in views:
            for part in (view.depth.values, view.support, view.camera.camera_from_world):
                is_there = any(np.array_equal(part, one) for one in arrays)
                assert is_there == (view.role != "novel")
        assert case.images.photograph.shape == (120, 160, 3)
        assert case.appearance.mesh is case.asset


def test_a_bound_sees_the_scoring_views(study, spy):
    study.content["protocol"] = {"views": 3}
    batches = spy(unmoved, best_pose)
    study.run()
    assert sorted(view.role for view in batches[0][0].views) == ["novel", "novel", "source"]


def test_a_batch_holds_only_what_the_store_lacks(study, spy):
    batches = spy(lifted)
    study.run()
    write_asset(study.asset("a", "chair_1"), chair(0.7))
    study.run()
    names = [[case.instance for case in batch] for batch in batches]
    assert names == [["chair_1", "crate_1"], ["chair_1"]]
    assert json.loads(row_of(study, "hybrid", "crate_1", "control_evidence")["evidence"]) == {
        "lift_m": 0.05
    }


@pytest.mark.parametrize("outcome", [Failure("no fit"), Pose(np.full((4, 4), np.nan))])
def test_a_failure_has_the_anchors_scores_and_is_counted(study, spy, outcome):
    spy(lambda case: outcome if case.instance == "chair_1" else lifted(case))
    study.run()
    failed, anchored = row_of(study, "hybrid"), row_of(study, "anchor")
    assert failed["status"] == "failed"
    assert failed["note"] in ("no fit", "the pose is not a finite, affine 4x4")
    assert [failed[name] for name in SCORES] == [anchored[name] for name in SCORES]
    assert row_of(study, "hybrid", "crate_1")["status"] == "visible"
    assert study.table("availability", endpoint="hybrid")[0]["n_failed"] == 1


def test_missing_and_invalid_assets_keep_their_status(study, spy):
    study.add_scene("b", 1)
    study.asset("a", "chair_1").unlink()
    study.asset("a", "crate_1").write_text("no mesh")
    batches = spy(lifted)
    study.run()
    rows = study.table("instances", scene="a", endpoint="hybrid")
    assert [(row["status"], row["mask_iou"]) for row in rows] == [("missing", 0), ("invalid", 0)]
    assert len(batches) == 1


def test_the_stored_pose_is_for_the_files_own_coordinates(study, spy):
    floater = block((0.02, 0.02, 0.02), (3, 3, 3))
    write_asset(study.asset("a", "chair_1"), trimesh.util.concatenate([chair(), floater]))
    study.content["generators"]["made"] |= {"mirrored": True, "remove_debris": True}
    batches = spy(lifted, uses_colour=True)
    study.run()
    case = batches[0][0]
    assert np.linalg.det(case.placed["anchor"]) > 0
    assert len(case.asset.faces) == len(chair().faces)
    ours, anchored = row_of(study, "hybrid"), row_of(study, "anchor")
    stored = np.reshape(ours["world_from_asset"], (4, 4))
    expected = affine(translation=(0, 0, 0.05)) @ np.reshape(anchored["world_from_asset"], (4, 4))
    assert np.linalg.det(stored) < 0
    assert stored == pytest.approx(expected, abs=1e-8)
    write_asset(study.folder / "clean.glb", chair())
    scorer = open_frozen(study.results, "room", "a")["chair_1"]
    (score,) = scorer.score_placed(load_mesh(study.folder / "clean.glb"), [stored])
    assert ours["mask_iou"] == score.mask_iou != anchored["mask_iou"]


def test_a_bound_never_scores_below_its_start(study, spy):
    study.content["protocol"] = {"occlusion": "others"}
    spy(lambda case: Pose(affine(translation=(0, 0, 0.5)) @ case.placed["anchor"]), best_pose)
    study.run()
    assert row_of(study, "best_pose")["mask_iou"] == row_of(study, "anchor")["mask_iou"]


def test_a_check_runs_before_any_work(study, spy):
    def check(settings):
        raise InputError("install it first")

    spy(unmoved, check=check)
    with pytest.raises(InputError, match="install it first"):
        study.run()
    assert not (study.results / "frozen").exists()


def test_what_is_fetched_and_watched_reaches_the_key(study, spy):
    model = study.folder / "model.txt"
    model.write_text("one")
    batches = spy(
        unmoved,
        fetch=lambda settings: {"from": "here"},
        identity=lambda settings, context: {**context.fetched, "revision": model.read_text()},
        watched=lambda settings: [model],
    )
    study.run()
    model.touch()
    assert "control/hybrid/room/a/made" in study.run().started
    assert len(batches) == 1
    model.write_text("two")
    study.run()
    assert len(batches) == 2
    record = json.loads((study.results / "provenance/control/hybrid/room/a/made.json").read_text())
    assert record["control"] == {"from": "here", "revision": "two"}


def test_a_controls_key_holds_no_other_controls_code(monkeypatch):
    read, modules = code._read, set()
    monkeypatch.setattr(code, "_read", lambda name: modules.add(name) or read(name))
    others = {"objecttwin.controls.table", *map(module_of, CONTROLS)}
    for name in CONTROLS:
        modules.clear()
        code.code_of.__wrapped__("objecttwin.steps.control", module_of(name))
        built_on = {module_of("best_pose"), module_of("grounded")}
        assert modules & others - built_on <= {module_of(name)} <= modules
    modules.clear()
    code.code_of.__wrapped__("objecttwin.steps.score", "objecttwin.steps.freeze")
    assert not modules & others


def test_reading_a_study_imports_no_heavy_library():
    program = "import sys, objecttwin.study.model; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert not {"scipy", "numba", "torch", "transformers", "trimesh"} & set(loaded.split())


@pytest.mark.parametrize(
    ("start", "problem"),
    [("hybrid", "leads to no anchor"), ("nowhere", "leads to no anchor"), ("best_pose", "one too")],
)
def test_a_control_that_cannot_start_where_it_says_is_refused(study, spy, start, problem):
    spy(unmoved, starts_from=start)
    with pytest.raises(InputError, match=problem):
        study.run()
