"""What stops a run, what is cached, and what the outputs say."""

import hashlib
import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from scipy import stats
from support.auditing import Audit, flipped, holding
from support.box_scenes import THREE, box, save
from support.commands import objecttwin
from support.report_page import PHONE, cut_off, opened, violations

from objecttwin.base.digests import folder_digests, stamp
from objecttwin.cli import main
from objecttwin.formats.layout import Layout
from objecttwin.report.single_file import write_single_file

SHIFTS = {"a": 0, "b": 0.2, "c": 0.5}
IOUS = [1, 0.8 / 1.2, 0.5 / 1.5]
AS_PLACED = {"alignment": "none"}


@pytest.fixture
def filled(bench):
    for sample, shift in SHIFTS.items():
        for model, x in (("gt", 0), ("m", shift), ("same", 0)):
            scene = save(bench.root / model / sample, [box((x, 0, 0))], camera=True)
            scene.with_name("metadata.json").write_text("{}")
    return bench


def command(bench, *flags):
    given = ["--data_root", bench.root, "--out_root", bench.out, *flags]
    result = CliRunner().invoke(main, ["scene-bench", *map(str, given)], catch_exceptions=False)
    return result.exit_code, result.output


def test_the_outputs(filled):
    before = stamp([filled.root], filled.root.parent)
    assert filled.run(AS_PLACED) is None
    assert stamp([filled.root], filled.root.parent) == before
    assert [filled.value("object_iou_obb", sample=one) for one in SHIFTS] == pytest.approx(IOUS)
    table = pq.read_table(filled.out / "results_per_sample.parquet")
    assert table["scene_iou_aabb"].to_pylist() == pytest.approx([*IOUS, 1, 1, 1])
    assert "n_clip" not in table.column_names

    summary = filled.json()
    assert (summary["complete"], summary["expected_samples"]) == (True, 3)
    assert (summary["missing_rows"], summary["settings"]["alignment"]) == ([], "none")
    assert list(summary["metric_definitions"]) == sorted(table.column_names[2:6])
    mean, difference = summary["by_model"][0], summary["paired"][0]
    assert (mean["mean"], difference["difference"]) == pytest.approx((2 / 3, -1 / 3))
    t_interval = stats.t.interval(0.95, 2, np.mean(IOUS), stats.sem(IOUS))
    assert (mean["t_low"], mean["t_high"]) == pytest.approx(t_interval)
    # Three draws of the same sample come up once in 27, which is more than 2.5%.
    assert (mean["ci_low"], mean["ci_high"]) == pytest.approx((1 / 3, 1))
    report = filled.json("samples/m/b/reports/final_report.json")
    assert report["metrics"]["scene_iou_obb"] == pytest.approx(IOUS[1])
    assert filled.json("samples/m/b/run_config.json")["settings"] == summary["settings"]
    assert "m/b: scored" in (filled.out / "samples/m/b/pipeline.log").read_text()


@pytest.mark.parametrize("model", ["gt", "m"])
@pytest.mark.parametrize(("content", "status"), [(None, "missing"), (b"glTF?", "failed")])
def test_a_missing_or_failed_sample_gives_no_aggregate(filled, model, content, status):
    with holding(filled.root / model / "b" / "scene.glb", content):
        assert f"m/b: {status}: {filled.root / model / 'b'}" in filled.run()
    assert not list(filled.out.glob("results_*"))
    assert filled.json("samples/m/b/reports/final_report.json")["status"] == status
    assert filled.run() is None


def test_allow_partial_marks_every_output_incomplete(filled):
    shutil.rmtree(filled.root / "m" / "b")
    assert filled.run(AS_PLACED, allow_partial=True) is None
    summary = filled.json()
    assert summary["coverage"]["m"] == {"scored": 2, "missing": 1, "failed": 0}
    assert [(row["model"], row["sample_id"]) for row in summary["missing_rows"]] == [("m", "b")]
    assert {row["n_samples"] for row in summary["paired"]} == {2}
    assert ("m", "b") not in filled.rows()
    for path in [*filled.out.glob("*.json"), *filled.out.glob("samples/**/*.json")]:
        assert json.loads(path.read_text())["complete"] is False
    for path in filled.out.glob("*.parquet"):
        assert set(pq.read_table(path)["complete"].to_pylist()) == {False}
    for path in [*filled.out.glob("samples/**/*.log"), filled.out / "report" / "index.html"]:
        assert "incomplete" in path.read_text().lower()
    assert "no aggregate" in filled.run(AS_PLACED)


def test_a_model_with_no_sample_has_no_mean(filled):
    (filled.root / "empty").mkdir()
    assert filled.run(allow_partial=True) is None
    assert {row["mean"] for row in filled.json()["by_model"] if row["model"] == "empty"} == {None}
    assert "no aggregate" in filled.run(allow_partial=True, models=["empty"])


def test_a_cached_result_needs_the_same_settings_and_contents(filled, caplog):
    def computed(settings):
        caplog.clear()
        assert filled.run(settings, models=["m"]) is None
        return [line.split()[-1] for line in caplog.messages if line.startswith("computed")]

    assert computed(AS_PLACED) == ["m/a", "m/b", "m/c"]
    assert (computed(AS_PLACED), filled.started) == ([], ["bench_summary"])
    assert computed(AS_PLACED | {"statistics": {"seed": 1}, "resolution": 32}) == []
    assert computed({"alignment": "rigid"}) == ["m/a", "m/b", "m/c"]
    scene = filled.root / "m" / "b" / "scene.glb"
    before = scene.stat()
    save(scene.parent, [box((0.6, 0, 0))], camera=True)
    os.utime(scene, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scene.stat().st_size == before.st_size
    assert computed(AS_PLACED) == ["m/b"]
    assert filled.value("scene_iou_aabb", sample="b") == pytest.approx(0.4 / 1.6)


def test_the_audit_passes_and_catches_a_flipped_byte(filled):
    assert filled.run({}, ["geometry", "photometric_loss"]) is None
    Audit(filled.out).passes()
    assert "Give only --store" in Audit(filled.out, "--write-lock", filled.out / "lock").text
    own = ("results_per_sample.csv", "samples/m/a/renders/truth_0.png", "report/index.html")
    for path in (filled.root / "m/b/scene.glb", filled.protocol, *(filled.out / n for n in own)):
        with flipped(path, 20):
            Audit(filled.out).names("altered", path)
    assert filled.run(models=["same"]) is None
    assert [one.name for one in (filled.out / "samples").iterdir()] == ["same"]
    Audit(filled.out).passes()


def test_the_manifest_selects_samples_however_it_was_saved(filled, tmp_path):
    for model in ("gt", "m"):
        scene = save(filled.root / model / "007", THREE)
        scene.rename(scene.with_name("Scene.GLB"))
    manifest = tmp_path / "track.jsonl"
    manifest.write_text('{"sample_id": 7, "x": 1}\r\n\r\n{"sample_id": "B "}\r\n', "utf-8-sig")
    assert filled.run(track_manifest=manifest, models=["m"]) is None
    assert list(filled.rows()) == [("m", "007"), ("m", "b")]


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--track_manifest", '{"sample_id": "a"}\n{"sample_id": "a"}', "line 2: lists 'a' again"),
        ("--track_manifest", '{"id": "a"}', "line 1: needs a folder's name"),
        ("--track_manifest", '{"sample_id": "../m/a"}', "line 1: needs a folder's name"),
        ("--track_manifest", "a", "line 1: not valid JSON"),
        ("--track_manifest", "", "has no sample"),
        ("--protocol", '{"alignmnt": "none"}', "Did you mean 'alignment'?"),
        ("--protocol", '{"frames": 0}', "frames: Input should be"),
        ("--protocol", '{"seed": 1, "seed": 2}', "a key appears twice"),
        ("--protocol", '{"renderer": "cycles"}', "needs --blender_bin"),
    ],
)
def test_a_bad_file_is_refused(filled, tmp_path, flag, content, message):
    (tmp_path / "file").write_text(content)
    code, text = command(filled, flag, tmp_path / "file")
    assert (code, message in text, filled.out.exists()) == (1, True, False), text


def test_what_cannot_be_done_is_refused_before_any_job(filled):
    assert "Did you mean 'same'?" in command(filled, "--models", "m", "sane")[1]
    assert "Did you mean 'n_clip'?" in command(filled, "--metrics", "geometry,nclip")[1]
    assert "lies under --data_root" in command(filled, "--out_root", filled.root / "out")[1]
    assert "as Blender does" in command(filled, "--blender_bin", "true")[1]
    (filled.root / "m/a/scene.glb").rename(filled.root / "m/a/scene.blend")
    assert "scene.blend: needs Blender" in command(filled)[1]
    assert not filled.out.exists()


@pytest.mark.parametrize("name", ["logs", "outdated", ".snakemake", "samples", "store", "link"])
def test_no_folder_of_results_may_hold_the_data_or_lie_in_it(bench, name):
    bench.root = bench.out / name
    for model in ("gt", "m"):
        save(bench.root / model / "a", THREE)
    if name == "link":
        (bench.out / "logs").symlink_to(bench.root / "m")
    before = folder_digests(bench.root)
    assert "results would be written there" in command(bench)[1]
    assert folder_digests(bench.root) == before


def test_results_may_not_lie_in_the_data_by_default_or_through_a_link(filled, monkeypatch):
    elsewhere = filled.root.with_name("elsewhere")
    (filled.root / "m").rename(elsewhere)
    (filled.root / "m").symlink_to(elsewhere)
    assert "outside it with --out_root" in command(filled, "--out_root", filled.root / "m/out")[1]
    assert "outside it with --store" in command(filled, "--store", filled.root / "store")[1]
    monkeypatch.chdir(filled.root)
    assert "lies under" in CliRunner().invoke(main, ["scene-bench", "--data_root", "."]).output
    assert sorted(one.name for one in filled.root.iterdir()) == ["gt", "m", "same"]


def test_validation_and_checksums(filled, tmp_path):
    manifest, truth = tmp_path / "track.jsonl", filled.root / "gt" / "a" / "scene.glb"
    sha256 = hashlib.sha256(truth.read_bytes()).hexdigest()
    rows = [
        {"sample_id": "a", "sha256": sha256},
        {"sample_id": "b", "sha256": {truth.name: sha256}},
    ]
    manifest.write_text("\n".join(map(json.dumps, rows)))
    checked = ("--track_manifest", manifest, "--check_sha256")
    assert command(filled, "--validate", "gt", *checked) == (0, "No fault. Samples: 2.\n")
    assert "gives it no `sha256`" in command(filled, "--validate", "gt", "--check_sha256")[1]
    with flipped(truth, -1):
        for flags in (("--validate", "gt"), ()):
            assert f"{truth}: does not match" in command(filled, *flags, *checked)[1]
    with holding(truth.with_name("metadata.json"), None):
        assert command(filled, "--validate", "gt")[0] == 1
    with holding(filled.root / "m" / "c" / "scene.glb", b""):
        assert command(filled, "--validate", "submission", "--models", "same")[0] == 0
        assert "scene.glb: is empty" in command(filled, "--validate", "submission")[1]
    assert not filled.out.exists()


def test_a_failed_checksum_leaves_no_earlier_aggregate(filled, tmp_path):
    manifest = tmp_path / "track.jsonl"
    manifest.write_text(json.dumps({"sample_id": "a", "sha256": "0" * 64}))
    assert filled.run(track_manifest=manifest) is None
    assert "does not match" in command(filled, "--track_manifest", manifest, "--check_sha256")[1]
    assert not [*filled.out.glob("results_*"), *filled.out.glob("report/*")]
    assert (filled.out / "outdated" / "results_summary.json").exists()
    assert filled.run(track_manifest=manifest) is None
    assert filled.json()["complete"]


def test_the_page_works_on_a_phone_as_a_single_file(filled, browser, tmp_path):
    assert filled.run({}, ["photometric_loss"]) is None
    write_single_file(Layout(filled.out), file := tmp_path / "sent.html")
    with opened(browser, file, width=PHONE) as (page, asked):
        for name in ("means", "settings", "samples"):
            page.click(f"nav [href='#{name}']")
            page.wait_for_selector(f"#{name}")
            assert cut_off(page) == []
        assert violations(page) == []
        page.wait_for_function("document.querySelector('img').naturalWidth")
        assert asked == [file.as_uri()]


def test_names_stay_text(bench):
    model, sample = "=<b>m $x", "é #1 {a}*"
    for folder in ("gt", model):
        save(bench.root / folder / sample, THREE, camera=True)
    assert bench.run({}, ["photometric_loss"]) is None
    assert list(bench.rows()) == [(f"'{model}", sample)]
    page = (bench.out / "report" / "index.html").read_text()
    assert "<b>m" not in page
    assert "/%C3%A9%20%231%20%7Ba%7D%2A/renders/truth_0.png" in page


def test_the_example_through_snakemake_and_then_with_a_sample_gone(tmp_path):
    command = (
        "scene-bench",
        "--example",
        "my data",
        "--out_root",
        "my out",
        "--metrics",
        "geometry",
    )
    done = objecttwin(*command, "--cores", "1", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "not comparable" in done.stdout
    summary = json.loads((tmp_path / "my out" / "results_summary.json").read_text())
    assert all(row["ci_low"] > 0 for row in summary["paired"])  # careful beats hasty
    Audit(tmp_path / "my out").passes()

    shutil.rmtree(tmp_path / "my data" / "hasty" / "still_1")
    before = folder_digests(tmp_path / "my data")
    done = objecttwin(*command, cwd=tmp_path)
    assert (done.returncode, "hasty/still_1: missing" in done.stderr) == (1, True)
    assert not [*(tmp_path / "my out").glob("results_*"), *(tmp_path / "my out").glob("report/*")]
    assert folder_digests(tmp_path / "my data") == before
