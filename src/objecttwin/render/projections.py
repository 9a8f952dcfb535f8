"""The matrices that take a mesh into an image. Exact renderers share them, to share their bits."""

from collections.abc import Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera


def projections_of(cameras: Sequence[Camera], world_from_mesh: Floats) -> Floats:
    """Builds the (placements * cameras, 4, 4) matrices that `project` takes."""
    intrinsics = np.array([camera.intrinsics for camera in cameras], float).reshape(-1, 3, 3)
    poses = np.array([camera.camera_from_world for camera in cameras], float).reshape(-1, 4, 4)
    # Composed first, so that a world's far origin cancels before it meets a vertex.
    rows = np.einsum("cij,pjk->pcik", poses, world_from_mesh, order="C")
    rows[..., :2, :] = np.einsum("cij,pcjk->pcik", intrinsics[:, :2, :2], rows[..., :2, :])
    rows[..., 3, :2], rows[..., 3, 2:] = intrinsics[:, :2, 2], 0
    if not np.isfinite(rows).all():
        raise ValueError("a camera or a placement has a NaN or an infinity")
    return rows.reshape(-1, 4, 4)
