"""Scoring from Python gives the pipeline's rows, at any endpoint."""

import gc
import json
import pickle
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from support.tiny_study import TinyStudy, chair, furniture, posed

from objecttwin import InputError, load_mesh, open_frozen
from objecttwin.api import scores
from objecttwin.controls import hybrid
from objecttwin.controls.interface import Failure
from objecttwin.measures.table import MEASURES
from objecttwin.protocol.scoring import Scorer

COLUMNS = [column for one in MEASURES.values() if one.group != "color" for column in one.columns]


def opened(ran, **keywords):
    return open_frozen(ran.results, "clean", "room_1", **keywords)


@pytest.fixture
def seat(ran):
    return opened(ran)["chair_1"]


@pytest.fixture
def mesh(ran):
    return load_mesh(ran.assets / "chair_1.glb")


@pytest.fixture
def anchored(ran):
    return ran.table("instances", instance="chair_1", endpoint="anchor")[0]


def assert_is_the_row(study, instance, mesh, score, endpoint):
    key = {"instance": instance.id, "endpoint": endpoint}
    (row,) = study.table("instances", **key)
    assert score.status == row["status"]
    assert [score.measures[column] for column in COLUMNS] == [row[column] for column in COLUMNS]
    assert score.world_from_asset.ravel().tolist() == row["world_from_asset"]
    views = study.table("views", **key)
    for row, counts, view in zip(views, score.views, instance.renders(mesh, score), strict=True):
        assert counts.row.items() <= row.items()
        overlap = view.mask & view.support
        error_m = np.subtract(view.depth_m, view.recorded_depth_m, dtype=float)[overlap]
        assert {
            "frame": view.frame,
            "role": view.role,
            "support_px": view.support.sum(),
            "render_px": view.mask.sum(),
            "overlap_px": overlap.sum(),
            "depth_error_sum_m": round(float(abs(error_m).sum()), 9),
        }.items() <= row.items()


@pytest.mark.parametrize(
    "endpoint", ["anchor", "bounds_anchor", "fitted", "hybrid", "one_view_fit", "best_stretch"]
)
def test_an_endpoint_gives_the_pipelines_rows(ran, mesh, endpoint):
    seat = opened(ran, controls={"one_view_fit": {"hypotheses": 8}})["chair_1"]
    stray = SimpleNamespace(vertices=np.vstack([mesh.vertices, [np.nan] * 3]), faces=mesh.faces)
    score = seat.score(stray, endpoint=endpoint)
    assert_is_the_row(ran, seat, stray, score, endpoint)
    assert 0 < score.fscore < 1 and score.whole_chamfer_m > 0
    key = {"instance": "chair_1", "endpoint": endpoint}
    assert score.yaw_ambiguous == ran.table("instances", **key)[0]["yaw_ambiguous"]
    told = [(r["verdict"], json.loads(r["evidence"])) for r in ran.table("control_evidence", **key)]
    assert [(score.verdict, score.evidence)] == (told or [(None, None)])


@pytest.mark.parametrize("endpoint", ["anchor", "hybrid"])
def test_a_path_gives_the_pipelines_colour_measures(ran, mesh, endpoint):
    seat = opened(ran, scoring={"color": True})["chair_1"]
    score = seat.score(ran.assets / "chair_1.glb", endpoint=endpoint)
    (row,) = ran.table("instances", instance="chair_1", endpoint=endpoint)
    assert score.psnr_db > 0 and score.measures.items() <= row.items()
    with pytest.raises(ValueError, match="path"):
        seat.score(mesh)


def test_a_pose_of_ones_own_gives_the_rows_of_as_given(tmp_path):
    study = TinyStudy(tmp_path, scenes=["a"])
    study.run("inventory")
    seat = open_frozen(study.results, "room", "a")["chair_1"]
    path, pose = study.asset("a", "chair_1"), seat.world_from_source_camera
    lifted = posed(furniture()["chair_1"], at=(0, 0, 0.1))
    lifted.copy().apply_transform(np.linalg.inv(pose)).export(path)
    study.content["generators"]["made"]["frame"] = "source_camera"
    study.content["scoring"] = {"fitted": False}
    study.run()
    score = seat.score(path, endpoint="as_given", world_from_asset=pose)
    assert_is_the_row(study, seat, path, score, "as_given")
    assert score.whole_fscore is None
    in_place = seat.score(lifted, endpoint="as_given")
    assert in_place.mask_iou == pytest.approx(score.mask_iou, abs=0.002)


def test_the_mask_leaves_out_what_is_hidden(seat):
    sunk = posed(furniture()["chair_1"], at=(0, 0, -0.3))
    for view in seat.renders(sunk, seat.score(sunk, endpoint="as_given")):
        assert 0 < view.mask.sum() < np.isfinite(view.depth_m).sum()


def test_renders_refuse_another_mesh_and_are_the_callers_to_edit(seat, mesh):
    score = seat.score(mesh)
    with pytest.raises(ValueError, match="not the score of this mesh"):
        seat.renders(chair(0.8), score)
    for view in seat.renders(mesh, score):
        for array in (view.support, view.recorded_depth_m, view.intrinsics):
            array[:] = 0
    assert seat.score(mesh).views == score.views


def test_a_control_that_fails_keeps_the_anchors_scores(seat, ran, anchored, monkeypatch):
    def run(cases, settings, context):
        assert cases[0].images.photograph.shape == (120, 160, 3)
        return [Failure("no fit")]

    monkeypatch.setattr(hybrid, "CONTROL", replace(hybrid.CONTROL, run=run, uses_colour=True))
    score = seat.score(ran.assets / "chair_1.glb", endpoint="hybrid")
    assert (score.status, score.note, score.fscore) == ("failed", "no fit", anchored["fscore"])
    with pytest.raises(ValueError, match="path"):
        seat.score(chair(), endpoint="hybrid")


@pytest.mark.parametrize("endpoint", ["anchor", "as_given", "fitted", "best_pose"])
def test_an_unusable_mesh_is_lost_at_any_endpoint(seat, tmp_path, endpoint):
    (damaged := tmp_path / "damaged.glb").write_text("no mesh")
    for mesh in (trimesh.Trimesh(), damaged):
        score = seat.score(mesh, endpoint=endpoint)
        assert (score.status, score.fscore, score.chamfer_m) == ("invalid", 0, None)
        assert not any(view.mask.any() for view in seat.renders(mesh, score))


def test_bad_arguments_are_refused(ran, seat, mesh):
    with pytest.raises(ValueError, match="best_stretch"):
        seat.score(mesh, endpoint="best")
    with pytest.raises(ValueError, match="as_given"):
        seat.score(mesh, world_from_asset=np.eye(4))
    for pose in (np.eye(3), np.diag([1, 1, 0, 1]), np.full((4, 4), np.nan)):
        with pytest.raises(ValueError, match="4x4"):
            seat.score(mesh, endpoint="as_given", world_from_asset=pose)
    with pytest.raises(InputError, match=r"absent\.glb"):
        seat.score("absent.glb")
    with pytest.raises(InputError, match="checkout"):
        seat.score(ran.assets / "chair_1.glb", endpoint="any6d")
    with pytest.raises(InputError, match="hybrid"):
        opened(ran, controls={"hybird": {}})
    with pytest.raises(InputError, match="surface"):
        opened(ran, scoring={"surfaces": False})


def test_surfaces_are_compared_once_and_only_when_read(ran, seat, mesh, monkeypatch):
    calls, compare = [], Scorer._surfaces
    monkeypatch.setattr(Scorer, "_surfaces", lambda *given: calls.append(1) or compare(*given))
    score = seat.score(mesh)
    assert score.mask_iou and score.novel_coverage and repr(score) and not calls
    assert score.fscore and score.chamfer_m and len(calls) == 1
    assert opened(ran, scoring={"surface": False})["chair_1"].score(mesh).fscore is None
    assert opened(ran, whole_scans=False)["chair_1"].score(mesh).whole_fscore is None


def test_a_score_outlasts_edits_and_its_scene(ran, mesh, anchored):
    score = opened(ran)["chair_1"].score(mesh)
    mesh.vertices[:] *= 2
    mesh.faces[:] = 0
    score.world_from_asset[:] = 0
    gc.collect()
    assert score.fscore == anchored["fscore"]


def test_instances_and_unread_scores_pickle(seat, mesh, anchored):
    assert seat.score(mesh).fscore == anchored["fscore"]
    pickled = pickle.dumps(pickle.loads(pickle.dumps(seat)).score(mesh))
    assert len(pickled) < 5000
    assert pickle.loads(pickled).fscore == anchored["fscore"]


def test_kept_scores_hold_a_bounded_number_of_meshes(seat, mesh, anchored, monkeypatch):
    monkeypatch.setattr(scores, "MOST_HELD_BYTES", 2 * (mesh.vertices.nbytes + mesh.faces.nbytes))
    kept = [seat.score(mesh) for _ in range(8)]
    assert 1 <= sum(score._measures._take is not None for score in kept) <= 3
    assert {score.fscore for score in kept} == {anchored["fscore"]}


def test_the_manuals_examples_run(ran, monkeypatch, capsys, anchored):
    pytest.importorskip("pandas")
    monkeypatch.chdir(ran.folder)
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert f"chair_1 visible {anchored['mask_iou']} {anchored['fscore']}" in capsys.readouterr().out
