"""What the report's files for a paper take from earlier jobs' records."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Task

if TYPE_CHECKING:
    from objecttwin.report.paper.methods import Recorded

# Of a generator's keys, those that change its scores and name no file.
_STATED = ("frame", "mirrored", "remove_debris")
# A command line may hold the user's paths.
_PRIVATE = ("command", "output")
# Those that only read files or build others.
_UNSTATED_LIBRARIES = {"DracoPy", "deflate", "llvmlite", "mapbox_earcut", "meshopt", "pillow"}


def recorded(job: Job[Task]) -> "Recorded":
    """Gathers the settings. A cell's scenes share theirs, so one scene of each is read."""
    scenes = job.record_of("inventory")["task"]["scenes"]
    protocols = {}
    for domain, used in scenes.items():
        indexes = (SceneIndex(job.layout.frozen(domain, scene)) for scene in used)
        every = [one.record["protocol"] | {"occlusion": one.study["occlusion"]} for one in indexes]
        protocols[domain] = [*{repr(one): one for one in every}.values()]
    generators: dict[str, Any] = {}
    completion: dict[str, Any] = {}
    controls: dict[str, Any] = {}
    libraries: dict[str, str] = {}
    renderers = set()
    for domain, name in job.record_of("tables")["task"]["cells"]:
        cell, own = (
            job.record_of(job_name("cell", domain, name))["task"],
            generators.setdefault(name, {}),
        )
        for scene in cell["scenes"][:1]:
            scored = job.record_of(job_name("score", domain, scene, name))
            settings = scored["task"]["settings"]
            renderers.add(scored["task"]["renderer"])
            libraries |= scored["code"]["libraries"]
            if "service" in settings:
                task = job.record_of(job_name("generate", domain, scene, name))["task"]
                own |= _public(task["request"])
                if task["is_completed"]:
                    completing = job.record_of(job_name("complete", domain, scene))["task"]
                    side = {"min_side_px": completing.get("min_side_px") or None}
                    completion |= _public(completing["request"] | side)
            if "scene" in settings:
                request = job.record_of(job_name("match", domain, scene, name))["task"]["request"]
                own |= _public({"input": "whole scenes", "frame": request["frame"]})
            own |= {key: settings[key] for key in _STATED if settings.get(key)}
            for control in cell.get("controls", ()):
                record = job.record_of(job_name("control", control, domain, scene, name))
                controls[control] = _public(record["task"]["controls"][control])
    return {
        "protocols": protocols,
        "generators": generators,
        "completion": completion,
        "controls": controls,
        "renderers": sorted(renderers),
        "libraries": {k: libraries[k] for k in sorted(libraries.keys() - _UNSTATED_LIBRARIES)},
    }


def _public(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is unset, and paths, since a report is passed around."""
    return {
        key: value
        for key, value in settings.items()
        if key not in _PRIVATE and value is not None and not _is_path(value)
    }


def _is_path(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_path, value))
    return isinstance(value, str) and Path(value).is_absolute()
