"""Depth that no sensor measured is stated wherever its figures are."""

import json

import pytest
from support.checking import succeeding
from support.tiny_study import TinyStudy, block, frames_domain, read_rows, write_asset

from objecttwin import open_frozen
from objecttwin.formats.tables.names import FROZEN_TABLES, SENSITIVITY_TABLES, STUDY_TABLES

ORIGINS = {"room": "sensor", "guessed": "predicted", "drawn": "rendered"}
PREDICTED = "The depth in guessed is predicted from images"
FIGURES = []
RENDERED = "The depth in drawn is rendered from the scan"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("origins"), scenes=("a",))
    study.content["domains"] |= {
        "guessed": frames_domain(depth_origin="Predicted", scale={"a": 1}),
        "drawn": frames_domain(depth_origin="rendered", objects="objects/c*.obj"),  # no floor
    }
    write_asset(study.asset("a", "chair_1"), block((0.6, 0.4, 0.9), (0, 0, 0)))
    with pytest.MonkeyPatch.context() as patch:  # figures would take most of the time
        patch.setattr("objecttwin.report.pdf.write_pdf", lambda *drawn: FIGURES.append(drawn))
        study.run("report")
    return study


def test_every_row_of_every_table_has_it(study):
    expected = ORIGINS | {"": "predicted+rendered+sensor"}
    tables = [study.table(name) for name in (*FROZEN_TABLES, *STUDY_TABLES)]
    tables += map(read_rows, study.results.glob("cells/*/*/*.parquet"))
    found = {(row["domain"], row["depth_origin"]) for rows in tables for row in rows}
    assert found == expected.items()


def test_a_sensor_s_scene_is_frozen_as_before_and_a_rendered_one_has_no_agreement(study):
    room, drawn = (
        json.loads((study.results / f"frozen/{name}/a/scene.json").read_bytes())
        for name in ("room", "drawn")
    )
    assert "depth_origin" not in room
    assert room["agreement"]["share"] > 0.9
    assert (drawn["depth_origin"], drawn["agreement"]) == ("rendered", None)
    assert {name: open_frozen(study.results, name, "a").depth_origin for name in ORIGINS} == ORIGINS


def test_a_mesh_that_is_too_wide_loses_where_the_scan_has_nothing(study):
    measured, rendered = (
        study.table("instances", domain=name, instance="chair_1", endpoint="anchor")[0]["mask_iou"]
        for name in ("room", "drawn")
    )
    assert measured < 0.8
    assert rendered == pytest.approx(measured, abs=0.03)  # there is no floor to sink into


def test_the_verdict_and_the_report_say_so(study):
    summary = json.loads((study.results / "summary.json").read_bytes())
    assert summary["depth_origin"] == ORIGINS
    first, second, *_ = summary["verdict"]["doubts"]
    assert first.startswith(PREDICTED)
    assert second.startswith(RENDERED)
    assert "not tested" in second
    report = study.results / "report"
    files = [report / "index.html", report / "paper/methods.txt", report / "paper/main_table.tex"]
    for path in [*files, *report.glob("tables/*")]:
        text = path.read_text(encoding="utf-8")
        assert PREDICTED in text and RENDERED in text, path.name
    assert {notes[0][: len(PREDICTED)] for *_, notes in FIGURES} == {PREDICTED}
    assert "| guessed | a | a stated number | 1 |" in (report / "tables/scales.md").read_text()
    assert "recorded depth" not in (report / "paper/methods.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("flags", [(), ("--details",)])
def test_statistics_from_the_table_alone_say_so(study, tmp_path, flags):
    table = study.results / "tables/instances.csv"
    output = succeeding("stats", table, "--out", tmp_path, "--replicates", 100, *flags)
    assert PREDICTED in output
    assert {row["depth_origin"] for row in read_rows(tmp_path / "gaps.parquet")} == {
        *ORIGINS.values()
    }


def test_the_audit_and_the_twin_carry_it(study, tmp_path):
    succeeding("audit", study.results, "--recompute", 1)
    assert RENDERED in succeeding("export", study.results, "--generator", "made", "--out", tmp_path)
    rows = read_rows(tmp_path / "transforms.parquet")
    assert {row["domain"]: row["depth_origin"] for row in rows} == ORIGINS


def test_frozen_copies_keep_it_and_a_domain_may_mix_them(study, tmp_path):
    copy = TinyStudy(tmp_path, scenes=())
    (tmp_path / "copies").mkdir()
    for scene, name in (("a", "guessed"), ("b", "room")):
        (tmp_path / "copies" / scene).symlink_to(study.results / "frozen" / name / "a")
    copy.content["domains"] = {"both": {"format": "frozen", "root": "copies"}}
    copy.content["generators"] = {"box": {"baseline": "box"}}
    copy.run("sensitivity")
    by_scene = {row["scene"]: row["depth_origin"] for row in copy.table("instances")}
    assert by_scene == {"a": "predicted", "b": "sensor"}
    tables = (
        read_rows(copy.results / f"sensitivity/{name}.parquet") for name in SENSITIVITY_TABLES
    )
    assert {row["depth_origin"] for rows in tables for row in rows} == {"predicted+sensor"}
    doubts = json.loads((copy.results / "summary.json").read_bytes())["verdict"]["doubts"]
    assert doubts[0].startswith("The depth in part of both is predicted")
