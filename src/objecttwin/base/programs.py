"""Running another program, so that nothing of it outlives the call."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile


def end_group(process: "subprocess.Popen[bytes]") -> None:
    """Kills a process that leads a group, with its workers or what its wrapping script started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_to_end(
    command: Sequence[str | Path],
    limit_s: float,
    folder: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> tuple[int | None, str]:
    """Runs a program. Gives its status, or None if the time ran out, and all that it printed."""
    with TemporaryFile() as printed:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = process.wait(limit_s)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            end_group(process)
        printed.seek(0)
        return status, printed.read().decode(errors="replace")
