"""Running the user's own program: an image-to-3D model, or a completion model."""

import fcntl
import json
import logging
import os
import platform
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import Field, field_validator

from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.base.programs import run_to_end
from objecttwin.formats.fields import StudyPath
from objecttwin.generators.faults import without_keys
from objecttwin.generators.services import Calling, Service

MANIFEST_VERSION = 1
_PLACEHOLDER = re.compile(r"\{(image|output|output_dir|manifest|label|prompt|seed)\}")
_log = logging.getLogger(__name__)


class CommandKeys(Calling):
    command: list[str] | None = Field(default=None, min_length=1)
    """A program and its arguments, with `{image}` and `{output}`, or with `{manifest}`."""
    output: str | None = None
    """What the program writes, from `{output_dir}`. By default `mesh.glb`, or `image.png`."""
    depends_on: list[StudyPath] | None = None
    """Files or folders, such as a checkpoint, whose change runs the program again."""
    gpu: bool | None = None
    """The program needs a GPU."""
    missing_on_error: bool | None = None
    """A non-zero exit makes the instance `missing`, rather than stop the job."""

    @field_validator("command", "depends_on", mode="before")
    @classmethod
    def _list(cls, value: Any, info: Any) -> Any:
        if isinstance(value, str) and info.field_name == "command":
            raise ValueError("no shell reads it, so write a list: [python, run.py, '{image}', ...]")
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            raise ValueError("put quotes round an item with braces, like '{image}'")
        return [value] if isinstance(value, str) else value


def _check(keys: CommandKeys) -> None:
    used = set(_PLACEHOLDER.findall(" ".join(keys.command or ())))
    is_single = "image" in used and used & {"output", "output_dir"} and "manifest" not in used
    is_batch = "manifest" in used and not used & {"image", "output", "output_dir", "label"}
    if not (is_single or is_batch):
        raise ValueError("give a `command` with {image} and {output}, or with {manifest} alone")
    if "prompt" in used and not keys.prompt:
        raise ValueError("the command has {prompt}, so give a `prompt`")
    if keys.output is not None and {"", ".", ".."} & set(keys.output.split("/")):
        raise ValueError("`output` is a file's path inside {output_dir}, like 0/mesh.obj")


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
    """Waits for the GPU. Side by side, models run out of memory and seem to fail on their own."""
    # A Slurm job has a GPU to itself.
    allotment = quote(f"{platform.node()}-{os.environ.get('SLURM_JOB_ID', '')}", safe="")
    with (work / f"gpu-{allotment}.lock").open("a") as file:
        with suppress(OSError):  # a file system without locks
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_program(
    request: Mapping[str, Any], items: Sequence[Item], folder: Path, limit_s: float, manifest: Path
) -> Exit:
    """Runs the program in `folder`, on one item or a manifest of them, and logs what it prints."""
    rows = [{name: str(value) for name, value in item._asdict().items()} for item in items]
    content = {"format_version": MANIFEST_VERSION, "seed": request["seed"], "items": rows}
    manifest.write_text(json.dumps(content, indent=1), encoding="ascii")
    values = rows[0] | {"manifest": str(manifest), "seed": str(request["seed"])}
    arguments = [
        _PLACEHOLDER.sub(lambda match: values[match[1]], argument)
        for argument in map(os.path.expanduser, request["command"])
    ]
    _log.info("running %s", without_keys(shlex.join(arguments)))
    try:
        code, printed = run_to_end(arguments, limit_s * len(items), folder)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot start {arguments[0]!r} in {folder}: {error}. Correct the `command`."
        ) from error
    text = without_keys(printed)
    _log.info("| %s", text)
    if code is None:
        return Exit(None, f"{arguments[0]} was stopped after time_limit_s, {limit_s:g} s each")
    last = "".join(text.strip().splitlines()[-1:])[:200]
    return Exit(code, f"{arguments[0]} ended with status {code}{last and f' ({last})'}")


SERVICE = Service(
    keys=CommandKeys,
    makes=("meshes", "images"),
    request={"command": None, "model": None, "prompt": None, "seed": 1234, "output": None}
    | {"missing_on_error": False},
    access={"time_limit_s": 1800, "gpu": False, "depends_on": []},
    needs=Needs(mem_mb=16000, minutes=120),
    check=_check,
)
