"""PLY meshes, with the properties that label a scan."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.assets.files.faults import (
    NO_TRIANGLES,
    POINT_CLOUD,
    SPLAT,
    BadMeshFile,
    blaming,
    check_counts,
    check_indices,
    damaged,
)
from objecttwin.assets.files.ply_records import Columns, Header, Lists, parse_header, read_columns
from objecttwin.assets.files.polygons import fan, triangle_counts
from objecttwin.assets.files.scanning import read_bytes
from objecttwin.geometry.mesh import Mesh

# Splats as 3D Gaussian Splatting writes them, and as SuperSplat compresses them.
_SPLAT_PROPERTIES = {"f_dc_0", "scale_0", "rot_0", "packed_position"}


@dataclass(frozen=True, eq=False)
class PlyMesh:
    """The file's own vertices, in order, and its polygons fanned into triangles.

    The properties are the scalar ones other than x, y and z: one value a vertex or a triangle.
    """

    mesh: Mesh
    vertex_properties: dict[str, NDArray[Any]]
    face_properties: dict[str, NDArray[Any]]


def read_ply(path: Path) -> PlyMesh:
    """Raises `InputError` for a file that is damaged or has no triangles."""
    with blaming(path):
        _, vertex, face = _read_tables(path)
        polygons = _polygons(face)
        counts = triangle_counts(polygons.sizes)
        return PlyMesh(
            Mesh(_take_positions(vertex), polygons.values[fan(polygons.sizes)]),
            vertex.scalars,
            {name: np.repeat(values, counts) for name, values in face.scalars.items()},
        )


def _read_tables(path: Path) -> tuple[Header, Columns, Columns]:
    raw = read_bytes(path)
    header = parse_header(raw)
    rows = {element.name: element.rows for element in header.elements}
    check_counts(vertices=rows.get("vertex", 0), triangles=rows.get("face", 0))
    if not rows.get("face"):
        names = {prop.name for element in header.elements for prop in element.properties}
        if rows.get("tristrips"):
            raise BadMeshFile("stores triangle strips. Export it with a list of faces.")
        if names & _SPLAT_PROPERTIES:
            raise BadMeshFile(SPLAT)
        raise BadMeshFile(POINT_CLOUD if rows.get("vertex") else NO_TRIANGLES)
    tables = read_columns(raw, header)
    vertex, face = tables.get("vertex", Columns()), tables["face"]
    if not vertex.scalars.keys() >= set("xyz"):
        raise damaged("its vertices have no x, y and z")
    check_indices(_polygons(face).values, rows["vertex"])
    return header, vertex, face


def _polygons(face: Columns) -> Lists:
    polygons = face.lists.get("vertex_indices") or face.lists.get("vertex_index")
    if polygons is None or polygons.values.dtype.kind == "f":
        raise damaged("its faces have no list of whole vertex_indices")
    if polygons.sizes.max() < 3:
        raise BadMeshFile(NO_TRIANGLES)
    return polygons


def _take_positions(vertex: Columns) -> NDArray[np.float64]:
    return np.stack([vertex.scalars.pop(axis) for axis in "xyz"], axis=1, dtype=np.float64)
