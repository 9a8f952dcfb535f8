"""A batch of the scene benchmark's samples: each prediction's alignment and box metrics."""

import json
from functools import partial
from pathlib import Path

from objecttwin.base.files import write_json
from objecttwin.jobs.job import Job
from objecttwin.scene_bench.dataset import TRUTH
from objecttwin.scene_bench.pairs import Batch, Result


def run(job: Job) -> list[Path]:
    batch = Batch(job.task, job.layout.root, job.threads)
    results = list(batch.results(partial(_score, job, batch)))
    return [job.record({"results": results, "sources": batch.sources})]


def _score(job: Job, batch: Batch, model: str, sample: str) -> Result:
    def compute(into: Path) -> None:
        from objecttwin.scene_bench.geometry import score_geometry

        truth = batch.truth(sample)
        prediction = batch.read(folder, truth.times_s if len(truth.times_s) > 1 else None)
        write_json(into / "geometry.json", score_geometry(truth, prediction, batch.settings))

    folder = batch.folder(model, sample)
    inputs = batch.inputs("truth", batch.folder(TRUTH, sample)) | batch.inputs("prediction", folder)
    settings = dict(job.task["scene_settings"])
    if batch.blender and any(name.lower().endswith("/scene.blend") for name in inputs):
        settings["blender"] = batch.blender.version
    entry = job.cached(settings, inputs, compute, f"{model}/{sample}")
    return {"inputs": inputs, **json.loads((entry.folder / "geometry.json").read_bytes())}
