"""Real processes: killed, side by side, and under Snakemake."""

import subprocess

import pytest
from support import edit_server, task_server
from support.commands import objecttwin
from support.loopback_server import MESH
from support.tiny_study import batch_command, run_in_process

from objecttwin.base.errors import InputError
from objecttwin.formats.job_names import ORDER, TABLES, job_name
from objecttwin.formats.layout import Layout
from objecttwin.generators.ledger import Ledger
from objecttwin.steps.planner import Planner


def start_ordering(study, results, store=None):
    run_in_process(study.save(), results, "inventory", store=store)
    planner = Planner(study.file, Layout(results), store)
    planner.plan(TABLES)
    command = batch_command(planner, ORDER)
    return lambda: subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("stage", ["upload", "create", "poll", "download"])
def test_a_kill_at_any_stage_pays_at_most_once(study, tasks, stage):
    study.use("made", "tripo", tasks)
    tasks.polls_needed = 0

    def kill(work):
        work()
        process.kill()
        process.wait()

    tasks.inject(stage, lambda work: work(), kill)  # during the second instance
    with start_ordering(study, study.results)() as process:
        assert process.wait(120) == -9
    if stage == "create":
        with pytest.raises(InputError, match="crate_1: an earlier run ended"):
            study.run()
    else:
        study.run()
        assert study.statuses("made") == ["visible"] * 2
    assert [*tasks.charged.values()] == [1, 1]
    assert sum("task-0" in one.path for one in tasks.requests["download"]) == 1


def test_an_image_that_arrived_just_before_a_kill_is_kept(study, tasks, edits, monkeypatch):
    study.use("made", "tripo", tasks)
    study.complete_with(edits)
    with monkeypatch.context() as patch:
        patch.setattr("objecttwin.generators.buying.matted", lambda _: 1 / 0)
        with pytest.raises(InputError, match="ZeroDivisionError"):
            study.run()
    study.run()
    assert [*edits.charged.values()] == [1, 1]


def test_two_runs_that_share_a_store_pay_once(study, tasks, tmp_path):
    study.use("made", "tripo", tasks)
    store = tmp_path / "shared"
    starts = [start_ordering(study, tmp_path / name, store) for name in ("one", "two")]
    with Ledger(store).locked(print):
        processes = [start() for start in starts]
        assert all("Waiting for another run" in one.stdout.readline() for one in processes)
    told = sorted(one.communicate(timeout=120)[0].split(" (")[0] for one in processes)
    assert told == ["Paid requests to make: 0", "Paid requests to make: 2"]
    assert [*tasks.charged.values()] == [1, 1]


def test_programs_take_turns_on_the_gpu(study):
    (study.folder / "mesh.glb").write_bytes(MESH)
    script = 'echo in >> turns.txt; sleep 0.2; cp mesh.glb "$1"; echo out >> turns.txt'
    command = ["sh", "-c", script, "{image}", "{output}"]
    for seed in (1, 2):
        settings = {"service": "command", "command": command, "gpu": True, "seed": seed}
        study.content["generators"][f"g{seed}"] = settings
    study.run("inventory")
    planner = Planner(study.file, Layout(study.results))
    jobs = [job_name("generate", "room", "a", name) for name in ("g1", "g2")]
    commands = [batch_command(planner, job) for job in jobs]
    processes = [subprocess.Popen(command) for command in commands]
    assert [one.wait(120) for one in processes] == [0, 0]
    assert (study.folder / "turns.txt").read_text().split() == ["in", "out"] * 4


def test_under_snakemake(study, tasks, edits, monkeypatch):
    study.use("made", "tripo", tasks)
    study.complete_with(edits)
    (study.folder / "mesh.glb").write_bytes(MESH)
    script = 'echo "$0" >> calls.txt; cp mesh.glb "$1"'
    command = ["sh", "-c", script, "{image}", "{output}"]
    study.content["generators"]["local"] = {"service": "command", "command": command}
    echo = f"bad {task_server.KEY} and {edit_server.KEY}"
    tasks.inject("create", task_server.error(500, 1000, echo))
    tasks.inject("poll", task_server.success(status="failed", error_code=2008, error_msg=echo))
    told, logged = start_ordering(study, study.results)().communicate(timeout=120)
    assert "Paid requests to make: at most 4 (completion 2, generators.made 2)" in told
    assert "bad [key] and [key]" in logged
    study.run(rebuy=["unknown"])
    before = study.anchored("made")
    assert before["chair_1"]["note"] == "tripo: task failed 2008 bad [key] and [key]"

    monkeypatch.setenv("OBJECTTWIN_REBUY", "old failed")  # only a flag is consent
    flags = "--rebuy", "changed", "--forceall", "--until", "generate_scene"
    forced = objecttwin("run", study.file, *flags, cwd=study.folder)
    assert forced.returncode == 0, forced.stderr
    assert "Paid requests to make: 0" in forced.stdout
    study.run()
    assert study.anchored("made") == before
    assert (len(tasks.requests["create"]), len(edits.requests["create"])) == (3, 2)
    assert len((study.folder / "calls.txt").read_text().splitlines()) == 4
    for key in (task_server.KEY, edit_server.KEY):
        assert study.files_holding(key) == []
        assert key not in told + logged + forced.stdout + forced.stderr
