"""Makes the images that all of a scene's generators are given."""

from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.base.names import file_name
from objecttwin.formats.job_names import job_name
from objecttwin.generators.images import enlarged
from objecttwin.generators.inputs import for_label
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft
from objecttwin.steps.making import Making, inputs_of, make, plan_making, publish

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


class Completing(Making):
    min_side_px: int


def plan(planner: "Planner", domain: str, scene: str) -> Draft[Completing]:
    completion, after = planner.study.completion, [job_name("freeze", domain, scene)]
    making = Making(domain=domain, scene=scene, request={})
    if completion.service != "none":
        making, order = plan_making(planner, "complete", completion, domain, scene)
        after += order
    return Draft({**making, "min_side_px": completion.min_side_px}, after, completion.needs)


def run(job: Job[Completing]) -> list[Path]:
    task, layout = job.task, job.layout
    place = task["domain"], task["scene"]
    crops = inputs_of(job, *place, are_completed=False)
    results, provenance = make(job, crops, makes_images=True) if task["request"] else ({}, {})
    files, made = {}, {}
    for instance, crop in crops.items():
        image, note, result = crop.image, crop.note, results.get(instance)
        if result and result.file:
            image = result.file.read_bytes()
        elif result and image:
            image, note = None, f"completion failed: {result.note}"
        path = layout.completed(*place) / f"{file_name(instance)}.png"
        if image:
            files[path] = enlarged(image, task["min_side_px"])
        made[instance] = {
            "label": crop.label,
            "input_sha256": crop.sha256,
            "request": for_label(task["request"], crop.label),
            "file": path.relative_to(layout.root).as_posix() if image else None,
            "note": note,
            "purchase": result and result.purchase,
        }
    return publish(job, files, provenance | {"made": made})
