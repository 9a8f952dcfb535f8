"""One scene's scores under each variant, with the primary run's assets.

The ordinary freezing and scoring steps do the work, in a scratch results folder that shares the
store. So a variant has the numbers of a study with that setting, and each caches the other.
"""

import shutil
from pathlib import Path
from typing import Any

from objecttwin.base.digests import file_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import copy_unless_there
from objecttwin.captures import FORMATS
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout, job_name
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import settle
from objecttwin.measures.table import MEASURES
from objecttwin.protocol.variants import Variant, variants_of
from objecttwin.steps import freeze, score

_FROM_PRIMARY = ("domain", "scene", "instance", "generator", "endpoint", "input_sha256")
_FROM_VARIANT = ("scene_group", "status", *MEASURES)
_FROZEN = "`format: frozen` cannot be frozen again; this needs the raw capture"


def run(job: Job) -> list[Path]:
    scene = _Scene(job)
    outcomes = {}
    for variant in variants_of(scene.index, job.task["sensitivity"]):
        shutil.rmtree(scene.scratch.root, ignore_errors=True)
        outcomes[variant.name] = scene.outcome(variant)
    shutil.rmtree(scene.scratch.root, ignore_errors=True)
    return [job.record({"variants": outcomes})]


class _Scene:
    def __init__(self, job: Job) -> None:
        self.job, self.place = job, (job.task["domain"], job.task["scene"])
        self.index = SceneIndex(job.layout.frozen(*self.place))
        self.scratch = Layout(job.layout.work / "scratch" / job.name)
        self.frozen = job.record_of(job_name("freeze", *self.place))
        self.scored = [
            job.record_of(job_name("score", *self.place, generator))
            for generator in (SCAN, *job.task["generators"])
        ]

    def outcome(self, variant: Variant) -> dict[str, Any]:
        """Why it was `not_run`; or its `rows`, and the generators whose `as_given` is void."""
        told = {"setting": variant.key, "value": str(variant.value)}
        if (
            variant.must_freeze_again
            and FORMATS[self.frozen["task"]["capture"]["format"]].is_frozen
        ):
            return told | {"not_run": _FROZEN}
        freezing = self._inner(self.frozen["job"], variant.applied_to(self.frozen["task"]))
        try:
            freeze.run(freezing)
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
        """Of the primary inventory alone: no generator was asked for any other instance."""
        self._offer_generated(primary)
        scoring = self._inner(primary["job"], primary["task"])
        score.run(scoring)
        record = self._include(scoring, primary, variant)
        fresh = {(row["instance"], row["endpoint"]): row for row in record["rows"]["instances"]}
        return [
            {key: old[key] for key in _FROM_PRIMARY} | {key: new[key] for key in _FROM_VARIANT}
            for old in primary["rows"]["instances"]
            if (new := fresh.get((old["instance"], old["endpoint"])))
        ]

    def _inner(self, name: str, task: dict[str, Any]) -> Job:
        store = str(self.job.task["store"] or self.job.layout.store)
        settle(self.scratch, name, task, [])
        return Job(self.scratch, name, task | {"store": store}, self.job.threads)

    def _include(self, inner: Job, primary: dict[str, Any], variant: Variant) -> dict[str, Any]:
        """The inner job's record, once it is sure to have read what the primary job read."""
        record = inner.record_of(inner.name)
        for name, one in record["sources"].items():
            if primary["sources"].get(name, one)["sha256"] != one["sha256"]:
                raise InputError(f"{one['path']} has changed since the primary run. Run again.")
        self.job.include_entries(inner, f"{variant.name}: {inner.name}")
        return record

    def _offer_generated(self, primary: dict[str, Any]) -> None:
        """Generated assets are scored again, never made again."""
        ours = self.job.layout
        for name in filter(lambda name: name.startswith("generate/"), primary["after"]):
            record = ours.provenance(name)
            copy_unless_there(record, self.scratch.provenance(name), file_digest(record))
            for file in self.job.record_of(name)["published"]:
                (self.scratch.root / file).parent.mkdir(parents=True, exist_ok=True)
                (self.scratch.root / file).symlink_to((ours.root / file).absolute())


def _source_frames(index: SceneIndex) -> dict[str, int]:
    return {instance: record["crop"]["frame"] for instance, record in index.instances.items()}
