"""Running one job in this process."""

import ctypes
import gc
import logging
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.files import replacing
from objecttwin.formats.layout import Layout
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import begin, finish

# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD
_MALLOC_OPTIONS = {-1: 256 << 20, -3: 32 << 20}


def run_job(results: str, name: str, token: str, threads: str) -> int:
    """Gives the exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("objecttwin").setLevel(logging.INFO)
    layout, step = Layout(Path(results)), name.partition("/")[0]
    subject = name
    try:
        task = begin(layout, name, token)
        ids = (task[key] for key in ("domain", "scene", "generator") if key in task)
        subject = f"{step} {'/'.join(ids)}".strip()
        watched = import_module(f"objecttwin.steps.{step}").run(
            Job(layout, name, task, int(threads))
        )
        finish(layout, name, token, watched)
    except (InputError, OSError) as error:
        message = f"{subject}: {error}"
    except Exception as error:
        logging.exception("unexpected error")
        message = (
            f"{subject}: unexpected {error!r}. The details are in {layout.log(name).resolve()}."
        )
    else:
        layout.failure(name).unlink(missing_ok=True)
        return 0
    record_failure(layout, name, message)
    return 1


def record_failure(layout: Layout, name: str, message: str) -> None:
    """In the job's log, and for the end of the run."""
    print(f"error: {message}", file=sys.stderr)
    with suppress(OSError), replacing(layout.failure(name)) as temporary:  # the disk may be full
        temporary.write_text(message, encoding="utf-8", errors="backslashreplace")


def tune_process() -> None:
    """For a short life among large arrays."""
    # Importing numba makes a million objects that live to the end: do not search them for garbage.
    gc.set_threshold(200_000)
    # glibc gives each large array's pages back to the system, and faults them in for the next.
    with suppress(AttributeError):  # another C library
        for option, size_bytes in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size_bytes)
