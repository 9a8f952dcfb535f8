"""The report's pictures of the worst instances."""

from collections import defaultdict
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.assets.scored import ScoredAsset
from objecttwin.base.digests import json_digest
from objecttwin.base.files import write_image
from objecttwin.base.needs import Needs
from objecttwin.controls.table import bounds
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import TABLES, job_name
from objecttwin.formats.tables.files import read_table, stored_deformations
from objecttwin.formats.tables.terms import KEY, endpoint_order
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task
from objecttwin.protocol.reading import FrozenScene, source_images
from objecttwin.report.instances import Key, key_of, to_picture
from objecttwin.report.results import Row, with_gaps
from objecttwin.steps.reporting import remove_dropped, verified_tables

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_PHOTOGRAPHS, _ERRORS = "sheet.jpg", "sheet.png"


class Pictures(Task):
    pictures: int


def plan(planner: "Planner") -> Draft[Pictures]:
    needs = Needs(mem_mb=1500, mem_mb_per_job=0.5, minutes=15)
    return Draft(Pictures(pictures=planner.study.report.pictures), [TABLES], needs)


def run(job: Job[Pictures]) -> list[Path]:
    verified_tables(job, "tables")
    instances = read_table("instances", job.layout.tables).to_pylist()
    chosen = {key_of(row) for row in to_picture(with_gaps(instances), job.task["pictures"])}
    endpoints: dict[Key, list[Row]] = defaultdict(list)
    stored = stored_deformations(job.layout.tables)
    for row in instances:
        if key_of(row) in chosen:
            deformation = stored.get(tuple(row[part] for part in KEY))
            endpoints[key_of(row)].append({**row, "deformation": deformation})
    folder, published, stems = job.layout.report / "pictures", [], []
    order = endpoint_order(bounds())
    for place, keys in groupby(endpoints, key=lambda key: key[:2]):
        scene = _SceneDrawer(job, *place)
        for key in keys:
            rows = sorted(endpoints[key], key=lambda row: order(row["endpoint"]))
            stem = json_digest(key)[:16]
            draw = partial(scene.draw, rows)
            entry = job.cached(*scene.recipe(rows), draw, stem)
            names = {name: stem + Path(name).suffix for name in entry.outputs}
            entry.publish(folder, names)
            published += [folder / name for name in names.values()]
            stems.append([*key, stem])
    remove_dropped(job, published)
    return [job.record({"pictures": stems}, published), *published]


class _SceneDrawer:
    """Draws a scene's pictures. `rows` are one instance's with one generator, `anchor` first."""

    def __init__(self, job: Job[Pictures], domain: str, scene: str) -> None:
        self._index = SceneIndex(job.layout.frozen(domain, scene))
        self._frozen = FrozenScene(self._index, with_evidence=False)
        self._scored = cache(lambda by: job.record_of(job_name("score", domain, scene, by)))

    def recipe(self, rows: list[Row]) -> tuple[dict[str, Any], dict[str, str | None]]:
        instance, files = rows[0]["instance"], self._index.record["files"]
        crop = self._index.instances[instance]["crop"]
        lineage = self._scored(rows[0]["generator"])["lineage"][instance]
        scored = lineage.get("recipe", {"settings": None, "inputs": {}})
        settings = {
            "scored": scored["settings"],
            "placements": [row["world_from_asset"] for row in rows],
            "deformations": [row["deformation"] for row in rows],
            "crop": crop | {key: files[crop[key]] for key in ("file", "photograph")},
        }
        return settings, scored["inputs"] | {"frozen": self._index.geometry_digest(instance)}

    def draw(self, rows: list[Row], folder: Path) -> None:
        from objecttwin.report import pictures

        instance = self._frozen[rows[0]["instance"]].instance
        images = source_images(self._index, instance)
        surface, placements, stored = None, [], [row["deformation"] for row in rows]
        if rows[0]["world_from_asset"]:
            asset = ScoredAsset.of(self._scored(rows[0]["generator"]), instance.id)
            surface, _ = asset.best_surface(instance, rows[0])
            placements = [np.reshape(row["world_from_asset"], (4, 4)) for row in rows]
            sheet = pictures.errors(
                instance, surface.mesh, placements, images.crop["quarter_turns"], stored
            )
            write_image(folder / _ERRORS, sheet, "PNG", compress_level=2)
        sheet = pictures.photographs(instance, images, surface, placements, stored)
        write_image(folder / _PHOTOGRAPHS, sheet, "JPEG", quality=80, subsampling=0)
