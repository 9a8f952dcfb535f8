"""Cutting instances out of a mesh that is labelled by vertex or by face, and naming them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_INSTANCES
from objecttwin.captures.capture import Instance
from objecttwin.geometry.arrays import Integers
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.ply import PlyMesh

UNLABELLED = -1
NO_INSTANCES = (
    "For a scan with no labels, set `clicks: clicks.csv` and run `objecttwin label`, or set "
    "`masks`, `boxes` or `predictions`."
)
# `chair_2`, or Blender's `chair.001`. A padded number, as in `obj_000006`, is part of the name.
_COPY_SUFFIX = re.compile(r"(?<=.)(_(0|[1-9][0-9]{0,2})|\.[0-9]{3})$")
_EMPTY = Mesh(np.zeros((0, 3)), np.zeros((0, 3), np.int32))


class NoInstances(InputError):
    """The scene has no instances yet. That stops a run, but its frames can be checked."""


def face_ids(mesh: Mesh, vertex_ids: Integers) -> Integers:
    """Gives each triangle the id that two of its corners share, or none."""
    a, b, c = (vertex_ids[corner] for corner in mesh.faces.T)
    return np.where((a == b) | (a == c), a, np.where(b == c, b, UNLABELLED))


def _refuse_too_many(path: Path, count: int) -> None:
    if count > MAX_INSTANCES:
        raise InputError(
            f"{path}: {count:,} instances, more than the {MAX_INSTANCES:,} allowed. Check "
            "that its labels are instance ids."
        )


def _faces_by_id(path: Path, ids: Integers) -> dict[int, Integers]:
    order = np.argsort(ids, kind="stable")
    ordered = ids[order]
    starts = np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))
    _refuse_too_many(path, len(starts))
    groups = zip(ordered[starts].tolist(), np.split(order, starts[1:]), strict=True)
    return {number: faces for number, faces in groups if number >= 0}


def cut(path: Path, mesh: Mesh, ids: Integers, declared: Iterable[int]) -> dict[int, Mesh]:
    """Cuts out the piece of each id, by id. `path` is where the ids came from.

    A `declared` id that no triangle has gets an empty piece, so that the inventory lists it.
    """
    groups = _faces_by_id(path, ids)
    pieces = {number: mesh.select(faces.astype(np.int32)) for number, faces in groups.items()}
    if not any(piece.has_area for piece in pieces.values()):
        raise InputError(f"{path}: gives no triangle to any instance. Check that it fits the mesh.")
    numbers = pieces.keys() | {number for number in declared if number >= 0}
    _refuse_too_many(path, len(numbers))
    return {number: pieces.get(number, _EMPTY) for number in sorted(numbers)}


def class_label(number: int, names: Mapping[int, str]) -> str:
    return names.get(number, f"class_{number}")


def label_of(instance_id: str) -> str:
    return _COPY_SUFFIX.sub("", instance_id)


def property_by_face(path: Path, ply: PlyMesh, name: str, fix: str) -> Integers:
    """Reads a face or vertex property of whole numbers, for each triangle."""
    values = ply.face_properties.get(name, ply.vertex_properties.get(name))
    if values is None:
        offered = ", ".join([*ply.vertex_properties, *ply.face_properties]) or "none"
        raise InputError(f"{path}: has no property {name}; it has {offered}. {fix}")
    if values.dtype.kind == "f" and not ((abs(values) < 2**62) & (values == values.round())).all():
        raise InputError(f"{path}: its property {name} is not all whole numbers. {fix}")
    numbers = values.astype(np.int64)
    return numbers if name in ply.face_properties else face_ids(ply.mesh, numbers)


def instances_from_properties(
    path: Path, ply: PlyMesh, id_name: str, class_name: str | None, names: Mapping[int, str]
) -> list[Instance]:
    """Cuts out the instances. Each takes its triangles' commonest class, or with none, its id."""
    ids = property_by_face(path, ply, id_name, "Check `instance_property`.")
    declared = () if id_name in ply.face_properties else np.unique(ply.vertex_properties[id_name])
    labels = {}
    if class_name:
        classes = property_by_face(path, ply, class_name, "Check `class_property`.")
        for number, faces in _faces_by_id(path, ids).items():
            found, counts = np.unique(classes[faces], return_counts=True)
            labels[number] = class_label(int(found[counts.argmax()]), names)
    return [
        Instance(
            str(number),
            labels.get(number, str(number)),
            piece,
            left_out="id 0 usually marks what is unlabelled" if number == 0 else None,
        )
        for number, piece in cut(path, ply.mesh, ids, map(int, declared)).items()
    ]
