"""The definition of a render, in plain numpy: slow, and there for tests to hold back ends to."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.mesh import Mesh


def reference_depth(mesh: Mesh, camera: Camera) -> Floats:
    """(h, w) float64, inf where empty: every pixel's ray against every triangle."""
    (fx, skew, cx), (_, fy, cy) = camera.intrinsics[:2]
    v, u = np.indices((camera.height, camera.width))
    y = (v - cy) / fy
    rays = np.stack([(u - cx - skew * y) / fx, y, np.ones_like(y)], axis=-1)

    depth_m = np.full(u.shape, np.inf)
    for corners in mesh.transformed(camera.camera_from_world).vertices[mesh.faces]:
        # A corner's weight is the volume between the ray and the opposite edge.
        normals = np.cross(corners[[1, 2, 0]], corners[[2, 0, 1]])
        weights = np.einsum("hwk,ck->hwc", rays, normals)
        inside = (weights >= 0).all(axis=-1) | (weights <= 0).all(axis=-1)
        with np.errstate(divide="ignore", invalid="ignore"):  # a triangle seen edge-on
            z = (weights * corners[:, 2]).sum(axis=-1) / weights.sum(axis=-1)
        depth_m = np.where(inside & (z >= NEAR_PLANE_M) & (z < depth_m), z, depth_m)
    return depth_m
