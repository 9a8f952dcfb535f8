"""The CUDA back end. nvdiffrast finds each pixel's triangle, and torch does the rest on the GPU."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import check_indices, common_shape
from objecttwin.render.backends import nvdiffrast as backend
from objecttwin.render.interface import Counts, Target

# nvdiffrast holds 2**24 triangles an image, and one that is clipped can take eight places.
_PART_FACES = 2**21
# Its own largest viewport. Larger images go a tile at a time, which bounds their memory too.
_TILE_PX = 2048
_BATCH_BYTES = 2**31
# Its buffers stay at the size of the largest image that a context has met, for every image.
_BATCH_IMAGES = 64


class _Batch(NamedTuple):
    """The same tile of several images. Image i shows `placements[i]` to `cameras[i]`."""

    placements: NDArray[np.intp]
    cameras: NDArray[np.intp]
    rows: slice
    columns: slice
    depth_m: Tensor  # (images, rows, columns) float32, inf where empty


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # nvdiffrast allocates for itself, and reports the call that failed.
        if isinstance(error, torch.cuda.OutOfMemoryError) or "cudaMalloc" in str(error):
            raise backend.cannot_run(
                "the GPU is out of memory", "Run fewer jobs on it at once"
            ) from error
        raise


class NvdiffrastRenderer:
    """A `Renderer` whose mesh stays on the GPU. How work is batched changes no result."""

    @_memory_explained()
    def __init__(self, mesh: Mesh) -> None:
        # A context of its own: a shared one would keep the largest mesh's buffers for every image.
        self._operations, self._context, self._device = backend.connect()
        vertices, faces = mesh.vertices.reshape(-1, 3), mesh.faces.reshape(-1, 3)
        check_indices(faces, len(vertices))
        self.is_finite = bool(np.isfinite(vertices).all())
        self._vertices = self._upload(vertices)
        self._parts = self._upload(faces).split(_PART_FACES) if len(faces) else ()

    @_memory_explained()
    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        depth_m = np.empty((len(cameras), *common_shape(cameras)), np.float32)
        for batch in self._render(cameras, np.eye(4)[None]):
            images = slice(batch.cameras[0], batch.cameras[-1] + 1)
            torch.from_numpy(depth_m[images, batch.rows, batch.columns]).copy_(batch.depth_m)
        return depth_m

    @_memory_explained()
    def count(
        self,
        targets: Sequence[Target],
        world_from_mesh: Floats,
        tolerance_m: float,
        support_tolerance_m: float,
    ) -> Counts:
        by_shape = defaultdict(list)
        for index, target in enumerate(targets):
            by_shape[target.checked_shape()].append(index)

        totals = np.zeros((3, len(world_from_mesh), len(targets)))
        for indices in by_shape.values():
            alike = [targets[index] for index in indices]
            recorded_m = torch.stack([self._upload(one.depth_m).float() for one in alike])
            support = torch.stack([self._upload(one.support).bool() for one in alike])
            for batch in self._render([one.camera for one in alike], world_from_mesh):
                tile = self._upload(batch.cameras), batch.rows, batch.columns
                counts = _tally(
                    batch.depth_m, recorded_m[tile], support[tile], tolerance_m, support_tolerance_m
                )
                totals[:, batch.placements, np.take(indices, batch.cameras)] += counts.cpu().numpy()
        return Counts(totals[0].astype(np.int64), totals[1].astype(np.int64), totals[2])

    def _render(self, cameras: Sequence[Camera], world_from_mesh: Floats) -> Iterator[_Batch]:
        """Draws each placement in each camera, all of one image size."""
        if not cameras:
            return
        for rows, columns in product(_tiles(cameras[0].height), _tiles(cameras[0].width)):
            projections = _projections(cameras, world_from_mesh, rows, columns)
            shape = rows.stop - rows.start, columns.stop - columns.start
            step = self._batch_size(shape[0] * shape[1])
            for start in range(0, len(projections), step):
                images = np.arange(start, min(start + step, len(projections)))
                depth_m = self._draw(self._upload(projections[images]), shape)
                yield _Batch(images // len(cameras), images % len(cameras), rows, columns, depth_m)

    def _batch_size(self, pixels: int) -> int:
        # Our tensors and nvdiffrast's buffers, rounded up.
        faces = len(self._parts[0]) if self._parts else 0
        image_bytes = 80 * pixels + 64 * len(self._vertices) + 48 * faces + 2**22
        budget = _BATCH_BYTES
        if self._device.type == "cuda":
            budget = min(budget, torch.cuda.mem_get_info(self._device)[0] // 2)
        return min(max(budget // image_bytes, 1), _BATCH_IMAGES)

    def _draw(self, projections: Tensor, shape: tuple[int, int]) -> Tensor:
        nearest_m = torch.full(
            (len(projections), *shape), torch.inf, dtype=torch.float32, device=self._device
        )
        if not self._parts:
            return nearest_m
        clip = _clip_positions(self._vertices, projections)
        # Depth is interpolated as an attribute, since undoing z/w would lose most of its digits.
        z_m = clip[..., 3:].contiguous()
        for faces in self._parts:
            found, _ = self._operations.rasterize(self._context, clip, faces, shape, grad_db=False)
            depth_m = self._operations.interpolate(z_m, found, faces)[0][..., 0]
            # Corners are snapped, so a pixel on the near plane's edge can fall just short of it.
            depth_m = torch.where(found[..., 3] > 0, depth_m.clamp_(min=NEAR_PLANE_M), torch.inf)
            torch.minimum(nearest_m, depth_m, out=nearest_m)
        return nearest_m

    def _upload(self, array: NDArray[np.generic]) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self._device)


def _tiles(size_px: int) -> list[slice]:
    return [slice(at, min(at + _TILE_PX, size_px)) for at in range(0, size_px, _TILE_PX)]


def _projections(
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


def _clip_positions(vertices: Tensor, projections: Tensor) -> Tensor:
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


def _tally(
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
