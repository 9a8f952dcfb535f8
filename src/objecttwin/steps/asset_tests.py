"""What scoring asks of a scene's assets beside their scores: is each one object, and upright?"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from objecttwin.assets.listing import Assignment, Listing
from objecttwin.assets.sharing import MOST_COMPARED, doubt, shared_files, whole_scene_error
from objecttwin.assets.up_advice import UpTrial, declared_up, wants_another
from objecttwin.base.digests import digest_if_readable
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.generators.keys import Generator
from objecttwin.geometry.mesh import Mesh
from objecttwin.jobs.job import Job
from objecttwin.jobs.watching import Watch
from objecttwin.meshes import companion_files
from objecttwin.protocol.reading import FrozenScene
from objecttwin.steps.findings import cached_finding


@dataclass
class AssetTests:
    """Imports wait, since a job that finds all in the store needs no compiled kernel."""

    job: Job[Any]
    watch: Watch
    index: SceneIndex
    frozen: FrozenScene
    generator: Generator
    load: Callable[[Path], Mesh]
    up_trials: list[UpTrial] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def refuse_whole_scenes(self, listing: Listing, assets: Mapping[str, Assignment]) -> None:
        for group in shared_files(listing, assets, self.index.labels):
            asset, compared = assets[group[0]], group[:MOST_COMPARED]
            files = files_of(asset.path)
            self.watch.add(files.values())
            inputs = {name: digest_if_readable(path) for name, path in files.items()}
            inputs |= {f"frozen/{one}": self.index.geometry_digest(one) for one in compared}
            settings = {"up": declared_up(self.generator, asset.up)}
            find = partial(self._why_a_scene, asset, compared)
            part = f"shared by {group[0]}"
            if why := cached_finding(self.job, self.watch, part, settings, inputs, find):
                raise whole_scene_error(asset, group, why)
            self.doubts += doubt(listing, asset, group)

    def try_up(
        self, instance: str, asset: Assignment, recipe: Mapping[str, Any], row: Mapping[str, Any]
    ) -> None:
        """Tries the asset if it is wanted. `recipe` and `row` are those of its anchor's score."""
        up = declared_up(self.generator, asset.up)
        if not up or row["status"] == "invalid" or not wants_another(self.up_trials):
            return

        def find() -> UpTrial:
            from objecttwin.assets.up_trial import try_ups

            frozen, mesh = self.frozen[instance].instance, self.load(asset.path)
            return try_ups(frozen, mesh, self.generator, up, bool(row["debris"]))

        settings, inputs = recipe["settings"], recipe["inputs"]
        trial = cached_finding(self.job, self.watch, f"up of {instance}", settings, inputs, find)
        # A service's own up gives way to the generator's.
        self.up_trials.append(trial | {"has_own_up": bool(asset.up and self.generator.assets)})

    def _why_a_scene(self, asset: Assignment, instances: list[str]) -> str | None:
        from objecttwin.assets.whole_scene import why_a_scene

        return why_a_scene(asset, self.generator, [self.frozen[one].instance for one in instances])


def files_of(asset: Path) -> dict[str, Path]:
    """Lists the asset and its companions, by names that hold what a reader goes by and no more."""
    companions = {
        f"companion/{os.path.relpath(path, asset.parent)}": path for path in companion_files(asset)
    }
    return {f"asset{asset.suffix.lower()}": asset, **companions}
