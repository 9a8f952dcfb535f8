"""The report's pictures of the worst objects, and the models for its 3D view."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.assets.scored import ScoredAsset
from objecttwin.base.digests import file_digest, file_stamps, json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import write_image, write_text
from objecttwin.base.needs import Needs
from objecttwin.controls.table import bounds
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import TABLES, job_name
from objecttwin.formats.tables.files import read_table, stored_deformations
from objecttwin.formats.tables.terms import ANCHOR, SCAN
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task, unchanged_stamps
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.reading import source_images
from objecttwin.protocol.stored import StoredInstances
from objecttwin.report.objects import Basis, Object, to_model, to_picture, worst_first
from objecttwin.report.paper.choice import choose
from objecttwin.steps.reporting import remove_dropped, verified_tables

if TYPE_CHECKING:
    from objecttwin.report.pictures import SourceView
    from objecttwin.steps.planner import Planner

Recipe = tuple[dict[str, Any], dict[str, str | None]]

_TILE_PX = 512  # of the qualitative figure


class Pictures(Task):
    pictures: int
    baselines: list[str]
    figure: list[str]


def plan(planner: "Planner") -> Draft[Pictures]:
    baselines = [name for name, one in planner.study.generators.items() if one.baseline]
    report = planner.study.report
    figure = report.figure if report.pictures or "figure" in report.model_fields_set else []
    task = Pictures(pictures=report.pictures, baselines=sorted(baselines), figure=figure)
    return Draft(task, [TABLES], Needs(mem_mb=1500, mem_mb_per_job=0.5, minutes=15))


def run(job: Job[Pictures]) -> list[Path]:
    verified_tables(job, "tables")
    tables, most, baselines = job.layout.tables, job.task["pictures"], job.task["baselines"]
    basis = Basis.of(read_table("ranking", tables).to_pylist())
    instances = read_table("instances", tables).to_pylist()
    objects = worst_first(instances, basis, baselines, bounds())
    pictured = to_picture(objects, basis, baselines, most)
    modelled = sorted(to_model(objects, pictured, most), key=lambda one: one.place)
    try:
        shown = choose(objects, baselines, job.task["figure"])
    except InputError as error:
        raise InputError(f"{job.record_of('tables')['task']['study']}: {error}") from None
    deformations = stored_deformations(tables)
    published: list[Path] = []
    stems: dict[str, list[list[str]]] = {"pictures": [], "models": []}

    def publish(folder: str, stem: str, recipe: Recipe, write: Callable[[Path], None]) -> None:
        entry = job.cached(*recipe, write, f"{folder}/{stem}")
        names = {name: stem + Path(name).suffix for name in entry.outputs}
        entry.publish(job.layout.report / folder, names)
        published.extend(job.layout.report / folder / name for name in names.values())

    for place, own in groupby(modelled, key=lambda one: one.place[:2]):
        scene = _Scene(job, *place)
        for one in own:
            drawer = _Drawer(scene, one, deformations)
            for name in (SCAN, *(name for name in one.assets if not one.is_absent(name))):
                stem, (settings, inputs) = json_digest([*one.place, name])[:16], drawer.recipe(name)
                parts = {"pictures": drawer.draw} if one in pictured else {}
                for part, write in (parts | {"models": drawer.model}).items():
                    publish(part, stem, (settings | {"part": part}, inputs), partial(write, name))
                    stems[part].append([*one.place, name, stem])
    if modelled:
        publish("models", "three", ({"part": "viewer"}, {}), _write_viewer)
    figure = []
    for one, rule in shown.items():
        drawer, tiles = _Drawer(_Scene(job, *one.place[:2]), one, deformations, _TILE_PX), {}
        for name in (SCAN, *(name for name in one.assets if not one.is_absent(name))):
            stem, (settings, inputs) = json_digest([*one.place, name])[:16], drawer.recipe(name)
            recipe = settings | {"part": "tiles", "endpoint": basis.endpoint}, inputs
            publish("tiles", stem, recipe, partial(drawer.tile, name, basis.endpoint))
            tiles[name] = (
                published[-1].relative_to(job.layout.root).as_posix(),
                file_digest(published[-1]),
            )
        figure.append([one.place, rule, tiles])
    remove_dropped(job, published)
    return [job.record({**stems, "figure": figure}, published), *published]


def _write_viewer(folder: Path) -> None:
    from objecttwin.report.models import viewer_script

    if text := viewer_script():
        write_text(folder / "three.js", text)


class _Scene:
    def __init__(self, job: Job[Pictures], domain: str, scene: str) -> None:
        self.index = SceneIndex(job.layout.frozen(domain, scene))
        self.stored = StoredInstances(self.index, with_evidence=False)
        self.scored = cache(lambda by: job.record_of(job_name("score", domain, scene, by)))
        self._results = job.layout.root
        self._stamps = cache(
            lambda by: unchanged_stamps(job.layout, job_name("score", domain, scene, by))
        )

    def asset(self, generator: str, instance: str) -> ScoredAsset:
        def is_untouched(path: Path) -> bool:
            now = file_stamps([path], self._results)
            return bool(now) and now.items() <= stamps.items()

        stamps = self._stamps(generator)
        return replace(ScoredAsset.of(self.scored(generator), instance), is_untouched=is_untouched)


class _Drawer:
    """Draws one object, and reads only what the store lacks. A `name` is a generator, or `scan`."""

    def __init__(
        self,
        scene: _Scene,
        one: Object,
        deformations: Mapping[Any, str],
        side_px: int | None = None,
    ) -> None:
        self._side_px = side_px
        self._deformation = lambda *asset: deformations.get((*one.place, *asset))
        self._scene, self._assets, self._id = scene, one.assets, one.place[2]
        self._last: tuple[str, Appearance] | None = None

    def recipe(self, name: str) -> Recipe:
        index = self._scene.index
        crop, files = index.instances[self._id]["crop"], index.record["files"]
        settings = {"crop": crop | {key: files[crop[key]] for key in ("file", "photograph")}}
        inputs: dict[str, str | None] = {"frozen": index.geometry_digest(self._id)}
        if name == SCAN:
            return settings, inputs
        scored = self._scene.scored(name)["lineage"][self._id]["recipe"]
        placements = [
            [endpoint, where.ravel().tolist(), stored and json_digest(stored)]
            for endpoint, (where, stored) in self._placements(name).items()
        ]
        own = {"asset": json_digest([scored["settings"], placements])}
        return settings | own, scored["inputs"] | inputs

    def draw(self, name: str, folder: Path) -> None:
        from objecttwin.report.pictures import errors

        if name == SCAN:
            sheet = self._source_view.reference()
        else:
            shaped = cache(partial(deformed, self._surface(name)))
            placed = [(shaped(stored), where) for where, stored in self._placements(name).values()]
            turns = self._scene.index.instances[self._id]["crop"]["quarter_turns"]
            sheet = errors(self._instance, placed, turns)
            write_image(folder / "sheet.png", sheet, "PNG", compress_level=3)
            sheet = self._source_view.overlays(placed)
        write_image(folder / "sheet.jpg", sheet, "JPEG", quality=80, subsampling=0, optimize=True)

    def tile(self, name: str, endpoint: str, folder: Path) -> None:
        if name == SCAN:
            sheet = self._source_view.reference()
        else:
            placements = self._placements(name)
            where, stored = placements.get(endpoint) or placements[ANCHOR]
            sheet = self._source_view.overlays([(deformed(self._surface(name), stored), where)])
        write_image(folder / "tile.jpg", sheet, "JPEG", quality=95, subsampling=0)

    def model(self, name: str, folder: Path) -> None:
        from objecttwin.report.models import model

        script = model(self._unviewed, self._surface(name), self._placements(name))
        write_text(folder / "model.js", script)

    @cached_property
    def _instance(self) -> FrozenInstance:
        return self._scene.stored.read(self._id)

    @cached_property
    def _unviewed(self) -> FrozenInstance:
        """The scan and its anchor, without the depth images, which take time to read."""
        return vars(self).get("_instance") or self._scene.stored.read(self._id, with_views=False)

    @cached_property
    def _source_view(self) -> "SourceView":
        from objecttwin.report.pictures import SourceView

        images = source_images(self._scene.index, self._instance)
        return SourceView(self._instance, images, self._side_px)

    def _placements(self, name: str) -> Mapping[str, tuple[Any, str | None]]:
        """Gives each endpoint's `world_from_asset`, and its stored deformation if it has one."""
        if name == SCAN:
            return {SCAN: (np.eye(4), None)}
        return {
            at: (np.reshape(row["world_from_asset"], (4, 4)), self._deformation(name, at))
            for at, row in self._assets[name].items()
        }

    def _surface(self, name: str) -> Appearance:
        if name == SCAN:
            return Appearance(self._unviewed.scan)
        if not self._last or self._last[0] != name:
            asset = self._scene.asset(name, self._id)
            # A baseline may be built from a view.
            instance = self._unviewed if isinstance(asset.source, Path) else self._instance
            self._last = name, asset.best_surface(instance, self._assets[name][ANCHOR])[0]
        return self._last[1]
