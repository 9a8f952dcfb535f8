"""Scores one generator's assets, or the scans themselves, in one scene."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired

from objecttwin.assets.listing import Assignment, Listing, assign, example_path
from objecttwin.assets.origins import OUTDATED
from objecttwin.base.digests import stamp
from objecttwin.base.needs import Needs
from objecttwin.base.threads import in_order
from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, GeneratorTask
from objecttwin.jobs.records import source
from objecttwin.steps.asset_tests import AssetTests
from objecttwin.steps.colour import colour_plan
from objecttwin.steps.rendering import render_plan, rendering_record
from objecttwin.steps.score_instance import Results, SceneScorer
from objecttwin.steps.score_origins import Origins

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

# What a GPU leaves of the work holds Python's lock for a seventh of its time.
_GPU_THREADS = 4
# Threads score assets side by side while their files hold no more than this together.
_AT_ONCE_BYTES = 200_000_000


class Scoring(GeneratorTask):
    renderer: str
    # Tasks from before these two were added have neither, and ask for neither.
    fitted: NotRequired[bool]
    measures: NotRequired[list[str]]  # the groups
    settings: NotRequired[Dumped]  # the generator's; the scan has none
    listing: NotRequired[Listing]  # where the generator has `assets`


def plan(planner: "Planner", domain: str, scene: str, generator: str) -> Draft[Scoring]:
    scoring, colour = planner.study.scoring, colour_plan(planner, generator)
    # A scan is never fitted, and a baseline has few triangles.
    is_light = generator == SCAN or planner.study.generators[generator].baseline
    rendering = render_plan(planner, gains_from_gpu=not is_light)
    task = Scoring(
        domain=domain,
        scene=scene,
        generator=generator,
        renderer=rendering.renderer,
        fitted=scoring.fitted and generator != SCAN,
        measures=scoring.groups(planner.study.domains[domain].whole_scans) + colour.groups,
        extras=[*rendering.extras, *colour.extras],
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
    needs = rendering.needs(
        Needs(mem_mb=mem_mb, minutes=5, batch=8), 1 if is_light else _GPU_THREADS
    )
    return Draft(task, after, needs, reads)


def run(job: Job[Scoring]) -> list[Path]:
    scene = SceneScorer(job)
    listing, task, index = job.task.get("listing"), job.task, scene.index
    origins = Origins(job, index, scene.generator)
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
    assets |= origins.generated_assets()

    def score(instance: str) -> tuple[dict[str, Any], Results]:
        asset = assets.get(instance)
        if (made := origins.made.get(instance)) and not asset:
            why = made["note"]
        elif origins.matched and not asset:
            why = origins.matched.why_missing(instance)
        elif listing and not (asset and os.path.lexists(asset.path)):
            why = f"no file {asset.name}" if asset else "no file"
        else:
            return scene.cached_results(instance, asset)
        return {"files": {}}, scene.missing(instance, why)

    lineage: dict[str, Any] = {}
    sheet, names = (
        _Rows(scene, origins, place | {"generator": task["generator"]}),
        [*index.instances],
    )
    with closing(in_order(score, names, job.threads, lambda one: _share(assets.get(one)))) as done:
        for instance, (lineage[instance], results) in zip(names, done, strict=True):
            asset, recipe = assets.get(instance), lineage[instance].get("recipe")
            if tests and asset and recipe:
                tests.try_up(instance, asset, recipe, results["anchor"])
            sheet.add(instance, asset, results)
    example = next(iter(index.instances), None)
    path = (
        listing
        and example
        and example_path(listing, place | {"instance": example, "label": index.labels[example]})
    )
    record = job.record(
        {
            "rows": sheet.rows,
            "lineage": lineage,
            "rendering": rendering_record(job),
            "flags": sheet.flags,
            "tilt": job.record_of(job_name("freeze", *origins.place)).get("tilt"),
            "scene_facts": index.facts,
            "up_trials": tests.up_trials if tests else [],
            "doubts": tests.doubts if tests else [],
            "links": origins.links,
            "guesses": origins.guesses,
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


def _share(asset: Assignment | None) -> float:
    with suppress(OSError):  # scoring tells that
        return asset.path.stat().st_size / _AT_ONCE_BYTES if asset else 0
    return 0


class _Rows:
    """A job's rows, by table, and its flags, by instance."""

    def __init__(self, scene: SceneScorer, origins: Origins, cell: dict[str, str]) -> None:
        self._scene, self._origins, self._cell = scene, origins, cell
        self.rows: dict[str, list[dict[str, Any]]] = {"instances": [], "views": []}
        self.flags: dict[str, str] = {}

    def add(self, instance: str, asset: Assignment | None, results: Results) -> None:
        index, matched = self._scene.index, self._origins.matched
        origin = self._origins.origin(instance, asset, results)
        if origin.flag:
            self.flags[instance] = origin.flag
        columns = {
            "input_sha256": origin.input_sha256,
            "scene_group": index.study["scene_group"],
            "label": index.labels[instance],
            "protocol": self._scene.protocol,
            **({"in_frame": matched.in_frame(instance)} if matched else {}),
        }
        is_made = self._origins.made.get(instance)
        for endpoint, result in results.items():
            if origin.flag and origin.flag != OUTDATED and not is_made:  # a guess enters no table
                result["note"] = "; ".join(filter(None, [result["note"], origin.flag]))
            key = self._cell | {"instance": instance, "endpoint": endpoint}
            self.rows["views"] += [key | view for view in result.pop("views")]
            self.rows["instances"].append(key | result | columns)
