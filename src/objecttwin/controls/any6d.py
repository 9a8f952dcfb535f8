"""`any6d`: the pose and proportions that the user's own Any6D finds from the source view."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from objecttwin.base.digests import file_digest, json_digest
from objecttwin.base.needs import Needs
from objecttwin.base.programs import run_to_end
from objecttwin.controls.any6d_process import Worker, cannot_run, environment
from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Json, Outcome
from objecttwin.formats.fields import StudyPath

WEIGHTS = tuple(
    f"foundationpose/weights/{network}/{name}"
    for network in ("2023-10-28-18-33-37", "2024-01-11-20-02-45")
    for name in ("config.yml", "model_best.pth")
)
_CODE = ("estimater.py", "foundationpose/*.py", "foundationpose/learning/**/*.py")
_EXTENSION = "foundationpose/mycpp/build/mycpp*.so"
# Looked for and not imported, so that it is quick and works on a host with no GPU.
PACKAGES = ("nvdiffrast", "open3d", "pytorch3d", "torch", "trimesh", "warp")
_LIST_ABSENT = (
    "import sys, importlib.util as u; "
    "sys.exit(', '.join('no ' + p for p in sys.argv[1:] if not u.find_spec(p)) or None)"
)


class Any6dSettings(ControlSettings):
    """Any6D's pose and proportions from the source view. It needs your own Any6D and a CUDA GPU."""

    checkout: StudyPath
    """The folder that holds Any6D's `estimater.py`, with its weights and extensions in place."""
    python: StudyPath
    """The path of the interpreter in Any6D's environment, or of a script that runs it."""
    iterations: Annotated[int, Field(ge=1, le=100)] = 5
    """The refiner's passes at each stage."""
    timeout_s: Annotated[float, Field(gt=0, le=86400)] = 900
    """An instance that takes longer is `failed`."""


def _check(settings: Any6dSettings) -> None:
    checkout, python = settings.checkout, settings.python
    for pattern in ("estimater.py", *WEIGHTS, _EXTENSION):
        if not any(path.is_file() for path in checkout.glob(pattern)):
            raise cannot_run(f"controls.any6d.checkout, {checkout}, has no {pattern}")
    command: list[str | Path] = [python, "-c", _LIST_ABSENT, *PACKAGES]
    try:
        status, printed = run_to_end(command, 120, checkout, environment(python))
    except OSError as error:
        cause = error.strerror
        raise cannot_run(f"controls.any6d.python, {python}, does not run ({cause})") from error
    if status != 0:
        said = printed.strip().rpartition("\n")[2] if status else "no answer"
        raise cannot_run(f"controls.any6d.python, {python}, is not its environment's ({said})")


def _code_files(checkout: Path) -> list[Path]:
    return sorted(path for pattern in _CODE for path in checkout.glob(pattern))


def _watched(settings: Any6dSettings) -> list[Path]:
    return [*_code_files(settings.checkout), *(settings.checkout / name for name in WEIGHTS)]


def _identity(settings: Any6dSettings, _context: Context) -> Json:
    checkout = settings.checkout
    try:
        code = {p.relative_to(checkout).as_posix(): file_digest(p) for p in _code_files(checkout)}
        weights = {name: file_digest(checkout / name) for name in WEIGHTS}
    except OSError as error:
        raise cannot_run(f"{error.filename} cannot be read here ({error.strerror})") from error
    return {
        "commit": _commit(checkout),
        "code_sha256": json_digest(code),
        "weights_sha256": json_digest(weights),
    }


def _commit(checkout: Path) -> str | None:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", f"--git-dir={checkout / '.git'}", "rev-parse", "HEAD"]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).strip()
    return None


def _run(cases: Sequence[Case], settings: Any6dSettings, _context: Context) -> Iterator[Outcome]:
    from objecttwin.controls.any6d_adapter import estimate

    worker = Worker(settings.python, settings.checkout, settings.timeout_s)
    return estimate(cases, worker, settings.iterations)


CONTROL = Control(
    Any6dSettings,
    _run,
    # Any6D holds the differences of all pairs of 10,000 vertices, twice.
    needs=lambda _: Needs(mem_mb=16000, minutes=120, gpu=True),
    gains_from_gpu=False,
    uses_colour=True,
    check=_check,
    identity=_identity,
    watched=_watched,
)
