"""What leaves the study leaves the results, and what a user made or paid for is kept."""

import shutil

import pytest
from click.testing import CliRunner
from support.auditing import Audit
from support.tiny_study import TinyStudy, chair, file_bytes, read_rows, run_in_process, write_asset

from objecttwin.cli import main

pytestmark = pytest.mark.usefixtures("recalling")


@pytest.fixture
def study(tmp_path):
    study = TinyStudy(tmp_path)
    study.run()
    return study


def exclude_b(study):
    study.content["domains"]["room"]["exclude"] = {"b": "lost track"}


def export(study):
    assert CliRunner().invoke(main, ["export", str(study.results)]).exit_code == 0
    return study.results / "twin/made-anchor"


@pytest.mark.parametrize("target", [["tables"], ["inventory"], ["cell", "room", "made"]])
def test_no_run_leaves_an_excluded_scene_in_sight(study, target):
    (study.results / "check/room").mkdir(parents=True)
    for scene in "ab":
        (study.results / f"check/room/{scene}.png").write_bytes(b"an overlay")
    exclude_b(study)
    study.run(*target)
    for name in file_bytes(study.results):
        if name.startswith(("frozen", "inputs", "check")):
            assert "/b" not in name and "_b.jpg" not in name
        if name.startswith(("tables", "cells")) and name.endswith(".parquet"):
            assert "b" not in {row.get("scene") for row in read_rows(study.results / name)}
    assert (study.results / "check/room/a.png").exists()
    Audit(study.results).passes()


def test_a_users_own_and_edited_files_outlive_their_scene_and_their_generator(study):
    study.content["generators"]["box"] = {"baseline": "box"}
    study.run()
    in_place = ["inputs/room/b/chair_1.png", "inputs/room/b/mine.glb", "tables/notes.txt"]
    in_place += ["check/room/b_marked.png", "scans/room/b.glb", "report/paper/summary.json"]
    kept = ["cells/room/box/gaps.csv", "tables/gaps.csv", "frozen/room/b/scene.json"]
    for name in (*in_place, *kept):
        (study.results / name).parent.mkdir(parents=True, exist_ok=True)
        (study.results / name).write_text(f"my {name}")
    shutil.copytree(study.results / "cells/room/box", study.results / "cells/room/box_v1")
    backup = file_bytes(study.results / "cells/room/box_v1")
    exclude_b(study)
    del study.content["generators"]["box"]
    assert study.run().told == ["Kept 3 edited or paid files in outdated/kept/."]
    study.content["statistics"]["seed"] = 1
    study.run()
    for name in in_place:
        assert (study.results / name).read_text() == f"my {name}"
    assert file_bytes(study.results / "outdated/kept") == {
        one: f"my {one}".encode() for one in kept
    }
    assert file_bytes(study.results / "cells/room/box_v1") == backup
    assert not (study.results / "frozen/room/b").exists()
    assert not (study.results / "cells/room/box").exists()


def test_a_retouched_crop_is_kept_before_freezing_restores_it(study):
    crop = study.results / "inputs/room/a/chair_1.png"
    frozen = crop.read_bytes()
    crop.write_bytes(b"retouched")
    study.run()
    assert crop.read_bytes() == frozen
    assert (study.results / "outdated/kept/inputs/room/a/chair_1.png").read_bytes() == b"retouched"


def test_frozen_scenes_with_no_capture_at_hand_are_never_deleted(study, tmp_path):
    laptop = tmp_path / "laptop"
    shutil.copytree(study.results / "frozen", laptop / "frozen")
    before = file_bytes(laptop / "frozen/room/b")
    study.content["domains"]["room"] = {"format": "frozen", "root": "laptop/frozen/room"}
    run_in_process(study.save(), laptop)
    exclude_b(study)
    run_in_process(study.save(), laptop)
    assert file_bytes(laptop / "frozen/room/b") == before


def test_a_twin_is_set_aside_once_the_results_no_longer_bear_it_out(study):
    twin = export(study)
    study.content["statistics"]["seed"] = 1
    assert study.run().told == []
    assert (twin / "room/b.glb").is_file()
    (twin / "room/a.glb").write_bytes(b"edited in Blender")
    exclude_b(study)
    assert "twin/made-anchor was of earlier results" in study.run().told[0]
    assert not twin.exists()
    assert sorted(file_bytes(export(study) / "room")) == ["a.glb"]
    write_asset(study.asset("a", "chair_1"), chair(0.9))
    study.run()
    assert not twin.exists()
    kept = study.results / "outdated/kept/twin/made-anchor/room/a.glb"
    assert kept.read_bytes() == b"edited in Blender"


def test_inputs_beside_the_results_are_left_alone_whatever_their_folders_are_called(tmp_path):
    study = TinyStudy(tmp_path / "study")
    (study.folder / "scans").symlink_to((study.folder / "captures").rename(tmp_path / "data"))
    study.content["domains"]["room"]["root"] = "scans"
    study.results = study.folder
    before = file_bytes(tmp_path / "data"), file_bytes(study.folder / "assets")
    study.run()
    exclude_b(study)
    study.run()
    assert (file_bytes(tmp_path / "data"), file_bytes(study.folder / "assets")) == before


def test_meshes_that_a_dropped_program_made_stay_while_the_study_reads_them(study):
    command = ["sh", "-c", 'cp assets/a/chair_1.glb "$1"', "{image}", "{output}"]
    study.content["generators"] = {"mine": {"service": "command", "command": command}}
    study.run()
    made = file_bytes(study.results / "assets")
    study.content["generators"]["mine"] = {"assets": "*/assets/room/mine/{scene}/{instance}.glb"}
    study.run()
    assert made and file_bytes(study.results / "assets") == made


def test_a_damaged_record_costs_a_scene_of_the_study_nothing(study):
    study.content["domains"]["hall"] = dict(study.content["domains"]["room"])
    study.run()
    before = file_bytes(study.results / "frozen")
    (study.results / "provenance/freeze/hall/a.json").write_text("")
    study.run("cell", "room", "made")
    assert file_bytes(study.results / "frozen") == before
