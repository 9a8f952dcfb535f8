"""One scene's scores under each variant, with the primary run's assets.

The ordinary freezing and scoring steps do the work, in a scratch results folder that shares the
store. So a variant has the numbers of a study with that setting, and each caches the other.
"""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.captures import FORMATS
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, SceneTask, Task
from objecttwin.measures import encoders
from objecttwin.measures.table import MEASURES
from objecttwin.protocol.variants import Variant, variants_of
from objecttwin.steps.colour import colour_plan
from objecttwin.steps.rendering import render_plan
from objecttwin.steps.running import run_again

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_FROM_PRIMARY = ("domain", "scene", "instance", "generator", "endpoint", "input_sha256")
_FROM_VARIANT = ("scene_group", "status", *MEASURES)
_FROZEN = "`format: frozen` cannot be frozen again; this needs the raw capture"


class Rescoring(SceneTask):
    generators: list[str]
    sensitivity: Dumped
    renderer: str


def plan(planner: "Planner", domain: str, scene: str) -> Draft[Rescoring]:
    study, rendering = planner.study, render_plan(planner)
    task = Rescoring(
        domain=domain,
        scene=scene,
        generators=sorted(study.generators),
        sensitivity=study.sensitivity.model_dump(),
        renderer=rendering.renderer,
    )
    if study.scoring.dinov2:  # it scores in its own process, and so in its own environment
        task["extras"] = [*encoders.EXTRAS]
    scored = [job_name("score", domain, scene, by) for by in (SCAN, *task["generators"])]
    mem_mb = 2000 + max((colour_plan(planner, by).mem_mb for by in study.generators), default=0)
    needs = rendering.needs(Needs(mem_mb=mem_mb, minutes=60), gpu_threads=2)
    return Draft(task, [job_name("freeze", domain, scene), *scored], needs)


def run(job: Job[Rescoring]) -> list[Path]:
    scene = _SceneVariants(job)
    outcomes = {}
    for variant in variants_of(scene.index, job.task["sensitivity"]):
        shutil.rmtree(scene.scratch.root, ignore_errors=True)
        outcomes[variant.name] = scene.outcome(variant)
    shutil.rmtree(scene.scratch.root, ignore_errors=True)
    return [job.record({"variants": outcomes})]


class _SceneVariants:
    def __init__(self, job: Job[Rescoring]) -> None:
        self.job, self.place = job, (job.task["domain"], job.task["scene"])
        self.index = SceneIndex(job.layout.frozen(*self.place))
        self.scratch = Layout(job.layout.work / "scratch" / job.name)
        self.frozen = job.record_of(job_name("freeze", *self.place))
        self.scored = [
            job.record_of(job_name("score", *self.place, generator))
            for generator in (SCAN, *job.task["generators"])
        ]

    def outcome(self, variant: Variant) -> dict[str, Any]:
        """Gives why it was `not_run`, or its `rows` and the generators with a void `as_given`."""
        told = {"setting": variant.key, "value": str(variant.value)}
        if (
            variant.must_freeze_again
            and FORMATS[self.frozen["task"]["capture"]["format"]].is_frozen
        ):
            return told | {"not_run": _FROZEN}
        section = self.frozen["task"][variant.section] | {variant.key: variant.value}
        try:
            freezing = self._again(self.frozen, {variant.section: section})
        except InputError as error:  # its advice is for the primary run
            return told | {"not_run": str(error).partition(". ")[0]}
        self._include(freezing, self.frozen, variant)
        rows = [row for primary in self.scored for row in self._rows(primary, variant)]
        before, now = map(
            _source_frames, (self.index, SceneIndex(self.scratch.frozen(*self.place)))
        )
        has_other_source = any(now.get(one, frame) != frame for one, frame in before.items())
        void = [
            primary["task"]["generator"]
            for primary in self.scored
            if primary["task"].get("settings", {}).get("frame") == "source_camera"
        ]
        n_lost = len(before.keys() - now.keys())
        return told | {"rows": rows, "n_lost": n_lost, "void": void if has_other_source else []}

    def _rows(self, primary: dict[str, Any], variant: Variant) -> list[dict[str, Any]]:
        """Scores the primary inventory alone: no generator was asked for any other instance."""
        record = self._include(self._again(primary, {}), primary, variant)
        fresh = {(row["instance"], row["endpoint"]): row for row in record["rows"]["instances"]}
        return [
            {key: old[key] for key in _FROM_PRIMARY} | {key: new[key] for key in _FROM_VARIANT}
            for old in primary["rows"]["instances"]
            if (new := fresh.get((old["instance"], old["endpoint"])))
        ]

    def _again(self, primary: dict[str, Any], changes: dict[str, Any]) -> Job[Task]:
        task = primary["task"] | changes | {"store": str(self.job.store)}
        return run_again(primary, task, self.job.layout, self.scratch, self.job.threads)

    def _include(
        self, inner: Job[Task], primary: dict[str, Any], variant: Variant
    ) -> dict[str, Any]:
        """Gives the inner job's record, once it is sure to have read what the primary job read."""
        record = inner.record_of(inner.name)
        for name, one in record["sources"].items():
            if primary["sources"].get(name, one)["sha256"] != one["sha256"]:
                raise InputError(f"{one['path']} has changed since the primary run. Run again.")
        self.job.include_entries(inner, f"{variant.name}: {inner.name}")
        return record


def _source_frames(index: SceneIndex) -> dict[str, int]:
    return {instance: record["crop"]["frame"] for instance, record in index.instances.items()}
