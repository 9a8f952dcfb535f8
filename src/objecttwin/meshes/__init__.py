"""Reading mesh files, whichever their format."""

import os
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from types import ModuleType

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes import obj, ply, stl
from objecttwin.meshes.appearance import Appearance, Model
from objecttwin.meshes.faults import NO_TRIANGLES, NON_FINITE, BadMeshFile, blaming, telling_kind
from objecttwin.meshes.gltf import scene
from objecttwin.meshes.kinds import LFS_POINTER
from objecttwin.meshes.scanning import read_bytes

# Each has `read_model` and `companions`.
_READERS = {".glb": scene, ".gltf": scene, ".obj": obj, ".ply": ply, ".stl": stl}
MESH_SUFFIXES = tuple(_READERS)

# Within single precision's range, fourth moments neither overflow nor vanish in double precision.
_SINGLE = np.finfo(np.float32)
# What rounding leaves of collinear points, as a share of the squared extent.
_LEAST_AREA_SHARE = 1e-12
_FACES_AT_A_TIME = 2048


def load_mesh(path: str | os.PathLike[str]) -> Mesh:
    """Loads the triangles of a GLB, glTF, OBJ, PLY or STL file, with node transforms applied.

    `.vertices` is (n, 3) float64, in the file's own coordinates, and holds only the vertices that
    faces use. `.faces` is (m, 3) int32. A file with no usable surface raises `InputError`, whose
    message is the path, a colon and the reason.
    """
    return _load(Path(path), painted=False).surface.mesh


def load_appearance(path: str | os.PathLike[str], *, finished: bool = False) -> Appearance:
    """Loads the mesh of `load_mesh`, with its colours and textures.

    `finished` adds what only export needs: normals, tangents and the materials in full. A fault in
    those loses them, and not the surface.
    """
    return _load(Path(path), painted=True, finished=finished).surface


def load_model(path: Path, *, painted: bool) -> Model:
    """Loads the surface, plain or with all that export keeps, and its nodes' or objects' names."""
    return _load(path, painted=painted, finished=painted)


def load_named_meshes(path: str | os.PathLike[str]) -> list[tuple[str, Mesh]]:
    """Loads the mesh of `load_mesh` by glTF node or OBJ object, in the file's order.

    Names may repeat. What has no name, such as a whole PLY or STL file, is named "".
    """
    model = _load(Path(path), painted=False)
    mesh = model.surface.mesh
    parts = model.parts or [("", len(mesh.faces))]
    ends = accumulate(count for _, count in parts)
    return [
        (name, mesh.select(np.arange(end - count, end, dtype=np.int32)))
        for (name, count), end in zip(parts, ends, strict=True)
    ]


def companion_files(path: Path) -> list[Path]:
    """Lists the other files that an asset refers to and may read, present or not, in its order."""
    with suppress(InputError), blaming(path):
        return [file for file in dict.fromkeys(_reader(path).companions(path)) if file != path]
    return []


def refuse_placeholder(path: Path) -> None:
    head = read_bytes(path, 64)
    if not head:
        raise BadMeshFile("is empty. Export or copy it again.")
    if head.startswith(b"version https://git-lfs"):
        raise BadMeshFile(LFS_POINTER)


def _reader(path: Path) -> ModuleType:
    if path.suffix.lower() not in _READERS:
        raise BadMeshFile(
            f"is of a kind that is not read. Export it as one of {', '.join(MESH_SUFFIXES)}."
        )
    return _READERS[path.suffix.lower()]


def _load(path: Path, *, painted: bool, finished: bool = False) -> Model:
    with blaming(path), telling_kind(path):
        refuse_placeholder(path)
        model = _reader(path).read_model(path, painted=painted, finished=finished)
        check_surface(model.surface.mesh)
        return model


def check_surface(mesh: Mesh) -> None:
    if not len(mesh.faces):
        raise BadMeshFile(NO_TRIANGLES)
    low, high = np.array([(axis.min(), axis.max()) for axis in mesh.vertices.T]).T
    if not (np.abs([low, high]) <= _SINGLE.max).all():
        raise BadMeshFile(NON_FINITE)
    needed = max(_LEAST_AREA_SHARE * ((high - low) ** 2).sum(), float(_SINGLE.tiny))
    for start in range(0, len(mesh.faces), _FACES_AT_A_TIME):
        normals = Mesh(mesh.vertices, mesh.faces[start : start + _FACES_AT_A_TIME]).area_normals()
        needed -= np.sqrt((normals * normals).sum(axis=1)).sum()
        if needed < 0:
            return
    raise BadMeshFile("has no area: its triangles are points or lines. Export it again.")
