"""How one generator's assets meet each other and the room, in one scene and at every endpoint."""

import json
from collections import defaultdict
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.assets.scored import ScoredAsset
from objecttwin.base.digests import json_digest
from objecttwin.base.files import write_json
from objecttwin.base.needs import Needs
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, GeneratorTask
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.room.stored import read_room
from objecttwin.protocol.stored import StoredInstances

if TYPE_CHECKING:
    from objecttwin.protocol.contacts.scenery import Scenery
    from objecttwin.protocol.contacts.weights import Weight
    from objecttwin.steps.planner import Planner

_NEEDS = Needs(mem_mb=4000, minutes=15, batch=4)
_FILE = "contacts.json"


def plan(planner: "Planner", domain: str, scene: str, generator: str) -> Draft[GeneratorTask]:
    place = domain, scene, generator
    after = [job_name("room", domain, scene), job_name("score", *place)]
    after += [job_name("control", name, *place) for name in planner.cells[domain, generator]]
    return Draft(GeneratorTask(domain=domain, scene=scene, generator=generator), after, _NEEDS)


def run(job: Job[GeneratorTask]) -> list[Path]:
    scene, task = _Scene(job), job.task
    cell = {"domain": task["domain"], "scene": task["scene"], "generator": task["generator"]}
    rows = []
    for endpoint in scene.poses:
        entry = job.cached({}, scene.inputs(endpoint), partial(scene.write, endpoint), endpoint)
        found = json.loads((entry.folder / _FILE).read_bytes())
        rows += [row | cell | {"endpoint": endpoint} for row in found]
    return [job.record({"rows": {"contacts": rows}})]


class _Scene:
    """Imports wait, since a job that finds all its results in the store needs no kernel."""

    def __init__(self, job: Job[GeneratorTask]) -> None:
        self._layout, self._place = job.layout, (job.task["domain"], job.task["scene"])
        room = job.record_of(job_name("room", *self._place))["published"]
        self._room_digest = json_digest(sorted(room.values()))
        self._scored = job.record_of(job_name("score", *self._place, job.task["generator"]))
        self.poses: dict[str, dict[str, list[float]]] = defaultdict(dict)  # by endpoint, instance
        self._anchors: dict[str, dict[str, Any]] = {}
        self._deformations: dict[tuple[str, str], str] = {}
        controls = (job.record_of(name) for name in job.plan.after if name.step == "control")
        for record in (self._scored, *controls):
            for row in record["rows"]["instances"]:
                if row["endpoint"] == ANCHOR:
                    self._anchors[row["instance"]] = row
                if row["world_from_asset"]:
                    self.poses[row["endpoint"]][row["instance"]] = row["world_from_asset"]
            for row in record["rows"].get("deformations", ()):
                self._deformations[row["endpoint"], row["instance"]] = row["deformation"]
        self._weight, self._scenery = cache(self._weigh), cache(self._set_scene)

    def inputs(self, endpoint: str) -> dict[str, str]:
        placed = {
            name: [
                self._scored["lineage"][name]["recipe"],
                self._deformations.get((endpoint, name)),
            ]
            for name in self.poses[endpoint]
        }
        return {"room": self._room_digest, "assets": json_digest([placed, self.poses[endpoint]])}

    def write(self, endpoint: str, folder: Path) -> None:
        from objecttwin.protocol.contacts.measuring import contacts

        poses = {name: np.reshape(pose, (4, 4)) for name, pose in self.poses[endpoint].items()}
        assets = {
            name: self._weight(name, self._deformations.get((endpoint, name))) for name in poses
        }
        write_json(folder / _FILE, [*contacts(self._scenery(frozenset(poses)), assets, poses)])

    @cached_property
    def _frozen(self) -> StoredInstances:
        return StoredInstances(SceneIndex(self._layout.frozen(*self._place)), with_evidence=False)

    def _set_scene(self, placed: frozenset[str]) -> "Scenery":
        from objecttwin.protocol.contacts.scenery import Scenery

        return Scenery(read_room(self._layout.room(*self._place)), placed)

    def _weigh(self, name: str, deformation: str | None) -> "Weight":
        from objecttwin.protocol.contacts.weights import Weight

        asset = ScoredAsset.of(self._scored, name)
        surface = asset.surface(self._frozen.read(name), self._anchors[name], with_colour=False)
        return Weight.of(deformed(surface, deformation).mesh)
