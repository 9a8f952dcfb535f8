"""A scene's scan as a GLB, for drawing boxes on in any editor."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from objecttwin.captures import READERS
from objecttwin.captures.capture import Frame
from objecttwin.captures.instance_sources import evenly_spaced, whole_surface
from objecttwin.captures.scan_files import SCAN_NAME, gltf_from_world
from objecttwin.errors import InputError
from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.geometry.camera import NEAR_PLANE_M, project, resize_intrinsics
from objecttwin.geometry.transforms import transform_points
from objecttwin.study.domains import Domain

_COLOR_FRAMES = 60
_UNSEEN_GRAY = 160


def write_scan_glb(domain: Domain, scene: str, path: Path) -> None:
    """Write the whole surface, y-up, in metres and in colour. No instances need be declared."""
    import trimesh

    reader = READERS[domain.format](domain, scene)
    up, frames = reader.up, evenly_spaced(reader.stream.frames, _COLOR_FRAMES)
    mesh = whole_surface(reader).read()
    mesh = mesh.select(np.ones(len(mesh.faces), bool))
    # glTF's vertex colours are linear.
    linear = np.rint(255 * (_vertex_colors(mesh.vertices, frames, domain.tolerance_m) / 255) ** 2.2)
    vertices = transform_points(gltf_from_world(up), mesh.vertices)
    scan = trimesh.Trimesh(
        vertices, mesh.faces, vertex_colors=linear.astype(np.uint8), process=False
    )
    content = trimesh.Scene({SCAN_NAME: scan}).export(file_type="glb")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from error


def _vertex_colors(vertices: Floats, frames: Sequence[Frame], tolerance_m: float) -> Pixels:
    """Each vertex as the first frame that sees it shows it."""
    colors = np.full((len(vertices), 3), _UNSEEN_GRAY, np.uint8)
    unseen = np.ones(len(vertices), bool)
    for frame in frames:
        depth_m, photograph = frame.read_depth().metres(), frame.read_color()
        color_intrinsics = frame.color_intrinsics
        if color_intrinsics is None:
            color_intrinsics = resize_intrinsics(frame.intrinsics, depth_m.shape, photograph.shape)
        rows = np.flatnonzero(unseen)
        points = transform_points(frame.camera_from_world, vertices[rows])
        ahead = points[:, 2] > NEAR_PLANE_M
        rows, points = rows[ahead], points[ahead]
        u, v = np.rint(project(frame.intrinsics, points))
        seen = (u >= 0) & (u < depth_m.shape[1]) & (v >= 0) & (v < depth_m.shape[0])
        measured_m = depth_m[v[seen].astype(int), u[seen].astype(int)]
        seen[seen.copy()] = np.abs(measured_m - points[seen, 2]) <= tolerance_m
        u, v = np.rint(project(color_intrinsics, points[seen])).astype(int)
        height, width = photograph.shape[:2]
        colors[rows[seen]] = photograph[v.clip(0, height - 1), u.clip(0, width - 1)]
        unseen[rows[seen]] = False
    return colors
