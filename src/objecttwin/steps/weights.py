"""Fetches what a control needs from the network, on the host that has one."""

from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.base.needs import Needs
from objecttwin.controls.interface import control_named
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft
from objecttwin.steps.control import Controlled, controlled

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


def plan(planner: "Planner", control: str) -> Draft[Controlled]:
    return Draft(controlled(planner, control), [], Needs(mem_mb=1000, minutes=30))


def run(job: Job[Controlled]) -> list[Path]:
    ((name, settings),) = job.task["controls"].items()
    control = control_named(name)
    assert control.fetch
    fetched = control.fetch(control.settings(**settings))
    # Watched, so that a cache that has been emptied is filled again.
    folders = [Path(fetched["folder"])] if "folder" in fetched else []
    return [job.record({"fetched": fetched}), *folders]
