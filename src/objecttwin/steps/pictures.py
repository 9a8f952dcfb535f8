"""The report's pictures of the worst instances."""

from collections import defaultdict
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.base.digests import digest_if_readable, json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import write_image
from objecttwin.controls.table import bounds
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import job_name
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import endpoint_order
from objecttwin.jobs.job import Job
from objecttwin.jobs.watching import Watch
from objecttwin.report.instances import Key, key_of
from objecttwin.report.results import Row, with_gaps
from objecttwin.report.selection import to_picture
from objecttwin.steps.reporting import asset_of, remove_dropped, verified_tables

if TYPE_CHECKING:
    from objecttwin.meshes.appearance import Appearance
    from objecttwin.protocol.instance import FrozenInstance
    from objecttwin.protocol.reading import FrozenScene

_PHOTOGRAPHS, _ERRORS = "sheet.jpg", "sheet.png"


def run(job: Job) -> list[Path]:
    verified_tables(job, "tables")
    instances = read_table("instances", job.layout.tables).to_pylist()
    chosen = {key_of(row) for row in to_picture(with_gaps(instances), job.task["pictures"])}
    endpoints: dict[Key, list[Row]] = defaultdict(list)
    for row in instances:
        if key_of(row) in chosen:
            endpoints[key_of(row)].append(row)
    folder, published, stems = job.layout.report / "pictures", [], []
    order = endpoint_order(bounds())
    for place, keys in groupby(endpoints, key=lambda key: key[:2]):
        scene = _Scene(job, *place)
        for key in keys:
            rows = sorted(endpoints[key], key=lambda row: order(row["endpoint"]))
            stem = json_digest(key)[:16]
            draw = scene.watch.guarding(partial(scene.draw, rows))
            entry = job.cached(*scene.recipe(rows), draw, stem)
            names = {name: stem + Path(name).suffix for name in entry.outputs}
            entry.publish(folder, names)
            published += [folder / name for name in names.values()]
            stems.append([*key, stem])
    remove_dropped(job, published)
    return [job.record({"pictures": stems}, published), *published]


class _Scene:
    """`rows` are one instance's with one generator, `anchor` first."""

    def __init__(self, job: Job, domain: str, scene: str) -> None:
        self.watch = Watch(job.layout.root)
        self._index = SceneIndex(job.layout.frozen(domain, scene))
        self._scored = cache(lambda by: job.record_of(job_name("score", domain, scene, by)))

    @cached_property
    def _frozen(self) -> "FrozenScene":
        # Not at the top: a job that finds every picture in the store needs no compiled kernel.
        from objecttwin.protocol.reading import FrozenScene

        return FrozenScene(self._index, with_evidence=False)

    def recipe(self, rows: list[Row]) -> tuple[dict[str, Any], dict[str, str | None]]:
        instance, files = rows[0]["instance"], self._index.record["files"]
        crop = self._index.instances[instance]["crop"]
        lineage = self._scored(rows[0]["generator"])["lineage"][instance]
        scored = lineage.get("recipe", {"settings": None, "inputs": {}})
        settings = {
            "scored": scored["settings"],
            "placements": [row["world_from_asset"] for row in rows],
            "crop": crop | {key: files[crop[key]] for key in ("file", "photograph")},
        }
        return settings, scored["inputs"] | {"frozen": self._index.geometry_digest(instance)}

    def draw(self, rows: list[Row], folder: Path) -> None:
        from objecttwin.protocol.source_images import source_images
        from objecttwin.report import pictures

        instance = self._frozen[rows[0]["instance"]].instance
        images = source_images(self._index, instance)
        surface, placements = None, []
        if rows[0]["world_from_asset"]:
            surface = self._surface(instance, rows[0])
            placements = [np.reshape(row["world_from_asset"], (4, 4)) for row in rows]
            sheet = pictures.errors(
                instance, surface.mesh, placements, images.crop["quarter_turns"]
            )
            write_image(folder / _ERRORS, sheet, "PNG", compress_level=2)
        sheet = pictures.photographs(instance, images, surface, placements)
        write_image(folder / _PHOTOGRAPHS, sheet, "JPEG", quality=80, subsampling=0)

    def _surface(self, instance: "FrozenInstance", row: Row) -> "Appearance":
        from objecttwin.assets.scored import scored_surface

        scored = self._scored(row["generator"])
        lineage = scored["lineage"][instance.id]
        files = {name: Path(file) for name, file in lineage["files"].items()}
        self.watch.add(files.values())
        for name, file in files.items():
            if digest_if_readable(file) != lineage["recipe"]["inputs"][name]:
                raise InputError(f"{file} has changed since it was scored. Run again.")
        asset = asset_of(lineage) or scored["task"]["settings"]["baseline"]
        try:
            return scored_surface(instance, asset, row, with_colour=True)
        except InputError:  # scoring read no colours, and so met no fault in them
            return scored_surface(instance, asset, row, with_colour=False)
