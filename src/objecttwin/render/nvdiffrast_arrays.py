"""The arithmetic round nvdiffrast: what it is given, which pixels to keep, and counting them."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera

_MARGIN_PX = 2  # round a window, for snapping and single precision


def tile_projections(
    cameras: Sequence[Camera], world_from_mesh: Floats, rows: slice, columns: slice
) -> Floats:
    """Builds (placements * cameras, 3, 4): from the mesh to a tile's clip x, y and w (camera z).

    nvdiffrast samples column u of W at x/w = (2u + 1)/W - 1, and rows alike. With OpenCV's y,
    row 0 is then the top of the photograph, and nothing is flipped.
    """
    lenses = np.array([camera.intrinsics for camera in cameras], float)
    for axis, span in enumerate((columns, rows)):
        lenses[:, axis, 2] -= (span.start + span.stop - 1) / 2
        lenses[:, axis] *= 2 / (span.stop - span.start)
    poses = np.array([camera.camera_from_world[:3] for camera in cameras], float)
    # Composed first, so that a world's far origin cancels before it meets a vertex.
    camera_from_mesh = np.einsum("cij,pjk->pcik", poses, world_from_mesh)
    projections = np.einsum("cij,pcjk->pcik", lenses, camera_from_mesh).reshape(-1, 3, 4)
    if not np.isfinite(projections).all():
        raise ValueError("a camera or a placement has a NaN or an infinity")
    return projections


def clip_positions(vertices: Tensor, projections: Tensor) -> Tensor:
    """Gives (images, vertices, 4) float32, rounded only once they are relative to the camera."""
    # Term by term: a matrix product's order of summation would depend on the batch.
    xyw = torch.addcmul(projections[..., 3:], projections[..., :1], vertices[:, 0])
    for axis in (1, 2):
        xyw.addcmul_(projections[..., axis, None], vertices[:, axis])
    x, y, z_m = xyw.unbind(1)
    # z/w is -near/z: -1 on the near plane, and never close to the far plane's 1. The near plane
    # moves out toward a mesh that lies wholly beyond it, which gives the depth test more digits.
    near_m = (z_m.amin(1, keepdim=True) / 2).nan_to_num(0).clamp(min=NEAR_PLANE_M)
    return torch.stack([part.float() for part in (x, y, -near_m.expand_as(z_m), z_m)], dim=2)


def tally(
    depth_m: Tensor,
    recorded_m: Tensor,
    support: Tensor,
    tolerance_m: float,
    support_tolerance_m: float,
) -> Tensor:
    """Counts the fields of `Counts`, as (3, images) float64."""
    behind_m = depth_m.double().sub_(recorded_m)
    rendered = torch.where(support, behind_m <= support_tolerance_m, behind_m <= tolerance_m)
    rendered &= (depth_m < torch.inf) & (recorded_m > 0)
    overlap = rendered & support
    # Differences of float32 depths add exactly in float64, so the GPU's order does not matter.
    error_m = behind_m.abs_().masked_fill_(~overlap, 0)
    return torch.stack([each.sum((1, 2)).double() for each in (rendered, overlap, error_m)])


def windows_of(
    box: Floats, projections: Floats, tile: tuple[int, int]
) -> tuple[Integers, tuple[int, int]]:
    """Gives a top and left for each projection, and one size of window that holds all its box."""
    corners = np.array([*product(*box.T, [1])])
    with np.errstate(all="ignore"):
        x, y, z_m = np.einsum("nij,cj->inc", projections, corners)
        at_px = (np.stack([y, x], axis=2) / z_m[..., None] + 1) * tile / 2
    # A box that reaches behind the camera may be anywhere.
    is_bounded = (np.isfinite(at_px) & (z_m[..., None] > 0)).all(axis=1)
    low = np.where(is_bounded, at_px.min(axis=1) - _MARGIN_PX, 0).clip(0, tile).astype(np.int64)
    high = np.where(is_bounded, at_px.max(axis=1) + _MARGIN_PX, tile).clip(0, tile).astype(np.int64)
    size = (high - low).max(axis=0).clip(1)
    return np.minimum(low, tile - size), (int(size[0]), int(size[1]))
