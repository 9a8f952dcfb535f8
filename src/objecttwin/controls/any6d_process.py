"""The process that runs Any6D, which may crash or hang without taking the job with it."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.errors import MayPass
from objecttwin.base.programs import end_group
from objecttwin.controls import any6d_worker

INSTRUCTIONS = "https://github.com/taeyeopl/Any6D#installation"
# Its first start on a machine compiles GPU code.
START_TIMEOUT_S = 1800


class NoPose(Exception):
    """Any6D raised, crashed, hung or answered nonsense. The input or the machine may be why."""


def cannot_run(cause: str) -> MayPass:
    return MayPass(f"Any6D cannot run: {cause}. See {INSTRUCTIONS}, or remove the control.")


def environment(python: Path) -> dict[str, str]:
    """Gives the job's environment, without what would lead that interpreter to our libraries."""
    kept = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
    return kept | {
        "PATH": f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


class Worker:
    """Started when it is first asked, and again after it has been closed."""

    def __init__(self, python: Path, checkout: Path, timeout_s: float) -> None:
        self._python, self._checkout, self._timeout_s = python, checkout, timeout_s
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, folder: Path) -> dict[str, Any]:
        """Gives its reply to the question in this folder."""
        process = self._process or self._start()
        assert process.stdin
        with suppress(BrokenPipeError):  # the reply tells how it ended
            process.stdin.write(json.dumps(str(folder)).encode() + b"\n")
        return self._reply(process, self._timeout_s)

    def close(self) -> None:
        if process := self._process:
            self._process = None
            end_group(process)
            assert process.stdin
            process.stdin.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        try:
            self._process = process = subprocess.Popen(
                [self._python, any6d_worker.__file__, self._checkout],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self._checkout,
                env=environment(self._python),
                start_new_session=True,
            )
            self._replies: queue.Queue[dict[str, Any] | None] = queue.Queue()
            threading.Thread(target=_relay, args=(process, self._replies), daemon=True).start()
            self._reply(process, START_TIMEOUT_S)
        except (OSError, NoPose) as error:
            raise cannot_run(f"it does not start ({error})") from error
        return process

    def _reply(self, process: "subprocess.Popen[bytes]", timeout_s: float) -> dict[str, Any]:
        try:
            reply = self._replies.get(timeout=timeout_s)
        except queue.Empty:
            raise NoPose(f"no answer in {timeout_s:g} s") from None
        if reply is None:
            code = process.returncode
            # A shell in between reports a signal as 128 and its number.
            if any(code in (-one, 128 + one) for one in (signal.SIGKILL, signal.SIGTERM)):
                raise cannot_run("it was killed, as happens when a job is out of memory or time")
            raise NoPose(f"crashed with {f'signal {-code}' if code < 0 else f'status {code}'}")
        if "error" in reply:
            raise cannot_run(reply["error"]) if reply["of_machine"] else NoPose(reply["error"])
        return reply


def _relay(process: "subprocess.Popen[bytes]", replies: "queue.Queue[Any]") -> None:
    """Passes on its replies, then None when it has ended. All else goes to the job's log."""
    assert process.stdout
    with process.stdout:
        for line in (raw.decode(errors="replace") for raw in process.stdout):
            if line.startswith(any6d_worker.MARK):
                replies.put(json.JSONDecoder().raw_decode(line, len(any6d_worker.MARK))[0])
            elif line.strip():
                sys.stderr.write(line)
    process.wait()
    replies.put(None)
