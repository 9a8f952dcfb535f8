"""Lists what was frozen: two tables, the crops' manifest, and an `instances` sheet to edit."""

import json
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.base.digests import digest_if_readable, json_digest
from objecttwin.base.files import write_json
from objecttwin.base.names import file_name
from objecttwin.base.needs import Needs
from objecttwin.base.sheets import write_sheet
from objecttwin.formats.frozen.files import SCENE_FILE, STUDY_FILE
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.files import write_table
from objecttwin.formats.tables.names import FROZEN_TABLES, files_of
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task
from objecttwin.jobs.store import Entry

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_CROP_COLUMNS = ("frame", "size_px", "hidden_share", "cut_share", "sharpness", "accepted", "reason")
_MANIFEST_COLUMNS = ("domain", "scene", "instance", "label", "path", "sha256", *_CROP_COLUMNS)
_SHEET_COLUMNS = ("scene", "instance", "label", "keep", "reason")


class Inventory(Task):
    scenes: dict[str, list[str]]  # by domain
    sheets: dict[str, str | None]  # each domain's `instances` sheet
    excluded: dict[str, dict[str, str]]


def plan(planner: "Planner") -> Draft[Inventory]:
    domains, used = planner.study.domains, planner.used_scenes()
    task = Inventory(
        scenes=used,
        sheets={name: str(one.instances or "") or None for name, one in domains.items()},
        excluded=planner.excluded_scenes(),
        planned_from=planner.sheets(domains),
    )
    frozen = [job_name("freeze", domain, scene) for domain in used for scene in used[domain]]
    return Draft(task, frozen, Needs(mem_mb=600, mem_mb_per_job=0.25, minutes=10))


def run(job: Job[Inventory]) -> list[Path]:
    layout, scenes = job.layout, job.task["scenes"]
    inputs, notes = {}, []
    for domain, scene in _places(job):
        frozen = job.record_of(job_name("freeze", domain, scene))
        inputs[f"{domain}/{scene}/{SCENE_FILE}"] = frozen["outputs"][SCENE_FILE]
        inputs[f"{domain}/{scene}/{STUDY_FILE}"] = frozen["study_sha256"]
        notes += [f"{domain}/{scene}: {note}" for note in frozen["notes"]]
    entry = job.cached({}, inputs, lambda folder: _write(folder, job))
    entry.publish(layout.tables, {name: name for name in files_of(FROZEN_TABLES)})
    entry.publish(layout.inputs, {"manifest.csv": "manifest.csv"})
    offered = {domain: _offer_sheet(job, entry, domain) for domain in scenes}
    counts = json.loads((entry.folder / "counts.json").read_bytes())
    notes += [
        f"{domain}/{scene} has no included instance; see the inventory table for why."
        for domain, scene in counts["empty_scenes"]
    ]
    provenance = entry.provenance() | {
        "frozen_sha256": json_digest(inputs),
        "sheets": offered,
        "counts": counts["domains"],
        "excluded": job.task["excluded"],
        "warnings": notes,
    }
    manifest = layout.inputs / "manifest.csv"
    record = job.record(provenance, [*layout.tables_of(job.name), manifest])
    return [record, manifest, *job.sheets.values()]


def _places(job: Job[Inventory]) -> list[tuple[str, str]]:
    return [(domain, scene) for domain, scenes in job.task["scenes"].items() for scene in scenes]


def _write(folder: Path, job: Job[Inventory]) -> None:
    inventory: list[dict[str, Any]] = []
    views, manifest, empty_scenes, origins = [], [], [], {}
    for domain, scene in _places(job):
        index = SceneIndex(job.layout.frozen(domain, scene))
        place = {"domain": domain, "scene": scene}
        origins[domain, scene] = index.depth_origin
        inventory += [place | row for row in index.record["inventory"]]
        empty_scenes += [] if index.instances else [(domain, scene)]
        for instance, record in index.instances.items():
            key, crop = place | {"instance": instance}, record["crop"]
            views += [
                key | {column: view[column] for column in ("frame", "role", "support_px")}
                for view in record["views"]
            ]
            manifest.append(
                key
                | crop
                | {
                    "label": index.labels[instance],
                    "path": f"{domain}/{file_name(scene)}/{file_name(instance)}.png",
                    "sha256": index.record["files"][crop["file"]],
                }
            )
    write_table("inventory", inventory, folder, origins=origins)
    write_table("frozen_views", views, folder, origins=origins)
    write_sheet(folder / "manifest.csv", _MANIFEST_COLUMNS, manifest)
    counts = {}
    (folder / "sheets").mkdir()
    for domain, scenes in job.task["scenes"].items():
        rows = [row for row in inventory if row["domain"] == domain]
        sheet = (row | {"keep": "yes" if row["included"] else "no"} for row in rows)
        write_sheet(folder / "sheets" / f"{domain}.csv", _SHEET_COLUMNS, sheet)
        crops = [row for row in manifest if row["domain"] == domain]
        counts[domain] = {
            "scenes": len(scenes),
            "included": len(crops),
            "left_out": len(rows) - len(crops),
            "filtered": sum(not row["accepted"] for row in crops),
        }
    write_json(folder / "counts.json", {"domains": counts, "empty_scenes": empty_scenes})


def _offer_sheet(job: Job[Inventory], entry: Entry, domain: str) -> dict[str, str]:
    """Writes `instances.csv`, or `instances.new.csv` where the user has edited or uses that."""
    folder, ours = job.layout.inputs / domain, f"sheets/{domain}.csv"
    before = job.previous_record().get("sheets", {}).get(domain, {})
    in_use = job.task["sheets"][domain]
    for name in chain(["instances.csv"], (f"instances.new{n or ''}.csv" for n in count())):
        found = digest_if_readable(folder / name)
        is_in_use = in_use and Path(in_use).resolve() == (folder / name).resolve()
        if found in (None, entry.outputs[ours]):
            break
        # By the journal too, in case a job was killed before it wrote its record.
        is_recorded = before == {"name": name, "sha256": found}
        if not is_in_use and (is_recorded or found in job.journal.read()[folder / name]):
            break
    entry.publish(folder, {ours: name})
    return {"name": name, "sha256": entry.outputs[ours]}
