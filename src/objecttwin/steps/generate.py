"""Lays out one generator's assets for one scene, from the ledger or by running its program."""

from pathlib import Path

from objecttwin.base.names import file_name
from objecttwin.jobs.job import Job
from objecttwin.meshes import companion_files
from objecttwin.steps.making import Made, inputs_of, make, publish


def run(job: Job) -> list[Path]:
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
    """The mesh first: `INSTANCE.glb`, or a folder `INSTANCE` if it refers to other files."""
    if result.file is None:
        return {}
    if not (result.folder and companion_files(result.file)):
        return {stem.with_name(stem.name + result.file.suffix): result.file}
    files = [result.file, *filter(Path.is_file, sorted(result.folder.rglob("*")))]
    return {stem / file.relative_to(result.folder): file for file in files}
