"""One scene's room: its floor, its walls, the rest, and what holds each instance."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.files import clear_partials
from objecttwin.base.names import fold
from objecttwin.base.needs import Needs
from objecttwin.captures import FORMATS, extras_of, instance_keys, parse_domain, reader_of
from objecttwin.captures.instances.objects import labelled_scan
from objecttwin.captures.reader import Deferred
from objecttwin.captures.scale import with_scale
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, SceneTask
from objecttwin.protocol.room.stored import MESHES_FILE, ROOM_FILE, found_room, write_room

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_NEEDS = Needs(mem_mb=2000, minutes=5, batch=4)


def plan(planner: "Planner", domain: str, scene: str) -> Draft[SceneTask]:
    task = SceneTask(domain=domain, scene=scene, extras=extras_of(planner.study.domains[domain]))
    return Draft(task, [job_name("freeze", domain, scene)], _NEEDS)


def run(job: Job[SceneTask]) -> list[Path]:
    place = job.task["domain"], job.task["scene"]
    index, folder = SceneIndex(job.layout.frozen(*place)), job.layout.room(*place)
    frozen = job.record_of(job_name("freeze", *place))
    surface = _own_surface(frozen, index)

    def compute(into: Path) -> None:
        write_room(into, found_room(index, _read(surface, frozen) if surface else None), index)

    # The capture's files are those that freezing read, so its record answers for them.
    read = {name: one["sha256"] for name, one in frozen["sources"].items()} if surface else {}
    entry = job.cached({}, read | {"scene": index.study["scene_sha256"]}, compute)
    clear_partials(folder)
    entry.publish(folder)
    files = [folder / ROOM_FILE, folder / MESHES_FILE]
    return [job.record(entry.provenance(), files), *files]


def _own_surface(frozen: Mapping[str, Any], index: SceneIndex) -> Deferred[Mesh | None] | None:
    """Gives the capture's mesh of the room, or else its scans of structure. Nothing is fused."""
    domain = parse_domain(frozen["task"]["capture"])
    if FORMATS[domain.format].is_frozen:
        return None
    scene, read = frozen["task"]["scene"], frozen["sources"].values()
    reader = reader_of(with_scale(domain, scene, index.m_per_unit), scene)
    whole, paths = reader.scene_mesh(), {one["path"] for one in read}
    if whole and all(str(one.path) in paths for one in whole.sources):
        return Deferred(whole.sources, whole.read)
    labels = set(map(fold, index.record["protocol"]["structure"]))
    structure = {name for name, label in index.labels.items() if fold(label) in labels}
    structure -= index.instances.keys()
    if instance_keys(domain) or not structure:
        return None
    scan = labelled_scan(reader)

    def joined() -> Mesh | None:
        meshes = [one.mesh for one in scan.read().instances if one.id in structure]
        return join(meshes) if meshes else None

    return Deferred(scan.sources, joined)


def _read(surface: Deferred[Mesh | None], frozen: Mapping[str, Any]) -> Mesh | None:
    mesh, paths = surface.read(), {str(one.path) for one in surface.sources}
    for one in frozen["sources"].values():
        part = Path(one["path"]), one["offset"], one["size"]
        if one["path"] in paths and digest_if_readable(*part) != one["sha256"]:
            raise InputError(f"{one['path']} has changed since it was frozen. Run the study again.")
    return mesh
