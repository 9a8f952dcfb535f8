"""A share of the scene benchmark's samples: their renders, and the metrics that compare them."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from objecttwin.base.digests import file_digest, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.files import write_image, write_json
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import job_name
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft
from objecttwin.jobs.records import source
from objecttwin.jobs.store import Entry
from objecttwin.measures.encoders import ImageEncoder, model_files
from objecttwin.scene_bench.dataset import METADATA, TRUTH
from objecttwin.scene_bench.images import Studio, n_clip, photometric_loss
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


class Imaging(SamplesTask):
    clip: str | None
    clip_stamp: str | None
    gpus: list[str]
    workers_per_gpu: int


def plan(planner: "Planner", share: str) -> Draft[Imaging]:
    asked = planner.request
    task: Imaging = {
        **samples_task(asked, share, {*IMAGE_SETTINGS, "frames", "objects"}, planner.layout),
        "clip": (clip := asked["clip"]),
        "clip_stamp": clip and stamp([clip], planner.layout.root),
        "extras": ["torch", "transformers"] if clip else [],
        "gpus": asked["gpus"],
        "workers_per_gpu": asked["workers_per_gpu"],
    }
    needs = Needs(mem_mb=4000, minutes=120, gpu=bool(task["gpus"]))
    is_due = has_failed(planner.layout, job_name("bench_images", share))
    return Draft(task, [job_name("bench_geometry", share)], needs, is_due=is_due)


def run(job: Job[Imaging]) -> list[Path]:
    scorer = _Scorer(job)
    with _on_own_device(job):
        results = list(scorer.samples.results(scorer.score))
    provenance = {"results": results, "sources": scorer.samples.sources}
    return [job.record(provenance, scorer.published), *scorer.published]


@contextmanager
def _on_own_device(job: Job[Imaging]) -> Iterator[None]:
    """Waits for this job's turn on its GPU. On a cluster, the scheduler has chosen one."""
    gpus, number = job.task["gpus"], int(job.task["batch"])
    if gpus and "SLURM_JOB_ID" in os.environ:
        yield
        return
    os.environ["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)] if gpus else ""
    turn = number % (len(gpus) * job.task["workers_per_gpu"]) if gpus else None
    with (job.layout.work / f"gpu_turn_{turn}").open("a") as file:
        if gpus:
            fcntl.lockf(file, fcntl.LOCK_EX)
        yield


class _Scorer:
    def __init__(self, job: Job[Imaging]) -> None:
        self.job, self.samples = job, Samples(job.task, job.layout.root, job.threads)
        self.published: list[Path] = []
        earlier = job.record_of(job_name("bench_geometry", job.task["batch"]))["results"]
        self._geometry = {(one["model"], one["sample_id"]): one for one in earlier}
        self._on_gpu = bool(job.task["gpus"])
        self._weights = {}
        for path in model_files(Path(job.task["clip"])) if job.task["clip"] else ():
            self._weights[f"clip/{path.name}"] = digest = file_digest(path)
            self.samples.sources[f"/clip/{path.name}"] = source(path, digest)

    @cached_property
    def _encoder(self) -> ImageEncoder:
        encoder = ImageEncoder(Path(str(self.job.task["clip"])), self.job.threads)
        if self._on_gpu and encoder.device == "cpu":
            raise InputError("torch finds no CUDA GPU. Leave out --gpus.")
        return encoder

    def score(self, model: str, sample: str) -> Result:
        samples, geometry = self.samples, self._geometry[model, sample]
        if geometry["status"] != "scored":
            raise InputError(geometry["reason"])
        true_inputs = samples.inputs("truth", samples.folder(TRUTH, sample), METADATA)
        inputs = true_inputs | samples.inputs("prediction", samples.folder(model, sample))
        if not geometry["inputs"].items() <= inputs.items():
            raise InputError(f"{model}/{sample}: changed after it was aligned. Run again.")
        renders = {
            "truth": self._rendered(sample, geometry, true_inputs, is_truth=True),
            "prediction": self._rendered(sample, geometry, inputs, is_truth=False),
        }
        names = [f"{number}.png" for number in range(len(geometry["times_s"]))]

        def compute(into: Path) -> None:
            true, predicted = (
                [np.asarray(Image.open(one.folder / name)) for name in names]
                for one in renders.values()
            )
            metrics = {"photometric_loss": photometric_loss(true, predicted)}
            if self._weights:
                metrics["n_clip"] = n_clip(*map(self._encoder.embed, (true, predicted)))
            write_json(into / "metrics.json", metrics)

        pixels = {f"{role}/{n}": one.outputs[n] for role, one in renders.items() for n in names}
        entry = self.job.cached(
            {"on_gpu": self._on_gpu}, pixels | self._weights, compute, f"{model}/{sample}/metrics"
        )
        folder = self.job.layout.bench_sample(model, sample) / "renders"
        for role, one in renders.items():
            one.publish(folder, {name: f"{role}_{name}" for name in names})
            self.published += [folder / f"{role}_{name}" for name in names]
        metrics = json.loads((entry.folder / "metrics.json").read_bytes())
        return {"inputs": inputs | self._weights, "metrics": metrics}

    def _rendered(
        self, sample: str, geometry: Result, inputs: dict[str, Any], *, is_truth: bool
    ) -> Entry:
        samples, model, times_s = self.samples, geometry["model"], geometry["times_s"]
        placement = np.eye(4) if is_truth else np.array(geometry["truth_from_prediction"])

        def compute(into: Path) -> None:
            truth = samples.truth(sample)
            scene = truth if is_truth else samples.read(samples.folder(model, sample), times_s)
            studio = Studio(truth, times_s, samples.settings, samples.blender, self._on_gpu)
            for number, picture in enumerate(studio.render(scene, placement)):
                image = Image.fromarray(picture)
                write_image(into / f"{number}.png", image, "PNG", compress_level=3)

        settings = self.job.task["scene_settings"] | {
            "blender": samples.blender and samples.blender.version,
            "on_gpu": self._on_gpu,
            "times_s": times_s,
            "placement": placement.tolist(),
        }
        role = "truth" if is_truth else "prediction"
        return self.job.cached(settings, inputs, compute, f"{model}/{sample}/{role}")
