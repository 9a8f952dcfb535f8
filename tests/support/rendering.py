"""Meshes and cameras for the renderers' tests."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine


def centred_camera(height=48, width=64, focal_px=40.0, camera_from_world=None):
    intrinsics = np.array(
        [[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]]
    )
    pose = np.eye(4) if camera_from_world is None else camera_from_world
    return Camera(intrinsics, pose, height, width)


def random_camera(rng, distance_m, height=45, width=61):
    """Skewed, off centre and turned any way, with the origin about this far ahead."""
    fx, fy = rng.uniform(0.5, 1.2, 2) * width
    cx, cy = rng.uniform(0.3, 0.7, 2) * (width, height)
    intrinsics = np.array([[fx, rng.uniform(-5, 5), cx], [0, fy, cy], [0, 0, 1]])
    shift_m = rng.uniform(-0.3, 0.3, 3) + np.array([0, 0, distance_m])
    pose = affine(Rotation.from_quat(rng.normal(size=4)).as_matrix(), shift_m)
    return Camera(intrinsics, pose, height, width)


def rectangle(x_m, y_m, z_m, cells=1):
    """From -x to x and from -y to y, facing the camera."""
    steps = np.arange(-cells, cells + 1, 2) / cells
    x, y = (grid.ravel() for grid in np.meshgrid(steps * x_m, steps * y_m))
    corner = np.arange(len(x)).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1, 1)
    faces = corner + np.array([[0, 1, cells + 2], [0, cells + 2, cells + 1]])
    return Mesh(np.stack([x, y, np.full_like(x, z_m)], axis=1), faces.reshape(-1, 3))


def closed_box(cells):
    """The cube from -1 to 1."""
    walls = [rectangle(1, 1, side, cells) for side in (-1, 1)]
    return join([Mesh(np.roll(w.vertices, axis, 1), w.faces) for w in walls for axis in range(3)])


def lumpy_ball(subdivisions):
    """Of radius about 1, with hollows, so that it hides parts of itself."""
    ball = trimesh.creation.icosphere(subdivisions)
    radius = 1 + 0.3 * np.sin(5 * ball.vertices).prod(axis=1, keepdims=True)
    return Mesh(ball.vertices * radius, ball.faces)


def triangle_soup(rng, count):
    """Crossing triangles of every size, from a small part of a pixel to far more than an image."""
    sizes_m = 10 ** rng.uniform(-2.5, 0.3, (count, 1, 1))
    corners = rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(size=(count, 3, 3)) * sizes_m
    return Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


def agreement(first_m, second_m):
    """The IoU of two renders' hits, and the differences in depth where both hit."""
    hits = np.isfinite(first_m), np.isfinite(second_m)
    both = hits[0] & hits[1]
    return both.sum() / (hits[0] | hits[1]).sum(), np.abs(first_m[both] - second_m[both])
