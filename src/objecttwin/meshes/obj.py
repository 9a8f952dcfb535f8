"""Wavefront OBJ, and its material libraries."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Integers
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes import mtl
from objecttwin.meshes.appearance import (
    NO_MATERIAL,
    Appearance,
    Material,
    Model,
    linear_from_srgb,
    uvs_from_bottom_left,
)
from objecttwin.meshes.faults import (
    MANY_ZEROS,
    NO_TRIANGLES,
    POINT_CLOUD,
    ZERO_TAIL,
    BadMeshFile,
    check_counts,
    check_indices,
    damaged,
)
from objecttwin.meshes.normals import directions
from objecttwin.meshes.obj_lines import ObjLines, Rows, statements
from objecttwin.meshes.polygons import triangle_counts, triangulate
from objecttwin.meshes.scanning import (
    decode_name,
    locate_all,
    read_bytes,
)

# What Blender writes for faces with no material.
_NO_MATERIAL_NAME = re.compile(r"|None(\.\d+)?|\(null\)")


def read_model(path: Path, *, painted: bool, finished: bool = False) -> Model:
    raw = read_bytes(path)
    if raw.endswith(bytes(MANY_ZEROS)):
        raise damaged(ZERO_TAIL)
    lines = ObjLines(raw)
    vertex_lines, face_lines = lines.positions(b"v"), lines.positions(b"f")
    check_counts(vertices=len(vertex_lines), triangles=len(face_lines))
    if not len(face_lines):
        is_cloud = len(vertex_lines) and not lines.names(b"l")
        raise BadMeshFile(POINT_CLOUD if is_cloud else NO_TRIANGLES)
    vertices, faces = lines.rows(b"v", np.float64), lines.rows(b"f", np.int64)
    if (vertices.sizes < 3).any() or len(vertices.fields) != len(vertices.numbers):
        raise damaged("a vertex does not have three coordinates")
    # Some exporters write loose edges as faces of two corners, but they finish the line.
    if faces.sizes[-1] < 3 and not raw.endswith((b"\n", b"\r")):
        raise damaged("its last face has fewer than three corners")
    positions = _columns(vertices, 0, 3)
    corner_lines = np.repeat(face_lines, faces.sizes)
    indices = _from_zero(faces.numbers[faces.fields], corner_lines, vertex_lines)
    check_indices(indices, len(positions))
    corners = triangulate(positions, indices, faces.sizes)
    surface = Appearance(Mesh(positions, indices[corners].astype(np.int32)))

    triangle_lines = np.repeat(face_lines, triangle_counts(faces.sizes))
    if painted:
        uvs = _uvs(lines, faces, corner_lines)
        surface = replace(
            _with_materials(surface, path, lines, triangle_lines, finished),
            vertex_colours=_colours(vertices),
            corner_uvs=None if uvs is None else uvs[corners],
        )
    if finished:
        normals, uvs = _normals(lines, faces, corner_lines), surface.corner_uvs
        surface = replace(
            surface,
            normals=None if normals is None else normals[corners],
            uv_sets=None if uvs is None else uvs[:, :, None],
        )
    # Maya and 3ds Max write each object as a group.
    names = [(-1, ""), *(lines.names(b"o") or lines.names(b"g"))]
    starts = np.searchsorted(triangle_lines, [line for line, _ in names])
    counts = np.diff(starts, append=len(triangle_lines)).tolist()
    parts = [(name, count) for (_, name), count in zip(names, counts, strict=True) if count]
    return Model(surface.without_unused_vertices(), parts)


def companions(path: Path) -> list[Path]:
    lists = re.findall(rb"\n(?i:mtllib) ([^\n]*)", statements(read_bytes(path)))
    libraries = _libraries(path, [decode_name(names) for names in lists])
    return [*libraries, *(file for library in libraries for file in mtl.textures(path, library))]


def _libraries(path: Path, lists: list[str]) -> list[Path]:
    # One line may name several files, and a name may hold spaces.
    names = [name for line in lists for name in re.split(r'(?i)(?<=\.mtl)"? +', line)]
    return locate_all(path, [name.strip('"') for name in names])


def _columns(rows: Rows, first: int, last: int) -> Floats:
    """Gives those fields of each line, NaN where it is shorter."""
    starts = np.cumsum(rows.sizes) - rows.sizes
    table = np.full((len(starts), last - first), np.nan)
    for column in range(first, last):
        present = rows.sizes > column
        table[present, column - first] = rows.numbers[starts[present] + column]
    return table


def _from_zero(indices: Integers, used_on: Integers, defined_on: Integers) -> Integers:
    """Renumbers from 0. OBJ counts from 1, or back from the last element defined above the use."""
    if indices.size and indices.min() < 0:
        return np.where(indices < 0, indices + np.searchsorted(defined_on, used_on), indices - 1)
    return indices - 1


def _colours(vertices: Rows) -> Floats32 | None:
    return linear_from_srgb(_columns(vertices, 3, 6)) if (vertices.sizes >= 6).any() else None


def _uvs(lines: ObjLines, faces: Rows, corner_lines: Integers) -> Floats32 | None:
    """Reads one (u, v) a polygon corner, or None if it cannot: geometry stands without them."""
    try:
        table = np.nan_to_num(_columns(lines.rows(b"vt", np.float64), 0, 2))
    except BadMeshFile:
        return None
    following = np.minimum(faces.fields + 1, len(faces.numbers) - 1)
    numbers = np.where(faces.paired[following], faces.numbers[following], 0)
    indices = _from_zero(numbers, corner_lines, lines.positions(b"vt"))
    known = (indices >= 0) & (indices < len(table))
    if not known.any():
        return None
    return uvs_from_bottom_left(table[np.where(known, indices, 0)] * known[:, None])


def _normals(lines: ObjLines, faces: Rows, corner_lines: Integers) -> Floats32 | None:
    """Reads one normal a polygon corner, or None if it cannot."""
    try:
        table = directions(_columns(lines.rows(b"vn", np.float64), 0, 3))
    except BadMeshFile:
        return None
    # In v/vt/vn and v//vn alike, it is a corner's last number, and is not the texture's.
    last = np.append(faces.fields[1:], len(faces.numbers)) - 1
    numbers = np.where((last > faces.fields) & ~faces.paired[last], faces.numbers[last], 0)
    indices = _from_zero(numbers, corner_lines, lines.positions(b"vn"))
    known = (indices >= 0) & (indices < len(table))
    return table[np.where(known, indices, 0)] * known[:, None] if known.any() else None


def _with_materials(
    surface: Appearance, path: Path, lines: ObjLines, triangle_lines: Integers, finished: bool
) -> Appearance:
    uses = lines.names(b"usemtl")
    if not uses:
        return surface
    numbers = {name: at for at, name in enumerate(dict.fromkeys(name for _, name in uses))}
    defined: dict[str, Material] = {}
    lists = [names for _, names in lines.names(b"mtllib")]
    for library in _libraries(path, lists):
        defined = mtl.materials(path, library, finished) | defined
    for name in numbers.keys() - defined.keys():
        if lists and not _NO_MATERIAL_NAME.fullmatch(name):
            defined[name] = Material(lacks=f"the library with the material {name!r}")
    in_force = np.array([NO_MATERIAL, *(numbers[name] for _, name in uses)], np.int32)
    return replace(
        surface,
        face_materials=in_force[np.searchsorted([line for line, _ in uses], triangle_lines)],
        materials=tuple(defined.get(name, Material()) for name in numbers),
    )
