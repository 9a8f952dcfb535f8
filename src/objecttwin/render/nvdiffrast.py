"""The `nvdiffrast` back end. It finds each pixel's triangle, and torch does the rest on the GPU.

nvdiffrast draws whole images, so that corners snap alike wherever the mesh is. All that follows
keeps to a window round the mesh.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from objecttwin.geometry.arrays import Floats, Floats32, Integers
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import check_indices, common_shape
from objecttwin.render.interface import Counts, Target
from objecttwin.render.nvdiffrast_arrays import clip_positions, tally, tile_projections, windows_of
from objecttwin.render.nvdiffrast_contexts import Context, context_for

# nvdiffrast holds 2**24 triangles an image, and one that is clipped can take eight places.
_PART_FACES = 2**21
# Its own largest viewport. Larger images go a tile at a time, which bounds their memory too.
_TILE_PX = 2048
_BATCH_BYTES, _BATCH_IMAGES = 2**31, 256

# Each target's recorded depth and support, on the GPU for as long as the target lives.
_uploaded: WeakKeyDictionary[Target, tuple[Tensor, Tensor]] = WeakKeyDictionary()


class _Batch(NamedTuple):
    """Windows of one size. Window i is of the image that shows `placements[i]` to `cameras[i]`."""

    placements: Integers
    cameras: Integers
    corners: Integers  # (windows, 2): the top and the left
    depth_m: Tensor  # (windows, rows, columns) float32, inf where empty


class NvdiffrastRenderer:
    """A `Renderer` whose mesh stays on the GPU. Batches and threads change no result."""

    def __init__(self, mesh: Mesh) -> None:
        vertices, faces = mesh.vertices.reshape(-1, 3), mesh.faces.reshape(-1, 3)
        check_indices(faces, len(vertices))
        self.is_finite, self._n_faces = bool(np.isfinite(vertices).all()), len(faces)
        with context_for(self._n_faces) as context:
            self._device, self._free_bytes = context.device, np.inf
            self._vertices = self._upload(vertices)
            self._parts: Sequence[Tensor] = (
                self._upload(faces).split(_PART_FACES) if len(faces) else ()
            )
            if self._parts:
                self._box = torch.stack(torch.aminmax(self._vertices, dim=0)).cpu().numpy()
            if self._device.type == "cuda":
                self._free_bytes = torch.cuda.mem_get_info(self._device)[0]

    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        depth_m = np.full((len(cameras), *common_shape(cameras)), np.inf, np.float32)
        with context_for(self._n_faces) as context:
            for batch in self._render(context, cameras, np.eye(4)[None]):
                windows_m = batch.depth_m.cpu().numpy()
                _, rows, columns = windows_m.shape
                for at, (top, left), own in zip(
                    batch.cameras, batch.corners, windows_m, strict=True
                ):
                    depth_m[at, top : top + rows, left : left + columns] = own
        return depth_m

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
        with context_for(self._n_faces) as context:
            for shape, indices in by_shape.items():
                alike = [targets[index] for index in indices]
                images = [torch.stack(kind) for kind in zip(*map(self._images, alike), strict=True)]
                for batch in self._render(context, [one.camera for one in alike], world_from_mesh):
                    window = batch.depth_m.shape[1:]
                    pixels = self._pixels(batch.cameras, shape, batch.corners, window)
                    recorded_m, support = (image.flatten()[pixels] for image in images)
                    sums = tally(
                        batch.depth_m, recorded_m, support, tolerance_m, support_tolerance_m
                    )
                    totals[:, batch.placements, np.take(indices, batch.cameras)] += (
                        sums.cpu().numpy()
                    )
        return Counts(totals[0].astype(np.int64), totals[1].astype(np.int64), totals[2])

    def _images(self, target: Target) -> tuple[Tensor, Tensor]:
        if target not in _uploaded:
            _uploaded[target] = (
                self._upload(target.depth_m).float(),
                self._upload(target.support).bool(),
            )
        return _uploaded[target]

    def _render(
        self, context: Context, cameras: Sequence[Camera], world_from_mesh: Floats
    ) -> Iterator[_Batch]:
        """Draws each placement in each camera, all of one image size, a tile at a time."""
        if not cameras:
            return
        for rows, columns in product(_tiles(cameras[0].height), _tiles(cameras[0].width)):
            projections = tile_projections(cameras, world_from_mesh, rows, columns)
            if not (self._parts and len(projections)):
                continue
            tile = rows.stop - rows.start, columns.stop - columns.start
            corners, window = windows_of(self._box, projections, tile)
            step = self._batch_size(context, tile[0] * tile[1], window[0] * window[1])
            for start in range(0, len(projections), step):
                images = np.arange(start, min(start + step, len(projections)))
                pixels = self._pixels(images - start, tile, corners[images], window)
                depth_m = self._draw(context, self._upload(projections[images]), tile, pixels)
                in_image = corners[images] + (rows.start, columns.start)
                yield _Batch(images // len(cameras), images % len(cameras), in_image, depth_m)

    def _batch_size(self, context: Context, tile_px: int, window_px: int) -> int:
        # Our tensors and nvdiffrast's, rounded up.
        image_bytes = 40 * tile_px + 80 * window_px + 64 * len(self._vertices)
        image_bytes += context.reserved_bytes(len(self._parts[0]), tile_px)
        budget_bytes = min(_BATCH_BYTES, self._free_bytes / 2)
        return int(np.clip(budget_bytes // image_bytes, 1, _BATCH_IMAGES))

    def _pixels(
        self, images: Integers, shape: tuple[int, int], corners: Integers, window: Sequence[int]
    ) -> Tensor:
        """Gives the index that cuts these windows out of a flattened stack of images.

        With an index for each axis, torch on a GPU would spell all three out at every use.
        """
        rows = images[:, None] * shape[0] + corners[:, :1] + np.arange(window[0])
        columns = corners[:, 1:] + np.arange(window[1])
        # In one upload, since each waits for the GPU.
        index = self._upload(np.hstack([rows * shape[1], columns]))
        return index[:, : window[0], None] + index[:, None, window[0] :]

    def _draw(
        self, context: Context, projections: Tensor, tile: tuple[int, int], pixels: Tensor
    ) -> Tensor:
        clip = clip_positions(self._vertices, projections)
        # Depth is interpolated as an attribute, since undoing z/w would lose most of its digits.
        z_m = clip[..., 3:].contiguous()

        def draw_part(faces: Tensor) -> Tensor:
            found = context.rasterize(clip, faces, tile).flatten(0, 2)[pixels].contiguous()
            depth_m = context.interpolate(z_m, found, faces)[..., 0]
            # Corners are snapped, so a pixel on the near plane's edge can fall just short of it.
            return torch.where(found[..., 3] > 0, depth_m.clamp_(min=NEAR_PLANE_M), torch.inf)

        return reduce(torch.minimum, map(draw_part, self._parts))

    def _upload(self, array: NDArray[np.generic]) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self._device)


def _tiles(size_px: int) -> list[slice]:
    return [slice(at, min(at + _TILE_PX, size_px)) for at in range(0, size_px, _TILE_PX)]
