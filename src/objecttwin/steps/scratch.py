"""Doing recorded jobs again in a scratch results folder, for a variant or an audit."""

from collections.abc import Mapping
from typing import Any

from objecttwin.base.digests import file_digest
from objecttwin.base.files import copy_unless_there
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Plan, Task
from objecttwin.jobs.records import read_record
from objecttwin.steps.running import run_job


def run_again(
    record: Mapping[str, Any], task: Task, results: Layout, scratch: Layout, threads: int = 1
) -> Job[Task]:
    """Runs the recorded job with this task in `scratch`.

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
