"""Meshes like those that generators make, for the rendering benchmarks."""

from pathlib import Path

import numpy as np
from fast_simplification import simplify
from render_scenes import bumpy_sphere
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from trimesh.remesh import subdivide

from objecttwin.geometry.mesh import Mesh, join
from objecttwin.meshes import load_mesh

PARTS = 7


def real(path: Path) -> Mesh:
    return _unit_sized(load_mesh(path))


def procedural(triangles: int, seed: int) -> Mesh:
    """Lumpy parts that pass through each other, decimated: so triangles are irregular."""
    rng, ball = np.random.default_rng(seed), bumpy_sphere(2 * triangles // PARTS).mesh
    parts = []
    for _ in range(PARTS):
        waves = np.sin(ball.vertices @ rng.normal(0, 4, (3, 8)) + rng.uniform(0, 7, 8))
        lumpy = ball.vertices * (1 + 0.04 * waves.sum(axis=1, keepdims=True))
        turned = Rotation.from_quat(rng.normal(size=4)).apply(lumpy * rng.uniform(0.15, 1, 3))
        parts.append(Mesh(turned + rng.uniform(-0.5, 0.5, 3), ball.faces))
    whole = join(parts)
    return _unit_sized(Mesh(*simplify(whole.vertices, whole.faces, target_count=triangles)))


def subdivided(mesh: Mesh, triangles: int) -> Mesh:
    """Splits every face in four until there are at least so many."""
    while len(mesh.faces) < triangles:
        mesh = Mesh(*subdivide(mesh.vertices, mesh.faces))
    return mesh


def shuffled(mesh: Mesh) -> Mesh:
    """Puts the faces and the vertices in a random order."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(mesh.vertices))
    return Mesh(mesh.vertices[order], rng.permutation(np.argsort(order)[mesh.faces]))


def _unit_sized(mesh: Mesh) -> Mesh:
    """Centres a mesh, and gives its hull the area, and so the mean outline, of a 1 m ball."""
    middle = (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    scale = np.sqrt(4 * np.pi / ConvexHull(mesh.vertices).area)
    return Mesh((mesh.vertices - middle) * scale, mesh.faces)
