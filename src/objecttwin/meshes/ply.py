"""PLY meshes, with the properties that label a scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import (
    Appearance,
    Material,
    Model,
    linear_from_srgb,
    uvs_from_bottom_left,
    with_texture,
)
from objecttwin.meshes.faults import (
    NO_TRIANGLES,
    NON_FINITE,
    POINT_CLOUD,
    BadMeshFile,
    blaming,
    check_counts,
    check_indices,
    check_not_zeroed,
    damaged,
    telling_kind,
)
from objecttwin.meshes.kinds import SPLAT
from objecttwin.meshes.normals import directions
from objecttwin.meshes.ply_records import Columns, Header, Lists, read_columns, read_header
from objecttwin.meshes.polygons import fan, triangle_counts, triangulate
from objecttwin.meshes.scanning import locate, locate_all, read_bytes, read_optional
from objecttwin.meshes.textures import whole_texture

# Splats as 3D Gaussian Splatting writes them, and as SuperSplat compresses them.
_SPLAT_PROPERTIES = {"f_dc_0", "scale_0", "rot_0", "packed_position"}
_COLOUR_NAMES = [("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue")]
_UV_NAMES = [("s", "t"), ("u", "v"), ("texture_u", "texture_v")]


@dataclass(frozen=True, eq=False)
class PlyMesh:
    """The file's own vertices, in order, and its polygons fanned into triangles.

    The properties are the scalar ones other than x, y and z: one value a vertex or a triangle.
    """

    mesh: Mesh
    vertex_properties: dict[str, NDArray[Any]]
    face_properties: dict[str, NDArray[Any]]


def read_ply(path: Path) -> PlyMesh:
    """Reads a scan. Raises `InputError` for a file that is damaged or has no triangles.

    A non-finite vertex that no face uses keeps its place in the list, moved onto the surface.
    """
    with blaming(path), telling_kind(path):
        _, vertex, face = _read_tables(path)
        sizes, indices = _polygons(face)
        by_triangle = face.scalars
        if (sizes != 3).any():
            indices, counts = indices[fan(sizes)], triangle_counts(sizes)
            by_triangle = {name: np.repeat(values, counts) for name, values in by_triangle.items()}
        mesh = Mesh(_take_positions(vertex), indices.reshape(-1, 3))
        if not np.isfinite(mesh.vertices).all():
            lost = np.asarray(~np.isfinite(mesh.vertices).all(axis=1))
            if lost[mesh.faces].any():
                raise BadMeshFile(NON_FINITE)
            mesh.vertices[lost] = mesh.vertices[mesh.faces[0, 0]]
        return PlyMesh(mesh, vertex.scalars, by_triangle)


def read_model(path: Path, *, painted: bool, finished: bool = False) -> Model:
    header, vertex, face = _read_tables(path)
    sizes, indices = _polygons(face)
    positions = _take_positions(vertex)
    corners = triangulate(positions, indices, sizes)
    mesh = Mesh(positions, indices[corners])
    if not painted:
        return Model(Appearance(mesh).without_unused_vertices())
    colours = _first_present(vertex, _COLOUR_NAMES)
    textures = [
        whole_texture(read_optional(locate(path, name)), repr(name)) for name in header.textures
    ]
    # MeshLab numbers each face's texture when there are several.
    numbers = face.scalars.get("texnumber", np.zeros(len(sizes))).clip(0, len(textures) - 1)
    surface = Appearance(
        mesh,
        None if colours is None else linear_from_srgb(colours),
        _corner_uvs(vertex, face, corners),
        np.repeat(numbers, triangle_counts(sizes)).astype(np.int32) if textures else None,
        tuple(
            with_texture(Material(), texture, repr(name))
            for texture, name in zip(textures, header.textures, strict=True)
        ),
    )
    if finished and (normals := _first_present(vertex, [("nx", "ny", "nz")])) is not None:
        surface = replace(surface, normals=directions(normals.astype(float))[mesh.faces])
    return Model(surface.without_unused_vertices())


def companions(path: Path) -> list[Path]:
    return locate_all(path, read_header(path).textures)


def _first_present(table: Columns, spellings: Sequence[Sequence[str]]) -> NDArray[Any] | None:
    for names in spellings:
        if table.scalars.keys() >= set(names):
            return np.stack([table.scalars[name] for name in names], axis=1)
    return None


def _corner_uvs(vertex: Columns, face: Columns, corners: Indices) -> Floats32 | None:
    polygons, listed = _polygons(face), face.lists.get("texcoord")
    if listed and np.array_equal(listed.sizes, 2 * polygons.sizes):
        return uvs_from_bottom_left(listed.values.reshape(-1, 2)[corners])
    uvs = _first_present(vertex, _UV_NAMES)
    return None if uvs is None else uvs_from_bottom_left(uvs[polygons.values[corners]])


def _read_tables(path: Path) -> tuple[Header, Columns, Columns]:
    header = read_header(path)
    rows = {element.name: element.rows for element in header.elements}
    check_counts(vertices=rows.get("vertex", 0), triangles=rows.get("face", 0))
    if not rows.get("face"):
        names = {prop.name for element in header.elements for prop in element.properties}
        if rows.get("tristrips"):
            raise BadMeshFile("stores triangle strips. Export it with a list of faces.")
        if names & _SPLAT_PROPERTIES:
            raise BadMeshFile(SPLAT)
        raise BadMeshFile(POINT_CLOUD if rows.get("vertex") else NO_TRIANGLES)
    tables = read_columns(read_bytes(path), header)
    vertex, face = tables.get("vertex", Columns()), tables["face"]
    if not vertex.scalars.keys() >= set("xyz"):
        raise damaged("its vertices have no x, y and z")
    check_indices(_polygons(face).values, rows["vertex"])
    # Zeros among the faces, which usually come last, put their rows out of step.
    if header.format != "ascii" and header.elements[-1].name == "vertex":
        given = np.flatnonzero(np.any(list(vertex.scalars.values()), axis=0))
        sizes, indices = _polygons(face)
        check_not_zeroed(indices[fan(sizes)], given.max(initial=-1) + 1)
    return header, vertex, face


def _polygons(face: Columns) -> Lists:
    polygons = face.lists.get("vertex_indices") or face.lists.get("vertex_index")
    if polygons is None or polygons.values.dtype.kind == "f":
        raise damaged("its faces have no list of whole vertex_indices")
    if polygons.sizes.max() < 3:
        raise BadMeshFile(NO_TRIANGLES)
    return polygons


def _take_positions(vertex: Columns) -> Floats:
    return np.stack([vertex.scalars.pop(axis) for axis in "xyz"], axis=1, dtype=np.float64)
