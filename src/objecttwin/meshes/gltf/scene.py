"""A glTF file's default scene as one surface."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.limits import MAX_PLACEMENTS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import mirrors, transform_points
from objecttwin.meshes.appearance import BY_CORNER, Appearance, Model, join_surfaces
from objecttwin.meshes.faults import NO_TRIANGLES, POINT_CLOUD, BadMeshFile, check_counts
from objecttwin.meshes.gltf.document import Document, Json, read_json, refusing_malformed
from objecttwin.meshes.gltf.finishes import with_directions
from objecttwin.meshes.gltf.nodes import Hierarchy
from objecttwin.meshes.gltf.paint import materials, paint
from objecttwin.meshes.gltf.primitives import POINTS, Primitive, declared_size, mode
from objecttwin.meshes.gltf.zeros import check_images
from objecttwin.meshes.kinds import SPLAT
from objecttwin.meshes.scanning import locate_all


def read_model(path: Path, *, painted: bool, finished: bool = False) -> Model:
    with refusing_malformed():
        document = Document(path)
        hierarchy = Hierarchy(document)
        shown = hierarchy.shown()
        check_declared(document, hierarchy, [at for at, _ in shown])
        primitives = cache(partial(primitives_of, document))
        by_name: dict[int, list[Appearance]] = defaultdict(list)
        first_users: dict[int | None, int] = {}  # nodes, by material
        for at, named in shown:
            for primitive in primitives(hierarchy.nodes[at]["mesh"]):
                by_name[named].append(place(document, hierarchy, at, primitive, painted, finished))
                if finished:
                    first_users.setdefault(primitive.json.get("material"), at)
        check_images(document)
        whole = join_surfaces([surface for part in by_name.values() for surface in part])
        parts = [
            (_name(document, hierarchy.nodes[at]), sum(len(s.mesh.faces) for s in part))
            for at, part in by_name.items()
        ]
        if not painted:
            return Model(whole, parts)
        listed = list(materials(document, finished=finished))
        for number, material in enumerate(listed):
            if number in first_users:  # a volume's thickness is in its node's own units
                world_from_node = hierarchy.world_from_node[first_users[number]]
                listed[number] = material.resized(world_from_node, "thicknessFactor")
        return Model(replace(whole, materials=tuple(listed)), parts)


def companions(path: Path) -> list[Path]:
    with refusing_malformed():
        described, _ = read_json(path)
        items = [*described.get("buffers", []), *(described.get("images") or [])]
        uris = [item["uri"] for item in items if isinstance(item, dict) and "uri" in item]
        names = [unquote(uri) for uri in uris if isinstance(uri, str) and uri[:5] != "data:"]
        return locate_all(path, names)


def primitives_of(document: Document, mesh_index: int) -> list[Primitive]:
    listed = document.item("meshes", mesh_index)["primitives"]
    return [Primitive(document, p) for p in listed if declared_size(document, p)[1]]


def check_declared(document: Document, hierarchy: Hierarchy, shown: list[int]) -> None:
    """Refuses a scene that is too large or has no surface, before any of its data is read."""
    vertices = triangles = placements = 0
    has_points = False
    for at in shown:
        listed = document.item("meshes", hierarchy.nodes[at]["mesh"])["primitives"]
        copies = hierarchy.copies(at)
        placements += len(listed)
        if placements > MAX_PLACEMENTS:
            raise BadMeshFile(
                f"places more than the {MAX_PLACEMENTS:,} primitives allowed. Join its meshes."
            )
        for primitive in listed:
            if any("gaussian_splatting" in name for name in primitive.get("extensions") or {}):
                raise BadMeshFile(SPLAT)
            has_points |= mode(primitive) == POINTS
            own_vertices, own_triangles = declared_size(document, primitive)
            vertices += copies * own_vertices
            triangles += copies * own_triangles
    check_counts(vertices=vertices, triangles=triangles)
    if not triangles:
        raise BadMeshFile(POINT_CLOUD if has_points else NO_TRIANGLES)


def place(
    document: Document,
    hierarchy: Hierarchy,
    at: int,
    primitive: Primitive,
    painted: bool,
    finished: bool = False,
) -> Appearance:
    node = hierarchy.nodes[at]
    weights = node.get("weights") or document.item("meshes", node["mesh"]).get("weights") or []
    surface = Appearance(Mesh(primitive.morphed("POSITION", 3, weights), primitive.faces))
    if painted:
        surface = paint(document, primitive, surface)
    if finished:
        surface = with_directions(primitive, weights, surface)
    if "skin" in node and primitive.has("JOINTS_0"):
        return surface.warped(partial(hierarchy.skinned, node["skin"], primitive))
    return _copied(surface, hierarchy.world_from_copies(at))


def _copied(surface: Appearance, world_from_copies: Floats) -> Appearance:
    copies, mesh = len(world_from_copies), surface.mesh
    if copies == 1:
        is_still = (world_from_copies == np.eye(4)).all()
        return surface if is_still else surface.transformed(world_from_copies[0])

    def repeated(values: NDArray[Any] | None) -> Any:
        if values is None:
            return None
        rows = np.repeat(values[None], copies, axis=0)
        return rows.reshape(-1, *values.shape[1:])

    faces = repeated(mesh.faces)
    by_copy = faces.reshape(copies, len(mesh.faces), 3)
    by_copy += (np.arange(copies, dtype=np.int32) * len(mesh.vertices))[:, None, None]
    by_corner = {name: repeated(getattr(surface, name)) for name in BY_CORNER}
    turned = np.repeat(mirrors(world_from_copies), len(mesh.faces))
    for corners in (faces, *by_corner.values()):
        if corners is not None:
            corners[turned] = corners[turned][:, ::-1]
    vertices = transform_points(world_from_copies[:, None], mesh.vertices).reshape(-1, 3)
    colours, numbers = repeated(surface.vertex_colours), repeated(surface.face_materials)
    whole = Appearance(Mesh(vertices, faces), colours, face_materials=numbers, **by_corner)
    if whole.normals is None:
        return whole
    return whole.carried(vertices, world_from_copies[:, :3, :3].repeat(len(mesh.vertices), axis=0))


def _name(document: Document, node: Json) -> str:
    return str(node.get("name") or document.item("meshes", node["mesh"]).get("name") or "")
