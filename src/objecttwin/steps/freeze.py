"""Freezes one scene, and lays out its crops for a generator."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from objecttwin.captures import open_capture
from objecttwin.captures.capture import Capture, Frame, Source
from objecttwin.errors import InputError
from objecttwin.files import write_json
from objecttwin.frozen.contact_sheet import write_contact_sheet
from objecttwin.frozen.format import FORMAT_VERSION, STUDY_FILE
from objecttwin.frozen.index import SceneIndex
from objecttwin.names import file_name
from objecttwin.protocol.views import evenly_spaced
from objecttwin.steps.job import Job
from objecttwin.store.digests import digest_if_readable, file_digest
from objecttwin.store.entries import Entry
from objecttwin.study.domains import Domain
from objecttwin.study.settings import Protocol


def run(job: Job) -> list[Path]:
    task, layout = job.task, job.layout
    domain: Domain = TypeAdapter(Domain).validate_python(task["capture"])
    settings = Protocol(**task["protocol"])
    capture = open_capture(domain, task["scene"])
    if not capture.frames:
        raise InputError("no frame has a finite pose. Check the poses, or `exclude` the scene.")
    frames = evenly_spaced(capture.frames, settings.max_frames)
    sources = _describe(
        [*capture.sources, *(one for frame in frames for one in frame.sources)], domain
    )
    entry = job.cached(
        {
            "capture": {
                key: value
                for key, value in task["capture"].items()
                if not isinstance(getattr(domain, key), Path)
            },
            "frames": [frame.id for frame in frames],
            "choices": task["choices"]
            and sorted((row["instance"], row["label"], row["keep"]) for row in task["choices"]),
            "protocol": settings.model_dump(exclude={"occlusion"}),
        },
        {name: source["sha256"] for name, source in sources.items()},
        lambda folder: _freeze(folder, capture, frames, domain, settings, task),
    )
    folder = layout.frozen(task["domain"], task["scene"])
    entry.publish(folder)
    write_json(
        folder / STUDY_FILE,
        {
            "format_version": FORMAT_VERSION,
            "occlusion": settings.occlusion,
            "scene_group": task["scene_group"],
        },
    )
    previous = job.previous_record()
    _remove_dropped(folder, previous.get("outputs", {}), entry.outputs)
    crops = _publish_crops(job, entry, SceneIndex(folder), previous.get("crops", {}))
    provenance = entry.provenance() | {
        "sources": sources,
        "study_sha256": file_digest(folder / STUDY_FILE),
        "crops": crops,
        "notes": list(capture.notes),
    }
    crops_folder = layout.crops(task["domain"], task["scene"])
    sheet = layout.contact_sheet(task["domain"], task["scene"])
    for_users = [sheet, *(crops_folder / name for name in crops)]
    frozen = [folder / name for name in (*entry.outputs, STUDY_FILE)]
    return [job.record(provenance, [*frozen, *for_users]), folder, *for_users]


def _freeze(
    folder: Path,
    capture: Capture,
    frames: list[Frame],
    domain: Domain,
    settings: Protocol,
    task: dict[str, Any],
) -> None:
    # Not at the top: a job that finds its scene in the store needs no compiled kernel.
    from objecttwin.frozen.writing import write_scene
    from objecttwin.protocol.agreement import require_agreement
    from objecttwin.protocol.freeze import Freezer
    from objecttwin.protocol.inventory import take_inventory

    scan = capture.read_scan()
    inventory = take_inventory(scan.instances, task["choices"], domain.instances, settings)
    freezer = Freezer.of(frames, scan.up, domain.tolerance_m, settings)
    decoded_once = list(freezer.frames.values())
    agreement = require_agreement(inventory, decoded_once, domain.tolerance_m, settings)
    write_scene(folder, inventory, freezer, agreement)


def _describe(sources: Iterable[Source], domain: Domain) -> dict[str, dict[str, Any]]:
    """Each source with its digest, under a name that stays when the data is moved."""
    bases = {key: value for key, value in domain if isinstance(value, Path)}
    described: dict[str, dict[str, Any]] = {}
    for source in dict.fromkeys(sources):
        names = [
            f"{key}/{source.path.relative_to(base).as_posix()}"
            for key, base in bases.items()
            if source.path.is_relative_to(base)
        ]
        name = min(names, key=len, default=source.path.name)
        name += "" if source.size is None else f"@{source.offset}"
        while name in described:
            name += "'"
        described[name] = {
            "path": str(source.path),
            "offset": source.offset,
            "size": source.size,
            "sha256": digest_if_readable(source.path, source.offset, source.size),
        }
    return described


def _publish_crops(
    job: Job, entry: Entry, index: SceneIndex, previous: dict[str, str]
) -> dict[str, str]:
    """Returns the digest of each `INSTANCE.png`."""
    place = job.task["domain"], job.task["scene"]
    names = {
        record["crop"]["file"]: f"{file_name(instance)}.png"
        for instance, record in index.instances.items()
    }
    entry.publish(job.layout.crops(*place), names)
    crops = {name: entry.outputs[file] for file, name in names.items()}
    _remove_dropped(job.layout.crops(*place), previous, crops)
    write_contact_sheet(job.layout.contact_sheet(*place), index)
    return crops


def _remove_dropped(folder: Path, before: dict[str, str], now: dict[str, str]) -> None:
    """Only files that are still as we wrote them: users keep their own beside the crops."""
    for name in before.keys() - now.keys():
        if digest_if_readable(folder / name) == before[name]:
            (folder / name).unlink()
