"""An interrupt, which is what a job makes of SIGTERM, leaves nothing running or paid for twice."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from objecttwin.generators import buying
from objecttwin.generators.command import Item, run_program
from objecttwin.generators.ledger import Ledger
from objecttwin.scene_bench.blender import find_blender


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def as_command(script):
    item = Item("a", "chair", "", *[script.parent] * 3)
    run_program({"command": [str(script)], "seed": 1}, [item], script.parent, 60, Path("m.json"))


@pytest.mark.parametrize("start", [as_command, find_blender], ids=["command", "blender"])
def test_what_a_wrapping_script_started_is_ended(tmp_path, monkeypatch, start):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "wrapper.sh"
    script.write_text("#!/bin/sh\nsleep 60 &\necho $! > pid\nsleep 0.2\nkill -INT $PPID\nwait\n")
    script.chmod(0o755)
    with pytest.raises(KeyboardInterrupt):
        start(script)
    assert has_ended(int(Path("pid").read_text()))


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        for _ in range(500):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.01)
        else:
            return False
    return True


@pytest.mark.parametrize(
    ("stage", "answers_in_time", "state"),
    [("create", True, "running"), ("create", False, "unknown"), ("download", False, "running")],
)
def test_the_order_waits_only_for_a_paid_answer_and_briefly(
    buy, tmp_path, monkeypatch, stage, answers_in_time, state
):
    monkeypatch.setattr(buying, "_GRACE_S", 0.2 if state == "unknown" else 60)
    released, answered = threading.Event(), threading.Event()

    def interrupt(work):
        os.kill(os.getpid(), signal.SIGINT)
        released.wait(0.3 if answers_in_time else 30)
        answered.set()
        return work()

    with pytest.raises(KeyboardInterrupt):
        buy("tripo", stage, interrupt)
    (purchase,) = Ledger(tmp_path).purchases()
    assert (answered.is_set(), purchase.state) == (answers_in_time, state)
    released.set()
