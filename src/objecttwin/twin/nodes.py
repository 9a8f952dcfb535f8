"""The twin's glTF nodes: each asset where it was scored, and the rest of the scene's scan."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.captures import FORMATS, declared_scan, is_lifted, parse_domain, reader_of
from objecttwin.captures.capture import Scan
from objecttwin.captures.domains import Domain
from objecttwin.captures.scale import with_scale
from objecttwin.captures.scan_export import scan_node
from objecttwin.formats.job_names import job_name
from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material
from objecttwin.meshes.gltf.writing import Node
from objecttwin.twin.scored import Scored

_GREY = (0.5, 0.5, 0.5, 1.0)
_SAME_M = 1e-7
_MAX_SAMPLES = 500_000


def placed_node(name: str, surface: Appearance, gltf_from_asset: Floats) -> Node:
    """Makes an asset's node. The placement goes into the vertices, as a node holds no shear.

    The node keeps the translation to the middle of the mesh's base, which also keeps single
    precision enough in a world whose origin is far away.
    """
    surface = surface.transformed(gltf_from_asset)
    vertices_m = surface.mesh.vertices
    low_m, high_m = vertices_m.min(axis=0), vertices_m.max(axis=0)
    origin_m = (low_m + high_m) / 2
    origin_m[1] = low_m[1]
    surface = replace(surface, mesh=Mesh(vertices_m - origin_m, surface.mesh.faces))
    return Node(name, _all_painted(surface), tuple(origin_m.tolist()))


def _all_painted(surface: Appearance) -> Appearance:
    """Gives every face a material, since glTF's default is a one-sided metal."""
    plain = Material(_GREY) if surface.vertex_colours is None else Material()
    numbers = surface.face_materials
    if numbers is None:
        numbers = np.full(len(surface.mesh.faces), NO_MATERIAL, np.int32)
    numbers = np.where(numbers == NO_MATERIAL, len(surface.materials), numbers)
    return replace(surface, face_materials=numbers, materials=(*surface.materials, plain))


def raw_capture(scored: Scored, domain_name: str, scene: str) -> Domain:
    """Gives the domain as the scene was frozen from it, if its files are here and unchanged."""
    link = scored.chain.links[job_name("freeze", domain_name, scene)]
    locate, place = scored.locator(link), f"{domain_name}/{scene}"
    domain = parse_domain(link.task["capture"])
    if FORMATS[domain.format].is_frozen:
        raise InputError(
            f"--with-scan needs the raw capture, and {place} came as `format: frozen`. Leave the "
            "flag out, or export from a run on the raw capture."
        )
    for one in scored.chain.record(link.job)["sources"].values():
        path = locate(one["path"])
        if (found := digest_if_readable(path, one["offset"], one["size"])) != one["sha256"]:
            fault = (
                "has changed since freezing. Run the study again"
                if found
                else "is not here. If it has moved, name its study with --study"
            )
            raise InputError(f"--with-scan needs the raw capture of {place}, and {path} {fault}.")
    moved = {key: locate(str(value)) for key, value in domain if isinstance(value, Path)}
    m_per_unit = scored.index(domain_name, scene).m_per_unit
    return with_scale(domain.model_copy(update=moved), scene, m_per_unit)


def rest_of_scan(domain: Domain, scene: str, replaced: Mapping[str, Mesh]) -> Node | None:
    """Gives the scan without the `replaced` instances, or None if nothing is left."""
    reader = reader_of(domain, scene)
    if is_lifted(domain):  # its instances are not needed, and clicks would be segmented again
        scan = Scan([], reader.up, reader.whole_surface().read())
    else:
        scan = declared_scan(reader).read()
    stored = None if scan.scene_mesh else reader.scene_mesh()
    if whole := scan.scene_mesh or (stored and stored.read()):
        kept, marks_m = np.ones(len(whole.faces), bool), KDTree(_marks(whole))
        for piece in replaced.values():
            kept &= ~_faces_of(piece, whole, marks_m, domain.tolerance_m)
        parts = [whole.select(kept)]
    else:
        parts = [one.mesh for one in scan.instances if one.id not in replaced]
    if not any(len(part.faces) for part in parts):
        return None
    node = scan_node(join(parts), scan.up, reader.stream.frames, domain.tolerance_m)
    name = node.name
    while name in replaced:
        name += "_"
    return placed_node(name, node.surface, np.eye(4))


def _faces_of(piece: Mesh, whole: Mesh, marks_m: KDTree, tolerance_m: float) -> Mask:
    """Finds the faces that the piece was cut from or, for a mesh of its own, that lie on it."""
    found = np.zeros(len(whole.faces), bool)
    same = marks_m.query_ball_point(_marks(piece), _SAME_M)
    if all(same):
        found[np.concatenate(same)] = True
        return found
    count = min(int(face_areas(piece).sum() / (tolerance_m / 8) ** 2) + 1, _MAX_SAMPLES)
    surface = KDTree(np.vstack([sample_surface(piece, count).points, piece.vertices]))
    is_near = np.isfinite(surface.query(whole.vertices, distance_upper_bound=tolerance_m / 2)[0])
    return np.asarray(is_near[whole.faces].all(axis=1))


def _marks(mesh: Mesh) -> Floats:
    """Gives a point for each face. Its centre alone would also fit a subdivision's middle face."""
    corners_m = mesh.vertices[mesh.faces]
    return np.hstack([corners_m.mean(axis=1), corners_m.min(axis=1)])
