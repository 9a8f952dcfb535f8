"""Where a generator's assets in one scene come from, and which crop each was made of."""

from functools import cached_property
from typing import Any

from objecttwin.assets.listing import Assignment
from objecttwin.assets.origins import (
    NOT_MADE,
    OTHER_SERVER,
    OUTDATED,
    Offered,
    Origin,
    likeliest_crop,
    origin_by_hand,
)
from objecttwin.base.files import read_unaltered
from objecttwin.base.names import file_name
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.generators.keys import Generator
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import GeneratorTask
from objecttwin.steps.matched import Matched


class Origins:
    def __init__(
        self, job: Job[GeneratorTask], index: SceneIndex, generator: Generator | None
    ) -> None:
        self.job, self.index, self.generator = job, index, generator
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
