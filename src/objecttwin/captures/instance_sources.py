"""Where a scene's instances come from: the data set's labels, predictions, or boxes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Scan, evenly_spaced, whole_files
from objecttwin.captures.folders import matches
from objecttwin.captures.fusion import fuse
from objecttwin.captures.predictions import predicted_instances, read_index
from objecttwin.captures.reader import Deferred, Reader
from objecttwin.captures.scan_files import mesh_sources, watched_with
from objecttwin.geometry.mesh import Mesh

_SUFFIXES = {"predictions": (".txt", ".npy"), "boxes": (".glb", ".gltf", ".obj")}
# Defaults, as shares of the domain's tolerance, so that they suit a room and a tabletop alike.
_VOXEL_SHARE = 0.4
_CLEARANCE_SHARE = 0.3


def declared_scan(reader: Reader[Any]) -> Deferred[Scan]:
    if reader.domain.predictions:
        return _from_predictions(reader)
    return _from_boxes(reader) if reader.domain.boxes else reader.labelled_scan()


def whole_surface(reader: Reader[Any]) -> Deferred[Mesh]:
    """The scene's mesh, or else one fused from its depth."""
    if stored := reader.scene_mesh():
        return stored
    settings = reader.domain.fusion
    frames = evenly_spaced(reader.stream.frames, settings.max_frames)
    voxel_m = settings.voxel_m or _VOXEL_SHARE * reader.domain.tolerance_m
    return Deferred(
        tuple(source for frame in frames for source in frame.sources),
        lambda: fuse(reader.folder, frames, voxel_m, settings.max_depth_m),
    )


def watched_instance_files(reader: Reader[Any]) -> list[Path]:
    pattern = reader.mesh_pattern()
    paths = matches(reader.folder, pattern) if pattern else []
    for key in _SUFFIXES:
        paths += _scene_files(reader, key) if getattr(reader.domain, key) else []
    for index in [path for path in paths if path.suffix.lower() == ".txt"]:
        with suppress(InputError):
            paths += [entry.path for entry in read_index(index, reader.domain.min_score)]
    return watched_with(paths)


def _scene_files(reader: Reader[Any], key: str) -> list[Path]:
    """The files named for this scene in the key's folder. The key may name the file itself."""
    place, scene = getattr(reader.domain, key), reader.scene_key(reader.scene)
    return [
        path
        for path in ([place] if place.is_file() else matches(place, "*.*"))
        if path.suffix.lower() in _SUFFIXES[key] and reader.scene_key(path.stem) == scene
    ]


def _scene_file(reader: Reader[Any], key: str) -> Path:
    paths = _scene_files(reader, key)
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} are both this scene's {key}. Remove one.")
    if not paths:
        names = " or ".join(f"{reader.scene}{suffix}" for suffix in _SUFFIXES[key])
        raise InputError(
            f"{getattr(reader.domain, key)}: no {names} there. Check `{key}`, the folder of "
            "one such file a scene."
        )
    return paths[0]


def _from_predictions(reader: Reader[Any]) -> Deferred[Scan]:
    path, up = _scene_file(reader, "predictions"), reader.up
    surface = reader.scene_mesh()
    if not surface or surface.sources[0].path.suffix.lower() != ".ply":
        raise InputError(
            f"{path}: masks index a PLY's vertices. Set `mesh` to the one they are for."
        )
    entries = read_index(path, reader.domain.min_score) if path.suffix.lower() == ".txt" else []
    for entry in entries:
        if not entry.path.is_file():
            raise InputError(f"{entry.path}: no such mask, though {path} lists it. Restore it.")

    def read() -> Scan:
        mesh = surface.read()
        return Scan(predicted_instances(path, mesh, reader.domain), up, mesh)

    return Deferred(surface.sources + whole_files([path, *(e.path for e in entries)]), read)


def _from_boxes(reader: Reader[Any]) -> Deferred[Scan]:
    path, up, surface = _scene_file(reader, "boxes"), reader.up, whole_surface(reader)
    clearance_m = reader.domain.support_clearance_m or _CLEARANCE_SHARE * reader.domain.tolerance_m

    def read() -> Scan:
        from objecttwin.captures.boxes import boxed_instances

        mesh = surface.read()
        return Scan(boxed_instances(path, mesh, up, clearance_m), up, mesh)

    return Deferred(surface.sources + mesh_sources([path]), read)
