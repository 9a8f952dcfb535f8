"""Scores one generator's assets, or the scans themselves, in one scene."""

import json
import os
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired

import numpy as np

from objecttwin.assets.colours import without_colour
from objecttwin.assets.listing import Assignment, Listing, assign, example_path
from objecttwin.assets.origins import (
    NOT_MADE,
    OTHER_SERVER,
    OUTDATED,
    Offered,
    Origin,
    likeliest_crop,
    origin_by_hand,
)
from objecttwin.assets.scored import scored_surface
from objecttwin.base.digests import digest_if_readable, stamp
from objecttwin.base.errors import InputError, Mishap
from objecttwin.base.files import read_unaltered, write_json
from objecttwin.base.names import file_name
from objecttwin.base.needs import Needs
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.terms import FITTED, SCAN
from objecttwin.generators.keys import Generator
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, GeneratorTask
from objecttwin.jobs.records import source
from objecttwin.jobs.watching import Watch
from objecttwin.measures.interface import ViewScore
from objecttwin.measures.score import Score, lost_score
from objecttwin.meshes import load_mesh
from objecttwin.protocol.cut_edges import scan_clues
from objecttwin.protocol.reading import FrozenScene
from objecttwin.steps.asset_tests import AssetTests, files_of
from objecttwin.steps.colour import Colours, colour_plan
from objecttwin.steps.matched import Matched

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_SCORES_FILE = "scores.json"


class Scoring(GeneratorTask):
    renderer: str
    # Tasks from before these two were added have neither, and ask for neither.
    fitted: NotRequired[bool]
    measures: NotRequired[list[str]]  # the groups
    settings: NotRequired[Dumped]  # the generator's; the scan has none
    listing: NotRequired[Listing]  # where the generator has `assets`


def plan(planner: "Planner", domain: str, scene: str, generator: str) -> Draft[Scoring]:
    scoring, colour = planner.study.scoring, colour_plan(planner, generator)
    task = Scoring(
        domain=domain,
        scene=scene,
        generator=generator,
        renderer=planner.study.renderer,
        fitted=scoring.fitted and generator != SCAN,
        measures=scoring.groups(planner.study.domains[domain].whole_scans) + colour.groups,
        extras=[*planner.renderer.extras, *colour.extras],
    )
    after, reads = [job_name("freeze", domain, scene), *colour.after], []
    if generator != SCAN:
        task["settings"] = planner.study.generators[generator].planned
        if "service" in task["settings"]:
            after.append(job_name("generate", domain, scene, generator))
        if "scene" in task["settings"]:
            after.append(job_name("match", domain, scene, generator))
        if listing := planner.listing(domain, scene, generator):
            base = listing["base"]
            paths = (file if file[0] == "/" else f"{base}/{file}" for file in listing["files"])
            task |= {"listing": listing, "stamp": stamp(paths, planner.layout.root)}
            reads = [Path(base)]
    mem_mb = 1200 + 600 * scoring.surface + colour.mem_mb
    needs = Needs(mem_mb=mem_mb, minutes=5, gpu=planner.renderer.needs_gpu, batch=8)
    return Draft(task, after, needs, reads)


def run(job: Job[Scoring]) -> list[Path]:
    scene = _SceneScorer(job)
    listing, task, index = job.task.get("listing"), job.task, scene.index
    place = {"domain": task["domain"], "scene": task["scene"]}
    assets = (
        assign(listing, task["domain"], task["scene"], index.labels, [*index.instances])
        if listing
        else {}
    )
    tests = scene.generator and AssetTests(
        job, scene.watch, index, scene.frozen, scene.generator, scene.load
    )
    if tests and listing:
        tests.refuse_whole_scenes(listing, assets)
    assets |= scene.generated_assets()
    lineage: dict[str, Any] = {}
    origins: dict[str, Origin] = {}
    instances, views = [], []
    for instance in index.instances:
        asset = assets.get(instance)
        if (made := scene.made.get(instance)) and not asset:
            lineage[instance], results = {"files": {}}, scene.missing(instance, made["note"])
        elif scene.matched and not asset:
            why = scene.matched.why_missing(instance)
            lineage[instance], results = {"files": {}}, scene.missing(instance, why)
        elif listing and not (asset and os.path.lexists(asset.path)):
            lineage[instance] = {"files": {}}
            results = scene.missing(instance, f"no file {asset.name}" if asset else "no file")
        else:
            lineage[instance], results = scene.cached_results(instance, asset)
            if tests and asset:
                tests.try_up(instance, asset, lineage[instance]["recipe"], results["anchor"])
        origin = origins[instance] = scene.origin(instance, asset, results)
        for endpoint, result in results.items():
            result["input_sha256"] = origin.input_sha256
            if origin.flag and origin.flag != OUTDATED and not made:  # a guess enters no table
                result["note"] = "; ".join(filter(None, [result["note"], origin.flag]))
            key = place | {
                "instance": instance,
                "generator": task["generator"],
                "endpoint": endpoint,
            }
            views += [key | view for view in result.pop("views")]
            instances.append(key | result | scene.columns_of(instance))
    example = next(iter(index.instances), None)
    path = (
        listing
        and example
        and example_path(listing, place | {"instance": example, "label": index.labels[example]})
    )
    record = job.record(
        {
            "rows": {"instances": instances, "views": views},
            "lineage": lineage,
            "flags": {instance: one.flag for instance, one in origins.items() if one.flag},
            "tilt": job.record_of(job_name("freeze", *scene.place)).get("tilt"),
            "scene_facts": {
                "agreement": index.record.get("agreement"),
                "tolerance_m": index.record["tolerance_m"],
                "occlusion": index.study["occlusion"],
            },
            "up_trials": tests.up_trials if tests else [],
            "doubts": tests.doubts if tests else [],
            "links": scene.links,
            "guesses": scene.guesses,
            "sources": {
                f"{instance}/{name}": source(Path(file), one["recipe"]["inputs"][name])
                for instance, one in lineage.items()
                for name, file in one["files"].items()
            }
            | {
                f"{instance}/asset": source(asset.path, None)
                for instance, asset in assets.items()
                if not lineage[instance]["files"]
            },
            "assets": listing and {"source": listing["source"], "example": path and str(path)},
        }
    )
    # The planner stamps the assets, but cannot know their buffers and textures without reading.
    scene.watch.require_unchanged()
    return [record, *(Path(file) for one in lineage.values() for file in one["files"].values())]


class _SceneScorer:
    def __init__(self, job: Job[Scoring]) -> None:
        self.job, self.watch = job, Watch(job.layout.root)
        self.index = SceneIndex(job.layout.frozen(job.task["domain"], job.task["scene"]))
        self.fits, self.groups = job.task.get("fitted", False), job.task.get("measures", [])
        self.frozen = FrozenScene(self.index, self.fits, self.groups)
        self.colours = Colours(job, self.index, self.groups)
        self.load = lru_cache(1)(load_mesh)  # a test follows its asset's score
        settings = job.task.get("settings")
        self.generator = Generator(**settings) if settings else None  # None for the scan
        self.unfitted = self.generator.endpoints if self.generator else (SCAN,)
        self.endpoints = (*self.unfitted, FITTED) if self.fits else self.unfitted
        self.protocol = self.index.protocol_digest
        self.place = job.task["domain"], job.task["scene"]
        self.generation: dict[str, Any] = {}
        if self.generator and self.generator.service:
            name = job_name("generate", *self.place, job.task["generator"])
            self.generation = job.record_of(name)
        self.made: dict[str, Any] = self.generation.get("made", {})
        self.matched: Matched | None = None
        if self.generator and self.generator.scene:
            name = job_name("match", *self.place, job.task["generator"])
            self.matched = Matched(job.record_of(name))
        # Instance to mesh to crop, by digest. It outlasts a copying that changes a file's time.
        self.links: dict[str, dict[str, str]] = {}
        self.guesses: dict[str, dict[str, str]] = {}
        if self.generator and self.generator.assets:
            previous = job.previous_record()
            self.links, self.guesses = previous.get("links", {}), previous.get("guesses", {})

    def generated_assets(self) -> dict[str, Assignment]:
        assets, results = {}, self.job.layout.root.resolve()
        if self.matched:
            found = self.matched.assets(results)
            # A variant of the protocol may have frozen fewer.
            return {one: found[one] for one in self.index.instances if one in found}
        for instance, made in self.made.items():
            if self.generator and (name := made["file"]):
                digest = self.generation["published"][name]
                read_unaltered(results / name, digest, "Run again to restore it.")
                assets[instance] = Assignment(results / name, name, self.generator.service_up)
        return assets

    @cached_property
    def offered(self) -> Offered:
        return self.job.record_of(job_name("freeze", *self.place))["offered"]

    def origin(self, instance: str, asset: Assignment | None, results: dict[str, Any]) -> Origin:
        if made := self.made.get(instance):
            return Origin(made["input_sha256"], self._flag_of(made))
        mesh = asset and results["anchor"].get("asset_sha256")
        if not (asset and mesh and self.generator) or self.matched:
            return Origin()
        crop = self.index.record["files"][self.index.instances[instance]["crop"]["file"]]
        offered = self.offered[f"{file_name(instance)}.png"]
        if not (asset.input_sha256 or self.generator.from_inputs):
            guess = self.guesses.get(instance, {}).get(mesh)
            if self.generator.from_inputs is False or not (
                guess := guess or likeliest_crop(asset.path, crop, offered)
            ):
                return Origin()
            self.guesses[instance] = {mesh: guess}
            return Origin(None, None if guess == crop else OUTDATED)
        known = asset.input_sha256 or self.links.get(instance, {}).get(mesh)
        origin = origin_by_hand(asset.path, known, crop, offered)
        if origin.input_sha256 and not asset.input_sha256:
            self.links.setdefault(instance, {})[mesh] = origin.input_sha256
        return origin

    def _flag_of(self, made: dict[str, Any]) -> str | None:
        if not made["file"]:
            return NOT_MADE if made["input_sha256"] else None
        url = made["purchase"] and made["purchase"]["base_url"]
        is_other = url and url != self.generation["task"]["base_url"]
        return OTHER_SERVER.format(url) if is_other else None

    def columns_of(self, instance: str) -> dict[str, Any]:
        return {
            "scene_group": self.index.study["scene_group"],
            "label": self.index.labels[instance],
            "protocol": self.protocol,
            **({"in_frame": self.matched.in_frame(instance)} if self.matched else {}),
        }

    def missing(self, instance: str, note: str) -> dict[str, Any]:
        views = tuple(
            ViewScore(view["frame"], view["role"], view["support_px"])
            for view in self.index.instances[instance]["views"]
            if view["role"] != "evidence"
        )
        score = lost_score("missing", views, note, self.groups)
        return {endpoint: _result(score) for endpoint in self.endpoints}

    def cached_results(
        self, instance: str, asset: Assignment | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Scores an instance, and gives where the scores came from and each endpoint's columns."""
        self.watch.add([asset.path] if asset else [])
        files = files_of(asset.path) if asset else {}
        self.watch.add(files.values())
        digests = {name: digest_if_readable(path) for name, path in files.items()}
        settings = {
            "generator": self.generator and self.generator.posing,
            "up": asset and asset.up,
            "protocol": self.protocol,
            "renderer": self.job.task["renderer"],
            "measures": self.groups,
            **self.colours.settings,
        }
        if asset and asset.world_from_asset:
            settings["world_from_scene"] = asset.world_from_asset
        inputs = {"frozen": self.index.geometry_digest(instance), **digests}
        inputs |= self.colours.inputs(instance)
        if self.fits:
            inputs["evidence"] = self.index.evidence_digest(instance)

        def compute(folder: Path) -> None:
            self._score(instance, asset, folder)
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

    def _score(self, instance: str, asset: Assignment | None, folder: Path) -> None:
        from objecttwin.assets.baselines import BASELINE_UP, BASELINES
        from objecttwin.assets.posing import PosedAsset, pose_asset

        scorer = self.frozen[instance]
        try:
            if self.generator is None:
                posed = PosedAsset(scorer.scan, {"scan": np.eye(4)}, None, None)
            elif self.generator.baseline:
                mesh = BASELINES[self.generator.baseline](scorer.instance)
                posed = pose_asset(scorer.instance, mesh, self.generator, BASELINE_UP)
            else:
                assert asset
                mesh, pose = self.load(asset.path), asset.world_from_asset
                posed = pose_asset(scorer.instance, mesh, self.generator, asset.up, pose)
        except InputError as error:
            assert asset
            unscored = scorer.unscored("invalid", str(error).removeprefix(f"{asset.path}: "))
            results = {endpoint: _result(unscored) for endpoint in self.endpoints}
        else:
            rendering = self.job.task["renderer"], self.job.threads
            placements = [posed.world_from_asset[endpoint] for endpoint in self.unfitted]
            scores = scorer.score_placed(posed.mesh, placements, *rendering, posed.yaw_ambiguous)
            if self.fits:
                scores.append(scorer.score_fitted(posed.mesh, scores[0], *rendering))
            if self.generator is None and "surface" in self.groups:
                scores[0].clues.update(scan_clues(scorer.instance))
            if asset and self.colours:
                scores = self._in_colour(instance, asset.path, posed.debris, scores)
            results = {
                endpoint: _result(score) | {"debris": posed.debris}
                for endpoint, score in zip(self.endpoints, scores, strict=True)
            }
        write_json(folder / _SCORES_FILE, results)

    def _in_colour(
        self, instance: str, asset: Path, debris: str | None, scores: list[Score]
    ) -> list[Score]:
        """Adds the colour measures. The first score is the anchor's."""
        frozen = self.frozen[instance].instance
        anchored = {"debris": debris, "world_from_asset": scores[0].world_from_asset}
        try:
            surface = scored_surface(frozen, asset, anchored, with_colour=True)
        except InputError as error:
            return without_colour(scores, "it " + str(error).removeprefix(f"{asset}: "))
        return self.colours.added(frozen, surface, scores)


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
