"""An asset as a glTF node, where it was scored."""

from dataclasses import replace

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material
from objecttwin.meshes.gltf.writing import Node

_GREY = (0.5, 0.5, 0.5, 1.0)


def placed_node(name: str, surface: Appearance, gltf_from_asset: Floats) -> Node:
    """The placement goes into the vertices, since a node cannot hold a shear.

    The node keeps the translation to the middle of the mesh's base, which also keeps single
    precision enough in a world whose origin is far away.
    """
    vertices_m = surface.mesh.transformed(gltf_from_asset).vertices
    low_m, high_m = vertices_m.min(axis=0), vertices_m.max(axis=0)
    origin_m = (low_m + high_m) / 2
    origin_m[1] = low_m[1]
    faces, uvs = surface.mesh.faces, surface.corner_uvs
    x, y, z = gltf_from_asset[:3, :3]
    if (np.cross(x, y) * z).sum() < 0:  # a reflection would turn the faces inside out
        faces, uvs = faces[:, ::-1], None if uvs is None else uvs[:, ::-1]
    surface = replace(surface, mesh=Mesh(vertices_m - origin_m, faces), corner_uvs=uvs)
    return Node(name, _all_painted(surface), tuple(origin_m.tolist()))


def _all_painted(surface: Appearance) -> Appearance:
    """A face with no material would get glTF's default, a one-sided metal."""
    plain = Material(_GREY) if surface.vertex_colours is None else Material()
    numbers = surface.face_materials
    if numbers is None:
        numbers = np.full(len(surface.mesh.faces), NO_MATERIAL, np.int32)
    numbers = np.where(numbers == NO_MATERIAL, len(surface.materials), numbers)
    return replace(surface, face_materials=numbers, materials=(*surface.materials, plain))
