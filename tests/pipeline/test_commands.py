"""The commands, through Snakemake itself."""

import shutil

import pytest
from click.testing import CliRunner
from support.commands import objecttwin
from support.tiny_study import TinyStudy, file_bytes, read_rows

from objecttwin.cli import main

pytestmark = pytest.mark.usefixtures("recalling")
SCENE, INSTANCE = "salle à manger $(touch hacked) 'x' {y} [1]", "=chaise é;`id` *"
DOMAIN, GENERATOR = "chez moi é", "gen $HOME; 'q'"


def test_odd_ids_work_and_a_broken_scene_fails_alone(tmp_path):
    study = TinyStudy(tmp_path / "my études [$x] {1}", [SCENE, "b"])
    objects = study.folder / "captures" / SCENE / "objects"
    (objects / "chair_1.obj").rename(objects / f"{INSTANCE}.obj")
    study.asset(SCENE, "chair_1").rename(study.asset(SCENE, INSTANCE))
    study.asset(SCENE, "crate_1").write_bytes(b"")
    domain = study.content["domains"].pop("room") | {"scenes": [SCENE]}
    study.content["domains"] = {DOMAIN: domain}
    study.content["generators"] = {GENERATOR: study.content["generators"]["made"]}
    study.content["report"] = {"pictures": 1, "figure": "worst"}
    elsewhere = tmp_path / "else where $y"
    elsewhere.mkdir()
    study.fill_store("report", results=elsewhere / "results")
    inputs = file_bytes(study.folder)

    first = objecttwin("run", study.file, cwd=elsewhere)
    assert first.returncode == 0, first.stderr
    assert f"{GENERATOR} left out 1" in " ".join(first.stdout.split())
    assert "Warning:" in first.stdout
    assert "crate_1.glb: is empty" in first.stdout
    results = elsewhere / "results"
    rows = read_rows(
        results / "cells" / DOMAIN / GENERATOR / "instances.parquet", endpoint="anchor"
    )
    assert [(row["scene"], row["instance"], row["status"]) for row in rows] == [
        (SCENE, INSTANCE, "visible"),
        (SCENE, "crate_1", "invalid"),
    ]
    assert (results / "inputs" / DOMAIN / SCENE / f"{INSTANCE}.png").is_file()
    assert file_bytes(study.folder) == inputs
    assert [path.name for path in elsewhere.iterdir()] == ["results"]
    assert not list(tmp_path.rglob("hacked"))
    tables = file_bytes(results / "tables")

    del domain["scenes"]
    (study.folder / "captures" / "b" / "depth" / "3.png").write_bytes(b"truncated")
    broken = objecttwin("run", study.save(), cwd=elsewhere)
    assert broken.returncode == 1
    assert f"freeze {DOMAIN}/b: " in broken.stderr
    assert "3.png" in broken.stderr
    assert "Traceback" not in broken.stderr
    assert not file_bytes(results / "tables")
    assert not (results / "summary.json").exists()
    assert file_bytes(results / "outdated" / "tables") == tables

    domain["exclude"] = {"b": "a frame is corrupt"}
    study.fill_store("report", results=results)
    excluded = objecttwin("run", study.save(), cwd=elsewhere)
    assert f"Excluded {DOMAIN}/b: a frame is corrupt" in excluded.stdout
    assert file_bytes(results / "tables") == tables
    assert not (results / "outdated").exists()


def test_freeze_says_where_the_crops_are(tiny):
    tiny.content["domains"]["room"]["scenes"] = ["a"]
    shutil.rmtree(tiny.folder / "assets")
    tiny.fill_store("inventory", results=tiny.folder / "out")
    frozen = objecttwin("freeze", tiny.file, "--results", "out", "-c1", cwd=tiny.folder)
    assert frozen.returncode == 0, frozen.stderr
    assert "instances frozen 2" in frozen.stdout
    assert "out/inputs/room/SCENE/INSTANCE.png" in frozen.stdout
    assert (tiny.folder / "out" / "inputs" / "room" / "a" / "chair_1.png").is_file()


def test_an_unknown_cell_is_told_without_a_traceback(tiny):
    refused = objecttwin("run", tiny.file, "--cell", "room/maid", cwd=tiny.folder)
    assert refused.returncode == 1
    assert refused.stderr.endswith("has no cell 'room/maid'. Did you mean 'room/made'?\n")


def test_stats_gives_the_pipelines_tables_from_either_twin(tiny, tmp_path):
    tiny.content["generators"]["box"] = {"baseline": "box"}
    tiny.run()
    for twin in ("instances.parquet", "instances.csv"):
        arguments = [tiny.results / "tables" / twin, "--out", tmp_path / twin, "--replicates", 200]
        result = CliRunner().invoke(main, ["stats", "--details", *map(str, arguments)])
        assert "room/made: 4/4 visible, 2 scenes" in result.output
        written = file_bytes(tmp_path / twin)
        assert {"gaps.parquet", "paired.csv", "loso.csv"} <= written.keys()
        assert written.items() <= file_bytes(tiny.results / "tables").items()


def test_the_demo_does_not_overwrite_a_users_study(tiny):
    before = file_bytes(tiny.folder)
    result = CliRunner().invoke(main, ["demo", str(tiny.folder)])
    assert result.exit_code == 1
    assert "already holds a study" in result.output
    assert file_bytes(tiny.folder) == before
