"""Which face of a mesh each pixel sees, on the CPU."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.cpu import projections_of
from objecttwin.render.kernels.faces import find_faces, window_of
from objecttwin.render.kernels.triangles import BLOCK_HEIGHT, BLOCK_WIDTH, project


class FacesSeen(NamedTuple):
    """The part of an image that a mesh can touch; it is empty everywhere else."""

    rows: slice
    columns: slice
    depth_m: Floats32  # as the depth renderer gives it; inf where empty
    faces: Indices  # -1 where empty


def faces_seen(mesh: Mesh, camera: Camera, world_from_mesh: Floats) -> FacesSeen:
    """Renders a mesh whose faces name only vertices that exist."""
    points = np.empty((len(mesh.vertices), 4))
    project(
        mesh.vertices.reshape(-1, 3), projections_of([camera], world_from_mesh[None])[0], points
    )
    top, bottom, left, right = window_of(points, camera.height, camera.width)
    padded = (bottom - top + BLOCK_HEIGHT - 1, right - left + BLOCK_WIDTH - 1)
    depth_m, seen = np.full(padded, np.inf, np.float32), np.full(padded, -1, np.int32)
    find_faces(points, mesh.faces.reshape(-1, 3).view(np.uint32), top, left, depth_m, seen)
    inner = np.s_[: bottom - top, : right - left]
    return FacesSeen(slice(top, bottom), slice(left, right), depth_m[inner], seen[inner])
