"""Each ends in right results, or in one clear line with nothing lost and no traceback."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support.commands import COMMAND
from support.tiny_study import TinyStudy, batch_command, file_bytes, run_in_process

from objecttwin.base.errors import Mishap, told
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.steps.planner import Planner

NOWHERE = "/dev/null/home"  # which not even root can make


@pytest.fixture
def study(tmp_path):
    return TinyStudy(tmp_path, ["a"])


def start(*arguments, cwd, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=cwd, **pipes, **options)


def without_a_home():
    others = {
        name: one for name, one in os.environ.items() if not name.startswith(("XDG", "NUMBA"))
    }
    return others | {"HOME": NOWHERE}


def test_two_runs_at_once_with_no_home_give_one_result_and_one_refusal(study):
    runs = [start("freeze", study.file, cwd=study.folder, env=without_a_home()) for _ in range(2)]
    endings = sorted((run.communicate(timeout=200)[1], run.returncode)[::-1] for run in runs)
    assert [code for code, _ in endings] == [0, 1], endings
    assert endings[1][1].startswith("Error: another run is using")
    assert len(endings[1][1].splitlines()) == 1
    assert len(study.table("inventory", included=True)) == 2


def test_kernels_are_cached_though_neither_the_install_nor_the_home_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # in the folder's way
    (tmp_path / "twice.py").write_text(
        "from objecttwin.geometry.compiled.compiling import kernel\n"
        "@kernel()\ndef twice(x): return 2 * x\n"
        "print(twice(21), sum(twice.stats.cache_hits.values()))\n"
    )
    environment = without_a_home() | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "twice.py"]
    printed = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert printed == ["42 0\n", "42 1\n"]


def test_two_runs_at_once_on_one_store_give_the_same_tables(study):
    store, commands = study.folder / "store", []
    for name in ("one", "two"):
        (study.folder / name).mkdir()
        planner = Planner(study.file, Layout(study.folder / name), store)
        commands.append(batch_command(planner, job_name("freeze", "room", "a")))
    with ThreadPoolExecutor() as pool:
        assert [*pool.map(subprocess.call, commands)] == [0, 0]
    study.run()
    for name in ("one", "two"):
        run_in_process(study.file, study.folder / name, store=store)
        assert file_bytes(study.folder / name / "tables") == file_bytes(study.results / "tables")
    assert len(list(store.glob("freeze/*/*"))) == 1


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT, errno.EACCES])
def test_a_write_that_fails_in_any_step_names_its_place_and_cause(study, monkeypatch, number):
    """Each step in turn fails where it first puts a file in the results."""
    study.content["report"] = {"pictures": 1, "figure": []}
    replace, failed = Path.replace, []

    def failing(source, target):
        place = Path(target).relative_to(study.results).parts[0]
        if place in failed or place == "outdated":
            return replace(source, target)
        failed.append(place)
        # A refused right names the file that was tried, and a lack of room names none.
        raise OSError(number, os.strerror(number), *[str(source)] * (number == errno.EACCES))

    monkeypatch.setattr(Path, "replace", failing)
    for _ in range(12):
        try:
            study.run("report")
            break
        except OSError as error:
            assert isinstance(error, Mishap) or number == errno.EACCES
            assert told(error).startswith(str(study.results / failed[-1])), told(error)
            assert os.strerror(number) in told(error) and "partial" not in told(error)
    assert {"store", "frozen", "inputs", "cells", "tables", "report", "provenance"} <= {*failed}
    monkeypatch.undo()
    run_in_process(study.file, fresh := study.folder / "fresh")
    assert file_bytes(study.results / "tables") == file_bytes(fresh / "tables")


def test_the_command_tells_of_a_full_disk_in_a_line(study):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    run = start("freeze", study.file, cwd=study.folder, preexec_fn=no_room)
    said = run.communicate(timeout=200)[1].splitlines()
    assert run.returncode == 1
    assert said[-1].startswith(f"Error: {study.results}") and "File too large" in said[-1], said
    assert "Traceback" not in "".join(said)


def test_sigterm_to_the_command_alone_ends_every_child_and_the_next_run_resumes(study):
    script = '[ -e once ] && exec cp assets/a/chair_1.glb "$1"; touch once; sleep 600'
    command = ["sh", "-c", script, "{image}", "{output}"]
    study.content["generators"]["made"] = {"service": "command", "command": command}
    study.content["protocol"] = {"crop_min_px": 0}
    study.run("inventory")
    with start("run", study.file, cwd=study.folder) as run:
        while run.poll() is None and not (study.folder / "once").exists():
            time.sleep(0.05)
        children = psutil.Process(run.pid).children(recursive=True)
        run.terminate()
        said = run.communicate(timeout=60)[1]
    assert run.returncode == 128 + signal.SIGTERM
    assert said.endswith("run again to go on.\n") and "Traceback" not in said
    _, left = psutil.wait_procs(children, timeout=5)
    assert len(children) >= 3
    assert [one for one in left if one.status() != psutil.STATUS_ZOMBIE] == []
    assert "freeze/room/a" not in study.run().started
    assert len(study.table("instances", endpoint="anchor", status="visible")) == 2
