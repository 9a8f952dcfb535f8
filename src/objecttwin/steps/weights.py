"""Fetches the model of a control, of `dinov2_similarity` or of clicks, on the host that has one."""

from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.assets.colours import DINOV2
from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.captures.instances.segmenting import sam
from objecttwin.controls.interface import Json, control_named
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task
from objecttwin.measures import encoders
from objecttwin.measures.dinov2_similarity import MODEL
from objecttwin.steps.colour import WEIGHTS
from objecttwin.steps.control import Controlled, controlled
from objecttwin.steps.freeze import SAM_WEIGHTS

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


def plan(planner: "Planner", name: str) -> Draft[Task]:
    needs = Needs(mem_mb=1000, minutes=30)
    if (name,) == tuple(SAM_WEIGHTS.ids):
        if not planner.is_audit:
            sam.require_installed()
        return Draft(Task(extras=[*sam.EXTRAS]), [], needs)
    if name != DINOV2:
        return Draft(controlled(planner, name), [], needs)
    if not planner.is_audit:
        try:
            encoders.require_installed()
        except InputError as error:
            raise InputError(f"{planner.file}: scoring.{DINOV2}: {error}") from None
    return Draft(Task(extras=[*encoders.EXTRAS]), [], needs)


def run(job: Job[Controlled]) -> list[Path]:
    fetched = _fetch(job)
    # Watched, so that a cache that has been emptied is filled again.
    folders = [Path(fetched["folder"])] if "folder" in fetched else []
    return [job.record({"fetched": fetched}), *folders]


def _fetch(job: Job[Controlled]) -> Json:
    if job.name in (WEIGHTS, SAM_WEIGHTS):
        checkpoint = encoders.fetch(MODEL) if job.name == WEIGHTS else sam.fetch()
        return {"folder": str(checkpoint.folder), "revision": checkpoint.revision}
    ((name, settings),) = job.task["controls"].items()
    control = control_named(name)
    assert control.fetch
    return control.fetch(control.settings(**settings))
