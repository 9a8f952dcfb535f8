"""One control's poses and scores, for one generator's assets in one scene."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.assets.scored import ScoredAsset
from objecttwin.base.digests import json_digest
from objecttwin.base.files import write_json
from objecttwin.base.threads import in_order
from objecttwin.controls.cases import make_case
from objecttwin.controls.interface import Case, Context, Outcome, control_named, module_of
from objecttwin.controls.outcomes import judge
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.terms import ANCHORS, CLUES, KEY, STARTS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, GeneratorTask, Task
from objecttwin.measures.score import Score
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.reading import FrozenScene, source_images
from objecttwin.protocol.room.stored import read_room
from objecttwin.steps.colour import Colours, colour_plan
from objecttwin.steps.rendering import render_plan, rendering_record

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_OUTCOME_FILE = "outcome.json"
_DEFORMED = "deformations"
# A control is given cases until their meshes and images hold this much.
_LOAD_BYTES = 400_000_000

_Load = list[tuple[Case, Floats]]  # each with its asset_from_file


class Controlled(Task):
    controls: dict[str, Dumped]  # one control's name, and its settings


class Placing(Controlled, GeneratorTask):
    renderer: str


def controlled(planner: "Planner", name: str) -> Controlled:
    """Gives the part of a task that names a control."""
    settings, stamp = planner.control(name)
    return Controlled(
        controls={name: settings.model_dump(mode="json", exclude={"cells"})},
        extras=[module_of(name), *control_named(name).extras],
        stamp=stamp,
    )


def plan(planner: "Planner", name: str, domain: str, scene: str, generator: str) -> Draft[Placing]:
    control, place = control_named(name), (domain, scene, generator)
    rendering = render_plan(planner, control.gains_from_gpu)
    task: Placing = {
        **controlled(planner, name),
        "domain": domain,
        "scene": scene,
        "generator": generator,
        "renderer": rendering.renderer,
    }
    colour = colour_plan(planner, generator)
    task["extras"] += [*rendering.extras, *colour.extras]
    after = [job_name("score", *place), *colour.after]
    if control.fetch:
        after.append(job_name("weights", name))
    if control.sees_scene:
        after.append(job_name("room", domain, scene))
    if control.starts_from not in STARTS:
        after.append(job_name("control", control.starts_from, *place))
    needs = control.needs(planner.control(name)[0])
    needs = replace(needs, mem_mb=needs.mem_mb + colour.mem_mb)
    # What a GPU leaves of a search holds Python's lock for half its time.
    return Draft(task, after, rendering.needs(needs, gpu_threads=2))


def run(job: Job[Placing]) -> list[Path]:
    scene = _ScenePlacer(job)
    placed = scene.placed
    wanted = [name for name in placed if not job.is_cached(*scene.recipe(name))]
    computed = scene.outcomes(wanted)
    rows = defaultdict[str, list[dict[str, Any]]](list, instances=[], views=[], control_evidence=[])
    for instance in scene.index.instances:
        outcome: dict[str, Any] = {"like": "anchor", "columns": {}}
        if instance in placed:
            # An entry that has been pruned since we looked is computed alone.
            source = computed if instance in wanted else scene.outcomes([instance])
            fresh = next(source) if instance in wanted else None
            write = partial(_write, fresh, source)
            entry = job.cached(*scene.recipe(instance), write, instance)
            outcome = json.loads((entry.folder / _OUTCOME_FILE).read_bytes())
        for table, more in scene.rows_of(instance, outcome).items():
            rows[table] += more
    told = {"control": scene.identity, "rendering": rendering_record(job)}
    return [job.record({"rows": rows, **told})]


def _write(fresh: dict[str, Any] | None, later: Iterator[dict[str, Any]], folder: Path) -> None:
    write_json(folder / _OUTCOME_FILE, fresh or next(later))


class _ScenePlacer:
    def __init__(self, job: Job[Placing]) -> None:
        task = job.task
        ((self.name, settings),) = task["controls"].items()
        self.control = control_named(self.name)
        self.settings = self.control.settings(**settings)
        self.index = SceneIndex(job.layout.frozen(task["domain"], task["scene"]))
        place = task["domain"], task["scene"], task["generator"]
        self.scored = job.record_of(job_name("score", *place))
        groups = self.scored["task"].get("measures", ())
        self.frozen = FrozenScene(self.index, groups=groups)
        self.colours = Colours(job, self.index, groups)
        earlier = [self.scored]
        if self.control.starts_from not in STARTS:
            earlier.append(job.record_of(job_name("control", self.control.starts_from, *place)))
        self.rows: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
        for record in earlier:
            for table, rows in record["rows"].items():
                for row in rows:
                    self.rows[table, row["instance"], row["endpoint"]].append(row)
        self.placed = [
            name for name in self.index.instances if self.anchored(name)["world_from_asset"]
        ]
        fetched = self.control.fetch and job.record_of(job_name("weights", self.name))["fetched"]
        self.context = Context(task["renderer"], job.threads, fetched or {})
        self._job, self._place = job, (task["domain"], task["scene"])
        identify = self.control.identity
        self.identity = identify(self.settings, self.context) if identify else {}
        self.in_key = {
            key: value
            for key, value in settings.items()
            if not isinstance(getattr(self.settings, key), Path)
        }

    def anchored(self, instance: str, endpoint: str = "anchor") -> dict[str, Any]:
        return self.rows["instances", instance, endpoint][0]

    def starts(self, instance: str) -> dict[str, list[float]]:
        endpoints = (*ANCHORS, self.control.starts_from)
        return {name: self.anchored(instance, name)["world_from_asset"] for name in endpoints}

    def deformation(self, instance: str, endpoint: str) -> str | None:
        return next((row["deformation"] for row in self.rows[_DEFORMED, instance, endpoint]), None)

    def recipe(self, instance: str) -> tuple[dict[str, Any], dict[str, str | None]]:
        """Gives the settings and the inputs of an instance's store entry."""
        settings, inputs = self._own_recipe(instance)
        if self.control.sees_scene:
            return settings | {"instance": instance}, inputs | {"scene": self._scene_digest}
        return settings, inputs

    @cached_property
    def _scene_digest(self) -> str:
        room = self._job.record_of(job_name("room", *self._place))["published"]
        return json_digest(
            [sorted(room.values()), {one: self._own_recipe(one) for one in self.placed}]
        )

    def _own_recipe(self, instance: str) -> tuple[dict[str, Any], dict[str, str | None]]:
        record, files = self.index.instances[instance], self.index.record["files"]
        scored = self.scored["lineage"][instance]["recipe"]
        crop = record["crop"]
        seen = {
            "views": [view | {"depth": files[view["depth"]]} for view in record["views"]],
            "crop": self.control.uses_colour
            and crop | {key: files[crop[key]] for key in ("file", "photograph")},
        }
        settings = {
            "controls": {self.name: self.in_key},
            "identity": self.identity,
            "scored": scored["settings"],
        }
        more = {"evidence": json_digest(seen), "starts": json_digest(self.starts(instance))}
        if deformation := self.deformation(instance, self.control.starts_from):
            more["deformation"] = json_digest(deformation)
        return settings, scored["inputs"] | more

    def outcomes(self, instances: list[str]) -> Iterator[dict[str, Any]]:
        for load in self._loads(instances):
            context = self.context
            if self.control.sees_scene:
                context = replace(context, room=read_room(self._job.layout.room(*self._place)))
            outcomes = self.control.run([case for case, _ in load], self.settings, context)
            for (case, asset_from_file), outcome in zip(load, outcomes, strict=True):
                if case.instance in instances:
                    yield self._scored(case, asset_from_file, outcome)

    def rows_of(self, instance: str, outcome: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
        """Gives an outcome's rows: `like` an earlier endpoint's, but for `columns` and `views`."""
        own = {"endpoint": self.name}
        row = self.anchored(instance, outcome["like"]) | own | outcome["columns"]
        key = {part: row[part] for part in KEY}
        views = outcome.get("views") or self.rows["views", instance, outcome["like"]]
        rows = {"instances": [row], "views": [view | key for view in views]}
        if stored := outcome.get("deformation") or self.deformation(instance, outcome["like"]):
            rows[_DEFORMED] = [key | {"deformation": stored}]
        if "evidence" in outcome:
            evidence = json.dumps(outcome["evidence"], sort_keys=True, ensure_ascii=False)
            rows["control_evidence"] = [key | {"verdict": outcome["verdict"], "evidence": evidence}]
        return rows

    def _loads(self, instances: list[str]) -> Iterator[_Load]:
        threads = self.context.threads
        if self.control.sees_scene and instances:
            yield [*in_order(self._case, self.placed, threads)]
            return
        load: _Load = []
        for at in range(0, len(instances), threads):
            load += in_order(self._case, instances[at : at + threads], threads)
            is_full = sum(_size_bytes(case) for case, _ in load) > _LOAD_BYTES
            if is_full or at + threads >= len(instances):
                yield load
                load = []

    def _case(self, name: str) -> tuple[Case, Floats]:
        instance, in_colour = self.frozen[name].instance, self.control.uses_colour
        surface = ScoredAsset.of(self.scored, name).surface(
            instance, self.anchored(name), in_colour
        )
        return make_case(
            instance,
            deformed(surface, self.deformation(name, self.control.starts_from)),
            {key: np.reshape(matrix, (4, 4)) for key, matrix in self.starts(name).items()},
            self.control.is_bound,
            source_images(self.index, instance) if in_colour else None,
        )

    def _scored(self, case: Case, asset_from_file: Floats, outcome: Outcome) -> dict[str, Any]:
        def score_at(asset: Mesh, pose: Floats) -> Score:
            return self.frozen[case.instance].score_placed(
                asset, [pose], self.context.renderer, self.context.threads
            )[0]

        start = self.anchored(case.instance, self.control.starts_from)
        judged = judge(self.control, case, outcome, start["mask_iou"], score_at)
        told: dict[str, Any] = {"evidence": judged.evidence, "verdict": judged.verdict}
        told["like"] = judged.like
        if judged.failure is not None:
            return told | {"columns": {"status": "failed", "note": judged.failure}}
        if not (score := judged.score):
            return told | {"columns": {}}
        assert score.world_from_asset is not None
        world_from_file = compose(score.world_from_asset, asset_from_file)
        stored = self.deformation(case.instance, self.control.starts_from)
        if judged.deformation:
            assert not stored, "an asset is deformed only once"
            stored = told["deformation"] = judged.deformation.of_file(asset_from_file).as_text()
        if self.colours:
            placed = replace(score, world_from_asset=world_from_file)
            score = self._in_colour(case.instance, placed, stored)
        columns = {
            "status": score.status,
            **score.measures,
            **dict.fromkeys(CLUES),  # they were of the pose that it started from
            "world_from_asset": world_from_file.ravel().tolist(),
        }
        return told | {"columns": columns, "views": [view.row for view in score.views]}

    def _in_colour(self, name: str, score: Score, deformation: str | None) -> Score:
        """Adds the colour measures. A fault in the colours is in the note that the anchor lends."""
        instance = self.frozen[name].instance
        surface, _ = ScoredAsset.of(self.scored, name).best_surface(instance, self.anchored(name))
        return self.colours.added(instance, deformed(surface, deformation), [score])[0]


def _size_bytes(case: Case) -> int:
    size = case.asset.vertices.nbytes + case.asset.faces.nbytes + case.scan.vertices.nbytes
    size += sum(view.support.nbytes * 3 for view in case.views)
    if case.images and case.appearance:
        size += case.images.photograph.nbytes + 24 * len(case.asset.faces)
        size += sum(len(material.texture or b"") for material in case.appearance.materials)
    return size
