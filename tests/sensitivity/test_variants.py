import shutil

import numpy as np
import pytest
from PIL import Image
from support.auditing import Audit, flipped
from support.commands import objecttwin
from support.tiny_study import TinyStudy, block, file_bytes, read_rows, write_asset

from objecttwin.formats.tables.files import write_table
from objecttwin.jobs.pruning import keys_in_use, survey
from objecttwin.report import sensitivity
from objecttwin.report.results import Results
from objecttwin.stats.sensitivity import verdict
from objecttwin.stats.sensitivity_printout import read_tables, verdict_lines, verdict_text

FIGURES = ("n_instances", "n_scenes", "ci_low", "ci_high", "t_low", "t_high")


def rows(study, table, **where):
    return read_rows(study.results / "sensitivity" / f"{table}.parquet", **where)


def small(folder, scenes=("a",), **asked):
    study = TinyStudy(folder, scenes)
    study.content["sensitivity"] = {"tolerance_factors": [], "views": []} | asked
    return study


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = small(tmp_path_factory.mktemp("s"), ("a", "b"), tolerance_factors=[2], views=[1, 5])
    study.content["generators"]["box"] = {"baseline": "box"}
    study.run()
    assert not (study.results / "sensitivity").exists()
    primary = ("tables", "cells", "frozen", "inputs")
    before = [file_bytes(study.results / name) for name in primary]
    started = study.run("sensitivity").started
    assert started == ["rescore/room/a", "rescore/room/b", "sensitivity"]
    assert [file_bytes(study.results / name) for name in primary] == before
    return study


@pytest.mark.parametrize(
    ("variant", "tolerance_m", "protocol"),
    [
        ("tolerance x2", 0.1, {}),
        ("views 1", 0.05, {"views": 1}),
        ("occlusion others", 0.05, {"occlusion": "others"}),
    ],
)
def test_a_variant_is_the_study_with_that_setting(
    finished, tmp_path, variant, tolerance_m, protocol
):
    other = TinyStudy(tmp_path)
    other.content |= {"generators": finished.content["generators"], "protocol": protocol}
    other.content["domains"]["room"]["tolerance_m"] = tolerance_m
    other.run()
    for ours, theirs, column in [
        ("variant_gaps", "gaps", "gap"),
        ("variant_rankings", "paired", "difference"),
    ]:
        found = rows(finished, ours, variant=variant)
        figures = [[row[key] for key in (column, *FIGURES)] for row in found]
        assert figures == [[row[key] for key in (column, *FIGURES)] for row in other.table(theirs)]
        primary = [row[column] for row in finished.table(theirs)]
        assert [row[f"primary_{column}"] for row in found] == primary != [row[0] for row in figures]


def test_the_other_anchor_is_a_variant_and_the_studys_own_setting_is_none(finished):
    names = [row["variant"] for row in rows(finished, "variants", was_run=True)]
    assert names == ["bounds_anchor", "occlusion others", "tolerance x2", "views 1"]
    found = [row["gap"] for row in rows(finished, "variant_gaps", variant="bounds_anchor")]
    assert found == [row["gap"] for row in finished.table("gaps", endpoint="bounds_anchor")]


def test_the_audit_and_pruning_know_of_it(finished):
    Audit(finished.results).passes()
    with flipped(table := finished.results / "sensitivity/variant_gaps.csv", 200):
        Audit(finished.results).names("altered", table)
    items = survey(finished.results / "store", keys_in_use([finished.results]))
    assert all(item.is_used for item in items)
    finished.content["sensitivity"]["views"] = [2]
    finished.save()
    Audit(finished.results).names("stale", finished.file)
    finished.content["sensitivity"]["views"] = [1, 5]
    finished.save()


def test_a_generator_is_not_run_again_and_the_cache_is_shared(tmp_path):
    study = small(tmp_path, tolerance_factors=[2])
    script = 'echo "$1" >> calls.txt; cp assets/a/chair_1.glb "$2"'
    command = ["sh", "-c", script, "sh", "{image}", "{output}"]
    study.content["generators"]["ours"] = {"service": "command", "command": command}
    study.content["protocol"] = {"crop_min_px": 8}
    study.run("sensitivity")
    assert len((tmp_path / "calls.txt").read_text().splitlines()) == 2
    assert {row["n_instances"] for row in rows(study, "variant_gaps", generator="ours")} == {2}

    write_asset(study.asset("a", "crate_1"), block((0.7, 0.6, 0.3), (0, 0, 0)))
    computed = study.run("sensitivity").computed
    assert {one for one in computed if one.startswith(("freeze", "score"))} == {
        "score room/a/made crate_1"
    }
    del study.content["generators"]["ours"]
    study.content["domains"]["room"]["tolerance_m"] = 0.1
    assert not [one for one in study.run().computed if one.startswith(("freeze", "score"))]


def test_a_frozen_domain_runs_what_needs_no_capture(finished, tmp_path):
    study = small(tmp_path, ("a", "b"), tolerance_factors=[2], views=[1])
    shutil.copytree(finished.results / "frozen/room", tmp_path / "copy")
    study.content["domains"]["room"] = {"format": "frozen", "root": "copy"}
    study.run("sensitivity")
    where = {"variant": "occlusion others", "generator": "made"}
    assert rows(study, "variant_gaps", **where) == rows(finished, "variant_gaps", **where)
    assert {row["verdict"] for row in rows(study, "variant_gaps", variant="views 1")} == {"not_run"}
    told = "Not run in room (tolerance x2, views 1): every scene: `format: frozen` cannot be"
    assert told in verdict_text(study.results / "sensitivity")


def test_a_scene_that_fails_calibration_stops_that_variant_alone(tmp_path):
    study = small(tmp_path, ("a", "b"), tolerance_factors=[0.2])
    for path in (tmp_path / "captures/b/depth").iterdir():
        depth_mm = np.array(Image.open(path))
        Image.fromarray(depth_mm + np.uint16(25) * (depth_mm > 0)).save(path)
    study.run("sensitivity")
    (row,) = rows(study, "variants", was_run=False)
    assert row["variant"] == "tolerance x0.2"
    assert row["note"].startswith("scene b: the scan and the recorded depth disagree (")
    assert {row["gap"] for row in rows(study, "variant_gaps", variant=row["variant"])} == {None}


def test_a_pose_in_the_source_camera_is_not_scored_from_another(tmp_path):
    study = small(tmp_path, views=[1])
    study.content["generators"]["made"] |= {"frame": "source_camera", "up": "y"}
    study.content["protocol"] = {"source_merit_share": 0}  # the sharpest, not the best
    study.run("sensitivity")
    where = {"measure": "mask_iou", "population": "complete"}
    found = {
        (row["variant"], row["endpoint"]): row["verdict"]
        for row in rows(study, "variant_gaps", **where)
    }
    assert found["views 1", "as_given"] == "not_run"
    assert found["views 1", "anchor"] == found["occlusion others", "as_given"] == "holds"
    assert "posed in the source camera" in verdict_text(study.results / "sensitivity")


def estimate(value, low=None, high=None, t=(None, None)):
    return {"gap": value, "ci_low": low, "ci_high": high, "t_low": t[0], "t_high": t[1]}


@pytest.mark.parametrize(
    ("primary", "other", "expected"),
    [
        (estimate(0.2, 0.1, 0.3), estimate(0.4, 0.3, 0.5), "holds"),
        (estimate(-0.2, -0.3, -0.1), estimate(-0.1, -0.2, 0.1), "weakens"),
        (estimate(0.2, 0.1, 0.3), estimate(0.2, 0.1, 0.3, t=(-0.1, 0.5)), "weakens"),
        (estimate(0.2, -0.1, 0.3), estimate(0.1, -0.2, 0.3), "holds"),
        (estimate(0.2), estimate(-0.01), "changes"),
        (estimate(0.2), estimate(1e-9), "changes"),
        (estimate(0.2), estimate(None), "unknown"),
    ],
)
def test_verdicts(primary, other, expected):
    assert verdict(primary, other, "gap", 1e-6) == expected


def test_a_reversed_ranking_is_told_with_the_primary_leader_first(finished):
    tables = read_tables(finished.results / "sensitivity")
    rankings = [row for row in tables["variant_rankings"] if row["measure"] == "mask_iou"]
    for row in rankings:  # A is box, and B is made
        row |= {"primary_difference": -0.1, "primary_is_clear": True, "verdict": "holds"}
    assert "1 of 1 MaskIoU rankings hold" in " ".join(verdict_lines(tables))
    rankings[-1]["verdict"] = "changes"
    text = " ".join(verdict_lines(tables))
    assert "0 of 1 MaskIoU rankings hold" in text
    assert "room: made over box: the sign changes under views 1." in text


def test_a_variant_that_moves_no_gap_is_told_to_test_nothing(finished):
    tables = read_tables(finished.results / "sensitivity")
    assert "(views 1)" not in " ".join(verdict_lines(tables))
    for row in tables["variant_gaps"]:
        if row["variant"] == "views 1":
            row["gap"] = row["primary_gap"]
    assert "views 1): every gap is exactly" in " ".join(verdict_lines(tables))


def test_the_report_shows_a_reversed_ranking_and_both_gaps(finished, tmp_path):
    tables = read_tables(finished.results / "sensitivity")
    for table in tables.values():
        for row in table:
            row["variant"] = row["variant"].replace("occlusion others", "views 10")
            row["variant"] = {"views 1": "views 3"}.get(row["variant"], row["variant"])
    for row in tables["variant_rankings"]:  # A is box, and B is made
        difference, word = (0.02, "changes") if row["variant"] == "views 3" else (-0.3, "holds")
        row |= {"primary_difference": -0.1, "difference": difference, "verdict": word}
    for row in tables["variant_gaps"]:
        gap, word = (-0.2, "changes") if row["population"] == "complete" else (0.4, "holds")
        row |= {"gap": gap, "verdict": word}
    for name, table in tables.items():
        write_table(name, table, tmp_path)
    summary = {"statistics": {"confidence": 0.95}}
    results = Results(finished.results / "tables", summary, {}, (), {}, tmp_path)
    (pair,) = sensitivity.rankings(results).figure.groups[0].lines
    assert (pair.label, pair.values) == ("made over box", ["0.100", "-0.020", "changes"])
    lines = sensitivity.signs(results).figure.groups[0].lines
    assert [line.label for line in lines[-2:]] == ["views 3", "views 10"]
    assert lines[-1].values == ["0.400", "-0.200", "changes"]


def test_the_command_from_first_run_to_outdated(tmp_path):
    study = small(tmp_path)
    study.content |= {"report": {"pictures": 0}}
    page, folder = study.results / "report/index.html", study.results / "sensitivity"
    study.fill_store("sensitivity", "report")
    study.run("pictures")
    first = objecttwin("run", study.save(), "--sensitivity", "--fail-above", 0.01, cwd=tmp_path)
    assert first.returncode == 3, first.stderr
    assert "room/made: conditional" in first.stderr
    assert "2 of 2 MaskIoU gaps keep their sign" in first.stdout and "Report:" in first.stdout
    (row,) = rows(
        study,
        "variant_gaps",
        variant="occlusion others",
        endpoint="anchor",
        measure="mask_iou",
        population="conditional",
    )
    assert f"{row['gap']:.3f}" in page.read_text().partition('<section id="sensitivity"')[2]
    Audit(study.results).passes()
    assert study.run("report").started == []

    study.content["statistics"]["seed"] = 1
    study.fill_store("report")
    later = objecttwin("run", study.file, cwd=tmp_path)
    assert "Report:" in later.stdout and "Sensitivity" not in later.stdout
    assert not list(folder.iterdir()) and 'id="sensitivity"' not in page.read_text()
    Audit(study.results).passes()
