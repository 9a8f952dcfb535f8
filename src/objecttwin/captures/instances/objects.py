"""Labels that the user brings to any format: a mesh an instance, or one PLY with their ids."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Instance, Scan, whole_files
from objecttwin.captures.folders import find, find_one
from objecttwin.captures.labels import instances_from_properties, label_of
from objecttwin.captures.reader import Deferred, Reader, mesh_sources
from objecttwin.meshes import load_mesh
from objecttwin.meshes.ply import read_ply


def labelled_scan(reader: Reader[Any]) -> Deferred[Scan]:
    """Gives the instances of `objects` or `instance_property`, or else the format's own."""
    if patterns := reader.objects_patterns():
        return _from_objects(reader, patterns)
    if reader.domain.instance_property and (path := reader.mesh_path()):
        return _from_properties(reader, path)
    return reader.labelled_scan()


def _from_objects(reader: Reader[Any], patterns: dict[str | None, str]) -> Deferred[Scan]:
    surface = reader.scene_mesh()
    fix = "Check `objects`."
    paths = {name: find_one(reader.folder, one, fix) for name, one in patterns.items() if name}
    if len({*paths.values()}) < len(paths):
        twice = max(paths.values(), key=[*paths.values()].count)
        raise InputError(f"{twice}: is the scan of two instances, and lies in one place. {fix}")
    for path in find(reader.folder, patterns[None], fix) if None in patterns else ():
        if paths.setdefault(path.stem, path) != path:
            raise InputError(
                f"{paths[path.stem]} and {path} are both instance {path.stem}. Narrow "
                "`objects`, or rename one."
            )

    def read() -> Scan:
        meshes = {name: reader.in_world(load_mesh(path)) for name, path in paths.items()}
        instances = [Instance(name, label_of(name), mesh) for name, mesh in meshes.items()]
        return Scan(instances, reader.up, surface.read() if surface else None)

    return Deferred(mesh_sources([*paths.values()]) + (surface.sources if surface else ()), read)


def _from_properties(reader: Reader[Any], path: Path) -> Deferred[Scan]:
    def read() -> Scan:
        domain, ply = reader.domain, read_ply(path)
        ply = replace(ply, mesh=reader.in_world(ply.mesh))
        instances = instances_from_properties(
            path, ply, domain.instance_property, domain.class_property, domain.class_names
        )
        return Scan(instances, reader.up, ply.mesh)

    return Deferred(whole_files([path]), read)
