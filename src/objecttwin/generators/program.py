"""Running the user's own program: an image-to-3D model, or a completion model."""

import fcntl
import json
import logging
import os
import platform
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple
from urllib.parse import quote

from objecttwin.base.errors import InputError
from objecttwin.generators.faults import without_keys
from objecttwin.generators.services import COMMAND_PLACEHOLDER

MANIFEST_VERSION = 1
_log = logging.getLogger(__name__)


class Item(NamedTuple):
    """One instance's files, as the program is told of them."""

    instance: str
    label: str
    prompt: str
    image: Path
    output: Path
    output_dir: Path


class Exit(NamedTuple):
    code: int | None  # None if the time ran out
    told: str


def uses(request: Mapping[str, Any], placeholder: str) -> bool:
    return any(f"{{{placeholder}}}" in argument for argument in request["command"])


@contextmanager
def turn_on_gpu(work: Path) -> Iterator[None]:
    """One model at a time: side by side they run out of memory, and seem to fail on their own."""
    # A Slurm job has a GPU to itself.
    allotment = quote(f"{platform.node()}-{os.environ.get('SLURM_JOB_ID', '')}", safe="")
    with (work / f"gpu-{allotment}.lock").open("a") as file:
        with suppress(OSError):  # a file system without locks
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_program(
    request: Mapping[str, Any], items: Sequence[Item], folder: Path, limit_s: float, manifest: Path
) -> Exit:
    """In `folder`, for one item or for a manifest of them. What it prints goes to the job's log."""
    rows = [{name: str(value) for name, value in item._asdict().items()} for item in items]
    content = {"format_version": MANIFEST_VERSION, "seed": request["seed"], "items": rows}
    manifest.write_text(json.dumps(content, indent=1), encoding="ascii")
    values = rows[0] | {"manifest": str(manifest), "seed": str(request["seed"])}
    arguments = [
        COMMAND_PLACEHOLDER.sub(lambda match: values[match[1]], argument)
        for argument in map(os.path.expanduser, request["command"])
    ]
    _log.info("running %s", without_keys(shlex.join(arguments)))
    with TemporaryFile() as printed:
        code = _run(arguments, folder, limit_s * len(items), printed)
        printed.seek(0)
        text = without_keys(printed.read().decode(errors="replace"))
    _log.info("| %s", text)
    if code is None:
        return Exit(None, f"{arguments[0]} was stopped after time_limit_s, {limit_s:g} s each")
    last = "".join(text.strip().splitlines()[-1:])[:200]
    return Exit(code, f"{arguments[0]} ended with status {code}{last and f' ({last})'}")


def _run(arguments: list[str], folder: Path, limit_s: float, printed: Any) -> int | None:
    try:
        process = subprocess.Popen(
            arguments,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.STDOUT,
            process_group=0,  # so that its workers end with it, and free the GPU
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot start {arguments[0]!r} in {folder}: {error}. Correct the `command`."
        ) from error
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return process.wait(limit_s)
    except subprocess.TimeoutExpired:
        return None
    except KeyboardInterrupt:  # as at a cluster's time limit: the caller keeps what is finished
        return -signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, before)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
