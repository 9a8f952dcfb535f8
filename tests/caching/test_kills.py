import os
import random
import signal
import subprocess
import sys
import time

import pytest
from support.commands import COMMAND, objecttwin
from support.random_use import run_apart
from support.tiny_study import TinyStudy, file_bytes, run_in_process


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
    arguments = ["run", str(undisturbed.file), "--until", "aggregate_study"]
    run_in_process(undisturbed.file, tmp_path / "results", "inventory")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, process_group=0, **quiet) as run:
        while run.poll() is None and not any((tmp_path / "results/logs/score").rglob("*.log")):
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGKILL)
    assert not (tmp_path / "results" / "summary.json").exists()
    resumed = objecttwin(*arguments, cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert file_bytes(tmp_path / "results/tables") == file_bytes(undisturbed.results / "tables")
