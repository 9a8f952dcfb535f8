import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from support.commands import COMMAND, objecttwin
from support.tiny_study import TinyStudy, file_bytes, run_in_process

FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.copyfile"}


def run_until(study_file, results, last_event, seen):
    """Dies without warning at its `last_event`-th touch of the results folder."""

    def watch(event, arguments):
        if event in FILE_EVENTS and str(arguments[0]).startswith(str(results)):
            seen.value += 1
            if seen.value == last_event:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    run_in_process(study_file, results)


def run_apart(study_file, results, last_event=0):
    """The exit code, and how many touches it made."""
    forking = multiprocessing.get_context("fork")
    seen = forking.RawValue("i", 0)
    child = forking.Process(target=run_until, args=(study_file, results, last_event, seen))
    child.start()
    child.join(120)
    return child.exitcode, seen.value


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("study"), ["a"])
    study.run()
    return study


@pytest.mark.skipif(sys.platform != "linux", reason="forking after numpy is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_twenty_seeded_kills_each_resume_to_the_same_bytes(undisturbed, tmp_path):
    _, events = run_apart(undisturbed.file, tmp_path / "counted")
    for last_event in random.Random(0).sample(range(1, events), 20):
        results = tmp_path / str(last_event)
        assert run_apart(undisturbed.file, results, last_event)[0] == -signal.SIGKILL
        run_in_process(undisturbed.file, results)
        for part in ("tables", "cells", "frozen"):
            assert file_bytes(results / part) == file_bytes(undisturbed.results / part), last_event


def test_a_killed_workflow_resumes_with_no_unlocking(undisturbed, tmp_path):
    arguments = ["run", str(undisturbed.file)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, process_group=0, **quiet) as run:
        while run.poll() is None and not any((tmp_path / "results/logs/score").rglob("*.log")):
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGKILL)
    assert not (tmp_path / "results" / "summary.json").exists()
    resumed = objecttwin(*arguments, cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert file_bytes(tmp_path / "results/tables") == file_bytes(undisturbed.results / "tables")
