"""Aligns one generator's whole scene, and lays out its parts as one asset an instance."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired

from objecttwin.assets.listing import Listing
from objecttwin.assets.scenes.cameras import named_frames
from objecttwin.assets.scenes.files import choose
from objecttwin.assets.scenes.request import Request, frames_of
from objecttwin.base.digests import digest_if_readable, json_digest, stamp
from objecttwin.base.errors import Mishap
from objecttwin.base.files import remove_unchanged, write_json
from objecttwin.base.names import file_name
from objecttwin.base.needs import Needs
from objecttwin.captures import parse_domain
from objecttwin.captures.capture import Frame, Source
from objecttwin.captures.scale import with_scale
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.geometry.mesh import Mesh
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, GeneratorTask
from objecttwin.jobs.watching import Watch
from objecttwin.meshes import companion_files
from objecttwin.meshes.appearance import Appearance, join_surfaces
from objecttwin.meshes.gltf.writing import Node, write_glb
from objecttwin.protocol.stored import StoredInstances

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_OUTCOME_FILE = "outcome.json"
_NEEDS = Needs(mem_mb=2000, minutes=10, batch=8)


class Matching(GeneratorTask):
    listing: Listing
    request: Request
    root: NotRequired[str]  # the capture's, by which an audit finds a named frame that has moved


def plan(planner: "Planner", domain: str, scene: str, generator: str) -> Draft[Matching]:
    requests = planner.scene_requests(generator)
    listing, request = requests.listing(domain, scene), requests.request(domain, scene)
    paths = [f"{listing['base']}/{file}" for file in listing["files"]]
    paths += [matrix] if isinstance(matrix := request["world_from_scene"], str) else []
    task = Matching(
        domain=domain,
        scene=scene,
        generator=generator,
        listing=listing,
        request=request,
        stamp=stamp(paths, planner.layout.root),
    )
    if frames_of(request):
        task["root"] = str(planner.study.domains[domain].root)
    return Draft(task, [job_name("freeze", domain, scene)], _NEEDS, [Path(listing["base"])])


def run(job: Job[Matching]) -> list[Path]:
    task, layout = job.task, job.layout
    place, request = (task["domain"], task["scene"]), task["request"]
    index = SceneIndex(layout.frozen(*place))
    domain = parse_domain(job.record_of(job_name("freeze", *place))["task"]["capture"])
    domain = with_scale(domain, task["scene"], index.m_per_unit)
    frames = named_frames(domain, task["scene"], frames_of(request), index)
    turn_deg, read = domain.color_turn_deg or 0, dict(_sources(task, frames))
    watch = Watch(layout.root)
    watch.add(one.path for one in read.values())
    inputs = {name: digest_if_readable(*vars(one).values()) for name, one in read.items()}

    def compute(folder: Path) -> None:
        _match(task, index, frames, turn_deg, folder)
        for name, one in read.items():
            if inputs[name] is None and digest_if_readable(one.path):
                raise Mishap(f"{one.path} could not be read a moment ago. Run again.")

    frozen = {"frozen": index.study["scene_sha256"]}
    entry = job.cached(_settings(task, frames, turn_deg), inputs | frozen, watch.guarding(compute))
    outcome = json.loads((entry.folder / _OUTCOME_FILE).read_bytes())
    folder = layout.generated(*place, task["generator"])
    files = {one: folder / f"{file_name(one)}.glb" for one in outcome["parts"]}
    entry.publish(folder, {_stored(one): path.name for one, path in files.items()})
    names = {one: path.relative_to(layout.root).as_posix() for one, path in files.items()}
    remove_unchanged(layout.root, job.previous_record().get("published", {}), {*names.values()})
    key = {"domain": task["domain"], "scene": task["scene"], "generator": task["generator"]}
    provenance = outcome | {
        "rows": {table: [key | row for row in rows] for table, rows in outcome["rows"].items()},
        "files": names,
        "sources": {
            name: vars(one) | {"path": str(one.path.absolute()), "sha256": inputs[name]}
            for name, one in read.items()
        },
    }
    watch.require_unchanged()
    record = job.record(provenance, files.values())
    return [record, *files.values(), *(one.path for one in read.values())]


def _sources(task: Matching, frames: Mapping[int, Frame]) -> Iterator[tuple[str, Source]]:
    """Yields all that the job reads beside the frozen scene, by names that outlast a move."""
    listing = task["listing"]
    for file in choose(listing).files.values():
        yield f"scene/{file}", Source(path := Path(listing["base"], file))
        for at, companion in enumerate(companion_files(path)):
            yield f"scene/{file}/companion/{at}", Source(companion)
    if isinstance(matrix := task["request"]["world_from_scene"], str):
        yield f"world_from_scene/{Path(matrix).name}", Source(Path(matrix))
    for frame in frames.values():
        yield from ((f"frame/{frame.id}/{at}", one) for at, one in enumerate(frame.sources))


def _settings(task: Matching, frames: Mapping[int, Frame], turn_deg: int) -> dict[str, Any]:
    asked: dict[str, Any] = {**task["request"], "overrides_file": None}
    if isinstance(asked["world_from_scene"], str):
        asked["world_from_scene"] = "a file"
    poses = {str(one.id): one.color_from_world.tolist() for one in frames.values()}
    return asked | {"files": choose(task["listing"]), "poses": poses, "color_turn_deg": turn_deg}


def _stored(instance: str) -> str:
    # Ids may differ only in case, which some file systems would merge.
    return f"{json_digest(instance)[:16]}.glb"


def _match(
    task: Matching, index: SceneIndex, frames: Mapping[int, Frame], turn_deg: int, folder: Path
) -> None:
    # Not at the top: a job that finds its result in the store needs no compiled kernel.
    from objecttwin.assets.scenes.outcome import place_scene
    from objecttwin.assets.scenes.rows import match_rows, scene_row

    stored = StoredInstances(index)
    instances = [stored.read(name) for name in index.instances]
    listing, request = task["listing"], task["request"]
    outcome = place_scene(listing, request, instances, frames, turn_deg, index.m_per_unit)
    matched = outcome.by_instance()
    for instance, shares in matched.items():
        surface = join_surfaces([share.surface for share in shares])
        write_glb(folder / _stored(instance), [_node(instance, surface)])
    row = scene_row(outcome, instances) | {"seen_frame": task["request"]["seen_frame"]}
    described = {
        "rows": {"matches": [*match_rows(outcome, instances)], "whole_scenes": [row]},
        "parts": {one: [share.match.part for share in shares] for one, shares in matched.items()},
        "in_frame": outcome.in_frame,
    }
    write_json(folder / _OUTCOME_FILE, described)


def _node(name: str, surface: Appearance) -> Node:
    """Stores the vertices about their middle, since single precision is coarse far from zero."""
    vertices = surface.mesh.vertices
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    centred = replace(surface, mesh=Mesh(vertices - middle, surface.mesh.faces))
    return Node(name, centred, tuple(middle.tolist()))
