"""Mesh files. Each format's reader is imported only when a file needs it."""

import os
from pathlib import Path

import numpy as np

from objecttwin.assets.files.faults import NO_TRIANGLES, BadMeshFile, blaming, check_indices
from objecttwin.geometry.mesh import Mesh

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")


def load_mesh(path: str | os.PathLike[str]) -> Mesh:
    """The file's triangles in its own coordinates, with node transforms applied."""
    path = Path(path)
    with blaming(path):
        if path.suffix.lower() == ".ply":
            from objecttwin.assets.files.ply import read_ply

            mesh = read_ply(path).mesh
        else:
            import trimesh

            path.stat()
            try:
                loaded = trimesh.load(path, force="mesh", process=False, skip_materials=True)
                mesh = Mesh(loaded.vertices, loaded.faces)
            except Exception as error:
                raise BadMeshFile("is not a readable mesh. Export it again.") from error
        if not len(mesh.faces):
            raise BadMeshFile(NO_TRIANGLES)
        check_indices(mesh.faces, len(mesh.vertices))
        mesh = mesh.select(np.ones(len(mesh.faces), bool))
        if not np.isfinite(mesh.vertices).all():
            raise BadMeshFile("has non-finite coordinates. Export it again.")
        if not mesh.area_normals().any():
            raise BadMeshFile("has no area. Export it again.")
        return mesh


def companion_files(path: Path) -> list[Path]:
    """The other files that this asset may refer to."""
    if path.suffix.lower() not in (".gltf", ".obj"):
        return []
    return sorted(p for p in path.parent.glob("*") if p.suffix.lower() in (".bin", ".mtl"))
