"""A scene's scan as a GLB, for drawing boxes on in any editor."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from objecttwin.captures import reader_of
from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.instances.boxes import SCAN_NAME, gltf_from_world
from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.geometry.camera import pixels_hit, project
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import transform_points
from objecttwin.meshes.appearance import Appearance, linear_from_srgb
from objecttwin.meshes.gltf.writing import Node, write_glb

_COLOR_FRAMES = 60
_UNSEEN_GRAY = 160


def write_scan_glb(domain: Domain, scene: str, path: Path) -> bool:
    """Writes the whole surface, y-up and in colour, and tells whether it is in metres.

    It needs no instances and no scale: it is in the capture's own unit, whatever `scale` says.
    """
    reader = reader_of(domain, scene).guessing()
    up, frames, mesh = reader.up, reader.stream.frames, reader.whole_surface().read()
    write_glb(path, [scan_node(mesh, up, frames, domain.tolerance_m, reader.m_per_unit)])
    return not reader.has_own_unit


def scan_node(
    mesh: Mesh, up: Floats, frames: list[Frame], tolerance_m: float, m_per_unit: float = 1
) -> Node:
    """Turns a surface in the world y-up, and colours it from the photographs."""
    mesh = mesh.select(np.ones(len(mesh.faces), bool))
    colors = _vertex_colors(mesh.vertices, evenly_spaced(frames, _COLOR_FRAMES), tolerance_m)
    turned = Mesh(mesh.vertices / m_per_unit, mesh.faces).transformed(gltf_from_world(up))
    return Node(SCAN_NAME, Appearance(turned, linear_from_srgb(colors)))


def _vertex_colors(vertices: Floats, frames: Sequence[Frame], tolerance_m: float) -> Pixels:
    """Colours each vertex as the first frame that sees it shows it."""
    colors = np.full((len(vertices), 3), _UNSEEN_GRAY, np.uint8)
    unseen = np.ones(len(vertices), bool)
    for frame in frames:
        depth_m, photograph = frame.read_depth().metres(), frame.read_color()
        color_intrinsics = frame.intrinsics_of_color(depth_m.shape, photograph.shape)
        rows = np.flatnonzero(unseen)
        points = transform_points(frame.camera_from_world, vertices[rows])
        inside, u, v = pixels_hit(frame.intrinsics, points, depth_m.shape)
        seen = inside[np.abs(depth_m[v, u] - points[inside, 2]) <= tolerance_m]
        in_color = transform_points(frame.color_from_world, vertices[rows[seen]])
        u, v = np.rint(project(color_intrinsics, in_color)).astype(int)
        height, width = photograph.shape[:2]
        colors[rows[seen]] = photograph[v.clip(0, height - 1), u.clip(0, width - 1)]
        unseen[rows[seen]] = False
    return colors
