"""Lays out one generator's assets for one scene, from the ledger or by running its program."""

from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.base.names import file_name
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft
from objecttwin.meshes import companion_files
from objecttwin.steps.making import Made, Making, inputs_job, inputs_of, make, plan_making, publish

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


class Generating(Making):
    generator: str
    is_completed: bool


def plan(planner: "Planner", domain: str, scene: str, generator: str) -> Draft[Generating]:
    planner.order_for([(domain, generator)])
    calling, is_completed = (
        planner.study.generators[generator],
        planner.study.completion.changes_crops,
    )
    making, order = plan_making(planner, "generate", calling, domain, scene)
    task: Generating = {**making, "generator": generator, "is_completed": is_completed}
    return Draft(task, [inputs_job(domain, scene, is_completed), *order], calling.needs)


def run(job: Job[Generating]) -> list[Path]:
    task, layout = job.task, job.layout
    place = task["domain"], task["scene"]
    inputs = inputs_of(job, *place, task["is_completed"])
    results, provenance = make(job, inputs, makes_images=False)
    folder = layout.generated(*place, task["generator"])
    files: dict[Path, Path] = {}
    made = {}
    for instance, result in results.items():
        copies = _copies(result, folder / file_name(instance))
        files |= copies
        made[instance] = {
            "input_sha256": inputs[instance].sha256,
            "file": next((path.relative_to(layout.root).as_posix() for path in copies), None),
            "note": result.note,
            "purchase": result.purchase,
        }
    return publish(job, files, provenance | {"made": made})


def _copies(result: Made, stem: Path) -> dict[Path, Path]:
    """Names the copies, mesh first: `INSTANCE.glb`, or a folder if it refers to other files."""
    if result.file is None:
        return {}
    if not (result.folder and companion_files(result.file)):
        return {stem.with_name(stem.name + result.file.suffix): result.file}
    files = [result.file, *filter(Path.is_file, sorted(result.folder.rglob("*")))]
    return {stem / file.relative_to(result.folder): file for file in files}
