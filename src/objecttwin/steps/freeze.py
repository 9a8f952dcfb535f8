"""Freezes one scene, and lays out its crops for a generator."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired

from objecttwin.assets.origins import offered_so_far
from objecttwin.base.digests import digest_if_readable, file_digest, file_stamps, stamp
from objecttwin.base.files import (
    clear_partials,
    copy_unless_there,
    read_json_or_none,
    remove_unchanged,
    write_json,
)
from objecttwin.base.names import file_name
from objecttwin.base.needs import Needs
from objecttwin.captures import (
    FORMATS,
    extras_of,
    instance_keys,
    open_capture,
    outline_capture,
    parse_domain,
    reader_of,
    watched_paths,
)
from objecttwin.captures.capture import Capture, Frame, Instance, Scan, Source, evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.instances.boxes.sheet import is_sheet
from objecttwin.captures.instances.segmenting import sam
from objecttwin.captures.scenes import Choice
from objecttwin.formats.fields import AUTO
from objecttwin.formats.frozen.contact_sheet import write_contact_sheet
from objecttwin.formats.frozen.files import FORMAT_VERSION, SCENE_FILE, STUDY_FILE
from objecttwin.formats.frozen.index import SceneIndex, require_settings, verified_files
from objecttwin.formats.job_names import job_name
from objecttwin.formats.settings import Protocol
from objecttwin.formats.tables.terms import DEPTH_ORIGIN, RENDERED, SENSOR
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, SceneTask
from objecttwin.jobs.records import source
from objecttwin.jobs.watching import Watch
from objecttwin.measures.encoders import Checkpoint
from objecttwin.steps.findings import cached_finding

if TYPE_CHECKING:
    from objecttwin.protocol.freeze import Freezer
    from objecttwin.steps.planner import Planner


_NEEDS = Needs(mem_mb=2000, minutes=10, batch=4)
# With no embedding cached, on a slow core.
_CLICKS_NEEDS = Needs(mem_mb=3000, minutes=30, batch=4)
_MASKS_NEEDS = Needs(mem_mb=3000, minutes=15, batch=4)
SAM_WEIGHTS = job_name("weights", "sam2")
# The planner resolves these, so that a change to one restarts only the jobs that it concerns.
_RESOLVED_KEYS = {"scenes", "exclude", "scene_groups", "whole_scans"}


class Freezing(SceneTask):
    scene_group: str
    whole_scans: NotRequired[bool]  # for `open_frozen`, which reads it in the record
    capture: Dumped
    choices: list[Choice] | None
    protocol: Dumped


def plan(planner: "Planner", domain: str, scene: str) -> Draft[Freezing]:
    capture, choices = planner.study.domains[domain], planner.choices(domain)
    if capture.scale:  # so that one scene's scale freezes no other again
        own = reader_of(capture, scene).given_scale
        capture = capture.model_copy(update={"scale": {scene: own} if own else {}})
    # For a scene frozen elsewhere, its own settings are the defaults.
    as_typed = FORMATS[capture.format].is_frozen
    task = Freezing(
        domain=domain,
        scene=scene,
        scene_group=planner.scenes(domain).group(scene),
        whole_scans=capture.whole_scans,
        capture=capture.model_dump(
            mode="json", exclude=_RESOLVED_KEYS, exclude_none=True, exclude_unset=as_typed
        ),
        choices=None if choices is None else choices[scene],
        protocol=planner.study.protocol.model_dump(mode="json", exclude_unset=as_typed),
        stamp=stamp(watched_paths(capture, scene), planner.layout.root),
        extras=extras_of(capture),
    )
    keys, needs = instance_keys(capture), FORMATS[capture.format].needs
    if "clicks" in keys:
        return Draft(task, [SAM_WEIGHTS], needs or _CLICKS_NEEDS, reads=[capture.root])
    needs = needs or (_MASKS_NEEDS if "masks" in keys else _NEEDS)
    return Draft(task, [], needs, reads=[capture.root])


class _Files(NamedTuple):
    """A frozen scene, in the store or in a user's copy."""

    folder: Path
    files: dict[str, str]  # path from the folder to SHA-256
    study: dict[str, Any]
    provenance: dict[str, Any]


def run(job: Job[Freezing]) -> list[Path]:
    task, layout = job.task, job.layout
    domain = parse_domain(task["capture"])
    scene = (_adopt if FORMATS[domain.format].is_frozen else _from_capture)(job, domain)
    place = task["domain"], task["scene"]
    folder, crops_folder = layout.frozen(*place), layout.crops(*place)
    previous = job.previous_record()
    clear_partials(folder)
    for name, digest in scene.files.items():
        copy_unless_there(scene.folder / name, folder / name, digest)
    remove_unchanged(folder, previous.get("outputs", {}), scene.files)
    study = scene.study | {
        "format_version": FORMAT_VERSION,
        "scene_sha256": scene.files[SCENE_FILE],
    }
    if read_json_or_none(folder / STUDY_FILE, FORMAT_VERSION) != study:
        write_json(folder / STUDY_FILE, study)
    index = SceneIndex(folder)
    crops = _publish_crops(index, crops_folder)
    remove_unchanged(crops_folder, previous.get("crops", {}), crops)
    write_contact_sheet(layout.contact_sheet(*place), index)
    provenance = scene.provenance | {
        "outputs": scene.files,
        "study_sha256": file_digest(folder / STUDY_FILE),
        "crops": crops,
        "offered": offered_so_far(previous.get("offered", {}), crops_folder, crops),
    }
    for_users = [layout.contact_sheet(*place), *(crops_folder / name for name in crops)]
    frozen = [folder / name for name in (*scene.files, STUDY_FILE)]
    return [job.record(provenance, [*frozen, *for_users]), folder, *for_users]


def _from_capture(job: Job[Freezing], domain: Domain) -> _Files:
    task = job.task
    settings = Protocol(**task["protocol"])
    # Opening reads the poses and intrinsics.
    unopened = file_stamps(watched_paths(domain, task["scene"]), job.layout.root)
    fetched = job.record_of(SAM_WEIGHTS)["fetched"] if SAM_WEIGHTS in job.plan.after else None
    weights = Checkpoint(Path(fetched["folder"]), fetched["revision"]) if fetched else None
    reopen = partial(open_capture, domain, task["scene"], weights)
    # Measuring a scale waits until the store lacks the scene.
    capture = outline_capture(domain, task["scene"], weights)
    frames = evenly_spaced(capture.frames, settings.max_frames)
    read = [*capture.sources, *(one for frame in frames for one in frame.sources)]
    watch = Watch(job.layout.root)
    watch.add((one.path for one in read), unopened)
    sources = _describe(read, domain)
    asked: dict[str, Any] = {
        "capture": {
            key: value
            for key, value in task["capture"].items()
            if not isinstance(getattr(domain, key), Path)
        },
        "frames": [frame.id for frame in frames],
        "choices": task["choices"]
        and sorted((row["instance"], row["label"], row["keep"]) for row in task["choices"]),
        "protocol": settings.as_frozen(),
    }
    keys = instance_keys(domain)
    if "clicks" in keys or ("boxes" in keys and is_sheet(keys["boxes"])):
        asked["scene"] = task["scene"]  # it chooses the sheet's rows, and need be in no file's name
    if weights:
        asked["segmenter"] = {"model": sam.MODEL, "revision": weights.revision}
    inputs = {name: source["sha256"] for name, source in sources.items()}
    raw = _RawScene(reopen if capture.scale else lambda: capture, domain, task)
    entry = job.cached(asked, inputs, watch.guarding(raw.freeze))
    tilt = cached_finding(job, watch, "level", asked, inputs, raw.tilt)
    notes = [*capture.notes]
    if keys.keys() & {"masks", "clicks", "boxes"}:
        part = "passed over"  # in the settings too, or the key would be that of "level"
        notes += cached_finding(job, watch, part, asked | {"finding": part}, inputs, raw.notes)
    return _Files(
        entry.folder,
        entry.outputs,
        {"occlusion": settings.occlusion, "scene_group": task["scene_group"]},
        entry.provenance() | {"sources": sources} | _notes(tilt, notes),
    )


def _adopt(job: Job[Freezing], domain: Domain) -> _Files:
    task = job.task
    index = SceneIndex(domain.root / file_name(task["scene"]))
    files = verified_files(index)
    require_settings(index, task["capture"] | task["protocol"])
    is_regrouped = task["scene_group"] != task["scene"]
    study = {
        "occlusion": task["protocol"].get("occlusion", index.study["occlusion"]),
        "scene_group": task["scene_group"] if is_regrouped else index.study["scene_group"],
    }
    sources = {f"root/{name}": source(index.folder / name, files[name]) for name in files}
    if index.folder.resolve() != job.layout.frozen(task["domain"], task["scene"]).resolve():
        copied = index.folder / STUDY_FILE  # in place, the job writes it rather than reads it
        sources[f"root/{STUDY_FILE}"] = source(copied, file_digest(copied))
    inputs, watch = {SCENE_FILE: files[SCENE_FILE]}, Watch(job.layout.root)
    tilt = cached_finding(job, watch, "level", {}, inputs, lambda: _tilt_of_copy(index, domain))
    provenance = {"sources": sources, "raw_checked": False} | _notes(tilt)
    return _Files(index.folder, files, study, provenance)


class _RawScene:
    """A capture's scan and depth, read once for freezing and for the test of level, if at all.

    Imports wait, since a job that finds its scene in the store needs no compiled kernel.
    """

    def __init__(self, opened: Callable[[], Capture], domain: Domain, task: Freezing) -> None:
        self._opened, self._domain, self._task = opened, domain, task
        self._settings = Protocol(**task["protocol"])

    @cached_property
    def _capture(self) -> Capture:
        return self._opened()

    @cached_property
    def _frames(self) -> list[Frame]:
        return evenly_spaced(self._capture.frames, self._settings.max_frames)

    @cached_property
    def _scan(self) -> Scan:
        from objecttwin.protocol.level import read_scan

        # The whole surface is not needed, and is large.
        return replace(read_scan(self._capture, self._frames, self._domain), scene_mesh=None)

    def notes(self) -> tuple[str, ...]:
        return self._scan.notes

    @cached_property
    def _read(self) -> tuple[list[Instance], "Freezer"]:
        from objecttwin.protocol.freeze import Freezer, take_inventory

        domain, settings, scan = self._domain, self._settings, self._scan
        inventory = take_inventory(
            scan.instances, self._task["choices"], domain.instances, settings
        )
        return inventory, Freezer.of(self._frames, scan.up, domain.tolerance_m, settings)

    def freeze(self, folder: Path) -> None:
        from objecttwin.protocol.agreement import require_agreement
        from objecttwin.protocol.writing import write_scene

        inventory, freezer = self._read
        decoded_once = list(freezer.frames.values())
        capture, is_up_found = self._capture, self._domain.up == AUTO
        is_rendered = capture.depth_origin == RENDERED
        agreement = require_agreement(
            inventory, decoded_once, freezer.tolerance_m, self._settings, is_rendered
        )
        more: dict[str, Any] = {"scale": capture.scale} if capture.scale else {}
        more |= {} if capture.depth_origin == SENSOR else {DEPTH_ORIGIN: capture.depth_origin}
        write_scene(folder, inventory, freezer, agreement, capture.corrections, is_up_found, more)

    def tilt(self) -> str | None:
        from objecttwin.protocol.level import find_tilt

        inventory, freezer = self._read
        tilt = find_tilt(self._domain, list(freezer.frames.values()), inventory, freezer.up)
        return tilt and tilt.with_fix(self._domain)


def _tilt_of_copy(index: SceneIndex, domain: Domain) -> str | None:
    from objecttwin.protocol.level import tilt_of_frozen

    tilt = tilt_of_frozen(index)
    return tilt and tilt.with_fix(domain)


def _notes(tilt: str | None, others: Iterable[str] = ()) -> dict[str, Any]:
    return {"tilt": tilt, "notes": [*filter(None, [tilt]), *others]}


def _describe(sources: Iterable[Source], domain: Domain) -> dict[str, dict[str, Any]]:
    """Lists each source with its digest, under a name that stays when the data is moved."""
    bases = {key: value for key, value in domain if isinstance(value, Path)}
    has_masks = "masks" in instance_keys(domain)  # whose folders name instances and frames
    described: dict[str, dict[str, Any]] = {}
    for one in dict.fromkeys(sources):
        names = [
            f"{key}/{one.path.relative_to(base).as_posix()}"
            for key, base in bases.items()
            if one.path.is_relative_to(base)
        ]
        name = min(names, key=len, default=one.path.as_posix() if has_masks else one.path.name)
        name += "" if one.size is None else f"@{one.offset}"
        while name in described:
            name += "'"
        described[name] = {
            "path": str(one.path),
            "offset": one.offset,
            "size": one.size,
            "sha256": digest_if_readable(one.path, one.offset, one.size),
        }
    return described


def _publish_crops(index: SceneIndex, folder: Path) -> dict[str, str]:
    """Copies out each `INSTANCE.png`, and gives their digests."""
    crops = {}
    for instance, record in index.instances.items():
        name, file = f"{file_name(instance)}.png", record["crop"]["file"]
        crops[name] = index.record["files"][file]
        copy_unless_there(index.folder / file, folder / name, crops[name])
    return crops
