"""The meshes and cameras of the rendering benchmarks."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, invert, unit

HEIGHT, WIDTH = 680, 1200
INTRINSICS = np.array([[600, 0, 599.5], [0, 600, 339.5], [0, 0, 1]])  # Replica's camera
VIEWS = 5


class Scene(NamedTuple):
    mesh: Mesh
    camera_from_world: Floats  # (VIEWS, 4, 4)


def smaller(step: int) -> tuple[Floats, int, int]:
    """Gives the intrinsics, height and width of an image that keeps every `step`-th pixel."""
    return INTRINSICS / [[step], [step], [1]], HEIGHT // step, WIDTH // step


def bumpy_sphere(triangles: int) -> Scene:
    """A ball of radius about 1 m, seen from all round, that covers an eighth of each image."""
    rings = round(np.sqrt(triangles / 4))
    polar, azimuth = np.meshgrid(
        np.linspace(0, np.pi, rings + 1), np.linspace(0, 2 * np.pi, 2 * rings + 1), indexing="ij"
    )
    ring = np.sin(polar)
    directions = np.stack([ring * np.cos(azimuth), ring * np.sin(azimuth), np.cos(polar)], axis=-1)
    radius_m = 1 + 0.05 * np.sin(9 * polar) * np.cos(7 * azimuth)
    vertices = (directions * radius_m[..., None]).reshape(-1, 3)
    return from_all_round(Mesh(vertices, _grid_faces(rings, 2 * rings)))


def from_all_round(mesh: Mesh) -> Scene:
    """Looks at the origin from where a ball of radius 1 m covers an eighth of each image."""
    radius_px = np.sqrt(HEIGHT * WIDTH / 8 / np.pi)
    distance_m = 1.02 * np.hypot(1, INTRINSICS[0, 0] / radius_px)
    poses = [_looking(-toward * distance_m, toward) for toward in _directions()]
    return Scene(mesh, np.array(poses))


def room(triangles: int) -> Scene:
    """A closed 6 x 5 x 3 m box with evenly divided walls, seen from inside."""
    cells = round(np.sqrt(triangles / 12))
    steps = np.linspace(-0.5, 0.5, cells + 1)
    a, b = (grid.ravel() for grid in np.meshgrid(steps, steps, indexing="ij"))
    walls = [
        Mesh(
            np.roll(np.stack([a, b, np.full_like(a, side)], axis=1), axis, axis=1) * [6, 5, 3],
            _grid_faces(cells, cells),
        )
        for axis in range(3)
        for side in (-0.5, 0.5)
    ]
    poses = [_looking(-toward, toward) for toward in _directions()]
    return Scene(join(walls), np.array(poses))


def _grid_faces(rows: int, columns: int) -> Indices:
    corner = (np.arange(rows)[:, None] * (columns + 1) + np.arange(columns)).reshape(-1, 1, 1)
    cell = np.array([[0, 1, columns + 1], [1, columns + 2, columns + 1]])
    return (corner + cell).reshape(-1, 3).astype(np.int32)


def _directions() -> Floats:
    azimuth = 0.3 + np.arange(VIEWS) * 2 * np.pi / VIEWS
    return unit(np.stack([np.cos(azimuth), np.sin(azimuth), np.linspace(-0.6, 0.2, VIEWS)], axis=1))


def _looking(position_m: Floats, forward: Floats) -> Floats:
    right = unit(np.cross(forward, [0, 0, 1]))
    return invert(affine(np.stack([right, np.cross(forward, right), forward], axis=1), position_m))
