"""A share of the scene benchmark's samples: each prediction's alignment and box metrics."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.base.files import write_json
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import job_name
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft
from objecttwin.scene_bench.dataset import TRUTH
from objecttwin.scene_bench.pairs import (
    IMAGE_SETTINGS,
    Result,
    Samples,
    SamplesTask,
    has_failed,
    samples_task,
)

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


def plan(planner: "Planner", share: str) -> Draft[SamplesTask]:
    own = planner.request["scene_settings"].keys() - IMAGE_SETTINGS - {"clip_model", "statistics"}
    is_due = has_failed(planner.layout, job_name("bench_geometry", share))
    task = samples_task(planner.request, share, own, planner.layout)
    return Draft(task, [], Needs(mem_mb=2000, minutes=30), is_due=is_due)


def run(job: Job[SamplesTask]) -> list[Path]:
    samples = Samples(job.task, job.layout.root, job.threads)
    results = list(samples.results(partial(_score, job, samples)))
    return [job.record({"results": results, "sources": samples.sources})]


def _score(job: Job[SamplesTask], samples: Samples, model: str, sample: str) -> Result:
    def compute(into: Path) -> None:
        from objecttwin.scene_bench.geometry import score_geometry

        truth = samples.truth(sample)
        prediction = samples.read(folder, truth.times_s if len(truth.times_s) > 1 else None)
        write_json(into / "geometry.json", score_geometry(truth, prediction, samples.settings))

    folder = samples.folder(model, sample)
    inputs = samples.inputs("truth", samples.folder(TRUTH, sample)) | samples.inputs(
        "prediction", folder
    )
    settings = dict(job.task["scene_settings"])
    if samples.blender and any(name.lower().endswith("/scene.blend") for name in inputs):
        settings["blender"] = samples.blender.version
    entry = job.cached(settings, inputs, compute, f"{model}/{sample}")
    return {"inputs": inputs, **json.loads((entry.folder / "geometry.json").read_bytes())}
