"""Which jobs share a process, and what a run that fails or only plans leaves behind."""

import re
import shutil
import subprocess

import pytest
from support.commands import objecttwin
from support.tiny_study import TinyStudy, batch_command, file_bytes

from objecttwin.formats.job_names import TABLES, JobName, job_name
from objecttwin.formats.layout import Layout
from objecttwin.steps.planner import Planner
from objecttwin.workflow.batching import Batcher
from objecttwin.workflow.outcome import failures

pytestmark = pytest.mark.usefixtures("recalling")


def planner_of(study):
    study.results.mkdir(exist_ok=True)
    return Planner(study.save(), Layout(study.results))


@pytest.fixture
def ten(tmp_path):
    """A study of the scenes `s 0` to `s 9`."""
    study = TinyStudy(tmp_path, ["s 0"])
    for number in range(1, 10):
        (tmp_path / "captures" / f"s {number}").symlink_to("s 0")
    return study


def test_each_job_is_in_one_batch_whose_name_finds_it_again(ten):
    ten.content["controls"] = ["best_stretch"]
    planner = planner_of(ten)
    planner.plan(TABLES)
    batches = {one.name: one for one in map(Batcher(planner).named, planner.plans)}
    assert sorted(plan.name for one in batches.values() for plan in one.plans) == sorted(
        planner.plans
    )
    assert [len(one.plans) for name, one in batches.items() if name.step == "freeze"] == [4, 4, 2]
    scoring = Batcher(planner).named(JobName("score/room/s+200+and_7_more/made"))
    assert [plan.task["scene"] for plan in scoring.plans] == [f"s {n}" for n in range(8)]
    assert scoring.after == ["freeze/room/s+200+and_3_more", "freeze/room/s+204+and_3_more"]
    assert (scoring.needs.mem_mb, scoring.needs.minutes) == (1200, 8 * 5)


def test_a_batch_goes_on_past_a_broken_scene_and_later_does_only_that(tmp_path):
    study = TinyStudy(tmp_path, ["a", "b"])
    whole = (frame := tmp_path / "captures/a/depth/3.png").read_bytes()

    def freeze():
        command = batch_command(planner_of(study), job_name("freeze", "room", "a"))
        return subprocess.run(command, capture_output=True, text=True)

    frame.write_bytes(b"truncated")
    assert freeze().returncode == 1
    (message,) = failures(Layout(study.results))
    assert message.startswith("freeze room/a: ") and "3.png" in message
    assert (study.results / "frozen/room/b/scene.json").is_file()
    frame.write_bytes(whole)
    assert {line.split()[1] for line in freeze().stderr.splitlines()} == {"freeze/room/a"}
    assert failures(Layout(study.results)) == []


def test_a_killed_job_is_named(tmp_path):
    study = TinyStudy(tmp_path, ["a"])
    command = ["sh", "-c", "kill -9 $PPID", "{image}", "{output}"]
    study.content["generators"]["made"] = {"service": "command", "command": command}
    study.run("inventory")
    job = job_name("generate", "room", "a", "made")
    assert subprocess.run(batch_command(planner_of(study), job)).returncode == -9
    (message,) = failures(Layout(study.results))
    assert message.startswith("generate room/a/made: its process was killed")


def test_a_dry_run_shows_the_jobs_and_changes_nothing_of_a_finished_run(tmp_path):
    def stored():
        files = file_bytes(study.results)
        return {name: files[name] for name in files if not name.startswith(".snakemake")}

    study = TinyStudy(tmp_path)
    study.run("report")
    (study.results / "work/lock").touch()
    (study.results / "logs").mkdir()
    (study.results / "logs/snakemake.log").write_text("the finished run's")
    before = stored()
    study.content["protocol"] = {"views": 2}
    run = objecttwin("run", study.save(), "-n", cwd=tmp_path)
    assert run.returncode == 0
    assert run.stdout.count("rule freeze_scene:") == 1
    assert f"input: {study.folder / 'captures'}\n" in run.stdout
    assert "output: work/joined.txt, tables/views.parquet" in run.stdout
    assert "gpu" not in run.stdout.replace(str(study.folder), "")
    assert stored() == before
    del study.content["protocol"]
    assert study.run("report").started == []


def test_a_job_that_ran_again_outdates_those_after_it_though_its_plan_is_the_same(tmp_path):
    study = TinyStudy(tmp_path, ["a"])
    study.run()
    shutil.rmtree(study.results / "frozen")
    assert study.run("freeze", "room", "a").started == ["freeze/room/a"]
    assert "score/room/a/made" in study.run().started


def test_a_run_needs_none_of_snakemakes_hooks(tmp_path):
    study = TinyStudy(tmp_path, ["a"])
    study.fill_store("inventory")
    run = objecttwin("freeze", study.file, "--no-hooks", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert len(study.table("inventory", included=True)) == 2


def test_a_scene_that_shifts_every_batch_starts_only_its_own(ten):
    ten.run("inventory")
    (ten.folder / "captures" / "a").symlink_to("s 0")
    shown = objecttwin("freeze", ten.file, "-n", cwd=ten.folder).stdout
    assert re.findall(r"output: work/frozen/room/(.*)", shown) == ["a+and_3_more.txt"]
