"""One instance's scores at each endpoint: from the store, or else computed."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from objecttwin.assets.listing import Assignment
from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import Mishap
from objecttwin.base.files import write_json
from objecttwin.base.threads import threads_each
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.tables.terms import FITTED, SCAN
from objecttwin.generators.keys import Generator
from objecttwin.jobs.job import Job
from objecttwin.jobs.watching import Watch
from objecttwin.measures.interface import ViewScore
from objecttwin.measures.score import Score, lost_score
from objecttwin.meshes import load_mesh
from objecttwin.protocol.reading import FrozenScene
from objecttwin.render import same_bits_as
from objecttwin.steps.asset_tests import files_of
from objecttwin.steps.colour import Colours

_SCORES_FILE = "scores.json"

Results = dict[str, dict[str, Any]]  # each endpoint's columns


class SceneScorer:
    """Scores a scene's instances for a job of `steps/score.py`. Threads may share it."""

    def __init__(self, job: Job[Any]) -> None:
        self.job, self.watch = job, Watch(job.layout.root)
        self.index = SceneIndex(job.layout.frozen(job.task["domain"], job.task["scene"]))
        self.fits: bool = job.task.get("fitted", False)
        self.groups: Sequence[str] = job.task.get("measures", [])
        self.frozen = FrozenScene(self.index, self.fits, self.groups)
        self.colours = Colours(job, self.index, self.groups)
        self.load = lru_cache(1)(load_mesh)  # a test follows its asset's score
        settings = job.task.get("settings")
        self.generator = Generator(**settings) if settings else None  # None for the scan
        self.unfitted = self.generator.endpoints if self.generator else (SCAN,)
        self.endpoints = (*self.unfitted, FITTED) if self.fits else self.unfitted
        self.protocol = self.index.protocol_digest
        self.renderer: str = job.task["renderer"]
        self.render_threads = threads_each(job.threads, len(self.index.instances))

    def missing(self, instance: str, note: str) -> Results:
        views = tuple(
            ViewScore(view["frame"], view["role"], view["support_px"])
            for view in self.index.instances[instance]["views"]
            if view["role"] != "evidence"
        )
        score = lost_score("missing", views, note, self.groups)
        return {endpoint: _result(score) for endpoint in self.endpoints}

    def cached_results(
        self, instance: str, asset: Assignment | None
    ) -> tuple[dict[str, Any], Results]:
        """Scores an instance, and gives where the scores came from and each endpoint's columns."""
        self.watch.add([asset.path] if asset else [])
        files = files_of(asset.path) if asset else {}
        self.watch.add(files.values())
        digests = {name: digest_if_readable(path) for name, path in files.items()}
        settings = {
            "generator": self.generator and self.generator.posing,
            "up": asset and asset.up,
            "protocol": self.protocol,
            "renderer": same_bits_as(self.renderer),
            "measures": self.groups,
            **self.colours.settings,
        }
        if asset and asset.world_from_asset:
            settings["world_from_scene"] = asset.world_from_asset
        if self.generator and self.generator.unit == "capture":
            settings["m_per_unit"] = self.index.m_per_unit
        inputs = {"frozen": self.index.geometry_digest(instance), **digests}
        inputs |= self.colours.inputs(instance)
        if self.fits:
            inputs["evidence"] = self.index.evidence_digest(instance)

        def compute(folder: Path) -> None:
            write_json(folder / _SCORES_FILE, self._computed(instance, asset))
            for name, path in files.items():
                if digests[name] is None and digest_if_readable(path):
                    raise Mishap(f"{path} could not be read a moment ago. Run again.")

        entry = self.job.cached(settings, inputs, self.watch.guarding(compute), instance)
        results = json.loads((entry.folder / _SCORES_FILE).read_bytes())
        if asset:
            for result in results.values():
                result["asset_sha256"] = next(iter(digests.values()))
                result["note"] = result["note"] and f"{asset.name}: {result['note']}"
        paths = {name: str(path) for name, path in files.items()}
        return entry.provenance() | {"files": paths}, results

    def _computed(self, instance: str, asset: Assignment | None) -> Results:
        # Not at the top: a job that finds all its results in the store needs no compiled kernel.
        from objecttwin.steps.score_asset import score_asset

        scores, columns = score_asset(self, instance, asset)
        pairs = zip(self.endpoints, scores, strict=True)
        return {endpoint: _result(score) | columns for endpoint, score in pairs}


def _result(score: Score) -> dict[str, Any]:
    placement = score.world_from_asset
    return {
        "status": score.status,
        "n_views": len(score.views),
        **score.measures,
        **score.clues,
        "world_from_asset": None if placement is None else placement.ravel().tolist(),
        "yaw_ambiguous": score.yaw_ambiguous,
        "note": score.note,
        "views": [view.row for view in score.views],
    }
