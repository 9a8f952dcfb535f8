"""A whole study with the four searches."""

import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner
from support.auditing import Audit
from support.tiny_study import TinyStudy, read_rows, run_in_process

from objecttwin.cli import main
from objecttwin.controls import hybrid
from objecttwin.controls.interface import Pose
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.formats.tables.names import STUDY_TABLES
from objecttwin.geometry.transforms import affine
from objecttwin.workflow.outcome import outcome_text

pytestmark = pytest.mark.usefixtures("recalling")
SEARCHES = ["hybrid", "one_view_fit", "best_pose", "best_stretch"]
IOU = {"measure": "mask_iou", "population": "conditional"}


def ask(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("controls"), scenes=["a"])
    study.content["generators"]["box"] = {"baseline": "box"}
    study.content["controls"] = ["hybrid", {"best_stretch": {"cells": "room/made"}}]
    study.content["controls"].append({"one_view_fit": {"cells": "room/made"}})
    study.run()
    return study


@pytest.fixture
def copy(full, tmp_path):
    """The same study elsewhere, with its store."""
    study = TinyStudy(tmp_path, scenes=[])
    for part in ("captures", "assets", "results/store"):
        shutil.copytree(full.folder / part, tmp_path / part)
    study.content = dict(full.content)
    return study


@pytest.mark.parametrize("kept", [[], ["hybrid"], [{"best_pose": {"cells": "room/made"}}]])
def test_other_controls_change_no_row(full, copy, kept):
    copy.content["controls"] = kept
    assert not [one for one in copy.run().computed if one.startswith(("control", "score"))]
    endpoints = {row["endpoint"] for row in copy.table("instances")}
    assert len(endpoints) == 3 + len(kept)
    for name in set(STUDY_TABLES) - {"decomposition"}:
        assert copy.table(name) == [row for row in full.table(name) if row["endpoint"] in endpoints]


def test_a_control_computed_alone_gives_the_same_rows(full, tmp_path):
    alone = TinyStudy(tmp_path, scenes=["a"])
    alone.content["controls"] = ["best_pose"]
    alone.run()
    for name in ("instances", "views", "control_evidence"):
        assert (
            alone.table(name, endpoint="best_pose") == full.table(name, endpoint="best_pose") != []
        )
    terms = {row["term"]: row["gap"] for row in alone.table("decomposition", **IOU)}
    assert terms["placement"] + terms["proportions_and_shape"] == pytest.approx(terms["total"])


def test_the_terms_are_differences_of_gaps(full):
    gap = {row["endpoint"]: row["gap"] for row in full.table("gaps", generator="made", **IOU)}
    rows = full.table("decomposition", **IOU)
    assert {row["term"]: row["gap"] for row in rows} == pytest.approx(
        {
            "total": gap["anchor"],
            "placement": gap["anchor"] - gap["best_pose"],
            "proportions": gap["best_pose"] - gap["best_stretch"],
            "shape": gap["best_stretch"],
        }
    )
    assert all(row["gap"] > 0 and row["ci_low"] <= row["gap"] <= row["ci_high"] for row in rows)


def test_verdicts_follow_their_figures_and_are_counted(full):
    for gate in full.table("control_gates"):
        where = {"generator": gate["generator"], "endpoint": "hybrid"}
        rows = full.table("control_evidence", **where)
        assert gate["pass_rate"] == sum(row["verdict"] == "PASS" for row in rows) / 2
        for row, ours, anchored in zip(
            rows,
            full.table("instances", **where),
            full.table("instances", **where | {"endpoint": "anchor"}),
            strict=True,
        ):
            before, after = (json.loads(row["evidence"])[key] for key in ("anchor", "proposed"))
            passes = after["mask_iou"] >= before["mask_iou"] + 0.02
            passes &= after["depth_l1_m"] <= 1.1 * before["depth_l1_m"]
            assert row["verdict"] == ("PASS" if passes else "FAIL")
            assert (ours == anchored | {"endpoint": "hybrid"}) != passes
    verdicts = {row["verdict"] for row in full.table("control_evidence", endpoint="hybrid")}
    assert verdicts == {"PASS", "FAIL"}


@pytest.mark.parametrize("job", ["tables", "cell/room/made"])
def test_the_printout_shows_changes_and_labels_the_bounds(full, job):
    lines = outcome_text(Layout(full.results), JobName(job), [], None, details=True).splitlines()
    where = {"generator": "made", "measure": "mask_iou", "views": "all"}
    for name in SEARCHES:
        (row,) = full.table("controls", endpoint=name, **where)
        line = [line for line in lines if line.startswith(f"  {name} ")][-1]
        assert f"{row['change']:+z.3f}" in line
        assert ("optimistic" in line, "/2 PASS" in line) == ("best" in name, name == "hybrid")
    (shape,) = full.table("decomposition", term="shape", **IOU)
    assert any(line.split()[:2] == ["shape", f"{shape['gap']:.3f}"] for line in lines)
    assert max(len(line) for line in lines if not line.startswith("Tables")) <= 80


def test_stats_gives_the_same_decomposition(full, tmp_path):
    table = full.results / "tables/instances.csv"
    told = ask("stats", table, "--out", tmp_path, "--replicates", 200, "--details")
    assert read_rows(tmp_path / "decomposition.parquet") == full.table("decomposition")
    assert "Where the gap comes from" in told.output


@pytest.mark.parametrize(
    "damaged",
    [
        "store/control/*/*/files/outcome.json",
        "provenance/control/best_pose/room/a/made.json",
        "tables/control_evidence.csv",
        "cells/room/made/decomposition.parquet",
    ],
)
def test_the_audit_catches_damage(copy, damaged):
    copy.run()
    assert ask("audit", copy.results).exit_code == 0
    path = next(copy.results.glob(damaged))
    path.write_bytes(path.read_bytes() + b" ")
    told = ask("audit", copy.results)
    assert told.exit_code == 1
    assert path.name in told.output


@pytest.mark.parametrize("controls", [[], [{"hybrid": {"gate_iou_rise": 0.5}}]])
def test_the_audit_notices_that_the_controls_have_changed(copy, controls):
    copy.content["controls"] = ["hybrid"]
    copy.run()
    copy.content["controls"] = controls
    copy.save()
    told = ask("audit", copy.results)
    assert told.exit_code == 1
    assert ("gate_iou_rise" if controls else "controls") in told.output
    copy.run()
    assert ask("audit", copy.results).exit_code == 0


def test_recomputing_runs_the_searches_again(full):
    told = Audit(full.results, "--recompute", 1).passes()
    assert f"{len(full.table('instances'))} scores" in told.text
    assert "No value differs at all" in told.text


@pytest.mark.parametrize("ran_elsewhere", [False, True])
def test_recomputing_tells_of_a_pose_that_the_search_does_not_give(
    tmp_path, monkeypatch, ran_elsewhere
):
    def other_poses(cases, settings, context):
        return (Pose(affine(None, (0, 0, 0.1)) @ case.placed["anchor"]) for case in cases)

    study = TinyStudy(tmp_path, scenes=["a"])
    study.content["controls"] = ["hybrid"]
    with monkeypatch.context() as patch:
        patch.setattr(hybrid, "CONTROL", replace(hybrid.CONTROL, run=other_poses))
        if ran_elsewhere:
            patch.setattr("platform.node", lambda: "another host")
        study.run()
    told = Audit(study.results, "--recompute", 1)
    if ran_elsewhere:
        assert "2 scores of control/hybrid/room/a/made" in told.passes().section("Not checked")
    else:
        names = ("instances", "views", "control_evidence")
        told.names("differs", *(study.results / f"cells/room/made/{one}.parquet" for one in names))


def test_the_sam_3d_meshes_are_mostly_misplaced(real_data, tmp_path):
    study = TinyStudy(tmp_path, scenes=[])
    study.content = {
        "domains": {
            "ycbv": {"format": "bop", "root": str(real_data / "ycbv"), "split": "test", "up": "z"}
        },
        "generators": {"sam3d": {"assets": f"{real_data}/assets/sam3d/{{label}}/*.obj", "up": "z"}},
        "controls": ["best_pose"],
        "scoring": {"surface": False},
    }
    run_in_process(study.save(), study.results)
    score = {row["endpoint"]: row["score"] for row in study.table("scores", **IOU)}
    assert score["anchor"] == pytest.approx(0.48, abs=0.01)
    assert min(score["best_pose"], score["fitted"]) >= 0.88
