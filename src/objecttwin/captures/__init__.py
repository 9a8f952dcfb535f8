"""The tables of capture formats and of sources of instances, and opening a scene through them.

The planner calls this, so all but opening one only list and stat files (and read the short index
of a front end's masks, to know which to watch).
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from objecttwin.base.errors import InputError
from objecttwin.base.plugins import Table
from objecttwin.captures.capture import Capture, Scan
from objecttwin.captures.deriving.heights import scale_by_height
from objecttwin.captures.domains import Domain, Scale
from objecttwin.captures.folders import is_archive, matches, unpacking_hint
from objecttwin.captures.instances.objects import labelled_scan
from objecttwin.captures.reader import Deferred, Format, InstanceSource, Reader, watched_with
from objecttwin.captures.scale import no_scale, require_plausible
from objecttwin.formats.fields import joined
from objecttwin.measures.encoders import Checkpoint

FORMATS: Table[Format] = Table(
    "FORMAT",
    "objecttwin.captures.formats.frames",
    "objecttwin.captures.formats.colmap",
    "objecttwin.captures.formats.nerfstudio",
    "objecttwin.captures.formats.bop",
    "objecttwin.captures.formats.scannet",
    "objecttwin.captures.formats.replica",
    "objecttwin.captures.formats.polycam",
    "objecttwin.captures.formats.scannetpp",
    "objecttwin.captures.formats.stray",
    "objecttwin.captures.formats.frozen",
)
INSTANCE_SOURCES: Table[InstanceSource[Any]] = Table(
    "INSTANCE_SOURCE",
    "objecttwin.captures.instances.predictions",
    "objecttwin.captures.instances.boxes",
    "objecttwin.captures.instances.masks",
    "objecttwin.captures.instances.clicks",
)
NO_POSE = "no frame has a finite pose. Check the poses, or `exclude` the scene."


class _OneSource(Domain):
    @model_validator(mode="after")
    def _one_source_of_instances(self) -> Self:
        if len(keys := [*instance_keys(self)]) > 1:
            raise ValueError(f"instances come from `{keys[0]}` or from `{keys[1]}`; remove one")
        return self

    @model_validator(mode="after")
    def _may_be_scaled(self) -> Self:
        if self.scale is not None and FORMATS[self.format].poses_each_model:
            raise ValueError(f"`format: {self.format}` is metric, and takes no `scale`")
        return self


@cache
def domain_model(name: str) -> type[Domain]:
    """Builds the model of a format's domains, from its own keys and those of every source."""
    # The order of the keys decides ties among the names of sources, which are in store keys.
    sections = [*(source.keys for source in INSTANCE_SOURCES.values()), FORMATS[name].keys]
    return joined([_OneSource, *sections], format=(Literal[name], ...))


def parse_domain(dumped: Mapping[str, Any]) -> Domain:
    """Reads a domain back from what a plan or a record holds of it."""
    return domain_model(dumped["format"]).model_validate(dumped)


def instance_keys(domain: Domain) -> dict[str, Any]:
    """Gives the key and value that name the domain's source of instances, if it has one."""
    return {key: value for key, value in domain if key in INSTANCE_SOURCES and value}


def is_lifted(domain: Domain) -> bool:
    """Tells whether the instances come from the colour images, and not from the scan's own file."""
    return bool(instance_keys(domain).keys() & {"masks", "clicks"})


def extras_of(domain: Domain) -> list[str]:
    """Lists the optional libraries that reading the domain's scenes may use."""
    extras = [extra for key in instance_keys(domain) for extra in INSTANCE_SOURCES[key].extras]
    return sorted({*FORMATS[domain.format].extras, *extras})


def reader_of(domain: Domain, scene: str) -> Reader[Any]:
    return FORMATS[domain.format].reader(domain, scene)


def list_scenes(domain: Domain) -> list[str]:
    """Lists every scene under the domain's root, sorted, broken ones included."""
    if domain.root.is_file():
        fix = "Unpack it" if is_archive(domain.root) else "Unpack or export the recording"
        raise InputError(f"{domain.root}: is a file. {fix}, and set `root` to that folder.")
    try:
        if not domain.root.is_dir():
            raise InputError(f"{domain.root}: no such folder. Check the domain's `root`.")
        return sorted(FORMATS[domain.format].reader.list_scenes(domain))
    except InputError as error:
        roots = (value for key, value in domain if key.endswith("root") and value)
        raise InputError(f"{error}{unpacking_hint(*roots)}") from error


def watched_paths(domain: Domain, scene: str) -> list[Path]:
    """Lists the files and folders, present or not, on which what `open_capture` gives depends."""
    reader = reader_of(domain, scene)
    patterns = filter(None, (*reader.objects_patterns().values(), reader.mesh_pattern()))
    paths = [path for pattern in patterns for path in matches(reader.folder, pattern)]
    for key in instance_keys(domain):
        paths += INSTANCE_SOURCES[key].watched_paths(reader)
    return list(dict.fromkeys([*reader.watched_paths(), *watched_with(paths)]))


def declared_scan(reader: Reader[Any]) -> Deferred[Scan]:
    """Gives the instances from the domain's source, or else from the format's own labels."""
    key = next(iter(instance_keys(reader.domain)), None)
    return INSTANCE_SOURCES[key].scan(reader) if key else labelled_scan(reader)


def open_capture(domain: Domain, scene: str, weights: Checkpoint | None = None) -> Capture:
    """Opens a scene in metres. A scale that is given as a height is measured now, on the scan."""
    reader, given = _opened(domain, scene, weights)
    return _capture(_in_metres(reader, given) if given else reader, given)


def outline_capture(domain: Domain, scene: str, weights: Checkpoint | None = None) -> Capture:
    """Lists a scene's frames, `sources` and `notes`. If it has a scale, its lengths are guesses."""
    return _capture(*_opened(domain, scene, weights))


def _opened(
    domain: Domain, scene: str, weights: Checkpoint | None
) -> tuple[Reader[Any], Scale | None]:
    reader = reader_of(domain, scene).guessing()
    reader.weights = weights
    if not reader.stored_stream.frames:
        raise InputError(NO_POSE)
    if reader.has_own_unit and not reader.given_scale:
        raise no_scale(reader.folder, scene)
    return reader, reader.given_scale


def _capture(reader: Reader[Any], given: Scale | None) -> Capture:
    scale = (
        given.model_dump(exclude_none=True) | {"m_per_unit": reader.m_per_unit} if given else None
    )
    stream, scan = reader.stream, declared_scan(reader)
    sources = tuple(dict.fromkeys([*stream.sources, *scan.sources, *reader.up_sources]))
    facts = stream.notes + scan.notes, reader.corrections, stream.depth_origin, scale
    return Capture(stream.frames, sources, scan.read, *facts)


def _in_metres(reader: Reader[Any], given: Scale) -> Reader[Any]:
    def at(m_per_unit: float) -> Reader[Any]:
        require_plausible(m_per_unit * reader.typical_distance, m_per_unit, reader.folder)
        return reader.at_scale(m_per_unit)

    def scan_at(m_per_unit: float) -> Scan:
        return declared_scan(at(m_per_unit)).read()

    settings = reader.m_per_unit, given, reader.domain.tolerance_m, reader.folder
    return at(given.m_per_unit or scale_by_height(scan_at, *settings))
