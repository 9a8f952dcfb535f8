"""`boxes`: instances cut from an unlabelled scan by boxes, drawn or listed in a sheet."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Instance, Scan
from objecttwin.captures.domains import Domain
from objecttwin.captures.instances.boxes.owners import face_owners
from objecttwin.captures.instances.boxes.shapes import (
    BELOW_M,
    Box,
    above_m,
    face_extents,
    faces_near,
    fit_ground,
    outside_m,
)
from objecttwin.captures.instances.boxes.sheet import Entry, is_sheet, scene_rows, sheet_entries
from objecttwin.captures.instances.scene_files import scene_file, scene_files
from objecttwin.captures.labels import label_of
from objecttwin.captures.reader import Deferred, InstanceSource, Reader, mesh_sources
from objecttwin.formats.fields import AnyCase, Positive, StudyPath
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose, invert, transform_points, upright_from
from objecttwin.meshes import load_named_meshes

# What the exported scan is called, so that it can be told from the boxes drawn on it.
SCAN_NAME = "scan"
_SUFFIXES = (".glb", ".gltf", ".obj")
_CLEARANCE_SHARE = 0.3  # of the tolerance, by default
_MOST_TRIANGLES = 1000
_SAMPLES = 2000


class BoxKeys(Domain):
    """Instances from boxes round them."""

    boxes: StudyPath | None = None
    """A sheet of boxes, or a folder of drawn ones as `SCENE.glb`, `.gltf` or `.obj`, in place of
    labels."""
    box_cut: Annotated[Literal["surface"], AnyCase] | None = None
    """`surface` has drawn boxes cut as a sheet's are, leaving walls and neighbours alone. By
    default, the smallest box takes all that it holds."""
    support_clearance_m: Positive | None = None
    """What lies this near the floor or bench under a box is cut away with it. By default, 0.3
    times `tolerance_m`."""


def gltf_from_world(up: Floats) -> Floats:
    """Gives the turn into the y-up frame in which a scan is exported and boxes are drawn."""
    return compose(invert(upright_from((0, 1, 0))), upright_from(up))


class Drawing(NamedTuple):
    """How the scan that boxes were drawn on stands to the one that they now cut."""

    m_per_unit: float = 1
    is_fused_anew: bool = False  # at another scale, and so with other voxels and another reach


_AS_EXPORTED = Drawing()


def boxed_instances(
    path: Path, scan: Mesh, up: Floats, clearance_m: float, drawing: Drawing = _AS_EXPORTED
) -> list[Instance]:
    """Gives each triangle to the smallest box that holds its centre and does not stand on it."""
    points = transform_points(gltf_from_world(up), scan.vertices)
    boxes = _read_boxes(path, Mesh(points, scan.faces), drawing)
    low, high = face_extents(points, scan.faces)
    free = np.ones(len(scan.faces), bool)
    instances = []
    for box in sorted(boxes, key=lambda box: (box.volume_m3, box.name)):
        faces = faces_near(box, low, high, BELOW_M)
        triangles = points[scan.faces[faces]]
        inside = free[faces] & (outside_m(box.planes, triangles.mean(axis=1)) <= 0)
        ground = fit_ground(box, triangles, clearance_m)
        if ground is not None:
            inside &= above_m(ground, triangles).max(axis=1) > clearance_m
        piece = scan.select(faces[inside])
        if not piece.has_area:
            raise InputError(
                f"{path}: the box {box.name} holds nothing of the scan but what it stands on. Draw "
                "it round an object of the exported scan or delete it, and export with +Y up."
            )
        free[faces[inside]] = False
        instances.append(Instance(box.name, label_of(box.name), piece))
    return sorted(instances, key=lambda instance: instance.id)


def separated_scan(
    path: Path, entries: list[Entry], scan: Mesh, up: Floats, clearance_m: float, slack_m: float
) -> Scan:
    """Gives each box its own object's surface. A faulty or empty one is left out, with a note."""
    boxes = sorted((one.box for one in entries if one.box), key=lambda box: box[:2])
    owners = face_owners(scan.transformed(gltf_from_world(up)), boxes, clearance_m, slack_m)
    numbers = {box.name: number for number, box in enumerate(boxes)}
    instances, notes = [], []
    for where, name, label, box, fault in entries:
        piece = scan.select(owners == numbers[name] if box else np.zeros(0, np.int32))
        if box and not piece.has_area:
            fault = (
                f"the box {name} holds nothing of the scan but floor, wall or another box's "
                "object. Move it or delete it."
            )
        reason = fault and f"{where}: {fault}"
        notes += [reason] if reason else []
        if name:
            instances.append(Instance(name, label or label_of(name), piece, left_out=reason))
    if len(notes) == len(entries):
        fix = (
            "Give them in the cameras' world and unit." if is_sheet(path) else "Export with +Y up."
        )
        raise InputError(f"{path}: no box gives an object. {fix} The first fault is in {notes[0]}")
    return Scan(sorted(instances, key=lambda one: one.id), up, scan, notes=tuple(notes))


def _read_boxes(path: Path, scan: Mesh, drawing: Drawing) -> list[Box]:
    boxes: list[Box] = []
    for name, drawn in load_named_meshes(path):
        mesh = Mesh(drawn.vertices * drawing.m_per_unit, drawn.faces)
        if not name.strip() or any(box.name == name for box in boxes):
            fault = f"two boxes are named {name}" if name.strip() else "a box has no name"
            raise InputError(f"{path}: {fault}. Give each its own, such as chair_1 and chair_2.")
        if label_of(name) != SCAN_NAME:
            boxes.append(_box(path, name, mesh))
            continue
        now = scan.select(np.ones(len(scan.faces), bool))
        moved_m = (_surfaces_apart_m if drawing.is_fused_anew else _bounds_apart_m)(mesh, now)
        if moved_m > 0.005:
            raise InputError(
                f"{path}: the scan in it lies up to {moved_m:.3f} m from where it was exported, so "
                "the boxes would miss. Leave the scan in place, and export with +Y up."
            )
    if not boxes:
        raise InputError(f"{path}: holds no box. Add a named cube round each object.")
    return boxes


def _bounds_apart_m(first: Mesh, second: Mesh) -> float:
    ends = (end(first.vertices, 0) - end(second.vertices, 0) for end in (np.min, np.max))
    return float(max(abs(one).max() for one in ends))


def _surfaces_apart_m(first: Mesh, second: Mesh) -> float:
    """Measures how far most of the smaller of two fused surfaces is from the other.

    Within a voxel, it gives 0.
    """
    from scipy.spatial import KDTree

    apart_m, voxels_m = [], []
    for one, other in ((first, second), (second, first)):
        a, b, _ = one.vertices[one.faces[:: 1 + len(one.faces) // _SAMPLES]].swapaxes(0, 1)
        apart_m.append(np.quantile(KDTree(other.vertices).query(a)[0], 0.8))
        voxels_m.append(np.quantile(np.sqrt(((a - b) ** 2).sum(axis=1)), 0.8))
    return float(min(apart_m)) if min(apart_m) > max(voxels_m) else 0.0


def _box(path: Path, name: str, mesh: Mesh) -> Box:
    from scipy.spatial import ConvexHull, QhullError

    fault = InputError(
        f"{path}: the object {name} is no box. Keep one cube, or other convex solid, to an "
        f"object, and leave the scan out or named {SCAN_NAME}."
    )
    if len(mesh.faces) > _MOST_TRIANGLES:
        raise fault
    try:
        hull = ConvexHull(mesh.vertices)
    except QhullError:
        raise fault from None
    depth_m = -outside_m(hull.equations, mesh.vertices[mesh.faces].mean(axis=1)).min()
    if depth_m > 0.01 * np.ptp(mesh.vertices, axis=0).max():
        raise fault
    return Box(round(hull.volume, 9), name, mesh.vertices[hull.vertices], hull.equations)


def _scan(reader: Reader[BoxKeys]) -> Deferred[Scan]:
    domain, sheet = reader.domain, _sheet(reader)
    path = sheet or scene_file(reader, "boxes", _SUFFIXES)
    rows, notes = scene_rows(sheet, reader) if sheet else ([], ())
    surface = reader.whole_surface()
    clearance_m = domain.support_clearance_m or _CLEARANCE_SHARE * domain.tolerance_m

    def read() -> Scan:
        up, mesh = reader.up, surface.read()
        drawing = Drawing(reader.m_per_unit, reader.has_own_unit and not reader.mesh_path())
        if sheet:
            entries = sheet_entries(sheet, rows, up, gltf_from_world(up), reader.m_per_unit)
        elif domain.box_cut:
            drawn = _read_boxes(path, mesh.transformed(gltf_from_world(up)), drawing)
            entries = [Entry(path.name, box.name, "", box) for box in drawn]
        else:
            return Scan(boxed_instances(path, mesh, up, clearance_m, drawing), up, mesh)
        return separated_scan(path, entries, mesh, up, clearance_m, domain.tolerance_m)

    return Deferred(surface.sources + mesh_sources([path]), read, notes)


def _sheet(reader: Reader[BoxKeys]) -> Path | None:
    path = reader.domain.boxes
    return path if path and is_sheet(path) else None


def _watched_paths(reader: Reader[BoxKeys]) -> list[Path]:
    return [sheet] if (sheet := _sheet(reader)) else scene_files(reader, "boxes", _SUFFIXES)


# Open3D fuses a scene that has no mesh.
INSTANCE_SOURCE = InstanceSource(BoxKeys, _watched_paths, _scan, extras=("open3d",))
