"""Running jobs in this process."""

import ctypes
import gc
import logging
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from objecttwin.base.digests import file_digest
from objecttwin.base.errors import InputError, MayPass, told, writing
from objecttwin.base.files import copy_unless_there, witness, write_text
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Batch, Plan, Task, begin, finish, is_done, step_module
from objecttwin.jobs.records import read_record

# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD
_MALLOC_OPTIONS = {-1: 256 << 20, -3: 32 << 20}
_MORE_MEMORY = "Use fewer --cores, or on a cluster ask for more with --set-resources."


def run_job(job: Job[Task]) -> None:
    """Carries out the job's plan, and writes its receipt."""
    after = begin(job.layout, job.plan)
    token = witness.set(job.witness)
    try:
        watched = import_module(step_module(job.name)).run(job)
    finally:
        witness.reset(token)
    finish(job.layout, job.plan, after, watched)


def run_again(
    record: Mapping[str, Any], task: Task, results: Layout, scratch: Layout, threads: int = 1
) -> Job[Task]:
    """Runs the recorded job with this task in `scratch`, for a variant or an audit.

    An earlier job that has not run there lends its results: generated assets are scored again,
    never made again.
    """
    for earlier in record["after"]:
        if not scratch.provenance(earlier).exists():
            path = results.provenance(earlier)
            copy_unless_there(path, scratch.provenance(earlier), file_digest(path))
            for file in read_record(path)["published"]:
                (scratch.root / file).parent.mkdir(parents=True, exist_ok=True)
                (scratch.root / file).symlink_to((results.root / file).absolute())
    scratch.root.mkdir(parents=True, exist_ok=True)
    run_job(job := Job(scratch, Plan(JobName(record["job"]), task, {}), threads))
    return job


def run_batch(results: str, name: str, threads: str, listing: str = "") -> int:
    """Runs the batch's jobs that are not done, past any that fails, and gives the exit status.

    `listing` is a file in which to list the jobs' records, each of which names what its job wrote.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("objecttwin").setLevel(logging.INFO)
    layout = Layout(Path(results))
    plans, status = Batch.read(layout, JobName(name)).plans, 0
    for plan in plans:
        if not is_done(layout, plan):
            status |= _attempt(Job(layout, plan, int(threads), name))
        if plan is not plans[-1]:
            gc.collect()  # one scene's arrays, before the next is read
            gc.freeze()
    if listing and not status:
        records = filter(Path.exists, (layout.provenance(plan.name) for plan in plans))
        write_text(Path(listing), "".join(f"{one.relative_to(layout.root)}\n" for one in records))
    return status


def _attempt(job: Job[Task]) -> int:
    """Runs the job. If it fails, leaves a message for the end of the run and gives 1."""
    # Beforehand, since a killed process can tell nothing.
    killed = f"its process was killed or crashed, perhaps for lack of memory (see {job.log}). "
    _note_failure(job, killed + _MORE_MEMORY)
    try:
        with writing(job.layout.root):
            run_job(job)
    except (InputError, OSError) as error:
        message, is_refused = told(error), not isinstance(error, MayPass | OSError)
    except MemoryError:
        message, is_refused = f"memory ran out. {_MORE_MEMORY}", False
    except Exception as error:
        logging.exception("unexpected error")
        message, is_refused = f"unexpected {error!r}. The details are in {job.log}.", False
    else:
        job.layout.failure(job.name).unlink(missing_ok=True)
        return 0
    _note_failure(job, message, is_refused)
    logging.error("error: %s", message)
    return 1


def _note_failure(job: Job[Task], message: str, is_refused: bool = False) -> None:
    subject, note = (
        f"{job.name.step} {'/'.join(job.name.ids)}".strip(),
        job.layout.failure(job.name),
    )
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        # In place, which takes no more room on a disk that has filled since the last note.
        note.write_text(f"{subject}: {message}", encoding="utf-8", errors="backslashreplace")
        refusal = job.layout.refusal(job.name)
        refusal.touch() if is_refused else refusal.unlink(missing_ok=True)


def tune_process() -> None:
    """Sets the garbage collector and the allocator for a short life among large arrays."""
    # Importing numba makes a million objects that live to the end: do not search them for garbage.
    gc.set_threshold(1_000_000)
    # glibc gives each large array's pages back to the system, and faults them in for the next.
    with suppress(AttributeError):  # another C library
        for option, size_bytes in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size_bytes)
