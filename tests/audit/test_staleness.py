"""What is stale and what is not, wherever the results and their study are."""

import shutil

import pytest
import yaml
from support.auditing import Audit, flipped, holding
from support.tiny_study import block, chair, file_bytes, pending, run_in_process, write_asset

from objecttwin.audit.values import changed_settings
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.jobs import code
from objecttwin.jobs.job import Job
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_job

pytestmark = pytest.mark.usefixtures("recalling")


def edited(study, change):
    content = yaml.safe_load(study.file.read_bytes())
    change(content)
    return holding(study.file, yaml.safe_dump(content).encode())


def test_comments_and_spelled_out_defaults_are_not_staleness(whole):
    more = b"# final\nprotocol: {Views: 5}\n"
    with holding(whole.file, whole.file.read_bytes() + more):
        Audit(whole.results).passes()


def test_users_own_files_are_no_fault(whole):
    with (
        holding(whole.results / "inputs/room/instances.csv", b"scene,instance\na,chair_1\n"),
        holding(whole.results / "tables/mine.xlsx", b"mine"),
        holding(whole.folder / "assets/a/floor.glb", b"of no included instance"),
    ):
        assert "tables/mine.xlsx" in Audit(whole.results).passes().section("Not checked")


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda s: s.update(protocol={"views": 3}), "protocol.views was 5, and is now 3"),
        (lambda s: s["generators"].update(box={"baseline": "box"}), 'gains ["room", "box"]'),
        (lambda s: s["generators"].pop("made"), "has no cell 'room/made'"),
        (lambda s: s["generators"]["made"].update(up="z"), "generators.made.up was nothing"),
        (lambda s: s["domains"]["room"].update(exclude={"b": "dark"}), 'loses "b"'),
        (lambda s: s["domains"]["room"].update(scene_groups={"b": "a"}), "scene_group was"),
    ],
)
def test_a_changed_study_is_stale(whole, change, told):
    with edited(whole, change):
        audit = Audit(whole.results).names("stale", whole.file)
    assert told in audit.text
    assert str(whole.results / "summary.json") in audit.section("Out of date")


def test_a_listed_asset_that_has_appeared_is_stale(whole):
    with holding(late := whole.folder / "other/late.obj", b"v 0 0 0"):
        outdated = Audit(whole.results).names("stale", late).section("Out of date")
    assert "cells/room/listed" in outdated and "cells/room/made" not in outdated


def test_new_assets_frames_and_scenes_are_stale_until_the_next_run(tiny):
    tiny.asset("b", "crate_1").unlink()
    tiny.run()
    Audit(tiny.results).passes()
    write_asset(tiny.asset("b", "crate_1"), chair())
    Audit(tiny.results).names("stale", tiny.asset("b", "crate_1"))
    tiny.run()
    scene = tiny.folder / "captures/a"
    new = [scene / name for name in ("depth/8.png", "color/8.png", "poses/8.txt")]
    for path in new:
        shutil.copy(path.with_stem("7"), path)
    Audit(tiny.results).names("stale", *new)
    tiny.run()
    tiny.add_scene("c", 2)
    assert 'gains "c"' in Audit(tiny.results).names("stale", tiny.file).text
    tiny.run()
    Audit(tiny.results).passes()


def test_an_edited_sheet_is_settled_by_the_next_run(tiny):
    sheet = tiny.folder / "keep.csv"
    sheet.write_text("scene,instance,reason\na,chair_1,one\nb,chair_1,\n")
    tiny.content["domains"]["room"]["instances"] = "keep.csv"
    tiny.run()
    sheet.write_text(sheet.read_text().replace("one", "two"))
    Audit(tiny.results).names("altered", sheet)
    assert not tiny.run().computed
    Audit(tiny.results).passes()


def test_a_cell_rerun_alone_outdates_the_tables_only_if_it_changed(done):
    done.asset("a", "chair_1").touch()
    (done.folder / "captures/a/depth/0.png").touch()
    assert "cell/room/made" in done.run("cell", "room", "made").started
    Audit(done.results).passes()
    write_asset(done.asset("a", "chair_1"), block((1, 1, 1), (0, 0, 0)))
    before = file_bytes(done.results / "tables")
    done.run("cell", "room", "made")
    assert not (done.results / "summary.json").exists()
    assert file_bytes(done.results / "outdated/tables")["gaps.csv"] == before["gaps.csv"]
    Audit(done.results).passes()


def test_a_run_that_stops_after_a_cell_leaves_the_tables_stale(done):
    write_asset(done.asset("a", "chair_1"), block((1, 1, 1), (0, 0, 0)))
    planner = Planner(done.file, Layout(done.results))
    planner.plan(job_name("cell", "room", "made"))
    for plan in pending(planner):
        run_job(Job(planner.layout, plan))
    Audit(done.results).names("stale", done.results / "tables", done.results / "summary.json")


def test_what_a_dropped_generator_and_scene_leave_is_no_fault(tiny):
    tiny.content["generators"]["box"] = {"baseline": "box"}
    tiny.run()
    del tiny.content["generators"]["box"]
    tiny.content["domains"]["room"]["exclude"] = {"b": "dark"}
    tiny.run()
    assert "freeze/room/b" in Audit(tiny.results).passes().section("Not checked")


@pytest.mark.parametrize("target", [("inventory",), ("cell", "room", "made")])
def test_part_of_a_study_can_be_audited(tiny, target):
    tiny.content["generators"]["box"] = {"baseline": "box"}
    tiny.run(*target)
    Audit(tiny.results, "--recompute", 1, "--instance", "room/a/chair_1").passes()
    with flipped(path := tiny.folder / "captures/b/depth/0.png", 99):
        Audit(tiny.results).names("altered", path)


def test_an_unfinished_run_does_not_pass(tiny):
    tiny.run("freeze", "room", "a")
    Audit(tiny.results).names("missing", tiny.results / "tables")


def test_new_code_and_libraries_are_said_but_are_no_fault(whole, monkeypatch):
    def upgraded(*arguments):
        libraries = code.code_of(*arguments)["libraries"] | {"numpy": "99.0"}
        return {"sha256": "0" * 64, "libraries": libraries}

    assert not Audit(whole.results).section("Notes")
    monkeypatch.setattr("objecttwin.jobs.plans.code_of", upgraded)
    notes = Audit(whole.results).passes().section("Notes")
    assert "the code has changed" in notes and 'is now "99.0"' in notes


def test_a_setting_from_a_later_release_is_stale_only_if_it_is_set():
    assert not list(
        changed_settings(
            {"statistics": {"seed": 1}}, {"statistics": {"seed": 1, "replicates": 4000}}
        )
    )
    assert list(
        changed_settings(
            {"statistics": {"seed": 1}}, {"statistics": {"seed": 1, "replicates": 500}}
        )
    )


def test_results_copied_alone_are_checked_against_the_original_inputs(whole, tmp_path):
    copy = shutil.copytree(whole.results, tmp_path / "copy")
    Audit(copy).passes()
    stored = next(copy.glob("store/score/*/*/entry.json"))
    with flipped(stored, 50), flipped(asset := whole.asset("a", "chair_1"), 50):
        Audit(copy).names("altered", stored, asset)
    shutil.rmtree(copy / "store")
    assert "no longer in" in Audit(copy).passes().section("Not checked")


def test_results_copied_with_their_study_are_checked_against_the_copy(whole, tmp_path):
    copy = shutil.copytree(whole.folder, tmp_path / "copy")
    with flipped(whole.asset("a", "chair_1"), 50):
        Audit(copy / "results").passes()
    with flipped(copy / "other/wood.png", 50), flipped(copy / "keep.csv", 2):
        Audit(copy / "results").names("altered", copy / "other/wood.png", copy / "keep.csv")


def test_moved_inputs_are_missing_until_the_study_says_where(done, tmp_path):
    captures = (done.folder / "captures").rename(tmp_path / "disk")
    assets = (done.folder / "assets").rename(tmp_path / "meshes")
    Audit(done.results).names("missing", done.folder / "captures", done.folder / "assets")
    done.content["domains"]["room"]["root"] = str(captures)
    done.content["generators"]["made"]["assets"] = f"{assets}/{{scene}}/{{instance}}.glb"
    study = done.save().rename(tmp_path / "moved.yaml")
    Audit(done.results, "--study", study).passes()
    with flipped(captures / "a/depth/1.png", 70):
        Audit(done.results, "--study", study).names("altered", captures / "a/depth/1.png")


@pytest.mark.parametrize("absent", [["captures/b"], ["assets/a", "captures"], ["assets"]])
def test_skipped_inputs_are_said_and_the_rest_is_still_checked(done, absent):
    for name in absent:
        shutil.rmtree(done.folder / name)
    assert Audit(done.results).code == 1
    unchecked = Audit(done.results, "--skip-inputs").passes().section("Not checked")
    assert all(str(done.folder / name) in unchecked for name in absent)
    path = next(done.folder.glob("[ac]*/*/**/*.[gp][ln][bg]"))
    with flipped(path, 70):
        Audit(done.results, "--skip-inputs").names("altered", path)


def test_results_alone_on_another_machine(done, tmp_path):
    results = done.results.rename(tmp_path / "received")
    shutil.rmtree(done.folder)
    audit = Audit(results, "--skip-inputs").passes()
    assert "changed settings" in audit.section("Not checked")
    assert "one denominator" in audit.section("Checked")
    assert "needs the study" in Audit(results, "--skip-inputs", "--recompute", 1).text


def test_a_shared_store_is_checked_where_it_is(tiny, tmp_path):
    tiny.run(store=tmp_path / "store")
    with flipped(path := next(tmp_path.glob("store/score/*/*/files/*")), 9):
        Audit(tiny.results).names("altered", path)
    moved = (tmp_path / "store").rename(tmp_path / "moved")
    with flipped(path := next(moved.glob("score/*/*/files/*")), 9):
        Audit(tiny.results, "--store", moved).names("altered", path)


def test_a_frozen_copy_is_checked_and_the_raw_captures_are_said_not_to_be(whole, tmp_path):
    copy = shutil.copytree(whole.results / "frozen/room", tmp_path / "room")
    (tmp_path / "study.yaml").write_text(
        "domains: {room: {format: frozen, root: room}}\ngenerators: {box: {baseline: box}}\n"
        "statistics: {replicates: 100}\nscoring: {fitted: false, surface: false}\n"
    )
    run_in_process(tmp_path / "study.yaml", results := tmp_path / "results")
    assert "raw captures" in Audit(results, "--recompute", 1).passes().section("Not checked")
    for path in (copy / "a/scene.json", copy / "a/study.json", copy / "b/depth/3.npz"):
        with flipped(path, 40):
            Audit(results).names("altered", path)


def test_a_folder_that_holds_no_results_is_refused(tmp_path):
    audit = Audit(tmp_path)
    assert audit.code == 1 and "not a results folder" in audit.text
