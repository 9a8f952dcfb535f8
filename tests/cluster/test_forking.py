"""A job that the fork server runs must behave as the command that Snakemake started would."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.commands import objecttwin
from support.tiny_study import TinyStudy, chair, file_bytes, write_asset

from objecttwin.formats.layout import Layout
from objecttwin.steps import fork_server
from objecttwin.steps.fork_client import ADDRESS_VARIABLE
from objecttwin.steps.planner import Planner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")

JOB = "freeze/room/a"
HOST = f"""
import os
from objecttwin.steps import fork_server
fork_server.start()
print(os.environ["{ADDRESS_VARIABLE}"], flush=True)
input()
"""


class Host:
    """Takes Snakemake's place: it starts a server, and ends when told."""

    def __init__(self, folder):
        self.libraries = folder / "libraries"
        self.libraries.mkdir()
        paths = filter(None, [str(self.libraries), os.environ.get("PYTHONPATH")])
        self.process = subprocess.Popen(
            [sys.executable, "-c", HOST],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        )
        self.address = Path(self.process.stdout.readline().strip())
        (self.server,) = psutil.Process(self.process.pid).children()

    def end(self):
        if not self.process.stdout.closed:
            self.process.communicate("\n", timeout=60)

    def start(self, study, threads=1, blocked=False):
        layout = Layout(study.results)
        study.results.mkdir(exist_ok=True)
        token = Planner(study.file, layout, None).freeze("room", "a").token
        if blocked:  # the job waits for ever to read its plan
            layout.plan(JOB).unlink()
            os.mkfifo(layout.plan(JOB))
        job = ["-m", "objecttwin.steps", study.results.name, JOB, token, str(threads)]
        return subprocess.Popen(
            [sys.executable, "-X", "importtime", *job],
            cwd=study.folder,
            env=os.environ | {ADDRESS_VARIABLE: str(self.address)},
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, study, threads=1):
        """The exit status, whether the job was forked, and its output."""
        job = self.start(study, threads)
        output = job.communicate(timeout=200)[1]
        return job.returncode, was_forked(output), output

    def forked_job(self):
        """Once it has told its command that it has started."""
        return eventually(lambda: [j for j in self.server.children() if j.num_threads() == 2])[0]


def was_forked(output_with_imports):
    assert "objecttwin.steps.fork_client" in output_with_imports
    return "objecttwin.steps.running" not in output_with_imports


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def host(tmp_path):
    started = Host(tmp_path)
    yield started
    started.end()


@pytest.fixture
def study(tmp_path):
    return TinyStudy(tmp_path / "study", ["a"])


def test_a_run_forks_its_jobs_to_the_same_bytes_and_a_small_rerun_does_not(
    study, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    results = tmp_path / "results"
    log = Layout(results).log("score/room/a/made")
    assert objecttwin("run", study.file, cwd=tmp_path).returncode == 0
    assert was_forked(log.read_text())
    study.run()
    for part in ("tables", "cells", "frozen"):
        assert file_bytes(results / part) == file_bytes(study.results / part) != {}

    write_asset(study.asset("a", "chair_1"), chair(0.9))
    assert objecttwin("run", study.file, "--cell", "room/made", cwd=tmp_path).returncode == 0
    assert not was_forked(log.read_text())


def test_a_job_has_its_commands_folder_output_and_status(host, study):
    status, forked, output = host.run(study)
    assert (status, forked) == (0, True)
    assert "computed freeze room/a" in output
    assert Layout(study.results).receipt(JOB).is_file()

    (study.folder / "captures/a/intrinsics.txt").write_text("none")
    status, forked, output = host.run(study)
    assert (status, forked) == (1, True)
    assert "intrinsics.txt" in Layout(study.results).failure(JOB).read_text()
    assert "error: freeze room/a: " in output
    assert "Traceback" not in output


def test_a_job_runs_alone_on_two_threads_or_once_the_server_is_gone(host, study):
    assert host.run(study, threads=2)[:2] == (0, False)
    host.server.kill()
    assert host.run(study)[:2] == (0, False)


def test_no_job_is_forked_after_a_library_is_installed(host, study):
    assert host.run(study)[:2] == (0, True)
    (host.libraries / "newer.dist-info").mkdir()
    assert host.run(study)[:2] == (0, False)


def test_an_edit_to_any_source_file_is_noticed(tmp_path, monkeypatch):
    source = tmp_path / "controls" / "searches.py"
    source.parent.mkdir()
    source.write_text("limit = 1")
    monkeypatch.setattr(fork_server, "_PACKAGE", tmp_path)
    code = fork_server.InstalledCode()
    assert code.is_unchanged()
    time.sleep(0.02)  # past the file system's tick
    source.write_text("limit = 2")
    assert not code.is_unchanged()


def test_a_killed_job_fails_its_command_and_a_killed_command_ends_its_job(host, study, tmp_path):
    with host.start(study, blocked=True) as command:
        host.forked_job().send_signal(signal.SIGSEGV)
        assert "Segmentation fault" in command.stderr.read()
    assert command.returncode == 1
    assert f"{JOB}: its process was killed" in Layout(study.results).failure(JOB).read_text()

    with host.start(TinyStudy(tmp_path / "other", ["a"]), blocked=True) as command:
        job = host.forked_job()
        command.kill()
    assert eventually(lambda: has_ended(job), seconds=20)


def test_the_server_and_its_folder_go_with_the_run(host):
    assert host.address.parent.stat().st_mode & 0o077 == 0
    host.end()
    assert has_ended(host.server)
    assert not host.address.parent.exists()


def test_the_server_and_its_folder_go_with_a_closed_terminal(host, study):
    assert host.run(study)[:2] == (0, True)
    for process in (host.server, host.process):
        process.send_signal(signal.SIGHUP)
    assert eventually(lambda: has_ended(host.server))
    assert not host.address.parent.exists()
