"""Fetches what a control needs from the network, on the host that has one."""

from pathlib import Path

from objecttwin.controls.interface import control_named
from objecttwin.steps.job import Job


def run(job: Job) -> list[Path]:
    ((name, settings),) = job.task["controls"].items()
    control = control_named(name)
    assert control.fetch
    return [job.record({"fetched": control.fetch(control.settings(**settings))})]
