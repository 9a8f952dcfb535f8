"""Fetches what a control needs from the network, on the host that has one."""

from pathlib import Path

from objecttwin.controls.interface import control_named
from objecttwin.jobs.job import Job


def run(job: Job) -> list[Path]:
    ((name, settings),) = job.task["controls"].items()
    control = control_named(name)
    assert control.fetch
    fetched = control.fetch(control.settings(**settings))
    # Watched, so that a cache that has been emptied is filled again.
    folders = [Path(fetched["folder"])] if "folder" in fetched else []
    return [job.record({"fetched": fetched}), *folders]
