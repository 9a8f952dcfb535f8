"""From the request that `objecttwin scene-bench` wrote to its jobs' plans."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from objecttwin.base.digests import json_digest, stamp
from objecttwin.base.files import read_json, read_json_or_none
from objecttwin.formats.layout import BENCH, Layout, job_name
from objecttwin.jobs.plans import PlannedJob, code_digest, settle
from objecttwin.jobs.records import PROVENANCE_VERSION
from objecttwin.report.template_files import template_digests
from objecttwin.scene_bench.dataset import TRUTH, sample_folder

REQUEST_VERSION = 1
# A job takes a second or two to start; a pair, a tenth of one unless Blender has to run.
_PAIRS_A_JOB, _PAIRS_A_JOB_WITH_BLENDER = 60, 12
# Each step is told only its own settings, so that a change to another's recomputes nothing.
_IMAGE_SETTINGS = {"renderer", "resolution", "render_samples", "lighting", "background"}
_LATER_SETTINGS = {"clip_model", "statistics"}


class BenchPlanner:
    def __init__(self, request: Path, layout: Layout, store: Path | None) -> None:
        self.planned: dict[str, PlannedJob] = {}
        self._asked, self._layout = read_json(request, REQUEST_VERSION), layout
        self._store = store and str(store.absolute())
        pairs = _PAIRS_A_JOB_WITH_BLENDER if self._asked["is_slow"] else _PAIRS_A_JOB
        samples, size = self._asked["samples"], max(pairs // len(self._asked["models"]), 1)
        self._batches = {
            f"{start // size:04d}": samples[start : start + size]
            for start in range(0, len(samples), size)
        }

    def bench_geometry(self, batch: str) -> PlannedJob:
        own = self._asked["scene_settings"].keys() - _IMAGE_SETTINGS - _LATER_SETTINGS
        return self._batch_job("bench_geometry", batch, own, {}, [])

    def bench_images(self, batch: str) -> PlannedJob:
        task = self._given("clip", "gpus", "workers_per_gpu")
        if task["clip"]:
            task["extras"] = ["torch", "transformers"]
            task["clip_stamp"] = stamp([task["clip"]], self._layout.root)
        own = {*_IMAGE_SETTINGS, "frames", "objects"}
        return self._batch_job("bench_images", batch, own, task, [self.bench_geometry(batch)])

    def bench_summary(self) -> PlannedJob:
        asked = self._asked
        task = self._given("models", "samples", "metrics", "scene_settings", "renderer")
        task |= self._given("allow_partial", "planned_from")
        task["blender_version"] = asked["blender"] and asked["blender"]["version"]
        task["templates"] = json_digest(template_digests())
        task["stamp"] = stamp(asked["planned_from"].values(), self._layout.root)
        steps = [self.bench_geometry, *([self.bench_images] if asked["renderer"] else [])]
        return self._settle(BENCH, task, [step(one) for step in steps for one in self._batches])

    def _given(self, *keys: str) -> dict[str, Any]:
        return {key: self._asked[key] for key in keys}

    def _batch_job(
        self, step: str, batch: str, own: set[str], task: dict[str, Any], after: list[PlannedJob]
    ) -> PlannedJob:
        if (name := job_name(step, batch)) in self.planned:
            return self.planned[name]
        asked, samples = self._asked, self._batches[batch]
        folders = (
            sample_folder(Path(asked["root"]), model, sample)
            for model in (TRUTH, *asked["models"])
            for sample in samples
        )
        task |= self._given("root", "models", "blender") | {
            "batch": batch,
            "samples": samples,
            "scene_settings": {key: asked["scene_settings"][key] for key in own},
            "stamp": stamp(folders, self._layout.root),
        }
        # A failure may have been the machine's, so every run tries it again.
        record = read_json_or_none(self._layout.provenance(name), PROVENANCE_VERSION) or {}
        if any(one["status"] == "failed" for one in record.get("results", ())):
            self._layout.receipt(name).unlink(missing_ok=True)
        return self._settle(name, task, after)

    def _settle(self, name: str, task: dict[str, Any], after: Sequence[PlannedJob]) -> PlannedJob:
        task |= {"code": code_digest(name, task), "store": self._store}
        self.planned[name] = settle(self._layout, name, task, after)
        return self.planned[name]
